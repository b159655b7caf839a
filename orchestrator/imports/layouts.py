"""Training sets in the layouts of MADAI, Smooth Emulator and JETSCAPE STAT."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from littlebang.orchestrator.errors import InputError
from littlebang.runners.tables import Table, read_text

NORMAL_REACH = 3
"""A normal prior is cut at so many standard deviations."""


@dataclass
class Runs:
    """The tables of a model of kind "table". `design`, `outputs` and `errors` have a row per run."""

    priors: pd.DataFrame
    design: pd.DataFrame
    outputs: pd.DataFrame
    measurements: pd.DataFrame
    errors: pd.DataFrame | None = None
    covariance: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)


def _words(path: Path, columns: Sequence[str] | None, least: int | None = None) -> Table:
    """Words with any spaces between, and # before a comment. Without `columns`, the first row sets them."""
    lines = enumerate(read_text(path).splitlines(), 1)
    rows = [(number, words) for number, line in lines if (words := line.partition("#")[0].split())]
    names = tuple(map(str, range(1, len(rows[0][1]) + 1)) if columns is None and rows else columns or ())
    for number, words in rows:
        if not (least or len(names)) <= len(words) <= len(names):
            raise InputError(
                f"{path}, line {number}: {len(words)} entries, but there should be {len(names)}."
            )
    return Table(
        path, names, [(number, words + [""] * (len(names) - len(words))) for number, words in rows], " "
    )


def _named(table: Table) -> list[str]:
    names = table.texts("name")
    for row in np.flatnonzero(pd.Index(names).duplicated()).tolist():
        raise InputError(f"{table.place(row)}: {names[row]!r} is listed twice.")
    return names


def _priors(table: Table) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for row, (name, kind, a, b) in enumerate(
        zip(_named(table), table.texts("prior"), table.numbers("a"), table.numbers("b"), strict=True)
    ):
        if kind.lower() == "gaussian":
            rows.append(
                {
                    "name": name,
                    "min": a - NORMAL_REACH * b,
                    "max": a + NORMAL_REACH * b,
                    "prior": "normal",
                    "mean": a,
                    "sd": b,
                }
            )
        elif kind.lower() == "uniform":
            rows.append({"name": name, "min": a, "max": b})
        else:
            raise InputError(f"{table.place(row)}: the prior {kind!r} is neither uniform nor gaussian.")
    return pd.DataFrame(rows, columns=["name", "min", "max", "prior", "mean", "sd"]).dropna(axis=1, how="all")


def _by_folders(
    home: Path, files: tuple[str, str], priors: pd.DataFrame, measured: pd.DataFrame, wanted: Table
) -> Runs:
    """A folder per run, with a file of parameters and one of results. A run without results has failed."""
    folders = sorted(
        (path.parent for path in home.glob(f"*/{files[0]}")), key=lambda path: (len(path.name), path.name)
    )
    if not folders:
        raise InputError(f"{home}: holds no folders with a file {files[0]}.")
    names, design, results = _named(wanted), [], []
    for row in np.flatnonzero(~pd.Index(names).isin(measured.index)).tolist():
        raise InputError(f"{wanted.place(row)}: {names[row]!r} has no measured value.")
    for folder in folders:
        table = _words(folder / files[0], ("name", "value"))
        design.append(dict(zip(_named(table), table.numbers("value"), strict=True)))
        for name in set(priors["name"]) - design[-1].keys():
            raise InputError(f"{table.path}: the parameter {name!r} is missing.")
        if not (folder / files[1]).exists():
            results.append(np.full((len(names), 2), np.nan))
            continue
        table = _words(folder / files[1], ("name", "value", "error"), 2)
        results.append(
            pd.DataFrame(table.matrix(["value", "error"]), _named(table)).reindex(names).to_numpy()
        )
    index, (values, errors) = (
        pd.Index([folder.name for folder in folders], name="run"),
        np.moveaxis(np.array(results), 2, 0),
    )
    return Runs(
        priors=priors,
        design=pd.DataFrame(design, index)[priors["name"]],
        outputs=pd.DataFrame(values, index, names),
        measurements=measured.loc[names].rename_axis("observable").reset_index(),
        errors=pd.DataFrame(errors, index, names).fillna(0) if (errors > 0).any() else None,
    )


def _madai(folder: Path) -> Runs:
    settings = {
        "MODEL_OUTPUT_DIRECTORY": "model_output",
        "EXPERIMENTAL_RESULTS_FILE": "experimental_results.dat",
    }
    if (path := folder / "settings.dat").exists():
        lines = (line.partition("#")[0].strip().split(maxsplit=1) for line in read_text(path).splitlines())
        settings |= {words[0].upper(): words[-1] for words in lines if words}
    priors = _priors(_words(folder / "parameter_priors.dat", ("prior", "name", "a", "b")))
    if (path := folder / "inactive_parameters.dat").exists() and (fixed := _words(path, ("name", "value"))):
        for row in np.flatnonzero(~pd.Index(_named(fixed)).isin(priors["name"])).tolist():
            raise InputError(f"{fixed.place(row)}: this parameter has no prior.")
        priors["value"] = priors["name"].map(dict(zip(_named(fixed), fixed.numbers("value"), strict=True)))
    table = _words(folder / settings["EXPERIMENTAL_RESULTS_FILE"], ("name", "value", "error"))
    measured = pd.DataFrame({name: table.numbers(name) for name in ("value", "error")}, _named(table))
    wanted = _words(folder / "observable_names.dat", ("name",))
    return _by_folders(
        folder / settings["MODEL_OUTPUT_DIRECTORY"],
        ("parameters.dat", "results.dat"),
        priors,
        measured,
        wanted,
    )


def _smooth(info: Path) -> Runs:
    priors = _priors(_words(info / "modelpar_info.txt", ("name", "prior", "a", "b", "scale"), 4))
    table = _words(info / "experimental_info.txt", ("name", "value", "error", "theory"), 3)
    error = np.hypot(table.numbers("error"), np.nan_to_num(table.numbers("theory", optional=True)))
    measured = pd.DataFrame({"value": table.numbers("value"), "error": error}, _named(table))
    wanted = _words(info / "observable_info.txt", ("name", "sigma"), 1)
    return _by_folders(
        info.resolve().parent / "modelruns", ("mod_parameters.txt", "obs.txt"), priors, measured, wanted
    )


def _header(path: Path) -> dict[str, list[str]]:
    lines = (line.lstrip("#").split() for line in read_text(path).splitlines() if line.startswith("#"))
    return {words[0].lower(): words[1:] for words in lines if words}


def _only(paths: Iterable[Path], what: str, folder: Path) -> Path:
    if len(paths := sorted(paths)) != 1:
        listed = f": {', '.join(path.name for path in paths)}. Keep one in the folder" * bool(paths)
        raise InputError(f"{folder}: {len(paths)} files hold {what}{listed}.")
    return paths[0]


def _numbers(path: Path, shape: tuple[int, int], *, may_fail: bool = False) -> np.ndarray:
    table = _words(path, None)
    if (len(table), len(table.columns)) != shape:
        raise InputError(
            f"{path}: {len(table)} rows of {len(table.columns)}, in place of {shape[0]} of {shape[1]}."
        )
    return (
        table.matrix(table.columns) if may_fail else np.column_stack(list(map(table.numbers, table.columns)))
    )


def _jetscape_data(path: Path, labels: list[str]) -> pd.DataFrame:
    """Errors come as pairs such as stat,low and stat,high."""
    table, group = _words(path, labels), path.stem.removeprefix("Data_")
    x = table.numbers("x") if "x" in table else (table.numbers("xmin") + table.numbers("xmax")) / 2
    rows = pd.DataFrame(
        {
            "observable": [f"{group}[{own:g}]" for own in x],
            "group": group,
            "x": x,
            "value": table.numbers("y"),
        }
    )
    for kind in (label.removesuffix(",low") for label in labels if label.endswith(",low")):
        name = "stat_err" if kind.lower().startswith("stat") else "sys_err"
        rows[name] = np.hypot(
            rows.get(name, 0), (abs(table.numbers(f"{kind},low")) + abs(table.numbers(f"{kind},high"))) / 2
        )
    return rows


def _jetscape(folder: Path) -> Runs:
    headers = {path: _header(path) for path in sorted(folder.glob("*.dat"))}

    def naming(**keys: str) -> list[Path]:
        return [
            path for path, own in headers.items() if all(own.get(key) == [name] for key, name in keys.items())
        ]

    source = _only((path for path, own in headers.items() if "parameter" in own), "a design", folder)
    table = _words(source, headers[source]["parameter"])
    design = pd.DataFrame({name: table.numbers(name) for name in table.columns}).rename_axis("run")
    data = {
        path.name: _jetscape_data(path, own["label"])
        for path, own in headers.items()
        if "label" in own and naming(data=path.name)
    }
    for path, own in headers.items():
        if "design" in own and own.get("data", [""])[0] not in data:
            raise InputError(f"{path}: its data file is not in the folder.")
    if not data:
        raise InputError(f"{folder}: holds no data with predictions.")
    outputs = [
        _numbers(
            _only(naming(data=name), f"predictions for {name}", folder),
            (len(rows), len(design)),
            may_fail=True,
        )
        for name, rows in data.items()
    ]
    measured = pd.concat(data, names=["file", "row"])
    names, owner = measured["observable"].tolist(), measured.index.get_level_values("file")
    covariance = np.diag((measured.filter(like="_err") ** 2).sum(axis=1))
    pairs = [(first, second) for first in data for second in data if naming(data1=first, data2=second)]
    for first, second in pairs:
        path = _only(naming(data1=first, data2=second), f"the covariance of {first} and {second}", folder)
        block = _numbers(path, (len(data[first]), len(data[second])))
        covariance[np.ix_(owner == second, owner == first)] = block.T
        covariance[np.ix_(owner == first, owner == second)] = block
    return Runs(
        priors=pd.DataFrame(
            {"name": design.columns, "min": design.min().to_numpy(), "max": design.max().to_numpy()}
        ),
        design=design,
        outputs=pd.DataFrame(np.concatenate(outputs).T, design.index, names),
        measurements=measured.reset_index(drop=True),
        covariance=pd.DataFrame(covariance, columns=names) if pairs else None,
        notes=["This layout has no priors, so priors.csv holds the ranges of the design."],
    )


_LAYOUTS: dict[str, Callable[[Path], Runs]] = {
    "parameter_priors.dat": _madai,
    "modelpar_info.txt": _smooth,
    "Design*.dat": _jetscape,
}
"""By the file that gives each away."""


def read_layout(folder: Path) -> Runs:
    """The telling file may be in the folder, or one level down."""
    for depth in ("", "*/"):
        found = {
            path.parent: read for name, read in _LAYOUTS.items() for path in sorted(folder.glob(depth + name))
        }
        if len(found) > 1:
            raise InputError(
                f"{folder}: holds several training sets. Name one of: {', '.join(map(str, found))}."
            )
        for home, read in found.items():
            runs = read(home)
            plain = {name: re.sub(r"[^\w.+-]+", "_", name).strip("_.+-") for name in runs.priors["name"]}
            if any(name != own for name, own in plain.items()):
                runs.priors = runs.priors.assign(label=runs.priors["name"], name=list(plain.values()))
                runs.design = runs.design.rename(columns=plain)
            return runs
    raise InputError(
        f"{folder}: there is no {' and no '.join(_LAYOUTS)}, so this is no training set "
        "of MADAI, Smooth Emulator or JETSCAPE STAT."
    )
