"""A list of hadrons from the participants of a Glauber event. This is no hadronic transport.

Participants lose rapidity, the energy becomes mesons, and all fly straight from the points of collision.
The constants follow SMASH's profiles of central Au+Au at 7.7, 19.6 and 200 GeV.
"""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy.optimize import brentq
from scipy.special import gammainc, gammaincinv, hyp0f1

from littlebang.runners.files import InputFiles
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.base import rough_thickness
from littlebang.runners.initial.collider import Collider
from littlebang.runners.initial.colliding import Surveyed
from littlebang.runners.initial.nuclei import EARLIEST_SWITCH, Collision, Nucleus, switching_time
from littlebang.runners.initial.nucleons import X, Y, Z
from littlebang.runners.medium import Participants
from littlebang.runners.model import Array, ModelInputError
from littlebang.runners.observables.geometry import OF_EVENTS
from littlebang.runners.units import NUCLEON_MASS

LOWEST_ENERGY = 4.0
"""GeV."""
_LOSS, _JITTER = 1.2, 0.25
"""The mean loss of ln p+ in a single collision, and a Gaussian spread on top."""
_BARYON, _MESON = (1.15, 0.45), (0.55, 0.33)
"""GeV: the mass, and the spread of px and py. They stand for a mix of stable hadrons and resonances."""
_SHAPES = (2.09, 3.04, 5.36), (3.9, 4.3, 2.9)
"""Beam rapidities, and the parameter there of the beta distribution of the mesons' rapidities."""
_BEYOND = 0.3
"""That distribution ends this far beyond the beams."""
_SPREAD = 0.4
"""fm: of the mesons around their collision."""
_MASSES = {2212: 0.938272, 2112: 0.939565}


def _arrive(origins: Array, transverse: Array, mt: Array, rapidity: Array, tau: float) -> Array:
    """x, y and eta at the proper time `tau`, on straight tracks through the `origins` (t, x, y, z)."""
    t, x, y, z = origins.T
    rest_t, rest_z = (
        t * np.cosh(rapidity) - z * np.sinh(rapidity),
        z * np.cosh(rapidity) - t * np.sinh(rapidity),
    )
    moved = transverse * ((np.hypot(tau, rest_z) - rest_t) / mt)[:, None]
    return np.column_stack([x + moved[:, 0], y + moved[:, 1], rapidity + np.arcsinh(rest_z / tau)])


def _conserving(mt: Array, rapidity: Array, plus: float, minus: float) -> Array:
    """The rapidities, stretched and shifted until the sums of mT exp(+-y) are those given."""
    spread = rapidity - rapidity.mean()

    def excess(stretch: float) -> float:
        return float(np.log(mt @ np.exp(stretch * spread) / plus * (mt @ np.exp(-stretch * spread)) / minus))

    spread *= brentq(excess, 0, 30 / np.abs(spread).max(), xtol=1e-13)
    return spread + np.log(plus / (mt @ np.exp(spread)))


class _Nucleons(NamedTuple):
    sides: Array
    """1 forwards, and -1 backwards."""
    codes: Array
    origins: Array
    """(t, x, y, z) at t = 0, when the two nuclei touch."""
    members: Array
    """A nucleon for each part that it takes in a collision."""
    meetings: Array
    """(t, x, y, z) of those."""


def _nucleons(
    nuclei: tuple[Nucleus, Nucleus],
    both: tuple[Array, Array],
    pairs: Array,
    beam: float,
    rng: np.random.Generator,
) -> _Nucleons:
    counts = [own.nucleons for own in nuclei]
    sides, reach = np.repeat([1, -1], counts), np.repeat([own.radius + own.skin for own in nuclei], counts)
    protons = np.concatenate([rng.permutation(own.nucleons) < own.protons for own in nuclei])
    x, y, z = np.concatenate(both, axis=1)[[X, Y, Z]]
    z = (z - sides * reach) / np.cosh(beam)
    one, other = pairs[0], counts[0] + pairs[1]
    members = np.concatenate([one, other])
    times, places = np.tile([(z[other] - z[one]) / (2 * np.tanh(beam)), (z[one] + z[other]) / 2], 2)
    meetings = np.column_stack([times, x[members], y[members], places])
    return _Nucleons(
        sides, np.where(protons, 2212, 2112), np.column_stack([0 * x, x, y, z]), members, meetings
    )


def _hadrons(nucleons: _Nucleons, beam: float, tau: float, rng: np.random.Generator) -> Array:
    # Each participant leaves from one of its collisions.
    order = rng.permutation(len(nucleons.members))
    struck, chosen, collisions = np.unique(nucleons.members[order], return_index=True, return_counts=True)
    sides, shape, scale = nucleons.sides[struck], collisions**0.2, _LOSS * collisions**0.7
    stopped = beam - np.log(np.sqrt(_BARYON[0] ** 2 + 2 * _BARYON[1] ** 2) / NUCLEON_MASS)
    loss = scale * gammaincinv(shape, rng.random(len(struck)) * gammainc(shape, stopped / scale))
    transverse = rng.normal(0, _BARYON[1], (len(struck), 2))
    mt = np.sqrt(_BARYON[0] ** 2 + np.sum(transverse**2, axis=1))
    rapidity = sides * (beam - np.log(mt / NUCLEON_MASS) - rng.normal(loss, _JITTER))
    plus, minus = (NUCLEON_MASS * np.exp(sign * beam * sides).sum() for sign in (1, -1))
    left = max(plus - mt @ np.exp(rapidity), 0) * max(minus - mt @ np.exp(-rapidity), 0)

    # It gives mesons in proportion to the momentum that it has lost, from any of its collisions.
    reach, alpha = beam + _BEYOND, np.interp(beam, *_SHAPES)
    mean_energy = np.sqrt(_MESON[0] ** 2 + 2 * _MESON[1] ** 2) * hyp0f1(alpha + 0.5, reach**2 / 4)
    mesons = int(np.sqrt(left) / mean_energy + rng.random())
    weights = (-np.expm1(-loss) / collisions)[np.searchsorted(struck, nucleons.members)]
    sources = rng.choice(len(weights), mesons, p=weights / weights.sum())
    own_side = nucleons.sides[nucleons.members[sources]] * (2 * rng.beta(alpha + 1, alpha, mesons) - 1)
    origins = nucleons.meetings[np.concatenate([order[chosen], sources])]
    origins[len(struck) :, 1:3] += rng.normal(0, _SPREAD, (mesons, 2))

    transverse = np.concatenate([transverse, rng.normal(0, _MESON[1], (mesons, 2))])
    transverse -= transverse.mean(axis=0)
    baryon = np.arange(len(transverse)) < len(struck)
    mt = np.sqrt(np.where(baryon, _BARYON[0], _MESON[0]) ** 2 + np.sum(transverse**2, axis=1))
    affordable = min(1.0, 0.99 * np.sqrt(plus * minus) / mt.sum())  # below 1 only for a few, at a low energy
    transverse, mt = affordable * transverse, affordable * mt
    rapidity = _conserving(mt, np.concatenate([rapidity, reach * own_side]), plus, minus)
    codes = np.pad(nucleons.codes[struck], (0, mesons), constant_values=111)
    place = _arrive(origins, transverse, mt, rapidity, tau)
    return np.column_stack(
        [0 * mt + tau, place, mt, transverse, rapidity, codes, codes == 2212, baryon, 0 * mt]
    )


def _spectators(nucleons: _Nucleons, beam: float, tau: float) -> Array:
    apart = np.setdiff1d(np.arange(len(nucleons.sides)), nucleons.members)
    codes, rapidity = nucleons.codes[apart], beam * nucleons.sides[apart]
    mass, zero = np.where(codes == 2212, _MASSES[2212], _MASSES[2112]), np.zeros((len(apart), 2))
    x, y, eta = _arrive(nucleons.origins[apart], zero, mass, rapidity, tau).T
    position = tau * np.cosh(eta), x, y, tau * np.sinh(eta)
    return np.column_stack([codes, *position, mass * np.cosh(rapidity), zero, mass * np.sinh(rapidity)])


class ParticipantModel(Surveyed):
    gives = Participants

    kind: Literal["participants"] = "participants"
    time_scale: float = Field(default=1.0, ge=0.5, le=5)
    """Hydro starts at this multiple of the time in which the nuclei pass each other, or of 0.5 fm."""
    spectators: bool = True

    @property
    def fluctuates(self) -> bool:
        return True

    @property
    def entries(self) -> tuple[str, ...]:
        return OF_EVENTS

    def sources(self) -> list[str]:
        return ["Collisions of nucleons: Moreland, Bernhard and Bass, arXiv:1412.4708"]

    def start(self, files: InputFiles) -> float:
        return self.time_scale * EARLIEST_SWITCH

    def check(self, collision: Collision, eos: EquationOfState, files: InputFiles) -> None:
        assert collision.pair and collision.system
        if collision.system.sqrt_s_nn < LOWEST_ENERGY:
            raise ModelInputError(
                f"systems.{collision.name}.sqrt_s_nn: is {collision.system.sqrt_s_nn:g}, but the participant "
                f"model starts at {LOWEST_ENERGY:g} GeV. The unit is GeV."
            )

    def rough_entropy(self, collision: Collision, eos: EquationOfState, files: InputFiles) -> float:
        assert collision.pair and collision.system
        return 5.5 * collision.system.sqrt_s_nn**0.57 * rough_thickness(collision)

    def collider(self, collision: Collision) -> Collider:
        """Its `mult` is half the participants. The slight weights only settle ties."""
        own = {"p": 1, "k": 1e4, "width": 0.5, "min_distance": self.min_distance}
        return Collider(collision.pair, self.cross_section(collision), **own)

    def state(
        self, event: np.void, collision: Collision, eos: EquationOfState, spacing: float | None
    ) -> Participants:
        assert collision.system
        rng, energy = np.random.default_rng(event["seed"]), collision.system.sqrt_s_nn
        tau = self.time_scale * switching_time(sum(own.radius for own in collision.pair), energy)
        beam = np.arccosh(energy / (2 * NUCLEON_MASS))
        nucleons = _nucleons(collision.pair, *self.collider(collision).nucleons(event), beam, rng)
        spectators = _spectators(nucleons, beam, tau)[: None if self.spectators else 0]
        return Participants(hadrons=_hadrons(nucleons, beam, tau, rng), spectators=spectators)
