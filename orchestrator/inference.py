"""Trains a campaign's emulator on its simulations, and calibrates with it."""

from concurrent.futures import Executor
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from littlebang.analysis.arrays import Progress, some
from littlebang.analysis.settings import ProcessSettings
from littlebang.orchestrator.campaign import Campaign
from littlebang.orchestrator.data import Measurements
from littlebang.orchestrator.derived import DerivedInputs, automatic_points, derive
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.store import Store
from littlebang.runners.model import Array, fingerprint

if TYPE_CHECKING:
    import xarray as xr

    from littlebang.analysis.emulator import Emulator
    from littlebang.analysis.predictor import Predictor
    from littlebang.analysis.problem import Problem

# Each rises when the numerics of its step change.
EMULATOR_VERSION = 2
CALIBRATION_VERSION = 2

MOST_TRAINING_POINTS = 10_000
_MOST_SUSPECTS, _FAILED_PULL = 0.1, 10.0


def _size_fault(campaign: Campaign, points: int) -> str | None:
    fewest = sum(parameter.min < parameter.max for parameter in campaign.parameters.values()) + 2
    if fewest <= points <= MOST_TRAINING_POINTS:
        return None
    return f"The emulator takes {fewest} to {MOST_TRAINING_POINTS} training points, but there are {points}."


def check_size(campaign: Campaign) -> None:
    """Raise `InputError` if no emulator could be trained on the design."""
    if runs := campaign.training_set:
        if fault := _size_fault(campaign, int((runs.usable & runs.training).sum())):
            raise InputError(f"{campaign.path}: model.design: {fault}")
    elif fault := _size_fault(campaign, campaign.design.points):
        raise InputError(
            f"{campaign.path}: design.points: {fault} Change design.points, or stop at `--until simulate`."
        )


def input_choices(campaign: Campaign, logarithmic: list[str]) -> list[DerivedInputs]:
    """The inputs that the file asks for; or else the parameters, and the model's own functions."""
    asked = campaign.settings.emulator.inputs
    own = automatic_points(
        {n: f for n, f in campaign.functions.items() if n not in campaign.settings.functions}
    )
    choices = [asked] if asked is not None else [{}, own][: 1 + bool(own)]
    return [derive(list(campaign.parameters), logarithmic, campaign.functions, at) for at in choices]


def log_uniform(campaign: Campaign) -> list[str]:
    return [name for name, parameter in campaign.parameters.items() if parameter.prior == "log-uniform"]


def usable_runs(store: Store) -> tuple["xr.Dataset", "xr.Dataset"]:
    """The training runs and the held-out runs, labelled by their `point`."""
    runs = store.load("simulations").to_dataset()
    runs = runs.assign_coords(point=np.arange(runs.sizes["point"])).isel(point=runs["usable"].values)
    return runs.isel(point=runs["training"].values), runs.isel(point=~runs["training"].values)


def completed(campaign: Campaign, store: Store) -> Measurements:
    """With stand-ins for the rows that are only predicted. No calibration fits those."""
    data = campaign.measurements
    return data if data.measured.all() else data.completed(usable_runs(store)[0]["outputs"].values)


def _estimator(campaign: Campaign, data: Measurements, choices: list[DerivedInputs]) -> "Emulator":
    from littlebang.analysis.emulator import Emulator

    settings, rows = campaign.settings.emulator, campaign.rows
    return Emulator(
        **settings.model_dump(include={"components", *ProcessSettings.model_fields}),
        transforms=rows.spread(settings.transform, "auto", "emulator.transform"),
        weights=np.array(rows.spread(settings.weights, 1.0, "emulator.weights")),
        groups=rows.decomposed_by(settings),
        measured=(data.values, data.errors),
        inputs=[each if each.columns or each.logarithmic else None for each in choices],
    )


def _train(
    estimator: "Emulator", runs: "xr.Dataset", executor: Executor, progress: Progress, *, screen: bool
) -> tuple["xr.Dataset", list[int]]:
    """Fit, and return the scores of leave-one-out and the points that `screen` has left out."""
    from littlebang.analysis.validation import OUTLYING_PULL, far_off, score

    design, outputs, errors = (runs[name].values for name in ("design", "outputs", "errors"))

    def fit(kept: Array) -> "xr.Dataset":
        estimator.fit(design[kept], outputs[kept], errors=errors[kept], executor=executor, progress=progress)
        fitted = estimator.predictor_
        return score(runs["outputs"][kept], *fitted.leave_one_out(outputs[kept]), fitted.components.transform)

    def missed(predicted: Array) -> Array:
        return far_off(outputs, predicted, estimator.predictor_.components.transform)

    scores = fit(np.ones(len(design), bool))
    # One run in n widens the error bars so much that its own pull stays near the root of n.
    suspects = scores["worst_pull"].values > np.clip(0.5 * len(design) ** 0.5, OUTLYING_PULL, _FAILED_PULL)
    suspects &= missed(scores["predicted"].values)
    if not screen or not 0 < suspects.mean() <= _MOST_SUSPECTS:
        return scores, []
    # A failed run also spoils its neighbours' predictions, so a fit without any of them has the last word.
    scores = fit(~suspects)
    if ((failed := suspects & missed(estimator.predictor_.means(design))) != suspects).any():
        scores = fit(~failed)
    return scores, runs["point"].values[failed].tolist()


def emulate(campaign: Campaign, store: Store, executor: Executor, progress: Progress) -> "xr.DataTree":
    """Train on the usable training points, and validate by leave-one-out and on the usable others."""
    import xarray as xr

    from littlebang.analysis.validation import doubts, score

    training, held_out = usable_runs(store)
    if fault := _size_fault(campaign, training.sizes["point"]):
        raise CampaignError(fault)
    positive = [name for name in log_uniform(campaign) if (training["design"].sel(parameter=name) > 0).all()]
    estimator = _estimator(campaign, completed(campaign, store), choices := input_choices(campaign, positive))

    try:
        # Our own simulations tell when they fail. A table's runs may not.
        left_out, failed = _train(estimator, training, executor, progress, screen=bool(campaign.training_set))
    except ValueError as error:
        raise CampaignError(f"The emulator cannot be trained. {error}") from error
    warnings = (
        [
            f"{len(failed)} runs are so far from the others that they are left out as failed, "
            f"at point {some(failed, 20)}."
        ]
        if failed
        else []
    )
    predictor, transform = estimator.predictor_, estimator.predictor_.components.transform
    groups = {
        "model": predictor.to_dataset(parameters=list(campaign.parameters), observables=campaign.names),
        "leave_one_out": left_out,
    }
    warnings += doubts(left_out, "training runs")
    if held_out.sizes["point"]:
        groups["validation"] = score(
            held_out["outputs"], *predictor.moments(held_out["design"].values), transform
        )
        warnings += doubts(groups["validation"], "validation runs")
    refused = np.isin(estimator.transforms, ("log", "sqrt")) & (transform.names == "none")
    if refused.any():
        warnings.append(
            f"{refused.sum()} observables, such as {campaign.names[refused.argmax()]}, are not positive in "
            "every run, so they are emulated without their transform."
        )
    facts = {
        "version": EMULATOR_VERSION,
        "scaling": estimator.choice_["scaling"],
        "components": len(predictor.processes),
        "decomposition": campaign.settings.emulator.decomposition,
        "inputs": predictor.inputs.derive and asdict(choices[estimator.choice_["inputs"]]),
        "trials": [trial | {"inputs": str(choices[trial["inputs"]])} for trial in estimator.trials_],
        "warnings": warnings,
    }
    return xr.DataTree.from_dict(groups | {"/": xr.Dataset(attrs=facts)})


def restore(emulator: "xr.DataTree") -> "Predictor":
    """The predictor of what `emulate` returns."""
    from littlebang.analysis.predictor import Predictor

    inputs = emulator.attrs["inputs"]
    return Predictor.from_dataset(emulator["model"].to_dataset(), inputs and DerivedInputs(**inputs))


def pose(campaign: Campaign, name: str, store: Store) -> "Problem":
    """A calibration with the stored emulator, so that a resumed run starts from the same numbers."""
    from littlebang.analysis.problem import Problem

    return Problem(
        predictor=restore(store.load("emulator")),
        parameters=campaign.parameters,
        settings=campaign.calibrations[name],
        measured_covariance=completed(campaign, store).covariance,
        used=campaign.rows_used(name),
    )


def calibrate(
    campaign: Campaign, name: str, store: Store, executor: Executor, progress: Progress
) -> "xr.DataTree":
    import xarray as xr

    from littlebang.analysis import calibration

    problem, values = pose(campaign, name, store), completed(campaign, store).values
    labelled = xr.DataArray(values, coords={"observable": campaign.names})
    tree = calibration.calibrate(
        problem, labelled, seed=campaign.settings.seed, executor=executor, progress=progress
    )
    if "predictions" in tree:
        found, known = tree["predictions"].to_dataset(), labelled.copy(data=campaign.measurements.measured)
        tree["predictions"] = found.assign(found[["value", "error", "pull"]].where(known))
    # Evidences compare only as densities of the same numbers, and components belong to one emulator.
    space = problem.settings.likelihood != "full" and store.attributes("emulator")["key"]
    tree.attrs["data"] = fingerprint(
        sorted(zip(np.array(campaign.names)[problem.used], values[problem.used], strict=True)), space
    )
    return tree
