"""What a report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from littlebang.analysis.arrays import Array
from littlebang.analysis.predictor import Predictor
from littlebang.analysis.settings import Parameter
from littlebang.analysis.validation import scored_runs


@dataclass(frozen=True)
class Calibration:
    """None stands for a study that has not been computed."""

    tree: xr.DataTree
    priors: Mapping[str, Parameter]
    bands: Mapping[str, xr.Dataset]
    closure: xr.Dataset | None
    rerun: xr.Dataset | None


@dataclass(frozen=True, kw_only=True)
class Contents:
    """The groups of a store. `emulator`, `predictor` and `survey` are there together, or not at all."""

    parameters: Mapping[str, Parameter]
    campaign: xr.Dataset
    simulations: xr.Dataset
    emulator: xr.DataTree | None
    predictor: Predictor | None
    survey: xr.Dataset | None
    calibrations: Mapping[str, Calibration | None]
    evidence: pd.DataFrame
    versions: Mapping[str, str]
    programs: Sequence[Mapping[str, str]]
    pictures: Mapping[str, bytes]
    """Further PNG images, by their captions."""

    @property
    def converged(self) -> dict[str, Calibration]:
        return {name: own for name, own in self.calibrations.items() if own and own.tree.attrs["converged"]}

    @property
    def scored(self) -> dict[str, xr.Dataset]:
        return scored_runs(self.emulator or xr.DataTree())

    @property
    def simulated(self) -> bool:
        """Or else the runs come from a table."""
        return "cpu_hours" in self.simulations.attrs

    @property
    def fitted(self) -> Array:
        """The rows that some calibration fits. Before any has converged, all that are measured."""
        masks = [own.tree["predictions"].to_dataset()["used"].values for own in self.converged.values()]
        return np.any(masks or [self.campaign["value"].notnull().values], axis=0)
