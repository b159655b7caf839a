"""How partons turn into hadrons, in vacuum."""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import beta

from littlebang.runners.hard.interpolation import gauss
from littlebang.runners.model import Array
from littlebang.runners.tables import read_table

LIGHT_QUARKS = ("up", "upbar", "down", "downbar", "strange")
"""The strange quark stands for its antiquark too."""
PARTONS = ("charm", "bottom", "gluon", *LIGHT_QUARKS)

_KKP_SETS = {
    "pion": {"up": ("u", 1.0), "down": ("u", 1.0), "strange": ("s", 2.0)},
    "kaon": {"up": ("u", 1.0), "down": ("d", 1.0), "strange": ("u", 2.0)},
    "proton": {"up": ("u", 1.0), "down": ("u", 0.5), "strange": ("s", 2.0)},
}
"""For each quark, the function that it follows, and a factor."""
_KKP_LAMBDA, _KKP_HIGHEST = 0.088, 100.0
"""GeV. The fit ends at that scale."""
_D_MESONS = {"D": (4.6, 1.1, 7.6), "D*": (2.46, 1.8, 11.3)}
"""c, a and b in delta(1 - z) + c (1 - z)^a z^b / B(a + 1, b + 1), from hep-ph/0510032."""
_B_POWER = 29.1


def parents(species: str) -> tuple[str, ...]:
    """The partons that give a species, which is a parton, D, D*, B, pion, kaon, proton or charged."""
    if species in PARTONS:
        return (species,)
    return {"D": ("charm",), "B": ("bottom",)}.get(species[0], ("gluon", *LIGHT_QUARKS))


@cache
def _coefficients() -> dict[tuple[str, str], Array]:
    table = read_table(Path(__file__).with_name("kkp.csv"), required=["hadron"])
    names = list(zip(table.texts("hadron"), table.texts("parton"), strict=True))[::4]
    return dict(zip(names, table.matrix(["c0", "c1", "c2", "c3"]).reshape(-1, 4, 4), strict=True))


def _kkp(hadron: str, parton: str, z: Array, scale: Array) -> Array:
    name, factor = _KKP_SETS[hadron].get(parton.removesuffix("bar"), ("g", 1.0))
    logarithms = np.log(np.minimum(scale, _KKP_HIGHEST) ** 2 / _KKP_LAMBDA**2) / np.log(2 / _KKP_LAMBDA**2)
    norm, a, b, c = np.polynomial.polynomial.polyval(np.log(logarithms), _coefficients()[hadron, name].T)
    return factor * norm * z**a * (1 - z) ** b * (1 + c / z)


def _function(species: str, parton: str, z: Array, scale: Array) -> Array:
    """D(z) below z = 1."""
    if species in PARTONS:
        return 0 * z
    if species in _D_MESONS:
        c, a, b = _D_MESONS[species]
        return c * (1 - z) ** a * z**b / beta(a + 1, b + 1)
    if species == "B":
        return z**_B_POWER * (1 - z) / beta(_B_POWER + 1, 2)
    hadrons = _KKP_SETS if species == "charged" else [species]
    return np.sum([_kkp(hadron, parton, z, scale) for hadron in hadrons], axis=0)


def shares(species: str, parton: str, pt: Array, highest: float) -> tuple[Array, Array]:
    """[pt, node]: z and D(z) dz, for hadrons at `pt` from partons up to `highest`."""
    logarithms, weights = gauss(np.log(pt / highest), 0.0, 64)
    z, whole = np.exp(logarithms), np.ones((len(pt), 1))
    weights = weights * z * _function(species, parton, z, pt[:, None])
    return np.hstack([z, whole]), np.hstack([weights, whole * (species in (*PARTONS, *_D_MESONS))])
