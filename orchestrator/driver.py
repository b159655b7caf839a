"""`run`: take a campaign from wherever it stands to its report."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from littlebang.deploy.batch_system import sweep
from littlebang.deploy.errors import ClusterError
from littlebang.deploy.profile import MpiProfile, usable_seconds
from littlebang.orchestrator.campaign import Campaign
from littlebang.orchestrator.cluster import Cluster, check_fit, load_profile
from littlebang.orchestrator.errors import translated
from littlebang.orchestrator.forecast import try_model
from littlebang.orchestrator.journal import Journal, repairing
from littlebang.orchestrator.monitor import Monitor, speaker
from littlebang.orchestrator.order import LastStep, Order, freeze_inputs, make_order, refuse_if_submitted
from littlebang.orchestrator.plan import Plan
from littlebang.orchestrator.results import Results
from littlebang.orchestrator.status import JOBS_FOLDER
from littlebang.orchestrator.steps import Steps
from littlebang.orchestrator.store import Store

if TYPE_CHECKING:
    from littlebang.deploy.pool import Pool

_TRIAL_SECONDS = 2
"""A slower model shows its faults with its first task, which is not wasted."""


def open_plan(campaign: Campaign, store: Store, retry_failed: bool) -> Plan:
    """For the holder of the lease: end its predecessor's jobs, and take over what they have saved."""
    with suppress(ClusterError):  # The folder may have moved to a machine without that scheduler.
        sweep(store.folder / JOBS_FOLDER, "worker", wait=False)
    journal = Journal(store, writable=True)
    for ledger in journal.ledgers.values():
        ledger.verify()
    journal.fold_all()
    if retry_failed:
        journal.forgive_failures()
        for group in (f"reruns/{name}" for name in store.children("reruns")):
            if store.attributes(group)["failures"]:
                store.remove(group)
    return Plan(campaign, journal)


def _pass(
    order: Order, store: Store, monitor: Monitor, pool: "Pool | None", deadline: float, retry: bool
) -> None:
    plan = open_plan(order.campaign, store, retry)
    monitor.warn(*plan.design.warnings)
    if len(plan.pending):
        check_fit(order.campaign, order.profile, plan.measured_seconds())
    try:
        with ExitStack() as stack:
            steps = Steps(order, plan, monitor, stack, pool, deadline)
            steps.go()
    except BaseException:
        with suppress(OSError):  # The logs then stay for the next run.
            plan.journal.fold_all()
        raise
    plan.journal.fold_all()
    if order.until in (None, "calibrate"):
        store.remove("checkpoints")
    if order.until is None and (steps.has_worked or not (store.folder / "report.html").exists()):
        store.lease.check_held()
        Results(store.folder).write_report()


def drive(
    order: Order,
    *,
    retry_failed: bool = False,
    quiet: bool = False,
    pool: "Pool | None" = None,
    deadline: float = math.inf,
    begin: Callable[[Monitor], object] = lambda monitor: None,
) -> Results:
    """Carry out an order, on the `pool` if there is one already, until a `deadline` by `time.monotonic`.

    `begin` is called as soon as this is the campaign's one driver.
    """
    store, console = Store(order.folder), speaker(quiet=quiet)
    # The order of a sum must not depend on the number of cores.
    with translated(), store.driving(console.print), Monitor(store, console) as monitor, threadpool_limits(1):
        with translated():  # Here too, so that the monitor records the translated message.
            begin(monitor)
            freeze_inputs(order)
            repairing(store, monitor.warn, lambda: _pass(order, store, monitor, pool, deadline, retry_failed))
        results = Results(store.folder)
        for name in order.campaign.calibrations if order.until in (None, "calibrate") else ():
            results.require_converged(name)
        monitor.status.end(
            *(("stopped", f"Stopped after {order.until}, as asked.") if order.until else ("done",))
        )
    return results


def run(
    file: Path | str,
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    cluster: Cluster = None,
    until: LastStep | None = None,
    retry_failed: bool = False,
    quiet: bool = False,
) -> Results:
    """Run or resume a campaign. Without `until`, end with the report.

    Raises `InputError` before any work for a bad campaign, and `CampaignError` if the run ends early or a
    calibration does not converge. Whatever was finished is kept. Under MPI, all ranks but one exit here.
    """
    profile, pool, deadline = load_profile(cluster, workers), None, math.inf
    with translated(), ExitStack() as stack:
        if isinstance(profile, MpiProfile):
            from littlebang.deploy.mpi import mpi_pool

            deadline = time.monotonic() + usable_seconds(profile.walltime or math.inf)
            pool = stack.enter_context(mpi_pool(profile))
        order = make_order(file, out, profile, until)
        check_fit(order.campaign, profile, None)
        refuse_if_submitted(order.folder)
        # A new folder is made only once the model has passed its trial.
        warnings = [] if Store(order.folder).root.exists() else try_model(order.campaign, _TRIAL_SECONDS)[1]
        return drive(
            order,
            retry_failed=retry_failed,
            quiet=quiet,
            pool=pool,
            deadline=deadline,
            begin=lambda monitor: monitor.warn(*warnings),
        )
