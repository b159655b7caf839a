"""HEPData's tables, and training sets in other programs' layouts."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from littlebang.orchestrator import api
from littlebang.orchestrator.campaign import load_campaign, load_setup

YAML = """\
independent_variables:
- header: {name: $p_T$, units: MeV}
  values: [{low: 200, high: 400}, {low: 400, high: 800}, {low: 800, high: 1000}]
dependent_variables:
- header: {name: sum}
  qualifiers: [{name: Centrality, value: 20-30%}, {name: '|eta|', value: < 0.8}]
  values:
  - {value: 2.0, errors: [{label: stat, symerror: 0.3}, {label: sys, asymerror: {plus: 0.5, minus: -15%}}]}
  - {value: '-'}
  - {value: 4e0, errors: [{label: stat, symerror: 0.6}, {label: sys, symerror: 20%}]}
"""
CSV = """\
#: table_doi: none
#: description: Two lines, of which
the second, this one, has no mark.
#: Centrality,,,20-30%
#: |eta|,,,< 0.8
$p_T$ [MeV],$p_T$ [MeV] LOW,$p_T$ [MeV] HIGH,sum,stat +,stat -,"sys,all +","sys,all -"
300,200,400,2.0,0.3,-0.3,0.5,-15%
600,400,800,-,0,0,0,0
900,800,1000,4.0,0.6,-0.6,20%,-20%
"""
ROWS = {
    "cent_min": 20,
    "cent_max": 30,
    "eta_min": -0.8,
    "eta_max": 0.8,
    "pt_min": [0.2, 0.8],
    "pt_max": [0.4, 1],
}
ROWS |= {"value": [2, 4], "stat_err": [0.3, 0.6], "sys_err": [0.4, 0.8]}
SPREADSHEET = CSV.replace("sys,", "sys ").replace(",", ";").replace(".", ",").replace("\n", ";\r\n")


def matrix(entries, bins=("1", "2", "3")):
    rows = (f"{bins[i]},{bins[j]},{value}\n" for (i, j), value in entries.items())
    return "#: table_doi: none\nbin,bin,entry\n" + "".join(rows)


@pytest.mark.parametrize(
    ("name", "text"), [("t.yaml", YAML), ("t.csv", CSV), ("t.csv", "\ufeff" + SPREADSHEET)]
)
def test_yaml_and_csv_give_the_same_rows(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    found = api.read_hepdata(tmp_path / name)
    pd.testing.assert_frame_equal(
        found.drop(columns="observable"), pd.DataFrame(ROWS), check_dtype=False, check_like=True
    )


def test_a_campaign_joins_its_own_rows_with_published_ones_and_their_matrix(study):
    (study.folder / "t.yaml").write_text(YAML)
    (study.folder / "data.csv").write_text("Observable;Value;Stat;note\ndifference;0,25;0,5;mine\n")
    study.add('[[data.hepdata]]\nfile = "t.yaml"\ngroup = "theirs"\nscale = 10\n# MATRIX')
    campaign = load_campaign(study.file)
    assert (campaign.measurements.values.tolist(), campaign.measurements.groups) == (
        [0.25, 20, 40],
        ["", "theirs", "theirs"],
    )
    assert campaign.requests[2].place.endswith("t.yaml, line 10")
    template = study.file.read_text()
    for key, text, variance, covariance in [
        ('correlation = "m.csv"', matrix({(0, 0): 1, (2, 2): 1, (0, 2): 0.5}), 25, 25),
        (
            'correlation = { stat = "m.csv" }',
            matrix({(0, 0): 100, (2, 2): 100, (2, 0): -50}, ("200-400", "", "800-1000")),
            25,
            -9,
        ),
        (
            'covariance = { sys = "m.csv" }',
            matrix({(0, 0): 0.25, (2, 2): 0.64, (0, 2): 0.1, (2, 0): 0.1}),
            34,
            10,
        ),
    ]:
        (study.folder / "m.csv").write_text(text)
        study.file.write_text(template.replace("# MATRIX", key))
        wanted = [[0.25, 0, 0], [0, variance, covariance], [0, covariance, 100]]
        np.testing.assert_allclose(load_campaign(study.file).measurements.covariance, wanted)
    for text, message in [
        (matrix({(0, 0): 1, (2, 2): 1}), "bins 1 and 3 is missing"),
        (matrix({(0, 0): 1, (2, 2): 1, (0, 2): 9}), "not positive definite"),
        (matrix({(0, 0): 1}, ("7",)), "its bins are not those"),
    ]:
        (study.folder / "m.csv").write_text(text)
        with pytest.raises(api.InputError, match=message):
            load_campaign(study.file)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.yaml", YAML[: YAML.rindex("  - {value")], "line 5: 'sum' has 2 values, but .* has 3"),
        ("t.yaml", YAML[:-20], "line 1[01]: this is not valid YAML"),
        ("t.yaml", YAML.replace("2.0", "<2"), "line 8: '<2' is not a number"),
        (
            "t.yaml",
            YAML.replace("2.0", "!!python/object/apply:os.abort []"),
            "line 8: value should be a number",
        ),
        ("t.yaml", "a: " + "[" * 30 + "]" * 30, "limit of 20 levels"),
        ("t.yaml", "a: " + "[" * 100_000, "limit of 20 levels|nesting"),
        (
            "t.yaml",
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
            "aliases",
        ),
        ("t.yaml", "a: &a [*a]", "aliases"),
        ("t.csv", CSV[:-12], "line 9: 6 cells, but the header has 8"),
        ("t.csv", CSV.replace("2.0", "two"), "line 7: 'two' is not a number"),
        ("t.csv", CSV[:-3], "line 9: .* may be cut short"),
        ("t.csv", CSV + "\n#: Centrality,,,0-5%\n$p_T$ [M", "a block has no rows"),
        ("t.yaml", YAML[: YAML.rindex("{value")] + "value: 4.1", "seems cut short"),
        ("t.csv", "1,2,3\n", "no header"),
        ("t.csv", "Just words\n", "holds no HEPData table"),
    ],
    ids=range(15),
)
def test_a_bad_download_is_refused_with_its_line(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(api.InputError, match=message):
        api.read_hepdata(tmp_path / name)


@pytest.mark.parametrize(
    ("errors", "wanted"),
    [
        ({"total sys, uncorrelated": 4, "total sys, correlated": 3}, {"sys_err": 5}),
        ({"sys,total": 4, "sys,tracking": 2, "global": 3}, {"sys_err": 5}),
        ({"stat": 3, "sys": 4, "Total (stat+sys)": 5}, {"stat_err": 3, "sys_err": 4, "error": 5}),
        ({"sys+stat": 5}, {"error": 5}),
        ({"sys,MC stat": 4, "": 3}, {"stat_err": 3, "sys_err": 4}),
    ],
)
def test_labels_say_what_an_error_is(tmp_path, errors, wanted):
    point = {"value": 1, "errors": [{"label": label, "symerror": size} for label, size in errors.items()]}
    table = {
        "independent_variables": [],
        "dependent_variables": [{"header": {"name": "a"}, "values": [point]}],
    }
    (tmp_path / "t.yaml").write_text(yaml.safe_dump(table))
    assert api.read_hepdata(tmp_path / "t.yaml").iloc[0, 2:].to_dict() == wanted


def test_a_chain_takes_every_cut_or_says_which_it_cannot(study):
    study.file.write_text('[model]\nkind = "chain"\n[data]\nfile = "t.yaml"')
    for name, value, wanted in [
        ("ABS(ETARAP(P=3))", "< 0.8", {"eta_min": -0.8}),
        (r"$y_{\rm cms}$", "-1 TO 0", {"y_min": -1}),
        (r"$|\Delta\eta|$", "> 1.2", {"eta_gap": 1.2}),
        ("ETA of the trigger", "0-1", "eta_min and eta_max"),
        ("|y|", "1-2", "y_min and y_max"),
    ]:
        (study.folder / "t.yaml").write_text(
            YAML.replace("'|eta|', value: < 0.8", f"'{name}', value: '{value}'")
        )
        if isinstance(wanted, str):
            with pytest.raises(api.InputError, match=wanted):
                load_setup(study.file)
        else:
            assert vars(load_setup(study.file).requests[0]).items() >= wanted.items()


@pytest.mark.parametrize(
    "text",
    ["a = " + "[" * 5000 + "]" * 5000, "a" + ".a" * 100_000 + " = 1", "a" + ".a" * 30 + " = 1"],
    ids=range(3),
)
def test_a_campaign_file_may_not_nest_without_end(study, text):
    study.file.write_text(text)
    with pytest.raises(api.InputError, match="limit of 20 levels"):
        load_setup(study.file)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.text("=+-@ab ,\"'1", min_size=1), st.floats(allow_nan=False, allow_infinity=False)),
        min_size=1,
    )
)
def test_written_tables_keep_their_numbers_and_hold_no_formula(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("tables") / "t.csv"
    api.write_csv(pd.DataFrame(rows, columns=["=text", "value"]), path)
    found = pd.read_csv(path, dtype=str, keep_default_na=False)
    for (text, value), (cell, number) in zip(rows, found.itertuples(index=False), strict=True):
        assert float(number) == value and cell in (text, f"'{text}")
        assert not cell.lstrip().startswith(("=", "@")) and (cell[0] not in "+-" or not cell[1:].strip("1"))
    assert found.columns[0] == "'=text"


def test_every_yaml_sample_gives_its_values_and_errors(reference):
    paths = [path for path in sorted(reference.glob("hepdata/*.yaml")) if "submission" not in path.name]
    assert len(paths) == 5
    for path in paths:
        variables = yaml.safe_load(path.read_text())["dependent_variables"]
        points = [point for own in variables for point in own["values"] if point["value"] != "-"]
        found = api.read_hepdata(path)
        assert found["value"].tolist() == [float(point["value"]) for point in points]
        assert found["stat_err"].tolist() == [float(point["errors"][0]["symerror"]) for point in points]
    assert api.read_hepdata(reference / "hepdata/ins699647_Table3.yaml")["sys_err"][0] == pytest.approx(
        0.08 * 2.427
    )
    assert api.read_hepdata(reference / "hepdata/ins1711377_Fig31_raa.yaml", variable="0-10")["sys_err"][
        0
    ] == pytest.approx(0.476)
    spectrum = api.read_hepdata(reference / "hepdata/ins624474_fig1-1.yaml", variable="0-5%")
    assert (len(spectrum), *spectrum.loc[0, ["cent_max", "pt_min", "pt_max"]]) == (28, 5, 0.2, 0.3)
    with pytest.raises(api.InputError, match=r"index of a record.*Table1\.yaml"):
        api.read_hepdata(reference / "hepdata/ins699647_submission.yaml")


def test_every_csv_sample_gives_its_values_and_errors(reference, study):
    mesons, upsilon, flow = sorted(reference.glob("hepdata/*.csv"))
    first = api.read_hepdata(mesons).loc[0]
    assert first.tolist()[1:] == pytest.approx(
        [1, 2, 0.0082737, 0.054125, np.hypot(0.022789, (0.0022012 + 0.00085961) / 2)]
    )
    study.cli("import", upsilon, "--variable", "30-50", "--to", "u.csv")
    assert pd.read_csv(study.folder / "u.csv").iloc[3, 1:].tolist() == [
        -2.4,
        2.4,
        10,
        50,
        -0.007,
        0.035,
        0.012,
    ]
    assert api.read_hepdata(flow).groupby("variable").size().tolist() == [11, 11, 10, 8]

    text = f'[model]\nkind = "chain"\n[[data.hepdata]]\nfile = "{flow}"\nobservable = "v2{{4}}"\n'
    for more, message in (("", "several variables"), ('variable = "C4"', "no ranges of centrality")):
        study.file.write_text(text + more)
        with pytest.raises(api.InputError, match=message):
            load_setup(study.file)
    study.add("\nedges = [0, 5, 10, 15, 20, 25, 30, 35, 40, 50, 60, 70]")
    request = load_setup(study.file).requests[0]
    assert (request.cent_min, request.cent_max, request.eta_min) == (5, 10, -0.8)


def test_the_jetscape_layout_gives_the_published_tables(reference, tmp_path):
    folder = reference / "training-sets/jetscape-raa-example"
    with pytest.warns(UserWarning, match="no priors"):
        campaign = load_campaign(api.import_runs(folder, tmp_path / "new"))
    runs, data = campaign.training_set, campaign.measurements
    for found, name in (
        (runs.design, "design"),
        (runs.outputs, "outputs"),
        (data.covariance, "experiment_cov"),
    ):
        np.testing.assert_allclose(found, pd.read_csv(folder / f"{name}.csv"), 1e-8)
    np.testing.assert_allclose(data.values, pd.read_csv(folder / "experiment.csv")["value"])
    assert campaign.parameters["A_A+C"].label == "A/(A+C)"
    with pytest.raises(api.InputError, match="exists"):
        api.import_runs(folder, tmp_path / "new")
    own = shutil.copytree(folder / "native", tmp_path / "cut")
    (cut := next(own.glob("Prediction*"))).write_text(cut.read_text()[:-200])
    with pytest.raises(api.InputError, match=r"Prediction.*line \d+: \d+ entries, but there should be 70"):
        api.import_runs(own, tmp_path / "other")


def test_the_madai_and_smooth_layouts(reference, study):
    folder = reference / "training-sets/layout-samples"
    study.cli("import", folder / "madai", "--to", "madai")
    madai = load_campaign(study.folder / "madai/campaign.toml")
    assert (madai.parameters["P1"].value, madai.parameters["p2"].sd, madai.names) == (
        1.5,
        0.73,
        ["o1", "o2", "o3", "O4"],
    )
    assert madai.training_set.design[1].tolist() == [1.625, 4.395, 0.3475]
    assert madai.training_set.outputs[0].tolist() == [1.07737, 3.71925, 1.33742, 1.19224]
    assert madai.training_set.errors[:2, 1].tolist() == [0.2, 0]
    assert madai.measurements.errors.tolist() == pytest.approx([0.1, 0.5, 0.07, 0.11])
    smooth = load_campaign(api.import_runs(folder / "smooth", study.folder / "smooth"))
    for run in range(3):
        for found, name in (
            (smooth.training_set.design, "mod_parameters"),
            (smooth.training_set.outputs, "obs"),
        ):
            assert np.array_equal(
                found[run], np.loadtxt(folder / f"smooth/modelruns/run{run + 1}/{name}.txt", usecols=1)
            )
    assert np.array_equal(
        smooth.measurements.values, np.loadtxt(folder / "smooth/Info/experimental_info.txt", usecols=1)
    )
    with pytest.raises(api.InputError, match="no training set"):
        api.import_runs(reference / "hepdata", study.folder / "none")


def test_the_hybrid_example_names_its_first_missing_program(tmp_path, monkeypatch):
    setup = load_setup(api.init("smash-vhlle", tmp_path))
    assert (len(setup.parameters), len(setup.settings.systems)) == (15, 3)
    assert setup.model.placeholders().keys() == setup.parameters.keys()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(api.InputError, match=r"model\.initial\.command: 'smash' is not on the PATH"):
        api.check(setup.path)
