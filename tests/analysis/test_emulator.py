import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from littlebang.analysis.emulator import Emulator
from littlebang.analysis.predictor import Predictor

NOISE = 0.02
PLAIN = {"scaling": "spread", "transforms": "none"}


def runs(count, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((count, 3))
    a, b, c = x.T
    y = np.column_stack([np.sin(3 * a) + b, a * c, np.exp(b - c), a + b**2, np.cos(2 * c) - a])
    return x, y + NOISE * rng.standard_normal(y.shape)


def test_with_fixed_hyperparameters_it_equals_the_recipe_in_scikit_learn():
    (x, y), new = runs(50, 0), runs(20, 1)[0]
    fixed = {"kernel": "squared-exponential", "amplitude": 1, "length": 0.6, "nugget": 0.01}
    ours = Emulator(components=3, **fixed, **PLAIN).fit(x, y)
    scaler = StandardScaler().fit(y)
    pca = PCA(whiten=True).fit(scaler.transform(y))
    process = GaussianProcessRegressor(
        RBF(0.6 * np.ptp(x, axis=0)) + WhiteKernel(0.01), alpha=0, optimizer=None
    )
    z, sd = process.fit(x, pca.transform(scaler.transform(y))[:, :3]).predict(new, True)
    basis = pca.components_ * np.sqrt(pca.explained_variance_)[:, None] * scaler.scale_
    expected = scaler.mean_ + z @ basis[:3], np.sqrt(sd**2 @ basis[:3] ** 2 + (basis[3:] ** 2).sum(axis=0))
    np.testing.assert_allclose(ours.predict(new, True), expected, atol=1e-8)


@pytest.mark.parametrize("scaling", ["error", "noise", "value"])
def test_components_are_those_of_the_scaled_and_weighted_outputs(scaling):
    (x, y), scale, weights = runs(40, 0), np.array([0.1, 0.2, 0.3, 0.05, 1.0]), np.array([1, 1, 2, 1, 0.5])
    emulator = Emulator(
        components=2, scaling=scaling, transforms="none", weights=weights, measured=(-scale, scale)
    )
    ours, pca = emulator.fit(x, y, errors=np.tile(scale, (40, 1))).predictor_, PCA().fit(y * weights / scale)
    np.testing.assert_allclose(ours.components.eigenvalues, pca.explained_variance_)
    np.testing.assert_allclose(ours.components.loadings, pca.components_, atol=1e-10)
    assert len(ours.processes) == 2


def test_a_share_of_the_variance_groups_and_a_process_per_observable():
    x, y = runs(40, 0)
    enough = PCA(0.9).fit(StandardScaler().fit_transform(y)).n_components_
    assert len(Emulator(components=0.9, **PLAIN).fit(x, y).predictor_.processes) == enough
    grouped = Emulator(components={"a": 1, "b": 2}, groups=list("ababb"), **PLAIN).fit(x, y)
    apart = [Emulator(components=k, **PLAIN).fit(x, y[:, rows]) for k, rows in ((1, [0, 2]), (2, [1, 3, 4]))]
    np.testing.assert_allclose(
        grouped.predict(x)[:, [0, 2, 1, 3, 4]], np.hstack([e.predict(x) for e in apart]), atol=1e-6
    )
    each = Emulator(groups=list("vwxyz"), **PLAIN).fit(x, y)
    np.testing.assert_allclose(each.predict(x)[:, 3], Emulator(**PLAIN).fit(x, y[:, 3]).predict(x), atol=1e-6)


@pytest.mark.parametrize("components", [2, None])
def test_error_bars_are_honest_overall_with_and_without_discarded_components(components):
    (x, y), emulator = runs(500, 1), Emulator(components=components).fit(*runs(120, 0))
    mean, sd = emulator.predict(x, True)
    assert 0.92 < np.mean(np.abs(mean - y) < 1.96 * sd) < 0.98
    assert np.std((mean - y) / sd) == pytest.approx(1, abs=0.1)
    assert components or (np.std(mean - y, axis=0) < 1.4 * NOISE).all()


def test_it_takes_logarithms_where_they_help_and_only_of_positive_outputs():
    x, y = runs(80, 0)
    steep = np.column_stack([np.exp(5 * y), y[:, 4]])
    assert Emulator().fit(x, steep).predictor_.components.transform.names.tolist() == ["log"] * 5 + ["none"]
    linear = np.random.default_rng(0).normal(0.1 + x @ np.triu(np.ones((3, 3))), 0.003)
    assert Emulator().fit(x, linear).choice_["transformed"] == 0


def test_noisy_outputs_do_not_spoil_precise_ones():
    rng, (x, y), (new, truth) = np.random.default_rng(0), runs(100, 0), runs(200, 1)
    mixed = np.hstack([y, rng.normal(size=(100, 40))])
    misses = [np.std(e.fit(x, mixed).predict(new)[:, :5] - truth) for e in (Emulator(), Emulator(**PLAIN))]
    assert misses[0] < 1.6 * NOISE < 0.5 * misses[1]


def ratio(x):
    return np.column_stack([x[:, 0] / (0.2 + x[:, 1]), x[:, 2]])


def test_derived_inputs_are_chosen_where_they_help():
    x, y = runs(60, 0)
    through_ratio = np.sin(2 * ratio(x)).cumsum(axis=1)
    assert [Emulator(inputs=[None, ratio]).fit(x, each).choice_["inputs"] for each in (y, through_ratio)] == [
        0,
        1,
    ]


def test_executor_dataset_and_pickle_change_no_bit():
    (x, y), new = runs(40, 0), runs(300, 1)[0]
    serial = Emulator().fit(x, y, errors=0 * y + NOISE)
    with ThreadPoolExecutor(2) as executor:
        parallel = Emulator().fit(x, y, errors=0 * y + NOISE, executor=executor)
    dataset = serial.predictor_.to_dataset(parameters="abc", observables="vwxyz")
    assert isinstance(dataset, xr.Dataset)
    stored = Emulator.from_predictor(Predictor.from_dataset(dataset))
    for other in (parallel, stored, pickle.loads(pickle.dumps(serial))):
        np.testing.assert_array_equal(other.predict(new, True), serial.predict(new, True))


@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_estimator():
    check_estimator(Emulator(scaling="spread"))
    assert cross_val_score(Emulator(), *runs(60, 0), cv=2).min() > 0.95


def test_constant_and_duplicate_columns_repeated_runs_and_large_units():
    x, y = runs(40, 0)
    x = np.tile(np.column_stack([1e6 + 1e3 * x, np.full(40, 7.0)]), (2, 1))
    y = np.tile(np.column_stack([y[:, 0], 1e9 * y[:, 0], np.full(40, 0.1), np.zeros(40)]), (2, 1))
    emulator = Emulator(components=4).fit(x, y, errors=np.full_like(y, np.nan))
    assert len(emulator.predictor_.processes) == 1
    np.testing.assert_allclose(emulator.predict(x) / [1, 1e9, 1, 1], y / [1, 1e9, 1, 1], atol=0.06)
    with pytest.raises(ValueError, match="nothing to emulate"):
        Emulator().fit(x, y[:, 2:])
    with pytest.raises(ValueError, match="needs the runs' errors"):
        Emulator(scaling="noise").fit(x, y)


def test_leave_one_out_is_close_to_new_runs_with_many_more_outputs_than_runs():
    rng = np.random.default_rng(0)
    x, slopes = rng.random((530, 3)), rng.normal(size=(3, 200))
    y = rng.normal(x @ slopes, 0.1)
    ours = Emulator().fit(x[:30], y[:30]).predictor_
    misses = np.std(ours.leave_one_out(y[:30])[0] - y[:30]), np.std(ours.means(x[30:]) - y[30:])
    assert misses[0] == pytest.approx(misses[1], rel=0.1)
