"""The campaign file, read and checked before any work starts."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from littlebang.analysis.settings import (
    CalibrationSettings,
    DesignSettings,
    EmulatorSettings,
    Parameter,
)
from littlebang.deploy.profile import Limits
from littlebang.orchestrator.covariance import Block
from littlebang.orchestrator.data import Measurements, name_rows, read_measurements, read_requests
from littlebang.orchestrator.data_sources import DataSettings, read_data
from littlebang.orchestrator.errors import InputError, describe_point
from littlebang.orchestrator.inference_checks import check_inference
from littlebang.orchestrator.rows import Rows
from littlebang.orchestrator.training_set import TrainingSet, read_training_set
from littlebang.runners.formulas import Function
from littlebang.runners.model import Array, Model, Parameters, Request
from littlebang.runners.registry import load_model
from littlebang.runners.settings import Schema, Settings, suggest, validate
from littlebang.runners.table_model import TableModel
from littlebang.runners.tables import Table, read_table, read_text

# These names become folders of the store, where "chain" and "draw" are ArviZ's.
_NAME = re.compile(r"(?!__|zarr\.json$)\w[\w.+-]{0,99}")
_RESERVED_PARAMETERS = ("chain", "draw", "seed")
MAX_CHARACTERS = 10**6
MAX_DEPTH = 20
_LONG_KEY = re.compile(rf"(?:\. *[\w\"'-]++ *+){{{MAX_DEPTH * 10}}}")
"""The parser's time grows with the square of a dotted key's length."""


class CampaignSettings(Settings):
    """The whole file. The model checks its own tables."""

    seed: int = Field(default=1, ge=0)
    max_cpu_hours: float | None = Field(default=None, gt=0)
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    design: DesignSettings | None = None
    model: dict[str, Any]
    systems: dict[str, Any] = Field(default_factory=dict)
    tasks: Limits = Limits()
    data: DataSettings
    functions: dict[str, Function] = Field(default_factory=dict)
    emulator: EmulatorSettings = EmulatorSettings()
    calibration: dict[str, CalibrationSettings] = Field(default_factory=dict)

    @property
    def chain(self) -> bool:
        return self.model.get("kind") == "chain"


@dataclass(frozen=True)
class Setup:
    """As much of a campaign as it takes to run the model at one point."""

    path: Path
    text: str
    settings: CampaignSettings
    table: Table
    blocks: Sequence[Block]
    requests: list[Request]
    model: Model

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self.settings.parameters

    @property
    def middle(self) -> dict[str, float]:
        return {name: parameter.middle for name, parameter in self.parameters.items()}

    def check_point(self, point: Parameters) -> None:
        """Raise `InputError` unless `point` fills exactly the model's placeholders, with valid values."""
        with located(self.path):
            if (placeholders := self.model.placeholders()) is not None:
                faults = [
                    f"{place}: {{{name}}} is not a parameter. {suggest(name, point)}"
                    for name, place in placeholders.items()
                    if name not in point
                ]
                faults += [
                    f'parameters.{name}: is unused. Write "{{{name}}}" under [model], or remove it.'
                    for name in point
                    if name not in placeholders
                ]
                if faults:
                    raise InputError("\n".join(faults))
            self.model.check(point)


@dataclass(frozen=True)
class Campaign(Setup):
    """A whole study. `names` has one entry per row of the data table."""

    design: DesignSettings
    names: list[str]
    measurements: Measurements
    calibrations: dict[str, CalibrationSettings]
    functions: dict[str, Function]
    """The model's own, and those of the file."""
    training_set: TrainingSet | None
    """The runs of a model of kind "table"."""

    @property
    def default_folder(self) -> Path:
        return self.path.parent / "runs" / self.path.stem

    @property
    def rows(self) -> Rows:
        return Rows(
            self.table,
            self.names,
            [request.observable for request in self.requests],
            self.measurements.groups,
            self.measurements.measured,
        )

    def rows_used(self, calibration: str) -> Array:
        """A mask of the rows that a calibration fits."""
        return self.rows.used(calibration, self.calibrations[calibration])


@contextmanager
def located(path: Path) -> Iterator[None]:
    """Put the campaign file's name before each fault that starts with a key, such as "model.kind: "."""
    try:
        yield
    except InputError as error:
        keys = "|".join(CampaignSettings.model_fields)
        starts = re.compile(rf"^(?=({keys})(\.[^\s:,]+)?:)(?!\S+\.(csv|toml):)", re.MULTILINE)
        raise InputError(starts.sub(lambda _: f"{path}: ", str(error))) from None


def _read_priors(path: Path) -> dict[str, Parameter]:
    table = read_table(path, required=("name", "min", "max"))
    columns: dict[str, list[Any]] = {"label": table.texts("label")} if "label" in table else {}
    if "prior" in table:
        columns["prior"] = [text.lower() for text in table.texts("prior")]
    for key in ("min", "max", "mean", "sd", "value"):
        if key in table:
            columns[key] = ["" if np.isnan(x) else x for x in table.numbers(key, optional=True).tolist()]
    priors = {}
    for row, name in enumerate(table.texts("name")):
        if name in priors:
            raise InputError(f"{table.place(row)}: the parameter {name!r} is listed twice.")
        given = {key: column[row] for key, column in columns.items() if column[row] != ""}
        priors[name] = validate(Parameter, given, f"{table.place(row)}: {name}")
    return priors


def _depth(value: object) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(_depth, inner), default=0)


def parse_toml(path: Path, text: str) -> dict[str, Any]:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path}: the file is longer than the limit of {MAX_CHARACTERS:,} characters.")
    try:
        if not _LONG_KEY.search(text) and _depth(document := tomllib.loads(text)) <= MAX_DEPTH:
            return document
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: this is not valid TOML: {error}.") from None
    except RecursionError:
        pass
    raise InputError(f"{path}: tables or lists are nested deeper than the limit of {MAX_DEPTH} levels.")


def validate_file(schema: type[Schema], document: object, path: Path) -> Schema:
    """Read a whole file as `schema`, or raise `InputError` with the file's name before each fault."""
    try:
        return validate(schema, document, "")
    except InputError as error:
        lines = (f"{path}: {line.removeprefix(': ')}" for line in str(error).splitlines())
        raise InputError("\n".join(lines)) from None


def _read_settings(path: Path, text: str) -> CampaignSettings:
    document = parse_toml(path, text)
    if isinstance(document.get("parameters"), str):
        document["parameters"] = _read_priors(path.parent / document["parameters"])
    settings = validate_file(CampaignSettings, document, path)
    for table in ("parameters", "functions", "calibration"):
        for name in getattr(settings, table):
            if not _NAME.fullmatch(name):
                raise InputError(f"{path}: {table}: {name!r} cannot be a name. Use letters, digits and _.")
    for name in settings.parameters.keys() & _RESERVED_PARAMETERS:
        raise InputError(f"{path}: parameters.{name}: this name is reserved. Choose another.")
    return settings


def load_setup(file: Path | str, model_overrides: Mapping[str, Any] | None = None) -> Setup:
    """Read a campaign file and its data table, and build its model."""
    path = Path(file)
    text = read_text(path)
    settings = _read_settings(path, text)
    data = read_data(settings.data, path.parent, binned=settings.chain)
    requests = read_requests(data.table)
    overrides = dict(model_overrides or {})
    systems = {
        name: own | overrides if isinstance(own, dict) else own for name, own in settings.systems.items()
    }
    with located(path):
        model = load_model(
            settings.model | overrides,
            systems=systems,
            requests=requests,
            folder=path.parent.absolute(),
        )
    return Setup(path, text, settings, data.table, data.blocks, requests, model)


def _check_ranges(setup: Setup) -> None:
    """Check the model at the middle, at each parameter's two ends, and at the lowest and highest corner."""
    setup.check_point(setup.middle)
    corners = [{name: getattr(p, end) for name, p in setup.parameters.items()} for end in ("min", "max")]
    for moved in [{name: value} for corner in corners for name, value in corner.items()] + corners:
        try:
            setup.check_point(setup.middle | moved)
        except InputError as error:
            raise InputError(f"{error}\nThis happens at {describe_point(moved)}. Narrow the range.") from None


def _design_and_runs(setup: Setup, names: list[str]) -> tuple[DesignSettings, TrainingSet | None]:
    design = setup.settings.design
    if not isinstance(setup.model, TableModel):
        if design is None:
            raise InputError("design: is missing. Add [design] with, for example, points = 100.")
        return design, None
    if design is not None:
        raise InputError('design: a model of kind "table" brings its own design. Remove [design].')
    nothing = DesignSettings.model_construct(points=0)
    return nothing, read_training_set(
        setup.model.settings, setup.path.parent, setup.parameters, names, nothing.max_failed
    )


def load_campaign(file: Path | str) -> Campaign:
    """Read a campaign, or raise `InputError` with the place of the fault. Simulates nothing."""
    setup = load_setup(file)
    path, settings = setup.path, setup.settings
    _check_ranges(setup)
    if shortfalls := [text for text, fatal in setup.model.shortfalls(setup.middle).items() if fatal]:
        raise InputError("\n".join(shortfalls[:10]))
    with located(path):
        if all(parameter.value is not None for parameter in settings.parameters.values()):
            problem = "none is free" if settings.parameters else "is missing"
            raise InputError(f"parameters: {problem}. Add a line such as x = {{ min = 0, max = 1 }} there.")
        names = name_rows(setup.table, setup.requests)
        design, training_set = _design_and_runs(setup, names)
        covariance = path.parent / settings.data.covariance if settings.data.covariance else None
        own = {
            name: f
            for name, f in setup.model.functions(setup.middle).items()
            if f.variable not in setup.parameters
        }
        campaign = Campaign(
            **vars(setup),
            design=design,
            names=names,
            measurements=read_measurements(
                setup.table,
                names,
                covariance,
                settings.data.systematics,
                setup.blocks,
                settings.data.unmeasured,
            ),
            calibrations=settings.calibration or {"all": CalibrationSettings()},
            functions=own | settings.functions,
            training_set=training_set,
        )
        check_inference(campaign)
    return campaign
