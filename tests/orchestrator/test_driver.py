"""Whole runs on real Dask workers: interruptions, and changes to a campaign."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr

from littlebang.orchestrator import api
from littlebang.orchestrator.logs import LogReader
from littlebang.orchestrator.store import Store


def test_kills_and_interrupts_repeat_only_unfinished_tasks_and_change_no_bit(study):
    study.slow_down(0.1)
    study.edit("points = 24", "points = 60")
    undisturbed = study.undisturbed("calibrate")

    def stop(when, how):
        driver = study.start("run", study.file, "--workers", 2)
        study.wait_for(when)
        assert study.status().state == "running"
        children = psutil.Process(driver.pid).children(recursive=True)
        how(driver.pid)
        errors = driver.communicate(timeout=60)[1]
        study.wait_for(lambda: all(not c.is_running() or c.status() == "zombie" for c in children))
        return driver.returncode, study.status().state, "Traceback" in errors

    killed = stop(lambda: len(study.calls()) > 10, lambda pid: os.kill(pid, signal.SIGKILL))
    assert killed == (-9, "killed", False)
    before = len(study.calls())
    assert 0 < api.check(study.file).tasks_to_run <= 64 - before + 3
    interrupted = stop(lambda: len(study.calls()) > before + 10, lambda pid: os.killpg(pid, signal.SIGINT))
    assert interrupted == (130, "interrupted", False)
    cancelled = stop(lambda: len(study.calls()) > before + 20, lambda pid: api.cancel(study.out))
    assert cancelled == (1, "cancelled", False)
    ended = stop(lambda: "calibrate all" in study.status().steps, lambda pid: os.kill(pid, signal.SIGTERM))
    assert ended == (130, "interrupted", False)
    assert (study.out / "store.zarr/checkpoints").exists()

    resumed = api.run(study.file, workers=2, until="calibrate", quiet=True)
    # 64 points, one trial, and at most one task cut short per slot and stop.
    assert len(set(study.calls())) == 65
    assert len(study.calls()) <= 65 + 6
    xr.testing.assert_equal(resumed.simulations(), undisturbed.simulations())
    xr.testing.assert_equal(resumed.posterior(), undisturbed.posterior())
    assert not (study.out / "store.zarr/checkpoints").exists()


def test_chaos(tmp_path):
    script = Path(__file__).parents[2] / "benchmarks/chaos.py"
    done = subprocess.run(
        [sys.executable, script, "--kills", "6", "--folder", tmp_path],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_inference_is_replayed_from_its_checkpoints(study, monkeypatch):
    undisturbed, save = study.undisturbed("calibrate"), Store.save

    def interrupt_before_the_posterior(store, group, *rest):
        if group.startswith("calibrations"):
            raise KeyboardInterrupt
        save(store, group, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "save", interrupt_before_the_posterior)
        api.run(study.file, quiet=True)
    xr.testing.assert_equal(api.run(study.file, until="calibrate").posterior(), undisturbed.posterior())
    assert Store(study.out).children("runs") == ["000001"]  # The second run has needed no worker.


def test_dispatch_pauses_while_the_driver_cannot_see_what_is_saved(study, monkeypatch):
    study.slow_down(0.05)
    read, calls = LogReader.read_new, []

    def lagging(reader, path):
        calls.append(len(study.calls()))
        return read(reader, path) if len(calls) > 60 else iter(())

    monkeypatch.setattr(LogReader, "read_new", lagging)
    assert study.simulate(workers=2)["usable"].all()
    assert calls[60] == 1 + 2  # The trial, and the first task of each slot.


def test_only_new_work_runs_as_a_campaign_changes(pieces):
    pieces.add("[systems.first]")
    forecast = api.check(pieces.file)
    assert (forecast.tasks_to_run, forecast.cpu_hours) == (84, pytest.approx(0.84))
    first = pieces.simulate(workers=2)
    slots = (pieces.folder / "prepared").read_text().split()
    assert len(slots) == len(set(slots)) == 2

    original = pieces.file.read_text()
    pieces.edit("points = 24", "points = 30")
    pieces.edit("events = 3", "events = 4")
    pieces.add("[systems.second]")
    assert api.check(pieces.file).tasks_to_run == 34 * 8 - 84
    np.testing.assert_array_equal(pieces.simulate()["design"][:24], first["design"][:24])
    assert len(pieces.calls()) == 34 * 8
    assert {name: str(step) for name, step in pieces.status().systems.items()} == dict.fromkeys(
        ["first", "second"], "136/136"
    )

    pieces.file.write_text(original)
    xr.testing.assert_identical(pieces.simulate(), first)
    assert len(pieces.calls()) == 34 * 8
    pieces.edit("sum,", "other,", "data.csv")
    assert api.check(pieces.file).tasks_to_repeat == 84
    pieces.edit("other,", "sum,", "data.csv")
    pieces.edit("seed = 3", "seed = 4")
    assert api.check(pieces.file).tasks_to_run == 84


def test_a_latin_hypercube_grows_narrows_and_follows_a_posterior(study):
    study.edit("points = 24", 'points = 24\nmethod = "lhs"')
    first = study.simulate()["design"].values[:24]
    study.edit("min = -1, max = 1", "min = 0, max = 0.5")
    assert api.check(study.file).tasks_to_run == 0
    study.edit("points = 24", "points = 30")
    study.edit("validation = 4", 'validation = 4\nfrom_posterior = "all"')
    with pytest.raises(api.InputError, match="no converged posterior 'all'"):
        api.check(study.file)
    study.edit("from_posterior", "# from_posterior")
    results = api.run(study.file, until="calibrate", quiet=True)
    second, draws = results.simulations()["design"].values[:30], results.table("posterior/all").to_numpy()
    np.testing.assert_array_equal(second[:24], first)
    assert ((second[24:, 1] >= 0) & (second[24:, 1] <= 0.5)).all()

    study.edit("# from_posterior", "from_posterior")
    study.edit("points = 30", "points = 40")
    third = study.simulate()["design"].values[:40]
    np.testing.assert_array_equal(third[:30], second)
    assert set(map(tuple, third[30:])) <= set(map(tuple, draws))
    assert len(study.calls()) == 1 + 44
    # The posterior is out of date by now, and the design stays.
    np.testing.assert_array_equal(study.simulate()["design"][:40], third)


def test_the_posterior_of_another_model_gives_no_points(study):
    study.simulate()
    study.edit("# MORE", "x = 1 - x", "model.py")
    api.run(study.file, until="calibrate", quiet=True)
    study.edit("x = 1 - x", "# MORE", "model.py")
    study.edit("points = 24", 'points = 30\nfrom_posterior = "all"')
    with pytest.raises(api.InputError, match="no converged posterior 'all' of this model"):
        api.check(study.file)


def test_ranges_can_change_back_and_forth(study):
    study.edit("min = 0, max = 1", "min = 0, max = 0.5")
    narrow = study.simulate()
    study.edit("max = 0.5", "max = 1.0")
    assert api.check(study.file).tasks_to_run == 12 + 2
    study.simulate()
    study.edit("max = 1.0", "max = 0.5")
    xr.testing.assert_equal(study.simulate(), narrow)
    study.edit("max = 0.5", "max = 1.0")
    study.edit("points = 24", "points = 50")
    study.simulate()
    study.edit("max = 1.0", "max = 0.5")
    assert api.check(study.file).tasks_to_run == 0


def test_narrowing_replaces_the_points_that_failed_outside(study):
    study.edit("# MORE", "assert x < 0.75", "model.py")
    before = study.simulate()
    study.edit("min = 0, max = 1", "min = 0, max = 0.7")
    assert api.check(study.file).tasks_to_run == 7
    after = study.simulate()
    assert after["usable"].all()
    assert set(before["outputs"][before["usable"].values, 0].values) <= set(after["outputs"][:, 0].values)


def test_max_cpu_hours_stops_cleanly_and_a_higher_limit_continues(study):
    study.slow_down(0.1)
    study.edit("seed = 3", f"seed = 3\nmax_cpu_hours = {1 / 3600}")
    assert "stops at max_cpu_hours" in study.cli("run", study.file, "--workers", 2, expect=1)
    status = study.status()
    assert status.state == "stopped"
    assert 1 <= 3600 * status.cpu_hours < 1.5
    assert status.steps["simulate"].done == len(study.calls()) - 1
    study.edit("max_cpu_hours", "# max_cpu_hours")
    assert study.simulate(workers=4)["usable"].all()
    assert len(study.calls()) == 29


def test_editing_inputs_during_a_run_does_not_affect_it(study):
    files = {"helper.py": "factor = 2\n", "offset.txt": "3"}
    for name, text in files.items():
        (study.folder / name).write_text(text)
    study.edit('"model.py:f"', '"model.py:f"\ninputs = ["offset.txt"]')
    # The first task edits them, and ends its process, so that a new one has to load everything.
    more = f"""
    folder = pathlib.Path({str(study.folder)!r})
    if x != 0.5 and not (folder / "edited").exists():
        for name in ("edited", "helper.py", "offset.txt", "model.py", "campaign.toml", "data.csv"):
            (folder / name).write_text("9")
        os.kill(os.getpid(), signal.SIGKILL)
    import helper
    y = helper.factor * float((pathlib.Path(__file__).resolve().parent / "offset.txt").read_text())
    """
    study.edit("# MORE", more, "model.py")
    runs = study.simulate()
    np.testing.assert_array_equal(runs["outputs"][:, 1], runs["design"][:, 0] - 6)
    assert (study.folder / "offset.txt").read_text() == "9"


@pytest.mark.parametrize("read", ["open('offset.txt').read()", "os.popen('cat offset.txt').read()"])
def test_an_input_that_is_read_by_its_own_path_and_edited_stops_the_run(study, read):
    (study.folder / "offset.txt").write_text("3")
    study.edit('"model.py:f"', '"model.py:f"\ninputs = ["offset.txt"]')
    study.edit("# MORE", f"y = float({read}); time.sleep(0.2)", "model.py")
    driver = study.start("run", study.file, "--workers", 1)
    study.wait_for(lambda: len(study.calls()) > 3)
    (study.folder / "offset.txt").write_text("40")
    assert "offset.txt has changed during the run" in study.finish(driver, expect=1)
    assert study.status().failure_count == 0


def test_a_script_needs_no_main_guard(study):
    script = (
        "from littlebang.orchestrator import api\napi.run('campaign.toml', workers=1, until='simulate')\n"
    )
    (study.folder / "script.py").write_text(script)
    subprocess.run([sys.executable, "script.py"], cwd=study.folder, check=True, timeout=120)
    assert len(study.calls()) == 29


def test_fixed_and_log_uniform_parameters_shape_the_design(study):
    study.edit(
        "x = { min = 0, max = 1 }", 'x = { min = 1e-4, max = 1, prior = "log-uniform" }\nz = { value = 3 }'
    )
    results = api.run(study.file, until="emulate", workers=1, quiet=True)
    design = results.table("design")
    assert (design["z"] == 3).all()
    assert np.histogram(np.log10(design["x"][:16]), range(-4, 1))[0].tolist() == [4] * 4
    assert api.predict(study.out, {"x": 0.01, "y": 0.5})["sum"][0] == pytest.approx(0.51, abs=0.02)


def test_the_model_runs_again_at_the_posterior_and_only_once(study):
    study.edit("# MORE", "assert not (HERE / 'broken').exists()", "model.py")
    study.add("[calibration.all]\nrerun = 3")
    study.simulate()
    (study.folder / "broken").touch()
    assert api.run(study.file, workers=1, quiet=True).rerun().attrs["usable"] == 0
    assert "3 reruns of 'all' failed" in "".join(study.status().warnings)
    (study.folder / "broken").unlink()
    before = len(study.calls())
    study.edit("rerun = 3", "rerun = 5")
    results = api.run(study.file, workers=1, quiet=True, retry_failed=True)
    rerun = results.rerun()
    x, y = rerun["design"].values.T
    assert np.isin(x, results.posterior()["x"]).all()
    np.testing.assert_allclose(rerun["simulated"].sel(observable="difference"), x - y)
    np.testing.assert_allclose(rerun["predicted"], rerun["simulated"], atol=0.02)
    assert "The model at the posterior" in (study.out / "report.html").read_text()
    api.run(study.file, workers=1, quiet=True)
    assert len(study.calls()) - before == 5
    assert len(results.table("design")) == 24
