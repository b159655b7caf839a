"""The schemas of a campaign's tables on priors, design, emulator and calibration. Quick to import."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, model_validator


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _count(value: object) -> object:
    """A count of components, a share of the variance, or a table of those."""
    for each in value.values() if isinstance(value, dict) else [value]:
        if not ((type(each) is int and each >= 1) or (type(each) is float and 0 < each < 1)):
            raise ValueError(f"should be a whole number from 1, or a share between 0 and 1, but is {each!r}.")
    return value


def _for_all(value: object) -> object:
    return {"*": value} if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]
"""One name may stand without brackets."""


class Parameter(_Table):
    """A range, and a prior that is zero outside it. A `value` fixes the parameter, and needs no range."""

    min: float
    max: float
    label: str | None = None
    prior: Literal["uniform", "normal", "log-uniform"] = "uniform"
    mean: float | None = None
    sd: float | None = Field(default=None, gt=0)
    value: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _range_of_a_value(cls, given: Any) -> Any:
        alone = isinstance(given, dict) and "value" in given and not {"min", "max"} & given.keys()
        return {"min": given["value"], "max": given["value"], **given} if alone else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.value is not None and not self.min <= self.value <= self.max:
            raise ValueError(f"the value {self.value:g} is outside the range {self.min:g} to {self.max:g}.")
        if self.value is None and self.min >= self.max:
            raise ValueError(
                f"the range from {self.min:g} to {self.max:g} is empty. Make min smaller than max, "
                "or fix the parameter with a value."
            )
        if self.prior == "normal" and (self.mean is None or self.sd is None):
            raise ValueError("a normal prior needs both mean and sd.")
        if self.prior != "normal" and (self.mean is not None or self.sd is not None):
            raise ValueError('mean and sd belong to a normal prior. Add prior = "normal", or remove them.')
        if self.prior == "log-uniform" and self.min <= 0:
            raise ValueError("a log-uniform prior needs a positive min.")
        return self

    @property
    def middle(self) -> float:
        return (self.min + self.max) / 2 if self.value is None else self.value

    def allows(self, values: Any) -> Any:
        """Whether the prior is positive at a number, or at each in an array."""
        low, high = (self.min, self.max) if self.value is None else (self.value, self.value)
        return (values >= low) & (values <= high)


class DesignSettings(_Table):
    """Where the model is run."""

    points: int = Field(ge=2, le=10**7)
    validation: int = Field(default=0, ge=0, le=10**6)
    method: Literal["sobol", "lhs"] = "sobol"
    from_posterior: str | None = None
    """The calibration whose posterior gives the training points that are added."""
    max_failed: float = Field(default=0.5, ge=0, le=1)
    """The share of training points that may be lost before the campaign counts as failed."""


class ProcessSettings(_Table):
    """The options that a campaign's `[emulator]` hands to the estimator as they are."""

    scaling: Literal["auto", "residual", "spread", "noise", "error", "value"] = "auto"
    kernel: Literal["matern", "matern-3/2", "squared-exponential", "power-exponential"] = "matern"
    power: float = Field(default=1.5, ge=1, le=2)
    trend: Literal["none", "constant", "linear", "quadratic"] = "none"
    amplitude: PositiveFloat | None = None
    length: PositiveFloat | None = None
    nugget: float | None = Field(default=None, ge=0)
    run_noise: bool = True


class EmulatorSettings(ProcessSettings):
    """The keys of `transform` and `weights` are groups, or names of observables with * for any text."""

    decomposition: Literal["joint", "group", "none"] = "joint"
    components: Annotated[int | float | dict[str, int | float], BeforeValidator(_count)] | None = None
    transform: Annotated[dict[str, Literal["auto", "none", "log", "sqrt"]], BeforeValidator(_for_all)] = {}
    weights: dict[str, PositiveFloat] = {}
    inputs: dict[str, Annotated[list[float], Field(min_length=1, max_length=50)]] | None = None
    """Functions that take the place of their parameters, with the points at which they are taken."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.decomposition == "none" and self.components is not None:
            raise ValueError('with decomposition = "none" there are no components. Remove that key.')
        if self.decomposition != "group" and isinstance(self.components, dict):
            raise ValueError('a table of components needs decomposition = "group".')
        if self.power != 1.5 and self.kernel != "power-exponential":
            raise ValueError('power belongs to kernel = "power-exponential".')
        return self


class CalibrationSettings(_Table):
    """One posterior: its data, its likelihood, when its sampling stops, and the studies that follow."""

    groups: Names | None = None
    observables: Names | None = None
    exclude: Names | None = None
    error_scale: float = Field(default=1.0, gt=0)
    fixed: dict[str, float] = {}
    likelihood: Literal["full", "novak", "djordjevic", "duke"] = "full"
    component_error: PositiveFloat | None = None
    discrepancy: PositiveFloat | None = None
    """The upper end of the uniform prior on the model's own relative error."""
    sampler: Literal["emcee", "metropolis", "nuts", "pocomc"] = "emcee"
    effective_samples: int = Field(default=2000, ge=1, le=10**6)
    max_steps: int = Field(default=50_000, ge=20)
    closure: int = Field(default=0, ge=0, le=10**4)
    closure_data: Literal["emulator", "runs"] = "emulator"
    rerun: int = Field(default=0, ge=0, le=10**4)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.discrepancy and self.likelihood != "full":
            raise ValueError('a discrepancy needs likelihood = "full".')
        if self.component_error and self.likelihood not in ("novak", "duke"):
            raise ValueError('component_error belongs to likelihood = "novak" or "duke".')
        return self

    def priors(self, parameters: Mapping[str, Parameter]) -> dict[str, Parameter]:
        """The model's parameters as this calibration sees them, and then the discrepancy's scale."""
        priors = {
            name: parameter.model_copy(update={"value": self.fixed.get(name, parameter.value)})
            for name, parameter in parameters.items()
        }
        return priors | ({DISCREPANCY: Parameter(min=0, max=self.discrepancy)} if self.discrepancy else {})


STUDIES = {"closure", "closure_data", "rerun"}
"""The settings that do not change a posterior."""
DISCREPANCY = "discrepancy"
"""The name of the parameter that the setting adds."""
