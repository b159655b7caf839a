"""The steps of a campaign, from its design to its posteriors."""

import getpass
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cached_property, partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from littlebang.orchestrator import inference, studies
from littlebang.orchestrator.checkpoints import Checkpoints
from littlebang.orchestrator.cluster import new_roster
from littlebang.orchestrator.designs import save_design
from littlebang.orchestrator.errors import Halted
from littlebang.orchestrator.journal import log_folder
from littlebang.orchestrator.kept_events import indexed
from littlebang.orchestrator.monitor import Monitor
from littlebang.orchestrator.order import Order
from littlebang.orchestrator.outcomes import gather, simulations_key
from littlebang.orchestrator.plan import Plan
from littlebang.orchestrator.result_keys import NAMED_RESULTS, describe, result_keys
from littlebang.orchestrator.simulation import Reductions, Tasks
from littlebang.orchestrator.status import JOBS_FOLDER, Step
from littlebang.orchestrator.store import withdraw_report
from littlebang.orchestrator.training_set import TrainingSet
from littlebang.orchestrator.work import Work
from littlebang.runners.model import fingerprint

if TYPE_CHECKING:
    import xarray as xr

    from littlebang.deploy.pool import Pool
    from littlebang.orchestrator.dispatch import Dispatcher

_LIBRARIES = ("littlebang", "numpy", "scipy", "numba", "emcee", "scikit-learn", "distributed", "zarr")


class Steps:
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
        self._seen: set[str] = set()
        """The keys of results that this pass has checked, or found absent and so writes itself."""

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
            "programs": self.campaign.model.provenance(self.campaign.middle),
            "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        }
        self.store.add_group(self.store.next_child("runs"), provenance)
        return Dispatcher(roster, self.journal, self.monitor, self.campaign.settings.tasks, self._deadline)

    @property
    def has_worked(self) -> bool:
        return "dispatcher" in vars(self)

    def _turns(self, work: Work) -> Iterator[None]:
        return self.dispatcher.turns(work)

    def select_results(self) -> None:
        """Leave in view only results that belong to the campaign as it is now."""
        store, runs = self.store, self.campaign.training_set
        simulations = (
            fingerprint(runs.key, [*self.campaign.parameters], self.campaign.names)
            if runs
            else simulations_key(self.plan)
        )
        outputs = store.lookup("simulations", simulations).get("checksum")
        self.keys = {"simulations": simulations} | result_keys(self.campaign, outputs)
        stored = [f"{kind}/{name}" for kind in NAMED_RESULTS for name in store.children(kind)]
        before = {group: store.attributes(group).get("key") for group in [*self.keys, *stored]}
        if {group: key for group, key in before.items() if key} != self.keys:
            withdraw_report(store.folder)
        # The last results go first, so that none is ever seen beside inputs that are not its own.
        for group in reversed(before):
            if before[group] != self.keys.get(group):
                store.select(group, None)
        for group, key in self.keys.items():
            if store.select(group, key) and key not in self._seen:
                store.load(group)
            self._seen.add(key)
        if not store.attributes("campaign"):
            store.save("campaign", self.keys["campaign"], describe(self.campaign))

    def _finish(self, work: Tasks | Reductions) -> bool:
        """Do a step's jobs. Returns whether it had any."""
        busy = work.peek() is not None
        work.publish()
        if busy and work.allowance() > 0:
            for _ in self._turns(work):
                pass
            self.journal.commit()
            work.plan.refresh()
        self.status.steps[work.name] = step = work.progress()
        if step.done + work.deferred < step.total:
            raise Halted(
                f"The campaign has used {self.status.cpu_hours:.3g} CPU hours, and stops at max_cpu_hours = "
                f"{self.campaign.settings.max_cpu_hours:g} with {step.done} of {step.total} tasks done. "
                "Raise the limit to continue."
            )
        return busy

    def take_in(self, runs: TrainingSet) -> None:
        if not self.store.attributes("simulations"):
            table = runs.to_dataset(list(self.campaign.parameters), self.campaign.names)
            self.store.save("simulations", self.keys["simulations"], table)
            self.select_results()
        self.monitor.warn(*runs.warnings)

    def _run_tasks(self, plan: Plan) -> bool:
        """Returns whether there were any. Tasks that start from others' results take a further pass."""
        busy = False
        while True:
            tasks = Tasks(plan, self.monitor)
            tasks.publish()
            if not plan.study:
                tasks.check()
            if not self._finish(tasks):
                return busy
            if not tasks.deferred:
                return True
            busy = True

    def simulate(self) -> None:
        busy = self._run_tasks(self.plan)
        reductions = Reductions(self.plan, self.monitor)
        if self._finish(reductions) or busy:
            self.select_results()
        if not self.store.attributes("simulations"):
            table = indexed(gather(self.plan, reductions.failures), self.plan)
            self.store.save("simulations", self.keys["simulations"], table)
            self.select_results()
        self.monitor.warn(*self.store.attributes("simulations")["warnings"])
        if reductions.failures.count:
            reductions.failures.check()
            self.monitor.warn(reductions.failures.account())

    def _rerun(self, name: str, *_: object) -> "xr.Dataset":
        plan = Plan(
            self.campaign,
            self.journal,
            f"rerun {name}",
            studies.rerun_points(self.campaign, name, self.store),
        )
        self._run_tasks(plan)
        self._finish(reductions := Reductions(plan, self.monitor))
        return studies.compare_reruns(name, self.store, gather(plan, reductions.failures))

    def _compute(self, group: str, step: str, compute: Callable[..., "xr.DataTree | xr.Dataset"]) -> None:
        """Unless the store has the group, get it from `compute(executor, progress)`."""
        if self.store.attributes(group):
            self.status.steps[step] = Step(1, 1)
        else:
            executor = Checkpoints(
                step, self.keys[group], self.journal.checkpoints, self.monitor, self._turns
            )
            before = time.process_time() + self.journal.checkpoints.seconds
            result = compute(executor, progress := self.monitor.step(step))
            result.attrs["seconds"] = time.process_time() + self.journal.checkpoints.seconds - before
            self.store.save(group, self.keys[group], result)
            if step not in self.status.steps:
                progress(1, 1)
        self.monitor.warn(*self.store.attributes(group).get("warnings", ()))

    def go(self) -> None:
        campaign, store = self.campaign, self.store
        if not campaign.training_set:
            save_design(campaign, store, self.plan.design)
        self.select_results()
        self.take_in(campaign.training_set) if campaign.training_set else self.simulate()
        if self.order.until == "simulate":
            return
        self._compute("emulator", "emulate", partial(inference.emulate, campaign, store))
        self._compute("survey", "survey", lambda *_: studies.survey(campaign, store))
        if self.order.until == "emulate":
            return
        for name in campaign.calibrations:
            self._compute(
                f"calibrations/{name}",
                f"calibrate {name}",
                partial(inference.calibrate, campaign, name, store),
            )
        for name, settings in campaign.calibrations.items():
            if settings.closure:
                self._compute(
                    f"closures/{name}", f"closure {name}", partial(studies.closure, campaign, name, store)
                )
            if settings.rerun and store.attributes(f"calibrations/{name}")["converged"]:
                self._compute(f"reruns/{name}", f"rerun {name}", partial(self._rerun, name))
