"""Rows that are only predicted."""

import numpy as np
import pytest

from littlebang.orchestrator import api


@pytest.fixture
def spared(study):
    study.edit('file = "data.csv"', 'file = "data.csv"\nunmeasured = ["product"]')
    study.edit("sum,", "product,,,\nsum,", "data.csv")
    return study


def test_they_are_predicted_and_correlated_but_never_fitted(spared):
    spared.add("[calibration.all]\nclosure = 1")
    results = api.run(spared.file, workers=1, quiet=True)
    pulls, posterior = results.table("predictions/all").set_index("observable"), results.posterior("all")
    assert pulls.used.tolist() == [False, True, True]
    assert pulls.loc["product", ["value", "error", "pull"]].isna().all()
    assert float(posterior["x"].median()) == pytest.approx(0.5, abs=0.01)
    assert pulls.loc["product", "median"] == pytest.approx(
        float((posterior["x"] * posterior["y"]).median()), abs=0.01
    )

    correlations = results.table("correlations").set_index("observable").correlation
    np.testing.assert_allclose(correlations, results.table("outputs").corr()["product"])
    page = (spared.out / "report.html").read_text()
    assert "Rows without a measurement" in page and "<td>nan</td>" not in page


def test_they_do_not_take_the_emulator_over_when_it_scales_by_value(spared):
    spared.add('[emulator]\nscaling = "value"\ncomponents = 0.99')
    results = api.run(spared.file, workers=1, quiet=True)
    assert float(results.posterior("all")["x"].std()) == pytest.approx(0.1 / 2**0.5, rel=0.1)


@pytest.mark.parametrize(
    ("old", "new", "name", "message"),
    [
        ('["product"]', '["prodcut"]', "campaign.toml", "data.unmeasured: no row of data.csv has"),
        ("sum,0.7", "sum,", "data.csv", "line 3, column 'value'"),
        (
            "[data]",
            '[calibration.one]\nobservables = ["product"]\n[data]',
            "campaign.toml",
            "none of its rows",
        ),
    ],
)
def test_other_rows_still_need_values(spared, old, new, name, message):
    spared.edit(old, new, name)
    with pytest.raises(api.InputError, match=message):
        api.check(spared.file)
