"""Validation of settings tables, with errors that name the place and suggest a fix."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from littlebang.runners.model import ModelInputError, Parameters

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_TYPE_LABEL = re.compile(r"(constrained-)?(float|int|str|bool)|.*\[.*\]")
Schema = TypeVar("Schema", bound=BaseModel)


class Settings(BaseModel):
    """Base of every settings table: immutable, finite, and without unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them."""
    by_lower = {choice.lower(): choice for choice in choices}
    if near := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[near[0]]!r}?"
    return f"Choose from: {', '.join(by_lower.values())}." if by_lower else "None is defined."


def known_kind(kind: object, kinds: Iterable[str], place: str) -> str:
    """`kind` if it is one of `kinds`; else raise `ModelInputError` for the key at `place`."""
    if not isinstance(kind, str) or kind not in kinds:
        problem = "is missing" if kind is None else f"{kind!r} is unknown"
        raise ModelInputError(f"{place}: {problem}. {suggest(str(kind), kinds)}")
    return kind


def _tables_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _tables_in(argument)


def _labels(table: type[BaseModel], *, tagged: bool) -> list[object]:
    """What pydantic may call `table` as a member of a union: its name, or a value of its `kind` or `form`."""
    tags = [table.model_fields[tag].annotation for tag in ("kind", "form") if tag in table.model_fields]
    return [table.__name__, *(value for tag in tags for value in get_args(tag) if tagged)]


def _follow(schema: type[BaseModel], location: tuple[int | str, ...]) -> tuple[list[str], list[str]]:
    """The path as the user wrote it, without pydantic's union labels, and the keys allowed at its end."""
    tables, path, allowed = [schema], [], []
    for step in map(str, location):
        if chosen := [table for table in tables if step in _labels(table, tagged=len(tables) > 1)]:
            tables = chosen
        elif not _TYPE_LABEL.fullmatch(step) or (tables and step in tables[0].model_fields):
            path.append(step)
            allowed = [name for table in tables for name in table.model_fields]
            if fields := [table.model_fields[step] for table in tables if step in table.model_fields]:
                tables = [table for field in fields for table in _tables_in(field.annotation)]
    return path, allowed


def _explain(schema: type[BaseModel], error: ErrorDetails) -> tuple[list[str], str]:
    """The path of one fault, and its cause."""
    path, allowed = _follow(schema, error["loc"])
    given, context = error["input"], error.get("ctx", {})
    if "discriminator" in context:
        path.append(context["discriminator"].strip("'"))
    match error["type"]:
        case "extra_forbidden":
            return path, f"unknown key. {suggest(str(error['loc'][-1]), allowed)}"
        case "missing" | "union_tag_not_found":
            return path, "is missing."
        case "union_tag_invalid" | "literal_error":
            word = context.get("tag", given)
            expected = context.get("expected_tags") or context["expected"]
            choices = [choice.strip("'") for choice in re.split(", | or ", expected)]
            return path, f"{word!r} is unknown. {suggest(str(word), choices)}"
        case "value_error":
            return path, str(context["error"])
        case "model_type" | "dict_type" | "model_attributes_type":
            return path, f"should be a table, but is {given!r}."
    return path, f"{error['msg'].removeprefix('Input ')}, but is {given!r}."


def validate(schema: type[Schema], table: object, place: str) -> Schema:
    """Read `table` as `schema`, or raise `ModelInputError` with one line per fault, each under `place`."""
    try:
        return schema.model_validate(table)
    except ValidationError as invalid:
        # A misspelt key also leaves the right one missing, so unknown keys come first.
        errors = sorted(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        faults = (_explain(schema, error) for error in errors)
        lines = (f"{'.'.join(filter(None, [place, *path]))}: {cause}" for path, cause in faults)
        raise ModelInputError("\n".join(dict.fromkeys(lines))) from None


def find_placeholders(value: object, place: str) -> dict[str, str]:
    """Each "{name}" under `value`, with a place where it stands."""
    if isinstance(value, str):
        match = PLACEHOLDER.fullmatch(value)
        return {match[1]: place} if match else {}
    found: dict[str, str] = {}
    if isinstance(value, Mapping | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            found = find_placeholders(item, f"{place}.{key}") | found
    return found


def substitute(value: Any, parameters: Parameters) -> Any:
    """A copy of `value` with each "{name}" replaced by that parameter."""
    if isinstance(value, Mapping):
        return {key: substitute(item, parameters) for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, parameters) for item in value]
    if isinstance(value, str) and (match := PLACEHOLDER.fullmatch(value)):
        return float(parameters[match[1]])
    return value


def merged(shared: Any, own: Any) -> Any:
    """Nested tables, with `own` over `shared`. A table of another kind or form replaces the other whole."""
    if not (isinstance(shared, Mapping) and isinstance(own, Mapping)):
        return own
    if any(tag in own and tag in shared and own[tag] != shared[tag] for tag in ("kind", "form")):
        return own
    return {**shared, **{key: merged(shared.get(key), value) for key, value in own.items()}}
