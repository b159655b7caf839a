import pickle

import numpy as np
import pytest

from littlebang.runners.model import ModelInputError, Request, SimulationError
from littlebang.runners.registry import load_model

POINT = {"speed": 2.0}


@pytest.fixture
def build(tmp_path):
    def build(source, observables=("a",), **settings):
        (tmp_path / "model.py").write_text(source)
        table = {"kind": "python", "function": "model.py:f"} | settings
        requests = [Request(observable=name, place="data.csv, line 2") for name in observables]
        return load_model(table, systems={}, requests=requests, folder=tmp_path)

    return build


def estimate(model, seed=1):
    model.check(POINT)
    return model.reduce(POINT, [model.run(POINT, task, seed) for task in model.tasks(POINT)])


def test_values_and_errors_follow_the_requests(build):
    model = build("def f(p, rng): return {'a': p['speed'], 'b': (3, 0.5), 'note': 'text'}", ["b", "a", "b"])
    found = estimate(pickle.loads(pickle.dumps(model)))
    assert (found.values.tolist(), found.errors.tolist()) == ([3, 2, 3], [0.5, 0, 0.5])


def test_the_seed_decides_the_random_numbers(build):
    model = build("def f(p, rng): return {'a': rng.random()}")
    assert estimate(model, 1).values == estimate(model, 1).values != estimate(model, 2).values


def test_the_key_follows_source_imports_and_inputs_but_not_requests(build, tmp_path):
    def key(source="import helper\n", observables=("a",)):
        return build(source, observables, inputs=["input.dat"]).tasks(POINT)[0].key

    files = {"helper.py": "from deeper import x\n", "deeper.py": "x = 1\n", "input.dat": "1\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "unrelated.py").write_text("")
    keys = [key(), key("import helper, math\n")]
    assert key(observables=["b"]) == keys[0]
    for name, text in files.items():
        (tmp_path / name).write_text(text + "2\n")
        keys.append(key())
    assert len(set(keys)) == 5


def test_editing_the_file_does_not_change_a_built_model(build, tmp_path):
    model = build("def f(p, rng): return {'a': 1}")
    (tmp_path / "model.py").write_text("def f(p, rng): return {'a': 2}")
    assert estimate(model).values == 1


def test_an_infinite_value_becomes_nan_with_a_warning(build):
    found = estimate(build("def f(p, rng): return {'a': float('inf')}"))
    assert np.isnan(found.values[0])
    assert "gave inf for a" in found.warnings[0]


@pytest.mark.parametrize("body", ["1 / 0", "{}['speed']", "raise SystemExit(3)"])
def test_an_exception_fails_the_task_with_its_line(build, body):
    with pytest.raises(SimulationError, match=r"model\.py, line 2: (ZeroDivisionError|KeyError|SystemExit)"):
        estimate(build(f"def f(p, rng):\n    {body}"))


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("def f(p, rng) pass", {}, r"model\.py, line 1"),
        ("import no_such_module", {}, "cannot load model.py, line 1: ModuleNotFoundError"),
        ("def ff(p, rng): pass", {}, "no function 'f'. Did you mean 'ff'"),
        ("def f(p): pass", {}, "must take two arguments"),
        ("def f(p, rng): return [1]", {}, "returned list"),
        (
            "def f(p, rng): return {'A': 1}",
            {},
            "data.csv, line 2: f gives no observable 'a'. Did you mean 'A'",
        ),
        ("def f(p, rng): return {'a': [1, 2, 3]}", {}, "neither a number nor a pair"),
        ("def f(p, rng): return {'a': None}", {}, "neither a number nor a pair"),
        ("def f(p, rng): return {'a': p['sped']}", {}, "uses 'sped'.*Did you mean 'speed'"),
        ("", {"function": "model.py"}, "is not of the form"),
        ("", {"function": "modl.py:f"}, "no such file. Did you mean 'model.py'"),
        ("", {"inputs": ["absent.dat"]}, "model.inputs: .*absent.dat"),
        ("", {"kind": "pyton"}, "Did you mean 'python'"),
    ],
)
def test_bad_models_are_refused(build, source, settings, message):
    with pytest.raises(ModelInputError, match=message):
        estimate(build(source, **settings))
