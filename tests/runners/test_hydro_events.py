"""Whole fireballs: the surface, the grid, failures, and the reference events."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from cooper_frye import ideal_integrals
from hypothesis import given, settings
from hypothesis import strategies as st
from references import hydro_event, osu_surface, results

from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hydro import evolution
from littlebang.runners.hydro.eos import EquationOfState, matched
from littlebang.runners.hydro.evolution import evolve
from littlebang.runners.hydro.layout import ENERGY, FIELDS
from littlebang.runners.hydro.surface import SurfaceFinder
from littlebang.runners.hydro.transport import Transport
from littlebang.runners.medium import Medium
from littlebang.runners.model import SimulationError

VISCOUS = Transport(shear={"form": "constant", "value": 0.15}, bulk={"form": "cauchy", "max": 0.05})
IDEAL = Transport(shear={"form": "constant", "value": 0})


@pytest.fixture(scope="module")
def eos():
    return matched(hadron_gas(), "hotqcd", 0.165)


def lumps(seed, count=25, peak=25.0, width=0.6, half=8.0, spacing=0.2):
    x = np.arange(-half, half + spacing / 2, spacing)
    centres = np.random.default_rng(seed).normal(0, [1.2, 1.8], (count, 2)).clip(-4, 4)
    energy = sum(peak * np.exp(-((x - a) ** 2 + (x[:, None] - b) ** 2) / (2 * width**2)) for a, b in centres)
    return Medium(tau=0.5, spacing=spacing, corner=(-half, -half), energy=energy)


def observables(surface):
    return list(ideal_integrals(surface).values())


def test_quadrature_is_that_of_the_reference(reference):
    surface = osu_surface(np.load(reference / "soft/hydro/surface_C_dx0.20.npz")["surface"])
    wanted = results(reference, "C_dx0.20")["cooper_frye_ideal_quadrature"]["pi"]
    for name, value in ideal_integrals(surface).items():
        assert value == pytest.approx(wanted[name], rel=1e-3)


@pytest.mark.parametrize("event", "ABC")
def test_reference_events_agree_with_osu_hydro(reference, event):
    hydro, medium, eos = hydro_event(reference, event)
    found = ideal_integrals(hydro.run(medium, eos))
    wanted = results(reference, event)["cooper_frye_ideal_quadrature"]["pi"]
    tolerances = {"dNdy": 0.025, "mean_pT": 0.01, "v2": 0.03} | ({} if event == "A" else {"v3": 0.05})
    for name, tolerance in tolerances.items():
        assert found[name] == pytest.approx(wanted[name], rel=tolerance), name


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([2, 3]))
def test_any_closed_surface_is_watertight(seed, dimensions):
    """Its normals sum to zero, apart from the factor tau of the faces that extend along eta."""
    inner = np.random.default_rng(seed).lognormal(0, 1, (4, *[5] * dimensions))
    finder, spacings = SurfaceFinder(1.0, dimensions), (0.3, 0.3, 0.2)[:dimensions]
    for step, energy in enumerate(np.pad(inner, 2, constant_values=0.01)):
        fields = np.zeros((FIELDS, *energy.shape), np.float32)
        fields[ENERGY] = energy
        fluid = SimpleNamespace(
            tau=1 + 0.1 * step, fields=fields, spacings=spacings, corner=(0.0,) * dimensions
        )
        (finder.add if step else finder.start)(fluid)
    found = finder.elements()
    normals = found.normal / np.where(np.arange(4) < 3, found.position[:, :1], 1)
    assert np.abs(normals).sum(axis=0)[: dimensions + 1].min() > 0.01
    np.testing.assert_allclose(normals.sum(axis=0, dtype=float), 0, atol=1e-12 if dimensions == 2 else 1e-6)


def test_an_ideal_fluid_carries_its_entropy_through_the_surface(eos):
    medium = lumps(1, count=8, peak=10, width=1.2, half=12)
    surface = evolve(medium, eos, IDEAL, 0.15)
    switch = eos.energy_at_temperature(0.15)
    initial = medium.tau * medium.spacing**2 * eos.entropy(medium.energy[medium.energy > switch]).sum()
    assert surface.volumes().sum() * eos.entropy(np.array(switch)) == pytest.approx(initial, rel=0.005)


def test_single_precision_agrees_with_double(eos):
    single, double = (
        observables(evolve(lumps(2), eos, VISCOUS, 0.15, precision=kind)) for kind in (np.float32, np.float64)
    )
    np.testing.assert_allclose(single, double, rtol=3e-4)


def test_the_grid_follows_the_fireball(eos, monkeypatch):
    medium = lumps(3, peak=120)
    tight = evolve(medium, eos, VISCOUS, 0.15)
    assert np.abs(tight.position[:, 1:]).max() > 8.5  # beyond the grid that it was given
    monkeypatch.setattr(evolution, "MARGIN", 8.0)
    np.testing.assert_allclose(observables(tight), observables(evolve(medium, eos, VISCOUS, 0.15)), rtol=1e-3)


def test_a_turned_and_moved_fireball_gives_the_same_hadrons(eos):
    medium = lumps(4)
    turned = replace(medium, energy=np.rot90(medium.energy), corner=(30.0, -50.0))
    first, second = (observables(evolve(start, eos, VISCOUS, 0.15)) for start in (medium, turned))
    np.testing.assert_allclose(first, second, rtol=3e-4)


@pytest.mark.parametrize(
    "transport",
    [
        IDEAL,
        Transport(shear={"form": "linear", "min": 0.3, "slope": 2}, bulk={"form": "peak", "norm": 2}),
        Transport(
            shear={"form": "linear", "min": 0.35, "slope": -15, "slope_below": -15, "t0": 0.25},
            bulk={"form": "gaussian", "max": 0.2, "energy": 5, "width_below": 0.1, "width_above": 0.15},
            bulk_relaxation=6,
        ),
    ],
)
def test_sharp_lumps_run_at_the_ends_of_the_papers_priors(eos, transport):
    coarse, fine = (
        ideal_integrals(evolve(lumps(5, width=0.4, spacing=spacing), eos, transport, 0.15))
        for spacing in (0.16, 0.1)
    )
    assert coarse["dNdy"] == pytest.approx(fine["dNdy"], rel=0.02)
    assert coarse["mean_pT"] == pytest.approx(fine["mean_pT"], rel=0.02)


def test_cold_matter_has_no_surface(eos):
    assert len(evolve(lumps(6, peak=0.01), eos, VISCOUS, 0.15).position) == 0


def test_unphysical_runs_fail_with_the_cause(eos):
    medium = lumps(7)
    with pytest.raises(SimulationError, match="the equation of state ends at"):
        evolve(replace(medium, energy=medium.energy * 1e4), eos, VISCOUS, 0.15)
    with pytest.raises(SimulationError, match="no longer finite"):
        evolve(
            replace(medium, energy=np.where(medium.energy > 50, np.nan, medium.energy)), eos, VISCOUS, 0.15
        )
    with pytest.raises(SimulationError, match="no longer finite"):
        evolve(replace(medium, velocity=np.full((2, *medium.energy.shape), np.nan)), eos, VISCOUS, 0.15)
    with pytest.raises(SimulationError, match="faster than light"):
        evolve(
            replace(lumps(7, peak=1), velocity=np.full((2, *medium.energy.shape), 15.0)), eos, VISCOUS, 0.15
        )


def test_a_fireball_that_never_cools_fails():
    temperature = np.geomspace(0.01, 2, 20)
    dust = EquationOfState(temperature, 1e2 * temperature**4, 1e-2 * temperature**4)
    with pytest.raises(SimulationError, match="still not cooled"):
        evolve(lumps(8, peak=100, width=2, spacing=0.8, half=16), dust, IDEAL, 0.15)
