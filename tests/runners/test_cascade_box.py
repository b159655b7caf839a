"""The cascade in a static gas: a slab at so late a proper time that it no longer expands.

The slab is cyclic along the beam and open at the sides, so only the core that the sides cannot reach counts.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import kn
from scipy.stats import kstest
from test_cascade import TEMPERATURE, at_rest, thermal_densities, thermal_hadrons

from littlebang.runners.cascade.batch import run_batch
from littlebang.runners.cascade.stage import BuiltinCascade, Decays
from littlebang.runners.hadrons.table import hadron_list
from littlebang.runners.particles import Particles
from littlebang.runners.units import HBARC

START, DURATION, LENGTH, HALF_SIDE, HALF_CORE = 1e5, 10.0, 20.0, 60.0, 46.0
CORE_VOLUME = 4 * HALF_CORE**2 * LENGTH


def slab_history(hadrons, reactions, densities, rng):
    """The tracks of a gas with these densities (species, mass bins)."""
    count = rng.poisson(densities.sum() * 4 * HALF_SIDE**2 * LENGTH)
    pdg, momentum = thermal_hadrons(hadrons, densities, count, rng)
    z = rng.uniform(-LENGTH / 2, LENGTH / 2, count)
    position = np.column_stack([np.hypot(START, z), rng.uniform(-HALF_SIDE, HALF_SIDE, (count, 2)), z])
    gas = Particles(
        offsets=np.array([0, count]), pdg=pdg, position=position, momentum=momentum, period=LENGTH / START
    )
    return run_batch(gas, rng, reactions, end_time=START + DURATION, step=1)[1]


def in_core(tracks, tau):
    flight = (tau - tracks["start"]) / ((tracks["pp"] + tracks["pm"]) / 2)
    return np.maximum(*(np.abs(tracks[axis] + flight * tracks["p" + axis]) for axis in "xy")) < HALF_CORE


def test_the_collision_rate_is_the_analytic_one():
    """Each hadron collides at the rate n sigma <v>, with <v> = (4 / z) K3(2 z) / K2(z)^2 and z = m / T."""
    hadrons, rng = hadron_list(), np.random.default_rng(1)
    pion = hadrons.names.index("pi+")
    densities = np.zeros_like(hadrons.species.mass_weights)
    densities[pion, 0] = density = 0.2
    z = hadrons.species.mass[pion] / TEMPERATURE
    expected = density * 1.0 * 4 / z * kn(3, 2 * z) / kn(2, z) ** 2  # 10 mb are 1 fm^2
    ends = 0
    for _ in range(4):
        tracks = slab_history(hadrons, BuiltinCascade().reactions(hadrons), densities, rng)
        ended = tracks[tracks["fate"] >= 0]
        ends += in_core(ended, ended["stop"]).sum() / 4
    assert ends / (density * CORE_VOLUME * DURATION) == pytest.approx(expected, rel=0.02)


@pytest.fixture(scope="module")
def reversible_gas():
    """The whole list with only its decays into two hadrons, and the densities of the masses that have one."""
    hadrons = hadron_list()
    channels, edges = hadrons.channels, hadrons.species.mass_edges
    reversible = (channels.daughters[:, 2] < 0) & (channels.daughters.max(axis=1) < len(edges))
    widths = channels.widths * (reversible & (channels.strength > 0))[:, None]
    total = np.zeros_like(edges)
    np.add.at(total, channels.parent, widths)
    inert = (np.ptp(edges, axis=1) > 0)[:, None] & (total[:, :-1] == 0)
    return replace(hadrons, channels=replace(channels, widths=widths)), thermal_densities(hadrons) * ~inert


def test_a_boltzmann_gas_keeps_its_yields(reversible_gas):
    hadrons, densities = reversible_gas
    reactions, rng = BuiltinCascade().reactions(hadrons), np.random.default_rng(2)
    times, events, counts = START + np.linspace(0.5, 1, 4) * DURATION, 20, 0
    for _ in range(events):
        tracks = slab_history(hadrons, reactions, densities, rng)
        tracks = tracks[tracks["stop"] > times[0]]
        for tau in times:
            present = (tracks["start"] <= tau) & (tau <= tracks["stop"]) & in_core(tracks, tau)
            counts += np.bincount(tracks["kind"][present], minlength=len(reactions.kinds))[: len(densities)]
    found, expected = counts / (events * len(times) * CORE_VOLUME), densities.sum(axis=1)
    names, species = np.array(hadrons.names), hadrons.species
    multiplets = [
        ["pi+", "pi0", "pi-"],
        ["rho+", "rho0", "rho-"],
        ["K+ K-", "K0 K0bar"],
        ["K*+ K*-", "K*0 K*0bar"],
        ["p pbar", "n nbar"],
        ["Delta++ Delta- Delta++bar Delta-bar", "Delta+ Delta0 Delta+bar Delta0bar"],
        ["f0(500)"],
        ["eta"],
        ["phi"],
        ["a1(1260)+ a1(1260)0 a1(1260)-"],
        ["Lambda Lambdabar"],
    ]
    groups = [[np.isin(names, part.split()) for part in multiplet] for multiplet in multiplets]
    groups += [
        [(species.mass > 1.1) & (species.baryon == 0)],
        [(species.mass > 1.35) & (species.baryon != 0)],
    ]
    for partners in groups:
        ratios = [found[chosen].sum() / expected[chosen].sum() for chosen in partners]
        assert ratios == pytest.approx(np.ones(len(ratios)), abs=0.03), names[partners[0]]
        assert np.ptp(ratios) < 0.03, names[partners[0]]


@pytest.mark.parametrize(("name", "width"), [("rho0", 0.1474), ("omega", 0.00868), ("eta", 1.31e-6)])
def test_lifetimes_are_exponential_and_dilated(name, width):
    count, gamma = 20000, 3.0
    resting = at_rest([name] * count, np.arange(count + 1))
    moving = replace(resting, momentum=resting.momentum[:, :1] * [gamma, np.sqrt(gamma**2 - 1), 0, 0])
    final = Decays().run(moving, np.random.default_rng(3))
    times = final.position[final.offsets[:-1], 0] - 1
    assert set(final.pdg) <= {22, 111, 211, -211}
    assert times.mean() == pytest.approx(gamma * HBARC / width, rel=0.03)
    assert kstest(times / times.mean(), "expon").pvalue > 1e-3
