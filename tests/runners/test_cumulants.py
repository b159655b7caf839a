import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import MASS, hadrons, measure, toy_events

from littlebang.runners.model import ModelInputError, Request
from littlebang.runners.observables.catalog import Method, resolve, rooted

WINDOW = {"eta_min": -0.8, "eta_max": 0.8}


def kinematics(events):
    _, px, py, pz = events.momentum.T
    pt, event = np.hypot(px, py), np.repeat(np.arange(events.events), np.diff(events.offsets))
    return pt, np.arctan2(py, px), np.arcsinh(pz / pt), event


def loop(events, masks, term, mixed=False):
    """The mean of a term over all tuples of distinct hadrons, of one event or each of another."""
    event = kinematics(events)[3]
    axes, allowed = np.ix_(*map(np.flatnonzero, masks)), True
    for a, b in itertools.combinations(axes, 2):
        allowed = allowed & ((event[a] != event[b]) if mixed else (event[a] == event[b]) & (a != b))
    return term(np.column_stack([np.broadcast_to(own, allowed.shape)[allowed] for own in axes])).mean()


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([None, 0.0, 0.3]), st.booleans())
def test_cumulants_are_the_loops_over_pairs_and_quadruplets(seed, gap, mixed):
    events = toy_events(np.random.default_rng(seed), [14, 0, 1, 9, 3, 11], {2: 0.2, 3: 0.1})
    pt, phi, eta, _ = kinematics(events)
    within = np.abs(eta) < 1.2
    left, right = (within, within) if gap is None else (within & (eta < -gap / 2), within & (eta > gap / 2))

    def mean(*harmonics, sides=(left, right)):
        masks = [sides[0]] * len(harmonics) + [sides[1]] * len(harmonics)
        return loop(
            events, masks, lambda rows: np.cos(phi[rows] @ [*harmonics, *np.negative(harmonics)]), mixed
        )

    reference, own, mean_pt = pt > 0.2, (events.pdg == 211) & (pt < 0.6), pt[within].mean()
    against = [mean(2, sides=(left & a, right & b)) for a, b in [(own, reference), (reference, own)]]
    covariance = loop(events, [left, right], lambda rows: np.prod(pt[rows] / mean_pt - 1, axis=1), mixed)
    expected = {
        "c2{2}": mean(2),
        "v3{2}": rooted(mean(3), 0, 2)[0],
        "c2{4}": mean(2, 2) - 2 * mean(2) ** 2,
        "v2{4}": rooted(2 * mean(2) ** 2 - mean(2, 2), 0, 4)[0],
        "SC(2,3)": mean(3, 2) - mean(3) * mean(2),
        "NSC42": mean(4, 2) / (mean(4) * mean(2)) - 1,
        "pT_fluctuation": rooted(covariance, 0, 2)[0],
        "v2{SP}": np.mean(against) / np.sqrt(abs(mean(2, sides=(left & reference, right & reference)))),
    }
    rows = [{"observable": name, "eta_min": -1.2, "eta_max": 1.2, "eta_gap": gap} for name in expected]
    rows[-1] |= {"species": "pi+", "pt_max": 0.6}
    found = measure([events], rows, Method(mixed=mixed))[:, 0]
    np.testing.assert_allclose(found, list(expected.values()), rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("period", [None, 3.6])
def test_fluctuating_flow_gives_its_moments_back(period):
    rng = np.random.default_rng(1)
    v2, v3 = np.tile([0.06, 0.14], 100), np.tile([0.08, 0.04], 100)
    groups = [toy_events(rng, rng.poisson(600, 200), {2: v2, 3: v3}, period) for _ in range(16)]
    c2, c3 = np.mean(v2**2), np.mean(v3**2)
    expected = [
        ({"observable": "v2{2}"}, c2**0.5),
        ({"observable": "v3{2}", "eta_gap": 0.4}, c3**0.5),
        ({"observable": "v2{4}"}, (2 * c2**2 - np.mean(v2**4)) ** 0.25),
        ({"observable": "SC32"}, np.mean((v2 * v3) ** 2) - c2 * c3),
        ({"observable": "v2{SP}", "pt_min": 0.5, "pt_max": 1, "eta_gap": 0.2}, c2**0.5),
        ({"observable": "v2{PCA}"}, c2**0.5),
        ({"observable": "v3{PCA}"}, c3**0.5),
    ]
    values, errors = measure(groups, [row | WINDOW for row, _ in expected]).T
    wanted = np.array([value for _, value in expected])
    assert np.all(np.abs(values - wanted) < 3.5 * errors)
    assert np.all(errors < 0.2 * np.abs(wanted))


@pytest.mark.parametrize("period", [None, 3.6])
def test_a_gap_and_mixing_remove_nonflow(period):
    """Each hadron has a twin, so one of its 2 N - 1 partners is at the same angle."""
    rng = np.random.default_rng(2)

    def twins():
        events = toy_events(rng, rng.poisson(20 * (period or 2), 500), {2: 0.0}, period)
        doubled = {name: getattr(events, name).repeat(2, axis=0) for name in ("pdg", "position", "momentum")}
        return replace(events, offsets=2 * events.offsets, **doubled)

    groups, row = [twins() for _ in range(12)], {"observable": "c2{2}", "y_min": -0.5, "y_max": 0.5}
    (plain, gap), (mixed,) = (
        measure(groups, [row, {"observable": "c2{2}", "eta_gap": 0.2, **WINDOW}]),
        measure(groups, [row], Method(mixed=True)),
    )
    assert plain[0] == pytest.approx(1 / 41, abs=3.5 * plain[1])
    assert abs(gap[0]) < 3.5 * gap[1] < 0.003
    assert abs(mixed[0]) < 3.5 * mixed[1] < 0.003


def test_pt_fluctuations_are_those_of_the_slope():
    rng = np.random.default_rng(3)

    def group():
        scale = np.tile([0.97, 1.03], 200).repeat(300)
        pt = scale * rng.gamma(2, 0.25, len(scale))
        return hadrons([300] * 400, pt, np.zeros(len(pt)), np.zeros(len(pt)))

    ((value, error),) = measure([group() for _ in range(16)], [{"observable": "pT_fluctuation"}])
    assert abs(value - 0.03) < 3.5 * error < 0.003


@pytest.mark.parametrize(("pdg", "mass_added"), [(211, 0), (22, 0), (2212, -MASS), (-2212, MASS)])
def test_transverse_energy_is_what_a_calorimeter_sees(pdg, mass_added):
    pt, eta = np.array([0.5]), 0.3
    one = hadrons([1], pt, np.zeros(1), np.arcsinh(pt * np.sinh(eta) / np.hypot(pt, MASS)), pdg)
    expected = (np.hypot(0.5 * np.cosh(eta), MASS) + mass_added) / np.cosh(eta)
    assert measure([one], [{"observable": "dET_deta"}])[0, 0] == pytest.approx(expected)


def test_transverse_energy_does_not_depend_on_the_period():
    rng, row = np.random.default_rng(4), [{"observable": "dET_deta", "eta_min": -0.3, "eta_max": 0.7}]
    open_, *cyclic = (
        measure([toy_events(rng, [round(100_000 * (period or 2))], {2: 0.0}, period) for _ in range(8)], row)[
            0
        ]
        for period in (None, 1.0, 6.0)
    )
    for value, error in cyclic:
        assert abs(value - open_[0]) < 3.5 * np.hypot(error, open_[1]) < 0.01 * value


def test_a_negative_cumulant_keeps_its_sign_and_a_finite_error():
    back_to_back = hadrons([2], np.ones(2), np.array([0, np.pi]), np.zeros(2))
    assert measure([back_to_back], [{"observable": "v3{2}"}])[0, 0] == pytest.approx(-1)
    assert rooted(0.0, 0.01, 2) == (0, pytest.approx(0.1))
    assert rooted(0.01, 1e-5, 2) == pytest.approx((0.1, 5e-5))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"observable": "v2{2}", "eta_gap": 1}, "needs eta_min and eta_max"),
        ({"observable": "v2{2}", "eta_gap": 1.6, **WINDOW}, "narrower than"),
        ({"observable": "mean_pT", "eta_gap": 1, **WINDOW}, "leave eta_gap empty"),
        ({"observable": "v2{2}", "ref_pt_max": 3}, "no reference hadrons"),
        ({"observable": "SC(2,2)"}, "is unknown"),
    ],
)
def test_a_bad_row_is_refused_with_its_place(row, message):
    with pytest.raises(ModelInputError, match=rf"data\.csv, line 4: .*{message}"):
        resolve(Request(place="data.csv, line 4", **row), Method())
