"""Profiles, job scripts, MPI, somebody's own scheduler, and the dashboard."""

import os
import signal
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest
import xarray as xr
from distributed import Client, LocalCluster, Security

from littlebang.orchestrator import api
from littlebang.orchestrator.cluster import load_profile

BATCH = {"kind": "slurm", "cores": 4, "memory": "8 GB", "walltime": "1:00:00"}
HOSTILE = 'it\'s "$(touch pwned)" <img src=x onerror=alert(1)><script>alert(2)</script>'
MPIEXEC = [Path(sys.executable).with_name("mpiexec"), "-launcher", "fork", "-n"]


@pytest.mark.parametrize("file", sorted((files("littlebang.examples") / "clusters").glob("*.toml")))
def test_shipped_profiles_are_valid_also_with_their_optional_lines(file, tmp_path):
    lines = file.read_text().splitlines()
    full = tmp_path / file.name
    full.write_text(
        "\n".join(line[1:] if line[:1] == "#" and line[1:2].isalpha() else line for line in lines)
    )
    for name in ("ca.pem", "client.pem", "client.key"):
        (tmp_path / name).touch()
    assert load_profile(full).kind == file.stem


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "slrum"}, "kind: 'slrum' is unknown. Did you mean 'slurm'"),
        ({"wall_time": "1 h"}, "wall_time: unknown key. Did you mean 'walltime'"),
        ({"walltime": "1:30"}, "walltime: '1:30' is not a length of time"),
        ({"memory": 4000}, "memory: 4000 needs a unit"),
        ({"queue": "a\nreboot"}, "queue: .* may hold only"),
        ({"directives": ["--qos=a\nreboot"]}, "directives: .* is not one line"),
        ({"directives": ["#SBATCH -J mine"]}, "directives: remove '-J mine'"),
    ],
)
def test_bad_profiles_are_refused(study, settings, message):
    with pytest.raises(api.InputError, match=rf"cluster\.toml: {message}"):
        load_profile(study.profile(**BATCH | settings))


@pytest.mark.parametrize("limit", ['time_limit = "2 h"', 'memory_limit = "9 GB"'])
def test_a_task_that_fits_in_no_job_is_refused_up_front(study, limit):
    study.add(f"[tasks]\n{limit}")
    with pytest.raises(api.InputError, match="fits in no job"):
        api.run(study.file, cluster=study.profile(**BATCH))
    assert not study.out.exists()


def test_so_is_one_that_the_model_expects_to_be_too_long(pieces):
    with pytest.raises(api.InputError, match="takes about 36 s, which fits in no job"):
        api.submit(pieces.file, pieces.profile(**BATCH, driver_walltime="40 s"), dry_run=True)


def test_a_dry_run_prints_the_scripts_and_writes_nothing(study):
    more = {
        "account": "phy-1",
        "directives": ["--qos=long"],
        "skip_directives": ["--mem"],
        "setup": ["module load x"],
    }
    output = study.cli("submit", study.file, "--cluster", study.profile(**BATCH, **more), "--dry-run")
    for line in ("#SBATCH -A phy-1", "#SBATCH --qos=long", "#SBATCH -t 01:00:00", "module load x"):
        assert output.splitlines().count(line) == 2
    assert "#SBATCH --cpus-per-task=4" in output
    assert "--mem" not in output
    assert not study.out.exists()


@pytest.mark.parametrize("kind", ["slurm", "pbs"])
def test_a_hostile_name_stays_text_in_job_scripts(study, kind):
    out = study.folder / f"{HOSTILE.replace('/', '')}\n`touch pwned`"
    script = api.submit(
        study.file, study.profile(**BATCH | {"kind": kind}), out=out, dry_run=True
    ).driver_script
    (out / "jobs").mkdir(parents=True)
    subprocess.run(["bash", "-c", script], cwd=study.folder, check=False)
    assert "order.pickle" in (out / "jobs/driver.log").read_text()
    assert not [*study.folder.rglob("pwned"), *Path().glob("pwned")]


@pytest.fixture
def loopback_mpi(monkeypatch):
    for name in ("HYDRA_IFACE", "UCX_NET_DEVICES", "FI_TCP_IFACE"):
        monkeypatch.setenv(name, "lo")


@pytest.mark.usefixtures("loopback_mpi")
def test_mpi_gives_the_local_results_and_the_right_exit_status(study):
    local = study.undisturbed("calibrate")
    output = study.cli("run", study.file, "--until", "calibrate", before=[*MPIEXEC, "4"])
    assert output.count("Posterior all") == 1
    xr.testing.assert_equal(api.Results(study.out).simulations(), local.simulations())
    xr.testing.assert_equal(api.Results(study.out).posterior(), local.posterior())

    study.edit("# MORE", "os.abort()", "model.py")
    assert "Too many failures" in study.cli(
        "run", study.file, "--cluster", "mpi", before=[*MPIEXEC, "4"], expect=1
    )
    assert study.cli("run", "absent.toml", before=[*MPIEXEC, "4"], expect=2).count("no such file") == 1
    assert "at least 3 ranks" in study.cli("run", study.file, before=[*MPIEXEC, "2"], expect=2)


@pytest.mark.usefixtures("loopback_mpi")
def test_ctrl_c_ends_all_ranks_in_good_order(study):
    study.slow_down(1)
    mpiexec = study.start("run", study.file, before=[*MPIEXEC, "3"])
    study.wait_for(lambda: len(study.calls()) > 2)
    mpiexec.send_signal(signal.SIGINT)
    assert "Error" not in study.finish(mpiexec, expect=130)
    assert study.status().state == "interrupted"


@pytest.mark.usefixtures("loopback_mpi", "testbed")
def test_mpi_inside_an_allocation_of_two_nodes(study):
    local = study.undisturbed()
    profile = study.profile(kind="mpi", interface="lo", cores=2)
    allocation = ["salloc", "--quiet", "-N", "2", "-n", "4", MPIEXEC[0]]
    study.cli("run", study.file, "--cluster", profile, "--until", "simulate", before=allocation)
    xr.testing.assert_equal(api.Results(study.out).simulations(), local.simulations())


def test_somebodys_own_scheduler_serves_and_lives_on(study):
    local, security = study.undisturbed(), Security.temporary()
    (study.folder / "cert.pem").write_text(security.tls_client_cert)
    (study.folder / "key.pem").write_text(security.tls_client_key)
    tls = {"tls_ca": "cert.pem", "tls_cert": "cert.pem", "tls_key": "key.pem"}
    network = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=2, protocol="tls://", security=security, **network
        ) as cluster,
        Client(cluster, security=security, set_as_default=False) as client,
    ):
        profile = study.profile(kind="dask", address=cluster.scheduler_address, **tls)
        study.cli("run", study.file, "--cluster", profile, "--until", "simulate")
        assert client.submit(lambda: len(__import__("psutil").Process().children())).result() == 0
    xr.testing.assert_equal(api.Results(study.out).simulations(), local.simulations())
    with pytest.raises(api.InputError, match="address: should start with tls://"):
        load_profile(study.profile(kind="dask", address="tcp://127.0.0.1:1", **tls))


def test_the_dashboard_shows_the_campaign_and_names_as_text(study, browser):
    study.out = study.folder / HOSTILE.replace("/", "")
    study.edit("# MORE", f"assert x > 0.25, {HOSTILE!r}\n    time.sleep(x != 0.5)", "model.py")
    study.edit("points = 24", "points = 200")
    driver = study.start("run", study.file, "--out", study.out, "--workers", 2)
    study.wait_for(lambda: study.status().failures and study.status().steps["simulate"].seconds_left)
    study.wait_for(lambda: any(job["state"] == "working" for job in study.status().jobs))
    status = study.status()
    assert status.tunnel.startswith("ssh -N -L ")
    assert {status.dashboard, status.tunnel} <= {
        line.partition(": ")[2] for line in study.cli("status", study.out).splitlines()
    }
    page, alerts = browser.new_page(), []
    page.on("dialog", alerts.append)
    page.goto(status.dashboard)
    assert page.inner_text("h1") == str(study.out)
    assert HOSTILE in page.inner_text("#failures")
    assert page.locator("img, script").count() == 0
    assert "/204" in page.inner_text("#progress")
    assert "left" in page.inner_text("#progress")
    assert "working" in page.inner_text("#jobs")
    assert "CPU hours" in page.inner_text("#figures")
    page.goto(status.dashboard.replace("campaign", "info/main/workers.html"))
    page.click("table a")
    assert "simulate" in page.content()
    page.goto(status.dashboard.replace("campaign", "status"))
    assert page.locator('a[href$="campaign"]').count() == 1
    assert not alerts
    os.killpg(driver.pid, signal.SIGINT)
    assert status.tunnel in study.finish(driver, expect=130)
