"""`check`: what is left of a campaign, and whether it can work at all."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from littlebang.orchestrator import blocks, inference, jobs, journal, records
from littlebang.orchestrator.campaign import Campaign, load_campaign, located
from littlebang.orchestrator.cluster import Cluster, check_fit, load_profile, probe_cluster
from littlebang.orchestrator.errors import InputError, describe_point, translated
from littlebang.orchestrator.plan import Plan
from littlebang.orchestrator.store import Store

PATIENT_SECONDS = 60


def try_model(campaign: Campaign, patience: float) -> tuple[float | None, list[str]]:
    """Try a model whose observables only a run can tell, in a child process, for so many seconds.

    Returns the seconds per task, if it ended, and warnings. Raises `InputError` if it lacks an observable.
    """
    from littlebang.deploy.slots import SlotLost, Slots

    task, own = next(iter(campaign.model.tasks(campaign.middle)), None), campaign.settings.tasks
    if task is None or task.cpu_seconds is not None:
        return None, []
    job = jobs.Job("tasks", task.key, task.label, -1, campaign.middle, task)
    limits = own.model_copy(update={"time_limit": min(patience, own.time_limit or math.inf)})
    slots = Slots(jobs.bench_for(campaign, Path()), preload=[], limits=limits)
    try:
        (message,) = slots.run(jobs.request([job], 0))
    except SlotLost as lost:
        if lost.overdue and patience < (own.time_limit or math.inf):
            return None, []
        cause = str(lost)
    else:
        if isinstance(answer := jobs.read_answer(message), bytes):
            return records.read_header(answer)["wall_seconds"], []
        cause = answer.cause if isinstance(answer, jobs.Setback) else str(answer)
        if isinstance(answer, jobs.Setback) and answer.refused:
            with located(campaign.path):
                raise InputError(cause)
    finally:
        slots.close()
    return None, [f"The model fails at {describe_point(campaign.middle)}: {cause}"]


@dataclass
class Forecast:
    """What is left of a campaign. Costs are rough; disk and files are those still to be added."""

    folder: Path
    points: int
    tasks: int
    tasks_to_run: int = 0
    tasks_failed: int = 0
    tasks_to_repeat: int = 0
    """Those of `tasks_to_run` that have run before, but kept too little for today's observables."""
    cpu_hours: float | None = 0.0
    disk_bytes: int = 0
    files: int = 0
    cluster: str = ""
    """What the probe of a cluster found."""
    warnings: list[str] = field(default_factory=list)


def _forecast(plan: Plan) -> Forecast:
    campaign, ledger = plan.campaign, plan.journal.tasks
    found = Forecast(ledger.store.folder, len(plan.points), plan.task_count, warnings=plan.design.warnings)
    seen, estimated = set(), 0.0
    for point in plan.pending.tolist():
        for job, entry in plan.survey(point):
            found.tasks_failed += bool(entry and entry.failed)
            if job.task and not entry and (job.key, job.needs) not in seen:
                if not job.point_key:
                    seen.add((job.key, job.needs))
                found.tasks_to_run += 1
                found.tasks_to_repeat += ledger.find(job.key) is not None
                found.disk_bytes += job.task.summary_bytes + 300 + 30 * len(campaign.parameters)
                estimated += job.task.cpu_seconds or math.nan
    if found.tasks_to_run:
        each = plan.measured_seconds()
        if each is None:
            each, warnings = try_model(campaign, PATIENT_SECONDS)
            found.warnings += warnings
        seconds = estimated if each is None else each * found.tasks_to_run
        found.cpu_hours = None if math.isnan(seconds) else seconds / 3600
        count = math.ceil(
            max(found.disk_bytes / journal.BLOCK_BYTES, found.tasks_to_run / journal.BLOCK_RECORDS)
        )
        found.files = 10 * count + found.disk_bytes // blocks.CHUNK_BYTES
        # The results: two files per array, and some 20,000 draws per posterior.
        found.files += 80 + len(campaign.calibrations) * (2 * len(campaign.parameters) + 50)
        found.disk_bytes += len(plan.points) * (
            300 + 32 * len(campaign.names) + 46 * len(campaign.parameters)
        )
        found.disk_bytes += len(campaign.calibrations) * (160_000 * len(campaign.parameters) + 500_000)
    return found


def check(file: Path | str, *, out: Path | str | None = None, cluster: Cluster = None) -> Forecast:
    """Validate a campaign, and estimate the work that `run` would do. With `cluster`, send it a probe job."""
    campaign = load_campaign(file)
    held = journal.Journal(Store(out or campaign.default_folder))
    held.read_all()
    plan = Plan(campaign, held)
    found = _forecast(plan)
    if runs := campaign.training_set:
        found.points, found.warnings = int(runs.usable.sum()), list(runs.warnings)
    try:
        inference.check_size(campaign)
    except InputError as error:
        found.warnings.append(str(error))
    if (budget := campaign.settings.max_cpu_hours) and (found.cpu_hours or 0) + held.hours > budget:
        found.warnings.append(f"The campaign will probably stop at max_cpu_hours = {budget:g}.")
    if cluster is not None:
        profile = load_profile(cluster)
        check_fit(campaign, profile, plan.measured_seconds())
        with translated():
            found.cluster = probe_cluster(campaign, profile, found.folder)
    return found
