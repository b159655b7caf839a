"""Classes and their errors, for real initial states and a made-up response to them."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from littlebang.runners.events.ensemble import Ensemble
from littlebang.runners.initial import strata
from littlebang.runners.initial.collider import Collider
from littlebang.runners.initial.nuclei import NUCLEI
from littlebang.runners.model import Request
from littlebang.runners.observables.catalog import Method, resolve
from littlebang.runners.observables.centrality import ClassPool, Pool, class_weights, equal_weights
from littlebang.runners.observables.tally import tally_name

CLASSES = [(0, 10), (20, 30), (50, 60)]


@cache
def population():
    return Collider((NUCLEI["Cu"],) * 2, 6.4, p=0, k=1.5, width=0.5).survey(100_000, np.random.default_rng(0))


def respond(events, rng):
    noise = rng.normal(size=(4, len(events)))
    flow = 0.25 * events["ecc2"] * (1 + 0.06 * noise[1]) + 0.005 * (noise[2] + 1j * noise[3])
    return {
        "yield": events["mult"] ** 1.1 * (1 + 0.03 * noise[0]),
        "flow": abs(flow) ** 2,
        "events": np.ones(len(flow)),
    }


def means(events, groups, rng, pool=None):
    """[class, (yield, flow), (value, error)]."""
    columns = respond(events, rng)
    classes = [Ensemble(columns.__getitem__, groups, (columns["yield"],), pool).between(*c) for c in CLASSES]
    return [
        [(c.replicates(name)[0], c.error(c.replicates(name))) for name in ("yield", "flow")] for c in classes
    ]


def trial(seed, stratify, tasks=32):
    rng, groups = np.random.default_rng(seed), np.arange(8 * tasks) // 8 % 16
    if not stratify:
        return means(rng.choice(population(), 8 * tasks), groups, rng)
    pools = [pool[np.argsort(-pool["mult"])] for pool in rng.choice(population(), (tasks, 1024))]
    ranks = [
        strata.ranks(task // 16 * 8, 8, np.random.default_rng([seed, task % 16])) for task in range(tasks)
    ]
    events = np.concatenate([pool[(at * 1024).astype(int)] for pool, at in zip(pools, ranks, strict=True)])
    pool = Pool(
        strata.predictors(np.concatenate(pools)), groups[::8].repeat(1024), strata.predictors(events), groups
    )
    return means(events, groups, rng, pool)


def test_errors_match_the_scatter_and_stratifying_shrinks_it_without_bias():
    truth = np.array(means(population(), np.zeros(100_000, int), np.random.default_rng(0)))[..., 0]
    scatters = []
    for stratify in (False, True):
        values, errors = np.moveaxis([trial(seed, stratify) for seed in range(400)], -1, 0)
        scatters.append(values.std(axis=0, ddof=1))
        np.testing.assert_allclose(np.sqrt(np.mean(errors**2, axis=0)), scatters[-1], rtol=0.2)
        assert np.all(np.abs(values.mean(axis=0) - truth) < 0.3 * scatters[-1])
    assert np.all(scatters[1] < scatters[0] * [0.25, 0.6])


@pytest.mark.parametrize("centrality", [(0, 5), (50, 60)])
def test_errors_from_few_pools_include_the_edges_of_the_class(centrality):
    def trial(rng):
        pools, groups = rng.choice(population(), (2, 400)), np.arange(40) % 16
        events = np.concatenate(
            [rng.permutation(own[strata.members(own["mult"], centrality, rng)])[:20] for own in pools]
        )
        rows, columns = strata.predictors(pools.ravel()), respond(events, rng)
        pool = ClassPool(
            rows, np.arange(800) % 16, strata.predictors(events), groups, np.divide(centrality, 100)
        )
        sums = Ensemble(columns.__getitem__, groups, (events["mult"],), pool).between(0, 100)
        return sums.replicates("yield")[0], sums.error(sums.replicates("yield"))

    values, errors = np.transpose([trial(np.random.default_rng(seed)) for seed in range(400)])
    members = strata.members(population()["mult"], centrality, np.random.default_rng(0))
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(values.std(), rel=0.2)
    assert values.mean() == pytest.approx(
        np.mean(population()["mult"][members] ** 1.1), abs=0.3 * values.std()
    )


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(2, 60), st.floats(0, 0.9), st.floats(0.01, 1), st.floats(0.05, 0.95))
def test_classes_share_out_every_event(events, low, width, cut):
    high = min(low + width, 1)
    weights, middle = equal_weights(np.arange(events) % 5), low + cut * (high - low)
    mass = np.zeros((3, events))
    for row, (a, b) in zip(mass, [(low, high), (low, middle), (middle, high)], strict=True):
        span, found = class_weights(weights, a, b)
        np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-6)
        row[span] = found[0] * (b - a)
    np.testing.assert_allclose(mass[0], mass[1] + mass[2], atol=1e-9)


def test_a_drift_with_centrality_is_no_symmetric_cumulant():
    row = resolve(Request(observable="NSC32"), Method())
    drift, ones = np.linspace(0.5, 1.5, 600), np.ones(600)
    sums = [np.column_stack([drift**power, ones]) for power in (2, 1, 1)]
    columns = dict(zip(map(tally_name, row.bins), sums, strict=True)) | {"events": ones}
    ensemble = Ensemble(columns.__getitem__, np.arange(600) % 16, (drift,))
    whole, parts = (row.estimate(ensemble.between(0, 100, most))[0] for most in (1, 10))
    assert (whole, parts) == pytest.approx((1 / 12, 1 / 1300), rel=0.02)


def test_ranks_are_uniform_and_fill_every_stratum():
    for seed in range(20):
        parts = [strata.ranks(first, 8, np.random.default_rng(seed)) for first in range(0, 32, 8)]
        assert sorted((parts[0] * 8).astype(int)) == list(range(8))
        assert sorted((np.concatenate(parts) * 32).astype(int)) == list(range(32))
    firsts = [strata.ranks(5, 1, np.random.default_rng(seed))[0] for seed in range(2000)]
    assert np.histogram(firsts, 4, (0, 1))[0] == pytest.approx([500] * 4, rel=0.15)
