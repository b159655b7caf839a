"""Walkers that emcee advances: the default moves, and Metropolis.

A walk has shape (walkers, draws, D + 1): points of the cube, each followed by its log density.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from littlebang.analysis.arrays import Array
from littlebang.analysis.mixture import Mixture
from littlebang.analysis.stand_ins import TRIAL_POINTS, Quadratic, StandIn, stand_ins
from littlebang.analysis.target import Target

UNSCREENED = 0.1
"""The share of steps that do without a stand-in, in case it is poor."""
_FEWEST_STEPS, _MOST_STEPS = 12, 200
"""On a stand-in, for each step on the true density."""
_NESTED_STEPS = 50
_ARCHIVED_DRAWS = 1000

Proposal = Callable[[Array], tuple[Array, Array]]
"""From points to new ones and their log Hastings factors."""
Proposals = Sequence[tuple[Proposal, float]]
"""Each with its weight."""


def run_moves(
    target: Target,
    start: Array,
    proposals: Proposals,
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


def archived(cube: Array) -> Array:
    """Some of the draws, in random order."""
    return np.random.default_rng(0).permutation(cube)[:_ARCHIVED_DRAWS]


def covariance_root(points: Array) -> Array:
    covariance = np.atleast_2d(np.cov(points.T))
    return np.linalg.cholesky(covariance + np.diag(1e-12 * covariance.diagonal() + 1e-28))


@dataclass(frozen=True)
class Guide:
    """What the default moves know of earlier draws."""

    mixture: Mixture
    archive: Array

    @classmethod
    def fit(cls, cube: Array, most_components: int = 16) -> Self:
        return cls(Mixture.fit(cube, most_components), archived(cube))

    def _difference(self, points: Array, size: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Differential evolution from past draws (ter Braak and Vrugt, Stat. Comput. 18, 435)."""
        first, second = self.archive[rng.integers(len(self.archive), size=(2, len(points)))]
        steps = rng.normal(size, 0.01 * size, (len(points), 1)) * (first - second)
        return points + steps, np.zeros(len(points))

    def proposal(self, density: StandIn, trial: Array, rng: np.random.Generator) -> Proposal:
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
    propose: Proposal, rough: StandIn, steps: int, rng: np.random.Generator, points: Array
) -> tuple[Array, Array]:
    """Propose the end of a short walk on a stand-in.

    That walk is reversible, so the test with the true density keeps the chain exact (the surrogate transition
    method of Liu, Monte Carlo Strategies in Scientific Computing).
    """
    first = density = rough(points)
    for _ in range(steps):
        new, factors = propose(points)
        proposed = rough(new)
        accepted = proposed - density + factors > -rng.exponential(size=len(points))
        points, density = np.where(accepted[:, None], new, points), np.where(accepted, proposed, density)
    return points, first - density


def _with_screening(
    target: Target, cheaper: list[StandIn], propose: Proposal, rng: np.random.Generator
) -> Proposals:
    rough, steps = cheaper[0], _FEWEST_STEPS
    if isinstance(rough, Quadratic):
        steps = int(np.clip(target.likelihood.cost**0.5 / 50, _FEWEST_STEPS, _MOST_STEPS))

    def nested(points: Array) -> tuple[Array, Array]:
        plain = len(cheaper) == 1 or rng.random() < 0.5
        return propose(points) if plain else _screened(propose, cheaper[1], _NESTED_STEPS, rng, points)

    return [(partial(_screened, nested, rough, steps, rng), 1 - UNSCREENED), (propose, UNSCREENED)]


def default_proposals(target: Target, guide: Guide, start: Array, rng: np.random.Generator) -> Proposals:
    """The screened one comes first."""
    cheaper = stand_ins(target, guide.archive, rng)
    return _with_screening(target, cheaper, guide.proposal(cheaper[0], start[:TRIAL_POINTS, :-1], rng), rng)


def walk(target: Target, guide: Guide, start: Array, stream: list[int], *, draws: int, thin: int) -> Array:
    """The default sampler."""
    rng = np.random.default_rng(stream)
    return run_moves(target, start, default_proposals(target, guide, start, rng), rng, draws=draws, thin=thin)


def walk_at_random(
    target: Target, archive: Array, start: Array, stream: list[int], *, draws: int, thin: int
) -> Array:
    """Metropolis, with normal steps that are shaped like the `archive` of earlier draws."""
    rng, factor = np.random.default_rng(stream), 2.38 / np.sqrt(archive.shape[1]) * covariance_root(archive)

    def propose(points: Array) -> tuple[Array, Array]:
        sizes = rng.choice([1, 1 / 2, 1 / 2, 1 / 3, 1 / 8], (len(points), 1))
        return points + sizes * rng.normal(size=points.shape) @ factor.T, np.zeros(len(points))

    proposals = _with_screening(target, stand_ins(target, archive, rng), propose, rng)
    return run_moves(target, start, proposals, rng, draws=draws, thin=thin)
