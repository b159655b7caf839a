from importlib.resources import files

import numpy as np
import pytest

from littlebang.runners.hadrons.isospin import clebsch_gordan_squared, couplings
from littlebang.runners.hadrons.states import END_PRODUCTS, Force
from littlebang.runners.hadrons.table import build_hadron_list, hadron_list

TABLE = files("littlebang.runners.hadrons").joinpath("decays.toml").read_text()


def channels_of(name):
    """The index of each channel by its daughters' names, sorted."""
    hadrons = hadron_list()
    names, channels = [*hadrons.names, *END_PRODUCTS], hadrons.channels
    return {
        " ".join(sorted(names[kind] for kind in channels.daughters[row] if kind >= 0)): row
        for row in np.flatnonzero(channels.parent == names.index(name))
    }


@pytest.mark.parametrize(
    ("doubled", "expected"),
    [
        ((2, 0, 1, 1, 3), 2 / 3),
        ((2, 0, 1, 1, 1), 1 / 3),
        ((2, 0, 2, 0, 2), 0),
        ((2, 2, 2, -2, 4), 1 / 6),
        ((3, 3, 2, -2, 1), 1 / 2),
        ((3, 1, 2, 0, 3), 1 / 15),
        ((1, 1, 1, 1, 0), 0),
    ],
)
def test_clebsch_gordan_coefficients_are_the_textbook_ones(doubled, expected):
    assert clebsch_gordan_squared(*doubled) == pytest.approx(expected, abs=1e-12)


def test_three_pions_couple_to_isospin_one_in_three_ways():
    assert sum(couplings(2, 0, (2, 2, 2)).values()) == pytest.approx(3)


@pytest.mark.parametrize(
    ("parent", "daughters", "ratio", "orbital"),
    [
        ("rho0", "pi+ pi-", 1, 1),
        ("K*-", "K0bar pi-", 2 / 3, 1),
        ("Delta+", "p pi0", 2 / 3, 1),
        ("Delta++bar", "pbar pi-", 1, 1),
        ("N(1520)+", "n pi+", 0.6 * 2 / 3, 2),
        ("N(1535)0", "eta n", 0.425, 0),
        ("f2(1270)", "pi0 pi0", 0.843 / 3, 2),
        ("h1(1415)", "K*- K+", 1 / 4, 0),
        ("omega", "pi+ pi- pi0", 89.2 / 99.06, 2),
    ],
)
def test_channels_follow_isospin_spin_and_parity(parent, daughters, ratio, orbital):
    channels, row = hadron_list().channels, channels_of(parent)[daughters]
    assert channels.ratio[row] == pytest.approx(ratio)
    assert channels.orbital[row] == orbital


def test_every_hadron_has_its_antiparticle():
    hadrons = hadron_list()
    species, index = hadrons.species, {code: k for k, code in enumerate(hadrons.species.pdg)}
    assert len(index) == len(set(hadrons.names)) == len(species.pdg) > 300
    mirror = [index.get(-code, k) for code, k in index.items()]
    for charge in (species.charge, species.baryon, species.strangeness):
        assert np.array_equal(charge[mirror], -charge)
    assert np.allclose(species.mass_weights[mirror], species.mass_weights)
    assert [species.strangeness[index[code]] for code in (321, 3122, 3312, 3334, 333)] == [1, -1, -2, -3, 0]


def test_ratios_and_spectral_functions_are_normalised():
    hadrons = hadron_list()
    sums = np.bincount(hadrons.channels.parent, hadrons.channels.ratio, len(hadrons.names))
    assert np.allclose(sums, hadrons.force != Force.NONE)
    assert np.allclose(hadrons.species.mass_weights.sum(axis=1), 1)
    assert (hadrons.species.mass_weights > 0).all()


def test_every_mass_has_an_open_channel():
    hadrons = hadron_list()
    channels, edges = hadrons.channels, hadrons.species.mass_edges
    lightest = np.array([*edges[:, 0], *hadrons.end_product_masses, 0.0])
    assert np.allclose(channels.threshold, lightest[channels.daughters].sum(axis=1))
    widths = np.zeros_like(edges)
    np.add.at(
        widths, channels.parent, channels.widths * (edges[channels.parent] > channels.threshold[:, None])
    )
    assert (widths[hadrons.force != Force.NONE] > 0).all()


def test_the_rho_has_a_p_wave_width():
    hadrons = hadron_list()
    masses = hadrons.species.mass_edges[hadrons.names.index("rho0")]
    widths = hadrons.channels.widths[channels_of("rho0")["pi+ pi-"]]
    q = np.sqrt(masses**2 / 4 - 0.13957039**2)
    shape = widths * masses * (0.19732698**2 + q**2) / q**3
    assert np.allclose(shape, shape[-1], rtol=1e-4)
    assert np.interp(0.775, masses, widths) == pytest.approx(0.1474, rel=0.02)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"K+ K-" = 50.1', '"K+ K0bar" = 50.1', "does not conserve charge"),
        ('"K+ K-" = 50.1', '"K+ pi-" = 50.1', "does not conserve strangeness"),
        ('"K+ K-" = 50.1', '"p pi-" = 50.1', "does not conserve baryon number"),
        ('"K+ K-" = 50.1', '"eta pi" = 50.1', "does not conserve isospin"),
        ('"K+ K-" = 50.1', '"rho rho" = 50.1', "several with a width"),
        ('"K+ K-" = 50.1', '"p pbar" = 50.1', "closed"),
        ('"K+ K-" = 50.1', '"K+ K-" = 40.1', "add up to 89.71%"),
    ],
)
def test_a_faulty_table_is_refused(old, new, message):
    with pytest.raises(ValueError, match=message):
        build_hadron_list(TABLE.replace(old, new))
