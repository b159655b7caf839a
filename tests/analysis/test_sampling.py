from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from scipy import signal, stats

from littlebang.analysis.calibration import calibrate
from littlebang.analysis.diagnostics import effective_size, r_hat
from littlebang.analysis.emulator import Emulator
from littlebang.analysis.likelihood import Prior
from littlebang.analysis.sampling import sample_posterior
from littlebang.analysis.settings import CalibrationSettings, Parameter

SQUARE = Prior([Parameter(min=0, max=1)] * 2)


def sample(likelihood, **options):
    return sample_posterior(
        SQUARE, likelihood, **{"seed": 1, "effective_samples": 3000, "max_steps": 20_000} | options
    )


def at_the_edge(x):
    return -0.5 * ((x[:, 0] / 0.1) ** 2 + ((x[:, 1] - 0.3) / 1e-5) ** 2)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_diagnostics_agree_with_arviz_and_with_an_autoregressive_process():
    import arviz

    draws = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(8, 20_000)))
    assert effective_size(draws) == pytest.approx(draws.size * 0.2 / 1.8, rel=0.1)
    for chains in (draws, draws + 0.1 * np.arange(8)[:, None], draws * np.arange(1, 9)[:, None]):
        dataset = xr.Dataset({"x": (("chain", "draw"), chains)})
        assert r_hat(chains) == pytest.approx(float(arviz.rhat(dataset)["x"]), rel=1e-6)
        assert effective_size(chains) == pytest.approx(float(arviz.ess(dataset)["x"]), rel=0.02)


def test_a_narrow_posterior_against_the_edge_of_the_prior():
    samples = sample(at_the_edge)
    assert samples.converged
    assert samples.ess.min() >= 3000
    assert samples.r_hat.max() < 1.01
    for draws, exact in zip(samples.draws.T, [stats.halfnorm(0, 0.1), stats.norm(0.3, 1e-5)], strict=True):
        assert stats.kstest(draws.ravel(), exact.cdf).statistic < 1.63 / 3000**0.5  # the 1% level


def test_separate_modes_get_their_weights():
    def two_peaks(x):
        first, second = (-0.5 * (((x - centre) / 0.02) ** 2).sum(axis=1) for centre in (0.2, 0.8))
        return np.logaddexp(np.log(0.3) + first, np.log(0.7) + second)

    samples = sample(two_peaks, effective_samples=100)
    assert samples.converged
    assert (samples.draws[..., 0] < 0.5).mean() == pytest.approx(0.3, abs=0.03)


def test_a_short_run_is_unconverged_and_the_same_on_any_executor():
    serial = sample(at_the_edge, max_steps=40)
    with ThreadPoolExecutor(3) as executor:
        np.testing.assert_array_equal(
            sample(at_the_edge, max_steps=40, executor=executor).draws, serial.draws
        )
    assert (serial.converged, serial.steps) == (False, 40)


def test_a_linear_model_gives_the_closed_form_posterior():
    rng = np.random.default_rng(0)
    slopes = np.array([[1, 0.8], [1, 1.2], [0.3, -0.1], [5, 0]])
    x = rng.uniform(-2, 2, (40, 2))
    parameters = {
        "a": Parameter(min=-2, max=2),
        "b": Parameter(min=-2, max=2, prior="normal", mean=0.4, sd=0.3),
    }
    values, covariance = np.array([0.3, 0.1, 0.2, 99]), 0.04 * (0.5 * np.eye(4) + 0.5)
    tree = calibrate(
        Emulator().fit(x, x @ slopes.T),
        parameters,
        CalibrationSettings(effective_samples=4000, error_scale=0.5),
        values=xr.DataArray(values, coords={"observable": list("wxyz")}),
        covariance=covariance,
        used=np.array([True, True, True, False]),
        seed=1,
    )
    weighted = slopes[:3].T @ np.linalg.inv(0.25 * covariance[:3, :3])
    spread = np.linalg.inv(weighted @ slopes[:3] + np.diag([0, 0.3**-2]))
    mean = spread @ (weighted @ values[:3] + [0, 0.4 / 0.3**2])
    draws = np.array([tree["posterior"][name].values.ravel() for name in parameters])
    sd = np.sqrt(spread.diagonal())
    np.testing.assert_allclose((draws.mean(axis=1) - mean) / sd, 0, atol=0.05)
    np.testing.assert_allclose(np.cov(draws), spread, rtol=0.07)
    np.testing.assert_allclose((tree["summary"]["q95"] - mean) / sd, 1.645, atol=0.1)
    np.testing.assert_allclose(tree["predictions"]["pull"][:3], (slopes @ mean - values)[:3] / 0.1, atol=0.1)
