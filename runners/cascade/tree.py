"""A three-level tree of bounding boxes over the paths of one step.

Coordinates expand with the fireball. In a step that begins at the proper time tau0 they are

    (x, y, z) = (tau0 / tau) * (x, y, tau eta),    time = tau0 (1 - tau0 / tau),

so hadrons that merely stream outwards almost stand still, and late steps can be long. A track is nearly
straight in them. Its path is the chord, with a slack that covers the bend and float32 rounding.

A fireball that is wide for its age expands more slowly than that, and its paths all drift inwards. The boxes
undo this by dividing x and y by 1 - drift * time. That keeps both monotonic, so the ends still bound a path.
"""

from math import inf, sqrt

import numpy as np

from littlebang.runners.cascade.kinematics import position_at, rapidity
from littlebang.runners.cascade.lanes import WIDTH, lowest_lane
from littlebang.runners.cascade.workspace import FAMILIES, FULL, Record, Tree
from littlebang.runners.jit import inline, leaf
from littlebang.runners.model import Array

Triple = tuple[float, float, float]
_ALL = (1 << WIDTH) - 1
FILL = 14  # paths per block and blocks per group at the start of a step; the rest is left for products
_ROUNDING = 2e-6  # about thirty times the relative precision of float32
_INSTANT = 1e-7  # fm: keeps the velocity finite on a path of no duration


@inline
def trace(state: Record, track: Record, index: int, path: Record) -> None:
    """Fill the path of a track in the current step."""
    origin = state.begin
    start, stop = max(track.start, origin), min(track.stop, state.end)
    early, late = position_at(track, start), position_at(track, stop)
    shrink0, shrink1 = origin / start, origin / stop
    begin, end = origin * (1.0 - shrink0), origin * (1.0 - shrink1)
    x, y, z = early[2] * shrink0, early[3] * shrink0, origin * rapidity(early)
    rate = 1.0 / (end - begin + _INSTANT)
    vx, vy = (late[2] * shrink1 - x) * rate, (late[3] * shrink1 - y) * rate
    vz = (origin * rapidity(late) - z) * rate
    # With a = sinh(y - eta), which is proportional to 1 / tau, |d^2 (x, y, z) / da^2| <= tau0 / (1 + a^2).
    lever2 = (track.xm * track.pp - track.xp * track.pm) ** 2 / (4.0 * track.pp * track.pm * origin * origin)
    bend = origin * lever2 * (shrink0 - shrink1) ** 2 / (8.0 * (1.0 + lever2 * shrink1 * shrink1))
    size = abs(x) + abs(y) + abs(z) + (abs(vx) + abs(vy) + abs(vz)) * (end + 1.0) + track.radius
    path.x, path.y, path.z = x - vx * begin, y - vy * begin, z - vz * begin
    path.vx, path.vy, path.vz, path.begin, path.end = vx, vy, vz, begin, end
    path.slack = bend + _ROUNDING * (size + origin * state.period)
    path.shrink, path.track = shrink0, index


@inline
def _point(state: Record, path: Record, time: float) -> tuple[Triple, float]:
    """A point of a path in the coordinates of the boxes, and their transverse stretch there."""
    exact = np.float64(time)
    stretch = 1.0 / (1.0 - state.drift * exact)
    x, y, z = path.x + path.vx * exact, path.y + path.vy * exact, path.z + path.vz * exact
    return (x * stretch, y * stretch, z), stretch


@leaf
def _sort(order: Array, keys: Array, scratch: Array, first: int, last: int, bins: int) -> None:
    """Sort order[first:last] by key, up to the width of a bin, by counting."""
    cells, starts, copy = scratch[0], scratch[1], scratch[2]
    low, high = np.float32(inf), np.float32(-inf)
    for k in range(np.uint32(first), np.uint32(last)):
        copy[k] = order[k]
        low, high = min(low, keys[order[k]]), max(high, keys[order[k]])
    bins_per_key = (bins - 1) / (high - low + 1e-6)
    for cell in range(bins + 1):
        starts[cell] = 0
    for k in range(np.uint32(first), np.uint32(last)):
        cells[k] = np.uint32((keys[copy[k]] - low) * bins_per_key)
        starts[cells[k] + 1] += 1
    starts[0] = first
    for cell in range(bins):
        starts[cell + 1] += starts[cell]
    for k in range(np.uint32(first), np.uint32(last)):
        order[starts[cells[k]]] = copy[k]
        starts[cells[k]] += 1


@leaf
def locate_paths(state: Record, paths: Array, count: int, keys: Array) -> float:
    """Fit the drift and put the middle of each path into `keys`.

    Returns the mean length of a path over the mean distance between paths, which sets the cost of a search.
    """
    inward = size = 0.0
    for k in range(count):
        path = paths[k]
        duration = (path.end - path.begin) ** 2
        inward -= duration * (path.x * path.vx + path.y * path.vy)
        size += duration * (path.x * path.x + path.y * path.y)
    state.drift = min(max(inward / (size + _INSTANT), 0.0), 1.0 / state.begin)
    length = 0.0
    for k in range(count):
        a, b = _point(state, paths[k], paths[k].begin)[0], _point(state, paths[k], paths[k].end)[0]
        keys[0, k], keys[1, k], keys[2, k] = 0.5 * (a[0] + b[0]), 0.5 * (a[1] + b[1]), 0.5 * (a[2] + b[2])
        length += abs(a[0] - b[0]) + abs(a[1] - b[1]) + abs(a[2] - b[2])
    # An even spread has the extent sqrt(12) times its standard deviation.
    volume = 12.0**1.5 * _spread(keys[0], count) * _spread(keys[1], count) * _spread(keys[2], count)
    return length / (3.0 * count) * (count / volume) ** (1.0 / 3.0)


@leaf
def arrange_paths(keys: Array, count: int, order: Array, scratch: Array) -> None:
    """Order the paths so that each run of `FILL` is compact: slabs in z, cut into rods in x, sorted in y."""
    for k in range(count):
        order[k] = k
    spreads = _spread(keys[0], count), _spread(keys[1], count), _spread(keys[2], count)
    blocks = count / FILL
    side = (spreads[0] * spreads[1] * spreads[2] / blocks) ** (1.0 / 3.0)
    slabs, rods = max(round(spreads[2] / side), 1), max(round(spreads[0] / side), 1)
    per_rod = FILL * (int(blocks / (slabs * rods)) + 1)
    for axis, length in ((2, count), (0, per_rod * rods), (1, per_rod)):
        for first in range(0, count, length):
            last = min(first + length, count)
            _sort(order, keys[axis], scratch, first, last, (last - first) // 2 + 1)


@inline
def _spread(values: Array, count: int) -> float:
    """The standard deviation, but at least 1 fm."""
    total, squares = 0.0, 0.0
    for k in range(count):
        total += values[k]
        squares += values[k] * values[k]
    return sqrt(max(squares / count - (total / count) ** 2, 1.0))


@inline
def clear_tree(state: Record) -> None:
    state.groups, state.lowest, state.highest = 0, inf, -inf


@inline
def _empty(boxes: Record) -> None:
    for axis in range(3):
        for lane in range(WIDTH):
            boxes.low[axis, lane], boxes.high[axis, lane] = inf, -inf


@inline
def _take_lane(room: Array, index: int) -> int:
    lane = lowest_lane(room[index].free)
    room[index].free ^= 1 << lane
    return index * WIDTH + lane


@leaf
def _new_block(state: Record, tree: Tree, group: int) -> int:
    """An empty block in `group`, in its overflow, or in a new group if that is -1. Returns -1 if full."""
    rooms = tree.group_room
    while group >= 0 and not rooms[group].free and rooms[group].spare >= 0:
        group = rooms[group].spare
    if group < 0 or not rooms[group].free:
        if state.groups == len(rooms):
            state.status = FULL
            return -1
        if group >= 0:
            rooms[group].spare = state.groups
        group = state.groups
        state.groups += 1
        rooms[group].free, rooms[group].spare = _ALL, -1
        _empty(tree.block_boxes[group])
        if group % WIDTH == 0:
            _empty(tree.group_boxes[group // WIDTH])
    block = _take_lane(rooms, group)
    tree.block_room[block].free, tree.block_room[block].spare = _ALL, -1
    for lane in range(WIDTH):
        tree.blocks[block].end[lane] = -1.0
    return block


@inline
def next_block(state: Record, tree: Tree, rank: int, previous: int) -> int:
    """The block for the paths that `arrange_paths` put from `rank` on, given the block before."""
    return _new_block(state, tree, previous // WIDTH if rank % (FILL * FILL) else -1)


@inline
def _widen(boxes: Array, index: int, path: Record) -> None:
    node, lane = boxes[np.uint32(index) // WIDTH], index & (WIDTH - 1)
    for axis in range(3):
        node.low[axis, lane] = min(node.low[axis, lane], path.low[axis])
        node.high[axis, lane] = max(node.high[axis, lane], path.high[axis])


@inline
def insert(state: Record, tree: Tree, path: Record, kind: Record, block: int) -> int:
    """Complete a path, put it into `block` or its overflow, and return its slot."""
    (a, early), (b, late) = _point(state, path, path.begin), _point(state, path, path.end)
    radius = kind.radius * path.shrink + path.slack
    for axis in range(3):
        at_a, at_b = (radius * early, radius * late) if axis < 2 else (radius, radius)
        path.low[axis], path.high[axis] = (
            min(a[axis] - at_a, b[axis] - at_b),
            max(a[axis] + at_a, b[axis] + at_b),
        )
    rooms = tree.block_room
    while not rooms[block].free:
        if rooms[block].spare < 0:
            rooms[block].spare = _new_block(state, tree, block // WIDTH)
            if state.status == FULL:
                return 0
        block = rooms[block].spare
    path.family, path.block, path.earlier = kind.family, block, _ALL ^ rooms[block].free
    slot = _take_lane(rooms, block)
    into, lane = tree.blocks[np.uint32(block)], slot & (WIDTH - 1)
    into.x[lane], into.y[lane], into.z[lane] = path.x, path.y, path.z
    into.vx[lane], into.vy[lane], into.vz[lane] = path.vx, path.vy, path.vz
    into.begin[lane], into.end[lane] = path.begin, path.end
    into.slack[lane], into.track[lane] = path.slack, path.track
    for word in range(FAMILIES // 4):
        into.reaches[word, lane] = kind.reaches[word]
    _widen(tree.block_boxes, block, path)
    _widen(tree.group_boxes, block // WIDTH, path)
    state.lowest, state.highest = min(state.lowest, path.low[2]), max(state.highest, path.high[2])
    return slot


@inline
def remove(tree: Tree, slot: int) -> int:
    """Free a slot and return its block."""
    block, lane = slot // WIDTH, slot % WIDTH
    tree.blocks[block].end[lane] = -1.0
    tree.block_room[block].free |= 1 << lane
    return block
