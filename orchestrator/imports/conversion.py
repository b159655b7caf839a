"""`import`: another program's training set as a campaign of ours."""

import warnings
from pathlib import Path

from littlebang.orchestrator.csv_output import write_csv
from littlebang.orchestrator.imports.layouts import read_layout
from littlebang.orchestrator.starter import make_room


def import_runs(source: Path | str, folder: Path | str) -> Path:
    """Write a campaign of kind "table" into `folder`, and return its file. Nothing is overwritten."""
    runs, folder = read_layout(Path(source)), Path(folder)
    by_run = {"design": runs.design, "outputs": runs.outputs, "errors": runs.errors}
    model = {name: table.reset_index() for name, table in by_run.items() if table is not None}
    tables = model | {"priors": runs.priors, "measurements": runs.measurements}
    lines = [
        'parameters = "priors.csv"',
        "",
        "[model]",
        'kind = "table"',
        *(f'{name} = "{name}.csv"' for name in model),
    ]
    lines += ["", "[data]", 'file = "measurements.csv"']
    if runs.covariance is not None:
        tables["covariance"] = runs.covariance
        lines.append('covariance = "covariance.csv"')
    make_room(folder, ["campaign.toml", *(f"{name}.csv" for name in tables)])
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv", missing="" if name == "priors" else "nan")
    (folder / "campaign.toml").write_text("\n".join([*lines, ""]), encoding="utf-8")
    for note in runs.notes:
        warnings.warn(note, stacklevel=2)
    return folder / "campaign.toml"
