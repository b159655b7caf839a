"""A campaign's results, read from its folder alone: as xarray objects, as tables, and as the report."""

import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from littlebang.analysis.settings import CalibrationSettings, Parameter
from littlebang.orchestrator.derived import evaluate
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.inference import EMULATOR_VERSION, restore
from littlebang.orchestrator.kept_events import KeptEvents
from littlebang.orchestrator.store import Store
from littlebang.runners.formulas import Formula, Function
from littlebang.runners.model import Array
from littlebang.runners.settings import suggest
from littlebang.runners.tables import read_table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from littlebang.analysis.emulator import Emulator
    from littlebang.analysis.reporting.contents import Calibration

    Points: TypeAlias = Path | str | Mapping[str, Any] | pd.DataFrame

_BAND_POINTS = 61


class Results:
    """The results in a campaign's folder. Asking for one that is not there yet raises `CampaignError`."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self._store = Store(folder)
        facts = self._store.attributes("campaign")
        if not facts:
            raise self._store.absent()
        self.calibrations: list[str] = facts["calibrations"]
        self.parameters = {row.pop("name"): Parameter(**row) for row in facts["parameters"]}
        self._functions = {name: Function(**given) for name, given in facts.get("functions", {}).items()}

    def __repr__(self) -> str:
        calibrations = ", ".join(self.calibrations)
        return f"<Results in {self.folder}: {len(self.parameters)} parameters; calibrations {calibrations}>"

    def _holds(self, group: str) -> bool:
        """Whether the group is there, and in a form that can be read."""
        facts = self._store.attributes
        inferred = group not in ("campaign", "simulations")
        return bool(facts(group)) and not (inferred and facts("emulator").get("version") != EMULATOR_VERSION)

    def _load(self, group: str) -> "xr.DataTree":
        if not self._holds(group):
            raise CampaignError(f"{self.folder} holds no {group} yet. Run the campaign to its end.")
        return self._store.load(group)

    def data(self) -> "xr.Dataset":
        """The measured `value`, `error`, `covariance` and `group`, by observable."""
        return self._load("campaign").to_dataset()

    def simulations(self) -> "xr.Dataset":
        """`design`, `outputs` and `errors` of every point, with the masks `training` and `usable`."""
        return self._load("simulations").to_dataset()

    def _of_training(self, name: str) -> "xr.DataArray":
        runs = self.simulations()
        return runs[name].assign_coords(point=np.arange(runs.sizes["point"]))[runs["training"].values]

    def design(self) -> "xr.DataArray":
        """The training points, by `point` and `parameter`."""
        return self._of_training("design")

    def outputs(self) -> "xr.DataArray":
        """By `point` and `observable`, with NaN where a point failed."""
        return self._of_training("outputs")

    def errors(self) -> "xr.DataArray":
        """The statistical errors of the `outputs`."""
        return self._of_training("errors")

    def predict(self, points: "Points") -> "xr.Dataset":
        """The emulator's `mean` and `sd`, by `point` and `observable`. See `predict`."""
        import xarray as xr

        inputs = _read_points(points, self.parameters)
        for values, (name, parameter) in zip(inputs.T, self.parameters.items(), strict=True):
            if outside := np.count_nonzero((values < parameter.min) | (values > parameter.max)):
                warnings.warn(
                    f"{name} is outside its range, {parameter.min:g} to {parameter.max:g}, at {outside} of "
                    f"{len(values)} points. The emulator extrapolates there.",
                    stacklevel=2,
                )
        tree = self._load("emulator")
        moments = zip(("mean", "sd"), restore(tree).moments(inputs), strict=True)
        own = {name: (("point", "observable"), values) for name, values in moments}
        return xr.Dataset(own, coords={"observable": tree["model"]["observable"].values})

    def kept(self, point: int = 0, system: str | None = None) -> KeptEvents:
        """The hadrons of one point. Validation points are numbered after the training points."""
        return KeptEvents(self.folder, self.simulations(), point, system)

    def emulator(self) -> "Emulator":
        """The trained emulator. Its inputs are in the order of `parameters`."""
        from littlebang.analysis.emulator import Emulator

        return Emulator.from_predictor(restore(self._load("emulator")))

    def components(self) -> "xr.Dataset":
        """The `eigenvalue` and `loading` of every component of (`transform`(output) - `mean`) / `scale`."""
        model = self._load("emulator")["model"].to_dataset()
        return model[["eigenvalue", "loading", "group", "transform", "mean", "scale"]]

    def scores(self) -> list["xr.Dataset"]:
        """The emulator's predictions and scores: by leave-one-out, and at any held-out points."""
        from littlebang.analysis.validation import scored_runs

        return list(scored_runs(self._load("emulator")).values())

    def validation(self) -> "xr.Dataset":
        """The `scores` at the held-out points."""
        if len(scores := self.scores()) < 2:
            raise CampaignError(
                "There are no usable validation points. Set design.validation, and run again."
            )
        return scores[1]

    def survey(self) -> "xr.Dataset":
        """The range of the prior's predictions, the response matrix, Sobol indices, and `EE` by point."""
        return self._load("survey").to_dataset()

    def _named(self, name: str | None) -> str:
        return name or (self.calibrations[0] if len(self.calibrations) == 1 else "all")

    def facts(self, name: str | None = None) -> dict[str, Any]:
        """A calibration's attributes, such as `converged` and `log_evidence`; none before it has run."""
        if (name := self._named(name)) not in self.calibrations:
            raise InputError(f"There is no calibration {name!r}. {suggest(name, self.calibrations)}")
        return self._store.attributes(group) if self._holds(group := f"calibrations/{name}") else {}

    def require_converged(self, name: str) -> None:
        """Raise `CampaignError` if the calibration ended without converging."""
        facts = self.facts(name)
        if facts and not facts["converged"]:
            raise CampaignError(
                f"Calibration {name!r} did not converge in {facts['steps']} steps: its effective sample "
                f"size is {facts['ess']:.0f} and its R-hat {facts['r_hat']:.4g}. "
                f"Raise calibration.{name}.max_steps."
                + " If the posterior has separate modes, use the default sampler."
                * (facts["settings"]["sampler"] in ("metropolis", "nuts"))
            )

    def _calibrated(self, name: str | None, part: str) -> "xr.Dataset":
        self.require_converged(name := self._named(name))
        return self._load(f"calibrations/{name}")[part].to_dataset()

    def _priors(self, name: str | None) -> dict[str, Parameter]:
        return CalibrationSettings(**self.facts(name)["settings"]).priors(self.parameters)

    def posterior(self, name: str | None = None) -> "xr.Dataset":
        """A variable per parameter, with ArviZ's dimensions (chain, draw)."""
        return self._calibrated(name, "posterior")[list(self._priors(name))]

    def to_arviz(self, name: str | None = None) -> Any:
        """The groups posterior, prior, posterior_predictive and observed_data, as `arviz` holds them."""
        try:
            import arviz
        except ImportError:
            raise InputError('ArviZ is not installed. In the source folder: pip install ".[arviz]"') from None
        from littlebang.analysis.arviz_groups import draw_groups

        fitted = self.predictions(name)["used"].values
        scale = self.facts(name)["settings"]["error_scale"]
        predictor, seed = restore(self._load("emulator")), self._store.attributes("campaign")["seed"]
        tree = draw_groups(
            predictor, self._priors(name), self.posterior(name), self.data(), fitted, scale, seed
        )
        return arviz.from_datatree(tree) if hasattr(arviz, "from_datatree") else tree

    def summary(self, name: str | None = None) -> "xr.Dataset":
        """`median`, `q05`, `q95`, `map`, `ess` and `r_hat`, by free parameter."""
        return self._calibrated(name, "summary")

    def predictions(self, name: str | None = None) -> "xr.Dataset":
        """Prior and posterior quantiles of each observable, beside the data, and its `pull`."""
        return self._calibrated(name, "predictions")

    def map(self, name: str | None = None) -> dict[str, float]:
        """The parameters at which the posterior is highest."""
        peak = self.summary(name)["map"].to_series()
        return {each: float(peak.get(each, prior.middle)) for each, prior in self._priors(name).items()}

    def bands(self, name: str | None = None) -> dict[str, "xr.Dataset"]:
        """For each function, its prior and posterior quantiles and its `map` curve, by its variable `x`."""
        from littlebang.analysis.bands import band

        posterior, peak, priors = (
            self.posterior(name),
            np.array(list(self.map(name).values())),
            self._priors(name),
        )
        bands = {}
        for key, function in self._functions.items():
            x = np.linspace(function.min, function.max, _BAND_POINTS)
            curves = partial(evaluate, Formula(function.formula), function.variable, x, list(priors))
            found = band(curves, priors, posterior, peak).assign_coords(x=x)
            bands[key] = found.assign_attrs(
                variable=function.variable, label=function.label, axis=function.axis or function.variable
            )
        return bands

    def _study(self, setting: str, name: str | None) -> "xr.Dataset":
        self.require_converged(name := self._named(name))
        if not self._store.attributes("campaign").get("studies", {}).get(name, {}).get(setting):
            raise InputError(
                f"Calibration {name!r} has no {setting}. Set calibration.{name}.{setting}, and run again."
            )
        return self._load(f"{setting}s/{name}").to_dataset()

    def closure(self, name: str | None = None) -> "xr.Dataset":
        """Each closure test's `truth` and quantiles, and the `coverage` by parameter and as an attribute."""
        return self._study("closure", name)

    def rerun(self, name: str | None = None) -> "xr.Dataset":
        """The `design`, outputs and `scores` of the model's runs at draws of the posterior."""
        return self._study("rerun", name)

    def table(self, name: str) -> "pd.DataFrame":
        """One of the tables that `littlebang export` writes."""
        from littlebang.orchestrator.exports import make_table

        return make_table(self, name)

    def _for_report(self, name: str) -> "Calibration | None":
        from littlebang.analysis.reporting.contents import Calibration

        if not (facts := self.facts(name)):
            return None
        closure, rerun = (
            self._load(group).to_dataset() if self._holds(group) else None
            for group in (f"closures/{name}", f"reruns/{name}")
        )
        bands = self.bands(name) if facts["converged"] and self._functions else {}
        return Calibration(self._load(f"calibrations/{name}"), self._priors(name), bands, closure, rerun)

    def write_report(self) -> Path:
        """Write report.html from whatever results there are. Its figures and tables go beside it."""
        from littlebang.analysis.reporting.contents import Contents
        from littlebang.orchestrator import report

        runs = [self._store.attributes(f"runs/{number}") for number in self._store.children("runs")]
        own = [run for run in runs if run.get("campaign") == self._store.attributes("campaign")["key"]]
        last = (own or runs or [{}])[-1]
        emulator = self._load("emulator") if self._holds("survey") else None
        contents = Contents(
            parameters=self.parameters,
            campaign=self.data(),
            simulations=self.simulations(),
            emulator=emulator,
            predictor=None if emulator is None else restore(emulator),
            survey=None if emulator is None else self.survey(),
            calibrations={name: self._for_report(name) for name in self.calibrations},
            evidence=self.table("evidence"),
            versions=last.get("versions", {}),
            programs=last.get("programs", []),
            pictures=report.pictures(self.folder),
        )
        return report.write_report(self.folder, contents)


def _read_points(points: "Points", parameters: Mapping[str, Parameter]) -> Array:
    """A parameter with a fixed value may be left out."""
    if isinstance(points, Path | str):
        table = read_table(points, required=[name for name, p in parameters.items() if p.value is None])
        points = {name: table.numbers(name) for name in parameters if name in table}
    for name, parameter in parameters.items():
        if name not in points and parameter.value is None:
            raise InputError(f"The points lack the parameter {name!r}.")
    columns = (np.asarray(points.get(name, parameter.value), float) for name, parameter in parameters.items())
    inputs = np.column_stack(np.broadcast_arrays(*columns))
    if not np.isfinite(inputs).all():
        raise InputError("The points hold a value that is not finite.")
    return inputs


def predict(folder: Path | str, points: "Points") -> "pd.DataFrame":
    """The emulator's `NAME` and `NAME_sd` of every observable, at points given by a file or by columns.

    The standard deviation includes the noise of a training run. Points outside the ranges raise a warning.
    """
    import pandas as pd

    found = Results(folder).predict(points)
    moments = np.stack([found["mean"], found["sd"]], axis=2).reshape(found.sizes["point"], -1)
    return pd.DataFrame(
        moments, columns=[name + end for name in found["observable"].values for end in ("", "_sd")]
    )


def export(folder: Path | str, table: str) -> "pd.DataFrame":
    """A table of results, by the name that `littlebang export` takes."""
    return Results(folder).table(table)


def particles(
    folder: Path | str,
    to: Path | str,
    *,
    point: int = 0,
    system: str | None = None,
    centrality: tuple[float, float] | None = None,
    extended: bool = False,
) -> int:
    """Write the kept hadrons of one point and class as OSCAR2013, and return the number of events."""
    from littlebang.orchestrator.csv_output import check_destination
    from littlebang.runners.events.kept import opened
    from littlebang.runners.formats.oscar import write_oscar

    check_destination(Path(to))
    batches = Results(folder).kept(point, system).batches(centrality)
    return write_oscar(to, (opened(batch) for batch, _ in batches), extended=extended)


def compare(*folders: Path | str) -> "pd.DataFrame":
    """The evidence of these campaigns' calibrations, and Bayes factors among those that fit the same data."""
    from littlebang.orchestrator.exports import compare_evidence

    if (table := compare_evidence([Results(folder) for folder in folders])).empty:
        raise CampaignError("No calibration has converged there yet. Run the campaigns to their end.")
    return table


def report(folder: Path | str) -> Path:
    """Write `folder`/report.html, and return its path."""
    return Results(folder).write_report()
