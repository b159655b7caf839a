"""Campaigns with programs, plug-ins, kept surfaces and particle files."""

import json
import os
import re
import signal

import numpy as np
import pandas as pd
import psutil
import pytest
from toys import hadrons, measure, toy_events

from littlebang.orchestrator import api
from littlebang.runners.particles import joined

CHAIN = """\
[parameters]
eta_s = { min = 0.05, max = 0.15 }
[design]
points = 2
[systems.CuCu]
nuclei = ["Cu", "Cu"]
sqrt_s_nn = 200
[data]
file = "data.csv"
[model]
kind = "chain"
samples = 260
centrality = "entropy"
hydro = { spacing = 0.6, shear = { form = "constant", value = "{eta_s}" } }
cascade = { kind = "decays" }
"""
PLUGIN = """\
from typing import Literal
import numpy as np
from littlebang.runners.cascade.stage import GroupCascade
from littlebang.runners.observables.catalog import Kind
from littlebang.runners.observables.moments import INVERSE_PT, WEIGHT
from dataclasses import replace

class Boost(GroupCascade):
    cyclic = True
    factor: float = 1.0

    def run(self, particles, rng):
        return replace(particles, momentum=self.factor * particles.momentum)

inverse = Kind(lambda sums, bins: sums[bins[0]][:, INVERSE_PT] / sums[bins[0]][:, WEIGHT])
"""


@pytest.fixture
def command(study):
    study.edit(
        'kind = "python"\nfunction = "model.py:f"',
        'kind = "command"\ncommand = ["./sim", "{x}", "{y}"]\noutput = "out.csv"',
    )

    def write(more=""):
        table = """awk "BEGIN { print \\"sum,\\" $1 + $2; print \\"difference,\\" $1 - ($2) }" > out.csv"""
        (study.folder / "sim").write_text(f"#!/bin/sh\n{more}\n{table}\n")
        (study.folder / "sim").chmod(0o755)

    study.write = write
    return study


@pytest.fixture
def copper(study):
    study.file.write_text(CHAIN)
    rows = "".join(f"{name},30,50,1,1\n" for name in ("dN_dy", "mean_pT"))
    (study.folder / "data.csv").write_text("observable,cent_min,cent_max,value,error\n" + rows)
    return study


def test_a_command_campaign_from_a_missing_program_to_the_report(command):
    assert "model.command: there is no program" in command.cli("run", command.file, expect=2)
    assert not command.out.exists()
    command.write('case $1 in 0.9*) echo "too large"; exit 4;; esac')
    command.cli("run", command.file)
    results = api.Results(command.out)
    assert results.table("summary/all")["median"].tolist() == pytest.approx([0.5, 0.2], abs=0.03)
    failure = command.status().failures[0]
    assert "status 4" in failure.cause and "too large" in failure.cause
    assert next(command.out.glob("failed/*/command.log")).read_text().split()[1].startswith("0.9")
    (program,) = json.loads(next(command.out.glob("store.zarr/runs/*/zarr.json")).read_text())["attributes"][
        "programs"
    ]
    assert (
        program["sha256"] in (command.out / "report.html").read_text() and "not seeded" in program["random"]
    )
    assert api.check(command.file).tasks_to_run == 0
    command.write()
    assert api.check(command.file).tasks_to_run == 28
    command.edit("difference,0.3", "diference,0.3", "data.csv")
    with pytest.raises(api.InputError, match=r"line 3: sim gives no observable 'diference'.*'difference'"):
        api.check(command.file, out=command.folder / "new")


@pytest.mark.parametrize("ending", ["limit", signal.SIGINT, signal.SIGKILL])
def test_programs_end_with_their_task_and_with_the_driver(command, ending):
    pids = command.folder / "pids"
    command.write(f"echo working; setsid sleep 300 & echo $$ $! $PWD >> {pids}; wait")
    command.edit("points = 24", "points = 4")
    command.add("[tasks]\nretries = 0\ntime_limit = 3" if ending == "limit" else "")
    process = command.start("run", command.file, "--workers", 1, "--until", "simulate")
    if ending == "limit":
        command.finish(process, 1)
        assert "working" in command.status().failures[0].log
    else:
        command.wait_for(lambda: pids.exists() and len(pids.read_text().splitlines()) > 1)
        process.send_signal(ending)
    runs = [line.split() for line in pids.read_text().splitlines()]
    started = [int(pid) for run in runs for pid in run[:2]]
    command.wait_for(
        lambda: (
            not any(psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie" for pid in started)
        ),
        30,
    )
    command.write()
    command.cli("simulate", command.file, "--to", "one.csv")
    assert not any(os.path.exists(run[2]) for run in runs)


@pytest.mark.parametrize("more", ["", 'events = 8\nhadrons = 0\ninitial = { kind = "trento" }'])
def test_with_surfaces_kept_later_stages_change_without_hydro(copper, more):
    copper.add(more)
    plain = api.run(
        copper.file, out=copper.folder / "plain", until="simulate", quiet=True, workers=1
    ).simulations()
    copper.add("keep_surfaces = true")
    assert np.array_equal(copper.simulate(workers=2)["outputs"], plain["outputs"])
    copper.edit('{ kind = "decays" }', '{ kind = "none" }\nparticlization = { corrections = [] }')
    copper.edit("samples = 260", "samples = 280")
    forecast = api.check(copper.file)
    assert (forecast.tasks_to_run, forecast.tasks) == (4, 8 if more else 6)
    thermal = copper.simulate()
    assert np.all(thermal["outputs"][:, 0] < plain["outputs"][:, 0])
    alone = api.simulate(copper.file, {"eta_s": float(thermal["design"][0, 0])})
    assert np.array_equal(alone["value"], thermal["outputs"][0])


def test_a_failed_surface_fails_its_point_once(copper):
    copper.add("keep_surfaces = true\ninitial = { norm = 1e5 }\n[tasks]\nretries = 0")
    with pytest.raises(api.CampaignError, match="hydro: Hydro failed"):
        copper.simulate()
    assert copper.status().failure_count == 2


def test_kept_hadrons_give_the_campaigns_values_from_a_file(copper):
    copper.edit("samples = 260", "samples = 250\nkeep_samples = 250")
    found = copper.simulate()
    copper.cli("particles", copper.out, "--point", 1, "--extended", "--to", "kept.oscar")
    copper.cli("analyze", "kept.oscar", "--data", "data.csv", "--covers", 30, 50, "--to", "again.csv")
    again = pd.read_csv(copper.folder / "again.csv")
    assert np.all(np.abs(again.value - found["outputs"][1].values) < 3 * again.error)
    assert "not minimum bias" in copper.cli(
        "analyze", "kept.oscar", "--data", "data.csv", "--to", "x.csv", expect=2
    )
    assert "would be lost" in copper.cli(
        "analyze", "kept.oscar", "--data", "data.csv", "--to", "data.csv", expect=2
    )


def test_another_package_adds_a_stage_and_an_observable(copper, monkeypatch):
    site = copper.folder / "site"
    (site / "extra-1.dist-info").mkdir(parents=True)
    (site / "extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    points = "[littlebang.cascade]\nboost = extra:Boost\nbroken = gone:X\n"
    points += "[littlebang.observables]\ninverse_pT = extra:inverse"
    (site / "extra-1.dist-info/entry_points.txt").write_text(points)
    (site / "extra.py").write_text(PLUGIN)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    copper.edit("dN_dy", "inverse_pT", "data.csv")
    copper.edit('value = "{eta_s}"', "value = 0.1")
    copper.edit('"decays"', '"boost", factor = "{eta_s}"')
    copper.cli("run", copper.file, "--until", "simulate", "--workers", 1)
    found = api.Results(copper.out).simulations()
    ratio = float(found["design"][0, 0] / found["design"][1, 0])
    np.testing.assert_allclose(found["outputs"][0] / found["outputs"][1], [1 / ratio, ratio], 1e-9)
    copper.edit("self.factor *", "2 * self.factor *", "site/extra.py")
    assert "Tasks to run: 4 of 4" in copper.cli("check", copper.file)
    copper.edit('"boost"', '"broken"')
    assert "model.cascade.kind: cannot load gone:X" in copper.cli("check", copper.file, expect=2)


def written(folder, particles, files):
    paths = [folder / f"{number}.oscar" for number in range(files)]
    for path, events in zip(paths, np.array_split(np.arange(particles.events), files), strict=True):
        api.write_oscar(path, [particles.of_events(events)])
    return paths


def table(folder, rows):
    pd.DataFrame(rows).to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


@pytest.mark.parametrize("files", [1, 3, 70])
def test_files_give_what_their_events_give_in_memory(tmp_path, files):
    particles = toy_events(np.random.default_rng(1), [100] * 280, {2: 0.15})
    rows = [
        {"observable": name, "eta_min": -0.8, "eta_max": 0.8}
        for name in ("dNch_deta", "mean_pT", "v2{2}", "v2{4}")
    ]
    wanted = measure([particles.of_events(np.array([event])) for event in range(280)], rows)
    paths = written(tmp_path, particles, files)
    found = api.analyze(paths, table(tmp_path, rows))
    np.testing.assert_allclose(found["value"], wanted[:, 0], 1e-10)
    np.testing.assert_allclose(found["error"], wanted[:, 1], 0.35)
    assert found.equals(api.analyze(paths, tmp_path / "rows.csv", workers=1))
    pca = api.flow_pca(paths, phi_bins=16)
    assert pca.events == 280 and pca.harmonics.vn[1] == pytest.approx(wanted[2, 0], rel=0.02)


def test_classes_of_multiplicity_and_the_error_of_their_edges(tmp_path):
    rows = [
        {"observable": "dNch_deta", "cent_min": low, "cent_max": high}
        for low, high in ((0, 10), (30, 42.5), (0, 100))
    ]
    found = []
    for seed in range(60):
        sizes = (rng := np.random.default_rng(seed)).exponential(12, 400).astype(int)
        events = hadrons(sizes, np.ones(sizes.sum()), rng.random(sizes.sum()), np.zeros(sizes.sum()))
        found.append(api.analyze(written(tmp_path, events, 2), table(tmp_path, rows))[["value", "error"]])
        ordered = np.sort(sizes)[::-1]
        np.testing.assert_allclose(
            found[-1]["value"], [ordered[:40].mean(), ordered[120:170].mean(), sizes.mean()], 0.015
        )
    values, errors = np.transpose(found)
    # 60 seeds measure a scatter to 9%.
    np.testing.assert_allclose(np.sqrt(np.mean(errors**2, axis=1)), values.std(axis=1, ddof=1), 0.25)
    assert api.flow_pca(
        list(tmp_path.glob("*.oscar")), centrality=(0, 25), phi_bins=10
    ).events == pytest.approx(100, abs=4)


def test_charged_counts_hadrons_and_nuclei_beyond_our_list(tmp_path):
    codes = [211, 411, 1000010020, 421, 11, 22]
    events = joined([hadrons([6], np.ones(6), np.zeros(6), np.zeros(6), codes)] * 2)
    rows = [{"observable": "dN_dy", "species": name} for name in ("charged", "all", "pi+")]
    assert api.analyze(written(tmp_path, events, 1), table(tmp_path, rows))["value"].tolist() == [3, 4, 1]


def test_encounters_without_a_collision_are_no_events(tmp_path):
    (path,) = written(tmp_path, hadrons([4, 0, 2], np.ones(6), np.zeros(6), np.zeros(6)), 1)
    missed = "event 1 ensemble 0 end 0 impact  19.000 scattering_projectile_target no"
    path.write_text(re.sub("event 1 ensemble 0 end.*", missed, path.read_text()))
    api.write_oscar(packed := tmp_path / "copy.gz", api.read_particles(path))
    assert api.analyze(packed, table(tmp_path, [{"observable": "dN_dy"}]))["value"][0] == 3


def test_a_bad_file_among_many_gives_no_result(study):
    paths = written(study.folder, toy_events(np.random.default_rng(1), [5] * 6, {}), 3)
    paths[1].write_bytes(paths[1].read_bytes()[:-90])
    arguments = "--data", table(study.folder, [{"observable": "dN_dy"}]), "--to", "out.csv"
    assert "1.oscar, line 16: the last line has no end" in study.cli("analyze", *paths, *arguments, expect=2)
    assert not (study.folder / "out.csv").exists()
    for files, message in (
        ([paths[0]] * 2, "named twice"),
        (study.folder / "gone", "no such file"),
        (study.file, "not a particle list"),
    ):
        with pytest.raises(api.InputError, match=message):
            api.analyze(files, arguments[1])
