"""The report: one HTML page that needs no other file and runs no script."""

import base64
import io
from collections.abc import Hashable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
import xarray as xr
from matplotlib.figure import Figure

from littlebang.analysis import figures
from littlebang.analysis.settings import Parameter
from littlebang.analysis.validation import SCORES

_MOST_COMPONENTS_LISTED = 10


def _embed(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _rows(dataset: xr.Dataset) -> list[dict[Hashable, Any]]:
    return list(dataset.to_dataframe().reset_index().to_dict("records"))


def _calibration(tree: xr.DataTree, parameters: Mapping[str, Parameter]) -> dict[Hashable, Any]:
    if not tree.attrs["converged"]:
        return dict(tree.attrs)
    predictions = tree["predictions"].to_dataset()
    size = figures.ROWS_PER_FIGURE
    pages = [slice(start, start + size) for start in range(0, predictions.sizes["observable"], size)]
    fitted = predictions["pull"].values[predictions["used"].values]
    return {
        **tree.attrs,
        "summary": _rows(tree["summary"].to_dataset()),
        "predictions": _rows(predictions),
        "fitted": len(fitted),
        "chi2": float(fitted @ fitted),
        "beyond_two": int((abs(fitted) > 2).sum()),
        "corner": _embed(figures.posterior_figure(tree["posterior"].to_dataset(), parameters)),
        "against_data": [_embed(figures.data_figure(predictions.isel(observable=page))) for page in pages],
    }


def _emulator(tree: xr.DataTree) -> dict[Hashable, Any]:
    model = tree["model"].to_dataset()
    listed = model.isel(component=slice(_MOST_COMPONENTS_LISTED))
    section = {
        **tree.attrs,
        "share": float(model["eigenvalue"][: model.sizes["kept"]].sum() / model["eigenvalue"].sum()),
        "eigenvalues": listed["eigenvalue"].values.tolist(),
        "loadings": list(zip(listed["observable"].values, listed["loading"].values.T, strict=True)),
        "figure": _embed(figures.components_figure(model)),
    }
    if "validation" in tree:
        validation = tree["validation"].to_dataset()
        section["scores"] = _rows(validation[list(SCORES)])
        section["coverage"] = float(validation["coverage"].mean())
        section["validation_figure"] = _embed(figures.validation_figure(validation))
    return section


def render_report(
    *,
    parameters: Mapping[str, Parameter],
    campaign: xr.Dataset,
    simulations: xr.Dataset,
    emulator: xr.DataTree | None,
    calibrations: Mapping[str, xr.DataTree | None],
    versions: Mapping[str, str],
) -> str:
    """The page, from the groups of a store. None stands for a result that has not been computed."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["g"] = lambda number, digits=4: f"{number:.{digits}g}"
    template = environment.from_string((files(__package__) / "report.html").read_text(encoding="utf-8"))
    with matplotlib.style.context("default"):
        return template.render(
            title="/".join(Path(campaign.attrs["file"]).parts[-2:]),
            campaign=campaign.attrs,
            parameters=parameters,
            observables=campaign.sizes["observable"],
            training_points=int(simulations["training"].sum()),
            validation_points=int((~simulations["training"]).sum()),
            simulations=simulations.attrs,
            emulator=None if emulator is None else _emulator(emulator),
            calibrations={
                name: None if tree is None else _calibration(tree, parameters)
                for name, tree in calibrations.items()
            },
            versions=versions,
        )
