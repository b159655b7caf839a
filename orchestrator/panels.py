"""The data table as panels of a figure: alike rows together, against centrality, pT or rapidity."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from littlebang.orchestrator.campaign import Campaign
from littlebang.orchestrator.data import MEASURED_COLUMNS, REQUEST_COLUMNS
from littlebang.orchestrator.errors import InputError
from littlebang.runners.observables.labels import axis_label, observable_label, species_label

_AXES = {"cent": "{}%", "pt": "pT {}", "eta": "eta {}", "y": "y {}"}
"""With the text of a range."""
_SERIES_PER_PANEL = 6


class _Row(NamedTuple):
    number: int
    family: tuple[str, str]
    """The quantity and the system."""
    texts: dict[str, str]
    places: dict[str, float]


def _numeric_columns(campaign: Campaign) -> dict[str, list[float]]:
    """Those of the user's own."""
    table, found = campaign.table, {}
    known = {
        table.index(name) for name in (*MEASURED_COLUMNS, *REQUEST_COLUMNS, "name", "group") if name in table
    }
    for index, name in enumerate(table.columns):
        if index not in known:
            with suppress(InputError):
                found[name] = table.numbers(name, optional=True).tolist()
    return found


def _rows(campaign: Campaign) -> list[_Row]:
    """Outside a chain, the name of an observable may tell its bin too. Its group is then the quantity."""
    chain, columns, rows = campaign.settings.chain, _numeric_columns(campaign), []
    counts = Counter(request.observable for request in campaign.requests)
    for number, (request, group) in enumerate(
        zip(campaign.requests, campaign.measurements.groups, strict=True)
    ):
        places = {name: own[number] for name, own in columns.items() if not (chain or np.isnan(own[number]))}
        texts = {"species": species_label(request.species or "")} | {
            name: f"{name} {x:g}" for name, x in places.items()
        }
        for axis, form in _AXES.items():
            low, high = getattr(request, f"{axis}_min"), getattr(request, f"{axis}_max")
            if low is not None and high is not None:
                places[axis], texts[axis] = (
                    (low + high) / 2,
                    form.format(f"{low:g}{'-' if low >= 0 else ' to '}{high:g}"),
                )
            elif low or high:
                texts[axis] = form.format(f"> {low:g}" if low else f"< {high:g}")
        for name in ("pt_edges", "eta_gap", "ref_pt_min", "ref_pt_max", "ref_eta_min", "ref_eta_max"):
            texts[name] = "" if (own := getattr(request, name)) is None else f"{name} {own}"
        quantity = request.observable if chain or counts[request.observable] > 1 or not group else group
        rows.append(_Row(number, (quantity, request.system or ""), texts, places))
    return rows


def _grouped(pairs: Iterable[tuple[Hashable, Any]]) -> list[list[Any]]:
    groups = defaultdict(list)
    for key, item in pairs:
        groups[key].append(item)
    return list(groups.values())


def _lines(rows: list[_Row], axis: str) -> list[list[_Row]]:
    """The rows that differ only along the axis, or in what follows from it, such as a bin's other edge."""
    placed = [row for row in rows if axis in row.places]
    together = _grouped((row.places[axis], row) for row in placed)
    following = {
        name
        for name in {name for row in placed for name in row.places} - _AXES.keys()
        if all(len({row.texts.get(name) for row in own}) == 1 for own in together)
    }
    lines, seen = [], Counter[Hashable]()
    for row in placed:
        texts = {key: text for key, text in row.texts.items() if text and key not in (axis, *following)}
        alike = tuple(sorted(texts.items()))
        lines.append(((alike, seen[alike, row.places[axis]]), row._replace(texts=texts)))
        seen[alike, row.places[axis]] += 1
    return _grouped(lines)


def _series(rows: list[_Row]) -> list[tuple[str, list[_Row]]]:
    """Each row goes along the axis on which it has the most neighbours. One with none stays by centrality."""
    axes = dict.fromkeys(axis for row in rows for axis in row.places)
    candidates = [(axis, own) for axis in axes for own in _lines(rows, axis)]
    found, taken = [], set[int]()
    for axis, own in sorted(candidates, key=lambda pair: (-len(pair[1]), pair[0] != "cent")):
        if (left := [row for row in own if row.number not in taken]) and (len(left) > 1 or axis == "cent"):
            found.append((axis, sorted(left, key=lambda row: row.places[axis])))
            taken |= {row.number for row in left}
    return sorted(found, key=lambda pair: min(row.number for row in pair[1]))


def arrange(campaign: Campaign) -> list[dict[str, Any]]:
    """As `littlebang.analysis.reporting.observables.Panel`. Rows that lie along no axis are in none."""
    chain, panels = campaign.settings.chain, []
    for family in _grouped((row.family, row) for row in _rows(campaign)):
        quantity, system = family[0].family
        found = [((axis, own[0].texts.get("species")), own) for axis, own in _series(family)]
        # A species with several series gets a panel of its own.
        repeated = {key for key, count in Counter(key for key, _ in found).items() if count > 1}
        for alike in _grouped((key if key in repeated else key[0], (key[0], own)) for key, own in found):
            for first in range(0, len(alike), _SERIES_PER_PANEL):
                axis, members = alike[0][0], [own for _, own in alike[first : first + _SERIES_PER_PANEL]]
                texts = [own[0].texts for own in members]
                shared = set.intersection(*(set(own.items()) for own in texts))
                named = [
                    text
                    for key, text in texts[0].items()
                    if (key, text) in shared and key in ("species", "cent")
                ]
                series = [
                    {
                        "label": ", ".join(
                            text for pair in own.items() if pair not in shared for text in pair[1:]
                        ),
                        "rows": [row.number for row in rows],
                        "x": [row.places[axis] for row in rows],
                    }
                    for own, rows in zip(texts, members, strict=True)
                ]
                title = ", ".join(filter(None, [system.replace("$", r"\$"), *named]))
                y = observable_label(quantity) if chain else quantity
                panels.append({"title": title, "x": axis_label(axis, quantity), "y": y, "series": series})
    return panels
