"""The settings of one HEPData table in a campaign."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from littlebang.orchestrator.data import REQUEST_COLUMNS
from littlebang.runners.settings import Settings, suggest

Axis = Literal["cent", "pt", "y", "eta"]
Part = Literal["total", "stat", "sys"]


class Source(Settings):
    """An entry of `[[data.hepdata]]`. Any column of the data table may be a key too."""

    model_config = ConfigDict(extra="allow")

    file: str
    variable: tuple[int | str, ...] = ()
    """Numbers from 1, names or qualifiers. By default, all."""
    bins: Axis | None = None
    edges: tuple[float, ...] | None = None
    scale: float = 1.0
    correlation: dict[Part, str] = Field(default_factory=dict)
    covariance: dict[Part, str] = Field(default_factory=dict)

    @field_validator("variable", mode="before")
    @classmethod
    def _several(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple) else [given]

    @field_validator("correlation", "covariance", mode="before")
    @classmethod
    def _of_total(cls, given: Any) -> Any:
        return {"total": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> "Source":
        known = (*REQUEST_COLUMNS, "group")
        for key, value in (self.model_extra or {}).items():
            if key not in known:
                raise ValueError(
                    f"the key {key!r} is unknown. {suggest(key, [*type(self).model_fields, *known])}"
                )
            if not isinstance(value, str | int | float):
                raise ValueError(f"{key} should be a number or text.")
        parts = [*self.correlation, *self.covariance]
        if len(set(parts)) < len(parts) or ("total" in parts and len(parts) > 1):
            raise ValueError("give one matrix for the total error, or one each for stat and sys.")
        return self
