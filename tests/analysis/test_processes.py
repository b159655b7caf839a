import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, Matern, WhiteKernel

from littlebang.analysis.hyperparameters import Family, negative_log_evidence
from littlebang.analysis.processes import Processes, RoughProcesses, train

LENGTHS = np.array([0.4, 0.9, 2.0])
THEIRS = {
    "squared-exponential": RBF(LENGTHS),
    "matern": Matern(LENGTHS, nu=2.5),
    "matern-3/2": Matern(LENGTHS, nu=1.5),
}
KERNELS, TRENDS = [*THEIRS, "power-exponential"], ["none", "constant", "linear", "quadratic"]


def runs(count, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    x = rng.random((count, 3)) - 0.5
    return x, np.sin(4 * x[:, 0]) + x[:, 1] * x[:, 2] + noise * rng.standard_normal(count)


def fitted(family, x, y, stated=None, kind=Processes):
    stated = np.zeros(len(x)) if stated is None else stated
    return kind(family, x, stated[None], train(family, x, y, stated)[None])


@pytest.mark.parametrize("degree", [None, 0, 1, 2])
@pytest.mark.parametrize("kernel", THEIRS)
def test_predictions_and_evidence_equal_scikit_learns(kernel, degree, monkeypatch):
    (x, y), new = runs(70), runs(200, 1)[0]
    with np.errstate(divide="ignore"):
        theta = np.log([1.7, *LENGTHS, 0.003, 0, 0 if degree is None else 0.3])
    monkeypatch.setattr("littlebang.analysis.processes.fit_hyperparameters", lambda *_: theta)
    family = Family(kernel=kernel, trend=TRENDS[0 if degree is None else 1 + degree])
    covariance = ConstantKernel(1.7) * THEIRS[kernel] + WhiteKernel(0.003)
    if degree is not None:
        covariance += ConstantKernel(0.3) * DotProduct() ** degree
    theirs = GaussianProcessRegressor(covariance, alpha=0, optimizer=None).fit(x, y)
    mean, variance = fitted(family, x, y).moments(new)
    np.testing.assert_allclose([mean[:, 0], variance[:, 0] ** 0.5], theirs.predict(new, True), atol=1e-8)
    value = negative_log_evidence(theta, family, x, y, 0 * y)[0]
    assert -value == pytest.approx(theirs.log_marginal_likelihood_value_)


def test_novaks_fixed_kernel_interpolates_and_equals_its_formula():
    (x, y), new = runs(40), runs(5, 1)[0]
    ours = fitted(Family(kernel="power-exponential", amplitude=1, length=0.5, nugget=0), x, y)

    def kernel(a, b):
        return np.exp(-(np.abs((a[:, None] - b) / 0.5) ** 1.5).sum(axis=2))

    np.testing.assert_allclose(ours.means(new)[:, 0], kernel(new, x) @ np.linalg.solve(kernel(x, x), y))
    np.testing.assert_allclose(np.hstack(ours.moments(x)), np.column_stack([y, 0 * y]), atol=1e-9)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sampled_from(KERNELS), st.sampled_from(TRENDS), st.integers(0, 1000))
def test_the_gradient_of_the_evidence_is_its_derivative(kernel, trend, seed):
    rng, family = np.random.default_rng(seed), Family(kernel=kernel, trend=trend, power=1.3)
    given, theta = (family, *runs(70, seed), rng.random(70) / 10), rng.normal(-1, 0.5, 7)
    differences = approx_fprime(theta, lambda t: negative_log_evidence(t, *given)[0], 1e-6)
    np.testing.assert_allclose(negative_log_evidence(theta, *given)[1], differences, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", [Processes, RoughProcesses])
@pytest.mark.parametrize(("kernel", "trend"), [*zip(KERNELS, TRENDS[::-1], strict=True)])
def test_derivatives_by_the_inputs(kernel, trend, kind):
    (x, y), new = runs(40), runs(3, 1)[0]
    ours = fitted(Family(kernel=kernel, trend=trend), x, y, 0.003 * np.exp(2 * x[:, 1]), kind)
    *moments, by_means, by_variances = ours.linearise(new)
    np.testing.assert_allclose(moments, ours.moments(new))
    differences = [np.subtract(ours.moments(new + h), ours.moments(new - h)) / 2e-5 for h in 1e-5 * np.eye(3)]
    np.testing.assert_allclose([by_means, by_variances], np.moveaxis(differences, 0, 3), rtol=1e-3, atol=1e-6)


def test_leave_one_out_equals_refits():
    (x, y), family = runs(20), Family(amplitude=1, length=0.7, nugget=0.01)
    misses, variances = fitted(family, x, y).leave_one_out()
    for run in range(20):
        mean, variance = fitted(family, np.delete(x, run, 0), np.delete(y, run)).moments(x[[run]])
        np.testing.assert_allclose([y[run] - mean[0], variance[0]], [misses[run], variances[run]])


@pytest.mark.parametrize("count", [150, 600])
def test_the_fit_predicts_as_well_as_scikit_learns_and_finds_the_noise(count):
    (x, y), (new, truth) = runs(count), runs(500, 1, noise=0)
    ours = fitted(Family(kernel="squared-exponential"), x, y)
    theirs = GaussianProcessRegressor(ConstantKernel() * RBF(LENGTHS) + WhiteKernel(0.1)).fit(x, y)
    assert np.std(ours.means(new)[:, 0] - truth) < 1.1 * np.std(theirs.predict(new) - truth)
    assert np.exp(ours.theta[0, -3] / 2) == pytest.approx(0.05, rel=0.15)


def test_a_wiggly_function_is_not_taken_for_noise():
    x, new = np.linspace(-0.5, 0.5, 80)[:, None], np.linspace(-0.45, 0.45, 33)[:, None]
    np.testing.assert_allclose(
        fitted(Family(), x, np.sin(45 * x[:, 0])).means(new), np.sin(45 * new), atol=0.02
    )


def test_noise_that_varies_and_is_understated_still_gives_honest_error_bars():
    rng = np.random.default_rng(0)
    (x, y), (new, truth) = runs(400, noise=0), runs(4000, 1, noise=0)
    sd, new_sd = (0.1 * np.exp(3 * each[:, 1]) for each in (x, new))
    mean, variance = fitted(Family(), x, rng.normal(y, sd), (sd / 2) ** 2).moments(new)
    pulls = (rng.normal(truth, new_sd) - mean[:, 0]) / variance[:, 0] ** 0.5
    for half in (new[:, 1] < 0, new[:, 1] > 0):
        assert pulls[half].std() == pytest.approx(1, abs=0.12)
