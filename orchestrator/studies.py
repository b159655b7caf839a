"""What is asked of an emulator and its posteriors: the survey of the prior, closure tests and reruns."""

from concurrent.futures import Executor
from typing import TYPE_CHECKING

import numpy as np

from littlebang.analysis.arrays import Progress, stacked
from littlebang.orchestrator import inference
from littlebang.orchestrator.campaign import Campaign
from littlebang.orchestrator.errors import InputError
from littlebang.orchestrator.store import Store
from littlebang.runners.model import Array

if TYPE_CHECKING:
    import xarray as xr


def survey(campaign: Campaign, store: Store) -> "xr.Dataset":
    """The prior's predictions and sensitivities, and Novak's `EE` of every run that has been predicted."""
    from littlebang.analysis import sensitivity
    from littlebang.analysis.validation import novak_error, scored_runs

    emulator, data, runs = (
        store.load("emulator"),
        store.load("campaign").to_dataset(),
        inference.usable_runs(store)[0],
    )
    predictor = inference.restore(emulator)
    within = np.all(
        [p.allows(x) for p, x in zip(campaign.parameters.values(), runs["design"].values.T, strict=True)],
        axis=0,
    )
    found = sensitivity.survey(
        predictor, campaign.parameters, data, runs["outputs"].values[within], campaign.settings.seed
    )
    scored = scored_runs(emulator).values()
    errors = np.concatenate(
        [
            novak_error(predictor.components, each, inference.completed(campaign, store).errors)
            for each in scored
        ]
    )
    found = found.assign(EE=("point", errors)).assign_coords(
        point=np.concatenate([each["point"] for each in scored])
    )
    return found.assign_attrs(warnings=sensitivity.doubts(found))


def closure(
    campaign: Campaign, name: str, store: Store, executor: Executor, progress: Progress
) -> "xr.Dataset":
    from littlebang.analysis.closure import NoRuns, run_closure

    runs, problem = inference.usable_runs(store)[1], inference.pose(campaign, name, store)
    held_out = runs["design"].values, runs["outputs"].values
    try:
        tests = run_closure(
            problem, held_out=held_out, seed=campaign.settings.seed, executor=executor, progress=progress
        )
    except NoRuns as error:
        raise InputError(f"{campaign.path}: calibration.{name}.closure_data: {error}") from None
    warnings = []
    if tests.attrs["tests"] < problem.settings.closure:
        warnings.append(f"There are held-out runs for only {tests.attrs['tests']} closure tests of {name!r}.")
    if unconverged := tests.attrs["unconverged"]:
        warnings.append(f"{unconverged} closure tests of {name!r} did not converge, and are left out.")
    return tests.assign_attrs(warnings=warnings)


def rerun_points(campaign: Campaign, name: str, store: Store) -> Array:
    """Distinct draws of a posterior. A larger number of them begins with the smaller one."""
    posterior = store.load(f"calibrations/{name}")["posterior"].to_dataset()
    draws = stacked(posterior, campaign.parameters)
    draws = np.random.default_rng([campaign.settings.seed, 9]).permutation(draws)
    return draws[np.sort(np.unique(draws, axis=0, return_index=True)[1])[: campaign.calibrations[name].rerun]]


def compare_reruns(name: str, store: Store, runs: "xr.Dataset") -> "xr.Dataset":
    """The model's `runs` at `rerun_points`, scored against the emulator."""
    from littlebang.analysis.validation import doubts, score

    runs = runs.assign_coords(point=np.arange(runs.sizes["point"]))
    predictor = inference.restore(store.load("emulator"))
    moments = predictor.moments(runs["design"].values)
    scores = score(runs["outputs"], *moments, predictor.components.transform).assign(design=runs["design"])
    warnings, failures = doubts(scores, f"reruns of {name!r}", spread_out=False), runs.attrs["failures"]
    if failures:
        warnings.append(f"{int((~runs['usable']).sum())} reruns of {name!r} failed: {failures[0]['cause']}")
    return scores.assign_attrs(warnings=warnings, failures=failures, usable=int(runs["usable"].sum()))
