"""The schemas of a campaign's tables on priors, design, emulator and calibration. Quick to import."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Parameter(_Table):
    """A range, and a prior that is zero outside it."""

    min: float
    max: float
    label: str | None = None
    prior: Literal["uniform", "normal"] = "uniform"
    mean: float | None = None
    sd: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min >= self.max:
            raise ValueError(
                f"the range from {self.min:g} to {self.max:g} is empty. Make min smaller than max, "
                "or write a fixed value into the model."
            )
        if self.prior == "normal" and (self.mean is None or self.sd is None):
            raise ValueError("a normal prior needs both mean and sd.")
        if self.prior == "uniform" and (self.mean is not None or self.sd is not None):
            raise ValueError('mean and sd belong to a normal prior. Add prior = "normal", or remove them.')
        return self

    @property
    def middle(self) -> float:
        return (self.min + self.max) / 2


class DesignSettings(_Table):
    """Where the model is run."""

    points: int = Field(ge=2, le=10**7)
    validation: int = Field(default=0, ge=0, le=10**6)
    method: Literal["sobol", "lhs"] = "sobol"
    from_posterior: str | None = None
    """The calibration whose posterior gives the training points that are added."""
    max_failed: float = Field(default=0.5, ge=0, le=1)
    """The share of training points that may be lost before the campaign counts as failed."""


class EmulatorSettings(_Table):
    """How the outputs are decomposed."""

    scaling: Literal["spread", "error"] = "spread"
    components: int | None = Field(default=None, ge=1)


class CalibrationSettings(_Table):
    """One posterior: its data and when its sampling stops."""

    sampler: Literal["emcee"] = "emcee"
    effective_samples: int = Field(default=2000, ge=1, le=10**6)
    max_steps: int = Field(default=50_000, ge=20)
    error_scale: float = Field(default=1.0, gt=0)
    groups: list[str] | None = Field(default=None, min_length=1)

    @field_validator("groups", mode="before")
    @classmethod
    def _allow_one(cls, groups: object) -> object:
        return [groups] if isinstance(groups, str) else groups
