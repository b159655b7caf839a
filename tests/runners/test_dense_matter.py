"""The equation of state with baryons, the hadron gas at chemical potentials, and its sampling."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from littlebang.runners.hadrons.chemistry import COLDEST_LOAD, chemistry
from littlebang.runners.hadrons.codes import quantum_numbers
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hydro.dense import LOADS, baryon_terms, dense_matter
from littlebang.runners.hydro.eos import matched
from littlebang.runners.hydro.transport import Transport
from littlebang.runners.medium import Shell
from littlebang.runners.particlization.cartesian import from_cartesian, to_cartesian
from littlebang.runners.particlization.sampler import Sampler
from littlebang.runners.units import HBARC, NUCLEON_MASS

GAS = hadron_gas()
EOS = matched(GAS, "hotqcd", 0.165)


def test_the_expansion_gives_the_published_values(reference):
    table = pd.read_csv(reference / "hybrid/eos/eos_check_values.csv").query("model == 't_expansion'")
    neutral = table.groupby("T_GeV")[["P_GeV_fm3", "e_GeV_fm3"]].transform("first").to_numpy().T
    pressure, energy, baryons = baryon_terms(table.T_GeV.to_numpy(), table.muB_GeV.to_numpy())
    np.testing.assert_allclose(
        neutral + np.array([pressure, energy]), [table.P_GeV_fm3, table.e_GeV_fm3], rtol=2e-4
    )
    np.testing.assert_allclose(baryons, table.nB_fm3, rtol=2e-5)


def test_matter_is_stable_and_causal_everywhere_and_neutral_matter_is_unchanged():
    energy = np.geomspace(1e-8, EOS.max_energy, 2000)
    ratio, cs2, temperature, potential = dense_matter(EOS).table(energy)
    assert 0.01 < cs2.min() < cs2.max() < 0.35
    assert ratio.min() > 0 and temperature.min() > 0
    assert (np.diff(ratio * energy[:, None], axis=0) > 0).all()
    for got, wanted in ((ratio, EOS.pressure(energy) / energy), (cs2, EOS.cs2(energy))):
        np.testing.assert_allclose(got[:, 0], wanted, rtol=1e-9)
    np.testing.assert_allclose(potential[:, 0], 0, atol=1e-9)


@pytest.mark.parametrize(("temperature", "potential"), [(0.22, 0.3), (0.2, 0.7), (0.3, 0.9)])
def test_the_table_inverts_the_expansion(temperature, potential):
    pressure, energy, baryons = baryon_terms(np.array([temperature]), np.array([potential]))
    neutral = np.array(EOS.energy_at_temperature(temperature))
    energy, pressure = energy + neutral, pressure + EOS.pressure(neutral)
    table = dense_matter(EOS).table(energy)
    found = [np.interp(NUCLEON_MASS * baryons[0] / energy[0], LOADS, table[k][0]) for k in (0, 2, 3)]
    np.testing.assert_allclose(found, [pressure[0] / energy[0], temperature, potential], rtol=0.005)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(-4.5, 0.15), st.floats(0, COLDEST_LOAD), st.floats(0.35, 1))
def test_the_gas_has_the_densities_that_it_was_solved_for(power, load, ratio):
    state = chemistry(GAS).solve(np.array([10**power]), np.array([load]), ratio)
    temperature, fugacities = state.temperature[0], np.exp(GAS.charges @ state.potentials[0])
    densities = GAS.densities(temperature).sum(axis=1) * fugacities
    assert GAS.at(temperature, fugacities).energy == pytest.approx(10**power, rel=2e-3)
    wanted = np.multiply([1, ratio, 0], load * 10**power / NUCLEON_MASS)
    np.testing.assert_allclose(densities @ GAS.charges, wanted, atol=2e-3 * densities.sum())


def test_the_viscosities_of_the_beam_energy_scan():
    shear = {"form": "linear-mu", "min": 0.2, "slope": -4, "slope_below": -10, "t0": 0.15}
    bulk = {"form": "gaussian", "max": 0.1, "energy": 16, "width_below": 0.1, "width_above": 0.05}
    transport = Transport(shear=shear | {"mu_scale": 2, "mu_shift": 0.04}, bulk=bulk, bulk_relaxation=6)
    temperature, energy = np.array([0.16, 0.18, 0.3]), np.array([1.9**4, 16, 2.1**4])
    np.testing.assert_allclose(transport.shear(temperature, energy, 0.469), [0.6, 0.32, 0], atol=1e-12)
    zeta = 0.1 * np.exp([-0.103 / 2, 0, -0.103 * 2])
    shear_rate, bulk_rate, modulus = transport.rates(energy, 0.2, temperature, 0.469)
    np.testing.assert_allclose(1 / shear_rate[:2], 5 * HBARC * np.array([0.6, 0.32]) / temperature[:2])
    np.testing.assert_allclose([1 / bulk_rate, modulus], [6 * HBARC * zeta / temperature, [1 / 6] * 3])


def cell(energy, load, shear=(0, 0, 0, 0, 0, 0), bulk=0.0):
    """1000 fm^3 at rest."""
    columns = {"position": [5, 0, 0, 0], "normal": [1000, 0, 0, 0], "velocity": [0, 0, 0], "shear": shear}
    columns |= {"bulk": bulk, "energy": energy, "load": load}
    return Shell(
        switch_energy=0.4,
        charge_ratio=0.4,
        spectators=np.empty((0, 9)),
        given=np.ones(2),
        carried=np.ones(2),
        outside=0.0,
        **{name: np.array([values], np.float32) for name, values in columns.items()},
    )


def contents(shell, **options):
    """Per fm^3: T^{mu nu}, and charge, baryon number and strangeness."""
    sampler = Sampler(shell, GAS, **options)
    events = int(10**6 / sampler.candidates)
    hadrons = sampler.sample(events, np.random.default_rng(3))
    p = hadrons.momentum
    return (p / p[:, :1]).T @ p / (1000 * events), quantum_numbers(hadrons.pdg).sum(axis=1) / (1000 * events)


@pytest.mark.parametrize(("energy", "load"), [(0.4, 0), (0.4, 0.31), (0.4, -0.1), (0.23, 0.6), (0.003, 0.9)])
def test_sampled_hadrons_have_the_energy_and_charges_of_their_cell(energy, load):
    tensor, charges = contents(cell(energy, load))
    assert tensor[0, 0] == pytest.approx(energy, rel=0.005)
    np.testing.assert_allclose(
        charges, np.multiply([0.4, 1, 0], energy * load / NUCLEON_MASS), atol=0.004 * energy
    )


@pytest.mark.parametrize(("grad", "size"), [(False, 0.4), (True, 0.08)])
def test_both_corrections_give_the_stresses_and_keep_the_densities(grad, size):
    pressure = chemistry(GAS).solve(np.array([0.4]), np.array([0.3]), 0.4).pressure[0]
    shear, bulk = size * pressure * np.array([0.5, 0.3, -0.2, 0.4, 0.1, -0.9]), -size * pressure / 2
    tensor, charges = contents(cell(0.4, 0.3, shear, bulk), grad=grad)
    assert tensor[0, 0] == pytest.approx(0.4, rel=0.005)
    np.testing.assert_allclose(charges, np.multiply([0.4, 1, 0], 0.12 / NUCLEON_MASS), atol=0.002)
    wanted = shear + (pressure + bulk) * np.eye(3)[np.triu_indices(3)]
    np.testing.assert_allclose(tensor[1:, 1:][np.triu_indices(3)], wanted, atol=0.01 * pressure)


def test_a_cell_colder_than_any_gas_keeps_its_baryons():
    tensor, charges = contents(cell(0.4, 1.1))
    assert charges[1] == pytest.approx(0.44 / NUCLEON_MASS, rel=0.005)
    assert tensor[0, 0] > 0.44


def test_the_cartesian_form_of_other_programs_gives_the_surface_back():
    moving = {"position": [5, 1, 2, 0.7], "normal": [3, 1, -1, 0.5], "velocity": [0.3, -0.5, 0.8]}
    shell = cell(0.4, 0.3, 0.01 * np.array([0.5, 0.3, -0.2, 0.4, 0.1, -0.9]), -0.004)
    shell = replace(shell, **{name: np.array([values], np.float32) for name, values in moving.items()})
    cartesian = to_cartesian(shell)
    assert cartesian.volumes()[0] == pytest.approx(3 * np.sqrt(1.98) + 0.3 + 0.5 + 0.4, rel=1e-5)
    back = from_cartesian(cartesian, 0.4)
    for name in (*moving, "shear", "bulk", "energy", "load"):
        np.testing.assert_allclose(getattr(back, name), getattr(shell, name), rtol=2e-3, atol=1e-7)
