"""The schemas of a cluster profile and of the limits on a task. Quick to import."""

import datetime
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, field_validator, model_validator

_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")
_AMOUNT = re.compile(r"(\d+\.?\d*) *(s|sec|seconds?|m|min|minutes?|h|hours?|d|days?)")
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_WORD = re.compile(r"[\w.,@:+/=-]+")
_LEAST_BYTES = 10**7


def _seconds(value: Any) -> float:
    text = value.isoformat() if isinstance(value, datetime.time) else str(value).strip().lower()
    if match := _CLOCK.fullmatch(text):
        return sum(int(part or 0) * unit for part, unit in zip(match.groups(), _UNITS.values(), strict=True))
    if match := _AMOUNT.fullmatch(text):
        return float(match[1]) * _UNITS[match[2][0]]
    raise ValueError(f'{value!r} is not a length of time such as "90 s", "45 min", "2 h" or "1-12:00:00".')


def _sized(value: Any) -> Any:
    if isinstance(value, int | float) or str(value).strip().isdigit():
        raise ValueError(f'{value!r} needs a unit, as in "4 GB".')
    return value


def _word(value: Any) -> str:
    if not _WORD.fullmatch(str(value)):
        raise ValueError(f"{value!r} may hold only letters, digits and _ . , @ : + / = -")
    return str(value)


Duration = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
"""Seconds."""
Memory = Annotated[ByteSize, BeforeValidator(_sized), Field(ge=_LEAST_BYTES)]
Word = Annotated[str, BeforeValidator(_word)]
"""Text that is safe in a scheduler's directive, where no quoting is portable."""


def usable_seconds(walltime: float) -> float:
    """The part of a wall time that is left for work. The rest is for stopping in good order."""
    return walltime - min(max(0.1 * walltime, 10), 300)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Limits(_Table):
    """The campaign file's `[tasks]` table."""

    time_limit: Duration | None = None
    memory_limit: Memory | None = None
    retries: int = Field(default=2, ge=0, le=100)

    @field_validator("time_limit", mode="before")
    @classmethod
    def _allow_seconds(cls, value: Any) -> Any:
        return f"{value:f} s" if isinstance(value, int | float) else value


class LocalProfile(_Table):
    kind: Literal["local"] = "local"
    cores: int | None = Field(default=None, ge=1, le=4096)
    memory: Memory | None = None


class BatchProfile(_Table):
    """Workers in the jobs of a batch system. Cores, memory and wall time are those of one job."""

    kind: Literal["slurm", "pbs"]
    cores: int = Field(ge=1, le=4096)
    memory: Memory
    walltime: Duration = Field(ge=30)
    jobs: int = Field(default=1, ge=1, le=10_000)
    queue: Word | None = None
    account: Word | None = None
    interface: Word | None = None
    setup: list[str] = Field(default_factory=list)
    directives: list[str] = Field(default_factory=list)
    skip_directives: list[str] = Field(default_factory=list)
    python: list[str] | None = Field(default=None, min_length=1)
    start_timeout: Duration = 600.0
    driver_queue: Word | None = None
    driver_memory: Memory = ByteSize(4 * 2**30)
    driver_walltime: Duration | None = Field(default=None, ge=30)

    @field_validator("directives")
    @classmethod
    def _check_directives(cls, directives: list[str]) -> list[str]:
        return [re.sub(r"^\s*#(SBATCH|PBS)\s+", "", line) for line in directives]

    @model_validator(mode="after")
    def _keep_the_name(self) -> Self:
        naming = ("-J", "--job-name") if self.kind == "slurm" else ("-N",)
        for line in self.directives:
            if "\n" in line or not line.startswith("-"):
                raise ValueError(f"directives: {line!r} is not one line that starts with a dash.")
            if any(word.startswith(naming) for word in line.split()):
                raise ValueError(f"directives: remove {line!r}. A campaign finds its jobs by their names.")
        return self


class MpiProfile(_Table):
    """The ranks of `mpiexec`. Cores are those of one worker rank."""

    kind: Literal["mpi"]
    cores: int = Field(default=1, ge=1, le=4096)
    interface: Word | None = None
    walltime: Duration | None = Field(default=None, ge=30)


class DaskProfile(_Table):
    """A scheduler that is running already, and the files of its TLS credentials."""

    kind: Literal["dask"]
    address: str
    tls_ca: str
    tls_cert: str
    tls_key: str

    @field_validator("address")
    @classmethod
    def _encrypted(cls, address: str) -> str:
        if not address.startswith("tls://"):
            raise ValueError(
                "should start with tls://. Without TLS, anyone who reaches it can run code as you."
            )
        return address


Profile = LocalProfile | BatchProfile | MpiProfile | DaskProfile
PROFILES: dict[str, type[Profile]] = {
    "local": LocalProfile,
    "slurm": BatchProfile,
    "pbs": BatchProfile,
    "mpi": MpiProfile,
    "dask": DaskProfile,
}
