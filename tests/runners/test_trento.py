import numpy as np
import pandas as pd
import pytest
from chains import chain, simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist
from scipy.special import eval_legendre, expit

from littlebang.runners.initial import nucleons, thickness
from littlebang.runners.initial.collider import Collider
from littlebang.runners.initial.nuclei import NUCLEI, inelastic_cross_section

LEAD = {"PbPb": {"nuclei": ["Pb", "Pb"], "sqrt_s_nn": 2760}}


def collider(first, second, sigma=6.4, **options):
    return Collider((NUCLEI[first], NUCLEI[second]), sigma, **{"p": 0, "k": 1.4, "width": 0.5} | options)


def nuclei(name, count, min_distance=0.0):
    """[nucleus, (x, y, z), nucleon]."""
    shape, state = nucleons.shape_of(NUCLEI[name]), np.zeros(1, nucleons.STATE)
    found = np.zeros((count, 4, shape.nucleons))
    for own in found:
        nucleons.place(state[0], shape, min_distance, 0.0, own)
    return found[:, :3]


@pytest.mark.parametrize("p", [-1, 0, 1])
def test_class_means_are_those_of_trento(reference, p):
    table = pd.read_csv(reference / "soft/trento/centrality_table.csv").query(f"p == {p}")
    names = {"b": "b", "npart": "npart", "mult": "mult", "ecc2": "eps2", "ecc3": "eps3"}
    names |= {"ecc2{2}": "eps2_rms", "ecc3{2}": "eps3_rms"}
    rows = [
        {"observable": name, "cent_min": low, "cent_max": high}
        for low, high in zip(table.cent_lo, table.cent_hi, strict=True)
        for name in names
    ]
    initial = {"kind": "trento", "p": p, "k": 1.4, "width": 0.5, "sigma_nn": 64}
    found = simulate(chain(rows, systems=LEAD, events=60_000, initial=initial))
    errors = table[[f"{name}_err" for name in names.values()]].to_numpy().ravel()
    pulls = (found.values - table[list(names.values())].to_numpy().ravel()) / np.hypot(errors, found.errors)
    assert np.abs(pulls).max() < 4
    assert np.mean(pulls**2) < 2.5
    # The table's errors are for half as many events, by a bootstrap that moves the edges.
    assert np.median(found.errors * 2**0.5 / errors) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("name", "min_distance"), [("Pb", 0), ("Pb", 1.2), ("O", 0), ("U", 0), ("Au2", 1.0)])
def test_radii_follow_the_density(name, min_distance):
    nucleus, found = NUCLEI[name], nuclei(name, 60_000 // NUCLEI[name].nucleons, min_distance)
    r, cosine = np.linspace(0, 16, 4000), np.linspace(0.0025, 0.9975, 200)[:, None]
    bulge = sum(
        beta * np.sqrt((2 * n + 1) / (4 * np.pi)) * eval_legendre(n, cosine)
        for n, beta in ((2, nucleus.beta2), (4, nucleus.beta4))
    )
    density = expit((nucleus.radius * (1 + bulge) - r) / nucleus.skin).mean(axis=0)
    within = np.cumsum(r**2 * density * (1 + nucleus.w * (r / nucleus.radius) ** 2))
    radii = np.linalg.norm(found, axis=1).ravel()
    assert stats.kstest(radii, lambda x: np.interp(x, r + r[1] / 2, within / within[-1])).pvalue > 1e-3
    assert np.mean([pdist(own.T).min() >= min_distance for own in found[:50]]) > 0.95
    np.testing.assert_allclose(np.mean(found**2, axis=(0, 2)), np.mean(radii**2) / 3, rtol=0.05)


@pytest.mark.parametrize(("name", "sign"), [("U", 1), ("Au2", -1)])
def test_deformed_nuclei_are_prolate_or_oblate(name, sign):
    low, middle, high = np.mean([np.linalg.eigvalsh(np.cov(own)) for own in nuclei(name, 400)], axis=0)
    assert sign * ((high - middle) - (middle - low)) > 0.2


def test_a_deuteron_has_hulthens_size():
    found, a, b = nuclei("d", 40_000), 0.457, 2.35
    np.testing.assert_array_equal(found[..., 0], -found[..., 1])
    moment = [(2 * a) ** -n + (2 * b) ** -n - 2 * (a + b) ** -n for n in (1, 2)]
    assert np.linalg.norm(found[..., 0], axis=1).mean() == pytest.approx(moment[1] / moment[0], rel=0.015)


@pytest.mark.parametrize(("sigma", "width"), [(6.4, 0.5), (4.2, 1.2), (8.0, 0.2)])
def test_two_protons_collide_with_their_cross_section(sigma, width):
    reach, chances = nucleons.chances(sigma, width)
    assert np.pi * reach**2 * chances[:-1].mean() == pytest.approx(sigma, rel=1e-5)
    events = collider("p", "p", sigma, width=width).survey(20_000, np.random.default_rng(1))
    within = np.concatenate([[0], np.cumsum(chances[:-1])]) / chances[:-1].sum()
    squares = np.linspace(0, reach**2, len(within))
    assert stats.kstest(events["b"] ** 2, lambda x: np.interp(x, squares, within)).pvalue > 1e-3


def test_the_cross_section_follows_the_measurements():
    """As listed in arXiv:1605.03954."""
    found = [inelastic_cross_section(energy) for energy in (130, 200, 2760, 5020)]
    np.testing.assert_allclose(found, [40, 42, 64, 70], rtol=0.02)


@pytest.mark.parametrize("k", [0.3, 1.0, 4.0])
def test_weights_are_gamma_distributed(k):
    """For p = 1, two protons give the mean of their two weights."""
    events = collider("p", "p", p=1, k=k).survey(20_000, np.random.default_rng(2))
    assert stats.kstest(events["mult"], stats.gamma(2 * k, scale=0.5 / k).cdf).pvalue > 1e-3


def test_binary_collisions_scale_with_the_nucleons():
    """For p+A, sigma_inel <Ncoll> = A sigma_nn, and every collision brings one participant."""
    own, rng = collider("p", "Au"), np.random.default_rng(3)
    events = own.survey(40_000, rng)
    np.testing.assert_array_equal(events["npart"], events["ncoll"] + 1)
    # All encounters at a small b collide, so their share gives the cross section.
    inelastic = np.pi * 4**2 / np.mean(events["b"] < 4)
    assert inelastic * events["ncoll"].mean() == pytest.approx(197 * 6.4, rel=0.025)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.floats(-30, 30) | st.floats(-1e-3, 1e-3), st.integers(0, 2**32))
def test_the_generalised_mean(p, seed):
    a, b = np.float32(10 ** np.random.default_rng(seed).uniform(-5, 2, (2, 50)))
    expected = (
        stats.pmean(np.float64([a, b]), float(p), axis=0) if abs(p) > 1e-7 else np.sqrt(a * np.float64(b))
    )
    thickness.generalised_mean(a, b, p)
    np.testing.assert_allclose(a, expected, rtol=3e-5)


@pytest.mark.parametrize("p", [-1, 0, 0.7])
def test_a_profile_is_the_surveyed_event(p):
    own = collider("Xe2", "d", p=p, min_distance=0.8)
    for event in own.survey(10, np.random.default_rng(4)):
        profile = own.profile(event, 0.1, aligned=True)
        total, centre, second, third = thickness.moments(profile.thickness)
        assert total * 0.01 == pytest.approx(event["mult"], rel=0.005)
        assert abs(centre + profile.grid.left + 1j * profile.grid.bottom) < 0.05
        assert (second, abs(third)) == pytest.approx((-abs(event["ecc2"]), abs(event["ecc3"])), abs=0.01)
        assert profile.collisions.sum() * 0.01 == pytest.approx(event["ncoll"], rel=1e-4)


def test_an_averaged_profile_has_the_means_of_its_class():
    rows = [{"observable": name, "cent_min": 30, "cent_max": 40} for name in ("npart", "ecc2", "ecc3")]
    events = simulate(chain(rows, systems=LEAD, initial={"kind": "trento"})).values
    aligned, fixed = (
        simulate(
            chain(rows, systems=LEAD, initial={"kind": "trento", "average": 1000, "align": align})
        ).values
        for align in ("participant-plane", "impact-parameter")
    )
    assert aligned[:2] == pytest.approx(events[:2], rel=0.04)
    assert aligned[2] == pytest.approx(0, abs=1e-6)
    assert 0.75 * aligned[1] < fixed[1] < 0.95 * aligned[1]
