"""The solver against closed forms and ordinary differential equations."""

import numpy as np
import pandas as pd
import pytest
from flows import STEFAN, conformal, gubser
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hydro import cell
from littlebang.runners.hydro.eos import matched
from littlebang.runners.hydro.solver import Fluid
from littlebang.runners.hydro.transport import Transport
from littlebang.runners.jit import leaf
from littlebang.runners.lorentz import along_z
from littlebang.runners.medium import Medium
from littlebang.runners.units import HBARC

stress_energy, landau_step, kinematics, driving = map(
    leaf, (cell.stress_energy, cell.landau_step, cell.kinematics, cell.driving)
)

METRIC = np.diag([-1.0, 1, 1, 1])
UPPER = np.triu_indices(3)


def test_gubser_solution_is_the_published_one(reference):
    table = pd.read_csv(reference / "soft/gubser/viscous_gubser.csv").query("tau == 1.5")
    temperature, velocity, longitudinal = gubser(1.5, table.x.to_numpy(), table.y.to_numpy())
    np.testing.assert_allclose(temperature, table["T"], rtol=1e-4)
    np.testing.assert_allclose(velocity[0], table.ux, atol=1e-4)
    np.testing.assert_allclose(longitudinal, table.tau2_pietaeta, atol=1e-4)


def lab_shear(shear, u):
    """pi^xx, pi^xy, pi^yy and tau^2 pi^{eta eta} from the rest-frame components."""
    boost = np.eye(2)[..., None, None] + u[:, None] * u / (1 + np.sqrt(1 + np.sum(u**2, axis=0)))
    lab = np.einsum("ia...,ab...,jb...->ij...", boost, shear[[[0, 1], [1, 2]]], boost)
    return np.array([lab[0, 0], lab[0, 1], lab[1, 1], -shear[0] - shear[2]])


def test_viscous_gubser_flow():
    x = np.linspace(-6, 6, 121)
    eos = conformal()

    def exact(tau):
        temperature, u, longitudinal = gubser(tau, x, x[:, None])
        return temperature, u, np.array([-0.5, 0, -0.5])[:, None, None] * longitudinal

    temperature, u, shear = exact(1.0)
    start = Medium(
        tau=1, spacing=x[1] - x[0], corner=(-6, -6), energy=STEFAN * temperature**4, velocity=u, shear=shear
    )
    fluid = Fluid(start, eos, Transport(shear={"form": "constant", "value": 0.2}, second_order="minimal"))
    for tau in (1.2, 1.5, 2.0):
        fluid.advance(tau)
        found = fluid.medium()
        temperature, u, shear = exact(tau)
        hot = temperature > 0.09
        assert hot.sum() > 2000
        np.testing.assert_allclose(eos.temperature(found.energy)[hot], temperature[hot], rtol=0.01)
        assert np.all(np.hypot(*(found.velocity - u))[hot] <= 0.01 * np.hypot(*u)[hot] + 1e-5)
        for got, wanted in zip(lab_shear(found.shear, found.velocity), lab_shear(shear, u), strict=True):
            assert np.abs(got - wanted)[hot].max() < 0.03 * np.abs(wanted).max()


def bjorken(eos, transport, energy, times):
    """e, tau^2 pi^{eta eta} and Pi, from the equations for pi and Pi themselves."""

    def rates(tau, state):
        e, pi, bulk = np.array(state)
        temperature, cs2, s = eos.temperature(e), eos.cs2(e), eos.entropy(e)
        h = e + eos.pressure(e)
        eta = transport.shear(temperature, e) * s * HBARC
        zeta = transport.bulk(temperature, e) * s * HBARC
        tau_pi = transport.shear_relaxation * eta / h
        tau_bulk = max(0.1, zeta / (14.55 * (1 / 3 - cs2) ** 2 * h))
        de = -(h + bulk + pi) / tau
        dpi, dbulk = -(pi + 4 / 3 * eta / tau) / tau_pi, -(bulk + zeta / tau) / tau_bulk
        if transport.second_order == "israel-stewart":
            return [de, dpi + pi * (1 + cs2) * de / h, dbulk + bulk * (1 + cs2) * de / h]
        dpi, dbulk = dpi - 4 / 3 * pi / tau, dbulk - 2 / 3 * bulk / tau
        if transport.second_order == "full":
            dpi -= 9 / 35 * pi**2 / (h * tau_pi) + 10 / 21 * pi / tau + 4 / 5 * bulk / tau
            dbulk -= 8 / 5 * (1 / 3 - cs2) * pi / tau
        return [de, dpi, dbulk]

    return solve_ivp(rates, (0.5, times[-1]), [energy, 0, 0], t_eval=times, rtol=1e-8, atol=1e-10).y.T


@pytest.mark.parametrize("second_order", ["full", "minimal", "israel-stewart"])
def test_bjorken_flow_with_shear_and_bulk(second_order):
    eos = matched(hadron_gas(), "hotqcd", 0.165)
    transport = Transport(
        shear={"form": "linear", "min": 0.15, "slope": 1.0},
        bulk={"form": "cauchy", "max": 0.1, "width": 0.04},
        second_order=second_order,
    )
    fluid = Fluid(Medium(tau=0.5, spacing=0.2, corner=(0, 0), energy=np.full((4, 5), 8.0)), eos, transport)
    times = [1.0, 2.0, 4.0, 8.0, 14.0]
    for tau, (energy, longitudinal, bulk) in zip(times, bjorken(eos, transport, 8.0, times), strict=True):
        fluid.advance(tau)
        found = fluid.medium()
        np.testing.assert_allclose(found.energy, energy, rtol=0.002)
        np.testing.assert_allclose(-found.shear[0] - found.shear[2], longitudinal, rtol=0.01)
        np.testing.assert_allclose(found.bulk, bulk, rtol=0.01)


def test_zero_viscosity_is_ideal_flow():
    start = Medium(tau=0.5, spacing=0.2, corner=(0, 0), energy=np.full((4, 4), 30.0))
    fluid = Fluid(start, conformal(), Transport(shear={"form": "constant", "value": 0}))
    fluid.advance(5.0)
    np.testing.assert_allclose(fluid.medium().energy, 30 * 0.1 ** (4 / 3), rtol=0.002)


def tetrad(u):
    """Rows: the four-velocity and the three axes of the rest frame."""
    gamma = np.sqrt(1 + u @ u)
    return np.block([[gamma, u], [u[:, None], np.eye(3) + np.outer(u, u) / (1 + gamma)]])


def traceless(matrix):
    matrix = (matrix + matrix.T) / 2
    return matrix - np.trace(matrix) / 3 * np.eye(3)


def random_cell(seed):
    rng = np.random.default_rng(seed)
    return rng, rng.normal(0, 1.2, 3), traceless(rng.uniform(-0.12, 0.12, (3, 3))), rng.uniform(-0.1, 0.05)


SEEDS = given(st.integers(0, 2**32))
QUICK = settings(max_examples=40, deadline=None, derandomize=True)


@QUICK
@SEEDS
def test_stress_energy_is_the_boosted_one_and_gives_its_rest_frame_back(seed):
    rng, u, w, b = random_cell(seed)
    e, ratio = rng.uniform(0.1, 50), rng.uniform(0.14, 1 / 3)
    h = e * (1 + ratio)
    rest = np.diag([e, *[e * ratio + h * b] * 3]) + h * np.pad(w, (1, 0))
    lab = tetrad(u).T @ rest @ tetrad(u)
    energy, momentum, flux = stress_energy(e, tuple(u), ratio, tuple(w[UPPER]), b)
    np.testing.assert_allclose([energy, *momentum, *flux], [*lab[0], *lab[1:, 1:][UPPER]], atol=1e-9 * energy)

    guess = (e / 2, (0.0, 0.0, 0.0))
    for _ in range(12):
        guess = landau_step(energy, momentum, *guess, ratio, tuple(w[UPPER]), b)
    np.testing.assert_allclose([guess[0], *guess[1]], [e, *u], rtol=1e-5, atol=1e-6)


@QUICK
@SEEDS
def test_rest_frame_equations_are_the_covariant_ones(seed):
    """With no couplings, pi is Fermi-Walker transported: its derivative has no transverse part."""
    rng, u, w, b = random_cell(seed)
    du, inverse_tau = rng.normal(0, 1, (4, 3)), rng.uniform(0, 2)
    axes, step = tetrad(u), 1e-6
    gradient, precession = kinematics(tuple(u), *map(tuple, du), inverse_tau)
    four = np.column_stack([du @ u / axes[0, 0], du])
    four[3, [0, 3]] += inverse_tau * axes[0, [3, 0]]
    expected = axes[1:] @ four @ METRIC @ axes[1:].T
    np.testing.assert_allclose(gradient, ((expected + expected.T) / 2)[UPPER], atol=1e-9)

    change, _ = driving(gradient, precession, tuple(w[UPPER]), b, (0.2, 0.0, 0.0), cell.Couplings(*[0.0] * 8))
    dw = np.array(change)[[[0, 1, 2], [1, 3, 4], [2, 4, 5]]]

    def lab(proper):
        """In Cartesian components, so with the boost of the Milne frame on the way."""
        moved = along_z(tetrad(u + proper * axes[0] @ du)[1:], proper * u[2] * inverse_tau)
        return moved.T @ (w + proper * dw) @ moved

    derivative = (lab(step) - lab(-step)) / (2 * step)
    np.testing.assert_allclose(axes[1:] @ METRIC @ derivative @ METRIC @ axes[1:].T, 0, atol=1e-6)
