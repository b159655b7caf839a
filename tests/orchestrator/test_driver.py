"""Whole runs on real Dask workers."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import psutil
import pytest
import xarray as xr

from littlebang.orchestrator import api


def simulate(study, **options):
    return api.run(study.file, until="simulate", quiet=True, **{"workers": 1} | options).simulations()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_kills_and_interrupts_repeat_only_unfinished_tasks_and_change_no_bit(study):
    study.edit("# MORE", "time.sleep(0.1 if (HERE / 'slow').exists() else 0)", "model.py")
    study.edit("points = 24", "points = 60")
    undisturbed = api.run(study.file, out=study.folder / "calm", workers=1, until="calibrate", quiet=True)
    (study.folder / "calls").write_text("")
    (study.folder / "slow").touch()

    def stop(when, how):
        driver = study.start("run", study.file, "--workers", 2)
        wait_for(when)
        assert api.status(study.out).state == "running"
        children = psutil.Process(driver.pid).children(recursive=True)
        how(driver.pid)
        errors = driver.communicate(timeout=60)[1]
        wait_for(lambda: all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children))
        return driver.returncode, api.status(study.out).state, "Traceback" in errors

    assert stop(lambda: len(study.calls()) > 10, lambda pid: os.kill(pid, signal.SIGKILL))[:2] == (
        -9,
        "killed",
    )
    before = len(study.calls())
    assert 0 < api.check(study.file).tasks_to_run <= 64 - before + 3
    interrupted = stop(lambda: len(study.calls()) > before + 10, lambda pid: os.killpg(pid, signal.SIGINT))
    assert interrupted == (130, "interrupted", False)
    stop(lambda: "calibrate all" in api.status(study.out).steps, lambda pid: os.killpg(pid, signal.SIGKILL))

    resumed = api.run(study.file, workers=2, until="calibrate", quiet=True)
    # 64 points, one probe, and at most one task cut short per worker and stop.
    assert len(set(study.calls())) == 65
    assert len(study.calls()) <= 65 + 4
    xr.testing.assert_equal(resumed.simulations(), undisturbed.simulations())
    xr.testing.assert_equal(resumed.posterior(), undisturbed.posterior())


def test_only_new_work_runs_as_a_campaign_changes(pieces):
    forecast = api.check(pieces.file)
    assert (forecast.tasks_to_run, forecast.cpu_hours) == (84, pytest.approx(0.84))
    first = simulate(pieces, workers=2)
    workers = (pieces.folder / "prepared").read_text().split()
    assert len(workers) == len(set(workers)) == 2
    by_point = {}
    for worker, point, event in map(str.split, pieces.calls()):
        by_point.setdefault(point, []).append((worker, event))
    in_order = [calls for calls in by_point.values() if calls == [(calls[0][0], event) for event in "012"]]
    assert len(in_order) >= 26

    original = pieces.file.read_text()
    pieces.edit("points = 24", "points = 30")
    pieces.edit("events = 3", "events = 4")
    assert api.check(pieces.file).tasks_to_run == 34 * 4 - 84
    np.testing.assert_array_equal(simulate(pieces)["design"][:24], first["design"][:24])
    assert len(pieces.calls()) == 34 * 4

    pieces.file.write_text(original)
    xr.testing.assert_identical(simulate(pieces), first)
    assert len(pieces.calls()) == 34 * 4
    pieces.edit("sum,", "other,", "data.csv")
    assert api.check(pieces.file).tasks_to_repeat == 84
    pieces.edit("other,", "sum,", "data.csv")
    pieces.edit("seed = 3", "seed = 4")
    assert api.check(pieces.file).tasks_to_run == 84


def test_a_point_with_one_failed_task_stays_out_of_training(pieces):
    pieces.edit("events = 3", "events = 3\nfragile = true")
    results = api.run(pieces.file, workers=1, until="emulate", quiet=True)
    runs = results.simulations()
    broken = runs["design"].sel(parameter="x").values > 0.75
    np.testing.assert_array_equal(runs["usable"], ~broken)
    assert np.isnan(runs["outputs"][broken]).all()
    assert len(results.emulator().x_) == 18
    status = api.status(pieces.out)
    assert Counter((f.task, f.cause) for f in status.failures) == {("event 1", "the fluid left the grid"): 7}
    assert status.warnings[0].startswith("6 of 24 training points and 1 of 4 validation points failed")

    pieces.edit("validation = 4", "validation = 4\nmax_failed = 0.2")
    with pytest.raises(api.CampaignError, match="Too many failures"):
        simulate(pieces)
    assert (api.status(pieces.out).state, len(pieces.calls())) == ("failed", 84)


def test_exceptions_nan_and_crashes_cost_only_their_point(study):
    faults = """
    if x < 0.125 and (HERE / "broken").exists(): raise OSError("no licence")
    if 0.5 < x < 0.625: y = float("nan")
    if x > 0.875 and (HERE / "broken").exists(): os._exit(1)
    """
    study.edit("# MORE", faults, "model.py")
    study.edit("points = 24\nvalidation = 4", "points = 8")
    (study.folder / "broken").touch()
    output = study.cli("run", study.file, "--workers", 1, "--until", "simulate")
    assert "3 of 8 training points" in output
    shown = study.cli("status", study.out)
    for cause in ("OSError: no licence", "No value for sum, difference", "The worker died 3 times"):
        assert cause in shown
    assert json.loads(study.cli("status", study.out, "--json"))["failure_count"] == 3

    (study.folder / "broken").unlink()
    before = len(study.calls())
    assert simulate(study)["usable"].sum() == 5
    assert simulate(study, retry_failed=True)["usable"].sum() == 7
    assert len(study.calls()) == before + 2


def test_a_script_needs_no_main_guard(study):
    script = (
        "from littlebang.orchestrator import api\napi.run('campaign.toml', workers=1, until='simulate')\n"
    )
    (study.folder / "script.py").write_text(script)
    subprocess.run([sys.executable, "script.py"], cwd=study.folder, check=True, timeout=120)
    assert len(study.calls()) == 29
