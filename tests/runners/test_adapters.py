"""The adapters, with the real programs. Each test runs where its programs are on the PATH."""

import os
import shutil

import numpy as np
import pytest
from chains import chain, keys, simulate
from cooper_frye import ideal_integrals
from media import fireball
from references import chain_table, hydro_event, results
from scipy.spatial import KDTree

from littlebang.runners.adapters.dreena import DreenaA
from littlebang.runners.adapters.smash_initial import hadrons_of
from littlebang.runners.adapters.vhlle import Vhlle
from littlebang.runners.events.packing import unpack_surface
from littlebang.runners.files import InputFiles
from littlebang.runners.formats.grids import text_rows
from littlebang.runners.formats.particle_files import read_particles
from littlebang.runners.hadrons.codes import quantum_numbers
from littlebang.runners.initial.nuclei import Collision, System
from littlebang.runners.medium import Medium, Participants
from littlebang.runners.model import ModelInputError, SimulationError, run_tasks
from littlebang.runners.programs.run import running
from littlebang.runners.stage import Context
from littlebang.runners.stages import read_chain

LEAD = {"PbPb": {"nuclei": ["Pb", "Pb"], "sqrt_s_nn": 5020}}
COPPER = {"CuCu": {"nuclei": ["Cu", "Cu"], "sqrt_s_nn": 7.7}}
PERIPHERAL = {"cent_min": 50, "cent_max": 60}
COARSE = {"eosType": 2, "nx": 31, "ny": 31, "nz": 21, "dtau": 0.2, "Rg": 1.4, "Rgz": 1.2, "etaS": 0.2}
COARSE |= {"xmin": -12, "xmax": 12, "ymin": -12, "ymax": 12, "etamin": -3, "etamax": 3}


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"not on the PATH: {', '.join(missing)}")


def tables(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} does not name a folder of tables")


def agree(first, second, slack=0.0):
    apart = np.abs(first.values - second.values)
    assert np.all(apart < 3.5 * np.hypot(first.errors, second.errors) + slack * first.values), (first, second)


@pytest.mark.parametrize(
    ("kind", "run", "more"),
    [
        pytest.param("osu-hydro", "C_dx0.20", {"spacing": 0.2}, marks=needs("osu-hydro")),
        pytest.param("music", "music_C_dx0.20_same_eos", {"spacing": 0.2}, marks=needs("MUSIChydro")),
    ],
)
def test_a_hydro_program_repeats_its_recorded_run(reference, kind, run, more):
    table = chain_table(reference, "C_dx0.20")
    settings, files = (
        read_chain(table | {"hydro": table["hydro"] | {"kind": kind} | more}),
        InputFiles(reference),
    )
    eos = hydro_event(reference, "C")[2]
    start = np.load(table["initial"]["path"])
    energy = eos.energy_at_entropy(start["s"].astype(float))
    medium = Medium(tau=float(start["tau0"]), spacing=0.2, corner=(start["x"][0],) * 2, energy=energy)
    with running(settings.hydro, files) as own:
        found = ideal_integrals(settings.hydro.evolve(own, medium, eos, Context(files, None, Collision())))
    wanted = results(reference, run)["cooper_frye_ideal_quadrature"]["pi"]
    for name, value in found.items():
        assert value == pytest.approx(wanted[name], rel=0.002), name


@needs("osu-hydro")
def test_one_table_turns_the_built_in_hydro_into_osu_hydro(reference):
    table = chain_table(reference, "C") | {"keep_surfaces": True}
    found = []
    for hydro in (table["hydro"], table["hydro"] | {"kind": "osu-hydro"}):
        model = chain([{"observable": "dN_dy"}], systems={}, **table | {"hydro": hydro})
        found.append(ideal_integrals(unpack_surface(run_tasks(model, {}, 1, model.tasks({})[:1])[0], 0)))
    for name, tolerance in {"dNdy": 0.025, "mean_pT": 0.01, "v2": 0.03, "v3": 0.05}.items():
        assert found[0][name] == pytest.approx(found[1][name], rel=tolerance), name


@pytest.mark.parametrize(
    ("kind", "spacing"),
    [
        pytest.param("osu-hydro", 0.15, marks=needs("osu-hydro")),
        pytest.param("music", 0.3, marks=needs("MUSIChydro")),
    ],
)
def test_flow_and_stresses_from_free_streaming_reach_a_hydro_program(kind, spacing):
    rows = [{"observable": name, "species": "pi+ + pi-", **PERIPHERAL} for name in ("dN_dy", "mean_pT")]
    table = {
        "initial": {"flow": 0, "tau0": 0.1},
        "free_streaming": {"time": 1.0},
        "cascade": {"kind": "none"},
    }
    hydro = {"bulk": {"form": "cauchy", "max": 0.05}}
    theirs = simulate(chain(rows, hydro=hydro | {"kind": kind, "spacing": spacing}, **table))
    agree(simulate(chain(rows, hydro=hydro, **table)), theirs, slack=0.02)


@needs("osu-hydro")
def test_osu_hydro_refuses_a_flow_that_it_would_give_a_bulk_pressure():
    with pytest.raises(ModelInputError, match="flow = 0"):
        simulate(
            chain([{"observable": "dN_dy", **PERIPHERAL}], initial={"flow": 0.5}, hydro={"kind": "osu-hydro"})
        )


@needs("trento")
def test_the_trento_program_agrees_with_the_built_in_one():
    rows = [
        {"observable": name, "cent_min": 10, "cent_max": 50} for name in ("npart", "mult", "ecc2", "ncoll")
    ]
    initial = {"p": 0.5, "width": 0.7, "k": 2}
    theirs = chain(rows, initial=initial | {"kind": "trento-program"}, events=1200)
    agree(simulate(chain(rows, initial=initial | {"kind": "trento"})), simulate(theirs))

    rows = [{"observable": name, **PERIPHERAL} for name in ("dNch_deta", "mean_pT")]
    table = {"centrality": "entropy", "events": 24, "cascade": {"kind": "decays"}, "hadrons": 4000}
    theirs = chain(rows, initial=initial | {"kind": "trento-program", "pool": 200}, **table)
    agree(
        simulate(chain(rows, initial=initial | {"kind": "trento"}, **table)), found := simulate(theirs), 0.05
    )
    assert np.array_equal(simulate(theirs).values, found.values)
    with pytest.raises(ModelInputError, match=r"trial of these settings.*unknown projectile"):
        chain(
            rows, systems={"OO": {"nuclei": ["O", "O"], "sqrt_s_nn": 200}}, initial={"kind": "trento-program"}
        ).check({})


@needs("sampler")
def test_the_smash_sampler_agrees_with_the_built_in_one():
    rows = [{"observable": name, "species": "pi+ + pi-", **PERIPHERAL} for name in ("dN_dy", "mean_pT")]
    table = {"samples": 250, "hydro": {"spacing": 0.6}, "cascade": {"kind": "none"}}
    theirs = chain(rows, particlization={"kind": "smash-sampler", "corrections": []}, **table)
    agree(simulate(chain(rows, particlization={"corrections": []}, **table)), simulate(theirs), slack=0.02)
    assert "not seeded" in theirs.provenance({})[0]["random"]
    assert (
        simulate(chain(rows, particlization={"kind": "smash-sampler"}, **table | {"cascade": {}})).values[0]
        > 30
    )


@needs("smash")
def test_smash_as_the_afterburner_agrees_with_the_built_in_cascade():
    rows = [{"observable": name, "species": "pi+ + pi-", **PERIPHERAL} for name in ("dN_dy", "mean_pT")]
    theirs = chain(rows, samples=60, cascade={"kind": "smash"})
    agree(simulate(chain(rows, cascade={"electromagnetic_decays": False})), simulate(theirs), slack=0.02)
    for options in (
        {"Collision_Term": {"Strngs": True}},
        {"Lattice": {"Periodic": True}, "General": {"Gaussian": 1}},
    ):
        with pytest.raises(ModelInputError, match="trial of these settings"):
            chain(rows, cascade={"kind": "smash", "options": options}).check({})


def hybrid(rows, options=COARSE, **table):
    stages = {
        "initial": {"kind": "smash", "pool": 12, "time_scale": 1.2},
        "hydro": {"kind": "vhlle", "tables": tables("LITTLEBANG_VHLLE_TABLES"), "options": options},
        "particlization": {"kind": "smash-sampler"},
    }
    return chain(rows, systems=COPPER, centrality="entropy", **stages | table)


@needs("hlle_visc")
def test_vhlle_repeats_its_recorded_surface(reference):
    (listed,) = read_particles(reference / "hybrid/smash/SMASH_IC_AuAu_7.7.oscar")
    options = dict(
        line.split()
        for line in (reference / "hybrid/vhlle/hydro_config.txt").read_text().splitlines()
        if line
    )
    options = {
        key: float(value)
        for key, value in options.items()
        if key not in ("e_crit", "icModel", "tau0", "freezeoutOnly")
    }
    stage = Vhlle(tables=tables("LITTLEBANG_VHLLE_TABLES"), options=options)
    start = Participants(**hadrons_of(listed.columns, 3.2908, 394))
    found = stage.surface(start, None, Context(InputFiles(reference), None, Collision())).elements
    wanted = text_rows(reference / "hybrid/vhlle/freezeout_every110th.dat", 27)
    assert len(found) == pytest.approx(47034, rel=0.001)
    distances, nearest = KDTree(found[:, :4]).query(wanted[:, :4])
    assert np.quantile(distances, 0.95) < 0.01
    assert np.quantile(np.abs(found[nearest, 4:12] - wanted[:, 4:12]), 0.95) < 0.002


@needs("smash", "hlle_visc", "sampler")
def test_the_hybrid_runs_from_nuclei_to_hadrons():
    rows = [{"observable": "dNch_deta", "cent_min": 0, "cent_max": 20}]
    model = hybrid(rows, events=1, samples=40, keep_samples=40, hadrons=0, cascade={"kind": "smash"})
    model.check({})
    (summary,) = run_tasks(model, {}, 1)
    assert 60 < summary["npart"][0] <= 126
    # On so coarse a grid, vHLLE's surface misses a part of the matter.
    assert 0.7 < quantum_numbers(summary["kept_pdg"])[1].sum() / 40 / 126 < 1.05
    assert 0.7 < summary["kept_momentum"][:, 0].sum() / 40 / (63 * 7.7) < 1.05
    assert 15 < model.reduce({}, [summary]).values[0] < 90


@needs("smash")
def test_smash_starts_the_built_in_hydro():
    names = "surface_energy", "surface_baryons", "dNch_deta"
    rows = [{"observable": name, "cent_min": 0, "cent_max": 20} for name in names]
    model = chain(rows, systems=COPPER, centrality="entropy", events=2, initial={"kind": "smash", "pool": 12})
    *balances, charged = simulate(model).values
    np.testing.assert_allclose(balances, 1, atol=0.02)
    assert 25 < charged < 90


@needs("smash", "hlle_visc", "sampler")
def test_vhlle_may_not_ignore_a_key_or_leave_holes():
    rows = [{"observable": "dNch_deta", "cent_min": 0, "cent_max": 20}]
    for key, message in (
        ("Rperp", "does not know Rperp"),
        ("tau0", "would be ignored"),
        ("al", "etaSparam = 0"),
    ):
        with pytest.raises(ModelInputError, match=message):
            hybrid(rows, COARSE | {key: 1}).check({})
    assert keys(hybrid(rows, events=1))[0] == keys(hybrid(rows, COARSE | {"Rg": 1}, events=1))[0]
    with pytest.raises(SimulationError, match="stopped at tauMax"):
        simulate(hybrid(rows, COARSE | {"tauMax": 3.2}, events=1))


@needs("DREENAA")
def test_dreena_repeats_its_benchmark(reference):
    folder = reference / "hybrid/dreena/benchmark"
    stage = DreenaA(tables=tables("LITTLEBANG_DREENA_TABLES"), points=16, angles=12)
    context = Context(InputFiles(folder), None, Collision("PbPb", System(**LEAD["PbPb"])))
    pt, _, moments = stage.quench(fireball(step=0.5), ["charm"], context)["charm"]
    wanted = np.loadtxt(folder / "raa_v2.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3), max_rows=30)
    ratio, flow = (np.interp(wanted[:, 0], pt, own.real) for own in moments[:2])
    np.testing.assert_allclose(ratio, wanted[:, 1], rtol=0.02)
    np.testing.assert_allclose(flow / ratio, wanted[:, 2], atol=0.002)


@needs("DREENAA")
def test_central_collisions_quench_more():
    classes = ({"cent_min": 0, "cent_max": 10}, {"cent_min": 30, "cent_max": 50})
    rows = [
        {"observable": name, "species": "charm", "pt_min": 10, "pt_max": 20, **own}
        for name in ("R_AA", "v2")
        for own in classes
    ]
    loss = {"kind": "dreena-a", "tables": tables("LITTLEBANG_DREENA_TABLES"), "points": 10, "angles": 8}
    model = chain(rows, systems=LEAD, initial={"kind": "trento", "average": 50}, energy_loss=loss)
    central, peripheral, round_flow, flow = simulate(model).values
    assert 0.1 < central < peripheral - 0.1 < 0.8
    assert flow > round_flow and flow > 0.02
    with pytest.raises(ModelInputError, match=r"line 2: .* gives charm from 5 to 150"):
        chain(
            [rows[0] | {"pt_max": 200}],
            systems=LEAD,
            initial={"kind": "trento", "average": 50},
            energy_loss=loss,
        ).check({})
