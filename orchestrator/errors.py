"""The ways in which a command ends badly."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from littlebang.deploy.errors import ClusterError, Rejected
from littlebang.runners.model import ModelInputError as InputError
from littlebang.runners.model import Parameters

__all__ = [
    "CampaignError",
    "Damaged",
    "Halted",
    "InputError",
    "OutOfTime",
    "describe_point",
    "is_disk_full",
    "translated",
]


class CampaignError(RuntimeError):
    """The work failed or is incomplete: exit status 1. An `InputError` is refused input: exit status 2."""


class Halted(CampaignError):
    """A run ends in good order before its goal. `state` is what `status` then shows."""

    def __init__(self, message: str, state: str = "stopped") -> None:
        super().__init__(message)
        self.state = state


class OutOfTime(Halted):
    """The driver's own job has too little time left."""


class Damaged(CampaignError):
    """A group of the store fails its checksums."""

    def __init__(self, root: Path, group: str) -> None:
        super().__init__(root, group)
        self.root, self.group = root, group

    def __str__(self) -> str:
        return f"{self.root / self.group} is damaged. Run the campaign to compute it again."


def describe_point(point: Parameters) -> str:
    """A point as text for messages."""
    return ", ".join(f"{name} = {value:.6g}" for name, value in point.items())


def is_disk_full(error: BaseException | None) -> bool:
    """Whether a full disk or quota is this error, or lies behind it."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        error = error.__cause__ or error.__context__
    return False


@contextmanager
def translated() -> Iterator[None]:
    """Turn the troubles of clusters and disks into our own two errors."""
    try:
        yield
    except Rejected as error:
        raise InputError(str(error)) from None
    except ClusterError as error:
        raise CampaignError(str(error)) from None
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise CampaignError(
            f"The disk or the quota is full ({error}). All saved work is kept: make room and run again."
        ) from None
