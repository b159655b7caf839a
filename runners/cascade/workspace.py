"""The memory in which one event evolves. Kernels allocate nothing: they report `FULL` and get more."""

from typing import Any, NamedTuple

import numpy as np

from littlebang.runners.cascade.lanes import WIDTH
from littlebang.runners.model import Array, SimulationError

Record = Any
"""One element of a structured array."""

DONE, FULL, OUTPUT_FULL, UNKNOWN_CODE, BAD_VECTOR, BAD_MASS, OUTSIDE_CONE = range(7)
MOST_PRODUCTS = 5
MOST_TRACKS = 2**25
FAMILIES = 16
"""Species fall into this many families, towards each of which a hadron has one reach."""
_CACHE_LINE = 64


TRACK = np.dtype(
    [
        # Where the track begins, and its momentum, in light-cone components: x+- = t +- z.
        *((name, "f8") for name in ("xp", "xm", "x", "y", "pp", "pm", "px", "py", "mass")),
        ("start", "f8"),  # proper time at which it begins
        ("stop", "f8"),  # proper time of its collision or foreseen decay
        ("flight", "f8"),  # it is to decay at x + flight * p
        ("kind", "u4"),
        ("channel", "i4"),  # its foreseen decay, or -1
        ("origin", "i4"),  # first track of the products among which it was made; its own index for input
        ("fate", "i4"),  # first track of the products that replaced it, or -1
        ("slot", "i8"),  # its lane in the search tree
        ("radius", "f8"),
    ],
    align=True,
)
"""A hadron between two interactions. Tracks are only ever added, so they hold the history of the event."""

_LINE = ("x", "y", "z", "vx", "vy", "vz", "begin", "end", "slack")
PATH = np.dtype(
    [
        *((name, "f4") for name in (*_LINE, "shrink")),
        ("low", "f4", 3),  # its bounding box
        ("high", "f4", 3),
        *((name, "u4") for name in ("track", "family", "block")),
        ("earlier", "u4"),  # mask of the lanes of its block that were taken before it came
    ],
    align=True,
)
"""The part of a track within one step, as a straight line in the coordinates of `tree`."""

BLOCK = np.dtype(
    [
        *((name, "f4", WIDTH) for name in _LINE),
        ("track", "u4", WIDTH),
        ("reaches", "u4", (FAMILIES // 4, WIDTH)),
    ],
    align=True,
)
"""`WIDTH` paths that lie close together."""

QUERY = np.dtype([("path", "u4"), ("shift", "f4"), ("boost", "f8"), ("inverse", "f8")], align=True)
"""One periodic image of a path: its shift in z, its exp(rapidity) and the inverse of that."""

BOXES = np.dtype([("low", "f4", (3, WIDTH)), ("high", "f4", (3, WIDTH))], align=True)
"""`WIDTH` bounding boxes."""

ROOM = np.dtype([("free", "i4"), ("spare", "i4")], align=True)
"""The mask of the free lanes of a block or group, and the one that takes its overflow, or -1."""

ACTION = np.dtype(
    [
        ("time", "f8"),
        ("impact2", "f8"),  # squared distance of closest approach
        ("boost", "f8"),  # exp(rapidity) that carries the first track to the image which collides
        ("first", "i4"),
        ("second", "i4"),  # -1 for a decay
        ("next", "i8"),
    ],
    align=True,
)
"""A foreseen decay or possible collision."""

STATE = np.dtype(
    [
        ("random", "u8"),
        ("period", "f8"),  # zero if open
        *((name, "f8") for name in ("begin", "end", "lowest", "highest", "drift", "buckets_per_time")),
        *((name, "i8") for name in ("status", "culprit", "tracks", "groups", "actions", "bucket", "buckets")),
        ("scratch", "f8", MOST_PRODUCTS),
    ],
    align=True,
)
"""Counters, the step from `begin` to `end`, and the range in z and the drift of the search tree."""


class Tree(NamedTuple):
    """Paths in blocks, blocks in groups. Lane k of block b is slot b * WIDTH + k, and so on upwards."""

    blocks: Array
    block_boxes: Array
    """One element per group."""
    group_boxes: Array
    block_room: Array
    group_room: Array
    found: Array
    """uint32 (3, slots + WIDTH): scratch lists."""


class Agenda(NamedTuple):
    """The actions of one step, in linked lists by time."""

    actions: Array
    heads: Array


class Workspace(NamedTuple):
    state: Array
    tracks: Array
    live: Array
    paths: Array
    queries: Array
    order: Array
    keys: Array
    tree: Tree
    agenda: Agenda


def _aligned(count: int, dtype: np.dtype[Any]) -> Array:
    raw = np.zeros(count * dtype.itemsize + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + count * dtype.itemsize].view(dtype)


def allocate(tracks: int) -> Workspace:
    """Room for an event of this many tracks. What is never touched costs no memory."""
    if tracks > MOST_TRACKS:
        raise SimulationError(f"An event needs room for more than {MOST_TRACKS} tracks in the cascade.")
    groups = tracks // (WIDTH * WIDTH // 2) + 2
    return Workspace(
        state=np.zeros(1, STATE),
        tracks=_aligned(tracks, TRACK),
        live=np.empty(tracks, np.uint32),
        paths=np.empty(tracks, PATH),
        queries=np.empty(tracks, QUERY),
        order=np.empty(tracks, np.uint32),
        keys=np.empty((3, tracks), np.float32),
        tree=Tree(
            blocks=_aligned(groups * WIDTH, BLOCK),
            block_boxes=_aligned(groups, BOXES),
            group_boxes=_aligned(groups // WIDTH + 1, BOXES),
            block_room=np.empty(groups * WIDTH, ROOM),
            group_room=np.empty(groups, ROOM),
            found=np.empty((3, (groups * WIDTH + 1) * WIDTH), np.uint32),
        ),
        agenda=Agenda(actions=np.empty(tracks, ACTION), heads=np.empty(tracks + 1, np.int32)),
    )
