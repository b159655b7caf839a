"""`run`: take a campaign from wherever it stands to its report."""

import platform
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from threadpoolctl import threadpool_limits

from littlebang.orchestrator import inference
from littlebang.orchestrator.campaign import describe_point, load_campaign
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.jobs import Bench, Job
from littlebang.orchestrator.ledger import Ledger
from littlebang.orchestrator.monitor import Failure, Monitor, Step
from littlebang.orchestrator.outcomes import gather, list_failures
from littlebang.orchestrator.plan import Plan
from littlebang.orchestrator.results import Results
from littlebang.orchestrator.store import Store

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

Stage = Literal["simulate", "emulate", "calibrate"]
_LIBRARIES = ("littlebang", "numpy", "scipy", "numba", "emcee", "scikit-learn", "distributed", "zarr")


class _Driver:
    """One run. Workers start only when a step has work for them."""

    def __init__(
        self, plan: Plan, store: Store, monitor: Monitor, stack: ExitStack, workers: int | None
    ) -> None:
        self.plan, self.campaign, self.store = plan, plan.campaign, store
        self.monitor, self.status = monitor, monitor.status
        self._stack, self._workers = stack, workers
        self.keys: dict[str, str] = {}

    @cached_property
    def client(self) -> "Client":
        from littlebang.deploy.local import local_cluster
        from littlebang.orchestrator.dispatch import BenchPlugin

        client = self._stack.enter_context(local_cluster(self._workers))
        bench = Bench(self.campaign.model, self.campaign.settings.seed, self.store.folder.absolute())
        client.register_plugin(BenchPlugin(bench))
        self.status.dashboard = client.dashboard_link
        self.monitor.save()
        workers = len(client.nthreads())
        self.monitor.say(f"Workers: {workers}. Dashboard: {client.dashboard_link}")
        provenance = {
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "host": platform.node(),
            "platform": platform.platform(),
            "workers": workers,
            "seed": self.campaign.settings.seed,
            "campaign": self.keys["campaign"],
            "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        }
        self.store.add_group(self.store.next_child("runs"), provenance)
        return client

    @property
    def executor(self) -> Executor:
        executor: Executor = self.client.get_executor(pure=False)
        return executor

    def select_results(self) -> None:
        """Leave in view only results that belong to the campaign as it is now."""
        store, simulations = self.store, inference.simulations_key(self.plan)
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
            store.select(group, key)
        if not self.store.attributes("campaign"):
            self.store.save("campaign", self.keys["campaign"], inference.describe(self.campaign))

    def _dispatch(self, name: str, ledger: Ledger, groups: list[list[Job]], total: int) -> None:
        done = total - sum(map(len, groups))
        self.status.steps[name] = Step(done, total)
        if not groups:
            return
        from littlebang.orchestrator.dispatch import Dispatcher

        dispatcher = Dispatcher(self.client, ledger, groups)
        update, failures_seen = self.monitor.step(name), ledger.failures
        update(done, total)
        hours_before = self.status.cpu_hours - self.plan.tasks.cpu_seconds / 3600

        def progress(settled: int) -> None:
            nonlocal failures_seen
            if ledger.failures > failures_seen:
                failures_seen = ledger.failures
                self.status.failure_count, self.status.failures = list_failures(self.plan)
            self.status.cpu_hours = hours_before + self.plan.tasks.cpu_seconds / 3600
            update(done + settled, total)

        dispatcher.run(progress)

    def simulate(self) -> None:
        plan = self.plan
        self.status.cpu_hours = sum(plan.cpu_seconds()) / 3600
        self.status.failure_count, self.status.failures = list_failures(plan)
        self._dispatch("simulate", plan.tasks, plan.tasks_to_run(), sum(map(len, plan.unique_jobs())))
        self._dispatch("observables", plan.reductions, plan.points_to_reduce(), len(plan.points))
        self.select_results()
        if not self.store.attributes("simulations"):
            self.store.save("simulations", self.keys["simulations"], gather(plan))
            self.select_results()
        facts = self.store.attributes("simulations")
        self.status.cpu_hours, self.status.failure_count = facts["cpu_hours"], facts["failure_count"]
        self.status.failures = [Failure(**failure) for failure in facts["failures"]]
        if not self.status.failures:
            return

        design, first = self.campaign.design, self.status.failures[0]
        lost = design.points - facts["usable_training_points"]
        lost_validation = design.validation - facts["usable_validation_points"]
        account = (
            f"{lost} of {design.points} training points and {lost_validation} of {design.validation} "
            f"validation points failed and are left out. `littlebang status {self.store.folder}` lists them."
            f"\n{first.point} ({describe_point(first.parameters)}), {first.task}: {first.cause}"
        )
        if lost > design.max_failed * design.points:
            raise CampaignError(f"Too many failures for design.max_failed = {design.max_failed:g}: {account}")
        self.monitor.warn(account)

    def _compute(self, group: str, step: str, compute: Callable[..., "xr.DataTree"], *arguments: str) -> None:
        if self.store.attributes(group):
            self.status.steps[step] = Step(1, 1)
            return
        from distributed import KilledWorker

        executor = self.executor
        try:
            result = compute(self.campaign, *arguments, self.store, executor, self.monitor.step(step))
        except KilledWorker:
            raise CampaignError(f"A worker died during {step}. Run the campaign again to continue.") from None
        self.store.save(group, self.keys[group], result)

    def emulate(self) -> None:
        self._compute("emulator", "emulate", inference.emulate)

    def calibrate(self) -> None:
        for name in self.campaign.calibrations:
            self._compute(f"calibrations/{name}", f"calibrate {name}", inference.calibrate, name)


def run(
    file: Path | str,
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    until: Stage | None = None,
    retry_failed: bool = False,
    quiet: bool = False,
) -> Results:
    """Run or resume a campaign. Without `until`, end with the report.

    Raises `InputError` before any work for a bad campaign, and `CampaignError` if too many points fail or a
    calibration does not converge. Whatever was finished is kept.
    """
    if until is not None and until not in get_args(Stage):
        raise InputError(f"until: {until!r} is unknown. Choose from: {', '.join(get_args(Stage))}.")
    if workers is not None and workers < 1:
        raise InputError(f"workers: should be at least 1, but is {workers}.")
    campaign = load_campaign(file)
    store = Store(out or campaign.default_folder)
    with ExitStack() as stack:
        # A new folder is made only once the model has passed its probe.
        resuming = store.root.exists()
        if resuming:
            stack.enter_context(store.driving())
        plan = Plan(campaign, store)
        ledgers = (plan.tasks, plan.reductions)
        if resuming:
            _fold(ledgers)
        for ledger in ledgers if retry_failed else ():
            ledger.forget_failures()
        warnings = plan.probe()[1] if plan.tasks_to_run() else []
        if not resuming:
            stack.enter_context(store.driving())
            _fold(ledgers)
        monitor = stack.enter_context(Monitor(store.folder, quiet=quiet))
        for warning in warnings:
            monitor.warn(warning)

        # The order of a sum must not depend on the number of cores.
        stack.enter_context(threadpool_limits(1))
        with ExitStack() as cluster:
            cluster.callback(_fold, ledgers)
            driver = _Driver(plan, store, monitor, cluster, workers)
            driver.select_results()
            driver.simulate()
            if until != "simulate":
                driver.emulate()
            if until not in ("simulate", "emulate"):
                driver.calibrate()

        results = Results(store.folder)
        if until is None and (monitor.status.dashboard or not (store.folder / "report.html").exists()):
            results.write_report()
        if until in (None, "calibrate"):
            for name in campaign.calibrations:
                results.require_converged(name)
        monitor.status.state = "stopped" if until else "done"
        monitor.status.message = f"Stopped after {until}, as asked." if until else ""
    return results


def _fold(ledgers: tuple[Ledger, ...]) -> None:
    for ledger in ledgers:
        ledger.fold(writers_gone=True)
