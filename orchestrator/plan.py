"""The work that a campaign calls for, set against the work that its store holds."""

from collections import Counter
from dataclasses import asdict

import numpy as np

from littlebang.orchestrator.campaign import Campaign, located
from littlebang.orchestrator.designs import find_design, task_key
from littlebang.orchestrator.jobs import Job
from littlebang.orchestrator.journal import Journal
from littlebang.orchestrator.ledger import FAILED, OUTCOME, Entry
from littlebang.runners.model import Array, fingerprint, runners_source

_POINTS_SAMPLED = 8


def _hash_rows(rows: Array, salt: str) -> Array:
    """128 bits for each row of floats, shape (n, 2): two chains of the SplitMix64 finaliser."""
    state = np.tile(np.frombuffer(bytes.fromhex(salt), "<u8"), (len(rows), 1))
    for column in np.ascontiguousarray(rows.T).view(np.uint64):
        state ^= column[:, None]
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(factor)
    return state


class Plan:
    """A campaign's points, the training points first.

    A point that has its observables is recognised by its key alone. Only the others' tasks are ever listed.
    The plan of a `study` has that study's `points` in place of the design.
    """

    def __init__(
        self, campaign: Campaign, journal: Journal, study: str = "", points: Array | None = None
    ) -> None:
        self.campaign, self.journal, self.study = campaign, journal, study
        with located(campaign.path):
            self.design = find_design(campaign, journal)
        training, validation = (series.points for series in self.design.series)
        rows = np.concatenate([training[: campaign.design.points], validation[: campaign.design.validation]])
        if points is not None:
            rows = points[:, np.argsort(list(campaign.parameters))]
        self.training = 0 if study else campaign.design.points
        self.points = rows[:, [sorted(campaign.parameters).index(name) for name in campaign.parameters]]
        self.tasks_per_point = Counter(task.system for task in self.design.tasks)
        """By system."""
        # Reducing is cheap beside simulating. So it is done again after any change to the models' code, and
        # after the loss of a block, which brings the missing tasks to light.
        salt = fingerprint(
            runners_source(),
            [each["sha256"] for each in campaign.model.provenance(campaign.middle)],
            [asdict(request) | {"place": None} for request in campaign.requests],
            campaign.settings.model,
            campaign.settings.systems,
            sorted(campaign.parameters),
            [(task_key(campaign, task), task.needs) for task in self.design.tasks],
            journal.tasks.lost_blocks,
        )
        self.keys = _hash_rows(rows, salt)
        self.refresh()

    def refresh(self) -> None:
        """Look the points up in the blocks."""
        self.rows = self.journal.points.latest(self.keys)
        """Each point's row in the ledger of points, or -1."""
        self.pending = np.flatnonzero(self.rows < 0)
        reduced = np.flatnonzero(self.rows >= 0)
        self.spoilt = reduced[self.journal.points.rows[self.rows[reduced], OUTCOME] == FAILED]
        """The points whose tasks are all there, but gave no value for an observable."""

    @property
    def task_count(self) -> int:
        return len(self.points) * len(self.design.tasks)

    def name(self, point: int) -> str:
        if self.study:
            return f"{self.study} point {point}"
        training = self.training
        return f"training point {point}" if point < training else f"validation point {point - training}"

    def parameters(self, point: int) -> dict[str, float]:
        return dict(zip(self.campaign.parameters, self.points[point].tolist(), strict=True))

    def key(self, point: int) -> str:
        return "{:016x}{:016x}".format(*self.keys[point].tolist())

    def survey(self, point: int) -> list[tuple[Job, Entry | None]]:
        """Each of a point's tasks, with its record if it has one."""
        parameters = self.parameters(point)
        tasks = self.campaign.model.tasks(parameters)
        fused = self.key(point) if len(tasks) == 1 else ""
        jobs = (Job("tasks", task_key(self.campaign, t), t.label, point, parameters, t, fused) for t in tasks)
        return [(job, self.journal.tasks.find(job.key, job.needs)) for job in jobs]

    def measured_seconds(self) -> float | None:
        """The mean cost of a task, from a few of the points; None if none of them has a result."""
        reduced = np.flatnonzero(self.rows >= 0)
        sample = [*reduced[:: 1 + len(reduced) // _POINTS_SAMPLED], *self.pending[:_POINTS_SAMPLED]]
        entries = (entry for point in sample for _, entry in self.survey(int(point)))
        seconds = (
            [entry.seconds for entry in entries if entry and not entry.failed]
            if len(self.journal.tasks)
            else []
        )
        return float(np.mean(seconds)) if seconds else None
