"""What each part of the page shows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from littlebang.analysis.arrays import Array, stacked
from littlebang.analysis.reporting import corner, emulator, observables, studies
from littlebang.analysis.reporting.contents import Calibration, Contents
from littlebang.analysis.reporting.exhibits import Exhibits
from littlebang.analysis.reporting.style import literal, parameter_label
from littlebang.analysis.reporting.verdict import edges
from littlebang.analysis.sensitivity import correlations
from littlebang.analysis.settings import Parameter
from littlebang.analysis.validation import SCORES

Section = dict[Hashable, Any]
MOST_PANELS = 72
"""Of observables, in all calibrations together."""
_MOST_COMPONENTS, _MOST_UNMEASURED, _MOST_LISTED, _MOST_DRAWS, _MOST_SLICES = 20, 20, 50, 20_000, 8
_NAME = {"observable": ("observable", "")}
_QUANTILES = {"median": ("median", ".4g"), "q05": ("5%", ".4g"), "q95": ("95%", ".4g"), "map": ("MAP", ".4g")}


def _frame(dataset: xr.Dataset) -> pd.DataFrame:
    return dataset.to_dataframe().reset_index()


def _free(parameters: Mapping[str, Parameter]) -> dict[str, Parameter]:
    return {name: own for name, own in parameters.items() if own.value is None}


def _labels(parameters: Mapping[str, Parameter]) -> list[str]:
    return [parameter_label(name, own) for name, own in parameters.items()]


def _ranges(parameters: Mapping[str, Parameter]) -> Array:
    return np.array([(own.min, own.max) for own in parameters.values()])


def _draws(results: Calibration, names: Sequence[str]) -> Array:
    """NaN for a parameter that is not free."""
    posterior, free = results.tree["posterior"].to_dataset(), _free(results.priors)
    draws = np.where([name in free for name in names], stacked(posterior, names), np.nan)
    return draws[:: 1 + len(draws) // _MOST_DRAWS]


def _prior_text(prior: Parameter) -> str:
    shape = {
        "uniform": "",
        "log-uniform": "log-uniform, ",
        "normal": f"normal({prior.mean or 0:g}, {prior.sd or 0:g}), ",
    }
    return f"{shape[prior.prior]}{prior.min:g} to {prior.max:g}"


def _scores(show: Exhibits, name: str, scores: xr.Dataset) -> Section:
    outlying = _frame(scores[["run_pull", "worst_pull"]].isel(point=scores["outlying"].values))[:_MOST_LISTED]
    columns = {"rms_error": ("rms error", ".3g"), "r2": ("R2", ".3f"), "E": ("E", ".3g"), "H": ("H", ".2f")}
    columns |= {"B": ("B", ".2f"), "coverage": ("inside 95% interval", ".0%")}
    pulls = {
        "point": ("outlying point", ""),
        "run_pull": ("rms pull", ".1f"),
        "worst_pull": ("largest pull", ".1f"),
    }
    return {
        "runs": scores.sizes["point"],
        "coverage": float(scores["coverage"].mean()),
        "medians": {each: scores[each].to_series().median() for each in SCORES},
        "table": show.table(
            name, _frame(scores[list(SCORES)].dropna("observable", how="all")), _NAME | columns
        ),
        "outlying": len(outlying) and show.table(f"{name}-outlying", outlying, pulls),
    }


def calibration(show: Exhibits, name: str, contents: Contents) -> Section:
    """Of one that has converged."""
    results = contents.converged[name]
    tree, free, closure, rerun = results.tree, _free(results.priors), results.closure, results.rerun
    labels = {each: prior.label for each, prior in free.items() if prior.label}
    summary, against = _frame(tree["summary"].to_dataset()), edges(tree["posterior"].to_dataset(), free)
    summary["prior"] = [_prior_text(free[each]) for each in summary["parameter"]]
    summary["edge"] = [against.get(each, "") for each in summary["parameter"]]
    columns = {
        "parameter": ("parameter", ""),
        **_QUANTILES,
        "prior": ("prior", ""),
        "edge": ("at its edge", ""),
    }
    columns |= {"ess": ("effective samples", ".0f"), "r_hat": ("R-hat", ".3f")}

    predictions = tree["predictions"].to_dataset()
    known, fitted = (
        predictions["value"].notnull().values,
        predictions["pull"].values[predictions["used"].values],
    )
    rows = {**_NAME, "value": ("data", ".4g"), "error": ("error", ".3g"), **_QUANTILES}
    rows |= {"emulator_sd": ("emulator sd", ".2g"), "pull": ("pull", "+.2f"), "used": ("fitted", "")}
    reruns = rerun["simulated"].values if rerun is not None and rerun.attrs["usable"] else None
    panels, size = contents.campaign.attrs.get("panels", []), observables.PANELS_PER_FIGURE
    used = predictions["used"].values
    panels = sorted(panels, key=lambda own: not any(used[series["rows"]].any() for series in own["series"]))
    shown = panels[: max(MOST_PANELS // len(contents.converged), size)]
    pages = [
        observables.panels_figure(shown[k : k + size], predictions, reruns)
        for k in range(0, len(shown), size)
    ]
    pulls = observables.pulls_figure(
        predictions.isel(observable=known), contents.campaign["group"].values[known].tolist()
    )
    triangle = corner.posterior_figure(
        {name: _draws(results, list(free))}, _labels(free), _ranges(free), summary["map"].to_numpy()
    )
    section: Section = {
        **tree.attrs,
        "fixed": {each: prior.value for each, prior in results.priors.items() if each not in free},
        "summary": show.table(f"summary-{name}", summary, columns, labels),
        "corner": show.figure(f"posterior-{name}", triangle),
        "bands": results.bands and show.figure(f"bands-{name}", studies.bands_figure({name: results.bands})),
        "panels": [show.figure(f"observables-{k}-{name}", page) for k, page in enumerate(pages, 1)],
        "panels_left": len(panels) - len(shown),
        "pulls": show.figure(f"pulls-{name}", pulls),
        "fitted": len(fitted),
        "chi2": float(fitted @ fitted),
        "predictions": show.table(f"predictions-{name}", _frame(predictions.isel(observable=known)), rows),
        "unmeasured": not known.all()
        and show.table(f"unmeasured-{name}", _frame(predictions.isel(observable=~known)), _NAME | _QUANTILES),
    }
    if closure is not None:
        columns = {"parameter": ("parameter", ""), "coverage": ("truth inside the 90% interval", ".0%")}
        columns["shrinkage"] = "width, over the prior's", ".2f"
        section["closure"] = closure.attrs | {
            "table": show.table(
                f"closure-{name}", _frame(closure[["coverage", "shrinkage"]]), columns, labels
            ),
            "figure": show.figure(f"closure-{name}", studies.closure_figure(closure, results.priors)),
        }
    if rerun is not None:
        section["rerun"] = rerun.attrs | (_scores(show, f"rerun-{name}", rerun) if reruns is not None else {})
    return section


def comparison(show: Exhibits, contents: Contents) -> Section:
    """Of the calibrations that have converged."""
    columns = {
        "calibration": ("calibration", ""),
        "data": ("set of data", ""),
        "log_evidence": ("ln evidence", ".2f"),
    }
    columns |= {"error": ("error", ".2f"), "log_bayes_factor": ("ln Bayes factor", ".2f")}
    section: Section = {
        "evidence": show.table(
            "evidence", contents.evidence, columns | {"log_bayes_factor_error": ("error", ".2f")}
        )
    }
    results = contents.converged
    free = {
        name: own
        for name, own in contents.parameters.items()
        if any(name in _free(each.priors) for each in results.values())
    }
    if len(results) > 1 and free:
        draws = {name: _draws(own, list(free)) for name, own in results.items()}
        section["corner"] = show.figure(
            "posteriors", corner.posterior_figure(draws, _labels(free), _ranges(free))
        )
        if all(bands := {name: own.bands for name, own in results.items()}.values()):
            section["bands"] = show.figure(
                "bands", studies.bands_figure(dict(zip(results, bands, strict=True)))
            )
    return section


def _slices(contents: Contents, order: Sequence[str]) -> dict[str, tuple[Array, Array, Array]]:
    """Through the middle of the prior."""
    assert contents.predictor
    parameters, found, every = contents.parameters, {}, contents.predictor.processes
    first = replace(every, stated=every.stated[:1], trained=every.trained[:1])
    for name in order:
        x = np.linspace(parameters[name].min, parameters[name].max, 41)
        points = np.column_stack(
            [x if each == name else 0 * x + own.middle for each, own in parameters.items()]
        )
        means, variances = first.moments(contents.predictor.inputs(points))
        found[parameter_label(name, parameters[name])] = x, means[:, 0], np.sqrt(variances[:, 0])
    return found


def surrogate(show: Exhibits, contents: Contents) -> Section:
    tree, survey, scored = contents.emulator, contents.survey, contents.scored
    assert tree is not None and survey is not None
    model, names = tree["model"].to_dataset(), survey["observable"].values.tolist()
    numbers = [str(k + 1) for k in range(min(model.sizes["kept"], _MOST_COMPONENTS))]
    loadings = model["loading"].values[: len(numbers)].T
    listed = pd.DataFrame(np.vstack([model["eigenvalue"].values[: len(numbers)], loadings]), columns=numbers)
    listed["observable"] = ["eigenvalue", *names]
    free = {name: contents.parameters[name] for name in survey["parameter"].values}
    matrices = {"response": (survey["response"].values, -1.0)}
    matrices |= {
        "first-order index": (survey["first_order"].values, 0),
        "total index": (survey["total"].values, 0),
    }
    strongest = survey["total"].mean("observable").to_series().nlargest(_MOST_SLICES).index
    reach = _frame(survey[["value", "lowest", "highest", "beyond"]]).query("abs(beyond) > 0")
    ends = {"value": ("data", ".4g"), "lowest": ("lowest", ".4g"), "highest": ("highest", ".4g")}
    return {
        **tree.attrs,
        "family": model.attrs["family"],
        "transforms": pd.Series(model["transform"].values.tolist()).value_counts().to_dict(),
        "share": float(model["eigenvalue"][: model.sizes["kept"]].sum() / model["eigenvalue"].sum()),
        "spectrum": show.figure("eigenvalues", emulator.spectrum_figure(model)),
        "loadings_figure": show.figure(
            "loadings", emulator.matrices_figure({"loading": (loadings, -1)}, names, numbers)
        ),
        "loadings": show.table("loadings", listed, _NAME | {number: (number, ".3f") for number in numbers}),
        "slices": show.figure(
            "emulator-slices", emulator.slices_figure(_slices(contents, strongest.tolist()))
        ),
        "scored": {
            runs: _scores(show, f"scores-{runs.split()[0]}", own)
            | {"EE": float(survey["EE"].sel(point=own["point"]).mean())}
            for runs, own in scored.items()
        },
        "scores": show.figure("emulator-scores", emulator.scores_figure(scored, survey["EE"])),
        "validation": show.figure("emulator-validation", emulator.validation_figure(scored)),
        "outside": len(reach)
        and show.table("reach", reach, _NAME | ends | {"beyond": ("errors beyond", "+.1f")}),
        "sensitivity": show.figure("sensitivity", emulator.matrices_figure(matrices, names, _labels(free))),
    }


def simulations(show: Exhibits, contents: Contents) -> Section:
    runs = contents.simulations
    section: Section = runs.attrs | {
        "training": int(runs["training"].sum()),
        "validation": int((~runs["training"]).sum()),
    }
    varied = {
        name: own
        for name, own in contents.parameters.items()
        if runs["design"].sel(parameter=name).to_series().nunique() > 1
    }
    if len(varied) > 1:
        usable, training = runs["usable"].values, runs["training"].values
        kinds = {"training": usable & training, "validation": usable & ~training, "left out": ~usable}
        design = runs["design"].sel(parameter=list(varied)).values
        section["design"] = show.figure("design", corner.design_figure(design, kinds, _labels(varied)))
    if contents.campaign["value"].isnull().any() and runs.attrs["usable_training_points"] > 2:
        found = correlations(runs, contents.campaign)[:, :_MOST_UNMEASURED]
        rows, columns = found["observable"].values.tolist(), list(map(literal, found["unmeasured"].values))
        figure = emulator.matrices_figure({"Pearson correlation": (found.values, -1)}, rows, columns)
        section["correlations"] = show.figure("correlations", figure)
    return section


def cost(show: Exhibits, contents: Contents) -> Any:
    """The table, or None."""
    facts = contents.simulations.attrs
    shares = facts.get("stage_shares") or {"simulations": 1.0}
    rows = [
        (stage, 3600 * facts["cpu_hours"] * share) for stage, share in shares.items() if contents.simulated
    ]
    steps = {"emulator": contents.emulator, "survey of the prior": contents.survey}
    for name, own in contents.calibrations.items():
        steps |= {f"calibration {name}": own.tree, f"closure tests of {name}": own.closure} if own else {}
    rows += [
        (step, own.attrs["seconds"])
        for step, own in steps.items()
        if own is not None and "seconds" in own.attrs
    ]
    frame = pd.DataFrame(rows, columns=["stage", "seconds"])
    frame = frame.assign(
        hours=frame["seconds"] / 3600, share=frame["seconds"] / (frame["seconds"].sum() or 1)
    )
    columns = {
        "stage": ("stage", ""),
        "seconds": ("CPU seconds", ",.1f"),
        "hours": ("hours", ".3f"),
        "share": ("share", ".1%"),
    }
    return show.table("cost", frame, columns) if rows else None
