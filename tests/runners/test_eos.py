import json

import numpy as np
import pandas as pd
import pytest
from references import frzout_gas
from scipy.special import kn

from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hydro.eos import BRIDGE, LATTICE_FITS, matched, read_eos
from littlebang.runners.hydro.transport import Transport
from littlebang.runners.model import ModelInputError
from littlebang.runners.units import HBARC


@pytest.mark.parametrize("temperature", [0.1, 0.17])
def test_gas_is_the_bessel_series(temperature):
    gas = hadron_gas()
    species = gas.species
    z = (species.mass_edges[:, 1:] + species.mass_edges[:, :-1]) / (2 * temperature)
    states = (
        species.degeneracy[:, None]
        * species.mass_weights
        * z**2
        * (temperature / HBARC) ** 3
        / (2 * np.pi**2)
    )
    sign = np.where(species.baryon == 0, 1, -1)[:, None]
    terms = [states * sign ** (n + 1) * kn(2, n * z) / n for n in range(1, 10)]
    np.testing.assert_allclose(gas.densities(temperature).sum(axis=1), np.sum(terms, axis=(0, 2)), rtol=2e-3)
    assert gas.at(temperature).density == pytest.approx(np.sum(terms), rel=2e-4)
    pressure = temperature * sum(term.sum() / n for n, term in enumerate(terms, 1))
    assert gas.at(temperature).pressure == pytest.approx(pressure, rel=2e-4)


def test_gas_and_matching_reproduce_the_reference_table(reference):
    gas = frzout_gas(reference)
    wanted = json.loads((reference / "soft/eos/hrg_at_switch.json").read_text())["0.148"]
    state = gas.at(0.148)
    np.testing.assert_allclose(
        [state.energy, state.pressure, state.density], [wanted[k] for k in "epn"], rtol=2e-4
    )

    table = pd.read_csv(reference / "soft/eos/eos_hotqcd_hrg.csv")
    energy = table.e_GeV_fm3.to_numpy()
    read = read_eos(reference / "soft/eos/eos_hotqcd_hrg.csv")
    np.testing.assert_allclose(read.cs2(energy)[2:], table.cs2[2:], rtol=2e-3)
    np.testing.assert_allclose(read.entropy(energy), table.s_fm3, rtol=1e-5)
    # The reference's bridge keeps four derivatives continuous, and ours two.
    np.testing.assert_allclose(matched(gas, "hotqcd", 0.165).temperature(energy), table.T_GeV, rtol=4e-3)


@pytest.mark.parametrize("lattice", LATTICE_FITS)
@pytest.mark.parametrize("switch", [0.165, 0.17, 0.19])
def test_matched_equation_of_state(lattice, switch):
    gas = hadron_gas()
    eos = matched(gas, lattice, switch)
    for temperature in (0.12, 0.15, switch):
        energy = eos.energy_at_temperature(temperature)
        assert energy == pytest.approx(gas.at(temperature).energy, rel=1e-4)
        assert eos.pressure(np.array(energy)) == pytest.approx(gas.at(temperature).pressure, rel=1e-4)

    energy = np.geomspace(1e-3, 1e3, 3000)
    temperature, pressure = eos.temperature(energy), eos.pressure(energy)
    np.testing.assert_allclose(np.gradient(pressure, temperature)[1:-1], eos.entropy(energy)[1:-1], rtol=2e-3)
    np.testing.assert_allclose(eos.energy_at_entropy(eos.entropy(energy)), energy, rtol=1e-5)
    assert np.all((eos.cs2(energy) > 0.1) & (eos.cs2(energy) < 0.5))
    hot = temperature > switch + BRIDGE
    anomaly = (energy - 3 * pressure) * HBARC**3 / temperature**4
    np.testing.assert_allclose(anomaly[hot], LATTICE_FITS[lattice](temperature[hot]), rtol=1e-3)


def write_table(path, change=lambda table: table, **options):
    temperature = np.linspace(0, 0.6, 31)
    columns = {"T_GeV": temperature, "e_GeV_fm3": 1500 * temperature**4, "p_GeV_fm3": 500 * temperature**4}
    change(pd.DataFrame(columns)).to_csv(path, index=False, **options)
    return path


def test_a_table_may_be_saved_in_any_order_and_spelling(tmp_path):
    path = write_table(
        tmp_path / "eos.csv", lambda table: table[::-1].rename(columns=str.upper), sep=";", decimal=","
    )
    eos = read_eos(path)
    assert eos.energy_at_temperature(0.155) == pytest.approx(1500 * 0.155**4)
    np.testing.assert_allclose(eos.cs2(np.array([1e-9, 1.0, 100])), 1 / 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(T_GeV=table.T_GeV * 1000), "line 3: the temperature must be in GeV"),
        (
            lambda table: table.assign(p_GeV_fm3=table.p_GeV_fm3.mask(table.index == 9, 1e-9)),
            "line 11: .* must rise",
        ),
        (lambda table: table.assign(p_GeV_fm3=table.e_GeV_fm3 * 3), "outrun light"),
        (lambda table: table.drop(columns="p_GeV_fm3"), "p_GeV_fm3"),
        (lambda table: table[:5], "at least 10 rows"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, change, message):
    with pytest.raises(ModelInputError, match=rf"eos\.csv.*{message}"):
        read_eos(write_table(tmp_path / "eos.csv", change))


@pytest.mark.parametrize(
    ("setting", "temperature", "energy", "value"),
    [
        ({"shear": {"form": "linear", "min": 0.08, "slope": 0.85}}, 0.354, 1, 0.25),
        ({"shear": {"form": "linear", "min": 0.08, "slope": 0.85}}, 0.1, 1, 0.08),
        ({"shear": {"form": "linear", "min": 0.1, "slope_below": -2, "t0": 0.2}}, 0.15, 1, 0.2),
        ({"shear": {"form": "linear", "min": 0.1, "slope": -15, "t0": 0.2}}, 0.3, 1, 0),
        ({"shear": {"form": "log", "min": 0.2, "slope": 3}}, 0.17 * np.e, 1, 3.2),
        ({"bulk": {"form": "cauchy", "max": 0.1}}, 0.2, 1, 0.05),
        ({"bulk": {"form": "peak", "norm": 2}}, 0.18, 1, 0.66),
        (
            {
                "bulk": {
                    "form": "gaussian",
                    "max": 1,
                    "energy": 16,
                    "width_below": 1,
                    "width_above": 9,
                    "beta": 2,
                }
            },
            1,
            1,
            1 / np.e,
        ),
    ],
)
def test_forms_of_the_viscosities(setting, temperature, energy, value):
    form = getattr(Transport(**setting), *setting)
    assert form(np.array([temperature]), np.array([energy])) == pytest.approx(value)
