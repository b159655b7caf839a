import itertools
import pickle
import tomllib
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from chains import chain, keys, simulate

from littlebang.runners.formulas import Formula
from littlebang.runners.hydro.stage import Hydro
from littlebang.runners.model import ModelInputError
from littlebang.runners.settings import substitute

EXAMPLE = files("littlebang.examples") / "novak2013"
NOVAK = tomllib.loads((EXAMPLE / "campaign.toml").read_text())
MIDDLE = {name: (prior["min"] + prior["max"]) / 2 for name, prior in NOVAK["parameters"].items()}
PERIPHERAL = {"cent_min": 50, "cent_max": 60}
YIELD = {"observable": "dN_dy", "species": "pi+", **PERIPHERAL}


def novak(samples):
    table = pd.read_csv(EXAMPLE / "measurements.csv").drop(
        columns=["name", "value", "error", "group", "source"]
    )
    rows = [row.dropna().to_dict() for _, row in table.iterrows()]
    return chain(rows, **NOVAK["model"] | {"samples": samples})


def test_all_corners_of_the_prior_run_in_both_classes():
    model = novak(12)
    ends = [(prior["min"], prior["max"]) for prior in NOVAK["parameters"].values()]
    found = [simulate(model, dict(zip(MIDDLE, corner, strict=True))) for corner in itertools.product(*ends)]
    values = np.array([estimate.values for estimate in found])
    measured = pd.read_csv(EXAMPLE / "measurements.csv").value.to_numpy()
    assert values.shape == (64, 15)
    # A dozen events say little about v2, and give radii to some tens of percent.
    assert np.all(np.abs(np.log(values[:, :-1] / measured[:-1])) < np.log(2.5))
    assert np.all(np.abs(values[:, -1]) < 0.3)


def test_errors_match_the_scatter_between_seeds():
    rows = [
        YIELD,
        {"observable": "mean_pT", "species": "p + pbar", **PERIPHERAL},
        {"observable": "v2_pt_weighted", "pt_edges": "0.2 0.5 1", **PERIPHERAL},
        {"observable": "v2{2}", **PERIPHERAL},
        *(
            {"observable": name, "pt_edges": "0.2 0.35 0.5", **PERIPHERAL}
            for name in ("R_out", "R_side", "R_long")
        ),
    ]
    model = chain(rows, samples=100, hydro={"spacing": 0.5})
    found = [simulate(model, seed=seed) for seed in range(60)]
    scatter = np.std([estimate.values for estimate in found], axis=0, ddof=1)
    errors = np.sqrt(np.mean([estimate.errors**2 for estimate in found], axis=0))
    # 60 seeds measure a scatter to 9%.
    np.testing.assert_allclose(errors, scatter, rtol=0.3)
    assert np.mean(errors / scatter) == pytest.approx(1, abs=0.12)


def test_an_open_range_agrees_with_a_cyclic_one():
    rows = [
        YIELD,
        {"observable": "dNch_deta", **PERIPHERAL},
        {"observable": "mean_pT", "species": "p", **PERIPHERAL},
    ]
    cyclic, open_ = (
        simulate(chain(rows, samples=750, particlization={"boundary": end})) for end in ("cyclic", "open")
    )
    assert np.all(np.abs(cyclic.values - open_.values) < 3.5 * np.hypot(cyclic.errors, open_.errors))


def test_a_result_depends_on_the_seed_and_the_task_alone():
    alone = chain([YIELD], samples=260)
    among = pickle.loads(
        pickle.dumps(chain([{**YIELD, "observable": "v2", "species": "p"}, YIELD], samples=260))
    )
    assert keys(alone) == keys(among)
    assert simulate(alone).values[0] == simulate(among).values[1] != simulate(alone, seed=2).values[0]
    assert set(alone.tasks({})[0].needs) < set(among.tasks({})[0].needs)


def test_keys_keep_finished_work_and_never_mix_models():
    base = keys(novak(500), MIDDLE)
    assert len(set(base)) == 4
    assert set(base) < set(keys(novak(1000), MIDDLE))
    for name, value in MIDDLE.items():
        assert not set(base) & set(keys(novak(500), MIDDLE | {name: value * 1.0001}))
    plain = keys(chain([YIELD]))
    assert set(plain) < set(keys(chain([YIELD], events=2)))
    assert plain == keys(chain([YIELD], cascade={"elastic": 10}, femtoscopy={"q_max": 0.2}))
    for change in (
        {"cascade": {"kind": "decays"}},
        {"particlization": {"corrections": []}},
        {"hydro": {"spacing": 0.25}},
    ):
        assert not set(plain) & set(keys(chain([YIELD], **change)))


def blob(path, peak, half=4.0):
    x = np.linspace(-half, half, 41)
    np.savez(path, s=peak * np.exp(-(x**2) / 2 - x[:, None] ** 2 / 3), dx=half / 20, tau0=0.6)
    return {"initial": {"kind": "file", "path": path.name}, "folder": path.parent, "systems": {}}


def test_a_file_counts_by_its_content(tmp_path):
    rows = [{"observable": "dNch_deta"}]
    first = keys(chain(rows, **blob(tmp_path / "a.npz", 30)))
    (tmp_path / "a.npz").rename(tmp_path / "b.npz")
    assert first == keys(chain(rows, tmp_path, {}, initial={"kind": "file", "path": "b.npz"}))
    assert first != keys(chain(rows, **blob(tmp_path / "a.npz", 31)))


def test_cold_matter_gives_no_hadrons_and_a_warning(tmp_path):
    rows = [{"observable": "dNch_deta"}, {"observable": "mean_pT"}, {"observable": "R_out", "pt_max": 1}]
    found = simulate(chain(rows, samples=5, **blob(tmp_path / "cold.npz", 0.1, half=2)))
    np.testing.assert_array_equal(found.values, [0, np.nan, np.nan])
    assert "edge of the grid" in found.warnings[0]
    assert found.warnings[1].startswith("data.csv, line 3: too few hadrons")


def test_initial_state_rows_run_no_other_stage():
    model = chain([{"observable": name, "cent_min": 20, "cent_max": 30} for name in ("npart", "ecc2")])
    assert [task.label for task in model.tasks({})] == ["AuAu200 20-30% initial state"]
    npart, ecc2 = simulate(model).values
    assert 140 < npart < 175
    assert 0.2 < ecc2 < 0.4


@pytest.mark.parametrize(
    ("row", "table", "message"),
    [
        (
            {},
            {"hydro": {"switch_temp": 0.15}},
            "model.hydro.switch_temp: unknown key. Did you mean 'switch_temperature'",
        ),
        ({}, {"hydro": {"shear": {"form": "linar"}}}, "model.hydro.shear.form: .*Did you mean 'linear'"),
        ({}, {"hydro": {"shear": {"form": "log", "min": -1}}}, "model.hydro.shear.min"),
        ({}, {"hydro": {"switch_temperature": 150}}, "model.hydro.switch_temperature"),
        ({}, {"hydro": {"switch_temperature": 0.22}}, "the hadron gas ends"),
        ({}, {"hydro": {"eos": "hotcqd"}}, "Did you mean 'hotqcd'"),
        ({}, {"hydro": {"eos": "absent.csv"}}, "model.hydro.eos: there is no file"),
        ({}, {"initial": {"sigma_satt": 40}}, "model.initial.sigma_satt: .*Did you mean 'sigma_sat'"),
        ({}, {"samples": 10**9}, "more than 100,000 tasks"),
        ({}, {"systems": {}}, "systems: is missing"),
        (
            {},
            {"systems": {"X": {"nuclei": ["Au", "Auu"], "sqrt_s_nn": 200}}},
            "systems.X.nuclei.*Did you mean 'Au'",
        ),
        ({"system": "AuAu20"}, {}, "line 2: .*Did you mean 'AuAu200'"),
        ({"cent_min": None, "cent_max": None}, {}, "line 2: cent_min and cent_max are missing"),
        ({"cent_max": 160}, {}, "line 2: a centrality lies between"),
        ({"species": "rho0"}, {}, "line 2: no rho0 is left"),
        ({"species": "Lambda"}, {"cascade": {"weak_decays": True}}, "line 2: no Lambda is left"),
        ({"y_min": 2, "y_max": 3}, {"particlization": {"boundary": "open"}}, "half_width to 5.5"),
    ],
)
def test_bad_input_is_refused_with_its_place(row, table, message):
    with pytest.raises(ModelInputError, match=message):
        chain([YIELD | row], **table).check({})


def test_one_file_is_one_class(tmp_path):
    with pytest.raises(ModelInputError, match=r"line 3: .*one file"):
        chain([YIELD, YIELD | {"cent_max": 70}], **blob(tmp_path / "a.npz", 30)).check({})


@pytest.mark.parametrize(
    "bulk",
    [
        {"form": "cauchy", "max": "{a}", "t0": "{b}"},
        {"form": "peak", "norm": "{a}", "t0": "{b}"},
        {"form": "gaussian", "max": "{a}", "energy": "{b}", "width_below": 0.1, "width_above": 0.2},
    ],
)
def test_the_viscosities_are_offered_as_functions_of_the_parameters(bulk):
    point = {"a": 0.1, "b": 0.17, "c-d": -0.3}
    table = {
        "switch_temperature": "{b}",
        "shear": {"form": "linear", "min": 0.2, "slope": "{c-d}"},
        "bulk": bulk,
    }
    functions, hydro = chain([YIELD], hydro=table).functions(point), Hydro(**substitute(table, point))
    assert [(f.parameters, f.keep) for f in functions.values()] == [({"c-d"}, []), ({"a", "b"}, ["b"])]
    for function, viscosity in zip(functions.values(), (hydro.shear, hydro.bulk), strict=True):
        x = np.linspace(function.min, function.max, 30)
        np.testing.assert_array_equal(
            Formula(function.formula)(point | {function.variable: x}), viscosity(x, x)
        )
