from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import kstest

from littlebang.runners.cascade import kinematics, tree
from littlebang.runners.cascade.kinematics import share_momentum
from littlebang.runners.cascade.workspace import MOST_PRODUCTS, allocate
from littlebang.runners.jit import leaf

closest_approach, position_at, rapidity, trace = map(
    leaf, (kinematics.closest_approach, kinematics.position_at, kinematics.rapidity, tree.trace)
)

repeatable = settings(deadline=None, derandomize=True, database=None)
momenta = st.tuples(st.floats(0.1, 3), st.floats(-3, 3), st.floats(-3, 3), st.floats(-2, 2))
points = st.tuples(*[st.floats(-10, 10)] * 4)


def on_shell(mass, px, py, y):
    mt = np.sqrt(mass**2 + px**2 + py**2)
    return mt * np.exp(y), mt * np.exp(-y), px, py


def cartesian(plus, minus, x, y):
    return np.array([(plus + minus) / 2, x, y, (plus - minus) / 2])


def products(work, masses, total, mass):
    tracks = work.tracks[: len(masses)]
    tracks["mass"] = masses
    share_momentum(work.state[0], work.tracks, 0, len(masses), total, mass)
    return np.array([tracks[name] for name in ("pp", "pm", "px", "py")])


@repeatable
@given(
    masses=st.lists(st.just(0.0) | st.floats(0.1, 2), min_size=2, max_size=MOST_PRODUCTS),
    kinetic=st.floats(1e-6, 5),
    parent=momenta,
    shift=st.floats(-12, 12),
    seed=st.integers(0, 2**64 - 1),
)
def test_products_conserve_four_momentum_and_are_on_shell(masses, kinetic, parent, shift, seed):
    work, mass = allocate(MOST_PRODUCTS), sum(masses) + kinetic
    work.state["random"] = seed
    total = on_shell(mass, parent[1], parent[2], parent[3] + shift)
    plus, minus, px, py = shared = products(work, masses, total, mass)
    assert shared.sum(axis=1)[:2] == pytest.approx(total[:2], rel=1e-12)
    assert shared.sum(axis=1)[2:] == pytest.approx(total[2:], abs=1e-12)
    assert plus * minus - px**2 - py**2 == pytest.approx(np.square(masses), abs=1e-9)


@pytest.mark.parametrize("count", [3, 4, 5])
def test_massless_products_fill_phase_space_evenly(count):
    """Each one's x = 2 E / M then has the density x (1 - x)^(n - 3), and its direction is isotropic."""
    work = allocate(MOST_PRODUCTS)
    drawn = np.array([products(work, [0.0] * count, (2.0, 2.0, 0.0, 0.0), 2.0) for _ in range(5000)])
    for energy, *vector in (cartesian(*drawn[:, :, k].T) for k in range(count)):
        assert kstest(energy, "beta", (2, count - 2)).pvalue > 1e-4
        assert all(kstest(component / energy, "uniform", (-1, 2)).pvalue > 1e-4 for component in vector)


@repeatable
@given(x1=points, x2=points, one=momenta, other=momenta)
def test_closest_approach_is_that_of_the_rest_frame(x1, x2, one, other):
    p1, p2 = on_shell(*one), on_shell(*other)
    total = cartesian(*p1) + cartesian(*p2)
    u = total / np.sqrt(total[0] ** 2 - total[1:] @ total[1:])
    boost = np.block([[u[0], -u[1:]], [-u[1:, None], np.eye(3) + np.outer(u[1:], u[1:]) / (1 + u[0])]])
    a, b, va, vb = (boost @ cartesian(*vector) for vector in (x1, x2, p1, p2))
    va, vb = va / va[0], vb / vb[0]
    assume(np.linalg.norm(va - vb) > 0.05)
    a, b = a - a[0] * va, b - b[0] * vb
    time = -(a - b) @ (va - vb) / np.sum((va - vb) ** 2)
    a, b = a + time * va, b + time * vb
    impact2, middle = closest_approach(x1, p1, one[0], x2, p2, other[0])
    assert impact2 == pytest.approx(np.sum((a - b) ** 2), rel=1e-6, abs=1e-6)
    assert boost @ cartesian(*middle) == pytest.approx((a + b) / 2, rel=1e-6, abs=1e-6)


@repeatable
@given(where=points, moving=momenta, times=st.lists(st.floats(0.1, 300), min_size=3, max_size=3, unique=True))
def test_a_track_stays_within_the_slack_of_its_path(where, moving, times):
    work = allocate(1)
    state, track, path = work.state[0], work.tracks[0], work.paths[0]
    begin, start, end = sorted(times)
    assume(all(later > 1.0001 * earlier for earlier, later in pairwise(sorted(times))))
    state["begin"], state["end"], track["start"], track["stop"] = begin, end, start, np.inf
    values = (start * np.exp(where[0]), start * np.exp(-where[0]), *where[2:])
    values += on_shell(*moving[:3], where[0] + moving[3])
    for name, value in zip(("xp", "xm", "x", "y", "pp", "pm", "px", "py"), values, strict=True):
        track[name] = value
    trace(state, track, 0, path)
    for tau in np.geomspace(start, end, 20):
        point, time = position_at(track, tau), begin * (1 - begin / tau)
        assert point[0] * point[1] == pytest.approx(tau**2)
        exact = begin * np.array([point[2] / tau, point[3] / tau, rapidity(point)])
        chord = [float(path[axis]) + float(path["v" + axis]) * time for axis in "xyz"]
        assert np.linalg.norm(exact - chord) <= path["slack"] + 1e-12
