"""The No-U-Turn sampler with multinomial trajectories (Betancourt, arXiv:1701.02434), on analytic gradients.

All chains of an ensemble build their trees in step, so that their gradients are matrix products.
"""

from functools import partial

import numpy as np

from littlebang.analysis.arrays import Array
from littlebang.analysis.ensemble import UNSCREENED, covariance_root, run_moves
from littlebang.analysis.stand_ins import TRIAL_POINTS, StandIn, stand_ins
from littlebang.analysis.target import Target, from_probit, in_probits, to_probit

_MOST_DOUBLINGS = 8
_DIVERGENT = 1000.0
"""A rise in energy that ends a trajectory."""
_ACCEPTANCE = 0.75
_TUNING_ROUNDS = 8


def _turns(total: Array, first: Array, last: Array) -> Array:
    """Whether stretches with these summed, first and last momenta double back."""
    return np.asarray((np.vecdot(total, first) <= 0) | (np.vecdot(total, last) <= 0))


class _Dynamics:
    """Motion in probits. A state, shape (chains, 3, D), is a position, a whitened momentum and a force."""

    def __init__(self, target: StandIn, factor: Array, rng: np.random.Generator) -> None:
        self._target, self._factor, self._rng = target, factor, rng

    def _force(self, probit: Array) -> tuple[Array, Array]:
        value, gradient = in_probits(self._target.gradient, probit)
        return value, gradient @ self._factor

    def _leapfrog(self, state: Array, steps: Array) -> tuple[Array, Array]:
        """The next states, and minus their energies."""
        momentum = state[:, 1] + 0.5 * steps * state[:, 2]
        position = state[:, 0] + steps * momentum @ self._factor.T
        density, force = self._force(position)
        momentum += 0.5 * steps * force
        return np.stack([position, momentum, force], axis=1), density - 0.5 * np.vecdot(momentum, momentum)

    def _branch(self, state: Array, steps: Array, level: Array, length: int) -> tuple[Array, ...]:
        """Go on from `state` by `length` steps. Weights are relative to `level`.

        Returns the last state, a drawn position, the branch's log weight, its summed momentum, its mean
        acceptance, and whether it is whole: free of turns and divergences.
        """
        count, size = state[:, 0].shape
        momenta, drawn = np.zeros((length, count, size)), state[:, 0].copy()
        weight, acceptance, whole = np.full(count, -np.inf), np.zeros((2, count)), np.ones(count, bool)
        for leaf in range(length):
            if not (live := np.flatnonzero(whole)).size:
                break
            state[live], own = self._leapfrog(state[live], steps[live])
            own = np.maximum(own - level[live], -_DIVERGENT)
            momenta[leaf, live], weight[live] = state[live, 1], np.logaddexp(weight[live], own)
            acceptance[:, live] += np.exp(np.minimum(own, 0)), np.ones(len(live))
            taken = live[own - weight[live] > -self._rng.exponential(size=len(live))]
            drawn[taken], whole[live] = state[taken, 0], own > -_DIVERGENT
            span = 2
            while (leaf + 1) % span == 0:
                stretch = momenta[leaf + 1 - span : leaf + 1]
                whole &= ~_turns(stretch.sum(axis=0), stretch[0], stretch[-1])
                span *= 2
        return state, drawn, weight, momenta.sum(axis=0), acceptance[0] / acceptance[1], whole

    def transition(self, cube: Array, step: float) -> tuple[Array, float]:
        """New points, and the mean acceptance along the last branches."""
        rng, position, count = self._rng, to_probit(cube), len(cube)
        total, (density, force) = rng.normal(size=cube.shape), self._force(position)
        level, ends = (
            density - 0.5 * np.vecdot(total, total),
            np.stack([np.stack([position, total, force], 1)] * 2),
        )
        steps, (weight, acceptance) = step * rng.uniform(0.7, 1.2, (count, 1)), np.zeros((2, count))
        live = np.arange(count)
        for depth in range(_MOST_DOUBLINGS):
            side = rng.integers(2, size=len(live))
            signed = (2 * side[:, None] - 1) * steps[live]
            ends[side, live], drawn, added, momentum, acceptance[live], whole = self._branch(
                ends[side, live], signed, level[live], 2**depth
            )
            taken = whole & (added - weight[live] > -rng.exponential(size=len(live)))
            position[live[taken]], weight[live] = drawn[taken], np.logaddexp(weight[live], added)
            total[live] += momentum
            if not (live := live[whole & ~_turns(total[live], ends[0, live, 1], ends[1, live, 1])]).size:
                break
        return from_probit(position), float(acceptance.mean())


def walk(target: Target, archive: Array, start: Array, stream: list[int], *, draws: int, thin: int) -> Array:
    """Advance independent chains. An `archive` of earlier draws gives the mass matrix.

    Most trajectories follow a stand-in, and the true density then decides on their ends, as in `ensemble`.
    """
    rng, trial, step = np.random.default_rng(stream), start[:TRIAL_POINTS, :-1], 0.3
    rough, factor = stand_ins(target, archive, rng)[0], covariance_root(to_probit(archive))
    for done in range(_TUNING_ROUNDS):
        acceptance = _Dynamics(rough, factor, rng).transition(trial, step)[1]
        step *= np.exp(3 * (acceptance - _ACCEPTANCE) / (1 + done / 4))

    def propose(followed: StandIn, cube: Array) -> tuple[Array, Array]:
        new = _Dynamics(followed, factor, rng).transition(cube, step)[0]
        return new, followed(cube) - followed(new)

    proposals = [(partial(propose, rough), 1 - UNSCREENED), (partial(propose, target), UNSCREENED)]
    return run_moves(target, start, proposals, rng, draws=draws, thin=thin)
