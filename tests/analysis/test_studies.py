import numpy as np
import pytest
import xarray as xr
from scipy import stats

from littlebang.analysis.bands import band
from littlebang.analysis.calibration import calibrate
from littlebang.analysis.closure import run_closure
from littlebang.analysis.emulator import Emulator
from littlebang.analysis.problem import Problem
from littlebang.analysis.sensitivity import doubts, survey
from littlebang.analysis.settings import CalibrationSettings, Parameter
from littlebang.analysis.transforms import Transform
from littlebang.analysis.validation import novak_error, score

SLOPES = np.array([[1, 0.8], [1, 1.2], [0.3, -0.1], [5, 0]])
PARAMETERS = {"a": Parameter(min=-2, max=2), "b": Parameter(min=-2, max=2, prior="normal", mean=0.4, sd=0.3)}
COVARIANCE = 0.04 * (0.5 * np.eye(4) + 0.5)


def labelled(values):
    return xr.DataArray(values, coords={"observable": [f"y{row}" for row in range(len(values))]})


def linear_problem(slopes=SLOPES, covariance=COVARIANCE, used=(1, 1, 1, 0), **settings):
    x = np.random.default_rng(0).uniform(-2, 2, (40, 2))
    return Problem(
        predictor=Emulator(trend="linear").fit(x, x @ slopes.T).predictor_,
        parameters=PARAMETERS,
        settings=CalibrationSettings(**settings),
        measured_covariance=covariance,
        used=np.array(used, bool),
    )


def test_a_linear_model_gives_the_closed_form_posterior_evidence_and_band():
    values, covariance = np.array([0.3, 0.1, 0.2, 99]), 0.25 * COVARIANCE[:3, :3]
    tree = calibrate(linear_problem(effective_samples=8000, error_scale=0.5), labelled(values), seed=1)
    weighted = SLOPES[:3].T @ np.linalg.inv(covariance)
    spread = np.linalg.inv(weighted @ SLOPES[:3] + np.diag([0, 0.3**-2]))
    mean, sd = spread @ (weighted @ values[:3] + [0, 0.4 / 0.3**2]), np.sqrt(spread.diagonal())
    draws = np.array([tree["posterior"][name].values.ravel() for name in PARAMETERS])
    np.testing.assert_allclose((draws.mean(axis=1) - mean) / sd, 0, atol=0.05)
    np.testing.assert_allclose(np.cov(draws), spread, rtol=0.07)
    np.testing.assert_allclose((tree["summary"]["q95"] - mean) / sd, 1.645, atol=0.1)
    np.testing.assert_allclose((tree["summary"]["map"] - mean) / sd, 0, atol=0.01)
    np.testing.assert_allclose(
        tree["predictions"]["pull"], (SLOPES @ mean - values) / 0.1, atol=0.1, rtol=1e-3
    )

    normal = stats.multivariate_normal.logpdf
    peak = (
        normal(values[:3], SLOPES[:3] @ mean, covariance) + stats.norm.logpdf(mean[1], 0.4, 0.3) - np.log(4)
    )
    exact = peak - normal(mean, mean, spread)
    assert tree.attrs["log_evidence"] == pytest.approx(exact, abs=3 * tree.attrs["log_evidence_error"])

    curves = np.array([[1, 0], [1, 1], [1, 2]])
    found = band(lambda points: points @ curves.T, PARAMETERS, tree["posterior"].to_dataset(), mean)
    widths = np.sqrt((curves @ spread @ curves.T).diagonal())
    np.testing.assert_allclose((found["q05"] - curves @ mean) / widths, -1.645, atol=0.1)


def test_the_scale_of_a_discrepancy_is_found():
    rng = np.random.default_rng(0)
    slopes = rng.uniform(0.5, 1, (150, 2))
    values = slopes @ [1, 0.4] * rng.normal(1, 0.08, 150)
    problem = linear_problem(slopes, 1e-4 * np.eye(150), [1] * 150, discrepancy=0.5, fixed={"b": 0.4})
    tree = calibrate(problem, labelled(values), seed=1)
    assert tree["summary"]["parameter"].values.tolist() == ["a", "discrepancy"]
    np.testing.assert_allclose(tree["summary"]["median"], [1, 0.08], atol=0.025)
    assert (tree["posterior"]["b"] == 0.4).all()


def test_closure_ranks_are_uniform_and_held_out_runs_expose_a_biased_emulator():
    design = np.random.default_rng(1).normal(0.4, 0.3, (6, 2))
    held_out = np.vstack([design, [9, 9]]), np.vstack([(design + 1) @ SLOPES.T, np.zeros(4)])
    tests = run_closure(linear_problem(closure=25), held_out=held_out, seed=1)
    assert (tests.attrs["tests"], tests.attrs["unconverged"]) == (25, 0)
    assert stats.kstest(tests["rank"].sel(parameter="a"), "uniform").pvalue > 0.01
    assert (
        tests.attrs["coverage"] == ((tests["q05"] < tests["truth"]) & (tests["truth"] < tests["q95"])).mean()
    )
    biased = run_closure(linear_problem(closure=25, closure_data="runs"), held_out=held_out, seed=1)
    assert (biased.attrs["tests"], biased["coverage"].sel(parameter="a")) == (6, 0)


def test_sobol_indices_response_and_reach_of_a_product():
    x = np.random.default_rng(0).uniform(-1, 1, (80, 3))
    y = np.column_stack([x[:, 0] + 2 * x[:, 0] * x[:, 1], -3 * x[:, 1], 0 * x[:, 0] + 5])
    parameters = {"a": Parameter(min=-1, max=1), "b": Parameter(min=-1, max=1), "c": Parameter(value=0)}
    data = xr.Dataset({"value": labelled([0, 4, 5]), "error": labelled([1, 0.1, 1])})
    found = survey(Emulator().fit(x, y).predictor_, parameters, data, y, seed=1)
    np.testing.assert_allclose(found["first_order"], [[3 / 7, 0], [0, 1], [0, 0]], atol=0.02)
    np.testing.assert_allclose(found["total"], [[1, 4 / 7], [0, 1], [0, 0]], atol=0.02)
    np.testing.assert_allclose(found["response"], [[(3 / 7) ** 0.5, 0], [0, -1], [0, 0]], atol=0.04)
    np.testing.assert_allclose(found["beyond"], [0, 10, 0], atol=0.2)
    assert "1 measurements: y1." in doubts(found)[0]


def test_scores_follow_their_definitions():
    truth = xr.DataArray([[1.0, 5], [2, 5], [0, 5], [np.nan, 5]], dims=("point", "observable"))
    predicted, sd = (
        np.array([[1.1, 5], [1.4, 5], [0.7, 5], [9, 5]]),
        np.array([[0.1, 0], [0.4, 0], [0.1, 0], [1, 0]]),
    )
    scores = score(truth, predicted, sd, Transform(np.array(["none"] * 2)))
    pulls = np.array([1, -1.5, 7])
    expected = {
        "E": 0.05**0.5,
        "H": np.log(np.mean(pulls**2)) / 2,
        "B": pulls.mean(),
        "coverage": 2 / 3,
        "r2": 1 - 0.43,
    }
    assert {name: scores[name].values[0] for name in expected} == pytest.approx(expected)
    assert np.isnan(scores["coverage"][1])
    assert scores["outlying"].values.tolist() == [False, False, True, False]


def test_novaks_error_sums_over_the_kept_components():
    rng, errors = np.random.default_rng(0), np.array([0.1, 0.2, 0.3, 0.4])
    x, y = rng.random((20, 2)), rng.normal(size=(20, 4))
    ours = Emulator(components=2, scaling="error", measured=(errors, errors)).fit(x, y).predictor_
    scores = score(
        xr.DataArray(y, dims=("point", "observable")), *ours.leave_one_out(y), ours.components.transform
    )
    expected = (ours.processes.leave_one_out()[0] ** 2 * ours.components.eigenvalues[:2]).sum(axis=1)
    np.testing.assert_allclose(novak_error(ours.components, scores, errors), expected)
