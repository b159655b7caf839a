"""What each named group of the store depends on, and the group that describes the campaign."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from littlebang.analysis.settings import STUDIES
from littlebang.orchestrator.campaign import Campaign
from littlebang.orchestrator.citations import citations
from littlebang.orchestrator.inference import (
    CALIBRATION_VERSION,
    EMULATOR_VERSION,
    input_choices,
    log_uniform,
)
from littlebang.orchestrator.panels import arrange
from littlebang.orchestrator.store import digest
from littlebang.runners.model import fingerprint

if TYPE_CHECKING:
    import xarray as xr

NAMED_RESULTS = ("calibrations", "closures", "reruns")
"""The groups of the store that have a member per calibration."""


def _for_report(campaign: Campaign) -> dict[str, list[Any]]:
    return {
        "data_table": list(campaign.table.items()),
        "panels": arrange(campaign),
        "methods": citations(campaign),
    }


def result_keys(campaign: Campaign, simulations: str | None) -> dict[str, str]:
    """The keys of the other groups. They follow the checksum of the outputs, however those came about."""
    data, rows, settings = campaign.measurements, campaign.rows, campaign.settings.emulator
    emulator = fingerprint(
        EMULATOR_VERSION,
        simulations,
        settings.model_dump(),
        settings.scaling == "error" and digest(data.errors),
        settings.scaling == "value" and digest(data.values),
        rows.decomposed_by(settings),
        [rows.spread(by_pattern, None, "") for by_pattern in (settings.transform, settings.weights)],
        [asdict(inputs) for inputs in input_choices(campaign, log_uniform(campaign))],
    )
    measured = [digest(data.values), digest(data.covariance), data.groups]
    priors = [parameter.model_dump(exclude={"label"}) for parameter in campaign.parameters.values()]
    labels = {name: parameter.label for name, parameter in campaign.parameters.items()}
    given = CALIBRATION_VERSION, emulator, measured, priors, campaign.settings.seed
    keys = {
        "campaign": fingerprint(
            CALIBRATION_VERSION,
            campaign.text,
            campaign.path.name,
            campaign.names,
            measured,
            priors,
            labels,
            _for_report(campaign),
        ),
        "emulator": emulator,
        "survey": fingerprint(given),
    }
    for name, own in campaign.calibrations.items():
        key = fingerprint(name, given, own.model_dump(exclude=STUDIES), digest(campaign.rows_used(name)))
        keys[f"calibrations/{name}"] = key
        if own.closure:
            keys[f"closures/{name}"] = fingerprint(key, own.closure, own.closure_data)
        if own.rerun:
            keys[f"reruns/{name}"] = fingerprint(key, own.rerun)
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
            "functions": {name: function.model_dump() for name, function in campaign.functions.items()},
            "studies": {name: s.model_dump(include=STUDIES) for name, s in campaign.calibrations.items()},
            **_for_report(campaign),
        },
    )
