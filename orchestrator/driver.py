"""`run`: take a campaign from wherever it stands to its report."""

import getpass
import math
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from threadpoolctl import threadpool_limits

from littlebang.deploy.batch_system import sweep
from littlebang.deploy.errors import ClusterError
from littlebang.deploy.profile import MpiProfile, Profile, usable_seconds
from littlebang.orchestrator import inference
from littlebang.orchestrator.campaign import Campaign, load_campaign, located
from littlebang.orchestrator.checkpoints import Checkpoints
from littlebang.orchestrator.cluster import Cluster, check_fit, load_profile, new_roster
from littlebang.orchestrator.designs import save_design
from littlebang.orchestrator.errors import Halted, InputError, translated
from littlebang.orchestrator.forecast import try_model
from littlebang.orchestrator.journal import Journal, log_folder, repairing
from littlebang.orchestrator.monitor import Monitor, speaker
from littlebang.orchestrator.outcomes import gather, simulations_key
from littlebang.orchestrator.plan import Plan
from littlebang.orchestrator.results import Results
from littlebang.orchestrator.simulation import Reductions, Tasks
from littlebang.orchestrator.status import JOBS_FOLDER, Step
from littlebang.orchestrator.store import Store
from littlebang.orchestrator.work import Work

if TYPE_CHECKING:
    import xarray as xr

    from littlebang.deploy.pool import Pool
    from littlebang.orchestrator.dispatch import Dispatcher

Stage = Literal["simulate", "emulate", "calibrate"]
_LIBRARIES = ("littlebang", "numpy", "scipy", "numba", "emcee", "scikit-learn", "distributed", "zarr")
_TRIAL_SECONDS = 2
"""A slower model shows its faults with its first task, which is not wasted."""


@dataclass(frozen=True)
class Order:
    """All that a driver is asked to do."""

    campaign: Campaign
    folder: Path
    profile: Profile
    until: Stage | None


def make_order(file: Path | str, out: Path | str | None, profile: Profile, until: Stage | None) -> Order:
    """Read the campaign, and refuse what cannot work."""
    if until is not None and until not in get_args(Stage):
        raise InputError(f"until: {until!r} is unknown. Choose from: {', '.join(get_args(Stage))}.")
    campaign = load_campaign(file)
    if until != "simulate":
        inference.check_size(campaign)
    return Order(campaign, Path(out or campaign.default_folder), profile, until)


def freeze_inputs(order: Order) -> None:
    """From here on, no edit of the user's files reaches the order. Doing it again changes nothing."""
    with located(order.campaign.path):
        order.campaign.model.freeze(order.folder / "inputs")


class _Driver:
    """One pass through the steps. Workers start only when a step has work for them, and end with `stack`."""

    def __init__(
        self,
        order: Order,
        plan: Plan,
        monitor: Monitor,
        stack: ExitStack,
        pool: "Pool | None",
        deadline: float,
    ) -> None:
        self.order, self.campaign, self.plan = order, order.campaign, plan
        self.journal, self.store = plan.journal, plan.journal.store
        self.monitor, self.status = monitor, monitor.status
        self._stack, self._pool, self._deadline = stack, pool, deadline
        self.keys: dict[str, str] = {}

    @cached_property
    def dispatcher(self) -> "Dispatcher":
        from littlebang.deploy.dashboard import add_page
        from littlebang.deploy.launch import launch
        from littlebang.orchestrator.campaign_page import render_page
        from littlebang.orchestrator.dispatch import Dispatcher

        self.monitor.save()
        folder, profile = self.store.folder.absolute(), self.order.profile
        pool = self._pool or self._stack.enter_context(launch(profile, folder / JOBS_FOLDER))
        roster = new_roster(self.campaign, pool, log_folder(self.store))
        self._stack.callback(roster.close)
        if place := add_page(pool.client, "campaign", partial(render_page, folder)):
            self.status.show_dashboard(*place, getpass.getuser())
            self.monitor.say(
                f"Dashboard: {self.status.dashboard}\nFrom another machine: {self.status.tunnel}"
            )
        self.monitor.save()
        provenance = {
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "host": platform.node(),
            "platform": platform.platform(),
            "cluster": profile.kind,
            "seed": self.campaign.settings.seed,
            "campaign": self.keys["campaign"],
            "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        }
        self.store.add_group(self.store.next_child("runs"), provenance)
        return Dispatcher(roster, self.journal, self.monitor, self.campaign.settings.tasks, self._deadline)

    def _turns(self, work: Work) -> Iterator[None]:
        return self.dispatcher.turns(work)

    def select_results(self) -> None:
        """Leave in view only results that belong to the campaign as it is now."""
        store, simulations = self.store, simulations_key(self.plan)
        outputs = store.lookup("simulations", simulations).get("checksum")
        self.keys = {"simulations": simulations} | inference.result_keys(self.campaign, outputs)
        stored = [f"calibrations/{name}" for name in store.children("calibrations")]
        before = {group: store.attributes(group).get("key") for group in [*self.keys, *stored]}
        if {group: key for group, key in before.items() if key} != self.keys:
            (store.folder / "report.html").unlink(missing_ok=True)
        # The last results go first, so that none is ever seen beside inputs that are not its own.
        for group in reversed(before):
            if before[group] != self.keys.get(group):
                store.select(group, None)
        for group, key in self.keys.items():
            if store.select(group, key):
                store.load(group)
        if not store.attributes("campaign"):
            store.save("campaign", self.keys["campaign"], inference.describe(self.campaign))

    def _finish(self, work: Tasks | Reductions) -> bool:
        """Do a step's jobs. Returns whether it had any."""
        busy = work.peek() is not None
        work.publish()
        if busy and work.allowance() > 0:
            for _ in self._turns(work):
                pass
            self.journal.commit()
            self.plan.refresh()
        self.status.steps[work.name] = step = work.progress()
        if step.done < step.total:
            raise Halted(
                f"The campaign has used {self.status.cpu_hours:.3g} CPU hours, and stops at max_cpu_hours = "
                f"{self.campaign.settings.max_cpu_hours:g} with {step.done} of {step.total} tasks done. "
                "Raise the limit to continue."
            )
        return busy

    def simulate(self) -> None:
        tasks = Tasks(self.plan, self.monitor)
        tasks.publish()
        tasks.check()
        busy = self._finish(tasks)
        reductions = Reductions(self.plan, self.monitor)
        if self._finish(reductions) or busy:
            self.select_results()
        if not self.store.attributes("simulations"):
            self.store.save("simulations", self.keys["simulations"], gather(self.plan, reductions.failures))
            self.select_results()
        for warning in self.store.attributes("simulations")["warnings"]:
            self.monitor.warn(warning)
        if reductions.failures.count:
            reductions.failures.check()
            self.monitor.warn(reductions.failures.account())

    def _compute(self, group: str, step: str, compute: Callable[..., "xr.DataTree"], *arguments: str) -> None:
        if self.store.attributes(group):
            self.status.steps[step] = Step(1, 1)
            return
        executor = Checkpoints(step, self.keys[group], self.journal.checkpoints, self.monitor, self._turns)
        result = compute(self.campaign, *arguments, self.store, executor, self.monitor.step(step))
        self.store.save(group, self.keys[group], result)

    def go(self) -> None:
        save_design(self.campaign, self.store, self.plan.design)
        self.select_results()
        self.simulate()
        if self.order.until != "simulate":
            self._compute("emulator", "emulate", inference.emulate)
        for name in self.campaign.calibrations if self.order.until in (None, "calibrate") else ():
            self._compute(f"calibrations/{name}", f"calibrate {name}", inference.calibrate, name)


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
    return Plan(campaign, journal)


def _pass(
    order: Order, store: Store, monitor: Monitor, pool: "Pool | None", deadline: float, retry: bool
) -> None:
    plan = open_plan(order.campaign, store, retry)
    for warning in plan.design.warnings:
        monitor.warn(warning)
    if len(plan.pending):
        check_fit(order.campaign, order.profile, plan.measured_seconds())
    try:
        with ExitStack() as stack:
            driver = _Driver(order, plan, monitor, stack, pool, deadline)
            driver.go()
    except BaseException:
        with suppress(OSError):  # The logs then stay for the next run.
            plan.journal.fold_all()
        raise
    plan.journal.fold_all()
    if order.until in (None, "calibrate"):
        store.remove("checkpoints")
    if order.until is None and ("dispatcher" in vars(driver) or not (store.folder / "report.html").exists()):
        store.lease.check_held()
        Results(store.folder).write_report()


def drive(
    order: Order,
    *,
    retry_failed: bool = False,
    quiet: bool = False,
    pool: "Pool | None" = None,
    deadline: float = math.inf,
    warnings: list[str] | None = None,
) -> Results:
    """Carry out an order, on the `pool` if there is one already, until a `deadline` by `time.monotonic`."""
    store, console = Store(order.folder), speaker(quiet=quiet)
    # The order of a sum must not depend on the number of cores.
    with translated(), store.driving(console.print), Monitor(store, console) as monitor, threadpool_limits(1):
        for warning in warnings or ():
            monitor.warn(warning)
        freeze_inputs(order)
        with translated():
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
    until: Stage | None = None,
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
        # A new folder is made only once the model has passed its trial.
        warnings = [] if Store(order.folder).root.exists() else try_model(order.campaign, _TRIAL_SECONDS)[1]
        return drive(
            order, retry_failed=retry_failed, quiet=quiet, pool=pool, deadline=deadline, warnings=warnings
        )
