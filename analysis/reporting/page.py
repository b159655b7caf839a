"""The report: one HTML page that needs no other file and runs no script."""

from importlib.resources import files
from pathlib import Path

import jinja2
import matplotlib.style
import pandas as pd

from littlebang.analysis.reporting import sections, verdict
from littlebang.analysis.reporting.contents import Contents
from littlebang.analysis.reporting.exhibits import Exhibits, Image, data_address
from littlebang.analysis.reporting.style import STYLE


def render_report(contents: Contents) -> tuple[str, dict[str, bytes | pd.DataFrame]]:
    """The page, and its figures and tables as `Exhibits.files`."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / name).read_text(encoding="utf-8")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["g"] = lambda number, digits=4: f"{number:.{digits}g}"
    show, findings = Exhibits(), verdict.findings(contents)
    with matplotlib.style.context(STYLE):
        page = environment.get_template("page.html").render(
            title="/".join(Path(contents.campaign.attrs["file"]).parts[-2:]),
            contents=contents,
            campaign=contents.campaign.attrs,
            observables=contents.campaign.sizes["observable"],
            findings=findings,
            headline=verdict.headline(findings),
            calibrations={name: sections.calibration(show, name, contents) for name in contents.converged},
            comparison=contents.converged and sections.comparison(show, contents),
            emulator=contents.survey is not None and sections.surrogate(show, contents),
            simulations=sections.simulations(show, contents),
            cost=sections.cost(show, contents),
            pictures={
                caption: Image(data_address(png), 960, "") for caption, png in contents.pictures.items()
            },
        )
    return page, show.files
