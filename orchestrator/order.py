"""What a driver is asked to do, checked before it starts."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from littlebang.deploy.batch_system import systems_used
from littlebang.deploy.errors import ClusterError
from littlebang.deploy.profile import Profile
from littlebang.orchestrator import inference
from littlebang.orchestrator.campaign import Campaign, load_campaign, located
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.status import JOBS_FOLDER

LastStep = Literal["simulate", "emulate", "calibrate"]


@dataclass(frozen=True)
class Order:
    """All that a driver is asked to do."""

    campaign: Campaign
    folder: Path
    profile: Profile
    until: LastStep | None


def make_order(file: Path | str, out: Path | str | None, profile: Profile, until: LastStep | None) -> Order:
    """Read the campaign, and refuse what cannot work."""
    if until is not None and until not in get_args(LastStep):
        raise InputError(f"until: {until!r} is unknown. Choose from: {', '.join(get_args(LastStep))}.")
    campaign = load_campaign(file)
    if until != "simulate":
        inference.check_size(campaign)
    return Order(campaign, Path(out or campaign.default_folder), profile, until)


def refuse_if_submitted(folder: Path) -> None:
    """Raise `CampaignError` if a driver's job for this folder is queued or running."""
    for system in systems_used(folder / JOBS_FOLDER):
        with suppress(ClusterError):
            if jobs := system.running("driver"):
                raise CampaignError(
                    f"{folder} is submitted already, as job {min(jobs)}. See `littlebang cancel`."
                )


def freeze_inputs(order: Order) -> None:
    """From here on, no edit of the user's files reaches the order. Doing it again changes nothing."""
    with located(order.campaign.path):
        order.campaign.model.freeze(order.folder / "inputs")
