import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc

from littlebang.analysis.design import draw_design
from littlebang.analysis.settings import DesignSettings


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(2, 100), st.integers(0, 100), st.integers(1, 8), st.integers(0, 2**40))
def test_a_sobol_design_keeps_its_points_as_it_grows(points, more, dimensions, seed):
    small = draw_design(DesignSettings(points=points, validation=3), dimensions, seed)
    large = draw_design(DesignSettings(points=points + more, validation=3 + more), dimensions, seed)
    for before, after, count in zip(small, large, (points, 3), strict=True):
        np.testing.assert_array_equal(before, after[:count])
        assert ((after >= 0) & (after < 1)).all()
    assert cdist(*large).min() > 0


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.integers(2, 40), st.integers(1, 5))
def test_a_latin_hypercube_has_one_point_in_every_slice(points, dimensions):
    design, validation = draw_design(DesignSettings(points=points, method="lhs"), dimensions, 1)
    assert (np.arange(points) == np.sort((design * points).astype(int), axis=0).T).all()
    assert validation.shape == (0, dimensions)


def test_maximin_beats_the_best_of_many_random_hypercubes():
    design = draw_design(DesignSettings(points=60, method="lhs"), 6, 1)[0]
    random = qmc.LatinHypercube(6, rng=0)
    assert pdist(design).min() > 1.3 * max(pdist(random.random(60)).min() for _ in range(200))


def test_seeds_give_different_designs():
    first, second = (draw_design(DesignSettings(points=8), 2, seed)[0] for seed in (1, 2))
    assert cdist(first, second).min() > 0
