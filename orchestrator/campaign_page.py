"""The campaign's page in the Dask dashboard. It shows what `status` reads from the store."""

from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2

from littlebang.orchestrator.status import status


@cache
def _template() -> jinja2.Template:
    source = (files(__package__) / "campaign_page.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)


def render_page(folder: Path) -> str:
    return _template().render(folder=str(folder), status=status(folder))
