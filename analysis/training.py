"""Training an emulator by one recipe, and the choice among recipes by leave-one-out cross-validation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from littlebang.analysis.arrays import Array, map_on
from littlebang.analysis.components import Components, varies
from littlebang.analysis.hyperparameters import Family, optimism, some_runs
from littlebang.analysis.predictor import Derivation, Inputs, Predictor
from littlebang.analysis.processes import Processes, train
from littlebang.analysis.transforms import Transform

Count = int | float | None
"""So many components, or enough for that share of the variance, or as many as are worth having."""

MOST_FACTOR_BYTES = 32e9
_RUNS_FOR_CHOICE, _RUNS_FOR_MISSES = 250, 500
_COMPONENTS_FOR_CHOICE = 10
_MORE_COMPONENTS = 5
_NEGLIGIBLE = 0.03
"""The last components are dropped if they explain less than this share of the others' squared error."""
_WELL_PREDICTED = 0.4
"""A component with less than this share unexplained constrains the parameters, even if it is small."""


@dataclass(frozen=True)
class Runs:
    design: Array
    outputs: Array
    errors: Array
    """Zero where none is stated."""

    def some(self, most: int) -> "Runs":
        rows = some_runs(len(self.design), most)
        return Runs(self.design[rows], self.outputs[rows], self.errors[rows])

    def noise(self, transform: Transform) -> Array:
        """The errors of the transformed outputs."""
        return self.errors / transform.slope(transform.forward(self.outputs))


@dataclass(frozen=True)
class Recipe:
    """What the choice is about."""

    derive: Derivation | None
    transform: Transform
    scaling: str
    scale: Array


def rough_misses(x: Array, t: Array) -> Array:
    """Each column's mean leave-one-out miss under the best of a few kernels. It takes no fit."""
    correlation, centred, best = Family().correlation, t - t.mean(axis=0), np.full(t.shape[1], np.inf)
    for length in np.sqrt(x.shape[1]) * np.array([0.15, 0.45, 1.35]):
        matrix = correlation.correlate(x / length, correlation.prepare(x / length), slope=False)[0]
        values, vectors = np.linalg.eigh(matrix)
        projected = vectors.T @ centred
        for inverse in 1 / (values.clip(min=0) + np.logspace(-7, 0, 8)[:, None]):
            misses = (vectors * inverse) @ projected / (vectors**2 @ inverse)[:, None]
            best = np.minimum(best, np.abs(misses).mean(axis=0))
    return best


def surprise(predictor: Predictor, outputs: Array) -> float:
    """Minus the mean log density of an output under its leave-one-out prediction, in measured units."""
    changing = varies(outputs)
    mean, sd = (moment[:, changing] for moment in predictor.leave_one_out(outputs))
    return float(np.mean(np.log(sd) + 0.5 * ((outputs[:, changing] - mean) / sd) ** 2))


@dataclass(frozen=True, kw_only=True)
class Trainer:
    """What all recipes share. `tick` is called after each process."""

    family: Family
    groups: Array
    counts: Count | Mapping[str, Count]
    run_noise: bool
    executor: Executor | None
    tick: Callable[[], None]
    _fits: dict[bytes, list[Array]] = field(default_factory=dict)

    def _fit(self, x: Array, scores: Array, stated: Array) -> list[Array]:
        """One process for each row. With few runs, the final training repeats the best trial's."""
        fits = self._fits.setdefault(x.tobytes() + scores.tobytes() + stated.tobytes(), [])
        for result in map_on(
            self.executor, partial(train, self.family, x), scores[len(fits) :], stated[len(fits) :]
        ):
            fits.append(result)
            self.tick()
        return fits

    def _count(self, group: str) -> Count:
        return self.counts.get(group) if isinstance(self.counts, Mapping) else self.counts

    def train(self, runs: Runs, recipe: Recipe, *, thorough: bool) -> Predictor:
        """Unless `thorough`, a group with no fixed count stops at `_COMPONENTS_FOR_CHOICE` components."""
        inputs = Inputs.over(runs.design, recipe.derive)
        components = Components.of(runs.outputs, recipe.transform, recipe.scale, self.groups)
        x, everything = inputs(runs.design), slice(None)
        scores = components.scores(runs.outputs, everything).T
        stated = components.projection(everything).T ** 2 @ runs.noise(recipe.transform).T ** 2
        stated *= self.run_noise
        most = max(20, x.shape[1] + 5) if thorough else _COMPONENTS_FOR_CHOICE
        members = {
            g: np.flatnonzero(components.groups == g) for g in dict.fromkeys(components.groups.tolist())
        }
        trained: dict[int, Array] = {}

        def processes(which: Sequence[int]) -> Processes:
            return Processes(self.family, x, stated[which], np.array([trained[index] for index in which]))

        def wanted(group: str) -> Array:
            """The group's components to keep, to judge by those that are trained."""
            own, count = members[group], self._count(group)
            eigenvalues, done = (
                components.eigenvalues[own],
                [index for index in own.tolist() if index in trained],
            )
            if isinstance(count, float):
                return own[: np.searchsorted(eigenvalues.cumsum(), count * eigenvalues.sum()) + 1]
            if count:
                return own[:count]
            limit = min(most, max(len(x) // 2, 1))
            if not done:
                return own[: min(_COMPONENTS_FOR_CHOICE, limit)]
            missed = (processes(done).leave_one_out()[0] ** 2).mean(axis=0)
            error, gain = missed * eigenvalues[: len(done)], (1 - missed).clip(0) * eigenvalues[: len(done)]
            matters = gain[::-1].cumsum()[::-1] > _NEGLIGIBLE * error.cumsum()
            informs = (missed < _WELL_PREDICTED) & (gain > _NEGLIGIBLE**2 * error.cumsum())
            worth = 1 + np.flatnonzero(matters | informs).max(initial=0)
            more = worth >= len(done) - 1 and len(done) < limit
            return own[: min(len(done) + _MORE_COMPONENTS, limit) if more else worth]

        while True:
            kept = np.concatenate([wanted(group) for group in members])
            if not (new := [index for index in kept.tolist() if index not in trained]):
                break
            if 8 * len(kept) * len(x) ** 2 > MOST_FACTOR_BYTES:
                raise ValueError(
                    f"{len(kept)} processes over {len(x)} runs would take more than "
                    f"{MOST_FACTOR_BYTES / 1e9:g} GB. Use fewer components."
                )
            trained |= zip(new, self._fit(x, scores[new], stated[new]), strict=True)

        # Components that are found from the runs leave less of those runs unexplained than of new ones.
        chosen = [np.isin(own, kept).sum() for group, own in members.items() if self._count(group) is None]
        components = components.keeping(kept, optimism(len(x), max(chosen, default=0)))
        return Predictor(runs.design, inputs, components, scores[kept].T, processes(kept.tolist()))


@dataclass(frozen=True, kw_only=True)
class Options:
    """The recipes to choose from. The first entry of each list is where the search starts."""

    derivations: Sequence[Derivation | None]
    transforms: Sequence[Transform]
    scalings: Sequence[str]
    weights: Array
    measured: tuple[Array, Array] | None
    """Values and errors."""

    def _scale(self, runs: Runs, derive: Derivation | None, transform: Transform, scaling: str) -> Array:
        t = transform.forward(runs.outputs)
        if scaling == "spread":
            return np.asarray(t.std(axis=0, ddof=1))
        if scaling == "noise":
            return np.asarray(np.median(runs.noise(transform), axis=0))
        if scaling == "residual":
            few = runs.some(_RUNS_FOR_MISSES)
            misses = rough_misses(
                Inputs.over(runs.design, derive)(few.design), transform.forward(few.outputs)
            )
            return np.asarray(np.maximum(misses, 1e-4 * t.std(axis=0)))
        if self.measured is None:
            raise ValueError(f"The scaling {scaling!r} needs the measurements.")
        values, errors = self.measured
        if scaling == "error":
            return errors / transform.slope(t.mean(axis=0))
        measured = transform.measured(values, t.mean(axis=0))[0]
        return np.where(transform.names == "log", 1.0, np.abs(measured))

    def recipe(self, runs: Runs, derive: Derivation | None, transform: Transform, scaling: str) -> Recipe:
        return Recipe(
            derive, transform, scaling, self._scale(runs, derive, transform, scaling) / self.weights
        )

    @property
    def trials(self) -> int:
        return len(self.derivations) + len(self.transforms) + len(self.scalings) - 2

    def choose(self, runs: Runs, trainer: Trainer) -> Iterator[tuple[Recipe, float]]:
        """Recipes and their `surprise`. Each differs in one respect from the best before it."""
        few = runs.some(max(_RUNS_FOR_CHOICE, 15 * runs.design.shape[1]))
        start: dict[str, Any] = {
            "derive": self.derivations[0],
            "transform": self.transforms[0],
            "scaling": self.scalings[0],
        }
        changes: list[dict[str, Any]] = [{}]
        for key, options in zip(start, (self.derivations, self.transforms, self.scalings), strict=True):
            changes += [{key: option} for option in options[1:]]
        least = np.inf
        for change in changes:
            recipe = self.recipe(runs, **start | change)
            score = surprise(trainer.train(few, recipe, thorough=False), few.outputs) if changes[1:] else 0.0
            if score < least:
                least, start = score, start | change
            yield recipe, score
