"""Training sets of published studies, run as a user would."""

import json

import numpy as np
import pandas as pd
import pytest

from littlebang.orchestrator import api

DUKE = """\
[emulator]
scaling = "value"
transform = { "*" = "none", "mult_*" = "sqrt" }
weights = { "mult_*" = 1.2, "v3_*" = 0.6 }
components = 5
[calibration.all]
likelihood = "duke"
effective_samples = 8000
"""
FIELD = """\
[emulator]
scaling = "spread"
transform = "none"
kernel = "squared-exponential"
components = 10
run_noise = false
"""


@pytest.fixture
def campaign(reference, tmp_path):
    def write(name, more="", *, split=True, data=""):
        source = reference / "training-sets" / name
        test = json.loads((source / "split.json").read_text())["test"] if split else []
        text = f'parameters = "{source}/priors.csv"\n[data]\nfile = "{source}/experiment.csv"\n'
        text += f'{data}[model]\nkind = "table"\n'
        for key, file in {"design": "design", "outputs": "outputs", "errors": "outputs_stat_err"}.items():
            if (source / f"{file}.csv").exists():
                table = pd.read_csv(source / f"{file}.csv")
                parts = {key: table.drop(test)} | (
                    {f"validation_{key}": table.loc[test]} if test and key != "errors" else {}
                )
                for part, rows in parts.items():
                    rows.to_csv(tmp_path / f"{part}.csv", index=False)
                    text += f'{part} = "{part}.csv"\n'
        (tmp_path / "campaign.toml").write_text(text + more)
        return tmp_path / "campaign.toml"

    return write


@pytest.mark.parametrize(("name", "most"), [("jetscape-pbpb2760", 0.062), ("duke2015-glauber", 0.019)])
def test_the_default_emulator_is_accurate_and_honest(campaign, name, most):
    scores = api.run(campaign(name), until="emulate", quiet=True).validation()
    assert scores["E"].median() <= most
    assert 0.93 <= scores["coverage"].mean() <= 0.97


def test_the_fields_settings_give_the_recorded_posterior(campaign, reference):
    results = api.run(campaign("jetscape-pbpb2760", FIELD), until="calibrate", quiet=True)
    draws = results.table("posterior/all")
    recorded = pd.read_csv(
        reference / "training-sets/jetscape-pbpb2760/posterior_emcee.csv", index_col="name"
    )
    assert ((draws.median() - recorded["median"]).abs() < 0.35 * draws.std()).all()


@pytest.mark.parametrize(
    ("name", "published"), [("glauber", (0.02, 0.06, 0.10)), ("kln", (0.12, 0.16, 0.21))]
)
def test_the_duke_likelihood_gives_the_published_viscosity(campaign, name, published):
    """Bernhard et al., arXiv:1502.00339, give the mean and the 95% interval to two decimals."""
    results = api.run(campaign(f"duke2015-{name}", DUKE, split=False), until="calibrate", quiet=True)
    draws = results.posterior()["etas"].values
    np.testing.assert_allclose(
        [np.quantile(draws, 0.025), draws.mean(), np.quantile(draws, 0.975)], published, atol=0.01
    )


def test_a_set_with_a_full_covariance(campaign, reference):
    matrix = reference / "training-sets/jetscape-raa-example/experiment_cov.csv"
    results = api.run(
        campaign("jetscape-raa-example", data=f'covariance = "{matrix}"\n'), until="calibrate", quiet=True
    )
    np.testing.assert_allclose(results.data()["covariance"], pd.read_csv(matrix))
    assert results.summary()["r_hat"].max() < 1.01
