"""Cluster profiles: reading one, and whether a campaign can run with it."""

import math
import os
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING

from littlebang.deploy.profile import (
    PROFILES,
    BatchProfile,
    DaskProfile,
    LocalProfile,
    MpiProfile,
    Profile,
    usable_seconds,
)
from littlebang.orchestrator.campaign import Campaign, parse_toml, validate_file
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.jobs import bench_for
from littlebang.orchestrator.status import PROBE_FOLDER
from littlebang.runners.settings import known_kind
from littlebang.runners.tables import read_text

if TYPE_CHECKING:
    from littlebang.deploy.pool import Pool
    from littlebang.orchestrator.roster import Roster

Cluster = Path | str | Profile | None
"""A profile, its file, or the name of a kind that needs no settings."""
_WAIT_SECONDS = 60


def _under_mpiexec() -> bool:
    return any(os.environ.get(name, "1") != "1" for name in ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE"))


def _read_profile(path: Path) -> Profile:
    document = parse_toml(path, read_text(path))
    kind = document["kind"] = known_kind(
        str(document.get("kind", "")).lower() or None, PROFILES, f"{path}: kind"
    )
    profile: Profile = validate_file(PROFILES[kind], document, path)  # type: ignore[arg-type]
    if not isinstance(profile, DaskProfile):
        return profile
    files = {
        key: path.parent / os.path.expanduser(getattr(profile, key))
        for key in ("tls_ca", "tls_cert", "tls_key")
    }
    for key, file in files.items():
        if not file.is_file():
            raise InputError(f"{path}: {key}: there is no file {file}.")
    return profile.model_copy(update={key: str(file.absolute()) for key, file in files.items()})


def load_profile(cluster: Cluster, workers: int | None = None) -> Profile:
    """By default this machine, or the ranks of the `mpiexec` that started this process."""
    if cluster is None:
        cluster = "mpi" if _under_mpiexec() else "local"
    if cluster in ("local", "mpi") and not Path(str(cluster)).is_file():
        cluster = PROFILES[str(cluster)].model_validate({"kind": cluster})
    profile = _read_profile(Path(cluster)) if isinstance(cluster, Path | str) else cluster
    if workers is None:
        return profile
    if not isinstance(profile, LocalProfile):
        raise InputError(
            f"workers: this is for a run on one machine, but the cluster is of kind {profile.kind}."
        )
    if not 1 <= workers <= 4096:
        raise InputError(f"workers: should be from 1 to 4096, but is {workers}.")
    return profile.model_copy(update={"cores": workers})


def check_fit(
    campaign: Campaign, profile: Profile, measured: float | None, *, submitted: bool = False
) -> None:
    """Raise `InputError` if a task fits in no job. `measured` is the seconds that tasks have taken so far."""
    limits, memory = campaign.settings.tasks, getattr(profile, "memory", None)
    if limits.memory_limit and memory and limits.memory_limit > memory:
        raise InputError(
            f"{campaign.path}: tasks.memory_limit: {limits.memory_limit / 1e9:.3g} GB fits in no job. "
            f"The profile's memory is {memory / 1e9:.3g} GB."
        )
    walltimes = {
        key: getattr(profile, key, None) or math.inf
        for key in ("walltime", "driver_walltime")[: 1 + submitted]
    }
    key = min(walltimes, key=walltimes.__getitem__)
    estimate = max((task.cpu_seconds or 0 for task in campaign.model.tasks(campaign.middle)), default=0)
    needs = {
        "tasks.time_limit: a task may take": limits.time_limit,
        "model: a task takes about": measured or estimate,
    }
    for words, seconds in needs.items():
        if seconds and seconds > usable_seconds(walltimes[key]):
            raise InputError(
                f"{campaign.path}: {words} {seconds:.0f} s, which fits in no job. The profile's {key} leaves "
                f"{usable_seconds(walltimes[key]):.0f} s for work."
            )


def new_roster(campaign: Campaign, pool: "Pool", logs: Path) -> "Roster":
    """A pool's workers, which are to log this campaign's results in a folder within DIR/logs."""
    from littlebang.orchestrator.crew import Brief
    from littlebang.orchestrator.roster import Roster

    modules = [bench_for.__module__, type(campaign.model).__module__]
    return Roster(
        pool, Brief(logs, bench_for(campaign, logs.parents[1]), modules, campaign.settings.tasks, pool.memory)
    )


def probe_cluster(campaign: Campaign, profile: Profile, folder: Path) -> str:
    """Get one worker ready for the campaign, and say what it is, or raise an error that says why not."""
    from littlebang.deploy.launch import launch

    if isinstance(profile, MpiProfile):
        return "The profile is valid. MPI is tried when `run` starts under mpiexec."
    scratch, began = folder.absolute() / PROBE_FOLDER, time.monotonic()
    (scratch / "logs" / "probe").mkdir(parents=True, exist_ok=True)
    with launch(profile, scratch, failed_starts=1) as pool:
        roster = new_roster(campaign, pool, scratch / "logs" / "probe")
        while not (joined := [member.facts for member in roster.members.values() if member.facts.slots]):
            if not isinstance(profile, BatchProfile) and time.monotonic() - began > _WAIT_SECONDS:
                raise CampaignError(f"The scheduler has had no worker for {_WAIT_SECONDS} s.")
            pool.tend(1)
            roster.call_roll()
            list(roster.collect(0.2))
        roster.close()
    shutil.rmtree(scratch, ignore_errors=True)
    return (
        f"A worker with {joined[0].slots} slots connected from {joined[0].host} after "
        f"{time.monotonic() - began:.0f} s. It sees the folder of the results."
    )
