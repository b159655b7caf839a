from dataclasses import replace

import numpy as np
import pytest
from scipy.special import kn

from littlebang.runners.cascade import batch, cross_sections, workspace
from littlebang.runners.cascade.kinematics import pair_momentum
from littlebang.runners.cascade.stage import BuiltinCascade, Decays, NoCascade
from littlebang.runners.hadrons.table import hadron_list
from littlebang.runners.jit import leaf
from littlebang.runners.model import SimulationError
from littlebang.runners.particles import Particles
from littlebang.runners.stages import read_chain
from littlebang.runners.units import HBARC

formation_disc = leaf(cross_sections.formation_disc)

TEMPERATURE = 0.148
METRIC = np.array([1, -1, -1, -1])


def thermal_densities(hadrons):
    """Boltzmann densities in fm^-3 by species and mass bin."""
    species = hadrons.species
    mass = (species.mass_edges[:, 1:] + species.mass_edges[:, :-1]) / 2
    density = mass**2 * TEMPERATURE * kn(2, mass / TEMPERATURE) / (2 * np.pi**2 * HBARC**3)
    return species.degeneracy[:, None] * species.mass_weights * density


def thermal_hadrons(hadrons, densities, count, rng):
    """Codes and momenta in a Boltzmann gas at rest."""
    kind, place = np.divmod(
        rng.choice(densities.size, count, p=densities.ravel() / densities.sum()), densities.shape[1]
    )
    edges = hadrons.species.mass_edges
    mass = rng.uniform(edges[kind, place], edges[kind, place + 1])
    size, waiting = np.zeros(count), np.arange(count)
    while len(waiting):  # E >= 0.6 p + 0.8 m gives the envelope
        trial, m = rng.gamma(3, TEMPERATURE / 0.6, len(waiting)), mass[waiting]
        size[waiting] = trial
        waiting = waiting[rng.exponential(TEMPERATURE, len(m)) < np.hypot(trial, m) - 0.6 * trial - 0.8 * m]
    vector = rng.normal(size=(count, 3))
    vector *= (size / np.linalg.norm(vector, axis=1))[:, None]
    return hadrons.species.pdg[kind], np.column_stack([np.hypot(size, mass), vector])


def boosted(vectors, rapidity):
    t, x, y, z = vectors.T
    c, s = np.cosh(rapidity), np.sinh(rapidity)
    return np.column_stack([c * t + s * z, x, y, c * z + s * t])


def shifted(particles, rapidity):
    return replace(
        particles,
        position=boosted(particles.position, rapidity),
        momentum=boosted(particles.momentum, rapidity),
    )


def space_time_rapidity(particles):
    return np.arctanh(particles.position[:, 3] / particles.position[:, 0])


def fireball(sizes, period=2.0, seed=0):
    """Events from a flowing cylinder, whose rim emits first."""
    rng, count = np.random.default_rng(seed), sum(sizes)
    pdg, momentum = thermal_hadrons(hadron_list(), thermal_densities(hadron_list()), count, rng)
    depth, angle = np.sqrt(rng.random(count)), rng.uniform(0, 2 * np.pi, count)
    energy, px, py, pz = boosted(momentum, 0.8 * depth).T
    c, s, radius = np.cos(angle), np.sin(angle), depth * np.sqrt(max(sizes) / 16)
    still = Particles(
        offsets=np.cumsum([0, *sizes]),
        pdg=pdg,
        position=np.column_stack([8 - 7.6 * depth**6, radius * c, radius * s, np.zeros(count)]),
        momentum=np.column_stack([energy, pz * c - px * s, pz * s + px * c, py]),
        period=period,
    )
    return shifted(still, rng.uniform(-0.5, 0.5, count) * (period or 2.0))


def at_rest(names, offsets=None):
    """Hadrons at their pole masses, all at one point."""
    hadrons = hadron_list()
    kinds = [hadrons.names.index(name) for name in names]
    return Particles(
        offsets=np.array([0, len(names)]) if offsets is None else offsets,
        pdg=hadrons.species.pdg[kinds],
        position=np.tile([1.0, 0, 0, 0], (len(names), 1)),
        momentum=np.outer(hadrons.species.mass[kinds], [1, 0, 0, 0]),
    )


def run(particles, **settings):
    return BuiltinCascade(**settings).run(particles, np.random.default_rng(1))


def history(particles, cascade):
    reactions, rng = cascade.reactions(hadron_list()), np.random.default_rng(1)
    return batch.run_batch(particles, rng, reactions, end_time=cascade.end_time, step=cascade.step)[1]


def vectors(tracks, names):
    plus, minus, x, y = (tracks[name] for name in names.split())
    return np.column_stack([(plus + minus) / 2, x, y, (plus - minus) / 2])


def dot(a, b):
    return (a * b) @ METRIC


def conserved(pdg, momentum):
    """Four-momentum, charge, baryon number and strangeness of each particle."""
    species = hadron_list().species
    charges = dict(
        zip(species.pdg, np.column_stack([species.charge, species.baryon, species.strangeness]), strict=True)
    )
    return np.column_stack([momentum, [charges.get(code, (0, 0, 0)) for code in pdg]])


def assert_same(one, other, tolerance=1e-5):
    assert np.array_equal(one.offsets, other.offsets) and np.array_equal(one.pdg, other.pdg)
    for a, b in ((one.position, other.position), (one.momentum, other.momentum)):
        assert np.all(np.abs(a - b) <= tolerance * a[:, :1])


def test_every_collision_and_decay_conserves_four_momentum_and_charges():
    cascade = BuiltinCascade(annihilation=True)
    tracks = history(fireball([10000], period=None), cascade)
    kinds, momentum = cascade.reactions(hadron_list()).kinds, vectors(tracks, "pp pm px py")
    carried = conserved(kinds["pdg"][tracks["kind"]], momentum)
    ended, made, balance = tracks["fate"] >= 0, np.arange(len(tracks)) >= 10000, np.zeros_like(carried)
    np.add.at(balance, tracks["fate"][ended], carried[ended])
    np.subtract.at(balance, tracks["origin"][made], carried[made])
    assert np.abs(balance).max() < 1e-10
    assert np.allclose(dot(momentum, momentum), tracks["mass"] ** 2, atol=1e-8)
    assert np.array_equal(tracks["stop"][ended], tracks["start"][tracks["fate"][ended]])
    sizes = (
        np.bincount(links, minlength=len(tracks)) for links in (tracks["fate"][ended], tracks["origin"][made])
    )
    assert set(zip(*sizes, strict=True)) >= {(2, 2), (2, 1), (2, 5), (1, 2), (1, 3), (1, 4)}


@pytest.mark.parametrize("cascade", [BuiltinCascade(annihilation=True), Decays()])
def test_open_events_conserve_four_momentum_and_charges(cascade):
    given = fireball([0, 900, 1, 0, 300, 2, 0], period=None)
    final = cascade.run(given, np.random.default_rng(1))
    before, after = (
        [rows.sum(axis=0) for rows in np.split(conserved(p.pdg, p.momentum), p.offsets[1:-1])]
        for p in (given, final)
    )
    assert np.allclose(before, after, rtol=0, atol=1e-9)
    assert final.period is None


def total_disc(reactions, one, other, mass):
    """sigma / pi of two tracks, without the bounds that the search uses."""
    pair = reactions.pairs[reactions.pair_row[one["kind"], other["kind"]]]
    q, baryon = pair_momentum(mass, one["mass"], other["mass"]), hadron_list().species.baryon
    formations = reactions.formations[pair["first"] : pair["last"]]
    disc = reactions.elastic + sum(formation_disc(entry, reactions.kinds, mass, q) for entry in formations)
    if baryon[one["kind"]] * baryon[other["kind"]] < 0:
        disc += reactions.scale * 6.7 / np.pi * (0.939 * q * mass / (one["mass"] * other["mass"])) ** -0.7
    return min(disc, pair["limit"], (one["radius"] + other["radius"]) ** 2), pair["limit"]


def at_proper_time(x, p, tau):
    """Transverse position and space-time rapidity on a line."""
    flight = np.roots(
        [p[0] ** 2 - p[3] ** 2, 2 * (x[0] * p[0] - x[3] * p[3]), x[0] ** 2 - x[3] ** 2 - tau**2]
    ).max()
    t, x, y, z = x + flight * p
    return np.array([x, y, tau * np.arctanh(z / t)])


def all_pairs(tracks, reactions, period, end_time):
    """Every pair of tracks, in every image, that meets the rule for a collision while both exist."""
    x, p = vectors(tracks, "xp xm x y"), vectors(tracks, "pp pm px py")
    i, j = np.triu_indices(len(tracks), 1)
    start = np.maximum(tracks["start"][i], tracks["start"][j])
    stop = np.minimum(np.minimum(tracks["stop"][i], tracks["stop"][j]), end_time)
    both = (
        (start < stop)
        & (tracks["origin"][i] != tracks["origin"][j])
        & (tracks["mass"][i] * tracks["mass"][j] > 0)
    )
    i, j, start, stop, found = i[both], j[both], start[both], stop[both], set()
    for shift in np.arange(-3, 4) * period if period else [0.0]:
        x1, p1, x2, p2 = boosted(x, shift)[i], boosted(p, shift)[i], x[j], p[j]
        # Solve for the flights after which the separation is orthogonal to both momenta.
        system = np.array([[dot(p1, p1), -dot(p1, p2)], [dot(p1, p2), -dot(p2, p2)]]).transpose(2, 0, 1)
        flights = np.linalg.solve(system, np.array([dot(x2 - x1, p1), dot(x2 - x1, p2)]).T[..., None])
        a, b = x1 + flights[:, 0] * p1, x2 + flights[:, 1] * p2
        impact2, (t, _, _, z) = -dot(a - b, a - b), (a + b).T / 2
        tau = np.sqrt(np.maximum(t + z, 0) * np.maximum(t - z, 0))
        reach2 = (tracks["radius"][i] + tracks["radius"][j]) ** 2
        for k in np.flatnonzero((start < tau) & (tau < stop * (1 + 1e-9)) & (impact2 < reach2)):
            total = p1[k] + p2[k]
            disc, limit = total_disc(reactions, tracks[i[k]], tracks[j[k]], np.sqrt(dot(total, total)))
            apart = at_proper_time(x1[k], p1[k], tau[k]) - at_proper_time(x2[k], p2[k], tau[k])
            if impact2[k] < disc and apart @ apart < min(limit, reach2[k]):
                found.add((i[k], j[k]))
    return found


@pytest.mark.parametrize(("period", "scale"), [(2.0, 1.0), (None, 1.0), (1.0, 1.5)])
def test_the_search_finds_what_a_loop_over_all_pairs_finds(period, scale):
    cascade = BuiltinCascade(annihilation=True, cross_section_scale=scale)
    tracks = history(fireball([round(600 / scale)], period), cascade)
    sharing = [np.flatnonzero(tracks["fate"] == fate) for fate in np.unique(tracks["fate"])[1:]]
    collided = {tuple(pair) for pair in sharing if len(pair) == 2}
    assert len(collided) > 300
    assert all_pairs(tracks, cascade.reactions(hadron_list()), period, cascade.end_time) == collided


@pytest.mark.parametrize("step", [0.1, 0.5, 20])
def test_the_step_moves_no_hadron(step):
    given = fireball([1000, 700, 100])
    assert_same(run(given), run(given, step=step))


def test_the_seam_can_lie_anywhere():
    def turned(particles, rapidity):
        eta = space_time_rapidity(particles)
        return shifted(particles, (eta + rapidity + 1) % 2 - 1 - eta)

    given = fireball([1000, 700])
    final = run(given)
    assert final.period == 2 and np.abs(space_time_rapidity(final)).max() <= 1
    assert_same(turned(final, 0.7), run(turned(given, 0.7)))


def test_an_open_event_can_have_any_rapidity():
    given = fireball([500], period=None)
    assert_same(shifted(run(given), 5), run(shifted(given, 5)), tolerance=1e-3)


def test_events_that_outgrow_their_memory_come_out_the_same(monkeypatch):
    given = fireball([300, 20, 800, 300])
    roomy = run(given)
    monkeypatch.setattr(batch, "_TRACKS_PER_HADRON", 1)
    monkeypatch.setattr(batch, "_OUTPUT_PER_HADRON", 1)
    assert_same(roomy, run(given), tolerance=0)


def test_an_event_beyond_all_memory_is_refused(monkeypatch):
    monkeypatch.setattr(workspace, "MOST_TRACKS", 1000)
    with pytest.raises(SimulationError, match="more than 1000 tracks"):
        run(fireball([300]))


@pytest.mark.parametrize(
    ("one", "other", "resonance", "spins"),
    [("pi+", "p", "Delta++", 2), ("pi+", "pi-", "rho0", 3), ("K+", "K-", "phi", 3 * 0.501)],
)
def test_peak_cross_sections_are_near_the_unitarity_limit(one, other, resonance, spins):
    """They lie up to a tenth above it, since the spectral function is normalised without its far tails."""
    hadrons = hadron_list()
    reactions, kinds = (
        BuiltinCascade().reactions(hadrons),
        [hadrons.names.index(n) for n in (one, other, resonance)],
    )
    mass1, mass2, mass = hadrons.species.mass[kinds]
    pair, q = reactions.pairs[reactions.pair_row[kinds[0], kinds[1]]], pair_momentum(mass, mass1, mass2)
    formations = reactions.formations[pair["first"] : pair["last"]]
    disc = formation_disc(formations[formations["resonance"] == kinds[2]][0], reactions.kinds, mass, q)
    assert 1 < disc / (4 * spins * (HBARC / q) ** 2) < 1.1
    assert disc + reactions.elastic < min(pair["limit"], reactions.kinds["radius"][kinds[:2]].sum() ** 2)


@pytest.mark.parametrize(
    ("settings", "left"),
    [
        ({"electromagnetic_decays": False}, {22, 111, 211, 221, 311, 3122, 3212, 3334}),
        ({}, {22, 111, 211, 311, 3122, 3334}),
        ({"weak_decays": True}, {22, 111, 130, 211, 321, 2112, 2212}),
    ],
)
def test_settings_choose_the_decays(settings, left):
    given = at_rest(["eta'", "Sigma0", "Lambdabar", "Omega", "K0"] * 200)
    assert set(np.abs(Decays(**settings).run(given, np.random.default_rng(1)).pdg)) == left


def test_branching_ratios_are_followed():
    final = Decays().run(at_rest(["Delta+"] * 20000), np.random.default_rng(1))
    assert np.sum(final.pdg == 2212) / 20000 == pytest.approx(2 / 3, abs=0.02)


def test_annihilation_removes_baryons_in_pairs():
    given, species = fireball([2000] * 5), hadron_list().species
    before, without, after = (
        np.isin(particles.pdg, species.pdg[species.baryon != 0]).sum()
        for particles in (given, run(given), run(given, annihilation=True))
    )
    assert before == without > after and (before - after) % 2 == 0


def test_final_hadrons_and_photons_pass_unchanged_without_collisions():
    final = run(fireball([500]))
    assert 22 in final.pdg
    assert_same(final, run(final, cross_section_scale=0), tolerance=1e-9)
    assert run(final).events == 1


def test_hadrons_from_one_point_or_outside_the_light_cone_are_taken():
    given = fireball([200], period=None)
    for point in ([1.0, 0, 0, 0], [0.0, 0, 0, 1.0]):
        final = run(replace(given, position=np.tile(point, (200, 1))))
        assert np.isfinite(final.position).all()
        assert np.allclose(final.momentum.sum(axis=0), given.momentum.sum(axis=0))


@pytest.mark.parametrize("offsets", [[0], [0, 0, 0]])
def test_a_batch_may_be_empty(offsets):
    assert run(at_rest([], np.array(offsets))).offsets.tolist() == offsets


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pdg": np.array([211, 443])}, "hadron 1 of event 0: code 443 .* not in the hadron list"),
        ({"momentum": np.array([[0.14, 0, 0, 0], [0.2, 0, 0, 0]])}, "code 113 .* below all of its decays"),
        ({"momentum": np.array([[0.5, 0, 0, 0], [0.8, 0, 0, 0]])}, "code 211 .* mass that is not its own"),
        ({"position": np.full((2, 4), np.nan)}, "not finite"),
        ({"position": np.ones((2, 4)), "period": 2.0}, "no space-time rapidity"),
        ({"position": np.ones((1, 4))}, "shape"),
        ({"offsets": np.array([0, 3])}, "offsets"),
        ({"period": -1.0}, "period"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, message):
    with pytest.raises(SimulationError, match=message):
        run(replace(at_rest(["pi+", "rho0"]), **change))


def test_the_kind_chooses_the_stage():
    stages = [read_chain({"cascade": {"kind": kind}}).cascade for kind in ("builtin", "decays", "none")]
    assert stages == [BuiltinCascade(), Decays(), NoCascade()]
    given = at_rest(["rho0"])
    assert stages[2].run(given, np.random.default_rng(1)) is given
