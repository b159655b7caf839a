"""The whole chain, at default settings, against osu-hydro and frzout followed by SMASH or B3D."""

import json

import numpy as np
import pytest
from references import chain_table

from littlebang.runners.model import Request
from littlebang.runners.registry import load_model

PAIRS = {"K": ("K+", "K-"), "p": ("p", "pbar")}
RADII = ("R_out", "R_side", "R_long")


def simulate(reference, event, samples, requests, **cascade):
    table = chain_table(reference, event) | {"samples": samples, "cascade": cascade}
    model = load_model(table, systems={}, requests=requests, folder=reference)
    return model.reduce({}, [model.run({}, task, 1) for task in model.tasks({})]).values


def recorded(reference, program):
    return json.loads((reference / f"soft/afterburner/{program}.json").read_text())


@pytest.mark.parametrize(("event", "samples"), [("B", 500), ("C", 2000)])
def test_mean_pt_of_kaons_and_protons(reference, event, samples):
    requests = [Request(observable="mean_pT", species=" + ".join(pair)) for pair in PAIRS.values()]
    found = simulate(reference, event, samples, requests)
    smash = recorded(reference, "smash")[f"{event}_rescattering"]
    b3d = recorded(reference, "b3d")[event]["collisions_on"]["mean_pT_GeV"]
    np.testing.assert_allclose(found, [smash[f"{name}_mean_pT"][0] for name in PAIRS], rtol=0.03)
    np.testing.assert_allclose(
        found, [np.mean([b3d[one][0] for one in pair]) for pair in PAIRS.values()], rtol=0.03
    )


def test_radii_of_event_b(reference):
    bins = recorded(reference, "b3d")["B"]["collisions_on"]["pion_hbt"]
    rows = [(name, entry) for entry in bins for name in RADII]
    requests = [
        Request(observable=name, pt_min=entry["kT_GeV"][0], pt_max=entry["kT_GeV"][1]) for name, entry in rows
    ]
    wanted = [entry["q_below_0.096_GeV"][f"{name}_fm"][0] for name, entry in rows]
    np.testing.assert_allclose(simulate(reference, "B", 500, requests, end_time=40), wanted, rtol=0.07)
