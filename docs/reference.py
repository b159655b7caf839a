"""Writes reference.md from the schema of the campaign file: python docs/reference.py."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from littlebang.analysis.settings import CalibrationSettings, DesignSettings, EmulatorSettings, Parameter
from littlebang.deploy.profile import Limits
from littlebang.orchestrator.campaign import CampaignSettings
from littlebang.orchestrator.covariance import Systematics
from littlebang.orchestrator.data_sources import DataSettings
from littlebang.orchestrator.imports.source import Source
from littlebang.runners import stages
from littlebang.runners.formulas import Function
from littlebang.runners.hydro.fireball import Fireball
from littlebang.runners.hydro.transport import Viscosity
from littlebang.runners.initial.nuclei import System
from littlebang.runners.initial.streaming import FreeStreaming
from littlebang.runners.observables.femtoscopy import Femtoscopy
from littlebang.runners.programs.command import Command
from littlebang.runners.programs.program import Program
from littlebang.runners.python_model import PythonSettings
from littlebang.runners.table_model import TableSettings

PAGE = Path(__file__).with_suffix(".md")
_OPENING = """# Every key of the campaign file

`docs/reference.py` writes this page from the schema. Each table links to the pages that explain its keys.
They also say what holds where no default is given, and where a key takes a shorter form, such as
one value for a list or a table. Units are GeV and fm, and mb for cross sections.
"""
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_TYPES = {"string": "text", "array": "list", "object": "table", "boolean": "true or false"}
_STAGE_PAGES = {"cascade": "cascade", "energy_loss": "energy-loss"}


class Table(NamedTuple):
    heading: str
    schema: type[BaseModel]
    pages: str
    """Those that explain it, separated by spaces."""


def _stage_tables() -> Iterator[Table]:
    for stage, kinds in stages.KINDS.items():
        for kind in kinds:
            own = stages.stage_classes({stage: {"kind": kind}})[stage]
            pages = _STAGE_PAGES.get(stage, "chain")
            if issubclass(own, Program):
                pages = f"{'adapters ' * (kind != 'command')}programs {pages}"
            if kind in ("participants", "smash-file", "smash"):
                pages += " three-dimensions"
            yield Table(f"`[model.{stage}]`: {kind}", own, pages + " events" * ("pool" in own.model_fields))
        if stage == "hydro":
            yield Table("`[model.hydro]`: builtin, in three dimensions", Fireball, "three-dimensions chain")
            for form in Viscosity.__subclasses__():
                yield Table(f"A viscosity: {form.model_fields['form'].default}", form, "chain")


def tables() -> list[Table]:
    return [
        Table("The top of the file", CampaignSettings, "campaign"),
        Table("`[parameters.NAME]`", Parameter, "campaign"),
        Table("`[design]`", DesignSettings, "campaign inference"),
        Table("`[tasks]`", Limits, "campaign"),
        Table("`[data]`", DataSettings, "campaign"),
        Table("`[data.systematics]`", Systematics, "campaign"),
        Table("`[[data.hepdata]]`", Source, "imports"),
        Table("`[emulator]`", EmulatorSettings, "emulator"),
        Table("`[functions.NAME]`", Function, "emulator"),
        Table("`[calibration.NAME]`", CalibrationSettings, "inference"),
        Table("`[model]`: python", PythonSettings, "campaign"),
        Table("`[model]`: table", TableSettings, "tables"),
        Table("`[model]`: command", Command, "programs"),
        Table("`[model]`: chain", stages.ChainSettings, "chain events energy-loss"),
        Table("`[systems.NAME]`", System, "chain"),
        *_stage_tables(),
        Table("`[model.free_streaming]`", FreeStreaming, "chain"),
        Table("`[model.femtoscopy]`", Femtoscopy, "chain"),
    ]


def _takes(schema: dict[str, Any]) -> str:
    if options := schema.get("anyOf", schema.get("oneOf")):
        return " or ".join(dict.fromkeys(_takes(own) for own in options if own.get("type") != "null"))
    if schema.get("type") == "null":
        return ""
    item = schema.get("items", schema)
    if choices := item.get("enum", [item["const"]] if "const" in item else []):
        return "list of " * ("items" in schema) + ", ".join(f"`{json.dumps(own)}`" for own in choices)
    bounds = [
        f"{sign} {schema[name]:,}".removesuffix(".0") for name, sign in _BOUNDS.items() if name in schema
    ]
    kind = schema.get("type", "object")
    return f"{_TYPES.get(kind, kind)} {', '.join(bounds)}".strip()


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None or isinstance(value, BaseModel | dict) or value in ((), []):
        return ""
    return f"`{json.dumps(value)}`"


def keys(table: Table) -> Iterator[tuple[str, str, str]]:
    schemas = table.schema.model_json_schema()["properties"]
    for key, field in table.schema.model_fields.items():
        takes = "text with a unit" if key.endswith("_limit") else _takes(schemas[key])
        if takes and key not in ("kind", "form", "values"):
            yield key, takes, _default(field)


def page() -> str:
    lines = [_OPENING]
    for table in tables():
        links = ", ".join(f"[{name.replace('-', ' ')}]({name}.md)" for name in table.pages.split())
        rows = [f"| `{key}` | {takes} | {default} |" for key, takes, default in keys(table)]
        lines += [f"## {table.heading}\n", f"See {links}.\n" if rows else "It has no keys.\n"]
        lines += ["| Key | Takes | Default |", "|---|---|---|", *rows, ""] * bool(rows)
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
