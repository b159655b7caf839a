"""A campaign's results, read from its folder alone: as xarray objects, as tables, and as the report."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from littlebang.analysis.settings import Parameter
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.store import Store
from littlebang.runners.model import Array
from littlebang.runners.settings import suggest
from littlebang.runners.tables import read_table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from littlebang.analysis.emulator import Emulator

_SUMMARY_COLUMNS = ["median", "q05", "q95", "ess", "r_hat"]
_PULL_COLUMNS = ["value", "error", "used", "median", "q05", "q95", "emulator_sd", "pull"]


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

    def _load(self, group: str) -> "xr.DataTree":
        if not self._store.attributes(group):
            raise CampaignError(f"{self.folder} holds no {group} yet. Run the campaign to its end.")
        return self._store.load(group)

    def data(self) -> "xr.Dataset":
        """The measured `value`, `error`, `covariance` and `group`, by observable."""
        return self._load("campaign").to_dataset()

    def simulations(self) -> "xr.Dataset":
        """`design`, `outputs` and `errors` of every point, with the masks `training` and `usable`."""
        return self._load("simulations").to_dataset()

    def emulator(self) -> "Emulator":
        """The trained emulator. Its inputs are in the order of `parameters`."""
        from littlebang.analysis.emulator import Emulator

        return Emulator.from_dataset(self._load("emulator")["model"].to_dataset())

    def components(self) -> "xr.Dataset":
        """The `eigenvalue` and `loading` of every principal component of (output - `mean`) / `scale`."""
        return self._load("emulator")["model"].to_dataset()[["eigenvalue", "loading", "mean", "scale"]]

    def validation(self) -> "xr.Dataset":
        """The emulator's predictions at the held-out points, and its scores by observable."""
        tree = self._load("emulator")
        if "validation" not in tree:
            raise CampaignError("There are no usable validation points. Set design.validation and run again.")
        return tree["validation"].to_dataset()

    def require_converged(self, name: str) -> None:
        """Raise `CampaignError` if the calibration ended without converging."""
        if name not in self.calibrations:
            raise InputError(f"There is no calibration {name!r}. {suggest(name, self.calibrations)}")
        facts = self._store.attributes(f"calibrations/{name}")
        if facts and not facts["converged"]:
            raise CampaignError(
                f"Calibration {name!r} did not converge in {facts['steps']} steps: its effective sample "
                f"size is {facts['ess']:.0f} and its R-hat {facts['r_hat']:.4g}. "
                f"Raise calibration.{name}.max_steps."
            )

    def _calibrated(self, name: str, part: str) -> "xr.Dataset":
        self.require_converged(name)
        return self._load(f"calibrations/{name}")[part].to_dataset()

    def posterior(self, name: str = "all") -> "xr.Dataset":
        """A variable per parameter, with ArviZ's dimensions (chain, draw)."""
        return self._calibrated(name, "posterior")

    def summary(self, name: str = "all") -> "xr.Dataset":
        """`median`, `q05`, `q95`, `ess` and `r_hat`, by parameter."""
        return self._calibrated(name, "summary")

    def predictions(self, name: str = "all") -> "xr.Dataset":
        """Prior and posterior quantiles of each observable, beside the data, and its `pull`."""
        return self._calibrated(name, "predictions")

    def table(self, name: str) -> "pd.DataFrame":
        """One of the tables that `littlebang export` writes."""
        from littlebang.analysis.validation import SCORES

        kind, _, calibration = name.partition("/")
        if not calibration and len(self.calibrations) == 1:
            calibration = self.calibrations[0]
        if name in ("design", "outputs", "errors"):
            runs = self.simulations()
            return runs[name][runs["training"].values].to_pandas().rename_axis(index=None, columns=None)
        if name == "validation":
            return self.validation()[list(SCORES)].to_dataframe().reset_index()
        if name == "components":
            components = self.components()
            frame = components["loading"].to_pandas().rename_axis(columns=None)
            frame.insert(0, "eigenvalue", components["eigenvalue"].values, allow_duplicates=True)
            return frame.reset_index(allow_duplicates=True)
        if kind == "posterior" and calibration:
            return self.posterior(calibration)[list(self.parameters)].to_dataframe().reset_index(drop=True)
        if kind == "summary" and calibration:
            return self.summary(calibration)[_SUMMARY_COLUMNS].to_dataframe().reset_index()
        if kind == "pulls" and calibration:
            return self.predictions(calibration)[_PULL_COLUMNS].to_dataframe().reset_index()
        tables = ["design", "outputs", "errors", "validation", "components"]
        tables += [
            f"{part}/{each}" for part in ("posterior", "summary", "pulls") for each in self.calibrations
        ]
        raise InputError(f"There is no table {name!r}. {suggest(name, tables)}")

    def write_report(self) -> Path:
        """Write report.html from whatever results there are."""
        from littlebang.analysis.report import render_report

        groups = [f"calibrations/{name}" for name in self.calibrations]
        runs = self._store.children("runs")
        page = render_report(
            parameters=self.parameters,
            campaign=self.data(),
            simulations=self.simulations(),
            emulator=self._load("emulator") if self._store.attributes("emulator") else None,
            calibrations={
                name: self._load(group) if self._store.attributes(group) else None
                for name, group in zip(self.calibrations, groups, strict=True)
            },
            versions=self._store.attributes(f"runs/{runs[-1]}")["versions"] if runs else {},
        )
        draft = self.folder / "report.partial"
        draft.write_text(page, encoding="utf-8")
        os.replace(draft, self.folder / "report.html")
        return self.folder / "report.html"


def _read_points(points: "Path | str | Mapping[str, Any] | pd.DataFrame", names: list[str]) -> Array:
    if isinstance(points, Path | str):
        table = read_table(points, required=names)
        return np.column_stack([table.numbers(name) for name in names])
    for name in names:
        if name not in points:
            raise InputError(f"The points lack the parameter {name!r}.")
    inputs = np.column_stack(np.broadcast_arrays(*(np.asarray(points[name], dtype=float) for name in names)))
    if not np.isfinite(inputs).all():
        raise InputError("The points hold a value that is not finite.")
    return inputs


def predict(folder: Path | str, points: "Path | str | Mapping[str, Any] | pd.DataFrame") -> "pd.DataFrame":
    """The emulator's `NAME` and `NAME_sd` of every observable, at points given by a file or by columns.

    The standard deviation includes the noise of a training run. Points outside the ranges raise a warning.
    """
    import pandas as pd

    results = Results(folder)
    inputs = _read_points(points, list(results.parameters))
    for values, (name, parameter) in zip(inputs.T, results.parameters.items(), strict=True):
        if outside := np.count_nonzero((values < parameter.min) | (values > parameter.max)):
            warnings.warn(
                f"{name} is outside its range, {parameter.min:g} to {parameter.max:g}, at {outside} of "
                f"{len(values)} points. The emulator extrapolates there.",
                stacklevel=2,
            )
    moments = np.stack(results.emulator().moments(inputs), axis=2).reshape(len(inputs), -1)
    names = results.data()["observable"].values
    return pd.DataFrame(moments, columns=[name + suffix for name in names for suffix in ("", "_sd")])


def export(folder: Path | str, table: str) -> "pd.DataFrame":
    """A table of results, by the name that `littlebang export` takes."""
    return Results(folder).table(table)


def report(folder: Path | str) -> Path:
    """Write `folder`/report.html, and return its path."""
    return Results(folder).write_report()
