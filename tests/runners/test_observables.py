import numpy as np
import pytest
from toys import measure

from littlebang.runners.model import ModelInputError, Request
from littlebang.runners.observables.catalog import Method, resolve
from littlebang.runners.observables.femtoscopy import GRID, Femtoscopy, fit_gaussian
from littlebang.runners.observables.selection import Selector, parse_species
from littlebang.runners.particles import Particles
from littlebang.runners.units import HBARC

MASS, SLOPE = 0.13957, 0.25


def pions(rng, count, events=1, *, cyclic=True, flow=0.0, radii=(5.0, 4.0, 6.0), duration=0.0, halo=0.0):
    """Flat in |y| < 1, with pT exp(-pT / SLOPE), and a Gaussian source in each pion's own frame."""
    pt, y = rng.gamma(2, SLOPE, count), rng.uniform(-1, 1, count)
    grid = np.linspace(0, 2 * np.pi, 4000)
    phi = np.interp(rng.uniform(0, 2 * np.pi, count), grid + flow * np.sin(2 * grid), grid)
    mt, turn = np.hypot(pt, MASS), np.exp(1j * phi)
    out, side, long, t = rng.normal(0, [*radii, duration], (count, 4)).T
    # Any point of the flight path is as good as the last interaction.
    flight = rng.uniform(0, 30, count)
    place = (
        out + pt / mt * flight + 1j * side + 1e5 * (rng.random(count) < halo) * rng.normal(size=count)
    ) * turn
    t = t + flight
    return Particles(
        offsets=np.linspace(0, count, events + 1).astype(np.int64),
        pdg=rng.choice(np.int32([211, -211]), count),
        position=np.column_stack(
            [t * np.cosh(y) + long * np.sinh(y), place.real, place.imag, t * np.sinh(y) + long * np.cosh(y)]
        ),
        momentum=np.column_stack([mt * np.cosh(y), pt * turn.real, pt * turn.imag, mt * np.sinh(y)]),
        period=2.0 if cyclic else None,
    )


RADII = [
    {"observable": name, "pt_min": 0.3, "pt_max": 0.4} for name in ("R_out", "R_side", "R_long", "lambda")
]


@pytest.mark.parametrize("cyclic", [True, False])
def test_single_particle_observables_against_closed_forms(cyclic):
    rng = np.random.default_rng(1)
    groups = [pions(rng, 50_000, 50, cyclic=cyclic, flow=0.1) for _ in range(20)]
    pt = np.linspace(0, 8, 80_001)
    spectrum = 500 * pt * np.exp(-pt / SLOPE) / SLOPE**2
    inside = np.abs(pt - 0.6) <= 0.20001
    within = np.trapezoid(spectrum[inside], pt[inside])
    window = {"pt_min": 0.4, "pt_max": 0.8}
    expected = [
        ({"observable": "dN_dy", "species": "pi+"}, 250),
        ({"observable": "dN_dy", "y_min": 0.1, "y_max": 0.9, **window}, within),
        (
            {"observable": "dNch_deta"},
            np.trapezoid(spectrum * 2 * np.arcsinh(np.sinh(0.5) * pt / np.hypot(pt, MASS)), pt),
        ),
        ({"observable": "dN_dpT_dy", **window}, within / 0.4),
        ({"observable": "invariant_yield", **window}, np.mean(spectrum[inside] / (2 * np.pi * pt[inside]))),
        ({"observable": "mean_pT"}, 2 * SLOPE),
        ({"observable": "mean_pT", **window}, np.trapezoid((pt * spectrum)[inside], pt[inside]) / within),
        ({"observable": "v2", "pt_min": 1}, 0.1),
        ({"observable": "v3"}, 0),
        ({"observable": "v2{2}", "eta_min": -0.8, "eta_max": 0.8}, 0.1),
        ({"observable": "v2_pt_weighted", "pt_edges": "0.2 0.5 1.0 2.0"}, 0.1),
    ]
    rows, wanted = zip(*expected, strict=True)
    values, errors = measure(groups, rows).T
    assert np.all(np.abs(values - wanted) <= 3.5 * errors + 1e-9)
    assert np.all(errors < np.maximum(0.005 * np.array(wanted), 0.004))


@pytest.mark.parametrize(("radii", "halo"), [((5, 4, 6), 0), ((9, 7, 10), 0.25), ((2, 1.5, 2.5), 0)])
def test_a_gaussian_source_gives_its_radii_back(radii, halo):
    rng = np.random.default_rng(2)
    values, _ = measure((pions(rng, 300_000, radii=radii, halo=halo) for _ in range(4)), RADII).T
    np.testing.assert_allclose(values, [*radii, (1 - halo) ** 2], rtol=0.01)


def test_the_duration_of_emission_adds_to_r_out():
    rng = np.random.default_rng(3)
    values, _ = measure(
        (pions(rng, 300_000, duration=4) for _ in range(4)),
        RADII,
        Method(Femtoscopy(q_min=0.015, q_max=0.12)),
    ).T
    speed = 0.35 / np.hypot(0.35, MASS)
    np.testing.assert_allclose(values, [np.hypot(5, 4 * speed), 4, 6, 1], rtol=0.01)


def test_the_linear_sum_is_the_sum_over_pairs():
    hadrons = pions(np.random.default_rng(4), 6000)
    tally = resolve(Request(observable="R_out", pt_min=0.3, pt_max=0.34), Method()).bins[0]
    found = tally.measure(Selector(hadrons))

    (t, x, y, z), (energy, px, py, pz) = hadrons.position.T, hadrons.momentum.T
    pt, phi, rapidity = np.hypot(px, py), np.arctan2(py, px) % (2 * np.pi), np.arctanh(pz / energy)
    t, z = t * np.cosh(rapidity) - z * np.sinh(rapidity), z * np.cosh(rapidity) - t * np.sinh(rapidity)
    turned = (x + 1j * y) * np.exp(-1j * phi)
    place = np.column_stack([turned.real - pt / np.hypot(pt, MASS) * t, turned.imag, z])[
        np.abs(pt - 0.32) < 0.02
    ]
    cells = (100 * (pt // 0.02) + np.degrees(phi) // 15)[np.abs(pt - 0.32) < 0.02]
    first, second = np.nonzero((cells[:, None] == cells) & ~np.eye(len(cells), dtype=bool))
    phases = (place[first] - place[second])[:, None] * GRID * 0.096 / HBARC
    np.testing.assert_allclose(found, [len(first), *np.cos(phases).prod(axis=2).sum(axis=0)], atol=0.01)


def test_noise_is_not_fitted_as_a_source():
    q = 0.096 * GRID
    exact = 0.7 * np.exp(-np.sum((q * [6, 5, 7] / HBARC) ** 2, axis=1))
    fits = fit_gaussian(q, np.array([exact, -exact, exact * np.nan]))
    np.testing.assert_allclose(fits[0], [0.7, 6, 5, 7], rtol=1e-6)
    assert np.isnan(fits[1:]).all()


def test_errors_match_the_scatter_between_seeds():
    rows = [{"observable": name} for name in ("dN_dy", "mean_pT", "v2", "v2{2}")] + RADII

    def run(seed):
        rng = np.random.default_rng(seed)
        return measure(
            [pions(rng, rng.poisson(500 * events), events, flow=0.1) for events in [4] * 10 + [15] * 4], rows
        )

    values, errors = np.array([run(seed) for seed in range(120)]).transpose(2, 0, 1)
    np.testing.assert_allclose(np.sqrt(np.mean(errors**2, axis=0)), values.std(axis=0, ddof=1), rtol=0.2)


def test_thin_statistics_give_nan():
    rng = np.random.default_rng(5)
    rows = [{"observable": "mean_pT", "species": "p"}, RADII[0], {"observable": "dN_dy", "species": "p"}]
    found = measure([pions(rng, 3), pions(rng, 0)], rows)
    assert np.isnan(found[:2]).all()
    assert found[2].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("pi+ + pi-", {211, -211}),
        ("pi++pi-", {211, -211}),
        ("P+PBAR", {2212, -2212}),
        (" k+  +  k- ", {321, -321}),
        ("Delta++ + Delta+", {2224, 2214}),
    ],
)
def test_species_as_people_write_them(text, codes):
    assert parse_species(text) == codes


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"observable": "mean_pt2"}, "Did you mean 'mean_pT'"),
        ({"observable": "dN_dy", "species": "pi+ + pii-"}, "'pii-' is unknown. Did you mean 'pi-'"),
        ({"observable": "dN_dy", "pt_min": 1, "pt_max": 1}, "must be below"),
        ({"observable": "dN_dy", "y_max": 1}, "both y_min and y_max"),
        ({"observable": "dN_dy", "eta_min": 0, "eta_max": 1}, "per unit of y"),
        ({"observable": "R_out"}, "needs pt_min and pt_max"),
        ({"observable": "R_out", "pt_min": 150, "pt_max": 250}, "in GeV"),
        ({"observable": "R_out", "pt_max": 1, "species": "p"}, "pion or kaon"),
        ({"observable": "v2_pt_weighted"}, "needs pt_edges"),
        ({"observable": "v2_pt_weighted", "pt_edges": "1 0.5"}, "rising numbers"),
    ],
)
def test_a_bad_row_is_refused_with_its_place(row, message):
    with pytest.raises(ModelInputError, match=rf"data\.csv, line 4: .*{message}"):
        resolve(Request(place="data.csv, line 4", **row), Method())
