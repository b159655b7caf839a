import numpy as np
import pytest
from cooper_frye import ideal_integrals
from hypothesis import given, settings
from hypothesis import strategies as st
from references import frzout_gas, hydro_event, osu_surface, results
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.medium import Surface
from littlebang.runners.particlization.corrections import MIN_PRESSURE, deformation, reachable
from littlebang.runners.particlization.gases import isotherm
from littlebang.runners.particlization.sampler import Sampler

THIN = 1e-9
SQUARE = [[0, 1, 2], [1, 3, 4], [2, 4, 5]]
SHAPE = np.array([0.5, 0.3, 0.1, 0.4, -0.2, -0.9])


def element(normal, temperature=0.15, velocity=(0, 0, 0), shear=(0,) * 6, bulk=0):
    rows = {"position": (5, 1, 2), "normal": normal, "velocity": velocity, "shear": shear, "bulk": bulk}
    return Surface(temperature=temperature, **{name: np.array([row], float) for name, row in rows.items()})


def stress_energy(surface, volume, seed):
    """In a slice of rapidity so thin that nothing is boosted."""
    momentum = Sampler(surface, hadron_gas(), half_width=THIN).sample(1, np.random.default_rng(seed)).momentum
    return (momentum.T / momentum[:, 0]) @ momentum / volume


@pytest.mark.parametrize(
    ("temperature", "shear", "bulk"),
    [(0.15, 0, 0), (0.15, 0.2, 0), (0.15, 0, -0.4), (0.135, 0.1, 0.3), (0.17, 0.7, 0), (0.15, -0.6, -0.5)],
)
def test_a_static_cell_gives_the_stress_energy_of_the_fluid(temperature, shear, bulk):
    state = hadron_gas().at(temperature)
    pressure, volume = state.pressure * (1 + bulk), 2e6 / state.density
    stress = shear * pressure * SHAPE
    surface = element((volume / (2 * THIN), 0, 0, 0), temperature, shear=stress, bulk=bulk * state.pressure)
    found = stress_energy(surface, volume, 1)
    assert found[0, 0] == pytest.approx(state.energy, rel=0.003)
    np.testing.assert_allclose(found[1:, 1:], pressure * np.eye(3) + stress[SQUARE,], atol=0.01 * pressure)
    np.testing.assert_allclose(found[0, 1:], 0, atol=0.002 * state.energy)


def test_a_moving_cell_gives_the_stress_energy_of_the_fluid():
    state, u, volume = hadron_gas().at(0.15), np.array([0.9, -0.5, 0.0]), 4e6
    stress = 0.3 * state.pressure * SHAPE
    gamma = np.sqrt(1 + u @ u)
    boost = np.block([[gamma, u], [u[:, None], np.eye(3) + np.outer(u, u) / (1 + gamma)]])
    rest = np.diag([state.energy, *[state.pressure] * 3]) + np.pad(stress[SQUARE,], (1, 0))
    found = stress_energy(element((volume / (2 * THIN), 0, 0, 0), velocity=u, shear=stress), volume, 2)
    np.testing.assert_allclose(found, boost @ rest @ boost, rtol=0.005, atol=0.01 * state.pressure)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1, 1), min_size=5, max_size=5), st.floats(-0.6, 0.8))
def test_any_stress_gives_a_finite_deformation(components, pressure):
    shape, mean, changed = reachable((*components, -components[0] - components[3]), pressure, 0.17)
    lowest = 1 + np.linalg.eigvalsh(np.array(shape)[SQUARE,])[0]
    assert lowest >= MIN_PRESSURE - 1e-6
    assert changed or mean == pressure
    triangle, density = deformation(shape, mean, isotherm(hadron_gas(), 0.15).moments[0])
    assert np.isfinite(triangle).all()
    assert 0 < density < 2


@pytest.mark.parametrize(("code", "sign"), [(211, -1), (2212, 1)])
def test_momenta_follow_quantum_statistics(code, sign):
    gas = hadron_gas()
    hadrons = Sampler(element((2e6 / THIN, 0, 0, 0)), gas, half_width=THIN).sample(
        1, np.random.default_rng(3)
    )
    found = np.linalg.norm(hadrons.momentum[hadrons.pdg == code, 1:], axis=1)
    p = np.linspace(0, 5, 5000)
    mass = gas.species.mass[gas.species.pdg == code]
    below = cumulative_trapezoid(p**2 / (np.exp(np.hypot(p, mass) / 0.15) + sign), p, initial=0)
    assert stats.kstest(found, lambda x: np.interp(x, p, below / below[-1])).pvalue > 0.01


def test_species_masses_and_multiplicities_are_thermal():
    gas = hadron_gas()
    hadrons = Sampler(element((100, 0, 0, 0)), gas).sample(20_000, np.random.default_rng(4))
    expected = gas.densities(0.15) * 200 * 20_000
    counts = np.sum(hadrons.pdg[:, None] == gas.species.pdg[:60], axis=0)
    assert (
        stats.chi2.sf(np.sum((counts - expected[:60].sum(axis=1)) ** 2 / expected[:60].sum(axis=1)), 60)
        > 0.01
    )
    multiplicity = np.diff(hadrons.offsets)
    assert multiplicity.var() == pytest.approx(multiplicity.mean(), rel=0.03)

    rho = list(gas.species.pdg).index(213)
    masses = np.sqrt(hadrons.momentum[hadrons.pdg == 213] ** 2 @ [1, -1, -1, -1])
    below = np.append(0, np.cumsum(expected[rho])) / expected[rho].sum()
    assert stats.kstest(masses, lambda m: np.interp(m, gas.species.mass_edges[rho], below)).pvalue > 0.01

    t, x, y, z = hadrons.position.T
    np.testing.assert_allclose([t**2 - z**2, x, y], np.broadcast_to([[25], [1], [2]], (3, len(t))))
    assert stats.kstest(np.arctanh(z / t), stats.uniform(-1, 2).cdf).pvalue > 0.01


def test_a_wall_emits_only_outwards():
    """The one-sided flux of a gas at rest is n <v> / 4."""
    state = hadron_gas().at(0.15)
    hadrons = Sampler(element((0, 0, 5e6, 0)), hadron_gas()).sample(1, np.random.default_rng(5))
    assert hadrons.momentum[:, 2].min() > 0
    flux = np.sum(state.weight * state.momentum / np.hypot(state.momentum, state.mass)) / 4
    assert len(hadrons.pdg) == pytest.approx(1e7 * flux, rel=0.005)


def test_a_tilted_element_gives_the_cooper_frye_integral():
    surface = element((3e6, -1e6, 5e5, 0), velocity=(0.7, 0.2, 0))
    hadrons = Sampler(surface, hadron_gas()).sample(1, np.random.default_rng(6))
    pions = hadrons.momentum[np.abs(hadrons.pdg) == 211] @ [0, 1, 1j, 0]
    wanted = ideal_integrals(surface)
    assert len(pions) / 4 == pytest.approx(wanted["dNdy"], rel=0.005)
    assert np.abs(pions).mean() == pytest.approx(wanted["mean_pT"], rel=0.004)
    assert abs(np.mean((pions / np.abs(pions)) ** 2)) == pytest.approx(wanted["v2"], abs=0.003)


def test_an_empty_surface_gives_empty_events():
    hadrons = Sampler(element((-1, 0, 0, 0)), hadron_gas()).sample(3, np.random.default_rng(7))
    assert hadrons.offsets.tolist() == [0, 0, 0, 0]


def pulls(surface, gas, mode, wanted):
    """Differences from frzout, over the error of the two together, and relative to frzout."""
    sampler, rng = Sampler(surface, gas, corrections=mode.split("+")), np.random.default_rng(8)
    events = int(4e6 / sampler.candidates)
    hadrons = sampler.sample(events, rng)
    assert len(hadrons.pdg) / events / 2 == pytest.approx(wanted["dNdy_all_hadrons"], rel=0.01)
    for name, code in (("pi", 211), ("K", 321), ("p", 2212)):
        pt = hadrons.momentum[np.abs(hadrons.pdg) == code] @ [0, 1, 1j, 0]
        flow = {f"v{n}": (abs(np.mean((pt / np.abs(pt)) ** n)), np.sqrt(0.5)) for n in (2, 3)}
        found = {"dNdy": (len(pt) / events / 4,) * 2, "mean_pT": (np.abs(pt).mean(), np.abs(pt).std())} | flow
        for key, (value, spread) in found.items():
            error = np.hypot(spread / np.sqrt(len(pt)), wanted[name][f"{key}_err"])
            yield (value - wanted[name][key]) / error, value / wanted[name][key] - 1


@pytest.mark.parametrize("mode", ["off", "shear+bulk"])
def test_the_reference_surface_against_frzout(reference, mode):
    surface = osu_surface(np.load(reference / "soft/hydro/surface_C_dx0.20.npz")["surface"])
    wanted = results(reference, "C_dx0.20")["frzout"][mode]
    assert max(abs(pull) for pull, _ in pulls(surface, frzout_gas(reference), mode, wanted)) < 3.5


@pytest.mark.parametrize("mode", ["off", "shear", "shear+bulk"])
def test_event_c_against_osu_hydro_and_frzout(reference, mode):
    """The shear mode was recorded only for this finer run, so the surface is ours: hydro may differ by 1%."""
    hydro, medium, eos = hydro_event(reference, "C")
    wanted = results(reference, "C")["frzout"][mode]
    for pull, relative in pulls(hydro.run(medium, eos), frzout_gas(reference), mode, wanted):
        assert abs(pull) < 3.5 or abs(relative) < 0.01
