"""The chain, event by event."""

import itertools
import tomllib
from importlib.resources import files

import numpy as np
import pytest
from chains import chain, keys, simulate

from littlebang.runners.model import ModelInputError

BERNHARD = tomllib.loads((files("littlebang.examples") / "bernhard2016/campaign.toml").read_text())
OXYGEN = {"OO": {"nuclei": ["O", "O"], "sqrt_s_nn": 2760}}
QUICK = {"initial": {"kind": "trento", "width": 0.8}, "cascade": {"kind": "none"}, "hadrons": 2000}


def row(observable, low, high, **more):
    return {"observable": observable, "cent_min": low, "cent_max": high, **more}


def oxygen(rows, **table):
    return chain(rows, **{"systems": OXYGEN} | QUICK | table)


def test_the_roughest_corners_of_the_prior_run():
    table = BERNHARD["model"] | {"events": 1, "centrality": "entropy", "samples": 4, "hadrons": 0}
    model = chain([row("dNch_deta", 10, 20)], systems=BERNHARD["systems"], **table)
    fixed = {"norm": 160, "k": 0.8, "w": 0.4, "etas_slope": 0, "t_switch": 0.135}
    for seed, (p, shear, bulk) in enumerate(itertools.product((-1, 1), (0, 0.3), (0, 2))):
        found = simulate(model, fixed | {"p": p, "etas_min": shear, "zetas_norm": bulk}, seed)
        assert 700 < found.values[0] < 3500


def test_both_kinds_of_centrality_agree_and_plain_sampling_too():
    rows = [row(name, 10, 40) for name in ("dNch_deta", "mean_pT", "npart", "v2{2}")]
    final, initial, plain = (
        simulate(oxygen(rows, **table))
        for table in (
            {"events": 128},
            {"events": 40, "centrality": "entropy"},
            {"events": 128, "stratify": False},
        )
    )
    for other in (initial, plain):
        assert np.all(np.abs(final.values - other.values) < 3.5 * np.hypot(final.errors, other.errors))
    assert final.errors[0] < 0.3 * plain.errors[0]


def test_errors_match_the_scatter_between_seeds():
    rows = [row(name, 0, 20) for name in ("dNch_deta", "mean_pT", "v2{2}")]
    model = oxygen(rows, centrality="entropy", nonflow=False, hydro={"spacing": 0.6})
    found = [simulate(model, seed=seed) for seed in range(40)]
    ratios = np.sqrt(np.mean([e.errors**2 for e in found], axis=0)) / np.std(
        [e.values for e in found], axis=0, ddof=1
    )
    # 40 seeds measure a scatter to 11%.
    np.testing.assert_allclose(ratios, 1, atol=0.4)
    assert ratios.mean() == pytest.approx(1, abs=0.2)


def test_cold_events_count_towards_centrality():
    rows = [
        row("dNch_deta", 0, 100),
        row("dNch_deta", 0, 80),
        row("dNch_deta", 80, 100),
        row("mean_pT", 80, 100),
    ]
    rows += [row("npart", 80, 100), row("npart", 60, 80)]
    found = simulate(oxygen(rows, events=40, stratify=False, initial=QUICK["initial"] | {"norm": 6}))
    everything, central, peripheral, mean_pt, few, more = found.values
    assert central == pytest.approx(everything / 0.8)
    assert (central > 0, peripheral, np.isnan(mean_pt), 2 <= few < more) == (True, 0, True, True)
    assert any("line 5: too few hadrons" in warning for warning in found.warnings)


def test_small_events_are_sampled_more_often():
    model = oxygen([row("dNch_deta", 0, 100)], events=8, samples=5, hadrons=1000)
    summary = model.run({}, model.tasks({})[0], 1)
    samples = summary["events"][np.argsort(-summary["mult"])]
    assert 5 <= samples[0] < samples[3] < samples[6]


def test_a_single_event_takes_its_errors_from_its_samples():
    model = oxygen(
        [row(name, 0, 5) for name in ("dNch_deta", "v2{2}", "npart")],
        events=1,
        samples=160,
        centrality="entropy",
    )
    found = simulate(model)
    assert found.errors[0] == pytest.approx(np.sqrt(found.values[0] / 160 / 3.6), rel=0.6)
    assert 0 < found.errors[1] < 0.1
    assert found.errors[2] == pytest.approx(0, abs=1e-9)
    assert "holds 1 events, but v2{2} needs 4. Raise model.events to 4." in found.warnings[1]


def test_a_cumulant_of_the_wrong_sign_is_reported():
    rows = [row(f"v{n}{{4}}", low, low + 30) for n in (4, 5, 6) for low in (0, 20, 40, 60)]
    found = simulate(oxygen(rows, events=40))
    assert np.isfinite([found.values, found.errors]).all()
    assert 0 < sum("has the wrong sign" in warning for warning in found.warnings) == np.sum(found.values < 0)


def test_shaky_ratios_and_flows_about_the_impact_parameter_are_reported():
    rows = [row(name, 0, 30) for name in ("v2", "v6{SP}", "NSC65", "SC32", "pT_fluctuation", "dET_deta")]
    found = simulate(oxygen(rows, events=24, centrality="entropy"))
    assert np.isfinite([found.values, found.errors]).all()
    for text in ("line 2: v2 is about the impact", "line 3: v6{SP} is divided", "line 4: NSC65 is divided"):
        assert any(text in warning for warning in found.warnings)


def test_more_events_and_other_classes_keep_finished_tasks():
    few = oxygen([row("dNch_deta", 0, 10)], events=160)
    assert keys(few) == keys(oxygen([row("dNch_deta", 30, 70), row("ecc2", 0, 1)], events=400))[:20]
    assert few.tasks({})[0].needs == oxygen([row("dNch_deta", 30, 70), row("b", 0, 1)]).tasks({})[0].needs
    for change in (
        {"stratify": False},
        {"hadrons": 100},
        {"centrality": "entropy"},
        {"free_streaming": {"time": 1}},
    ):
        assert not set(keys(few)) & set(keys(oxygen([row("dNch_deta", 0, 10)], events=160, **change)))
    by_entropy = oxygen([row("dNch_deta", 0, 10), row("mean_pT", 20, 30)], events=8, centrality="entropy")
    assert [task.label for task in by_entropy.tasks({})][1:3] == [
        "OO 0-10% events 4-7",
        "OO 20-30% events 0-3",
    ]


def test_free_streaming_adds_radial_flow():
    rows = [row("mean_pT", 0, 10, species="p + pbar")]
    initial = QUICK["initial"] | {"deposit": "energy", "norm": 14}
    streamed, still = (
        simulate(oxygen(rows, events=8, centrality="entropy", hadrons=20_000, **table))
        for table in (
            {"initial": initial | {"tau0": 0.001}, "free_streaming": {"time": 1.2}},
            {"initial": initial | {"tau0": 1.2}},
        )
    )
    assert streamed.values[0] > still.values[0] + 3 * np.hypot(streamed.errors[0], still.errors[0])


def test_systems_share_some_parameters_and_have_others_of_their_own():
    systems = {
        "OO": OXYGEN["OO"],
        "dAu": {"nuclei": ["d", "Au"], "sqrt_s_nn": 200, "events": 8, "initial": {"norm": "{low}"}},
    }
    rows = [row("dNch_deta", 0, 10, system=name) for name in ("dAu", "OO")]
    initial = {"kind": "trento", "norm": "{high}", "width": "{w}"}
    model, point = (
        oxygen(rows, systems=systems, events=4, centrality="entropy", initial=initial),
        {"low": 50, "high": 110, "w": 0.8},
    )
    assert model.placeholders() == {
        "low": "systems.dAu.initial.norm",
        "high": "model.initial.norm",
        "w": "model.initial.width",
    }
    assert [task.system for task in model.tasks(point)] == ["dAu", "dAu", "OO"]
    same = {name: np.equal(keys(model, point), keys(model, point | {name: 1.0})).tolist() for name in point}
    assert same == {"low": [False, False, True], "high": [True, True, False], "w": [False] * 3}
    assert "Raise systems.dAu.events to 10" in next(
        iter(
            oxygen([row("v2{4}", 0, 5, system="dAu")], systems=systems, centrality="entropy").shortfalls(
                point
            )
        )
    )
    light, heavy = simulate(model, point).values
    assert 5 < light < 0.5 * heavy
    with pytest.raises(ModelInputError, match=r"systems\.dAu\.initial\.norm: should be greater than 0"):
        model.check(point | {"low": -1})


GAP = {"eta_min": -0.8, "eta_max": 0.8, "eta_gap": 1}


@pytest.mark.parametrize(
    ("given", "table", "message"),
    [
        ({}, {"initial": {"kind": "trento", "sigma_nn": 6.4}}, "sigma_nn: .*The unit is mb"),
        ({}, {"systems": {"X": {"nuclei": ["Pb", "Pb"], "sqrt_s_nn": 2.76}}}, "sqrt_s_nn: .*The unit is GeV"),
        ({}, {"systems": {}}, "systems: is missing"),
        ({}, {"free_streaming": {"time": 0.3}}, "free_streaming.time: is 0.3 fm, but .* 0.6 fm"),
        ({}, {"initial": {"kind": "trento", "tau0": 0.001}}, r"add \[model.free_streaming\]"),
        ({}, {"initial": {}, "free_streaming": {"time": 1}}, "set flow = 0"),
        ({}, {"initial": {}, "systems": {"X": {"nuclei": ["U", "U"], "sqrt_s_nn": 200}}}, "spherical nuclei"),
        ({"observable": "v3"}, {}, r"line 2: .*Use v3\{2\}"),
        (
            {"system": "OO"},
            {"systems": OXYGEN | {"X": OXYGEN["OO"] | {"initial": {"nrom": 3}}}},
            "systems.X.initial.nrom",
        ),
        ({}, {"events": 10**6}, "the limit is 200,000"),
        ({}, {"samples": 2, "keep_samples": 3}, "samples is only 2"),
        ({"cent_max": 0.1}, {"initial": {"kind": "trento", "average": 10**5}}, "Average fewer"),
        ({"cent_max": 1e-4}, {}, "at least 0.01 percent wide"),
        (
            {"observable": "b"},
            {"initial": {"kind": "trento", "average": 9}},
            "line 2: this initial state has no b",
        ),
        ({"observable": "v2{2}", **GAP}, {"particlization": {"half_width": 1}}, "line 2: .*raise it to 1.3"),
        ({"observable": "v2{4}"}, {"nonflow": False, "samples": 3}, "line 2: .*Raise model.samples to 4"),
    ],
)
def test_bad_input_is_refused_with_its_place(given, table, message):
    with pytest.raises(ModelInputError, match=message):
        oxygen([row("dNch_deta", 0, 10) | given], **table).check({})
