"""Energy loss, against the authors' tables and program, and against closed forms."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from media import SPECTRA, fireball, write_spectra
from scipy.integrate import quad, simpson
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit
from scipy.stats import poisson

from littlebang.runners.files import InputFiles
from littlebang.runners.hard import tables
from littlebang.runners.hard.average import average
from littlebang.runners.hard.builtin import EnergyLoss
from littlebang.runners.hard.convolution import Convolution, quenching_weights
from littlebang.runners.hard.fragmentation import PARTONS, shares
from littlebang.runners.hard.interpolation import basis, gauss
from littlebang.runners.hard.paths import ANGLES, Paths, trace
from littlebang.runners.hard.probe import Probe
from littlebang.runners.hard.rates import Rates
from littlebang.runners.hard.spectra import Spectrum, fitted, read_spectra
from littlebang.runners.hard.stage import Quenching
from littlebang.runners.hard.tables import LOSSES, MOMENTA, TEMPERATURES, TIMES, Table
from littlebang.runners.initial.nuclei import Collision, System
from littlebang.runners.model import ModelInputError, SimulationError
from littlebang.runners.stage import Context

LEAD = Collision("PbPb", System(nuclei=["Pb", "Pb"], sqrt_s_nn=5020))
POWER_LAW = Spectrum(lambda pt: -6 * np.log(pt), 7000, 3000)


def quench(folder, history, **table):
    stage = EnergyLoss(spectra=write_spectra(folder), **table)
    return stage.quench(history, list(SPECTRA), Context(InputFiles(folder), None, LEAD))


def at(quenching, pt):
    """R_AA and v2."""
    ratio, flow = CubicSpline(np.log(quenching.pt), quenching.moments[:2].real.T)(np.log(pt)).T
    return ratio, flow / ratio


def rows_of(path):
    with path.open() as file:
        return [(name, *map(float, numbers)) for name, *numbers in list(csv.reader(file))[1:]]


def stay(time, temperature):
    """Of 1 fm."""
    return np.outer(
        basis(np.log(TIMES), np.log(time)), basis(np.log(TEMPERATURES), np.log(temperature))
    ).ravel()


def number(rates, time, momentum, temperature):
    u, weights = gauss(*logit(rates.fractions(momentum, temperature)), 40)
    return (
        weights
        * expit(u)
        * expit(-u)
        @ rates.radiation(momentum, temperature, expit(u), np.array([time]))[:, 0]
    )


@pytest.mark.parametrize(
    ("name", "rate"),
    [
        ("collisional_loss", Rates.collisions),
        ("gluon_number_rate", number),
        (
            "gluon_spectrum_rate",
            lambda own, t, p, T, x: own.radiation(p, T, np.array([x]), np.array([t]))[0, 0],
        ),
    ],
)
def test_rates_are_the_authors(reference, name, rate):
    misses = [
        rate(Rates(parton.replace("LQuarks", "light").lower()), *point) / wanted - 1
        for parton, *point, wanted in rows_of(reference / f"hybrid/dreena/tables/{name}.csv")
    ]
    assert np.mean(np.abs(misses) < 0.02) > 0.95


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(["gluon", "charm"]), st.floats(0.5, 15), st.floats(10, 1000), st.floats(0.15, 0.6))
def test_the_tables_give_the_mean_loss_between_their_nodes(parton, time, momentum, temperature):
    rates, along = Rates(parton), basis(np.log(MOMENTA), np.log(momentum))
    table, (u, weights) = tables.table(rates), gauss(*logit(rates.fractions(momentum, temperature)), 80)
    spectrum = rates.radiation(momentum, temperature, expit(u), np.array([time]))[:, 0]
    radiated = stay(time, temperature) @ (table.gluons @ LOSSES) @ along
    assert radiated == pytest.approx(weights * expit(u) ** 2 * expit(-u) @ spectrum, rel=0.01)
    collided = stay(time, temperature) @ table.collisions @ along
    assert collided == pytest.approx(rates.collisions(momentum, temperature), rel=0.01)


def test_dreenas_form_repeats_its_benchmark(reference, tmp_path):
    found = quench(tmp_path, fireball(), convolution="dreena-a")
    rows = [row for row in rows_of(reference / "hybrid/dreena/benchmark/raa_v2.csv") if 10 <= row[1] <= 100]
    assert len(rows) > 70
    for parton, pt, ratio, flow in rows:
        assert at(found[parton.lower()], pt) == (
            pytest.approx(ratio, rel=0.01),
            pytest.approx(flow, abs=0.001),
        )


@pytest.mark.parametrize("form", ["conserving", "dreena-a"])
def test_no_medium_does_nothing_and_a_round_one_has_no_flow(tmp_path, form):
    for own in quench(tmp_path, fireball(hottest=0.15, step=0.5), convolution=form).values():
        np.testing.assert_allclose(own.moments, [[1], [0], [0], [0]] * np.ones_like(own.pt), atol=1e-12)
    circle = fireball(widths=(2.4, 2.4), speeds=(0.4, 0.4), births=(2, 2), step=0.5)
    found, pt = quench(tmp_path, circle, convolution=form), np.linspace(10, 50, 9)
    for own in found.values():
        np.testing.assert_allclose(own.moments[1:3], 0, atol=1e-6)
    bottom, charm, gluon = (at(found[parton], pt)[0] for parton in ("bottom", "charm", "gluon"))
    assert np.all((gluon < charm) & (charm < bottom) & (bottom < 1))


def test_the_flow_turns_with_the_medium(tmp_path):
    upright = fireball(step=0.5)
    lying = replace(upright, temperature=upright.temperature.mT, collisions=upright.collisions.T)
    (ratio, flow), turned = (at(quench(tmp_path, own)["up"], 20) for own in (upright, lying))
    assert flow > 0.02
    np.testing.assert_allclose(turned, [ratio, -flow], rtol=1e-4)


def test_gluons_of_one_size_come_in_poisson_numbers():
    gluons = np.zeros((1, len(MOMENTA), len(LOSSES)))
    gluons[..., 0], gluons[..., 20] = -3, 3
    chances = quenching_weights(np.ones((1, 1)), Table(gluons, None))
    np.testing.assert_allclose(chances[0, 5, ::20], poisson.pmf(np.arange(13), 3), atol=1e-7)
    convolution = Convolution(POWER_LAW, 0.23, conserving=True, heavy=False)
    wanted = poisson.pmf(np.arange(13), 3) @ (1 - LOSSES[::20]) ** 4
    np.testing.assert_allclose(
        convolution.ratios(chances, np.zeros((1, len(MOMENTA))))[0, :20], wanted, rtol=1e-4
    )


@pytest.mark.parametrize(("conserving", "kept"), [(True, (0.995, 1.005)), (False, (0.5, 0.97))])
def test_the_default_conserves_partons(conserving, kept):
    bump = Spectrum(lambda pt: -(np.log(pt / 100) ** 2) / 0.5 - 2 * np.log(pt), 2000, 1000)
    convolution = Convolution(bump, 0.23, conserving=conserving, heavy=True)
    table, stays, pt = tables.table(Rates("charm")), 4 * stay(1.5, 0.25)[None], convolution.pt
    ratios = convolution.ratios(quenching_weights(stays, table), stays @ table.collisions)[0]
    before, after = (simpson(pt**2 * bump(pt) * own, x=np.log(pt)) for own in (1, ratios))
    assert ratios[np.searchsorted(pt, 150)] < 0.95
    assert kept[0] < after / before < kept[1]


@pytest.mark.parametrize("parton", ["gluon", "charm"])
def test_a_few_paths_stand_for_all(parton):
    weights, stays = trace(fireball(hottest=0.5, speeds=(0.25, 0.2), end=20, step=0.5), 0.155)
    weights, stays = (
        weights[::19],
        stays.reshape(len(weights), len(ANGLES), -1)[::19].reshape(-1, stays.shape[1]),
    )
    table, convolution = (
        tables.table(Rates(parton)),
        Convolution(POWER_LAW, 0.23, conserving=True, heavy=False),
    )
    each = convolution.ratios(quenching_weights(stays, table), stays @ table.collisions)
    by_angle = np.tensordot(weights, each.reshape(len(weights), len(ANGLES), -1), 1)
    ratio, flow = average(Paths(weights, stays), table, [convolution])[0].moments[:2].real
    np.testing.assert_allclose(ratio, by_angle.mean(axis=0), rtol=0.002)
    np.testing.assert_allclose(flow / ratio, np.cos(2 * ANGLES) @ by_angle / by_angle.sum(axis=0), atol=3e-4)


def test_a_path_goes_on_behind_a_cold_gap():
    history = fireball(step=0.5)
    hot = np.isin(np.floor(history.times + 1e-9), (1, 3))[:, None, None] * np.hypot(
        *np.ix_(*[history.axis] * 2)
    )
    history = replace(history, temperature=np.where((hot > 0) & (hot < 15), 0.3, 0.01))
    for whole, length in ((True, 1.9), (False, 0.8)):
        weights, stays = trace(history, 0.155, whole=whole)
        assert weights @ stays.sum(axis=1)[:: len(ANGLES)] == pytest.approx(length, abs=0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"end": 3}, "history ends at 2.8 fm with 0.2.* GeV, but partons lose energy down to 0.155"),
        ({"widths": (30, 30), "end": 20}, "still hot at the edge"),
    ],
)
def test_an_incomplete_history_is_an_error(change, message):
    with pytest.raises(SimulationError, match=message):
        trace(fireball(step=0.5, **change), 0.155)


def test_a_temperature_above_the_tables_is_an_error():
    history = fireball(step=0.5)
    history.temperature[0, 32, 32] = 1.6
    with pytest.raises(SimulationError, match=r"reaches 1.6 GeV, but the rates of energy loss end at 1.5"):
        trace(history, 0.155)


@pytest.mark.parametrize("parton", ["gluon", "up", "down"])
def test_charged_hadrons_carry_most_of_a_partons_momentum(parton):
    z, chances = shares("charged", parton, np.array([10.0]), 200)
    assert 0.45 < np.sum(z * chances) < 0.75


def test_fragments_have_the_mean_suppression_of_their_parents():
    pt = np.geomspace(5, 5000, 60)
    found = Probe("B", (10, 20)).moments({"bottom": Quenching(pt, pt**-6.0, np.array([pt**0.5]))})[0]

    def hadrons(power):
        return (
            quad(lambda p: p ** (power - 5), 10, 20)[0]
            * quad(lambda z: z ** (33.1 - power) * (1 - z), 0, 1)[0]
        )

    assert found == pytest.approx(hadrons(0.5) / hadrons(0), rel=1e-4)


@pytest.mark.parametrize("energy", [62.4, 200, 5020, 14000])
@pytest.mark.parametrize("parton", PARTONS)
def test_the_built_in_spectra_fall(parton, energy):
    spectrum = fitted(parton, energy)
    assert np.all(np.diff(spectrum(np.geomspace(3, 0.9 * spectrum.end, 200))) < 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pT,charm\n1,1\n3,1\n2,1\n", "line 4: pT is 2, but must be positive and rise"),
        ("pT,charm\n1,1\n2,0\n", "line 3: charm is 0"),
        (
            "pT,charm\n" + "".join(f"{n},1\n" for n in range(5, 20)),
            "charm needs at least 8 values, from 1.5 GeV",
        ),
    ],
)
def test_a_bad_table_of_spectra_is_named(tmp_path, text, message):
    (tmp_path / "own.csv").write_text(text)
    with pytest.raises(ModelInputError, match=f"own.csv.*{message}"):
        read_spectra(tmp_path / "own.csv")
