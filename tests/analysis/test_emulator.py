import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.model_selection import cross_val_score

from littlebang.analysis.emulator import Emulator
from littlebang.analysis.gaussian_process import GaussianProcess, negative_log_evidence
from littlebang.analysis.validation import validate_emulator

NOISE = 0.02
KERNEL = ConstantKernel() * RBF([1.0] * 3) + WhiteKernel(0.1)


def runs(count, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((count, 3))
    a, b, c = x.T
    y = np.column_stack([np.sin(3 * a) + b, a * c, np.exp(b - c), a + b**2, np.cos(2 * c) - a])
    return x, y + NOISE * rng.standard_normal(y.shape)


def test_the_process_equals_scikit_learns_at_the_same_hyperparameters():
    (x, y), new = runs(50, 0), runs(20, 1)[0]
    theta = np.log([1.7, 0.4, 0.9, 2.0, 0.003])
    theirs = GaussianProcessRegressor(KERNEL.clone_with_theta(theta), alpha=0, optimizer=None).fit(x, y[:, 0])
    ours = GaussianProcess(theta=theta).fit(x, y[:, 0])
    np.testing.assert_allclose(ours.predict(new, True), theirs.predict(new, True), rtol=1e-8)
    value, gradient = negative_log_evidence(theta, x, y[:, 0])
    expected = theirs.log_marginal_likelihood(theta, eval_gradient=True)
    np.testing.assert_allclose([-value, *-gradient], [expected[0], *expected[1]], rtol=1e-7)


def test_the_fit_is_as_good_as_scikit_learns_and_finds_the_noise():
    x, y = runs(120, 0)
    y = y.sum(axis=1) - y.sum(axis=1).mean()
    ours = GaussianProcess().fit(x, y)
    theirs = GaussianProcessRegressor(KERNEL, alpha=0, n_restarts_optimizer=2, random_state=0).fit(x, y)
    assert theirs.log_marginal_likelihood(ours.theta_) > theirs.log_marginal_likelihood_value_ - 0.02
    assert np.exp(ours.theta_[-1] / 2) == pytest.approx(NOISE * 5**0.5, rel=0.2)


def test_components_are_those_of_the_outputs_over_their_errors():
    x, y = runs(40, 0)
    errors = np.array([0.1, 0.2, 0.3, 0.05, 1.0])
    emulator, pca = Emulator(components=2, scale=errors).fit(x, y), PCA().fit(y / errors)
    np.testing.assert_allclose(emulator.eigenvalues_, pca.explained_variance_)
    np.testing.assert_allclose(emulator.loadings_, pca.components_, atol=1e-10)
    assert len(emulator.processes_) == 2


@pytest.mark.parametrize("components", [2, None])
def test_error_bars_are_honest_overall_with_and_without_discarded_components(components):
    emulator = Emulator(components=components).fit(*runs(120, 0))
    x, y = runs(500, 1)
    scores = validate_emulator(emulator, xr.DataArray(x), xr.DataArray(y, dims=("point", "observable")))
    assert 0.92 < scores["coverage"].mean() < 0.98
    assert float((scores["rms_pull"] ** 2).mean()) ** 0.5 == pytest.approx(1, abs=0.1)
    assert components or (scores["rms_error"] < 1.3 * NOISE).all()


def test_executor_dataset_and_pickle_change_no_bit():
    (x, y), new = runs(40, 0), runs(1100, 1)[0]
    serial = Emulator().fit(x, y)
    with ThreadPoolExecutor(2) as executor:
        parallel = Emulator().fit(x, y, executor=executor)
    stored = Emulator.from_dataset(serial.to_dataset(parameters="abc", observables="vwxyz"))
    for other in (parallel, stored, pickle.loads(pickle.dumps(serial))):
        np.testing.assert_array_equal(other.predict(new, True), serial.predict(new, True))


def test_it_works_in_scikit_learns_cross_validation():
    assert cross_val_score(Emulator(), *runs(60, 0), cv=2).min() > 0.95


def test_constant_and_duplicate_outputs_and_large_units():
    x, y = runs(40, 0)
    y = np.column_stack([y[:, 0], 1e9 * y[:, 0], np.full(40, 0.1), np.zeros(40)])
    emulator = Emulator(components=4).fit(1e6 + 1e3 * x, y)
    assert len(emulator.processes_) == 1
    np.testing.assert_allclose(
        emulator.predict(1e6 + 1e3 * x) / [1, 1e9, 1, 1], y / [1, 1e9, 1, 1], atol=0.06
    )
    with pytest.raises(ValueError, match="nothing to emulate"):
        Emulator().fit(x, y[:, 2:])
