"""The tables that `littlebang export` writes, and the comparison of calibrations by their evidence."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from littlebang.analysis.validation import SCORES
from littlebang.orchestrator.errors import InputError
from littlebang.runners.settings import suggest

if TYPE_CHECKING:
    from littlebang.orchestrator.results import Results

_SUMMARY_COLUMNS = ["median", "q05", "q95", "ess", "r_hat"]
_PREDICTION_COLUMNS = ["value", "error", "used", "median", "q05", "q95", "emulator_sd", "pull", "map"]


def _frame(dataset: xr.Dataset, columns: Sequence[str]) -> pd.DataFrame:
    return dataset[list(columns)].to_dataframe(dim_order=dataset[columns[0]].dims).reset_index()


def _of_training(name: str) -> Callable[["Results"], pd.DataFrame]:
    return lambda results: getattr(results, name)().to_pandas().rename_axis(index=None, columns=None)


def _validation(results: "Results") -> pd.DataFrame:
    left_out, *held_out = (_frame(part, SCORES).set_index("observable") for part in results.scores())
    first = held_out[0] if held_out else left_out * np.nan
    return first.join(left_out.add_prefix("loo_")).reset_index()


def _runs(results: "Results") -> pd.DataFrame:
    scored = pd.concat(_frame(part, ["run_pull", "worst_pull", "outlying"]) for part in results.scores())
    runs = _frame(results.simulations(), ["training", "usable"])
    return runs.merge(scored.merge(_frame(results.survey(), ["EE"])), how="left")


def _components(results: "Results") -> pd.DataFrame:
    components = results.components()
    frame = components["loading"].to_pandas().rename_axis(columns=None)
    frame.insert(0, "eigenvalue", components["eigenvalue"].values, allow_duplicates=True)
    return frame.reset_index(allow_duplicates=True)


def _correlations(results: "Results") -> pd.DataFrame:
    from littlebang.analysis.sensitivity import correlations

    if not (found := correlations(results.simulations(), results.data())).size:
        raise InputError("The campaign has no rows that are only predicted. Name them in data.unmeasured.")
    return found.to_dataframe().reset_index()


def _bands(results: "Results", name: str) -> pd.DataFrame:
    if not (bands := results.bands(name)):
        raise InputError("The campaign has no functions. Add one under [functions].")
    return pd.concat(
        {key: band.to_dataframe() for key, band in bands.items()}, names=["function"]
    ).reset_index()


def compare_evidence(campaigns: Sequence["Results"]) -> pd.DataFrame:
    """A row per converged calibration. Those with one number in `data` fit the same measurements.

    `log_bayes_factor` is against the best of those.
    """
    rows = [
        (str(results.folder), name, facts["data"], facts["log_evidence"], facts["log_evidence_error"])
        for results in campaigns
        for name in results.calibrations
        if (facts := results.facts(name)).get("converged")
    ]
    frame = pd.DataFrame(rows, columns=["campaign", "calibration", "data", "log_evidence", "error"])
    frame["data"] = 1 + pd.factorize(frame["data"])[0]
    best = frame.loc[frame.groupby("data")["log_evidence"].transform("idxmax")]
    frame["log_bayes_factor"] = frame["log_evidence"] - best["log_evidence"].to_numpy()
    frame["log_bayes_factor_error"] = np.hypot(frame["error"], best["error"].to_numpy()) * (
        frame.index != best.index
    )
    return frame


_OF_CAMPAIGN: dict[str, Callable[["Results"], pd.DataFrame]] = {
    **{name: _of_training(name) for name in ("design", "outputs", "errors")},
    "validation": _validation,
    "runs": _runs,
    "components": _components,
    "reach": lambda results: _frame(
        results.survey(), ["value", "error", "lowest", "highest", "below", "beyond"]
    ),
    "sensitivity": lambda results: _frame(results.survey(), ["response", "first_order", "total"]),
    "correlations": _correlations,
    "evidence": lambda results: compare_evidence([results]).drop(columns="campaign"),
}
_OF_CALIBRATION: dict[str, Callable[["Results", str], pd.DataFrame]] = {
    "posterior": lambda results, name: results.posterior(name).to_dataframe().reset_index(drop=True),
    "summary": lambda results, name: _frame(results.summary(name), _SUMMARY_COLUMNS),
    "map": lambda results, name: pd.DataFrame([results.map(name)]),
    "predictions": lambda results, name: _frame(results.predictions(name), _PREDICTION_COLUMNS),
    "bands": _bands,
    "closure": lambda results, name: _frame(results.closure(name), ["truth", "median", "q05", "q95", "rank"]),
    "rerun": lambda results, name: _frame(results.rerun(name), ["simulated", "predicted", "sd"]),
}


def make_table(results: "Results", name: str) -> pd.DataFrame:
    if name in _OF_CAMPAIGN:
        return _OF_CAMPAIGN[name](results)
    kind, _, calibration = name.partition("/")
    if kind in _OF_CALIBRATION and (calibration or len(results.calibrations) == 1):
        return _OF_CALIBRATION[kind](results, calibration)
    tables = [*_OF_CAMPAIGN, *(f"{part}/{each}" for part in _OF_CALIBRATION for each in results.calibrations)]
    raise InputError(f"There is no table {name!r}. {suggest(name, tables)}")
