"""Sampling a posterior until it has converged, with any of the samplers.

Independent ensembles advance in rounds, and proposals and the stopping rule are renewed between rounds. Their
number, their random streams and the lengths of the rounds are the same on any executor, and so are the draws.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from littlebang.analysis import ensemble, nuts, preconditioned
from littlebang.analysis.annealing import populate
from littlebang.analysis.arrays import Array, Progress, map_on
from littlebang.analysis.diagnostics import effective_size, r_hat
from littlebang.analysis.target import COSTLY, ENSEMBLES, Target

MAX_R_HAT = 1.01
EFFECTIVE_PER_WALKER = 15
"""Shorter walks than this many autocorrelation times give no reliable estimate of that time."""
FEWEST_EFFECTIVE = 400
"""With fewer, R-hat says little."""

_FEWEST_WALKERS, _MOST_WALKERS = 32, 192
_MOST_DRAWS_PER_EFFECTIVE = 12
_SEARCH, _BRIEF_SEARCH = (512, 12), (192, 4)
"""Annealed particles and climbs to a peak, per ensemble. A costly likelihood gets the brief search."""


@dataclass(frozen=True)
class Samples:
    """Equally weighted `walks`, shape (ensembles, walkers, draws, D + 1), and diagnostics of shape (D,)."""

    walks: Array
    ess: Array
    r_hat: Array
    steps: int
    converged: bool

    @property
    def cube(self) -> Array:
        """Shape (ensembles, draws, D), walker after walker."""
        return self.walks[..., :-1].reshape(ENSEMBLES, -1, len(self.ess))


@dataclass(frozen=True)
class _Chains:
    """A Markov chain method. `tune` turns draws into what its `walk` takes besides the target."""

    tune: Callable[[Array], Any]
    walk: Callable[..., Array]
    first_round: int
    longest_piece: int
    """Steps. An interruption costs one piece."""


_CHAINS = {
    "emcee": _Chains(ensemble.Guide.fit, ensemble.walk, 24, 150),
    "metropolis": _Chains(ensemble.archived, ensemble.walk_at_random, 60, 400),
    "nuts": _Chains(ensemble.archived, nuts.walk, 16, 60),
}
_CHAINS["pocomc"] = _CHAINS["emcee"]
"""Its particles are correlated to an unknown degree, so chains go on from them until they pass the tests."""


def _diagnose(walks: Array) -> tuple[float, float]:
    """Effective size and R-hat of one parameter's draws, of shape (ensembles, walkers, draws).

    Single walkers are short, so R-hat compares whole ensembles: once split into early and late draws, which
    shows drift, and once into two sets of walkers, which shows walkers that do not mix.
    """
    by_walker, by_time = walks.reshape(ENSEMBLES, -1), walks.swapaxes(1, 2).reshape(ENSEMBLES, -1)
    return effective_size(walks.reshape(-1, walks.shape[2])), max(r_hat(by_walker), r_hat(by_time))


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """It ends once each parameter has `effective_samples` and R-hat < `MAX_R_HAT`, or at `max_steps`."""

    target: Target
    stream: tuple[int, ...]
    effective_samples: int
    max_steps: int
    executor: Executor | None = None
    quick: bool = False
    """For one of many tests: search briefly, and trust walks a third as long."""

    def _each(self, step: int, function: Callable[..., Array], *items: Any) -> list[Array]:
        streams = [[*self.stream, number, step] for number in range(ENSEMBLES)]
        return list(map_on(self.executor, function, *items, streams))

    def _wanted(self, walkers: int) -> int:
        reliable = EFFECTIVE_PER_WALKER * ENSEMBLES * walkers // (3 if self.quick else 1)
        return max(self.effective_samples, FEWEST_EFFECTIVE, reliable)

    def _judge(self, walks: Array, steps: int) -> Samples:
        ess, r_hats = np.transpose([_diagnose(draws) for draws in np.moveaxis(walks, 3, 0)[:-1]])
        converged = bool(ess.min() >= self._wanted(walks.shape[1]) and r_hats.max() < MAX_R_HAT)
        return Samples(walks, ess, r_hats, steps, converged)

    def _next_goal(self, samples: Samples) -> int:
        lack = self._wanted(samples.walks.shape[1]) / max(samples.ess.min(), 1)
        growth = np.clip(1.08 * lack, 1.15 if lack > 1 else 1.5, 2.5)
        return min(int(samples.steps * growth), self.max_steps)

    def _populations(self, sampler: str) -> list[Array]:
        """Where each ensemble starts."""
        target = self.target
        if sampler == "pocomc":
            return self._each(0, partial(preconditioned.populate, target))
        particles, climbs = _BRIEF_SEARCH if self.quick or target.likelihood.cost > COSTLY else _SEARCH
        return self._each(0, partial(populate, target, max(particles, 6 * target.prior.size), climbs))

    def _rounds(self, method: _Chains, populations: list[Array]) -> Iterator[Samples]:
        target, size = self.target, self.target.prior.size
        walkers = self.effective_samples // (EFFECTIVE_PER_WALKER * ENSEMBLES)
        walkers = max(min(walkers, _MOST_WALKERS), _FEWEST_WALKERS)
        most_draws = _MOST_DRAWS_PER_EFFECTIVE * self._wanted(walkers) // (ENSEMBLES * walkers)
        starts, seen = [population[:walkers] for population in populations], np.concatenate(populations)
        walks = np.empty((ENSEMBLES, walkers, 0, size + 1))
        steps, thin, goal = 0, 1, min(method.first_round, self.max_steps)
        while True:
            tuning = method.tune(seen[:, :-1])
            while steps < goal:
                draws = max(min(-((steps - goal) // thin), method.longest_piece // thin), 1)
                new = self._each(
                    steps + 1, partial(method.walk, target, tuning, draws=draws, thin=thin), starts
                )
                starts, steps = [piece[:, -1] for piece in new], steps + draws * thin
                walks = np.concatenate([walks, new], axis=2)
            while walks.shape[2] > most_draws:
                walks, thin = walks[:, :, (walks.shape[2] - 1) % 2 :: 2], 2 * thin
            samples = self._judge(walks[:, :, walks.shape[2] // 5 :], steps)
            yield samples
            seen, goal = samples.walks.reshape(-1, size + 1), self._next_goal(samples)

    def run(self, sampler: str = "emcee", progress: Progress = lambda done, total: None) -> Samples:
        wanted = self._wanted(1)
        progress(0, wanted)
        for samples in self._rounds(_CHAINS[sampler], self._populations(sampler)):
            progress(wanted if samples.converged else min(int(samples.ess.min()), wanted - 1), wanted)
            if samples.converged or samples.steps >= self.max_steps:
                break
        return samples
