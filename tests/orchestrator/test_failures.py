"""Models that fail, stores that are damaged, and disks that fill."""

import json
import shlex
import shutil
from collections import Counter

import numpy as np
import pytest
import xarray as xr

from littlebang.orchestrator import api


def test_a_point_with_one_failed_task_stays_out_of_training(pieces):
    pieces.edit("events = 3", "events = 3\nfragile = true")
    results = api.run(pieces.file, workers=1, until="emulate", quiet=True)
    runs = results.simulations()
    broken = runs["design"].sel(parameter="x").values > 0.75
    np.testing.assert_array_equal(runs["usable"], ~broken)
    assert np.isnan(runs["outputs"][broken]).all()
    assert len(results.emulator().predictor_.design) == 18
    status = api.status(pieces.out)
    assert Counter((f.task, f.cause) for f in status.failures) == {("event 1", "the fluid left the grid"): 7}
    assert status.warnings[0].startswith("6 of 24 training points and 1 of 4 validation points failed")

    pieces.edit("validation = 4", "validation = 4\nmax_failed = 0.2")
    with pytest.raises(api.CampaignError, match="Too many failures"):
        pieces.simulate()
    assert (api.status(pieces.out).state, len(pieces.calls())) == ("failed", 84 + 2 * 7)


def test_each_kind_of_failure_costs_only_its_point_and_can_be_repeated(study):
    faults = """
    kind = int(8 * x) if (HERE / "broken").exists() and x != 0.5 else None
    if kind == 0: print("reading the licence"); raise OSError("no licence")
    if kind == 1: import ctypes; ctypes.string_at(0)
    if kind == 2: time.sleep(1000)
    if kind == 3: hoard = b"x" * 10**9; time.sleep(1000)
    if kind == 4: y = float("nan")
    if kind == 5: os._exit(3)
    if kind == 6 and not (HERE / "once").exists(): (HERE / "once").touch(); raise OSError("only once")
    """
    study.edit("# MORE", faults, "model.py")
    study.edit("points = 24\nvalidation = 4", "points = 8\nmax_failed = 1")
    study.add('[tasks]\ntime_limit = "3 s"\nmemory_limit = "400 MB"\nretries = 1')
    (study.folder / "broken").touch()
    assert "6 of 8 training points" in study.cli("run", study.file, "--workers", 2, "--until", "simulate")
    shown = json.loads(study.cli("status", study.out, "--json"))
    failures = {int(8 * failure["parameters"]["x"]): failure for failure in shown["failures"]}
    causes = [
        "OSError: no licence",
        "SIGSEGV",
        "tasks.time_limit",
        "tasks.memory_limit",
        "No value for sum",
        "status 3",
    ]
    assert shown["failure_count"] == len(failures) == 6
    for kind, cause in enumerate(causes):
        assert cause in failures[kind]["cause"]
    assert shown["cpu_hours"] * 3600 > 2 * 3  # Both attempts at the hanging task count.
    assert "reading the licence" in failures[0]["log"]
    assert all('model.py", line' in failures[kind]["log"] for kind in (0, 1, 2))
    assert failures[0]["command"] in study.cli("status", study.out)
    assert "no licence" in study.cli(*shlex.split(failures[0]["command"])[1:], expect=1)

    (study.folder / "broken").unlink()
    before = len(study.calls())
    assert study.simulate()["usable"].sum() == 2
    assert study.simulate(retry_failed=True)["usable"].sum() == 7
    assert len(study.calls()) == before + 5


def test_an_interrupted_task_pays_no_penalty(study):
    study.add("[tasks]\nretries = 0")
    kills = "if 3 < len((HERE / 'calls').read_text().splitlines()) < 10: os.kill(os.getpid(), signal.SIGKILL)"
    study.edit("# MORE", kills, "model.py")
    assert study.simulate()["usable"].all()
    assert max(Counter(study.calls()).values()) == 7


def test_a_model_that_always_fails_stops_the_campaign_early(study):
    study.edit("points = 24", "points = 5000")
    study.edit("# MORE", "time.sleep(0.02); assert x == 0.5", "model.py")
    with pytest.raises(api.CampaignError, match="Too many failures"):
        study.simulate(workers=2)
    assert len(set(study.calls())) < 50


def test_a_slow_model_that_lacks_an_observable_is_refused_with_its_first_task(study):
    study.edit("# MORE", "time.sleep(100 * (x == 0.5))", "model.py")
    study.edit("sum,", "summ,", "data.csv")
    with pytest.raises(api.InputError, match="line 2: f gives no observable 'summ'"):
        study.simulate()


def test_damage_anywhere_is_found_and_computed_again(study):
    first = api.run(study.file, until="calibrate", quiet=True)
    runs, posterior = first.simulations(), first.posterior()
    root = study.out / "store.zarr"
    for name in (
        "tasks/000001/records/c.0",
        "calibrations/all/posterior/x/c.0.0",
        "designs/000001/training/c.0.0",
    ):
        (root / name).unlink()
    for name in (
        "points/000001/index/c.0.0",
        "simulations/outputs/c.0.0",
        "emulator/zarr.json",
        "status/zarr.json",
    ):
        (root / name).write_bytes(b"\0" * 50)
    with pytest.raises(api.CampaignError, match="simulations is damaged"):
        api.export(study.out, "outputs")
    second = api.run(study.file, until="calibrate", quiet=True)
    xr.testing.assert_equal(second.simulations(), runs)
    xr.testing.assert_equal(second.posterior(), posterior)
    assert len(study.calls()) == 1 + 2 * 28
    assert len(list((study.out / "damaged").iterdir())) == 5  # The old outputs went to the archive.


def test_a_deleted_block_is_computed_again(study):
    runs = study.simulate()
    shutil.rmtree(study.out / "store.zarr/tasks/000001")
    assert api.check(study.file).tasks_to_run == 28
    xr.testing.assert_equal(study.simulate(), runs)
    assert (len(study.calls()), api.check(study.file).tasks_to_run) == (2 + 2 * 28, 0)  # With two trials.


def test_a_store_of_a_newer_version_is_refused_untouched(study):
    study.simulate()
    metadata = study.out / "store.zarr/zarr.json"
    metadata.write_text(metadata.read_text().replace('"littlebang_format": 1', '"littlebang_format": 2'))
    before = {path: path.stat().st_mtime_ns for path in study.out.rglob("*")}
    for command in (["run", study.file], ["check", study.file], ["status", study.out], ["cancel", study.out]):
        assert "Upgrade littlebang" in study.cli(*command, expect=2)
    assert {path: path.stat().st_mtime_ns for path in study.out.rglob("*")} == before


def test_a_full_disk_stops_the_run_and_loses_nothing(study, testbed):
    study.slow_down(0.1)
    study.edit('"product": x * y', '**{f"padding {n}": n for n in range(300)}', "model.py")
    undisturbed = study.undisturbed().simulations()
    study.out = testbed / "full"
    driver = study.start("run", study.file, "--workers", 1, "--until", "simulate", "--out", study.out)
    study.wait_for(lambda: len(study.calls()) > 8)
    filler = testbed / "filler"
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(shutil.disk_usage(testbed).total))
    assert "quota is full" in study.finish(driver, expect=1)
    status = study.status()
    assert (status.state, status.failure_count, "quota is full" in status.message) == ("failed", 0, True)
    filler.unlink()
    xr.testing.assert_equal(study.simulate(out=study.out), undisturbed)
    # One task could not be saved, and its slot had begun the next.
    assert len(study.calls()) <= 29 + 2
