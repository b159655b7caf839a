"""A trained emulator: from parameters to inputs, to components, to outputs."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from littlebang.analysis.arrays import Array
from littlebang.analysis.components import Components, varies
from littlebang.analysis.hyperparameters import Family
from littlebang.analysis.processes import Linearised, Processes, RoughProcesses
from littlebang.analysis.transforms import Transform

if TYPE_CHECKING:
    import xarray as xr

Derivation = Callable[[Array], Array]
"""From parameters, shape (m, D), to the quantities that the processes take in their place."""
_HARMLESS_ROUNDING = 0.03
"""In standard deviations."""


@dataclass(frozen=True)
class Inputs:
    """Takes parameters to a cube of side one around the origin, which keeps the kernels' rounding small."""

    derive: Derivation | None
    steps: Array
    """Of each parameter, for the derivative of `derive`."""
    changing: Array
    centre: Array
    width: Array

    @classmethod
    def over(cls, design: Array, derive: Derivation | None) -> Self:
        """The cube that the runs span. An input that does not change is left out."""
        values = derive(design) if derive else design
        if not np.isfinite(values).all():
            run = np.flatnonzero(~np.isfinite(values).all(axis=1))[0]
            raise ValueError(f"A derived input is not finite at the parameters {design[run].tolist()}.")
        if not (changing := np.flatnonzero(varies(values))).size:
            raise ValueError("No parameter changes from point to point.")
        low, high = values[:, changing].min(axis=0), values[:, changing].max(axis=0)
        steps = 1e-7 * np.where(varies(design), np.ptp(design, axis=0), 1.0)
        return cls(derive, steps, changing, (low + high) / 2, high - low)

    def __call__(self, points: Array) -> Array:
        return ((self.derive(points) if self.derive else points)[:, self.changing] - self.centre) / self.width

    def linearise(self, points: Array) -> tuple[Array, Array]:
        """The inputs, and their derivatives, shape (m, parameters, inputs). Formulas are differenced."""
        count, size = points.shape
        if not self.derive:
            return self(points), np.eye(size)[:, self.changing] / self.width
        moved = points[:, None] + np.vstack([np.zeros(size), np.diag(self.steps)])
        values = self(moved.reshape(-1, size)).reshape(count, size + 1, -1)
        return values[:, 0], np.nan_to_num((values[:, 1:] - values[:, :1]) / self.steps[:, None])


@dataclass(frozen=True)
class Predictor:
    """Points have shape (m, D), and are not checked."""

    design: Array
    inputs: Inputs
    components: Components
    scores: Array
    """The kept components of the runs, shape (n, k)."""
    processes: Processes

    def component_means(self, points: Array) -> Array:
        return self.processes.means(self.inputs(points))

    def component_moments(self, points: Array) -> tuple[Array, Array]:
        return self.processes.moments(self.inputs(points))

    def linearise(self, points: Array) -> Linearised:
        """`component_moments`, and their derivatives by the parameters."""
        x, jacobian = self.inputs.linearise(points)
        means, variances, by_means, by_variances = self.processes.linearise(x)
        return means, variances, by_means @ jacobian.mT, by_variances @ jacobian.mT

    def with_rough_variances(self, dtype: type = np.float64) -> Self:
        own = self.processes
        return replace(self, processes=RoughProcesses(own.family, own.x, own.stated, own.trained, dtype))

    def rough(self, points: Array) -> Self:
        """A cheap stand-in near these points. It has single precision where that is lost in its variance."""
        x = self.inputs(points)
        means, variances = self.processes.moments(x)
        for dtype in (np.float32, np.float64):
            rough = self.with_rough_variances(dtype)
            if np.mean((rough.processes.means(x) - means) ** 2 / variances) < _HARMLESS_ROUNDING**2:
                break
        rough.processes.match(x, variances)  # type: ignore[attr-defined]
        return rough

    def means(self, points: Array) -> Array:
        return self.components.outputs(self.component_means(points))

    def moments(self, points: Array) -> tuple[Array, Array]:
        """The outputs and their standard deviations, which include the noise of a training run."""
        return self.components.moments(*self.component_moments(points))

    def leave_one_out(self, outputs: Array) -> tuple[Array, Array]:
        """`moments` at each run from the other runs, with the same scores and hyperparameters.

        The basis is a regression of the `outputs` on the scores, so each run's part in it is taken out too.
        """
        components, (misses, variances) = self.components, self.processes.leave_one_out()
        predicted, count, members = self.scores - misses, len(outputs), components.basis != 0
        rest = components.transform.forward(outputs) - components.mean - self.scores @ components.basis
        leverage, influence = (
            1 / count + each * self.scores @ members / (count - 1) for each in (self.scores, predicted)
        )
        return components.moments(
            predicted, variances, -influence * rest / np.maximum(1 - leverage, 1 / count)
        )

    def draw(self, points: Array, rng: np.random.Generator) -> Array:
        """What a run at each point might give."""
        components, (means, variances) = self.components, self.component_moments(points)
        discarded = components.discarded_basis()
        t = components.mean + rng.normal(means, np.sqrt(variances)) @ components.basis
        return components.transform.inverse(t + rng.normal(size=(len(points), len(discarded))) @ discarded)

    def to_dataset(self, *, parameters: Sequence[str], observables: Sequence[str]) -> "xr.Dataset":
        """Plain labelled arrays. They lack only the derivation of the inputs."""
        import xarray as xr

        components, processes, by_run = self.components, self.processes, ("kept", "run")
        return xr.Dataset(
            {
                "inputs": (("run", "parameter"), self.design),
                "transform": ("observable", components.transform.names),
                "mean": ("observable", components.mean),
                "scale": ("observable", components.scale),
                "eigenvalue": ("component", components.eigenvalues),
                "loading": (("component", "observable"), components.loadings),
                "group": ("component", components.groups),
                "score": (by_run, self.scores.T),
                "stated": (by_run, processes.stated),
                "weight": (by_run, processes.weights),
                "precision": (by_run, processes.precision),
                "theta": (("kept", "hyperparameter"), processes.theta),
            },
            coords={
                "parameter": list(parameters),
                "observable": list(observables),
                "component": 1 + np.arange(len(components.eigenvalues)),
            },
            attrs={"family": asdict(processes.family), "widening": float(components.widening)},
        )

    @classmethod
    def from_dataset(cls, dataset: "xr.Dataset", derive: Derivation | None = None) -> Self:
        """The inverse of `to_dataset`."""
        arrays = {name: variable.values for name, variable in dataset.items()}
        names, groups = (np.array(arrays[name].tolist()) for name in ("transform", "group"))
        mean, scale, values, loadings = (arrays[name] for name in ("mean", "scale", "eigenvalue", "loading"))
        components = Components(
            Transform(names),
            mean,
            scale,
            values,
            loadings,
            groups,
            dataset.sizes["kept"],
            dataset.attrs["widening"],
        )
        inputs = Inputs.over(design := arrays["inputs"], derive)
        trained = np.hstack([arrays[name] for name in ("weight", "precision", "theta")])
        processes = Processes(Family(**dataset.attrs["family"]), inputs(design), arrays["stated"], trained)
        return cls(design, inputs, components, arrays["score"].T, processes)
