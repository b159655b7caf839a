"""One driver at a time."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import xarray as xr

from littlebang.orchestrator import api
from littlebang.orchestrator.lease import SILENT_SECONDS, Lease, is_held
from littlebang.orchestrator.store import Store

ELSEWHERE = ["unshare", "--uts", "sh", "-c", 'hostname elsewhere && exec "$0" "$@"']


def age(folder, seconds):
    (holder,) = folder.glob("driver/[0-9]*/holder.json")
    os.utime(holder, (holder.stat().st_mtime - seconds,) * 2)


def test_of_many_rivals_one_gets_the_lease(tmp_path):
    with ThreadPoolExecutor(8) as threads:
        attempts = [threads.submit(Lease, tmp_path) for _ in range(8)]
    (winner,) = [attempt.result() for attempt in attempts if not attempt.exception()]
    assert all("Another run is working" in str(each.exception()) for each in attempts if each.exception())
    assert is_held(tmp_path)
    winner.release()
    assert not is_held(tmp_path)


def test_a_driver_that_has_lost_its_lease_can_change_nothing(tmp_path):
    stalled, successor = Store(tmp_path), Store(tmp_path)
    with pytest.raises(api.CampaignError, match="has taken over"), stalled.driving():
        stalled.save("result", "key", xr.Dataset())
        stalled.rewrite_group("status", {"by": "stalled"})
        age(tmp_path, SILENT_SECONDS)
        with successor.driving():
            before = {path: path.stat().st_mtime_ns for path in stalled.root.rglob("*")}
            for change in (
                lambda: stalled.save("other", "key", xr.Dataset()),
                lambda: stalled.select("result", None),
                lambda: stalled.remove("result"),
                lambda: stalled.set_aside("result"),
                lambda: stalled.rewrite_group("status", {}),
            ):
                with pytest.raises(FileNotFoundError):
                    change()
            assert {path: path.stat().st_mtime_ns for path in stalled.root.rglob("*")} == before
        # It stays shut out when the next lease has the same number as its own.
        with successor.driving():
            stalled.save("other", "key", xr.Dataset())


def test_a_stalled_run_that_wakes_up_stops_without_a_trace(study):
    study.slow_down(0.2)
    stalled = study.start("run", study.file, "--workers", 1, "--until", "simulate")
    study.wait_for(lambda: len(study.calls()) > 4)
    assert "Another run is working" in study.cli("run", study.file, expect=1)
    stalled.send_signal(signal.SIGSTOP)
    age(study.out, SILENT_SECONDS)
    assert study.status().state == "killed"
    assert study.simulate(workers=8)["usable"].all()
    before = {path: path.stat().st_mtime_ns for path in (study.out / "store.zarr").rglob("*")}
    stalled.send_signal(signal.SIGCONT)
    assert "has taken over" in study.finish(stalled, expect=1)
    assert {path: path.stat().st_mtime_ns for path in (study.out / "store.zarr").rglob("*")} == before


def test_the_lock_holds_across_hosts_and_outlives_no_driver_for_long(study, testbed):
    study.slow_down(1)
    remote = study.start("run", study.file, "--workers", 1, before=ELSEWHERE)
    study.wait_for(lambda: len(study.calls()) > 2)
    assert "on elsewhere" in study.cli("run", study.file, expect=1)
    remote.kill()
    remote.communicate()
    age(study.out, SILENT_SECONDS - 8)
    (study.folder / "quick").touch()
    assert "is silent" in study.cli("run", study.file, "--until", "simulate")
