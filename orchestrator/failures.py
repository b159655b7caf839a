"""The account of a plan's failures, and the rule for when they are too many."""

import math
import shlex

from littlebang.orchestrator.errors import CampaignError, describe_point
from littlebang.orchestrator.ledger import Entry, Ledger
from littlebang.orchestrator.plan import Plan
from littlebang.orchestrator.status import MOST_FAILURES_LISTED, Failure

_FEWEST_FOR_A_TREND = 10


class Failures:
    """It starts with the points whose observables failed. Failed tasks are added as they are met."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.count = 0
        self.listed: list[Failure] = []
        self.lost: tuple[set[int], set[int]] = set(), set()
        """Training and validation points."""
        for point in plan.spoilt.tolist():
            self.add(point, plan.journal.points, plan.journal.points.entry(plan.rows[point]))

    def add(self, point: int, ledger: Ledger, entry: Entry) -> None:
        self.count += 1
        self.lost[point >= self._plan.training].add(point)
        if len(self.listed) == MOST_FAILURES_LISTED:
            return
        header, parameters = ledger.read(entry)[0], self._plan.parameters(point)
        command = ["littlebang", "simulate", str(self._plan.campaign.path.absolute())]
        command += [word for name, value in parameters.items() for word in ("--set", f"{name}={value!r}")]
        command += ["--task", header["label"]] if ledger.name == "tasks" else ["--to", "point.csv"]
        facts = header["label"], header["error"], parameters, header.get("log", ""), shlex.join(command)
        self.listed.append(Failure(self._plan.name(point), *facts))

    def account(self) -> str:
        design, first = self._plan.campaign.design, self.listed[0]
        return (
            f"{len(self.lost[0])} of {design.points} training points and {len(self.lost[1])} of "
            f"{design.validation} validation points failed and are left out. "
            f"`littlebang status {self._plan.journal.store.folder}` lists them.\n"
            f"{first.point} ({describe_point(first.parameters)}), {first.task}: {first.cause}"
        )

    def check(self, tried: float = math.inf) -> None:
        """Raise `CampaignError` if too many points are lost, or surely will be, to judge by those `tried`."""
        design, lost = self._plan.campaign.design, len(self.lost[0])
        share, tried = design.max_failed, max(min(tried, design.points), lost)
        # Four standard deviations above the binomial mean, since the rule is applied again and again.
        plausible = share * tried + 4 * math.sqrt(tried * share * (1 - share))
        if lost > share * design.points or (lost >= _FEWEST_FOR_A_TREND and lost > plausible):
            raise CampaignError(f"Too many failures for design.max_failed = {share:g}: {self.account()}")
