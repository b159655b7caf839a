import numpy as np
import pytest

from littlebang.runners.files import InputFiles
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hydro.eos import matched
from littlebang.runners.initial.file import FromFile
from littlebang.runners.initial.glauber import optical_glauber
from littlebang.runners.initial.nuclei import NUCLEI, Collision, System
from littlebang.runners.initial.saturation import MAX_FLOW, GlauberSaturation
from littlebang.runners.model import ModelInputError
from littlebang.runners.observables.geometry import of_profile

GOLD = System(nuclei=("Au", "Au"), sqrt_s_nn=200)
MIDCENTRAL = Collision("AuAu", GOLD, (20, 30))


@pytest.fixture(scope="module")
def eos():
    return matched(hadron_gas(), "hotqcd", 0.165)


@pytest.mark.parametrize("name", ["Cu", "Xe", "Au", "Pb"])
def test_thickness_holds_all_nucleons(name):
    nucleus, r = NUCLEI[name], np.linspace(0, 20, 2000)
    assert np.trapezoid(2 * np.pi * r * nucleus.thickness(r), r) == pytest.approx(nucleus.nucleons, rel=1e-4)
    central = (
        3
        * nucleus.nucleons
        / (4 * np.pi * nucleus.radius**3 * (1 + (np.pi * nucleus.skin / nucleus.radius) ** 2))
    )
    assert nucleus.thickness(np.array(0)) == pytest.approx(2 * nucleus.radius * central, rel=1e-3)


def test_centrality_classes_are_near_the_published_ones():
    """PHENIX's Monte Carlo Glauber, arXiv:nucl-ex/0307022, table I, with its systematic errors."""
    glauber = optical_glauber((NUCLEI["Au"], NUCLEI["Au"]), 4.2)
    assert glauber.cross_section == pytest.approx(690, rel=0.05)
    # Without fluctuations, the optical model wounds fewer nucleons away from the centre.
    assert glauber.participants((0, 5)) == pytest.approx(351.4, rel=0.02)
    assert glauber.participants((20, 30)) == pytest.approx(166.6, rel=0.1)
    halves = glauber.participants((20, 25)) + glauber.participants((25, 30))
    assert halves / 2 == pytest.approx(glauber.participants((20, 30)))
    assert np.pi * glauber.impact_parameter((24, 26)) ** 2 == pytest.approx(
        glauber.cross_section / 4, rel=0.002
    )


@pytest.mark.parametrize("fraction", [0, 0.3, 1])
def test_limits_of_the_profiles(fraction):
    """The paper's binary-collision limit, its equal columns, and its eq. 6."""
    state = GlauberSaturation(wounded_fraction=fraction, sigma_sat=35, norm=1.1)
    unit = 1.1 * 5.226 * 4.2 / 0.8
    assert state.energy_density(1e-5, 3e-5) == pytest.approx(unit * 3e-10, rel=1e-3)
    assert state.energy_density(0.4, 0.4) == pytest.approx(unit / 3.5 * 0.4 * (1 - np.exp(-1.4)))
    thin = fraction * (100 * 3.5e-5 + 1e-5) / 2 + (1 - fraction) * 2e-5
    assert state.energy_density(100, 1e-5) == pytest.approx(unit / 3.5 * thin, rel=1e-3)


def test_initial_flow_is_the_universal_one_with_a_cap(eos):
    medium = GlauberSaturation(flow=1.25).medium(MIDCENTRAL, eos, 0.05, None)
    gamma = np.sqrt(1 + np.sum(medium.velocity**2, axis=0))
    pressure = eos.pressure(medium.energy)
    enthalpy = medium.energy + pressure
    flow = enthalpy * gamma * medium.velocity / (enthalpy * gamma**2 - pressure)
    wanted = -1.25 * 0.8 / 2 * np.array(np.gradient(np.log(medium.energy), 0.05))[::-1]
    slow = np.hypot(*wanted) < 0.3
    np.testing.assert_allclose(flow[:, slow], wanted[:, slow], rtol=0.005, atol=1e-5)
    assert np.hypot(*wanted).max() > 1.5
    assert 0.85 < np.hypot(*flow).max() < MAX_FLOW


def test_saturation_is_more_eccentric_than_wounded_nucleons(eos):
    media = [GlauberSaturation(wounded_fraction=f).medium(MIDCENTRAL, eos, None, None) for f in (0, 1)]
    saturated, wounded = (of_profile(eos.entropy(medium.energy), 0) for medium in media)
    assert saturated["ecc2"] > wounded["ecc2"] > 0.15
    assert wounded["ecc3"] == pytest.approx(0, abs=1e-9)


def test_other_beam_energies_need_their_own_constants(eos):
    lead = Collision("PbPb", System(nuclei=("Pb", "Pb"), sqrt_s_nn=2760), (0, 5))
    with pytest.raises(ModelInputError, match="default to 200 GeV"):
        GlauberSaturation().medium(lead, eos, None, None)
    wanted = optical_glauber((NUCLEI["Pb"], NUCLEI["Pb"]), 6.4).participants((0, 5))
    assert GlauberSaturation(sigma_nn=64, pp_energy=12).participants(lead) == pytest.approx(wanted)


def load(folder, eos, **arrays):
    np.savez(folder / "initial.npz", **arrays)
    return FromFile(path="initial.npz").medium(Collision(), eos, None, InputFiles(folder))


@pytest.mark.parametrize(("shape", "dx"), [((161, 121), 0.1), ((40, 30), 0.4)])
def test_a_file_is_resampled_in_place(tmp_path, eos, shape, dx):
    def gaussian(x, y):
        return 80 * np.exp(-((x - 0.5) ** 2) / 2 - y**2 / 4.5)

    y, x = (dx * (np.arange(size) - (size - 1) / 2) for size in shape)
    medium = load(tmp_path, eos, s=gaussian(x, y[:, None]), dx=dx, tau0=0.6)
    entropy = eos.entropy(medium.energy)
    np.testing.assert_allclose(entropy, gaussian(*medium.coordinates()), atol=0.03)
    assert medium.tau == 0.6
    assert of_profile(entropy, 0)["ecc2"] == pytest.approx(1.25 / 3.25, rel=1e-3)


@pytest.mark.parametrize("width", [0.15, 0.45])
def test_the_grid_resolves_the_lumps(tmp_path, eos, width):
    x = np.linspace(-3, 3, 121)
    medium = load(tmp_path, eos, s=np.exp(-(x**2 + x[:, None] ** 2) / (2 * width**2)), dx=0.05, tau0=0.6)
    assert medium.spacing == pytest.approx(width / 2, abs=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"s": np.ones(5)}, "must be a grid"),
        ({"s": np.diag([1, np.nan, 1])}, r"s\[1, 1\] is nan"),
        ({"s": -np.eye(3)}, "not negative"),
        ({"s": np.array([["a"] * 3] * 3)}, "no numbers called 's'"),
        ({"s": np.array([None])}, "cannot be read"),
        ({"dx": 0}, "dx must be one number"),
        ({"tau0": [1, 2]}, "tau0 must be one number"),
        ({"s": np.ones((300, 3)), "dx": 1}, "wider than the limit"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, eos, change, message):
    with pytest.raises(ModelInputError, match=rf"initial\.npz: .*{message}"):
        load(tmp_path, eos, **{"s": np.ones((3, 3)), "dx": 0.2, "tau0": 0.5} | change)
