"""Validation of settings tables, with errors that name the place and suggest a fix."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from littlebang.runners.model import ModelInputError, Parameters

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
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


def _tables_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _tables_in(argument)


def _follow(schema: type[BaseModel], location: tuple[int | str, ...]) -> tuple[list[str], list[str]]:
    """The path as the user wrote it, without pydantic's union tags, and the keys allowed at its end."""
    tables, path, allowed = [schema], [], []
    for step in location:
        tagged = [
            table
            for table in tables
            for tag in ("kind", "form")
            if tag in table.model_fields and step in get_args(table.model_fields[tag].annotation)
        ]
        if tagged and step != location[-1] or tagged and len(tables) > 1:
            tables = tagged
            continue
        path.append(str(step))
        allowed = [name for table in tables for name in table.model_fields]
        if step in allowed:
            fields = [table.model_fields[str(step)] for table in tables if step in table.model_fields]
            tables = [table for field in fields for table in _tables_in(field.annotation)]
    return path, allowed


def validate(schema: type[Schema], table: object, place: str) -> Schema:
    """Read `table` as `schema`, or raise `ModelInputError` with one line per fault, each under `place`."""
    try:
        return schema.model_validate(table)
    except ValidationError as invalid:
        lines = []
        for error in invalid.errors():
            path, allowed = _follow(schema, error["loc"])
            cause = error["msg"].removeprefix("Value error, ")
            if error["type"] == "extra_forbidden":
                cause = f"unknown key. {suggest(path[-1], allowed)}"
            elif error["type"] == "missing":
                cause = "is missing."
            elif error["type"] == "union_tag_invalid":
                context = error["ctx"]
                choices = re.findall(r"'([^']*)'", context["expected_tags"])
                path.append(context["discriminator"].strip("'"))
                cause = f"{context['tag']!r} is unknown. {suggest(context['tag'], choices)}"
            elif not isinstance(error["input"], dict):
                cause = f"{cause}, but is {error['input']!r}."
            lines.append(f"{'.'.join(filter(None, [place, *path]))}: {cause}")
        raise ModelInputError("\n".join(lines)) from None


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
