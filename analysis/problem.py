"""All that defines a calibration, apart from the measured values."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from littlebang.analysis.arrays import Array
from littlebang.analysis.likelihood import COMPONENT_ERRORS, Likelihood
from littlebang.analysis.predictor import Predictor
from littlebang.analysis.priors import Prior
from littlebang.analysis.settings import CalibrationSettings, Parameter
from littlebang.analysis.target import Target


@dataclass(frozen=True, kw_only=True)
class Problem:
    predictor: Predictor
    parameters: Mapping[str, Parameter]
    """The model's, in the order in which the predictor takes them."""
    settings: CalibrationSettings
    measured_covariance: Array
    used: Array
    """A mask of the observables that are fitted."""

    @cached_property
    def prior(self) -> Prior:
        return Prior(list(self.settings.priors(self.parameters).values()))

    @property
    def names(self) -> list[str]:
        return list(self.settings.priors(self.parameters))

    @property
    def free_names(self) -> list[str]:
        return [name for name, free in zip(self.names, self.prior.free, strict=True) if free]

    @property
    def covariance(self) -> Array:
        return self.measured_covariance * self.settings.error_scale**2

    def model_part(self, points: Array) -> Array:
        """Points without the discrepancy's scale."""
        return points[:, : len(self.parameters)]

    def target(self, values: Array) -> Target:
        """The posterior, given a value for every observable."""
        settings, given = self.settings, (self.predictor, values, self.covariance, self.used)
        if (form := settings.likelihood) == "full":
            return Target(self.prior, Likelihood.full(*given, discrepancy=bool(settings.discrepancy)))
        error = settings.component_error or COMPONENT_ERRORS.get(form, 0.0)
        return Target(self.prior, Likelihood.in_components(*given, form=form, error=error))
