"""Writes a campaign's report, with its figures and tables beside it."""

import os
from pathlib import Path

import pandas as pd

from littlebang.analysis.reporting.contents import Contents
from littlebang.analysis.reporting.page import render_report
from littlebang.orchestrator.csv_output import write_csv
from littlebang.orchestrator.store import withdraw_report

_FLOW = "The principal components in phi and eta, from the last flow-pca in this folder."


def pictures(folder: Path) -> dict[str, bytes]:
    path = folder / "flow-pca/components.png"
    return {_FLOW: path.read_bytes()} if path.is_file() else {}


def write_report(folder: Path, contents: Contents) -> Path:
    page, files = render_report(contents)
    withdraw_report(folder, listing=list(files))
    for name, content in files.items():
        (path := folder / name).parent.mkdir(exist_ok=True)
        write_csv(content, path) if isinstance(content, pd.DataFrame) else path.write_bytes(content)
    draft = folder / "report.partial"
    draft.write_text(page, encoding="utf-8")
    os.replace(draft, folder / "report.html")
    return folder / "report.html"
