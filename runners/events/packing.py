"""Several events' arrays, of different shapes, within one summary."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from littlebang.runners.medium import AnySurface, Hypersurface, Shell, Surface
from littlebang.runners.model import Summary

SURFACES = "surfaces"


def pack(prefix: str, events: Sequence[Summary]) -> Summary:
    """`prefix` holds their number, PREFIX/NAME their values in a row, and PREFIX/NAME/shape their shapes."""
    packed = {prefix: np.array(len(events))}
    for name in events[0]:
        packed[f"{prefix}/{name}"] = np.concatenate([np.ravel(event[name]) for event in events])
        packed[f"{prefix}/{name}/shape"] = np.array([np.shape(event[name]) for event in events], int)
    return packed


def unpack(prefix: str, summary: Summary, number: int) -> Summary:
    event = {}
    for key, shapes in summary.items():
        if key.startswith(f"{prefix}/") and key.endswith("/shape"):
            name, sizes = key.removesuffix("/shape"), shapes.prod(axis=1)
            values = summary[name][sizes[:number].sum() :][: sizes[number]]
            event[name.removeprefix(f"{prefix}/")] = values.reshape(shapes[number])
    return event


def pack_surfaces(surfaces: Sequence[AnySurface]) -> Summary:
    return pack(
        SURFACES, [{field.name: getattr(own, field.name) for field in fields(own)} for own in surfaces]
    )


def unpack_surface(summary: Summary, number: int) -> AnySurface:
    own: dict[str, Any] = {
        name: values if values.ndim else values.item()
        for name, values in unpack(SURFACES, summary, number).items()
    }
    return (Hypersurface if "elements" in own else Shell if "load" in own else Surface)(**own)
