"""How well an emulator predicts runs that it has not seen."""

import numpy as np
import xarray as xr

from littlebang.analysis.emulator import Emulator

SCORES = ("rms_error", "r2", "rms_pull", "coverage")


def validate_emulator(emulator: Emulator, inputs: xr.DataArray, outputs: xr.DataArray) -> xr.Dataset:
    """Predictions at held-out points, and `SCORES` per observable.

    `inputs` has dimensions (point, parameter) and `outputs` (point, observable). `r2` is the share of the
    held-out variance that is explained. For honest error bars `rms_pull`, the miss in predicted standard
    deviations, is near 1, and `coverage`, the share inside the 95% interval, is near 0.95.
    """
    predicted, sd = (outputs.copy(data=moment) for moment in emulator.moments(inputs.values))
    miss = predicted - outputs
    square_error = (miss**2).mean("point")
    variance = outputs.var("point")
    pull = (miss / sd.where(sd > 0)).fillna(0.0)
    return xr.Dataset(
        {
            "simulated": outputs,
            "predicted": predicted,
            "sd": sd,
            "rms_error": np.sqrt(square_error),
            "r2": 1 - square_error / variance.where(variance > 0),
            "rms_pull": np.sqrt((pull**2).mean("point")),
            "coverage": (abs(pull) < 1.96).mean("point"),
        }
    )
