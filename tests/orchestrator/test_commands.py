"""The commands, around one finished campaign."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from littlebang.orchestrator import api

HOSTILE = "=cmd|<script>alert(1)</script> $\\oops{$"


@pytest.fixture(scope="module")
def done(new_study):
    study = new_study()
    (study.folder / "data.csv").write_text(
        f"observable,name,value,error,group\nsum,,0.7,0.1,first\ndifference,{HOSTILE},0.3,0.1,second\n"
    )
    study.edit("min = 0,", f"label = '{HOSTILE}', min = 0,")
    study.add('[emulator]\nscaling = "error"\n[calibration.all]\n[calibration.half]\nerror_scale = 0.5')
    study.output = study.cli("run", "campaign.toml")
    return study


@pytest.fixture
def copy(done, study):
    shutil.copytree(done.folder, study.folder, dirs_exist_ok=True)
    return study


def test_posteriors_match_the_closed_form(done):
    assert "Warning" not in done.output
    assert "Posterior half" in done.output
    for name, error in (("all", 0.1), ("half", 0.05)):
        draws, sd = api.export(done.out, f"posterior/{name}"), error / 2**0.5
        assert list(draws) == ["x", "y"]
        np.testing.assert_allclose(draws.mean(), [0.5, 0.2], atol=0.08 * sd)
        np.testing.assert_allclose(draws.std(), sd, rtol=0.05)


def test_a_second_run_does_nothing(copy):
    def stamps():
        return {
            file: file.stat().st_mtime_ns
            for file in [*copy.out.glob("store.zarr/**/*"), copy.out / "report.html"]
        }

    before, calls = stamps(), copy.calls()
    api.run(copy.file, quiet=True)
    assert (stamps(), copy.calls(), api.status(copy.out).state) == (before, calls, "done")


def test_new_values_rerun_only_inference_and_an_unconverged_run_is_no_result(copy):
    emulator = copy.out / "store.zarr/emulator/zarr.json"
    before = emulator.stat().st_mtime_ns, copy.calls()
    copy.edit("0.7", "0.8", "data.csv")
    copy.edit("error_scale = 0.5", "max_steps = 20\neffective_samples = 100000")
    output = copy.cli("run", copy.file, "--workers", 1, expect=1)
    assert "'half' did not converge" in output
    assert "Posterior half" not in output
    assert (emulator.stat().st_mtime_ns, copy.calls()) == before
    np.testing.assert_allclose(api.export(copy.out, "summary/all")["median"], [0.55, 0.25], atol=0.01)
    assert "did not converge" in (copy.out / "report.html").read_text()
    for table in ("posterior/half", "summary/half"):
        with pytest.raises(api.CampaignError, match="did not converge"):
            api.export(copy.out, table)


def test_an_edit_that_changes_no_output_keeps_the_posterior(copy):
    posterior = copy.out / "store.zarr/calibrations/all/zarr.json"
    before = posterior.stat().st_mtime_ns
    copy.edit('"model.py:f"', '"./model.py:f"')
    api.run(copy.file, workers=1, until="calibrate", quiet=True)
    assert len(list(copy.out.glob("store.zarr/points/0*"))) == 2
    assert posterior.stat().st_mtime_ns == before


def test_results_of_an_earlier_campaign_are_not_shown(copy):
    copy.edit("0.7", "0.8", "data.csv")
    results = api.run(copy.file, until="emulate", quiet=True)
    assert not (copy.out / "report.html").exists()
    with pytest.raises(api.CampaignError, match="holds no calibrations/all yet"):
        results.posterior()
    assert "has not been run yet" in api.report(copy.out).read_text()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_xarray_opens_the_store_and_arviz_reads_it(done):
    import arviz

    tree = xr.open_datatree(done.out / "store.zarr", engine="zarr", consolidated=False)
    assert tree["simulations/outputs"].shape == (28, 2)
    assert tree["campaign"].attrs["text"] == done.file.read_text()
    assert "numpy" in tree["runs/000001"].attrs["versions"]
    posterior, summary = (
        tree["calibrations/all/posterior"].to_dataset().load(),
        api.Results(done.out).summary(),
    )
    assert float(arviz.rhat(posterior)["x"]) < 1.01
    assert float(arviz.ess(posterior)["x"]) == pytest.approx(summary["ess"].values[0], rel=0.25)


def test_exported_tables(done):
    design, outputs, errors = (api.export(done.out, name) for name in ("design", "outputs", "errors"))
    assert (list(design), list(outputs), len(design)) == (["x", "y"], ["sum", HOSTILE], 24)
    np.testing.assert_array_equal(outputs[HOSTILE], design.x - design.y)
    assert (errors["sum"] == 0.002).all()
    assert (api.export(done.out, "validation")["r2"] > 0.999).all()
    eigenvalues = np.linalg.eigvalsh(np.cov(outputs.T / 0.1))[::-1]
    np.testing.assert_allclose(api.export(done.out, "components")["eigenvalue"], eigenvalues)
    assert (api.export(done.out, "predictions/half")["error"] == 0.05).all()
    done.cli("export", done.out, "summary/all", "--to", "summary.csv")
    assert (done.folder / "summary.csv").read_text().startswith("parameter,median,q05,q95,ess,r_hat\nx,0.")
    with pytest.raises(api.InputError, match="Did you mean 'outputs'"):
        api.export(done.out, "output")
    with pytest.raises(api.InputError, match="Did you mean 'half'"):
        api.export(done.out, "summary/halv")


def test_predict_matches_columns_by_name_and_warns_outside_the_ranges(done):
    (done.folder / "points.csv").write_text("y,note,x\n0.5,a,0.25\n0,b,1.01\n")
    assert "x is outside its range" in done.cli("predict", done.out, "points.csv", "--to", "predicted.csv")
    predicted = pd.read_csv(done.folder / "predicted.csv")
    assert list(predicted) == ["sum", "sum_sd", f"'{HOSTILE}", f"'{HOSTILE}_sd"]
    np.testing.assert_allclose(predicted.iloc[:, [0, 2]], [[0.75, -0.25], [1.01, 1.01]], atol=0.01)
    assert 0.001 < predicted["sum_sd"][0] < 0.004
    assert api.predict(done.out, {"x": 0.25, "y": [0.5]})["sum"][0] == pytest.approx(predicted["sum"][0])


def test_predict_never_overwrites_its_points(done):
    (done.folder / "own.csv").write_text("x,y\n0.5,0\n")
    done.cli("predict", done.out, "own.csv", "--to", "own.csv", expect=2)
    assert (done.folder / "own.csv").read_text() == "x,y\n0.5,0\n"


def test_the_report_is_self_contained_and_shows_markup_as_text(done, browser):
    page, events, address = browser.new_page(), [], (done.out / "report.html").as_uri()
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.goto(address)
    assert events == [address]
    assert page.inner_text("#verdict").startswith("This result passes every check")
    assert HOSTILE in page.text_content("body") and page.locator("script").count() == 0
    widths = page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert min(widths) > 200 and len(widths) == len(list(done.out.glob("report/*.pdf")))


def test_the_report_leaves_tables_for_a_paper_and_removes_only_its_own(copy):
    summary = pd.read_csv(copy.out / "report/summary-half.csv")
    np.testing.assert_allclose(summary["median"], api.export(copy.out, "summary/half")["median"])
    assert "\\oops" not in (copy.out / "report/summary-half.tex").read_text()
    cost = pd.read_csv(copy.out / "report/cost.csv", index_col="stage")
    assert cost["share"].sum() == pytest.approx(1) and cost.loc["calibration all", "seconds"] > 0
    (copy.out / "report/mine.pdf").write_text("mine")
    copy.edit("[calibration.half]\nerror_scale = 0.5", "")
    api.run(copy.file, quiet=True)
    assert not list(copy.out.glob("report/*half*")) and (copy.out / "report/mine.pdf").exists()


def test_results_are_xarray_and_arviz_objects(done):
    results = api.Results(done.out)
    design, outputs = results.design(), results.outputs()
    np.testing.assert_allclose(outputs.sel(observable="sum"), design.sum("parameter"), atol=0.01)
    np.testing.assert_allclose(results.errors().sel(observable="sum"), 0.002)
    assert results.predict({"x": [0.1, 0.2], "y": 0.5})["mean"][1, 0] == pytest.approx(0.7, abs=0.01)
    groups = results.to_arviz("half")
    assert float(groups["prior"]["x"].std()) == pytest.approx(12**-0.5, rel=0.06)
    replicas = groups["posterior_predictive"]["value"]
    np.testing.assert_allclose(replicas.mean(["chain", "draw"]), groups["observed_data"]["value"], atol=0.01)
    np.testing.assert_allclose(replicas.std(["chain", "draw"]), 0.05 * 2**0.5, rtol=0.1)


def test_simulate_needs_no_parameters_design_or_values(study):
    study.file.write_text('[model]\nkind = "python"\nfunction = "model.py:f"\n[data]\nfile = "data.csv"\n')
    (study.folder / "data.csv").write_text("observable;y_min;note\nproduct;-0,5;@a\ndifference;;\n")
    study.cli("simulate", study.file, "--set", "x=2", "--set", "y=3", "--to", "one.csv")
    assert (study.folder / "one.csv").read_text().splitlines() == [
        "observable,y_min,note,value,error",
        "product,-0.5,'@a,6.0,0.0",
        "difference,,,-1.0,0.0",
    ]


def test_simulate_takes_middles_and_overrides(pieces):
    table = api.simulate(pieces.file, {"y": 0.25}, events=5)
    assert list(table) == ["observable", "group", "value", "error"]
    assert [call.split()[1:] for call in pieces.calls()] == [["0.5", str(event)] for event in range(5)]
    with pytest.raises(api.InputError, match=r"no parameter 'yy'\. Did you mean 'y'"):
        api.simulate(pieces.file, {"yy": 0})


def test_simulate_warns_of_nan_and_fails_with_the_cause(study):
    study.edit("# MORE", "y = float('nan') / x", "model.py")
    with pytest.warns(UserWarning, match="gave nan"):
        assert api.simulate(study.file)["value"].isna().all()
    with pytest.raises(api.CampaignError, match="ZeroDivisionError"):
        api.simulate(study.file, {"x": 0})


def test_init_copies_a_valid_example_and_overwrites_nothing(study):
    study.cli("init", "python-model")
    assert "Tasks to run: 80 of 80" in study.cli("check", "python-model/campaign.toml")
    before = study.file.read_text()
    assert "exists" in study.cli("init", "python-model", ".", expect=2)
    assert study.file.read_text() == before
    assert not (study.folder / "measurements.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("init python-modle", "Did you mean 'python-model'"),
        ("run absent.toml", "no such file"),
        ("run campaign.toml --out data.csv", "cannot keep results here"),
        ("status .", "no campaign has run here"),
        ("report absent", "no campaign has run here"),
        ("simulate campaign.toml --set x --to one.csv", "NAME=NUMBER"),
        ("simulate campaign.toml --to absent/one.csv", "there is no folder"),
    ],
)
def test_bad_input_exits_with_2(study, arguments, message):
    assert message in study.cli(*arguments.split(), expect=2)
