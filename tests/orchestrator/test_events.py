"""Campaigns of fluctuating events, from the file to the flow PCA."""

import numpy as np
import pandas as pd
import pytest

from littlebang.orchestrator import api
from littlebang.orchestrator.campaign import load_campaign

CAMPAIGN = """\
[parameters]
eta_s = { min = 0.05, max = 0.15 }
[design]
points = 2
[systems.CuCu]
nuclei = ["Cu", "Cu"]
sqrt_s_nn = 2760
[model]
kind = "chain"
events = 48
samples = 40
keep_samples = 40
hadrons = 0
initial = { kind = "trento", width = 0.7 }
hydro = { shear = { form = "constant", value = "{eta_s}" } }
cascade = { kind = "decays" }
[data]
file = "data.csv"
"""
DATA = """\
observable,cent_min,cent_max,eta_min,eta_max,pt_min,pt_max,value,error
dNch_deta,0,25,,,,,300,30
v2{2},0,25,-0.8,0.8,0.2,5,0.05,0.005
v2{2},10,15,-0.8,0.8,0.2,5,0.05,0.005
v2{PCA},10,15,-0.8,0.8,0.2,5,0.05,0.005
"""


@pytest.fixture
def copper(study):
    study.file.write_text(CAMPAIGN)
    (study.folder / "data.csv").write_text(DATA)
    return study


def test_kept_events_give_the_flow_of_the_cumulants(copper):
    first = copper.simulate()
    _, cumulant, narrow, principal = first["outputs"].values[1]
    # Cumulants weight events by their pairs, so only in a narrow class are the two the same mean.
    assert principal == pytest.approx(narrow, rel=0.06)

    copper.cli("flow-pca", copper.out, "--point", 1, "--centrality", 0, 25, "--phi-bins", 24)
    harmonics = pd.read_csv(copper.out / "flow-pca/harmonics.csv").set_index("n")
    assert harmonics.loc[2, ["first", "second"]].tolist() == [1, 2]
    assert harmonics.purity[2] > 0.7  # A vector of noise has 0.09.
    # The campaign weights its twelve events, and the command does not.
    assert harmonics.vn[2] == pytest.approx(cumulant, abs=2.5 * harmonics.error[2])
    vectors = pd.read_csv(copper.out / "flow-pca/eta-phi.csv")
    np.testing.assert_allclose((vectors.value**2).groupby(vectors.component).sum(), 1)
    assert (copper.out / "flow-pca/components.png").read_bytes().startswith(b"\x89PNG")
    assert api.flow_pca(copper.out, centrality=(0, 25)).events == 12 * 40

    for options, message in [
        ({"point": 2}, "the points are 0 to 1"),
        ({"system": "CuCo"}, "Did you mean 'CuCu'"),
        ({"centrality": (0, 2)}, "40 kept samples .* need at least 49"),
        ({"centrality": (50, 120)}, "Choose from: 0-100%"),
        ({"eta": (-3, 3)}, "repeat after 3.6 units"),
        ({"pt": (2, 1)}, "must rise"),
        ({"species": "pion"}, "is unknown"),
        ({"phi_bins": 5000}, "at most 4096"),
    ]:
        with pytest.raises(api.InputError, match=message):
            api.flow_pca(copper.out, **options)

    copper.edit("0,25", "10,60", "data.csv")
    assert api.check(copper.file).tasks_to_run == 0
    assert np.all(copper.simulate()["outputs"][:, 0] < first["outputs"][:, 0])
    copper.edit("events = 48", "events = 64")
    assert api.check(copper.file).tasks_to_run == 4


def test_in_three_dimensions_the_first_component_in_eta_is_the_asymmetry(copper):
    copper.edit('{ kind = "trento", width = 0.7 }', '{ kind = "participants" }\ncentrality = "entropy"')
    copper.edit("sqrt_s_nn = 2760", "sqrt_s_nn = 19.6")
    copper.edit("events = 48", "events = 12")
    copper.edit("hydro = {", "hydro = { spacing = 0.7,")
    (copper.folder / "data.csv").write_text(
        "observable,cent_min,cent_max,value,error\ndNch_deta,20,40,40,4\n"
    )
    copper.simulate()
    copper.cli("flow-pca", copper.out, "--eta", -3, 3, "--eta-bins", 6, "--phi-bins", 12)
    for name in ("eta", "eta-phi"):
        first = pd.read_csv(copper.out / f"flow-pca/{name}.csv").query("component == 1").value.to_numpy()
        first = first.reshape(6, -1)
        odd = (first - first[::-1]).mean(axis=1, keepdims=True) / 2 + 0 * first
        assert np.sum(odd**2) > 0.6


def test_flow_pca_says_how_to_keep_events(study):
    study.simulate()
    assert "Set keep_samples" in study.cli("flow-pca", study.out, expect=2)


def test_a_class_without_an_event_stops_a_campaign_but_not_one_point(copper):
    assert "10-15% holds 2.4 events, but v2{2} needs 4" in api.check(copper.file).warnings[0]
    copper.edit("events = 48", "events = 2")
    message = r"data.csv, line 2: CuCu 0-25% holds 0.5 events, but dNch_deta needs 2. Raise model.events to 8"
    with pytest.raises(api.InputError, match=message):
        api.check(copper.file)
    with pytest.warns(UserWarning) as caught:
        assert api.simulate(copper.file).value.isna().all()
    assert "Raise model.events to 16" in str(caught[1].message)


def test_counts_on_the_command_line_override_those_of_a_system(copper):
    copper.edit("sqrt_s_nn = 2760", "sqrt_s_nn = 2760\nevents = 1")
    (copper.folder / "data.csv").write_text("observable,cent_min,cent_max\nnpart,0,10\n")
    assert 90 < api.simulate(copper.file, events=2000).value[0] < 120


def test_the_lead_example_fits_68_observables_twice(tmp_path):
    campaign = load_campaign(api.init("bernhard2016", tmp_path))
    assert (campaign.design.points, campaign.design.validation) == (300, 50)
    assert [campaign.rows_used(name).sum() for name in ("identified", "charged")] == [68, 52]
    assert campaign.functions["eta_over_s"].parameters == {"etas_min", "etas_slope"}
    assert not campaign.model.shortfalls(campaign.middle)


def test_the_scan_example_fits_four_selections_of_its_data(tmp_path):
    pytest.importorskip("pocomc")
    campaign = load_campaign(api.init("goetz2025", tmp_path))
    assert len(campaign.parameters) == 15
    assert [campaign.rows_used(name).sum() for name in campaign.calibrations] == [132, 48, 112, 154]
    assert not campaign.model.shortfalls(campaign.middle)


def test_other_spectra_give_other_hard_rows(copper):
    copper.edit(
        "events = 48", 'events = 4\ncentrality = "entropy"\nenergy_loss = { spectra = "spectra.csv" }'
    )
    (copper.folder / "data.csv").write_text(
        "observable,species,cent_min,cent_max,pt_min,pt_max,value,error\nR_AA,charm,0,20,10,20,0.5,0.1\n"
    )
    found = []
    for power in (5, 7):
        lines = [f"{pt},{pt**-power}" for pt in np.geomspace(1, 300, 30)]
        (copper.folder / "spectra.csv").write_text("\n".join(["pT,charm", *lines]))
        found.append(copper.simulate()["outputs"].values)
    assert np.all(found[1] < found[0] - 0.05)


def test_the_joint_example_predicts_its_hard_rows_or_fits_them(tmp_path):
    campaign = load_campaign(api.init("joint-soft-hard", tmp_path))
    assert [campaign.rows_used(name).sum() for name in ("soft", "joint")] == [28, 143]
    assert sum(task.label.endswith("energy loss") for task in campaign.model.tasks(campaign.middle)) == 5
