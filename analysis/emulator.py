"""The emulator as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from itertools import count
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from littlebang.analysis.arrays import Array, Progress
from littlebang.analysis.components import varies
from littlebang.analysis.hyperparameters import Family
from littlebang.analysis.predictor import Derivation, Predictor
from littlebang.analysis.settings import ProcessSettings
from littlebang.analysis.training import Count, Options, Runs, Trainer
from littlebang.analysis.transforms import Transform


def _stated_errors(errors: Array | None, y: Array) -> Array:
    """An error that is missing or negative takes the median of its column."""
    errors = np.zeros_like(y) if errors is None else np.asarray(errors, float).reshape(y.shape)
    masked = np.ma.masked_where(~(np.isfinite(errors) & (errors >= 0)), errors)
    return np.where(masked.mask, np.ma.median(masked, axis=0).filled(0.0), errors)


class Emulator(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A regressor from parameters, shape (n, D), to observables, shape (n, M).

    Most options are those of a campaign's `[emulator]`. `transforms`, `weights` and `groups` have an entry
    per observable, and each group is decomposed apart. `measured` is the values and errors, for the scalings
    that need them. `inputs` lists functions of the parameters for the processes to take, with None for the
    parameters themselves.

    `fit` picks among `inputs` and whatever is "auto". Afterwards `trials_` lists what it tried, `choice_` is
    the best of those, and `predictor_` holds the components and processes.
    """

    def __init__(
        self,
        *,
        components: Count | Mapping[str, Count] = None,
        scaling: str = "auto",
        transforms: str | Sequence[str] = "auto",
        weights: Array | None = None,
        groups: Sequence[str] | None = None,
        measured: tuple[Array, Array] | None = None,
        inputs: Sequence[Derivation | None] = (None,),
        kernel: str = "matern",
        power: float = 1.5,
        trend: str = "none",
        amplitude: float | None = None,
        length: float | None = None,
        nugget: float | None = None,
        run_noise: bool = True,
    ) -> None:
        self.components, self.scaling, self.transforms = components, scaling, transforms
        self.weights, self.groups, self.measured, self.inputs = weights, groups, measured, inputs
        self.kernel, self.power, self.trend, self.run_noise = kernel, power, trend, run_noise
        self.amplitude, self.length, self.nugget = amplitude, length, nugget

    def _options(self, runs: Runs) -> Options:
        names, changing = np.asarray(self.transforms), varies(runs.outputs)
        if not np.isin(names, ("auto", "none", "log", "sqrt")).all():
            raise ValueError(f"transforms: {self.transforms!r} should be auto, none, log or sqrt.")
        transforms = [
            Transform.fitting(np.where(names == "auto", t, names), runs.outputs) for t in ("none", "log")
        ]
        noisy = np.median(runs.errors, axis=0)[changing] > 0
        if self.scaling == "noise" and not noisy.all():
            raise ValueError(
                f'scaling = "noise" needs the runs\' errors, but {np.sum(~noisy)} observables have none.'
            )
        return Options(
            derivations=self.inputs,
            transforms=transforms[: 1 + (transforms[0].names != transforms[1].names)[changing].any()],
            scalings=["residual", "spread", "noise"][: 2 + noisy.all()]
            if self.scaling == "auto"
            else [self.scaling],
            weights=np.ones(len(changing)) if self.weights is None else np.asarray(self.weights, float),
            measured=self.measured,
        )

    def fit(
        self,
        X: Array,
        y: Array,
        *,
        errors: Array | None = None,
        executor: Executor | None = None,
        progress: Progress = lambda done, total: None,
    ) -> Self:
        """Train on `executor`. `errors` are the runs' own statistical errors, in the shape of `y`."""
        X, y = validate_data(self, X, y, dtype=float, order="C", multi_output=True, ensure_min_samples=2)
        self._flat, y = y.ndim == 1, np.ascontiguousarray(y, dtype=float).reshape(len(X), -1)
        if not varies(y).any():
            raise ValueError("No output changes from point to point, so there is nothing to emulate.")
        process = ProcessSettings(**{name: getattr(self, name) for name in ProcessSettings.model_fields})
        runs, ticks = Runs(X, y, _stated_errors(errors, y)), count(1)
        options = self._options(runs)
        expected = 10 * options.trials + 15
        trainer = Trainer(
            family=Family(**process.model_dump(exclude={"scaling", "run_noise"})),
            groups=np.array([""] * y.shape[1] if self.groups is None else self.groups, str),
            counts=self.components,
            run_noise=self.run_noise,
            executor=executor,
            tick=lambda: progress(done := next(ticks), max(expected, done + 1)),
        )
        progress(0, expected)
        trials = list(options.choose(runs, trainer))
        best = int(np.nanargmin([score for _, score in trials]))
        self.predictor_ = trainer.train(runs, trials[best][0], thorough=True)
        self.trials_: list[dict[str, Any]] = [
            {
                "inputs": list(self.inputs).index(recipe.derive),
                "transformed": int(np.sum(recipe.transform.names != "none")),
                "scaling": recipe.scaling,
                "surprise": score - trials[best][1],
            }
            for recipe, score in trials
        ]
        self.choice_ = self.trials_[best]
        progress(expected, expected)
        return self

    @classmethod
    def from_predictor(cls, predictor: Predictor) -> Self:
        """An estimator that is fitted already."""
        self = cls()
        self.predictor_, self.n_features_in_, self._flat = predictor, predictor.design.shape[1], False
        return self

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The outputs, and on request their standard deviations, with the noise of a training run."""
        check_is_fitted(self)
        X, columns = validate_data(self, X, dtype=float, reset=False), 0 if self._flat else slice(None)
        if not return_std:
            return self.predictor_.means(X)[:, columns]
        mean, sd = self.predictor_.moments(X)
        return mean[:, columns], sd[:, columns]
