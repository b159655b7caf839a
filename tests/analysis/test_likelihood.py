import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from littlebang.analysis.emulator import Emulator
from littlebang.analysis.likelihood import Likelihood, Prior
from littlebang.analysis.settings import Parameter


@pytest.fixture(scope="module")
def emulator():
    rng = np.random.default_rng(0)
    x = rng.random((30, 2))
    return Emulator(components=3).fit(x, np.sin(x @ rng.normal(0, 3, (2, 6))) + rng.normal(0, 0.05, (30, 6)))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.booleans(), min_size=6, max_size=6).filter(any), st.integers(0, 1000), st.floats(1e-3, 10))
def test_the_low_rank_form_equals_the_dense_formula(emulator, mask, seed, size):
    rng, rows = np.random.default_rng(seed), np.flatnonzero(mask)
    root = size * rng.normal(size=(len(rows), 9))
    values, points = rng.normal(size=len(rows)), rng.random((4, 2))
    kept, discarded = (basis[:, rows] for basis in emulator.bases())
    dense = [
        stats.multivariate_normal.logpdf(
            values, mean[rows], root @ root.T + discarded.T @ discarded + kept.T * variance @ kept
        )
        for mean, variance in zip(
            emulator.predict(points), emulator.predict_components(points)[1], strict=True
        )
    ]
    fast = Likelihood(emulator, values=values, covariance=root @ root.T, rows=rows)(points)
    np.testing.assert_allclose(fast, dense, rtol=1e-8)


def test_priors_are_cut_off_at_their_ranges():
    prior = Prior([Parameter(min=-1, max=3), Parameter(min=0, max=1, prior="normal", mean=0.2, sd=0.3)])
    exact = [stats.uniform(-1, 4), stats.truncnorm(-0.2 / 0.3, 0.8 / 0.3, 0.2, 0.3)]
    draws = prior.sample(4000, np.random.default_rng(0))
    for column, distribution in zip(draws.T, exact, strict=True):
        assert stats.kstest(column, distribution.cdf).pvalue > 0.01
    assert np.ptp(prior.log_density(draws) - exact[1].logpdf(draws[:, 1])) < 1e-12
    assert np.isneginf(prior.log_density(np.array([[3.1, 0.5], [0, -0.1]]))).all()
