"""Walkers that emcee advances: the default moves, plain Metropolis, and the annealing that starts them.

A walk has shape (walkers, draws, D + 1): points of the cube, each followed by its log density.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from littlebang.analysis.arrays import Array
from littlebang.analysis.mixture import Mixture
from littlebang.analysis.target import Target

UNSCREENED = 0.1
"""The share of steps that do without the rough density, in case it is poor."""
TRIAL_POINTS = 64
_ROUGH_STEPS = 12
_ARCHIVED_DRAWS = 1000

Proposal = Callable[[Array], tuple[Array, Array]]
"""From points to new ones and their log Hastings factors."""


def run_moves(
    target: Target,
    start: Array,
    proposals: Sequence[tuple[Proposal, float]],
    rng: np.random.Generator,
    *,
    draws: int = 1,
    thin: int = 1,
) -> Array:
    """Advance the walkers by `draws * thin` steps, each by a proposal that is picked by its weight."""
    import emcee

    def move(propose: Proposal) -> emcee.moves.MHMove:
        return emcee.moves.MHMove(lambda points, _: propose(points))

    moves = [(move(propose), weight) for propose, weight in proposals]
    sampler = emcee.EnsembleSampler(len(start), target.prior.size, target, moves=moves, vectorize=True)
    random = np.random.RandomState(rng.integers(2**32)).get_state()
    state = emcee.State(start[:, :-1], log_prob=start[:, -1], random_state=random)
    sampler.run_mcmc(state, draws, thin_by=thin, skip_initial_state_check=True)
    return np.dstack([sampler.get_chain(), sampler.get_log_prob()]).swapaxes(0, 1)


@dataclass(frozen=True)
class Guide:
    """What the default moves know of earlier draws."""

    mixture: Mixture
    archive: Array

    @classmethod
    def fit(cls, cube: Array, most_components: int = 16) -> Self:
        archive = np.random.default_rng(0).permutation(cube)[:_ARCHIVED_DRAWS]
        return cls(Mixture.fit(cube, most_components), archive)

    def _difference(self, points: Array, size: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Differential evolution from past draws (ter Braak and Vrugt, Stat. Comput. 18, 435)."""
        first, second = self.archive[rng.integers(len(self.archive), size=(2, len(points)))]
        steps = rng.normal(size, 0.01 * size, (len(points), 1)) * (first - second)
        return points + steps, np.zeros(len(points))

    def proposal(self, density: Target, trial: Array, rng: np.random.Generator) -> Proposal:
        """A random choice among several kinds, each the more likely the further it moves the trial points."""
        # The first two jump between modes, and the short steps follow curved ridges.
        usual, step, difference = 2.38 / np.sqrt(2 * trial.shape[1]), self.mixture.step, self._difference
        kinds = [(step, 1.0), (difference, 1.0), (step, 0.75), (step, 0.5), (step, 0.25)]
        kinds += [(difference, usual / shorter) for shorter in (1, 3, 10)]
        before, spread, moved = density(trial), self.archive.std(axis=0) + 1e-14, []
        for propose, size in kinds:
            new, factors = propose(trial, size, rng)
            chance = np.exp(np.minimum(density(new) - before + factors, 0))
            moved.append(chance @ (((new - trial) / spread) ** 2).sum(axis=1))
        merit = (np.array(moved) / (max(moved) + 1e-300)) ** 2 + 1e-9
        least = np.array([0.2, 0.04] + [0.02] * (len(kinds) - 2))
        ends = np.cumsum(least + (1 - least.sum()) * merit / merit.sum())[:-1]

        def any_kind(points: Array) -> tuple[Array, Array]:
            propose, size = kinds[np.searchsorted(ends, rng.random())]
            return propose(points, size, rng)

        return any_kind


def _screened(
    propose: Proposal, rough: Target, rng: np.random.Generator, points: Array
) -> tuple[Array, Array]:
    """Propose the end of a short walk on the rough density.

    That walk is reversible, so the test with the true density keeps the chain exact (the surrogate transition
    method of Liu, Monte Carlo Strategies in Scientific Computing).
    """
    first = density = rough(points)
    for _ in range(_ROUGH_STEPS):
        new, factors = propose(points)
        proposed = rough(new)
        accepted = proposed - density + factors > -rng.exponential(size=len(points))
        points, density = np.where(accepted[:, None], new, points), np.where(accepted, proposed, density)
    return points, first - density


def _proposals(
    target: Target, guide: Guide, start: Array, rng: np.random.Generator
) -> list[tuple[Proposal, float]]:
    rough = target.rough(trial := start[:TRIAL_POINTS, :-1])
    propose = guide.proposal(rough, trial, rng)
    return [(partial(_screened, propose, rough, rng), 1 - UNSCREENED), (propose, UNSCREENED)]


def walk(target: Target, guide: Guide, start: Array, stream: list[int], *, draws: int, thin: int) -> Array:
    """The default sampler."""
    rng = np.random.default_rng(stream)
    return run_moves(target, start, _proposals(target, guide, start, rng), rng, draws=draws, thin=thin)


def walk_at_random(
    target: Target, factor: Array, start: Array, stream: list[int], *, draws: int, thin: int
) -> Array:
    """Metropolis with normal steps. `factor` is the root of the posterior's covariance."""
    rng, usual = np.random.default_rng(stream), 2.38 / np.sqrt(len(factor))

    def propose(size: float, points: Array) -> tuple[Array, Array]:
        return points + size * rng.normal(size=points.shape) @ factor.T, np.zeros(len(points))

    proposals = [(partial(propose, usual / shorter), weight) for shorter, weight in ((1, 2), (2, 2), (8, 1))]
    return run_moves(target, start, proposals, rng, draws=draws, thin=thin)


def resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Rising indices, each as often as its weight calls for, to within one."""
    return np.searchsorted(weights.cumsum()[:-1] / weights.sum(), (rng.random() + np.arange(count)) / count)


def _weight_surplus(rise: float, density: Array) -> float:
    """The effective share of a population that is reweighted by exp(rise density), less one half."""
    return float(1 / (softmax(rise * density) ** 2).sum() / len(density) - 0.5)


def anneal(target: Target, count: int, stream: list[int]) -> Array:
    """Walkers, shape (count, D + 1), that sequential Monte Carlo carries from the prior to the posterior.

    Walkers started in the prior get stuck far from a narrow posterior, and ones started at a peak miss the
    other peaks.
    """
    rng, power = np.random.default_rng(stream), 0.0
    points = rng.random((count, target.prior.size))
    density = target(points).clip(min=-1e200)
    while power < 1:
        rise = 1 - power
        if _weight_surplus(rise, density) < 0:
            rise = np.exp(
                brentq(lambda ln, d: _weight_surplus(np.exp(ln), d), -600, np.log(rise), (density,))
            )
        power = min(power + rise, 1.0)
        chosen = rng.permutation(resample(softmax(rise * density), count, rng))
        tempered, start = replace(target, power=power), np.column_stack([points, power * density])[chosen]
        screened = _proposals(tempered, Guide.fit(start[:, :-1], 3), start, rng)[:1]
        end = run_moves(tempered, start, screened, rng)[:, 0]
        points, density = end[:, :-1], end[:, -1] / power
    return np.column_stack([points, density])
