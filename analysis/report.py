"""The report: one HTML page that needs no other file and runs no script."""

import base64
import io
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from littlebang.analysis import figures, study_figures
from littlebang.analysis.sensitivity import correlations
from littlebang.analysis.settings import CalibrationSettings, Parameter
from littlebang.analysis.validation import SCORES

_MOST_COMPONENTS_LISTED = 10
_MOST_RUNS_LISTED = 50
Section = dict[Hashable, Any]


@dataclass(frozen=True)
class Calibration:
    """A calibration's results. None stands for one that has not been computed."""

    tree: xr.DataTree
    bands: Mapping[str, xr.Dataset]
    closure: xr.Dataset | None
    rerun: xr.Dataset | None


def _embed(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _rows(dataset: xr.Dataset) -> list[Section]:
    return list(dataset.to_dataframe().reset_index().to_dict("records"))


def _scores(scores: xr.Dataset) -> Section:
    outlying = scores[["run_pull", "worst_pull"]].isel(point=scores["outlying"].values)
    return {
        "runs": scores.sizes["point"],
        "coverage": float(scores["coverage"].mean()),
        "medians": {name: scores[name].to_series().median() for name in SCORES},
        "rows": _rows(scores[list(SCORES)].dropna("observable", how="all")),
        "outlying": _rows(outlying.isel(point=slice(_MOST_RUNS_LISTED))),
        "figure": _embed(figures.validation_figure(scores)),
    }


def _closure(tests: xr.Dataset, priors: Mapping[str, Parameter]) -> Section:
    figure = _embed(study_figures.closure_figure(tests, priors))
    return {**tests.attrs, "rows": _rows(tests[["coverage", "shrinkage"]]), "figure": figure}


def _calibration(results: Calibration, parameters: Mapping[str, Parameter]) -> Section:
    tree, rerun = results.tree, results.rerun
    if not tree.attrs["converged"]:
        return dict(tree.attrs)
    priors = CalibrationSettings(**tree.attrs["settings"]).priors(parameters)
    predictions, size = tree["predictions"].to_dataset(), figures.ROWS_PER_FIGURE
    known = predictions["value"].notnull().values
    measured, unmeasured = predictions.isel(observable=known), predictions.isel(observable=~known)
    pages = [slice(start, start + size) for start in range(0, known.sum(), size)]
    fitted = predictions["pull"].values[predictions["used"].values]
    free = {name: prior for name, prior in priors.items() if prior.value is None}
    return {
        **tree.attrs,
        "priors": priors,
        "summary": _rows(tree["summary"].to_dataset()),
        "predictions": _rows(measured),
        "unmeasured": _rows(unmeasured),
        "unmeasured_figure": not known.all() and _embed(study_figures.unmeasured_figure(unmeasured)),
        "fitted": len(fitted),
        "chi2": float(fitted @ fitted),
        "beyond_two": int((abs(fitted) > 2).sum()),
        "corner": _embed(figures.posterior_figure(tree["posterior"].to_dataset(), free)),
        "against_data": [_embed(figures.data_figure(measured.isel(observable=page))) for page in pages],
        "bands": results.bands and _embed(study_figures.bands_figure(results.bands)),
        "closure": None if results.closure is None else _closure(results.closure, priors),
        "rerun": None
        if rerun is None
        else {**rerun.attrs, **(_scores(rerun) if rerun.attrs["usable"] else {})},
    }


def _emulator(tree: xr.DataTree, survey: xr.Dataset, parameters: Mapping[str, Parameter]) -> Section:
    model = tree["model"].to_dataset()
    listed = model.isel(component=slice(_MOST_COMPONENTS_LISTED))
    parts = {"leave-one-out": "leave_one_out", "held out": "validation"}
    scored = {label: tree[part].to_dataset() for label, part in parts.items() if part in tree}
    errors = {label: float(survey["EE"].sel(point=each["point"]).mean()) for label, each in scored.items()}
    reach = survey[["value", "lowest", "highest", "below", "beyond"]]
    return {
        **tree.attrs,
        "family": model.attrs["family"],
        "transforms": dict(
            zip(*np.unique(model["transform"].values.tolist(), return_counts=True), strict=True)
        ),
        "share": float(model["eigenvalue"][: model.sizes["kept"]].sum() / model["eigenvalue"].sum()),
        "eigenvalues": listed["eigenvalue"].values.tolist(),
        "loadings": list(zip(listed["observable"].values, listed["loading"].values.T, strict=True)),
        "figure": _embed(figures.components_figure(model)),
        "scored": {label: _scores(each) | {"EE": errors[label]} for label, each in scored.items()},
        "scores_figure": _embed(study_figures.scores_figure(scored, survey["EE"])),
        "outside": _rows(reach.isel(observable=np.abs(reach["beyond"].values) > 0)),
        "sensitivity_figure": _embed(study_figures.sensitivity_figure(survey, parameters)),
        "warnings": [*tree.attrs["warnings"], *survey.attrs["warnings"]],
    }


def render_report(
    *,
    parameters: Mapping[str, Parameter],
    campaign: xr.Dataset,
    simulations: xr.Dataset,
    emulator: tuple[xr.DataTree, xr.Dataset] | None,
    calibrations: Mapping[str, Calibration | None],
    evidence: Sequence[Mapping[Hashable, Any]],
    versions: Mapping[str, str],
    programs: Sequence[Mapping[str, str]],
) -> str:
    """The page, from the groups of a store. The `emulator` comes with its survey."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / name).read_text(encoding="utf-8")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["g"] = lambda number, digits=4: f"{number:.{digits}g}"
    posteriors = {
        name: c.tree["posterior"].to_dataset()
        for name, c in calibrations.items()
        if c and "posterior" in c.tree
    }
    free = {name: parameter for name, parameter in parameters.items() if parameter.value is None}
    with matplotlib.style.context("default"):
        return environment.get_template("report.html").render(
            title="/".join(Path(campaign.attrs["file"]).parts[-2:]),
            campaign=campaign.attrs,
            parameters=parameters,
            observables=campaign.sizes["observable"],
            training_points=int(simulations["training"].sum()),
            validation_points=int((~simulations["training"]).sum()),
            simulations=simulations.attrs,
            emulator=emulator and _emulator(*emulator, parameters),
            calibrations={
                name: each and _calibration(each, parameters) for name, each in calibrations.items()
            },
            overlay=len(posteriors) > 1 and _embed(study_figures.overlay_figure(posteriors, free)),
            evidence=evidence,
            correlations=campaign["value"].isnull().any()
            and _embed(study_figures.correlations_figure(correlations(simulations, campaign))),
            versions=versions,
            programs=programs,
        )
