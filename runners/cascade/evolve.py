"""The collisions of one event, in the exact order of their proper times.

Steps only limit how far ahead partners are sought. Each begins with a new search tree, which the hadrons
enter block by block, meeting those that came before. The products of an action enter it in the same way. So
the outcome does not depend on the steps.
"""

from math import exp

from littlebang.runners.cascade.agenda import book, clear_agenda, take_earliest
from littlebang.runners.cascade.interactions import collide, decay
from littlebang.runners.cascade.kinematics import boost_track
from littlebang.runners.cascade.reactions import Reactions
from littlebang.runners.cascade.search import add_queries, search
from littlebang.runners.cascade.tree import (
    FILL,
    arrange_paths,
    clear_tree,
    insert,
    locate_paths,
    next_block,
    remove,
    trace,
)
from littlebang.runners.cascade.workspace import DONE, FULL, MOST_PRODUCTS, Record, Workspace
from littlebang.runners.jit import inline, leaf

_LONGEST_SWEEP = 1.5  # a step is cut short if its paths are longer than this many mean distances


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


@inline
def _act(state: Record, work: Workspace, reactions: Reactions) -> int:
    """Carry out the next action that happens, and trace its products, each with the block of a parent.

    Returns the number of their paths, or -1 at the end of the step.
    """
    tracks, first = work.tracks, state.tracks
    if first + MOST_PRODUCTS > len(tracks):
        state.status = FULL
        return -1
    while state.tracks == first:
        taken = take_earliest(state, work.agenda)
        if taken < 0:
            return -1
        action = work.agenda.actions[taken]
        one, other = tracks[action.first], tracks[max(action.first, action.second)]
        if one.fate < 0 and other.fate < 0:
            if action.second < 0:
                decay(state, tracks, reactions, action.first)
            else:
                collide(state, tracks, reactions, action)
    own_block, other_block, count = remove(work.tree, one.slot), remove(work.tree, other.slot), 0
    for index in range(first, state.tracks):
        if tracks[index].radius > 0.0:
            trace(state, tracks[index], index, work.paths[count])
            work.paths[count].block = own_block if index == first == state.tracks - 2 else other_block
            work.order[count] = count
            count += 1
    return count


@leaf
def _step(state: Record, work: Workspace, reactions: Reactions, count: int) -> None:
    """Carry out all actions of one step, whose `count` paths are traced and ordered."""
    clear_tree(state)
    clear_agenda(state, work.agenda, count)
    entered, block = 0, -1
    while state.status == DONE:
        if entered < count:
            block = next_block(state, work.tree, entered, block)
            first, last = entered, min(entered + FILL, count)
            entered = last
        else:
            block, first, last = -1, 0, _act(state, work, reactions)
        if last < 0 or state.status != DONE:
            return
        queries = 0
        for rank in range(first, last):
            path = work.paths[work.order[rank]]
            track = work.tracks[path.track]
            home = block if block >= 0 else path.block
            track.slot = insert(state, work.tree, path, reactions.kinds[track.kind], home)
            if state.status != DONE:
                return
            queries = add_queries(state, work, work.order[rank], queries)
            if track.stop < state.end:
                book(state, work.agenda, track.stop, path.track, -1, 0.0, 1.0)
        search(state, work, reactions, queries)


@inline
def _longest_step(tau: float) -> float:
    """In fm. Steps grow as a fireball thins out and its motion becomes orderly."""
    return min(4.0 * tau, 2.5 + tau**3 / 1200.0)


@leaf
def evolve(state: Record, work: Workspace, reactions: Reactions, end_time: float, step: float) -> None:
    """Let the tracks collide and decay up to the proper time `end_time`."""
    state.end, live, listed = end_time, 0, 0
    for k in range(state.tracks):
        state.end = min(state.end, work.tracks[k].start)
    while state.end < end_time and state.status == DONE:
        state.begin = state.end
        for index in range(listed, state.tracks):
            work.live[live] = index
            live += 1
        listed = state.tracks
        length = step * _longest_step(state.begin)
        while True:
            state.end = min(state.begin + length, end_time)
            live, count = _trace_all(state, work, live)
            sweep = locate_paths(state, work.paths, count, work.keys) if count else 0.0
            if not sweep > step * _LONGEST_SWEEP:
                break
            length = 0.7 * (state.end - state.begin) * step * _LONGEST_SWEEP / sweep
        if count:
            arrange_paths(work.keys, count, work.order, work.tree.found)
            _step(state, work, reactions, count)
