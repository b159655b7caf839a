"""The collisions of one event, in the exact order of their proper times.

Steps only limit how far ahead partners are sought. Each begins with a new search tree, which every hadron enters
after searching it; the products of an action enter it in the same way. The outcome does not depend on the steps.
"""

from math import ceil, exp, floor, inf, sqrt

import numpy as np

from littlebang.runners.cascade.agenda import book, clear_agenda, take_earliest
from littlebang.runners.cascade.cross_sections import bound_bin
from littlebang.runners.cascade.interactions import collide, decay
from littlebang.runners.cascade.kinematics import (
    boost_track,
    boosted,
    closest_approach,
    dot,
    momentum,
    position,
)
from littlebang.runners.cascade.lanes import WIDTH
from littlebang.runners.cascade.reactions import Reactions
from littlebang.runners.cascade.tree import (
    arrange_paths,
    block_in_order,
    bounding_box,
    clear_tree,
    insert,
    neighbours,
    remove,
    trace,
)
from littlebang.runners.cascade.workspace import DONE, FULL, MOST_PRODUCTS, Record, Workspace
from littlebang.runners.jit import inline, leaf


@inline
def _book_collisions(
    state: Record, work: Workspace, reactions: Reactions, index: int, boost: float, count: int
) -> None:
    """Book each of `count` neighbours that the boosted track passes in this step within the bound on sigma."""
    track, slots = work.tracks[index], work.tree.found[2]
    x, p, mass = boosted(position(track), boost), boosted(momentum(track), boost), track.mass
    earliest, latest = max(track.start, state.begin), min(track.stop, state.end)
    rows, radius, origin = reactions.pair_row[track.kind], track.radius, track.origin
    for k in range(count):
        partner = work.tree.blocks[slots[k] // WIDTH].track[slots[k] % WIDTH]
        other = work.tracks[partner]
        impact2, middle = closest_approach(x, p, mass, position(other), momentum(other), other.mass)
        tau2, product = middle[0] * middle[1], dot(p, momentum(other))
        s = mass * mass + other.mass * other.mass + 2.0 * product
        bound = reactions.pairs[rows[other.kind]].bound[np.uint32(bound_bin(s))]
        inelastic = max(impact2 - reactions.elastic, 0.0)
        if (
            (inelastic * inelastic * (product * product - (mass * other.mass) ** 2) <= bound * bound * s)
            & (max(earliest, other.start) ** 2 <= tau2)
            & (tau2 < min(latest, other.stop) ** 2)
            & (impact2 < (radius + other.radius) ** 2)
            & (middle[0] > 0.0)
            & (origin != other.origin)
        ):
            # The older track comes first, whichever of the two was searching.
            if index < partner:
                book(state, work.agenda, sqrt(tau2), index, partner, impact2, boost)
            else:
                book(state, work.agenda, sqrt(tau2), partner, index, impact2, 1.0 / boost)


@inline
def _enter(state: Record, work: Workspace, reactions: Reactions, path: Record, block: int) -> None:
    """Book what a track may do in this step, and put it into the tree at `block`."""
    low, high = bounding_box(path)
    track, length = work.tracks[path.track], state.begin * state.period
    first = last = 0
    if length > 0.0 and state.lowest < inf:
        first, last = ceil((state.lowest - high[2]) / length), floor((state.highest - low[2]) / length)
    for image in range(first, last + 1):
        count = neighbours(state, work.tree, path, low, high, image * length)
        if count:
            _book_collisions(
                state, work, reactions, path.track, exp(image * state.period) if image else 1.0, count
            )
    if track.stop < state.end:
        book(state, work.agenda, track.stop, path.track, -1, 0.0, 1.0)
    track.slot = insert(state, work.tree, path, low, high, block)


@leaf
def _trace_all(state: Record, work: Workspace, live: int) -> tuple[int, int]:
    """Drop ended tracks from the live list and trace those of this step. Returns the sizes of both lists."""
    kept = count = 0
    length = state.begin * state.period
    for k in range(live):
        index = work.live[k]
        track = work.tracks[index]
        if track.fate >= 0 or track.radius == 0.0:
            continue
        work.live[kept] = index
        kept += 1
        if track.start < state.end:
            path = work.paths[count]
            count += 1
            trace(state, track, index, path)
            middle = path.z + 0.5 * path.vz * (path.begin + path.end)
            if 0.0 < length < 2.0 * abs(middle):
                turns = round(middle / length)
                boost_track(track, exp(-turns * state.period))
                path.z -= turns * length
    return kept, count


@leaf
def _step(state: Record, work: Workspace, reactions: Reactions, count: int) -> None:
    """Carry out all actions of one step, whose `count` paths are traced and ordered."""
    tracks = work.tracks
    clear_tree(state)
    clear_agenda(state, work.agenda, count)
    rank, product, block, next_block = 0, state.tracks, -1, -1
    # One loop serves the first paths and the products, so that `_enter` is compiled once.
    while state.status == DONE:
        if rank < count:
            path, block = work.paths[work.order[rank]], block_in_order(state, work.tree, rank, block)
            rank += 1
        elif product < state.tracks:
            path, track = work.paths[0], tracks[product]
            block = block if product == track.origin else next_block
            product += 1
            if track.radius == 0.0:
                continue
            trace(state, track, product - 1, path)
        else:
            taken = take_earliest(state, work.agenda)
            if taken < 0:
                return
            action = work.agenda.actions[taken]
            one, other = tracks[action.first], tracks[max(action.first, action.second)]
            if state.tracks + MOST_PRODUCTS > len(tracks):
                state.status = FULL
            elif one.fate < 0 and other.fate < 0:
                if action.second < 0:
                    decay(state, tracks, reactions, action.first)
                else:
                    collide(state, tracks, reactions, action)
                if one.fate >= 0:
                    block, next_block = remove(work.tree, one.slot), remove(work.tree, other.slot)
                    block = block if state.tracks - product == 2 else next_block
            continue
        if block >= 0:
            _enter(state, work, reactions, path, block)


@inline
def step_length(tau: float) -> float:
    """The default length of a step that begins at `tau`, in fm. It affects the speed alone."""
    return min(0.5 * tau, 1.0 + tau * tau / 100.0, 2.0 * tau)


@leaf
def evolve(state: Record, work: Workspace, reactions: Reactions, end_time: float, step: float) -> None:
    """Let the tracks collide and decay up to the proper time `end_time`."""
    state.end, live, listed = end_time, 0, 0
    for k in range(state.tracks):
        state.end = min(state.end, work.tracks[k].start)
    while state.end < end_time and state.status == DONE:
        state.begin = state.end
        state.end = min(state.begin + step * step_length(state.begin), end_time)
        for index in range(listed, state.tracks):
            work.live[live] = index
            live += 1
        listed = state.tracks
        live, count = _trace_all(state, work, live)
        if count:
            arrange_paths(work.paths, count, work.order, work.keys, work.tree.found)
            _step(state, work, reactions, count)
