"""The report's verdict and panels, and the picture of one event."""

import pandas as pd
import pytest
from overlaps import overlaps

from littlebang.analysis.reporting.exhibits import Exhibits
from littlebang.orchestrator import api
from littlebang.orchestrator.campaign import load_campaign
from littlebang.orchestrator.panels import arrange


def loaded(example, folder):
    """With the default sampler, which needs no extra."""
    file = api.init(example, folder / "own")
    file.write_text(file.read_text().replace('sampler = "pocomc"', ""))
    return load_campaign(file)


BINNED = """\
def f(p, rng):
    assert p["y"] < 0.6, "too large"
    return {f"bin{k}": (p["x"] + k * p["y"] + rng.normal(0, 0.01), 0.01) for k in range(4)} | {"far": p["x"]}
"""


def test_the_verdict_names_each_trouble_and_what_to_do(study, browser, monkeypatch):
    (study.folder / "model.py").write_text(BINNED)
    rows = [f"bin{k},{0.2 * k - 0.05},0.1,line,{k},{k + 1}" for k in range(4)]
    (study.folder / "data.csv").write_text(
        "\n".join(["observable,value,error,group,low,high", *rows, "far,9,0.1,,,"])
    )
    study.add('[tasks]\nretries = 0\n[calibration.all]\ngroups = ["line"]')
    shown, figure = {}, Exhibits.figure
    monkeypatch.setattr(
        Exhibits,
        "figure",
        lambda show, name, own: shown.update({name: overlaps(own)}) or figure(show, name, own),
    )
    api.run(study.file, workers=1, quiet=True)
    assert shown["observables-1-all"] == [] and not any(shown.values())

    page = browser.new_page()
    page.goto((study.out / "report.html").as_uri())
    assert page.inner_text("#verdict").startswith("Do not rely on this result yet")
    checks = {
        row[0]: row[1:] for row in (text.split("\t") for text in page.locator("#checks tr").all_inner_texts())
    }
    assert checks["Convergence"][0] == "good"
    for topic, finding, advice in (
        ("Reach", "far. They are not fitted", "widen the ranges"),
        ("Failures", "of 28 points are left out", "--retry-failed"),
        ("Prior edges", "x (lower)", "Widen"),
    ):
        assert checks[topic][0] != "good" and finding in checks[topic][1] and advice in checks[topic][2]


@pytest.mark.parametrize(
    "example", ["quickstart", "novak2013", "bernhard2016", "goetz2025", "joint-soft-hard", "python-model"]
)
def test_no_row_of_an_example_is_in_two_panels(example, tmp_path):
    campaign = loaded(example, tmp_path)
    series = [own for panel in arrange(campaign) for own in panel["series"]]
    rows = [row for own in series for row in own["rows"]]
    assert len(rows) == len(set(rows))
    assert all(own["x"] == sorted(set(own["x"])) for own in series)
    assert len(rows) == len(campaign.names) or example == "python-model"


def test_rows_go_along_the_axis_on_which_they_differ(tmp_path):
    campaign = loaded("goetz2025", tmp_path)
    table = pd.read_csv(tmp_path / "own/measurements.csv", comment="#")
    for panel in arrange(campaign):
        for series in panel["series"]:
            rows = table.iloc[series["rows"]]
            axis = "eta" if "eta" in panel["x"] else "cent"
            assert series["x"] == pytest.approx(((rows[f"{axis}_min"] + rows[f"{axis}_max"]) / 2).tolist())
            assert rows["observable"].nunique() == rows["system"].nunique() == 1


@pytest.mark.parametrize(("example", "system"), [("quickstart", None), ("goetz2025", "AuAu7")])
def test_the_picture_of_an_event_shows_its_source(example, system, tmp_path):
    figure = api.picture(api.init(example, tmp_path / "own"), system=system, centrality=(20, 30), samples=60)
    assert not overlaps(figure)
    titles = [axes.get_title() for axes in figure.axes]
    radii = [float(title.split()[-2]) for title in titles if title.startswith("$R_")]
    assert len(radii) == 3 and all(2 < radius < 9 for radius in radii)
    temperatures = [
        axes.images[0].get_array().max() for axes in figure.axes if axes.get_title().startswith(r"$\tau")
    ]
    assert 0.16 < temperatures[0] < 0.6 and temperatures[-1] < temperatures[0]


def test_only_a_chain_has_a_picture(study):
    assert 'kind "chain"' in study.cli("simulate", study.file, "--picture", "one.png", expect=2)
