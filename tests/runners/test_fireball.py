"""From a list of hadrons to observables in three dimensions."""

import gzip

import numpy as np
import pandas as pd
import pytest
from chains import chain, keys, simulate
from hypothesis import given, settings
from hypothesis import strategies as st

from littlebang.runners.adapters.exchange import nothing
from littlebang.runners.cascade.stage import BuiltinCascade
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hydro import fireball
from littlebang.runners.hydro.eos import matched
from littlebang.runners.hydro.fireball import Fireball
from littlebang.runners.initial.nuclei import Collision, System
from littlebang.runners.initial.participants import ParticipantModel
from littlebang.runners.initial.smash_file import COLUMNS, read_events
from littlebang.runners.medium import Participants
from littlebang.runners.model import ModelInputError, SimulationError
from littlebang.runners.particlization.sampler import Sampler
from littlebang.runners.stage import Context

EOS = matched(hadron_gas(), "hotqcd", 0.165)
GOLD = {"AuAu7": {"nuclei": ["Au", "Au"], "sqrt_s_nn": 7.7}}
QUICK = settings(max_examples=15, deadline=None, derandomize=True)
SEEDS = st.integers(0, 2**32)


def collisions(energy, count, nuclei=("Au", "Au"), seed=1, most_b=np.inf, **own):
    model, collision = ParticipantModel(**own), Collision("", System(nuclei=nuclei, sqrt_s_nn=energy))
    events = model.collider(collision).survey(count, np.random.default_rng(seed))
    return [model.state(event, collision, EOS, None) for event in events[events["b"] < most_b]]


def surface(state, **own):
    return Fireball(**own).surface(state, EOS, Context(None, None, Collision()))


@QUICK
@given(SEEDS, st.floats(4, 3000), st.sampled_from([("Au", "Au"), ("p", "Pb"), ("p", "p"), ("d", "Cu2")]))
def test_participants_and_spectators_have_all_that_the_nuclei_had(seed, energy, nuclei):
    pair = Collision("", System(nuclei=nuclei, sqrt_s_nn=energy)).pair
    for event in collisions(energy, 5, nuclei, seed):
        tau, _, _, _, mt, px, py, y, _, charge, baryons, _ = event.hadrons.T
        apart = event.spectators
        total = np.array([mt @ np.cosh(y), px.sum(), py.sum(), mt @ np.sinh(y)]) + apart[:, 5:].sum(axis=0)
        a, b = pair[0].nucleons, pair[1].nucleons
        wanted = [(a + b) * energy / 2, 0, 0, (a - b) * np.sqrt(energy**2 / 4 - 0.939**2)]
        np.testing.assert_allclose(
            total, wanted, atol=4e-4 * (a + b) * energy
        )  # Protons and neutrons differ.
        assert baryons.sum() + len(apart) == a + b
        assert charge.sum() + np.sum(apart[:, 0] == 2212) == pair[0].protons + pair[1].protons
        np.testing.assert_allclose(np.sqrt(apart[:, 1] ** 2 - apart[:, 4] ** 2), tau[0], rtol=1e-5)


@pytest.mark.parametrize(("energy", "tau"), [(7.7, 2 * 6.38 / np.sqrt((7.7 / 1.876) ** 2 - 1)), (200, 0.5)])
def test_the_start_is_a_multiple_of_the_passing_time(energy, tau):
    assert collisions(energy, 1, time_scale=1.5)[0].hadrons[:, 0] == pytest.approx(1.5 * tau)


def profile_ratios(reference, energy):
    """To SMASH's, in the bins of |y| and |eta| up to 0.75."""
    events = collisions(energy, 8000, most_b=2.3)
    _, _, _, eta, mt, _, _, y, _, _, baryons, _ = np.concatenate([event.hadrons for event in events]).T
    table = pd.read_csv(reference / f"hybrid/smash/ic_profiles_AuAu_{energy}.csv")
    table = table.groupby(table.bin_centre.abs()).mean()[:3]
    return {
        name: np.histogram(np.abs(axis), 3, (0, 0.75), weights=weights)[0]
        / (0.5 * len(events))
        / table[name].values
        for axis_name, axis in (("y", y), ("etas", eta))
        for quantity, weights in (("NB", baryons), ("E", mt * np.cosh(y)))
        for name in [f"d{quantity}_d{axis_name}"]
    }


@pytest.mark.parametrize("energy", [7.7, 19.6])
def test_profiles_are_those_of_smash(reference, energy):
    np.testing.assert_allclose(list(profile_ratios(reference, energy).values()), 1, rtol=0.2)


@QUICK
@given(SEEDS, st.floats(0.8, 2.2), st.floats(0.8, 3))
def test_smearing_keeps_energy_and_baryons(seed, r_perp, r_eta):
    """All of it is corona here, so no step is taken."""
    event = collisions(11.5, 1, ("O", "O"), seed, time_scale=3)[0]
    shell = surface(event, r_perp=r_perp, r_eta=r_eta, switch_energy=1.5)
    assert np.ptp(shell.position[:, 0]) == 0
    np.testing.assert_allclose(shell.carried, shell.given, rtol=0.01)


@pytest.mark.parametrize("energy", [7.7, 19.6])
def test_the_surface_carries_what_smash_gave(reference, energy):
    rows = [
        {"observable": name}
        for name in ("surface_energy", "surface_baryons", "sampled_energy", "outside_eos")
    ]
    initial = {"kind": "smash-file", "path": f"hybrid/smash/SMASH_IC_AuAu_{energy}.dat"}
    hydro = {"shear": {"form": "constant", "value": 0.2}}
    model = chain(rows, reference, {}, initial=initial, hydro=hydro, samples=200, cascade={"kind": "none"})
    energy, baryons, sampled, outside = simulate(model).values
    assert energy == pytest.approx(1, abs=0.02) and baryons == pytest.approx(1, abs=0.02)
    assert energy < sampled < 1.06
    assert outside < 0.01


def test_both_of_smashs_files_give_the_same_hadrons(reference):
    text, listed = (
        read_events(reference / f"hybrid/smash/SMASH_IC_AuAu_7.7.{end}")[0] for end in ("dat", "oscar")
    )
    np.testing.assert_allclose(listed.hadrons, text.hadrons, rtol=1e-3, atol=1e-3)
    assert len(listed.spectators) + listed.totals()[1] == 394


def written(path, events, newline="\n"):
    lines = ["# " + " ".join(COLUMNS)]
    for number, rows in enumerate(events):
        lines += [
            f"# event {number} start",
            *(" ".join(map(repr, row)) for row in rows.tolist()),
            f"# event {number} end",
        ]
    path.write_bytes(newline.join(lines).encode())
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("2212.0", "proton", 1), r"ic.dat, line \d+: pdg is 'proton'"),
        (lambda text: text[: text.rindex("#")], "may be cut short"),
        (lambda text: text + "\n" + text, "model.initial.event: ic.dat holds 2 events"),
        (lambda text: "", "holds no event"),
        (lambda text: text[: text.rindex("#")] + text, "the one before it has not ended"),
        (lambda text: "# event 0 start\n# event 0 end\n", "event 0 has no collision"),
        (
            lambda text: text.replace("start\n", "start\n9 0 0 0 1 0 0 0 111 0 0 0\n"),
            "hadron 2 has another tau",
        ),
    ],
)
def test_faulty_files_are_refused(tmp_path, change, message):
    hadrons = collisions(7.7, 30, most_b=8)[0].hadrons
    path = written(tmp_path / "ic.dat", [hadrons], "\r\n")
    np.testing.assert_allclose(read_events(path)[0].hadrons, hadrons, rtol=1e-14)
    path.write_text(change(path.read_text()))
    with pytest.raises(ModelInputError, match=message):
        chain(
            [{"observable": "dN_dy"}], tmp_path, {}, initial={"kind": "smash-file", "path": "ic.dat"}
        ).check({})


def test_events_keep_their_numbers_whatever_the_file_is_called(tmp_path):
    hadrons = collisions(7.7, 30, most_b=8)[0].hadrons
    text = written(tmp_path / "ic.txt", [hadrons[:0], hadrons[:5], hadrons]).read_bytes()
    (tmp_path / "ic.gz").write_bytes(gzip.compress(text.replace(b"\n", b"\n# not the end\n", 6)))
    for name in ("ic.txt", "ic.gz"):
        assert [len(event.hadrons) for event in read_events(tmp_path / name)] == [0, 5, len(hadrons)]


def test_a_few_hadrons_get_a_grid_that_resolves_them():
    shells = [surface(event) for event in collisions(7.7, 15, ("p", "Au"))]
    np.testing.assert_allclose([own.carried / own.given for own in shells], 1, atol=0.03)


LARGE = {
    "shear": {
        "form": "linear-mu",
        "min": 0.35,
        "slope_below": -15,
        "t0": 0.25,
        "mu_scale": 7,
        "mu_shift": 0.8,
    },
    "bulk": {"form": "gaussian", "max": 0.2, "energy": 1, "width_below": 0.1, "width_above": 0.15},
}


@pytest.mark.parametrize(
    "own", [{"shear": {"form": "constant", "value": 0}}, LARGE, {"r_perp": 0.2, "r_eta": 3}]
)
def test_the_ends_of_the_priors_run(own):
    shell = surface(collisions(7.7, 40, ("O", "O"), most_b=2, time_scale=2)[0], switch_energy=0.25, **own)
    assert np.ptp(shell.position[:, 0]) > 0.5
    np.testing.assert_allclose(shell.carried, shell.given, rtol=0.06)


def test_what_cannot_be_computed_fails_with_its_cause(monkeypatch):
    event = collisions(7.7, 30, most_b=8)[0]
    with pytest.raises(SimulationError, match=r"cells of 0\.05 fm"):
        surface(event, spacing=0.05, eta_spacing=0.005)
    heavy = event.hadrons * np.where(np.arange(12) == 10, 5, 1)
    with pytest.raises(SimulationError, match="left the equation of state"):
        surface(Participants(hadrons=heavy, spectators=event.spectators))
    monkeypatch.setattr(fireball, "MAX_IMBALANCE", 1e-4)
    with pytest.raises(SimulationError, match="lost track of the energy"):
        surface(event)


def test_spectators_meet_the_fireball_in_the_cascade_but_not_each_other():
    event, rng = (
        max(collisions(7.7, 30, most_b=9), key=lambda own: len(own.spectators)),
        np.random.default_rng(1),
    )
    alone = BuiltinCascade().run(nothing(3).with_spectators(event.spectators), rng)
    assert not alone.momentum[:, 1:3].any()
    np.testing.assert_allclose(alone.momentum, np.tile(event.spectators[:, 5:], (3, 1)), atol=1e-5)
    thermal = Sampler(surface(event), hadron_gas()).sample(20, rng)
    final = BuiltinCascade().run(thermal, rng)
    np.testing.assert_allclose(final.momentum.sum(axis=0), thermal.momentum.sum(axis=0), atol=1e-5)
    untouched = np.sum(~final.momentum[:, 1:3].any(axis=1)) / 20
    assert 0.3 * len(event.spectators) < untouched < len(event.spectators)


def test_a_class_of_events_against_rapidity():
    own = {"cent_min": 20, "cent_max": 30}
    rows = [{"observable": "dNch_deta", "eta_min": eta - 0.5, "eta_max": eta + 0.5} for eta in (-2, 0, 2)]
    rows += [{"observable": "dN_dy", "species": name} for name in ("pi+", "pi-", "K+", "K-", "p", "pbar")]
    window = {"eta_min": -1, "eta_max": 1, "pt_min": 0.2, "pt_max": 5}
    rows += [
        {"observable": "v2{2}", **window},
        {"observable": "v2{SP}", **window, "ref_eta_min": -1, "ref_eta_max": 1},
    ]
    rows += [{"observable": "v2{SP}", "eta_min": 2, "eta_max": 3, "ref_eta_min": -1, "ref_eta_max": 1}]
    rows += [{"observable": "lifetime"}]
    table = {"initial": {"kind": "participants"}, "centrality": "entropy", "events": 4, "nonflow": False}
    model = chain([row | own for row in rows], systems=GOLD, hadrons=10**5, **table)
    back, middle, forward, *yields, v2, same, far, lifetime = simulate(model).values
    assert back == pytest.approx(forward, rel=0.15) and forward < 0.7 * middle
    # STAR has 40.5, 43.3, 8.6, 3.2 and 23.2, its protons with those of weak decays.
    np.testing.assert_allclose(yields[:5], [40.5, 43.3, 8.6, 3.2, 23.2], rtol=0.4)
    assert yields[0] < yields[1] and yields[5] < 0.03 * yields[4]
    assert 0.02 < v2 < 0.1 and same == pytest.approx(v2) and abs(far) < v2
    assert 2 < lifetime < 6


def test_settings_that_do_not_fit_three_dimensions_are_named():
    row, initial = {"observable": "dN_dy", "cent_min": 0, "cent_max": 5}, {"kind": "participants"}
    with pytest.raises(ModelInputError, match=r"model\.hydro\.switch_temperature"):
        chain([row], initial=initial, hydro={"switch_temperature": 0.15}).check({})
    with pytest.raises(ModelInputError, match="needs the built-in hydro in three dimensions"):
        chain([row | {"observable": "surface_energy"}]).check({})
    with pytest.raises(ModelInputError, match="starts at 4 GeV"):
        chain([row], systems={"low": {"nuclei": ["Au", "Au"], "sqrt_s_nn": 3}}, initial=initial).check({})
    assert keys(chain([row], initial=initial)) != keys(
        chain([row], initial=initial, particlization={"method": "grad"})
    )
