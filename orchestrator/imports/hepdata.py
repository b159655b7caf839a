"""HEPData tables as downloaded, in YAML or CSV. All values stay text until they are used."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import yaml

from littlebang.orchestrator.errors import InputError
from littlebang.runners.tables import read_text

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 20
MAX_NODES = 2 * 10**6
"""With every alias expanded."""
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_METADATA = re.compile(r"(table_doi|name|description|data_file|license|keyword [^:]*):")
_NUMBER = re.compile(r"[+-]?[\d.,]+(e[+-]?\d+)?%?", re.IGNORECASE)


class Bin(NamedTuple):
    value: str = ""
    low: str = ""
    high: str = ""


class Uncertainty(NamedTuple):
    label: str
    plus: str
    minus: str


class Point(NamedTuple):
    line: int
    bins: tuple[Bin, ...]
    value: str
    errors: list[Uncertainty]


@dataclass
class Variable:
    """A dependent variable. Names end in their units, in brackets."""

    name: str
    qualifiers: list[tuple[str, str]]
    axes: list[str]
    points: list[Point] = field(default_factory=list)


def _check_size(path: Path, text: str) -> None:
    """Before anything is built from the text."""
    total, opened = 0, []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, _LOADER):
        total += sizes.get(event.anchor, MAX_NODES) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1
        if len(opened) > MAX_DEPTH or total > MAX_NODES:
            limit = (
                f"{MAX_DEPTH} levels"
                if len(opened) > MAX_DEPTH
                else f"{MAX_NODES:,} entries, aliases included"
            )
            raise InputError(f"{path}, line {event.start_mark.line + 1}: this is past the limit of {limit}.")


class _Node:
    """A place in a YAML document."""

    def __init__(self, path: Path, node: yaml.Node) -> None:
        self._path, self._node, self.line = path, node, node.start_mark.line + 1
        self.keys = {}
        if isinstance(node, yaml.MappingNode):
            self.keys = {key.value: value for key, value in node.value if isinstance(key, yaml.ScalarNode)}

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self._path}, line {self.line}: {cause}")

    def __getitem__(self, key: str) -> "_Node":
        if key not in self.keys:
            raise self.fault(f"{key} is missing. Is the file cut short?")
        return _Node(self._path, self.keys[key])

    def text(self, key: str, *, optional: bool = False) -> str:
        if optional and key not in self.keys:
            return ""
        if not isinstance((child := self[key])._node, yaml.ScalarNode):
            raise child.fault(f"{key} should be a number or text.")
        return "" if child._node.tag.endswith(":null") else str(child._node.value).strip()

    def each(self, key: str, *, optional: bool = False) -> list["_Node"]:
        if optional and (key not in self.keys or not self.keys[key].value):
            return []
        if not isinstance((child := self[key])._node, yaml.SequenceNode):
            raise child.fault(f"{key} should be a list.")
        return [_Node(self._path, item) for item in child._node.value]

    def with_units(self) -> str:
        units = self.text("units", optional=True)
        return self.text("name") + f" [{units}]" * bool(units)


def _uncertainty(error: _Node) -> Uncertainty:
    label = error.text("label", optional=True)
    if "asymerror" in error.keys:
        return Uncertainty(label, error["asymerror"].text("plus"), error["asymerror"].text("minus"))
    return Uncertainty(label, error.text("symerror"), error.text("symerror"))


def _bin(node: _Node) -> Bin:
    ranged = bool(node.keys.keys() & {"low", "high"})
    return Bin(
        node.text("value", optional=ranged), *(node.text(end, optional=not ranged) for end in ("low", "high"))
    )


def _of_document(table: _Node) -> Iterator[Variable]:
    axes = table.each("independent_variables")
    columns = [list(map(_bin, axis.each("values"))) for axis in axes]
    for own in table.each("dependent_variables"):
        qualifiers = [
            (each.with_units(), each.text("value")) for each in own.each("qualifiers", optional=True)
        ]
        found = Variable(
            own["header"].with_units(), qualifiers, [axis["header"].with_units() for axis in axes]
        )
        values = own.each("values")
        for name, column in zip(found.axes, columns, strict=True):
            if len(column) != len(values):
                raise own.fault(f"{found.name!r} has {len(values)} values, but {name!r} has {len(column)}.")
        for node, *bins in zip(values, *columns, strict=True):
            errors = list(map(_uncertainty, node.each("errors", optional=True)))
            found.points.append(Point(node.line, tuple(bins), node.text("value"), errors))
        yield found


def _check_end(path: Path, text: str, last: Variable) -> None:
    """YAML stays valid when it is cut within its last number, or among its last point's errors."""
    labels = [[error.label for error in point.errors] for point in last.points if point.value != "-"]
    at_end = (
        bool(last.points)
        and last.points[-1].value != "-"
        and not re.search(r"(?m)^\S", text.split("\n", last.points[-1].line)[-1])
    )
    fewer = (
        at_end
        and len(labels) > 2
        and all(own == labels[0] for own in labels[:-1])
        and len(labels[-1]) < len(labels[0])
    )
    if fewer or not text.rstrip(" ").endswith(("\n", "}", "]", "'", '"', "...")):
        raise InputError(
            f"{path}, line {len(text.splitlines())}: the file seems cut short. If it is whole, "
            "add the line '...'."
        )


def _from_yaml(path: Path, text: str) -> Iterator[Variable]:
    try:
        _check_size(path, text)
        documents = [_Node(path, node) for node in yaml.compose_all(text, _LOADER)]
    except yaml.YAMLError as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: this is not valid YAML: {cause}."
        ) from None
    if listed := [own.text("data_file") for own in documents if "data_file" in own.keys]:
        raise InputError(
            f"{path}: this is the index of a record. Name one of its tables: {', '.join(listed[:20])}."
        )
    tables = [own for own in documents if own.keys.keys() & {"independent_variables", "dependent_variables"}]
    if variables := [variable for own in tables for variable in _of_document(own)]:
        _check_end(path, text, variables[-1])
    yield from variables


def _block(path: Path, qualifiers: list[tuple[str, str]], rows: list[tuple[int, list[str]]]) -> Variable:
    """The value stands before the first error, and the axes before it."""
    (line, names), *body = rows
    first = next((at for at, name in enumerate(names) if name.endswith((" +", " -"))), len(names))
    labels = [name[:-2] for name in names[first::2]]
    if not first or names[first:] != [f"{label} {sign}" for label in labels for sign in "+-"]:
        raise InputError(
            f"{path}, line {line}: a value should be followed by pairs such as 'stat +', 'stat -'."
        )
    axes: dict[str, dict[str, int]] = {}
    for at, name in enumerate(names[: first - 1]):
        stem, _, end = name.rpartition(" ")
        key, part = (stem, end.lower()) if end.upper() in ("LOW", "HIGH") else (name, "value")
        while part in axes.get(key, {}):  # The two axes of a matrix may have one name.
            key += " "
        axes.setdefault(key, {})[part] = at
    found = Variable(names[first - 1], qualifiers, [name.strip() for name in axes])
    for line, cells in body:
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise InputError(f"{path}, line {line}: {len(cells)} cells, but the header has {len(names)}.")
        bins = tuple(Bin(**{part: cells[at] for part, at in own.items()}) for own in axes.values())
        errors = list(map(Uncertainty, labels, cells[first::2], cells[first + 1 :: 2]))
        found.points.append(Point(line, bins, cells[first - 1], errors))
    return found


def _unfinished(text: str, qualifiers: list[tuple[str, str]], rows: list[tuple[int, list[str]]]) -> str:
    """Why the last block may be cut short. A last error that mirrors its partner is whole."""
    if len(rows) < 2:
        return "a block has no rows. Is the file cut short?" * bool(
            qualifiers or (rows and len(rows[0][1]) > 1)
        )
    cells = rows[-1][1]
    if text.endswith(("\n", "\r")) or len(cells) != len(rows[0][1]) or cells[-1] == f"-{cells[-2]}":
        return ""
    return "the last line has no end, so it may be cut short. If it is whole, add a line break."


def _from_csv(path: Path, text: str) -> Iterator[Variable]:
    """Each block has comments, of which some are qualifiers, then a header, and then its rows."""
    lines = [line.strip() for line in text.splitlines()]
    numeric = [line for line in lines if re.match(r"['\"]?[+-]?\d", line)] or lines
    delimiter = next(
        (mark for mark in "\t;" if 2 * sum(mark in line for line in numeric) > len(numeric)), ","
    )
    qualifiers: list[tuple[str, str]] = []
    rows: list[tuple[int, list[str]]] = []
    for number, line in enumerate([*lines, "#"], 1):
        mark = (
            delimiter if delimiter in line.rstrip(delimiter) else ","
        )  # Comments may have kept their commas.
        quote = "'" if line.startswith("'") else '"'
        cells = [
            cell.strip().strip("'").strip()
            for cell in next(
                csv.reader(
                    [line.rstrip(delimiter) if mark != delimiter else line], delimiter=mark, quotechar=quote
                )
            )
        ]
        if not any(cells):
            continue
        comment, data = (
            cells[0].startswith("#"),
            any(_NUMBER.fullmatch(cell) or cell == "-" for cell in cells),
        )
        if number > len(lines) and (fault := _unfinished(text, qualifiers, rows)):
            raise InputError(f"{path}, line {len(lines)}: {fault}")
        if len(rows) > 1 and (comment or not (data or lines[number - 2].strip(delimiter))):
            yield _block(path, qualifiers, rows)
            qualifiers, rows = [], []
        if comment:
            name, *values = filter(None, [cells[0].lstrip("#: ") or "name:", *cells[1:]])
            qualifiers += [(name, values[-1].strip('"'))] if values and not _METADATA.match(name) else []
            rows = []
        elif len(rows) > 1 or (rows and data):
            rows.append((number, cells))
        elif data and len(cells) > 1 and _NUMBER.fullmatch(cells[-1]):
            raise InputError(f"{path}, line {number}: these numbers have no header above them.")
        else:
            rows = [(number, list(filter(None, cells)))]


def read_variables(path: Path) -> list[Variable]:
    text = read_text(path, MAX_BYTES)
    try:
        found = list((_from_yaml if path.suffix.lower() in (".yaml", ".yml") else _from_csv)(path, text))
    except csv.Error as cause:
        raise InputError(f"{path}: {cause}.") from None
    if not found:
        raise InputError(f"{path}: holds no HEPData table.")
    return found
