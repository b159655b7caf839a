"""Posterior sampling with independent emcee ensembles and differential-evolution moves.

The ensembles advance in rounds, and the stopping rule is applied between rounds. Their number, their random
streams and the lengths of the rounds are the same on any executor, and so are the draws.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import emcee
import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from littlebang.analysis.arrays import Array, Progress, map_on
from littlebang.analysis.diagnostics import effective_size, r_hat
from littlebang.analysis.likelihood import Prior

ENSEMBLES = 4
MAX_R_HAT = 1.01
EFFECTIVE_PER_WALKER = 15
"""Shorter walks than this many autocorrelation times give no reliable estimate of that time."""

_FIRST_ROUND = 600
_LONGEST_PIECE = 1200
"""Steps. An interruption costs one piece."""
_MOST_DRAWS_PER_WALKER = 400
_ANNEALED_PER_WALKER = 4
_STEPS_PER_TEMPERATURE = 12

LogLikelihood = Callable[[Array], Array]


@dataclass(frozen=True)
class Samples:
    """Equally weighted draws, shape (ensembles, draws, D), walker after walker; diagnostics, shape (D,)."""

    draws: Array
    ess: Array
    r_hat: Array
    steps: int
    converged: bool


@dataclass(frozen=True)
class _Target:
    prior: Prior
    likelihood: LogLikelihood
    power: float = 1.0

    def __call__(self, points: Array) -> Array:
        density = self.prior.log_density(points)
        inside = np.isfinite(density)
        if inside.any():
            density[inside] += self.power * self.likelihood(points[inside])
        return density


def _walk(target: _Target, start: Array, stream: list[int], *, draws: int, thin: int) -> Array:
    """Advance one ensemble by `draws * thin` steps. Returns shape (walkers, draws, D)."""
    walkers, dimensions = start.shape
    usual = 2.38 / np.sqrt(2 * dimensions)
    # Short steps follow curved ridges. Steps of a whole difference between walkers jump between modes.
    scales = [(usual, 0.65), (usual / 3, 0.25), (1.0, 0.1)]
    moves = [(emcee.moves.DEMove(gamma0=scale, sigma=0.01), weight) for scale, weight in scales]
    sampler = emcee.EnsembleSampler(walkers, dimensions, target, moves=moves, vectorize=True)
    state = emcee.State(start, random_state=np.random.RandomState(np.random.MT19937(stream)).get_state())
    sampler.run_mcmc(state, draws, thin_by=thin, skip_initial_state_check=True)
    return sampler.get_chain().swapaxes(0, 1)


def _weight_surplus(rise: float, log_likelihood: Array) -> float:
    """The effective share of a population reweighted by likelihood^rise, less one half."""
    return float(1 / (softmax(rise * log_likelihood) ** 2).sum() / len(log_likelihood) - 0.5)


def _anneal(target: _Target, walkers: int, stream: list[int]) -> Array:
    """Starting points, from a population carried from the prior to the posterior by sequential Monte Carlo.

    Walkers started in the prior get stuck far from a narrow posterior, and ones started at a peak miss the
    other peaks.
    """
    rng = np.random.default_rng(stream)
    points = target.prior.sample(_ANNEALED_PER_WALKER * walkers, rng)
    power = 0.0
    while power < 1:
        log_likelihood = target.likelihood(points)
        rise = 1 - power
        if _weight_surplus(rise, log_likelihood) < 0:
            rise = brentq(
                _weight_surplus, 0, rise, args=(log_likelihood,), xtol=1e-300, rtol=1e-3, disp=False
            )
        power = min(power + rise, 1.0)
        points = rng.choice(points, len(points), p=softmax(rise * log_likelihood))
        tempered = _Target(target.prior, target.likelihood, power)
        points = _walk(tempered, points, [int(rng.integers(2**63))], draws=1, thin=_STEPS_PER_TEMPERATURE)[
            :, 0
        ]
    return points[:walkers]


def _diagnose(walks: Array) -> tuple[float, float]:
    """Effective size and R-hat of one parameter's draws, of shape (ensembles, walkers, draws).

    The walkers of an ensemble depend on each other, so R-hat compares whole ensembles: once split into early
    and late draws, which shows drift, and once into two sets of walkers, which shows walkers that do not mix.
    """
    by_walker, by_time = walks.reshape(ENSEMBLES, -1), walks.swapaxes(1, 2).reshape(ENSEMBLES, -1)
    return effective_size(walks.reshape(-1, walks.shape[2])), max(r_hat(by_walker), r_hat(by_time))


def sample_posterior(
    prior: Prior,
    likelihood: LogLikelihood,
    *,
    seed: int,
    effective_samples: int,
    max_steps: int,
    executor: Executor | None = None,
    progress: Progress = lambda done, total: None,
) -> Samples:
    """Sample until each parameter has `effective_samples` and R-hat < `MAX_R_HAT`, or to `max_steps`."""
    target, walkers = _Target(prior, likelihood), max(32, 4 * len(prior.low))
    wanted = max(effective_samples, EFFECTIVE_PER_WALKER * ENSEMBLES * walkers)
    most_draws = max(_MOST_DRAWS_PER_WALKER, 8 * wanted // (ENSEMBLES * walkers))
    progress(0, wanted)

    def streams(step: int) -> list[list[int]]:
        return [[seed, 3, ensemble, step] for ensemble in range(ENSEMBLES)]

    starts = list(map_on(executor, partial(_anneal, target, walkers), streams(0)))
    walks = np.empty((ENSEMBLES, walkers, 0, len(prior.low)))
    steps, thin, goal = 0, 1 if max_steps < _FIRST_ROUND else 4, min(_FIRST_ROUND, max_steps)
    while True:
        while steps < goal:
            draws = max(min(-((steps - goal) // thin), _LONGEST_PIECE // thin), 1)
            walk = partial(_walk, target, draws=draws, thin=thin)
            new = list(map_on(executor, walk, starts, streams(steps + 1)))
            starts, steps = [piece[:, -1] for piece in new], steps + draws * thin
            walks = np.concatenate([walks, new], axis=2)
        if walks.shape[2] > most_draws:
            walks, thin = walks[:, :, (walks.shape[2] - 1) % 2 :: 2], 2 * thin

        kept = walks[:, :, walks.shape[2] // 4 :]
        ess, r_hats = np.transpose([_diagnose(draws) for draws in np.moveaxis(kept, 3, 0)])
        converged = bool(ess.min() >= wanted and r_hats.max() < MAX_R_HAT)
        progress(wanted if converged else min(int(ess.min()), wanted - 1), wanted)
        if converged or steps >= max_steps:
            return Samples(kept.reshape(ENSEMBLES, -1, len(ess)), ess, r_hats, steps, converged)
        goal = min(int(steps * np.clip(1.1 * wanted / max(ess.min(), 1), 1.2, 2)), max_steps)
