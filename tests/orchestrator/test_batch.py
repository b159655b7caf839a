"""Campaigns on the real SLURM of .ci/testbed, and on PBS through its qsub wrappers."""

import shutil
import subprocess
import sys

import pytest
import xarray as xr

from littlebang.deploy.batch_system import BatchSystem
from littlebang.orchestrator import api

pytestmark = pytest.mark.usefixtures("testbed")
HOSTILE = dict.fromkeys(["slurm", "pbs"], """it's "$(touch pwned)" `touch pwned`; #""")
HOSTILE["slurm"] += " %j\\"  # The qsub wrapper reads these as patterns, in the name of its working folder.
SMALL = {"kind": "slurm", "cores": 2, "memory": "2 GB", "walltime": "10 min", "jobs": 2, "interface": "lo"}


def queue(study):
    system = BatchSystem("slurm", study.out / "jobs")
    return system.running("driver") | system.running("worker")


def count_jobs(study):
    return len(list(study.out.glob("jobs/*-worker-*.log")))


def assert_as_local(study, local, *, cut=0):
    xr.testing.assert_equal(api.Results(study.out).simulations(), local.simulations())
    assert len(study.calls()) <= 1 + local.simulations().sizes["point"] + cut
    study.wait_for(lambda: not queue(study), 30)
    assert not list(study.out.glob("jobs/keys-*"))


@pytest.mark.parametrize(("kind", "cancel"), [("slurm", "scancel"), ("pbs", "qdel")])
def test_a_cancelled_job_is_replaced(study, kind, cancel):
    study.slow_down(1.5)
    local = study.undisturbed("calibrate")
    study.out = study.folder / HOSTILE[kind]
    profile = study.profile(**SMALL | {"kind": kind})
    driver = study.start("run", study.file, "--cluster", profile, "--until", "calibrate", "--out", study.out)
    study.wait_for(lambda: len(study.calls()) > 5 and study.status().slots == 4)
    (keys,) = study.out.glob("jobs/keys-*")
    assert [path.stat().st_mode & 0o777 for path in (keys, *keys.iterdir())] == [0o700, 0o600]
    assert "PRIVATE KEY" not in (study.out / "jobs/worker.sh").read_text()
    subprocess.run([cancel, study.status().jobs[0]["id"]], check=True)
    study.finish(driver)
    assert count_jobs(study) >= 3
    assert_as_local(study, local, cut=2)
    xr.testing.assert_equal(api.Results(study.out).posterior(), local.posterior())
    assert not list(study.folder.rglob("pwned"))


def test_a_campaign_outlasts_several_wall_times_and_no_task_is_cut(study):
    study.slow_down(3)
    local = study.undisturbed()
    profile = study.profile(**SMALL | {"walltime": "30 s", "jobs": 1})
    study.cli("run", study.file, "--cluster", profile, "--until", "simulate")
    assert count_jobs(study) >= 3
    assert_as_local(study, local)


@pytest.mark.parametrize("kind", ["slurm", "pbs"])
def test_submit_chains_its_driver_and_ignores_later_edits(study, kind):
    study.slow_down(4)  # Four slots take 28 s, and a driver may work for 25.
    local = study.undisturbed("calibrate")
    study.out = study.folder / HOSTILE[kind]
    profile = study.profile(**SMALL | {"kind": kind, "driver_walltime": "35 s"})
    assert "Submitted job" in study.cli("submit", study.file, "--cluster", profile, "--out", study.out)
    with pytest.raises(api.CampaignError, match="submitted already"):
        api.submit(study.file, profile, out=study.out)
    for name in ("campaign.toml", "model.py", "data.csv", "cluster.toml"):
        (study.folder / name).write_text("?")
    study.wait_for(lambda: study.status().state in ("done", "failed"), 300)
    log = (study.out / "jobs/driver.log").read_text()
    assert (study.status().state, "Traceback" in log) == ("done", False), log
    assert log.count("The job starts") >= 2
    assert_as_local(study, local, cut=4)
    xr.testing.assert_equal(api.Results(study.out).posterior(), local.posterior())
    assert (study.out / "report.html").exists()
    assert not list(study.folder.rglob("pwned"))


def test_a_killed_driver_job_has_a_successor_and_cancel_leaves_no_job(study):
    study.slow_down(5)
    first = api.submit(study.file, study.profile(**SMALL)).job
    study.wait_for(lambda: study.status().slots == 4)
    before = set(queue(study))
    assert len(before) == 4
    subprocess.run(["scancel", "--full", "--signal=KILL", first], check=True)
    study.wait_for(lambda: len(before & set(queue(study))) == 1 and len(queue(study)) == 4)
    assert "Jobs cancelled: 4" in study.cli("cancel", study.out)
    assert (queue(study), study.status().state, list(study.out.glob("jobs/keys-*"))) == ({}, "cancelled", [])


def test_a_requeued_driver_job_keeps_one_successor(study):
    study.slow_down(5)
    system = BatchSystem("slurm", study.out / "jobs")
    first = api.submit(study.file, study.profile(**SMALL)).job
    study.wait_for(lambda: study.status().slots)
    before = set(system.running("driver"))
    subprocess.run(["scontrol", "requeue", first], check=True)
    study.wait_for(lambda: system.running("driver").get(first) is False)
    subprocess.run(["scontrol", "update", f"jobid={first}", "starttime=now"], check=True)
    study.wait_for(lambda: (jobs := set(system.running("driver"))) != before and len(jobs) == 2)
    study.wait_for(lambda: study.status().slots)
    api.cancel(study.out)


def test_cancel_finds_the_jobs_of_a_moved_folder_but_not_those_of_an_original(study, monkeypatch):
    monkeypatch.setenv("SBATCH_JOB_NAME", "mine")
    monkeypatch.setenv("SQUEUE_STATES", "all")
    api.submit(study.file, study.profile(**SMALL, directives=["--begin=now+1hour"]))
    with pytest.raises(api.CampaignError, match="submitted already"):
        study.simulate()
    assert api.cancel(shutil.copytree(study.out, study.folder / "copy")) == 0
    assert api.cancel(study.out.rename(study.folder / "moved")) == 1


def test_a_submission_that_times_out_is_tried_again_and_leaves_no_job(study, monkeypatch):
    sbatch = study.folder / "sbatch"
    sbatch.write_text(
        f"""#!/bin/sh
        [ -e "$0.failed" ] && exec {shutil.which("sbatch")} "$@"
        touch "$0.failed"
        {shutil.which("sbatch")} --begin=now+1hour "$@" > /dev/null
        echo "Socket timed out on send/recv operation" >&2
        exit 1
        """
    )
    sbatch.chmod(0o755)
    monkeypatch.setenv("PATH", str(study.folder), prepend=":")
    output = study.cli("run", study.file, "--cluster", study.profile(**SMALL), "--until", "simulate")
    assert "Warning: sbatch says: Socket timed out" in output
    study.wait_for(lambda: not queue(study), 30)


def test_jobs_whose_set_up_takes_all_their_time_stop_the_run(study):
    profile = study.profile(**SMALL | {"jobs": 5}, setup=["SECONDS=590"])
    assert "had used up its time" in study.cli("run", study.file, "--cluster", profile, expect=1)


def test_a_resumed_driver_ends_the_jobs_and_keys_of_a_dead_one(study):
    profile = study.profile(**SMALL, directives=["--begin=now+1hour"])
    driver = study.start("run", study.file, "--cluster", profile)
    study.wait_for(lambda: len(study.status().jobs) == 2)
    driver.kill()
    driver.communicate()
    assert len(queue(study)) == 2
    study.simulate()
    assert (queue(study), list(study.out.glob("jobs/keys-*"))) == ({}, [])


def test_jobs_are_released_when_work_runs_out(study):
    study.edit("points = 24\nvalidation = 4", "points = 8")
    wait = "while x > 0.875 and not (HERE / 'go').exists(): time.sleep(0.1)"
    study.edit("# MORE", f"time.sleep(3 * (x != 0.5))\n    {wait}", "model.py")
    driver = study.start("run", study.file, "--cluster", study.profile(**SMALL), "--until", "simulate")
    study.wait_for(lambda: study.status().slots == 4)
    study.wait_for(lambda: len(queue(study)) == 1)
    (study.folder / "go").touch()
    study.finish(driver)
    assert len(study.calls()) == 9


def test_jobs_that_cannot_start_stop_the_run_with_their_log(study):
    profile = study.profile(**SMALL, setup=["module load python/9"])
    output = study.cli("run", study.file, "--cluster", profile, expect=1)
    assert "5 jobs in a row failed to start" in output
    assert "module: command not found" in output
    api.submit(study.file, profile)
    study.wait_for(lambda: study.status().state == "failed")
    assert "module: command not found" in study.status().message
    study.wait_for(lambda: not queue(study))


@pytest.mark.parametrize("command", ["run", "submit", "check"])
def test_a_rejected_job_shows_the_schedulers_message(study, command):
    profile = study.profile(**SMALL, queue="nowhere")
    assert "invalid partition specified: nowhere" in study.cli(
        command, study.file, "--cluster", profile, expect=2
    )


def test_the_probe_says_whether_a_worker_connects_and_why_not(study):
    assert "A worker with 2 slots connected" in study.cli(
        "check", study.file, "--cluster", study.profile(**SMALL)
    )
    assert not (study.out / "probe").exists()
    # A network of its own cuts the worker off, as a firewall would.
    cut_off = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$0" "$@"', sys.executable]
    output = study.cli("check", study.file, "--cluster", study.profile(**SMALL, python=cut_off), expect=1)
    assert "Cannot connect to the scheduler at tls://127.0.0.1" in output
