from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from scipy import signal, special, stats

from littlebang.analysis.diagnostics import effective_size, r_hat
from littlebang.analysis.evidence import bridge_evidence, highest_point
from littlebang.analysis.priors import Prior
from littlebang.analysis.sampling import Sampling
from littlebang.analysis.settings import Parameter
from littlebang.analysis.target import Target

SAMPLERS = ["emcee", "metropolis", "nuts", "pocomc"]
UNIT = Parameter(min=0, max=1)


class Normals:
    """A normalised sum of normal densities, each given as (weight, mean, covariance)."""

    cost = 0

    def __init__(self, *parts, blur=1.0):
        self.parts, self.blur = parts, blur
        self._terms = [
            (w, np.array(m), np.linalg.inv(c), np.linalg.slogdet(2 * np.pi * c)[1]) for w, m, c in parts
        ]

    def gradient(self, x):
        slopes = np.array([(mean - x) @ precision for _, mean, precision, _ in self._terms])
        logs = [
            np.log(w) + 0.5 * (np.vecdot(s, x - m) - det)
            for s, (w, m, _, det) in zip(slopes, self._terms, strict=True)
        ]
        return np.logaddexp.reduce(logs), (special.softmax(logs, axis=0)[..., None] * slopes).sum(axis=0)

    def __call__(self, x):
        return self.gradient(x)[0]

    def residuals(self, x):
        return self(x), np.zeros((len(x), 1))

    def rough(self, x):
        return Normals(*((weight, mean, self.blur * covariance) for weight, mean, covariance in self.parts))


def sample(likelihood, sampler="emcee", **options):
    if sampler == "pocomc":
        pytest.importorskip("pocomc", reason="the extra pocomc is not installed")
    target = Target(Prior([UNIT] * len(likelihood.parts[0][1])), likelihood)
    options = {"stream": (1,), "effective_samples": 2000, "max_steps": 20_000} | options
    return target, Sampling(target=target, **options).run(sampler)


def check(target, samples, marginals, log_evidence):
    assert samples.converged
    assert samples.ess.min() >= 2000
    assert samples.r_hat.max() < 1.01
    for draws, cdf in zip(samples.cube.T, marginals, strict=True):
        assert stats.kstest(draws.ravel(), cdf).statistic < 1.95 / 2000**0.5  # the 0.1% level
    found, error = bridge_evidence(target, samples.walks, np.random.default_rng(0))
    assert abs(found - log_evidence) < 3.3 * error < 0.15


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_diagnostics_agree_with_arviz_and_with_an_autoregressive_process():
    import arviz

    draws = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(8, 20_000)))
    assert effective_size(draws) == pytest.approx(draws.size * 0.2 / 1.8, rel=0.1)
    for chains in (draws, draws + 0.1 * np.arange(8)[:, None], draws * np.arange(1, 9)[:, None]):
        dataset = xr.Dataset({"x": (("chain", "draw"), chains)})
        assert r_hat(chains) == pytest.approx(float(arviz.rhat(dataset)["x"]), rel=1e-6)
        assert effective_size(chains) == pytest.approx(float(arviz.ess(dataset)["x"]), rel=0.02)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_correlated_posterior_against_the_edge_of_the_prior_with_a_poor_stand_in(sampler):
    sd, mean = np.array([0.1, 0.05, 1e-3]), [0, 0.4, 0.7]
    covariance = np.array([[1, 0, 0], [0, 1, 0.95], [0, 0.95, 1]]) * np.outer(sd, sd)
    target, samples = sample(Normals((1, mean, covariance), blur=1.6), sampler)
    marginals = [stats.halfnorm(0, 0.1).cdf, stats.norm(0.4, 0.05).cdf, stats.norm(0.7, 1e-3).cdf]
    check(target, samples, marginals, np.log(0.5))
    assert np.corrcoef(np.concatenate(samples.cube).T)[1, 2] == pytest.approx(0.95, abs=0.007)
    np.testing.assert_allclose((highest_point(target, samples.walks) - mean) / sd, 0, atol=0.01)


@pytest.mark.parametrize(("sampler", "size"), [("emcee", 2), ("emcee", 8), ("pocomc", 2)])
def test_separate_modes_of_different_widths_get_their_weights(sampler, size):
    modes = [(0.2, 0.2, 0.015), (0.8, 0.75, 0.025)]
    target, samples = sample(Normals(*((w, [m] * size, sd**2 * np.eye(size)) for w, m, sd in modes)), sampler)
    check(target, samples, [lambda x: sum(w * stats.norm.cdf(x, m, sd) for w, m, sd in modes)] * size, 0.0)


def test_nested_stand_ins_of_a_costly_likelihood_keep_the_draws_exact():
    modes = [(0.3, 0.4, 0.03), (0.7, 0.6, 0.05)]
    likelihood = Normals(*((w, [m] * 2, sd**2 * np.eye(2)) for w, m, sd in modes), blur=1.3)
    likelihood.cost = 1e9
    check(*sample(likelihood), [lambda x: sum(w * stats.norm.cdf(x, m, sd) for w, m, sd in modes)] * 2, 0.0)


def test_a_needle_and_a_thin_ridge_across_the_whole_prior():
    along, across = np.array([1, 1, 0]) / 2**0.5, np.array([1, -1, 0]) / 2**0.5
    covariance = 100**2 * np.outer(along, along) + 1e-8 * np.outer(across, across) + np.diag([0, 0, 1e-10])
    target, samples = sample(Normals((1, [0.5, 0.5, 0.3], covariance)))
    marginals = [stats.uniform.cdf, stats.uniform.cdf, stats.norm(0.3, 1e-5).cdf]
    check(target, samples, marginals, np.log(2**0.5 * stats.norm.pdf(0, 0, 100)))


@pytest.mark.parametrize("sampler", SAMPLERS[:3])
def test_a_short_run_is_unconverged_and_the_same_on_any_executor(sampler):
    likelihood, options = Normals((1, [0.5], np.eye(1) * 0.01)), {"max_steps": 20, "effective_samples": 10**5}
    serial = sample(likelihood, sampler, **options)[1]
    with ThreadPoolExecutor(3) as executor:
        np.testing.assert_array_equal(
            sample(likelihood, sampler, **options, executor=executor)[1].walks, serial.walks
        )
    assert (serial.converged, serial.steps) == (False, 20)
