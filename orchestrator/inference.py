"""The results that follow from the simulations: their keys, and how each is computed and stored."""

from concurrent.futures import Executor
from typing import TYPE_CHECKING

import numpy as np

from littlebang.analysis.arrays import Progress
from littlebang.orchestrator.campaign import Campaign
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.store import Store, digest
from littlebang.runners.model import Array, fingerprint

if TYPE_CHECKING:
    import xarray as xr

# Each rises when the numerics of its step change.
EMULATOR_VERSION = 1
CALIBRATION_VERSION = 1

MOST_TRAINING_POINTS = 10_000


def _scale(campaign: Campaign) -> Array | None:
    return campaign.measurements.errors if campaign.settings.emulator.scaling == "error" else None


def _size_fault(campaign: Campaign, points: int) -> str | None:
    fewest = len(campaign.parameters) + 2
    if fewest <= points <= MOST_TRAINING_POINTS:
        return None
    return (
        f"The emulator takes {fewest} to {MOST_TRAINING_POINTS} training points, but there are {points}. "
        "Change design.points, or stop at `--until simulate`."
    )


def check_size(campaign: Campaign) -> None:
    """Raise `InputError` if no emulator could be trained on the design."""
    if fault := _size_fault(campaign, campaign.design.points):
        raise InputError(f"{campaign.path}: design.points: {fault}")


def result_keys(campaign: Campaign, simulations: str | None) -> dict[str, str]:
    """The keys of the other groups. They follow the checksum of the outputs, however those came about."""
    data, scale = campaign.measurements, _scale(campaign)
    emulator = fingerprint(
        EMULATOR_VERSION,
        simulations,
        campaign.settings.emulator.model_dump(),
        scale is None or digest(scale),
    )
    measured = [digest(data.values), digest(data.covariance), data.groups]
    priors = [parameter.model_dump(exclude={"label"}) for parameter in campaign.parameters.values()]
    labels = {name: parameter.label for name, parameter in campaign.parameters.items()}
    keys = {
        "campaign": fingerprint(campaign.text, campaign.path.name, campaign.names, measured, priors, labels),
        "emulator": emulator,
    }
    for name, settings in campaign.calibrations.items():
        keys[f"calibrations/{name}"] = fingerprint(
            CALIBRATION_VERSION,
            name,
            emulator,
            measured,
            priors,
            settings.model_dump(),
            campaign.settings.seed,
        )
    return keys


def describe(campaign: Campaign) -> "xr.Dataset":
    """The campaign's inputs, so that its results can be read without its files."""
    import xarray as xr

    data = campaign.measurements
    return xr.Dataset(
        {
            "value": ("observable", data.values),
            "error": ("observable", data.errors),
            "covariance": (("observable", "other_observable"), data.covariance),
            "group": ("observable", data.groups),
        },
        coords={"observable": campaign.names},
        attrs={
            "file": str(campaign.path.absolute()),
            "text": campaign.text,
            "seed": campaign.settings.seed,
            "parameters": [{"name": name, **p.model_dump()} for name, p in campaign.parameters.items()],
            "calibrations": list(campaign.calibrations),
            "data_table": list(campaign.table.items()),
        },
    )


def emulate(campaign: Campaign, store: Store, executor: Executor, progress: Progress) -> "xr.DataTree":
    """Train on the usable training points, and validate on the usable others."""
    import xarray as xr

    from littlebang.analysis.emulator import Emulator
    from littlebang.analysis.validation import validate_emulator

    runs = store.load("simulations").to_dataset()
    runs = runs.assign_coords(point=np.arange(runs.sizes["point"])).isel(point=runs["usable"].values)
    training, held_out = runs.isel(point=runs["training"].values), runs.isel(point=~runs["training"].values)
    if fault := _size_fault(campaign, training.sizes["point"]):
        raise CampaignError(fault)
    settings = campaign.settings.emulator
    emulator = Emulator(components=settings.components, scale=_scale(campaign))
    try:
        emulator.fit(
            training["design"].values, training["outputs"].values, executor=executor, progress=progress
        )
    except ValueError as error:
        raise CampaignError(f"The emulator cannot be trained. {error}") from error
    groups = {
        "/": xr.Dataset(attrs={"scaling": settings.scaling, "components": len(emulator.processes_)}),
        "model": emulator.to_dataset(parameters=list(campaign.parameters), observables=campaign.names),
    }
    if held_out.sizes["point"]:
        groups["validation"] = validate_emulator(emulator, held_out["design"], held_out["outputs"])
    return xr.DataTree.from_dict(groups)


def calibrate(
    campaign: Campaign, name: str, store: Store, executor: Executor, progress: Progress
) -> "xr.DataTree":
    """Sample one calibration with the stored emulator, so that a resumed run starts from the same numbers."""
    import xarray as xr

    from littlebang.analysis import calibration
    from littlebang.analysis.emulator import Emulator

    return calibration.calibrate(
        Emulator.from_dataset(store.load("emulator")["model"].to_dataset()),
        campaign.parameters,
        campaign.calibrations[name],
        values=xr.DataArray(campaign.measurements.values, coords={"observable": campaign.names}),
        covariance=campaign.measurements.covariance,
        used=campaign.rows_used(name),
        seed=campaign.settings.seed,
        executor=executor,
        progress=progress,
    )
