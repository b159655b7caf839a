"""The solver in three dimensions, against two dimensions and against exact solutions."""

import numpy as np
import pytest
from cooper_frye import ideal_integrals
from flows import STEFAN, conformal, gubser
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hydro.dense import LOADS, dense_matter
from littlebang.runners.hydro.eos import matched
from littlebang.runners.hydro.evolution import evolve
from littlebang.runners.hydro.layout import ENERGY, JT, TT, TZ
from littlebang.runners.hydro.solver import Fluid
from littlebang.runners.hydro.surface import SurfaceFinder
from littlebang.runners.hydro.transport import Transport
from littlebang.runners.lorentz import along_z, boosted_stress, four_velocity, moving_stress, resting_stress
from littlebang.runners.medium import Medium, Surface, Volume

EOS = matched(hadron_gas(), "hotqcd", 0.165)
IDEAL = Transport(shear={"form": "constant", "value": 0})
VISCOUS = Transport(shear={"form": "linear", "min": 0.12, "slope": 1}, bulk={"form": "cauchy", "max": 0.05})


def mean_error(found, wanted):
    return np.abs(found - wanted).mean() / np.abs(wanted).mean()


def boost_invariant_errors():
    """Of the energy density after 3 fm, and of the pions' yield, mean pT and v2."""
    x = 0.2 * np.arange(-45, 46)
    energy = 9 * np.exp(-(x**2) / 4 - x[:, None] ** 2 / 7) + 3 * np.exp(-((x - 1) ** 2 + x[:, None] ** 2) / 2)
    flat = Medium(tau=0.8, spacing=0.2, corner=(x[0], x[0]), energy=energy)
    deep = np.tile(energy, (2, 1, 1))
    start = Volume(tau=0.8, spacing=0.2, eta_spacing=0.5, corner=(x[0], x[0], 0), energy=deep, load=0 * deep)
    planar, fluid = Fluid(flat, EOS, VISCOUS), Fluid(start, EOS, VISCOUS)
    planar.advance(3.0)
    fluid.advance(3.0)
    fields = mean_error(fluid.fields[ENERGY], planar.fields[ENERGY])

    fluid, finder = Fluid(start, EOS, VISCOUS), SurfaceFinder(EOS.energy_at_temperature(0.15), 3)
    finder.start(fluid)
    while fluid.fields[ENERGY].max() > finder.threshold:
        fluid.step(fluid.longest_step())
        finder.add(fluid)
    found = finder.elements()
    assert np.abs(found.normal[:, 3]).max() < 1e-6
    own = {"position": found.position[:, :3], "normal": found.normal / 0.5, "velocity": found.velocity}
    surfaces = (
        Surface(temperature=0.15, shear=found.shear, bulk=found.bulk, **own),
        evolve(flat, EOS, VISCOUS, 0.15),
    )
    got, wanted = map(ideal_integrals, surfaces)
    return [fields, *(got[name] / wanted[name] - 1 for name in ("dNdy", "mean_pT", "v2"))]


def test_a_boost_invariant_start_gives_the_result_of_two_dimensions():
    assert np.abs(boost_invariant_errors()).max() < 0.005


def riemann(speed, left, right):
    """e and v against x / t for p = e / 3: a rarefaction to the left, and a shock to the right."""
    sound = 3**-0.5

    def behind_shock(e):
        return np.sqrt(3 * (e - right) ** 2 / ((3 * e + right) * (3 * right + e)))

    def behind_fan(e):
        return np.tanh(np.sqrt(3) / 4 * np.log(left / e))

    middle = brentq(lambda e: behind_shock(e) - behind_fan(e), right, left)
    shock = np.sqrt((3 * middle + right) / (3 * (3 * right + middle)))
    v = np.clip((speed + sound) / (1 + speed * sound).clip(1e-9), 0, behind_fan(middle))
    return np.where(speed < shock, [left * np.exp(-4 * sound * np.arctanh(v)), v], [[right], [0]])


def shock_tube_errors(axis):
    """At so late a time, Milne coordinates are Cartesian."""
    tau, place = 2e4, 0.02 * (np.arange(500) - 249.5)
    shape = np.roll([500, 2, 2], 2 - axis)
    energy = np.broadcast_to(np.where(place < 0, 10.0, 1.0).reshape(np.where(shape > 2, -1, 1)), shape)
    start = Volume(tau=tau, spacing=0.02, eta_spacing=0.02 / tau, corner=(0, 0, 0), energy=energy)
    fluid = Fluid(start, conformal(), IDEAL)
    fluid.advance(tau + 4)
    found = fluid.medium()
    e, u = (np.moveaxis(own, 2 - axis, 0)[:, 0, 0] for own in (found.energy, found.velocity[axis]))
    return list(map(mean_error, (e, u / np.sqrt(1 + u**2)), riemann(place / 4, 10, 1)))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_shock_tube(axis):
    assert max(shock_tube_errors(axis)) < 0.01


def shifted(tau, eta, delay):
    """The proper time about an earlier origin, and the rapidity of that frame in this one."""
    t, z = tau * np.cosh(eta) + delay, tau * np.sinh(eta)
    return np.sqrt(t**2 - z**2), np.arctanh(z / t) - eta


def shifted_gubser_errors():
    """Viscous Gubser flow from an earlier origin has every component of u and pi, and all depend on eta."""
    eta, y, x = np.meshgrid(0.08 * np.arange(-22, 23), *[0.1 * np.arange(-40, 41)] * 2, indexing="ij")

    def exact(tau):
        own, lead = shifted(tau, eta, 0.4)
        temperature, u, longitudinal = gubser(own, x, y)
        u, lead = np.column_stack([*u.reshape(2, -1), 0 * lead.ravel()]), lead.ravel()
        stress = moving_stress(np.outer(longitudinal, [-0.5, 0, 0, -0.5, 0, 1]), u)
        u = along_z(four_velocity(u), lead)[:, 1:]
        shear = resting_stress(boosted_stress(stress, lead)[:, 1:, 1:][:, *np.triu_indices(3)], u)
        return (
            STEFAN * temperature**4,
            u.T.reshape(3, *x.shape),
            shear.T[[0, 1, 3, 2, 4]].reshape(5, *x.shape),
        )

    energy, u, shear = exact(0.8)
    start = Volume(
        tau=0.8, spacing=0.1, eta_spacing=0.08, corner=(0, 0, 0), energy=energy, velocity=u, shear=shear
    )
    transport = Transport(shear={"form": "constant", "value": 0.2}, second_order="minimal")
    fluid = Fluid(start, conformal(), transport)
    fluid.advance(1.4)
    found, inner = fluid.medium(), (np.abs(eta) < 1.1) & (np.hypot(x, y) < 2.5)
    pairs = zip((found.energy, found.velocity, found.shear), exact(1.4), strict=True)
    return [mean_error(got[..., inner], wanted[..., inner]) for got, wanted in pairs]


def test_viscous_flow_that_depends_on_eta():
    assert max(shifted_gubser_errors()) < 0.01


def test_baryons_in_bjorken_flow_from_an_earlier_origin():
    def rate(time, energy):
        ratio = np.interp(2.4 / (time * energy[0]), LOADS, dense_matter(EOS).table(energy)[0][0])
        return -energy * (1 + ratio) / time

    solution = solve_ivp(rate, (1, 30), [8.0], dense_output=True, rtol=1e-7).sol
    eta = 0.1 * np.arange(-30, 31)

    def exact(tau):
        own, lead = shifted(tau, eta, 1.0)
        return solution(own)[0], np.sinh(lead), 2.4 / own / solution(own)[0]

    energy, u, load = (np.tile(own[:, None, None], (1, 2, 2)) for own in exact(1.0))
    velocity = np.array([0 * u, 0 * u, u])
    start = Volume(
        tau=1, spacing=0.3, eta_spacing=0.1, corner=(0, 0, 0), energy=energy, velocity=velocity, load=load
    )
    fluid = Fluid(start, EOS, IDEAL)
    fluid.advance(4.0)
    found, inner = fluid.medium(), np.abs(eta) < 1.5
    for got, wanted in zip((found.energy, found.velocity[2], found.load), exact(4.0), strict=True):
        assert mean_error(got[inner, 0, 0], wanted[inner]) < 0.005


def test_cartesian_energy_momentum_and_baryon_number_are_conserved():
    eta, y, x = np.meshgrid(0.15 * np.arange(-24, 25), *[0.4 * np.arange(-20, 21)] * 2, indexing="ij")
    energy = 0.05 + 5 * np.exp(-(x**2 + y**2) / 3 - (eta - 0.3) ** 2 / 0.3)
    bump = (energy - 0.05) / 5
    velocity = np.array([0 * x, 0 * x, bump])
    start = Volume(
        tau=2,
        spacing=0.4,
        eta_spacing=0.15,
        corner=(0, 0, 0),
        energy=energy,
        velocity=velocity,
        load=0.3 * bump,
    )
    fluid = Fluid(start, EOS, VISCOUS, precision=np.float64)

    def totals():
        """Less the uniform background, which only does work."""
        own = fluid.fields[[TT, TZ, JT]] - fluid.fields[[TT, TZ, JT], :1, :1, :1]
        return [np.sum((own[0] + sign * own[1]) * np.exp(sign * eta)) for sign in (1, -1)] + [own[2].sum()]

    before = totals()
    fluid.advance(4.0)
    np.testing.assert_allclose(totals(), before, rtol=1e-4)
