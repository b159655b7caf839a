from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from littlebang.analysis.emulator import Emulator
from littlebang.analysis.likelihood import Likelihood, reference_slope
from littlebang.analysis.priors import Prior
from littlebang.analysis.problem import Problem
from littlebang.analysis.settings import CalibrationSettings, Parameter
from littlebang.analysis.stand_ins import Quadratic

TRANSFORMS = ["none", "log", ("log", "sqrt", "none") * 2]
VALUES, ERRORS, ALL = np.array([1.1, 0.7, 1.4, 0.9, 1.2, 2.0]), np.linspace(0.05, 0.2, 6), np.ones(6, bool)


def mixed(x):
    return np.column_stack([x[:, 0] * x[:, 1], np.log(x[:, 0] + 1), x[:, 1]])


@cache
def predictor(transforms="none", inputs=None, **options):
    rng = np.random.default_rng(0)
    x = rng.random((30, 2))
    y = np.exp(np.sin(x @ rng.normal(0, 3, (2, 6))) + rng.normal(0, 0.05, (30, 6)))
    emulator = Emulator(
        **{"components": 3} | options, transforms=transforms, inputs=[inputs], measured=(VALUES, ERRORS)
    )
    return emulator.fit(x, y, errors=0.05 * y).predictor_


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(TRANSFORMS),
    st.lists(st.booleans(), min_size=6, max_size=6).filter(any).map(np.array),
    st.integers(0, 1000),
    st.floats(1e-3, 10),
    st.booleans(),
)
def test_the_low_rank_form_equals_the_dense_formula(transforms, used, seed, size, discrepancy):
    rng, ours = np.random.default_rng(seed), predictor(transforms)
    root, values, points = size * rng.normal(size=(6, 9)), rng.normal(1, 1, 6), rng.random((4, 3))
    covariance, components = root @ root.T, ours.components
    slope = reference_slope(components, values, covariance.diagonal(), used)
    kept, discarded = components.basis * slope, components.discarded_basis() * slope
    dense = []
    for point in points:
        total = (
            covariance + discarded.T @ discarded + kept.T * ours.component_moments(point[None, :2])[1] @ kept
        )
        total += discrepancy * np.diag((point[2] * values) ** 2)
        dense.append(
            stats.multivariate_normal.logpdf(
                values[used], ours.means(point[None, :2])[0, used], total[used][:, used]
            )
        )
    fast = Likelihood.full(ours, values, covariance, used, discrepancy=discrepancy)
    np.testing.assert_allclose(fast(points[:, : 2 + discrepancy]), dense, rtol=1e-7)


def test_the_emulators_errors_are_those_of_its_predictions_where_it_fits_the_data():
    ours, point = predictor("log", components=6), np.array([[0.4, 0.6]])
    values = ours.means(point)[0]
    np.testing.assert_allclose(
        reference_slope(ours.components, values, (0.01 * values) ** 2, ALL), values, rtol=0.01
    )


def test_the_forms_in_component_space_equal_the_papers_formulas():
    ours, points = predictor(scaling="error"), np.random.default_rng(1).random((5, 2))
    loadings, eigenvalues = ours.components.loadings[:3], ours.components.eigenvalues[:3]
    measured, emulated = (
        (y - ours.components.mean) / ERRORS @ loadings.T for y in (VALUES, ours.means(points))
    )
    emulation = ours.component_moments(points)[1] + (ours.processes.leave_one_out()[0] ** 2).mean(axis=0)
    variances = {
        "novak": 1.01,
        "djordjevic": 1 + eigenvalues * emulation,
        "duke": (0.1 * measured) ** 2 / eigenvalues,
    }
    for form, variance in variances.items():
        fast = Likelihood.in_components(ours, VALUES, np.diag(ERRORS**2), ALL, form=form, error=0.1)(points)
        expected = stats.norm.logpdf(measured, emulated, np.sqrt(variance)).sum(axis=1)
        np.testing.assert_allclose(fast - fast[0], expected - expected[0], atol=1e-7)


def test_a_form_in_component_space_ignores_the_groups_that_are_left_out():
    ours, used = predictor(groups=tuple("aaabbb"), components=2), np.arange(6) < 3
    first, second = (
        Likelihood.in_components(ours, values, np.diag(ERRORS**2), used, form="djordjevic", error=0)
        for values in (VALUES, VALUES + ~used)
    )
    assert len(first.target) == 2
    np.testing.assert_array_equal(first(np.full((1, 2), 0.3)), second(np.full((1, 2), 0.3)))


@pytest.mark.parametrize(
    "options", [{}, {"discrepancy": 0.5}, {"likelihood": "novak"}, {"fixed": {"a": 0.3}}]
)
@pytest.mark.parametrize(("transforms", "inputs"), [*zip(TRANSFORMS, [None, None, mixed], strict=True)])
def test_gradients_and_residuals_of_the_posterior_and_of_its_stand_ins(transforms, inputs, options):
    parameters = {
        "a": Parameter(min=0.1, max=1, prior="log-uniform"),
        "b": Parameter(min=0, max=1, prior="normal", mean=0.2, sd=0.3),
    }
    target = Problem(
        predictor=predictor(transforms, inputs),
        parameters=parameters,
        settings=CalibrationSettings(**options),
        measured_covariance=np.diag(ERRORS**2),
        used=ALL,
    ).target(VALUES)
    rng, size = np.random.default_rng(0), target.prior.size
    cube = rng.uniform(0.4, 0.45, (50, size))
    offsets, residuals = target.residuals(cube)
    np.testing.assert_allclose(offsets - 0.5 * (residuals**2).sum(axis=1), target(cube))
    quadratic = Quadratic.fit(target, cube, rng)
    assert np.std(quadratic(cube) - target(cube)) < 0.05 * np.std(target(cube))
    for density in (target, quadratic):
        value, gradient = density.gradient(cube)
        differences = np.transpose(
            [(density(cube + h) - density(cube - h)) / 2e-5 for h in 1e-5 * np.eye(size)]
        )
        np.testing.assert_allclose(value, density(cube))
        np.testing.assert_allclose(gradient, differences, rtol=1e-3, atol=1e-3)


def test_priors_are_normalised_and_cut_off_at_their_ranges():
    given = [
        {"min": -1, "max": 3},
        {"value": 7},
        {"min": 0, "max": 2, "prior": "normal", "mean": 0.2, "sd": 0.3},
    ]
    prior = Prior([Parameter(**each) for each in [*given, {"min": 1e-3, "max": 10, "prior": "log-uniform"}]])
    exact = [
        stats.uniform(-1, 4),
        stats.truncnorm(-0.2 / 0.3, 1.8 / 0.3, 0.2, 0.3),
        stats.loguniform(1e-3, 10),
    ]
    draws, cube = prior.sample(4000, np.random.default_rng(0)), np.random.default_rng(1).random((9, 3))
    assert (draws[:, 1] == 7).all()
    for column, distribution in zip(draws[:, prior.free].T, exact, strict=True):
        assert stats.kstest(column, distribution.cdf).pvalue > 0.01
    expected = sum(each.logpdf(x) for each, x in zip(exact, prior.values(cube)[:, prior.free].T, strict=True))
    np.testing.assert_allclose(prior.weight(cube) - np.log(prior.stretch(cube)).sum(axis=1), expected)


@pytest.mark.parametrize("value", [0.5, 0.01, -1])
def test_a_measurement_near_zero_does_not_inflate_a_logarithms_error(value):
    rng = np.random.default_rng(0)
    x = rng.random((80, 1))
    ours = Emulator(transforms="log").fit(x, np.exp(rng.normal(8 * x, 0.1))).predictor_
    grid = np.linspace(0, 1, 2001)[:, None]
    mean, sd = (moment[:, 0] for moment in ours.moments(grid))
    fast = Likelihood.full(ours, np.array([value]), np.eye(1), np.array([True]))(grid)
    centres = [
        np.average(grid[:, 0], weights=np.exp(each))
        for each in (fast, stats.norm.logpdf(value, mean, np.hypot(1, sd)))
    ]
    assert centres[0] == pytest.approx(centres[1], rel=0.05)
