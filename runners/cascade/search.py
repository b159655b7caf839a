"""Finds and books the possible collisions of paths that have just entered the tree.

Four sieves pass lists to each other: groups and blocks by their boxes, paths by their least distance, and
tracks by their covariant closest approach. Each only drops pairs that cannot collide in this step. An entry
holds the number of a query above that of a group, block or slot, so that one loop serves many queries.
"""

from math import ceil, exp, floor, sqrt

import numpy as np

from littlebang.runners.cascade.agenda import book
from littlebang.runners.cascade.cross_sections import bound_bin
from littlebang.runners.cascade.kinematics import closest_approach, dot, momentum, position
from littlebang.runners.cascade.lanes import WIDTH, append_lanes, greater, lesser, load, load_bytes
from littlebang.runners.cascade.reactions import Reactions
from littlebang.runners.cascade.workspace import FULL, MOST_TRACKS, Record, Workspace
from littlebang.runners.jit import inline
from littlebang.runners.model import Array

_PLACE_BITS = (4 * MOST_TRACKS - 1).bit_length()  # a workspace has just over two slots per track
_PLACE = (1 << _PLACE_BITS) - 1
_QUERIES_AT_ONCE = 1 << (32 - _PLACE_BITS)
_JUST_AFTER = 1.0 + 1e-12  # keeps hadrons that start from one point from colliding there for ever
_APART = 1.0 + 1e-9  # spectators of one nucleus have no closest approach


@inline
def add_queries(state: Record, work: Workspace, index: int, count: int) -> int:
    """Add each periodic image of a path that reaches the tree's range in z. Returns the new count."""
    path, length = work.paths[index], state.begin * state.period
    first = last = 0
    if length > 0.0:
        first, last = (
            ceil((state.lowest - path.high[2]) / length),
            floor((state.highest - path.low[2]) / length),
        )
    if count + last - first >= len(work.queries):
        state.status = FULL
        return 0
    for image in range(first, last + 1):
        query = work.queries[count + image - first]
        query.path, query.shift = index, image * length
        query.boost = exp(image * state.period) if image else 1.0
        query.inverse = 1.0 / query.boost
    return count + last - first + 1


@inline
def _overlaps(boxes: Record, path: Record, shift: float) -> int:
    return (
        (load(boxes.low[0]) <= path.high[0])
        & (load(boxes.low[1]) <= path.high[1])
        & (load(boxes.low[2]) <= path.high[2] + shift)
        & (path.low[0] <= load(boxes.high[0]))
        & (path.low[1] <= load(boxes.high[1]))
        & (path.low[2] + shift <= load(boxes.high[2]))
    )


@inline
def _within_reach(block: Record, path: Record, shift: float, unit: float) -> int:
    """The mask of the paths in a block that come within reach of `path` while both exist."""
    dx, dy, dz = load(block.x) - path.x, load(block.y) - path.y, load(block.z) - (path.z + shift)
    ux, uy, uz = path.vx - load(block.vx), path.vy - load(block.vy), path.vz - load(block.vz)
    first, last = greater(load(block.begin), path.begin), lesser(load(block.end), path.end)
    nearest = (dx * ux + dy * uy + dz * uz) / (1e-20 + ux * ux + uy * uy + uz * uz)
    time = lesser(greater(nearest, first), last)
    dx, dy, dz = dx - ux * time, dy - uy * time, dz - uz * time
    reach = load_bytes(block.reaches[path.family >> 2], path.family & 3) * (np.float32(unit) * path.shrink)
    reach = reach + load(block.slack) + path.slack
    return (dx * dx + dy * dy + dz * dz <= reach * reach) & (first <= last)


@inline
def _descend(state: Record, entries: Array, masks: Array, count: int, children: Array) -> int:
    """List the `children` that the masks select from the nodes in `entries`, and return their number.

    This is a loop of its own because the tests can only overlap while they know where they will write.
    """
    found = 0
    for k in range(count):
        if found + WIDTH > len(children):
            state.status = FULL
            return 0
        found = append_lanes(
            children, found, masks[k], (entries[k] & ~_PLACE) | (entries[k] & _PLACE) * WIDTH
        )
    return found


@inline
def _book_if_close(state: Record, work: Workspace, reactions: Reactions, query: Record, slot: int) -> None:
    """Book a pair whose closest approach falls into this step and within the bound on its cross section."""
    index, partner = work.paths[query.path].track, work.tree.blocks[slot // WIDTH].track[slot % WIDTH]
    one, other = work.tracks[index], work.tracks[partner]
    x = one.xp * query.boost, one.xm * query.inverse, one.x, one.y
    p = one.pp * query.boost, one.pm * query.inverse, one.px, one.py
    impact2, middle = closest_approach(x, p, one.mass, position(other), momentum(other), other.mass)
    tau2, product = middle[0] * middle[1], dot(p, momentum(other))
    s = one.mass**2 + other.mass**2 + 2.0 * product
    bound = reactions.pairs[reactions.pair_row[one.kind, other.kind]].bound[np.uint32(bound_bin(s))]
    # One number, so that there is one branch to predict.
    margin = min(
        bound * bound * s
        - max(impact2 - reactions.elastic, 0.0) ** 2 * (product**2 - (one.mass * other.mass) ** 2),
        tau2 - max(max(one.start, other.start) * _JUST_AFTER, state.begin) ** 2,
        min(one.stop, other.stop, state.end) ** 2 - tau2,
        abs(one.origin - other.origin) - 0.5,
        middle[0],
        product - _APART * one.mass * other.mass,
    )
    if margin >= 0.0 and tau2 > 0.0:
        # The older track comes first, whichever of the two was searching.
        boost = query.boost if index < partner else query.inverse
        book(state, work.agenda, sqrt(tau2), min(index, partner), max(index, partner), impact2, boost)


@inline
def search(state: Record, work: Workspace, reactions: Reactions, queries: int) -> None:
    """Book the possible collisions of the first `queries` with the paths that entered before them."""
    tree = work.tree
    entries, children, masks = tree.found[0], tree.found[1], tree.found[2]
    for first in range(0, queries, _QUERIES_AT_ONCE):
        batch, count = work.queries[first:queries], 0
        for top in range((state.groups + WIDTH - 1) // WIDTH):
            for number in range(min(len(batch), _QUERIES_AT_ONCE)):
                query, entries[count] = batch[number], number << _PLACE_BITS | top
                masks[count] = _overlaps(tree.group_boxes[top], work.paths[query.path], query.shift)
                count += 1
        count = _descend(state, entries, masks, count, children)
        for k in range(count):
            query, group = batch[children[k] >> _PLACE_BITS], children[k] & _PLACE
            masks[k] = _overlaps(tree.block_boxes[group], work.paths[query.path], query.shift)
        count = _descend(state, children, masks, count, entries)
        for k in range(count):
            query, block = batch[entries[k] >> _PLACE_BITS], entries[k] & _PLACE
            path = work.paths[query.path]
            allowed = path.earlier | -np.int64(block != path.block)
            masks[k] = allowed & _within_reach(tree.blocks[block], path, query.shift, reactions.reach_unit)
        for k in range(_descend(state, entries, masks, count, children)):
            _book_if_close(state, work, reactions, batch[children[k] >> _PLACE_BITS], children[k] & _PLACE)
