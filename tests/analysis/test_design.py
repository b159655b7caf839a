import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc

from littlebang.analysis.design import empty_design, inside

SQUARE = np.array([[0.0, 0.0], [1.0, 1.0]])


def draw_design(dimensions, seed, *, points, validation=0, method="sobol"):
    cube, series = np.outer([0, 1], np.ones(dimensions)), empty_design(method, dimensions, seed)
    return [each.filled(count, cube).points for each, count in zip(series, (points, validation), strict=True)]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(2, 100), st.integers(0, 100), st.integers(1, 8), st.integers(0, 2**40))
def test_a_sobol_design_keeps_its_points_as_it_grows(points, more, dimensions, seed):
    small = draw_design(dimensions, seed, points=points, validation=3)
    large = draw_design(dimensions, seed, points=points + more, validation=3 + more)
    for before, after, count in zip(small, large, (points, 3), strict=True):
        np.testing.assert_array_equal(before, after[:count])
        assert ((after >= 0) & (after < 1)).all()
    assert cdist(*large).min() > 0


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.integers(2, 40), st.integers(1, 5))
def test_a_latin_hypercube_has_one_point_in_every_slice(points, dimensions):
    design, validation = draw_design(dimensions, 1, points=points, method="lhs")
    assert (np.arange(points) == np.sort((design * points).astype(int), axis=0).T).all()
    assert validation.shape == (0, dimensions)


def test_maximin_beats_the_best_of_many_random_hypercubes():
    design = draw_design(6, 1, points=60, method="lhs")[0]
    random = qmc.LatinHypercube(6, rng=0)
    assert pdist(design).min() > 1.3 * max(pdist(random.random(60)).min() for _ in range(200))


def test_seeds_give_different_designs():
    first, second = (draw_design(2, seed, points=8)[0] for seed in (1, 2))
    assert cdist(first, second).min() > 0


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.sampled_from(["sobol", "lhs"]), st.lists(st.integers(1, 30), min_size=2, max_size=4))
def test_growing_in_steps_keeps_every_point_and_repeats_none(method, steps):
    series = empty_design(method, 2, 1)[0]
    for count in np.cumsum(steps).tolist():
        before, series = series.points, series.filled(count, SQUARE)
        np.testing.assert_array_equal(series.points[: len(before)], before)
    assert len(np.unique(series.points, axis=0)) == sum(steps)
    assert inside(series.points, SQUARE).all()
    if method == "sobol":
        np.testing.assert_array_equal(series.points, draw_design(2, 1, points=sum(steps))[0])


def test_a_narrower_box_keeps_the_points_and_a_wider_one_gets_its_share():
    series, keep = empty_design("sobol", 2, 1)[0].filled(64, SQUARE), np.ones(64, bool)
    narrow = series.moved(keep, SQUARE, SQUARE / 2, 80).filled(80, SQUARE / 2)
    np.testing.assert_array_equal(narrow.points[:64], series.points)
    assert inside(narrow.points[64:], SQUARE / 2).all()

    wide = series.moved(keep, SQUARE, SQUARE * [2, 1], 64).points
    assert (len(wide), inside(wide[:64], SQUARE).sum()) == (96, 32)
    assert (cdist(series.points, wide).min(axis=1) == 0).all()
