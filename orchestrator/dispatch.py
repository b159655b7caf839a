"""Hands jobs to Dask workers in batches. The logs say what is done; futures say when a worker is free."""

import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker

from littlebang.orchestrator.errors import CampaignError
from littlebang.orchestrator.jobs import Bench, Job, explain
from littlebang.orchestrator.ledger import Ledger
from littlebang.orchestrator.records import LogWriter

BATCH_SECONDS = 0.5
MOST_JOBS_PER_BATCH = 2000
DEATHS_PER_JOB = 3
"""A job counts as failed once this many workers have died while running it."""


class BenchPlugin(WorkerPlugin):
    """Keeps a bench on every worker, including one that replaces a dead worker."""

    name = "littlebang"

    def __init__(self, bench: Bench) -> None:
        self.bench = bench


class _Batch:
    """Wraps jobs, so that Dask does not search each of them for futures."""

    def __init__(self, jobs: list[Job], logs: Path) -> None:
        self.jobs, self.logs = jobs, logs

    def __call__(self) -> float:
        plugin = get_worker().plugins[BenchPlugin.name]
        assert isinstance(plugin, BenchPlugin)
        return plugin.bench.work(self.jobs, self.logs)


class Dispatcher:
    """Keeps one batch running on each worker.

    A worker takes a whole group of jobs, such as a point's tasks, and goes through it in order, so that the
    model can reuse what they share. When no group is left, it takes the second half of the longest backlog.
    """

    def __init__(self, client: Client, ledger: Ledger, groups: Iterable[Sequence[Job]]) -> None:
        self._client, self._ledger, self._groups = client, ledger, iter(groups)
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self._backlogs: dict[str, deque[Job]] = {worker["name"]: deque() for worker in workers}
        self._running: dict[Future, tuple[str, list[Job]]] = {}
        self._finished: SimpleQueue[Future] = SimpleQueue()
        self._batch_size = 1
        self._deaths: Counter[str] = Counter()

    def _feed(self, worker: str) -> None:
        backlog = self._backlogs[worker]
        while len(backlog) < self._batch_size and (group := next(self._groups, None)) is not None:
            backlog.extend(group)
        if not backlog:
            longest = max(self._backlogs.values(), key=len)
            backlog.extendleft(longest.pop() for _ in range((len(longest) + 1) // 2))
        if jobs := [backlog.popleft() for _ in range(min(self._batch_size, len(backlog)))]:
            key = f"{self._ledger.name}-{uuid.uuid4().hex}"
            future = self._client.submit(
                _Batch(jobs, self._ledger.logs.absolute()), key=key, workers=[worker]
            )
            self._running[future] = worker, jobs
            future.add_done_callback(self._finished.put)

    def _after_death(self, worker: str, jobs: list[Job]) -> int:
        """Queue again what a dead worker left undone. Returns how many of its jobs are settled."""
        self._ledger.refresh(fold=True)
        left = [job for job in jobs if self._ledger.find(job.key, job.needs) is None]
        if left:
            self._deaths[left[0].key] += 1
            if self._deaths[left[0].key] >= DEATHS_PER_JOB:
                log = LogWriter(self._ledger.logs)
                cause = f"The worker died {DEATHS_PER_JOB} times on this task: a crash, or too little memory."
                log.append(left.pop(0).failure(cause))
                log.close()
        self._backlogs[worker].extendleft(reversed(left))
        return len(jobs) - len(left)

    def _collect(self, future: Future) -> int:
        worker, jobs = self._running.pop(future)
        try:
            seconds = future.result()
        except KilledWorker:
            settled = self._after_death(worker, jobs)
        except (CampaignError, OSError):
            raise
        except Exception as error:
            raise CampaignError(f"A worker could not start the model: {explain(error)}") from error
        else:
            settled = len(jobs)
            fitting = int(BATCH_SECONDS * len(jobs) / max(seconds, 1e-6))
            self._batch_size = max(1, min(fitting, 4 * len(jobs), MOST_JOBS_PER_BATCH))
        future.release()
        self._feed(worker)
        return settled

    def run(self, progress: Callable[[int], None]) -> None:
        """Do all jobs, and tell `progress` how many are settled, at least once a second."""
        for worker in self._backlogs:
            self._feed(worker)
        settled, refreshed = 0, time.monotonic()
        while self._running:
            with suppress(Empty):
                settled += self._collect(self._finished.get(timeout=1))
            if time.monotonic() - refreshed >= 1:
                self._ledger.refresh(fold=True)
                refreshed = time.monotonic()
            progress(settled)
        self._ledger.fold(writers_gone=False)
