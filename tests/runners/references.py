"""Readers of the reference folder, for tests and benchmarks."""

import json

import numpy as np
import pandas as pd

from littlebang.runners.files import InputFiles
from littlebang.runners.hadrons.gas import HadronGas, hadron_gas
from littlebang.runners.hadrons.species import Species
from littlebang.runners.hydro.stage import Hydro
from littlebang.runners.initial.file import FromFile
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import Surface


def results(reference, run):
    return json.loads((reference / f"soft/hydro/results_{run}.json").read_text())


def frzout_gas(reference, bins=200):
    """frzout's 293 states, with its mass distribution. Their charges are not needed."""
    table = pd.read_csv(reference / "soft/eos/hrg_species.csv")
    table = pd.concat([table, table[table.has_antiparticle == 1].assign(pdg_id=lambda rows: -rows.pdg_id)])
    pole = table.mass_GeV.to_numpy()
    low, high = (table[end].fillna(table.mass_GeV).to_numpy() for end in ("m_min_GeV", "m_max_GeV"))
    edges = np.linspace(low, high, bins + 1, axis=1)
    weights = np.ones((len(table), bins))
    for i in np.flatnonzero(high > low):
        mass = (edges[i, 1:] + edges[i, :-1]) / 2
        width = table.width_GeV.iloc[i] * np.sqrt((mass - low[i]) / (pole[i] - low[i]))
        weights[i] = width / ((mass - pole[i]) ** 2 + width**2 / 4)
    zero = np.zeros(len(table), int)
    return HadronGas(
        Species(
            pdg=table.pdg_id.to_numpy(np.int32),
            mass=pole,
            degeneracy=table.degeneracy.to_numpy(),
            baryon=zero,
            strangeness=zero,
            charge=zero,
            mass_edges=edges,
            mass_weights=weights / weights.sum(axis=1, keepdims=True),
        )
    )


def osu_surface(rows):
    """osu-hydro's 16 columns, with the shear stress boosted into the rest frame."""
    rows = rows.astype(float)
    zero = np.zeros(len(rows))
    gamma = 1 / np.sqrt(1 - rows[:, 6] ** 2 - rows[:, 7] ** 2)
    u = rows[:, 6:8] * gamma[:, None]
    axes = np.concatenate(
        [-u[..., None], np.eye(2) + np.einsum("ni,nj,n->nij", u, u, 1 / (1 + gamma))], axis=2
    )
    rest = np.einsum("nai,nij,nbj->abn", axes, rows[:, [[8, 9, 10], [9, 11, 12], [10, 12, 13]]], axes)
    shear = np.column_stack([rest[0, 0], rest[0, 1], zero, rest[1, 1], zero, rows[:, 14]])
    shear[:, [0, 3, 5]] -= shear[:, [0, 3, 5]].mean(axis=1, keepdims=True)
    return Surface(
        temperature=0.148,
        position=rows[:, :3].copy(),
        normal=np.column_stack([rows[:, 3:6], zero]) * rows[:, :1],
        velocity=np.column_stack([u, zero]),
        shear=shear,
        bulk=rows[:, 15].copy(),
    )


def chain_table(reference, event):
    """The `[model]` table of a reference event."""
    return {
        "kind": "chain",
        "initial": {"kind": "file", "path": str(reference / f"soft/hydro/initial_{event}.npz")},
        "hydro": {
            "switch_temperature": 0.148,
            "eos": str(reference / "soft/eos/eos_hotqcd_hrg.csv"),
            "shear": {"form": "linear", "min": 0.08, "slope": 0.85, "t0": 0.154},
            "bulk": {"form": "cauchy", "max": 0.1, "t0": 0.18, "width": 0.02},
        },
    }


def hydro_event(reference, event):
    """Hydro settings, medium and equation of state of a reference event, at default resolution."""
    table, files = chain_table(reference, event), InputFiles(reference)
    hydro = Hydro(**table["hydro"])
    eos = hydro.equation_of_state(hadron_gas(), files)
    return hydro, FromFile(**table["initial"]).medium(Collision(), eos, None, files), eos
