import tracemalloc

import numpy as np
import pytest
from numpy.polynomial import legendre
from toys import flowing, toy_events

from littlebang.runners.observables.flow_pca import FlowPCA, angles
from littlebang.runners.observables.selection import EVERYWHERE, Selection, Selector

FLOWS = {1: 0.04, 2: 0.10, 3: 0.06, 4: 0.03}


def batch(rng, events, hadrons=1000):
    sizes = rng.normal(hadrons, 0.04 * hadrons, events).round().astype(int)
    return np.concatenate([[0], sizes.cumsum()]), flowing(rng, sizes, FLOWS), rng.uniform(-1, 1, sizes.sum())


def test_the_components_in_phi_are_fourier_pairs_with_the_injected_flow():
    rng, analyses = np.random.default_rng(1), [FlowPCA((-1, 1), 2, bins) for bins in (12, 48)]
    for _ in range(10):
        events = batch(rng, 1200)
        for pca in analyses:
            pca.add(*events)
    for pca in analyses:
        found = pca.harmonics()
        assert [found[n].components.tolist() for n in (2, 3, 1, 4)] == [[0, 1], [2, 3], [4, 5], [6, 7]]
        for n, flow in FLOWS.items():
            assert found[n].purity > 0.98
            assert found[n].corrected ** 0.5 == pytest.approx(flow, rel=0.02)
            assert abs(found[n].corrected - flow**2) < 4 * found[n].error
    assert analyses[0].harmonics()[4].observed ** 0.5 > 1.2 * FLOWS[4]


def test_a_harmonic_below_the_noise_has_no_bias_and_an_honest_error():
    def run(seed):
        rng, pca = np.random.default_rng(seed), FlowPCA((-1, 1), 2)
        pca.add(np.arange(301) * 200, flowing(rng, [200] * 300, {4: 0.03}), np.zeros(60_000))
        return pca.harmonics()[4]

    found = [run(seed) for seed in range(150)]
    values, errors = np.array([(each.corrected, each.error) for each in found]).T
    assert max(each.purity for each in found) < 0.5
    assert values.mean() == pytest.approx(0.03**2, abs=3.5 * errors.mean() / 150**0.5)
    assert errors.mean() == pytest.approx(values.std(), rel=0.2)


def test_the_noise_is_that_of_random_angles():
    rng, pca = np.random.default_rng(2), FlowPCA((-1, 1), 2)
    sizes = rng.integers(0, 30, 40_000)
    pca.add(
        np.concatenate([[0], sizes.cumsum()]),
        rng.uniform(-4, 2 * np.pi - 4, sizes.sum()),
        np.zeros(sizes.sum()),
    )
    assert pca.events == np.count_nonzero(sizes)
    assert 48 * pca.components("phi").variances[:-1].mean() == pytest.approx(
        pca.harmonics()[2].random, rel=0.01
    )


def test_random_parabolas_give_legendre_polynomials():
    rng, pca, events = np.random.default_rng(3), FlowPCA((-1, 1), 20, 12), 6000
    a, b = rng.uniform(0, 1, events), rng.uniform(-0.5, 0.5, events)
    eta = rng.uniform(-1, 1, (events, 2000))
    taken = 3.25 * rng.random(eta.shape) < 1 + a[:, None] * (eta - b[:, None]) ** 2
    pca.add(np.concatenate([[0], taken.sum(axis=1).cumsum()]), rng.uniform(0, 7, taken.sum()), eta[taken])
    found = pca.components("eta")
    shapes = legendre.legvander(np.linspace(-0.95, 0.95, 20), 2)[:, 1:]
    assert np.all(
        np.abs(np.sum(found.vectors[:2] * (shapes / np.linalg.norm(shapes, axis=0)).T, axis=1)) > 0.99
    )
    # The rest is the noise of counting, which is largest in the fullest bin.
    assert (
        found.variances[2] < 1.2 * np.histogram(eta[taken], 20)[0].max() / taken.sum() / taken.sum(1).mean()
    )


def test_streaming_equals_the_singular_values_of_the_whole_matrix():
    offsets, phi, eta = batch(np.random.default_rng(4), 300, 80)
    pca = FlowPCA((-0.5, 1), 3, 10, seed=None)
    for part in (slice(0, 8), slice(7, 200), slice(199, 301)):
        pca.add(offsets[part], phi, eta)
    event = np.repeat(np.arange(300), np.diff(offsets))
    counts = np.histogramdd(
        [event, eta, phi % (2 * np.pi)], (300, 3, 10), [(0, 300), (-0.5, 1), (0, 2 * np.pi)]
    )[0]
    shares = counts / counts.sum(axis=(1, 2), keepdims=True)
    for axes, matrix in {
        "eta-phi": shares.reshape(300, -1),
        "phi": shares.sum(1),
        "eta": shares.sum(2),
    }.items():
        _, singular, vectors = np.linalg.svd(matrix - matrix.mean(axis=0), full_matrices=False)
        found = pca.components(axes)
        np.testing.assert_allclose(found.variances, singular**2 / 299, atol=1e-14)
        assert abs(found.vectors[0].ravel() @ vectors[0]) == pytest.approx(1)


def test_a_twist_along_eta_shows_in_two_dimensions_only():
    rng, pca = np.random.default_rng(5), FlowPCA((-1, 1), 8, 24)
    eta, sizes = rng.uniform(-1, 1, 2_000_000), np.full(4000, 500)
    pca.add(
        np.arange(4001) * 500,
        flowing(rng, sizes, {2: 0.2}) + 0.5 * eta * rng.choice([-1, 1], 4000).repeat(500),
        eta,
    )
    waves = np.abs(np.fft.rfft(pca.components("eta-phi").vectors[:4])[..., 2])
    assert np.all(waves[:2, 0] < waves[:2, 3])
    assert np.all(waves[2:, 0] > 3 * waves[2:, 3])


def test_turning_the_events_brings_a_fixed_plane_into_view():
    rng = np.random.default_rng(6)
    phi = flowing(rng, [2_000_000], {2: 0.1})
    for seed, flow in ((0, 0.1), (None, 0)):
        pca = FlowPCA((-1, 1), 2, seed=seed)
        pca.add(np.arange(4001) * 500, phi, np.zeros(len(phi)))
        assert pca.harmonics()[2].corrected == pytest.approx(flow**2, abs=4e-4)


def test_memory_does_not_grow_with_the_events():
    pca, events = FlowPCA((-1, 1)), batch(np.random.default_rng(7), 500, 20)
    pca.add(*events)
    tracemalloc.start()
    for _ in range(40):
        pca.add(*events)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000
    assert peak < 10 * 500 * 480 * 8


def test_a_cyclic_event_fills_any_window():
    events = toy_events(np.random.default_rng(8), [200_000], {2: 0.0}, period=2.0)
    chosen = Selector(events)(Selection((-211, 211), EVERYWHERE, (4.0, 5.5)))
    offsets, _, eta = angles(chosen)
    assert offsets[-1] == pytest.approx(150_000, rel=0.01)
    np.testing.assert_allclose(np.histogram(eta, 5, (4, 5.5))[0], 30_000, rtol=0.03)
