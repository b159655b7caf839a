"""Campaigns of kind "table": reading and screening their runs, and the settings of inference."""

import numpy as np
import pandas as pd
import pytest

from littlebang.orchestrator import api
from littlebang.orchestrator.campaign import load_campaign

CAMPAIGN = """\
[parameters]
a = { min = 0, max = 1 }
b = { min = 0, max = 1 }
[data]
file = "data.csv"
[model]
kind = "table"
design = "design.csv"
outputs = "outputs.csv"
"""
DATA = """\
observable,value,stat,sys,group,pT
yield_0,14.9,0.3,0.4,soft,1
yield_1,7.4,0.3,0.4,soft,2
flow,0.1,0.01,0.02,hard,2
"""


def model(design):
    a, b = design["a"], design["b"]
    return pd.DataFrame({"yield_0": 10 * np.exp(a), "yield_1": 5 * np.exp(a - 0.1 + b / 3), "flow": a - b})


class Files:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / "campaign.toml"
        self.design = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])
        self.outputs = model(self.design)
        (folder / "data.csv").write_text(DATA)

    def write(self, more="", **tables):
        self.file.write_text(CAMPAIGN + more)
        for name, table in ({"design": self.design, "outputs": self.outputs} | tables).items():
            table.to_csv(self.folder / f"{name}.csv", index=False)
        return self.file

    def load(self, more="", **tables):
        return load_campaign(self.write(more, **tables))


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def test_columns_match_by_name_and_rows_by_a_run_column(files):
    clean = files.load().training_set
    assert clean.usable.all()
    shuffled = files.outputs.assign(run=range(60)).sample(frac=1, random_state=0).iloc[:, ::-1]
    design = files.design.assign(Run=[f"{run:03d}" for run in range(60)]).iloc[:, ::-1]
    assert files.load(design=design, outputs=shuffled.rename(columns=str.upper)).training_set.key == clean.key
    lacking = files.load(design=design, outputs=shuffled[shuffled["run"] != 7]).training_set
    assert np.flatnonzero(~lacking.usable).tolist() == [7]
    with pytest.raises(api.InputError, match=r"outputs.csv, line \d+: design.csv has no run '59'"):
        files.load(design=design[:59], outputs=shuffled)
    with pytest.raises(api.InputError, match=r"59 runs, but design\.csv has 60"):
        files.load(outputs=files.outputs[1:])
    with pytest.raises(api.InputError, match=r"outputs\.csv: no column is called 'flow'"):
        files.load(outputs=files.outputs.rename(columns={"flow": "v2"}))


def test_bad_runs_are_left_out_and_odd_ones_are_kept_and_each_is_told(files):
    design, outputs = files.design, files.outputs
    design.loc[9] = 1.2, 0.5
    outputs.loc[9] = model(design).loc[9]
    outputs.loc[1] = np.nan
    outputs.loc[2, "flow"], outputs.loc[3, "yield_1"], outputs.loc[4, "yield_0"] = np.inf, 0, -999
    outputs.loc[5], outputs.loc[8, "flow"], design.loc[6, "b"] = 0, 0, np.nan
    design.loc[7], outputs.loc[7] = design.loc[0], outputs.loc[0]
    runs = files.load(design=design.assign(c=range(60))).training_set
    assert {failure["task"]: failure["cause"] for failure in runs.failures} == {
        "outputs.csv, line 3": "an output is missing: yield_0 and 2 more",
        "outputs.csv, line 4": "an output is missing: flow",
        "outputs.csv, line 5": "an output is zero, unlike in any other run: yield_1",
        "outputs.csv, line 6": "an output is wild: yield_0",
        "outputs.csv, line 7": "all outputs are zero: yield_0 and 2 more",
        "design.csv, line 8": "a parameter is missing: b",
        "outputs.csv, line 9": "it repeats another run: point 0",
    }
    told = "\n".join(api.check(files.file).warnings)
    for words in (
        "2 runs are left out",
        "1 training runs lie outside",
        "zeros, which are kept",
        "both signs",
        "c changes",
    ):
        assert words in told


def test_constant_columns_long_tails_and_too_many_failures(files):
    tailed = files.outputs.assign(flow=3.0, yield_0=np.exp(np.random.default_rng(1).normal(0, 6, 60)))
    runs = files.load(design=files.design.assign(b=0.5), outputs=tailed).training_set
    assert runs.usable.all()
    assert runs.warnings == [
        "b is 0.5 in every run, so the emulator does not depend on it.",
        "These outputs are the same in every run, and are predicted as constants: flow.",
    ]
    files.outputs.loc[20:, "flow"] = np.nan
    with pytest.raises(
        api.InputError, match=r"line 22: .* 40 of 60 training runs .* 'flow' is missing in 40"
    ):
        files.load()


def test_systematic_errors_correlate_by_group_and_over_a_length(files):
    statistical, systematic = np.diag([0.09, 0.09, 1e-4]), np.outer(*[[0.4, 0.4, 0.02]] * 2)
    near = np.exp(-0.5 / 2**2)
    for settings, correlation in {
        'by = "group"': [[1, 1, 0], [1, 1, 0], [0, 0, 1]],
        'over = "pT"\nlength = 2': [[1, near, near], [near, 1, 1], [near, 1, 1]],
        "strength = 0.5": 0.5 + 0.5 * np.eye(3),
    }.items():
        covariance = files.load(f"[data.systematics]\n{settings}").measurements.covariance
        np.testing.assert_allclose(covariance, statistical + systematic * correlation)
    (files.folder / "data.csv").write_text(DATA.replace(",0.3,", ",0,"))
    with pytest.raises(
        api.InputError, match=r"definite: 'yield_1' is too strongly correlated with 'yield_0'\."
    ):
        files.load('[data.systematics]\nby = "group"')


def test_calibrations_pick_rows_by_group_and_by_pattern(files):
    picks = {
        'observables = "y*_1"': [0, 1, 0],
        'exclude = "soft"': [0, 0, 1],
        'groups = "hard"\nobservables = "*0"': [1, 0, 1],
    }
    for settings, used in picks.items():
        assert files.load(f"[calibration.c]\n{settings}").rows_used("c").tolist() == used


FUNCTION = '[functions.f]\nmin = 0\nmax = 1\nformula = "'


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("[design]\npoints = 9", "design: .* brings its own design"),
        ('validation_design = "design.csv"', "model: give both"),
        ("[emulator]\ncomponents = 1.5", "emulator.components: should be a whole number"),
        ('[emulator]\ntransform = "ln"', "emulator.transform.*'ln' is unknown"),
        ("[emulator]\nweights = { flwo = 2 }", "emulator.weights: 'flwo' matches no row .* 'flow'"),
        (
            '[emulator]\ndecomposition = "group"\ncomponents = { sof = 2 }',
            "emulator.components: no row .* 'soft'",
        ),
        ("[emulator]\ninputs = { f = [1] }", "emulator.inputs: there is no function 'f'"),
        (FUNCTION + 'a + c * T"', "functions.f: 'c' is not a parameter"),
        (FUNCTION + 'log(a - T)"', "functions.f.formula: it has no finite value at T = "),
        (FUNCTION + 'a ^ T"', "functions.f: .* is not allowed"),
        ('[calibration.c]\nexclude = "*"', "calibration.c.exclude: no row is left"),
        ("[calibration.c]\nfixed = { a = 2 }", "calibration.c.fixed: a = 2 is outside"),
        ("[calibration.c]\nfixed = { a = 1, b = 1 }", "calibration.c.fixed: no parameter is left"),
        ("[calibration.c]\nrerun = 3", "calibration.c.rerun: a table cannot be simulated"),
        (
            '[calibration.c]\nclosure = 3\nclosure_data = "runs"',
            "calibration.c.closure_data: .* validation runs",
        ),
        (
            '[calibration.c]\nlikelihood = "novak"\ngroups = "soft"',
            "calibration.c.likelihood: .* whole groups",
        ),
    ],
)
def test_bad_settings_name_the_file_and_the_key(files, more, message):
    with pytest.raises(api.InputError, match=rf"campaign\.toml: {message}"):
        files.load(more)


STUDY = """\
validation_design = "more_design.csv"
validation_outputs = "more_outputs.csv"
[functions.line]
formula = "a + b * T"
min = 0
max = 2
label = "<b>line</b>"
[emulator]
decomposition = "group"
inputs = { line = [0, 1] }
[calibration.soft]
groups = "soft"
likelihood = "djordjevic"
sampler = "nuts"
[calibration.all]
closure = 2
closure_data = "runs"
[calibration.wrong]
fixed = { b = 0.5 }
sampler = "metropolis"
"""


def test_a_whole_study_from_tables(files):
    held_out = pd.concat([files.design[:1], files.design[:12] * 0.9 + 0.03])
    file = files.write(STUDY, more_design=held_out, more_outputs=model(held_out))
    results = api.run(file, workers=2, quiet=True)
    assert results.map("all") == pytest.approx({"a": 0.4, "b": 0.3}, abs=0.01)
    assert results.map("wrong")["b"] == 0.5
    assert results.predictions("soft")["used"].values.tolist() == [True, True, False]
    np.testing.assert_allclose(
        api.predict(results.folder, held_out)[list(files.outputs)], model(held_out), atol=0.01
    )

    validation, runs = results.table("validation"), results.table("runs")
    assert (validation[["r2", "loo_r2"]] > 0.999).all(axis=None)
    assert runs["EE"].isna().tolist() == [point == 60 for point in range(73)]
    ends = results.table("bands/all").iloc[[0, -1]]
    np.testing.assert_allclose(ends["median"], [0.4, 1.0], atol=0.02)
    assert len(results.table("closure/all")) == 4
    assert results.table("sensitivity").query("observable == 'yield_0'")["total"].round(2).tolist() == [1, 0]
    assert (results.table("reach")["beyond"] == 0).all()
    evidence = api.compare(results.folder).set_index("calibration")
    assert evidence["data"].tolist() == [1, 2, 2]
    assert evidence["log_bayes_factor"].tolist()[:2] == [0, 0]
    # Savage and Dickey: the factor for a nested model is the posterior density at its value.
    b = results.posterior("all")["b"]
    assert evidence.loc["wrong", "log_bayes_factor"] == pytest.approx(
        -0.5 * float((0.5 - b.mean()) / b.std()) ** 2, rel=0.3
    )
    with pytest.raises(api.InputError, match=r"Set calibration\.soft\.closure"):
        results.closure("soft")
    with pytest.raises(api.InputError, match="cannot be simulated"):
        api.simulate(file)

    page = (results.folder / "report.html").read_text()
    for words in (
        "Credible bands",
        "Closure tests",
        "Bayes factors",
        "Leave-one-out",
        "Held out",
        "Sensitivity",
        "reach",
    ):
        assert words in page
    assert "<b>line" not in page

    keys = [results.facts(name)["key"] for name in results.calibrations]
    file.write_text(file.read_text().replace("closure = 2", "closure = 0").replace("max = 2", "max = 3"))
    again = api.run(file, quiet=True)
    assert [again.facts(name)["key"] for name in again.calibrations] == keys
    assert again.bands("all")["line"]["x"][-1] == 3
    assert "Closure tests" not in (results.folder / "report.html").read_text()


def test_a_run_that_failed_silently_is_left_out_of_a_second_training(files):
    files.outputs.loc[11, "yield_1"] *= 3
    results = api.run(files.write(), until="emulate", workers=1, quiet=True)
    assert "left out as failed, at point 11." in "".join(api.status(results.folder).warnings)
    assert results.scores()[0]["E"].sel(observable="yield_1") < 1e-3


def test_a_spreadsheets_error_in_the_first_column_is_no_comment(files):
    outputs = files.outputs.astype(object)
    outputs.iloc[3, 0] = "#N/A"
    assert np.flatnonzero(~files.load(outputs=outputs).training_set.usable).tolist() == [3]
    outputs.iloc[3, 0] = "#DIV/0!"
    with pytest.raises(api.InputError, match="line 5, column 'yield_0': '#DIV/0!' is not a number"):
        files.load(outputs=outputs)


def test_an_order_that_is_in_doubt_is_matched_by_names_or_refused(files):
    clean, as_text = files.load().training_set.key, sorted(range(60), key=str)
    design, outputs = (
        files.design.assign(index=range(60), run=range(60)),
        files.outputs.assign(run_id=range(60)),
    )
    assert (
        files.load(design=design, outputs=outputs.loc[as_text].assign(index=range(60))).training_set.key
        == clean
    )
    assert files.load(outputs=outputs).training_set.key == clean
    with pytest.raises(api.InputError, match="line 14: the column 'run_id' is out of order"):
        files.load(outputs=outputs.loc[as_text])
    files.design.loc[5], files.outputs.loc[40] = np.nan, np.nan
    with pytest.raises(api.InputError, match="empty rows in different places"):
        files.load()


def test_many_runs_with_one_code_for_failure_are_all_left_out(files):
    files.outputs.loc[:9], files.outputs.loc[10:16, "yield_0"] = -999, 0
    assert np.flatnonzero(~files.load().training_set.usable).tolist() == list(range(17))


def test_runs_that_do_not_follow_their_design_are_noticed(files):
    results = api.run(files.write(outputs=files.outputs[::-1]), until="emulate", workers=1, quiet=True)
    assert "not belong to their design points" in "".join(api.status(results.folder).warnings)
