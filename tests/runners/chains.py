"""The chain model, run without a campaign."""

from pathlib import Path

from littlebang.runners.model import Request, run_tasks
from littlebang.runners.registry import load_model

GOLD = {"AuAu200": {"nuclei": ["Au", "Au"], "sqrt_s_nn": 200}}


def chain(rows, folder=Path(), systems=GOLD, **table):
    requests = [Request(place=f"data.csv, line {line}", **row) for line, row in enumerate(rows, 2)]
    return load_model({"kind": "chain", **table}, systems=systems, requests=requests, folder=folder)


def simulate(model, parameters=None, seed=1):
    parameters = parameters or {}
    model.check(parameters)
    return model.reduce(parameters, run_tasks(model, parameters, seed))


def keys(model, parameters=None):
    return [task.key for task in model.tasks(parameters or {})]
