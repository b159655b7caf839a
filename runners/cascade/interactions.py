"""Decays and collisions. Each ends one or two tracks and adds its products. Units are GeV and fm."""

from math import inf, log, sqrt

from littlebang.runners.cascade.cross_sections import annihilation_disc, barrier_factor, formation_disc
from littlebang.runners.cascade.kinematics import (
    Vector,
    add,
    advance,
    boost_track,
    boosted,
    closest_approach,
    dot,
    draw_impact_vector,
    momentum,
    pair_momentum,
    position,
    position_at,
    rapidity,
    share_momentum,
)
from littlebang.runners.cascade.reactions import ANNIHILATING, Reactions
from littlebang.runners.cascade.workspace import MOST_PRODUCTS, Record
from littlebang.runners.draws import uniform
from littlebang.runners.hadrons.spectral import BINS
from littlebang.runners.jit import inline, leaf
from littlebang.runners.model import Array
from littlebang.runners.units import HBARC


@inline
def _interpolate(values: Array, place: float) -> float:
    """Linear interpolation between the edges of mass bins, constant beyond them."""
    place = min(max(place, 0.0), float(BINS))
    below = min(int(place), BINS - 1)
    return values[below] + (place - below) * (values[below + 1] - values[below])


@leaf
def _foresee_decay(state: Record, track: Record, kind: Record, channels: Array) -> None:
    """Draw the channel and the point of decay from the widths at the track's own mass."""
    place = (track.mass - kind.lightest) * kind.bins_per_mass
    total = 0.0
    for k in range(kind.first, kind.last):
        if track.mass >= channels[k].threshold:
            total += _interpolate(channels[k].widths, place)
    if total == 0.0:
        return
    left = total * uniform(state)
    for k in range(kind.first, kind.last):
        if track.mass >= channels[k].threshold:
            track.channel = k
            left -= _interpolate(channels[k].widths, place)
            if left < 0.0:
                break
    track.flight = -log(uniform(state)) * HBARC / (total * track.mass)
    end = add(position(track), momentum(track), track.flight)
    track.stop = max(track.start, sqrt(max(end[0], 0.0) * max(end[1], 0.0)))


@inline
def launch(
    state: Record, track: Record, reactions: Reactions, where: Vector, tau: float, origin: int
) -> None:
    """Complete a track whose kind, mass and momentum are set."""
    kind = reactions.kinds[track.kind]
    track.xp, track.xm, track.x, track.y = where
    track.start, track.stop, track.radius = tau, inf, kind.radius
    track.channel, track.origin, track.fate = -1, origin, -1
    if kind.last > kind.first:
        _foresee_decay(state, track, kind, reactions.channels)


@inline
def _daughter_mass(state: Record, kind: Record, barrier: Record, mass: float, others: float) -> float:
    """A mass from the daughter's spectral function times q B_L(q), the integrand of the partial width."""
    reach = _interpolate(kind.cumulative, (mass - others - kind.lightest) * kind.bins_per_mass)
    q = pair_momentum(mass, kind.lightest, others)
    ceiling = q * barrier_factor(barrier, q)
    while True:
        target, place, stride = reach * uniform(state), 0, BINS // 2
        while stride:
            place += stride * (kind.cumulative[place + stride] <= target)
            stride //= 2
        drawn = (
            kind.lightest
            + (place + (target - kind.cumulative[place]) / kind.weights[place]) / kind.bins_per_mass
        )
        q = pair_momentum(mass, drawn, others)
        if q * barrier_factor(barrier, q) >= ceiling * uniform(state):
            return drawn


@inline
def _inelastic_disc(reactions: Reactions, one: Record, other: Record, mass: float, q: float) -> float:
    row = reactions.pair_row[one.kind, other.kind]
    if row == ANNIHILATING:
        return reactions.scale * annihilation_disc(mass, q, one.mass, other.mass)
    disc = 0.0
    for k in range(reactions.pairs[row].first, reactions.pairs[row].last):
        disc += formation_disc(reactions.formations[k], reactions.kinds, mass, q)
    return disc


@inline
def _largest_disc(reactions: Reactions, one: Record, other: Record) -> float:
    """The square of the greatest distance at which two hadrons can collide."""
    radii = reactions.kinds[one.kind].radius + reactions.kinds[other.kind].radius
    return min(reactions.pairs[reactions.pair_row[one.kind, other.kind]].limit, radii * radii)


@leaf
def decay(state: Record, tracks: Array, reactions: Reactions, index: int) -> None:
    """Carry out the foreseen decay of a track.

    While hadrons still collide, a decay that has an inverse is its exact reverse in space too: the daughters
    leave with an impact parameter from the disc of their total cross section. If they left from one point,
    each formation and decay would pull two hadrons together, and the clusters would shift the yields.
    """
    parent, first = tracks[index], state.tracks
    channel = reactions.channels[parent.channel]
    for k in range(channel.count):
        daughter = tracks[first + k]
        daughter.kind = channel.daughters[k]
        daughter.mass = reactions.kinds[daughter.kind].lightest
    leading = reactions.kinds[channel.daughters[0]]
    if leading.bins_per_mass > 0.0:
        others = channel.threshold - leading.lightest
        tracks[first].mass = _daughter_mass(state, leading, channel.barrier, parent.mass, others)
    share_momentum(state, tracks, first, channel.count, momentum(parent), parent.mass)
    where = add(position(parent), momentum(parent), parent.flight)
    here = there = where
    if channel.reversible and parent.stop < state.end and parent.mass > channel.threshold:
        one, other = tracks[first], tracks[first + 1]
        q = pair_momentum(parent.mass, one.mass, other.mass)
        disc = reactions.elastic + _inelastic_disc(reactions, one, other, parent.mass, q)
        impact = draw_impact_vector(
            state, one, other, parent.mass, min(disc, _largest_disc(reactions, one, other))
        )
        here = advance(add(where, impact, 0.5), momentum(one), parent.stop)
        there = advance(add(where, impact, -0.5), momentum(other), parent.stop)
    for k in range(channel.count):
        launch(state, tracks[first + k], reactions, there if k else here, parent.stop, first)
    parent.fate = first
    state.tracks += channel.count


@inline
def _annihilation_products(
    state: Record, tracks: Array, reactions: Reactions, one: Record, other: Record
) -> None:
    """Five mesons: a kaon for each unit of net strangeness, and pions, with any charges that add up."""
    kinds, first = reactions.kinds, state.tracks
    strangeness = kinds[one.kind].strangeness + kinds[other.kind].strangeness
    while True:
        missing = kinds[one.kind].charge + kinds[other.kind].charge
        for k in range(MOST_PRODUCTS):
            offset, choices = ((3 if strangeness > 0 else 5), 2) if k < abs(strangeness) else (0, 3)
            meson = tracks[first + k]
            meson.kind = reactions.mesons[offset + int(choices * uniform(state))]
            meson.mass = kinds[meson.kind].lightest
            missing -= kinds[meson.kind].charge
        if missing == 0:
            return


@inline
def _choose_products(
    state: Record,
    tracks: Array,
    reactions: Reactions,
    one: Record,
    other: Record,
    mass: float,
    impact2: float,
) -> int:
    """Set the kinds and masses of the products and return their number, which is zero if the pair passes.

    The reaction is drawn at random. To pick it by the impact parameter would upset the chemical balance,
    because the daughters of a decay meet again at small ones.
    """
    row, q = reactions.pair_row[one.kind, other.kind], pair_momentum(mass, one.mass, other.mass)
    inelastic = _inelastic_disc(reactions, one, other, mass, q)
    if impact2 >= inelastic + reactions.elastic:
        return 0
    first, left = state.tracks, (inelastic + reactions.elastic) * uniform(state)
    if left < inelastic:
        if row == ANNIHILATING:
            _annihilation_products(state, tracks, reactions, one, other)
            return MOST_PRODUCTS
        for k in range(reactions.pairs[row].first, reactions.pairs[row].last):
            left -= formation_disc(reactions.formations[k], reactions.kinds, mass, q)
            if left < 0.0:
                tracks[first].kind, tracks[first].mass = reactions.formations[k].resonance, mass
                return 1
    tracks[first].kind, tracks[first].mass = one.kind, one.mass
    tracks[first + 1].kind, tracks[first + 1].mass = other.kind, other.mass
    return 2


@leaf
def collide(state: Record, tracks: Array, reactions: Reactions, action: Record) -> None:
    """Let two tracks react if they are close enough. Products belong to the second track's periodic image,
    except the first of an elastic pair, which stays with the first track."""
    one, other, first = tracks[action.first], tracks[action.second], state.tracks
    here, there = boosted(position_at(one, action.time), action.boost), position_at(other, action.time)
    along = action.time * rapidity((here[0] * there[1], here[1] * there[0], 0.0, 0.0))
    apart2 = (here[2] - there[2]) ** 2 + (here[3] - there[3]) ** 2 + along**2
    if max(apart2, action.impact2) > _largest_disc(reactions, one, other):
        return
    incoming = boosted(momentum(one), action.boost)
    mass = sqrt(one.mass**2 + other.mass**2 + 2.0 * dot(incoming, momentum(other)))
    count = _choose_products(state, tracks, reactions, one, other, mass, action.impact2)
    if count == 0:
        return
    share_momentum(state, tracks, first, count, add(incoming, momentum(other), 1.0), mass)
    if count != 2:
        here = there = closest_approach(here, incoming, one.mass, there, momentum(other), other.mass)[1]
    for k in range(count):
        launch(state, tracks[first + k], reactions, there if k else here, action.time, first)
    if count == 2:
        boost_track(tracks[first], 1.0 / action.boost)
    one.fate = other.fate = first
    one.stop = other.stop = action.time
    state.tracks += count
