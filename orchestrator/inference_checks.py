"""Whether the settings of inference fit the rest of a campaign. Errors start with the key at fault."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from littlebang.analysis.settings import DISCREPANCY
from littlebang.orchestrator.derived import evaluate
from littlebang.orchestrator.errors import InputError, describe_point
from littlebang.runners.formulas import Formula
from littlebang.runners.settings import suggest

if TYPE_CHECKING:
    from littlebang.orchestrator.campaign import Campaign


def _check_functions(campaign: "Campaign") -> None:
    names, parameters = list(campaign.parameters), campaign.parameters.values()
    points = np.random.default_rng(0).uniform(
        [p.min for p in parameters], [p.max for p in parameters], (256, len(names))
    )
    inputs = campaign.settings.emulator.inputs or {}
    for name in inputs.keys() - campaign.functions.keys():
        raise InputError(
            f"emulator.inputs: there is no function {name!r}. {suggest(name, campaign.functions)}"
        )
    for name, function in campaign.functions.items():
        if name in campaign.settings.functions and function.variable in names:
            raise InputError(
                f"functions.{name}.variable: {function.variable!r} is a parameter. Choose another name."
            )
        for unknown in sorted(function.parameters.union(function.keep) - set(names)):
            raise InputError(
                f"functions.{name}: {unknown!r} is not a parameter. "
                + suggest(unknown, [*names, function.variable])
            )
        at = [*np.linspace(function.min, function.max, 21), *inputs.get(name, ())]
        values = evaluate(Formula(function.formula), function.variable, at, names, points)
        for point, column in np.argwhere(~np.isfinite(values)):
            where = {
                key: x for key, x in zip(names, points[point], strict=True) if key in function.parameters
            }
            raise InputError(
                f"functions.{name}.formula: it has no finite value at "
                f"{describe_point({function.variable: at[column], **where})}."
            )


def _check_calibration(campaign: "Campaign", name: str) -> None:
    settings, parameters, place = campaign.calibrations[name], campaign.parameters, f"calibration.{name}"
    runs = campaign.training_set
    for fixed, value in settings.fixed.items():
        if fixed not in parameters:
            raise InputError(f"{place}.fixed: {fixed!r} is not a parameter. {suggest(fixed, parameters)}")
        if not parameters[fixed].min <= value <= parameters[fixed].max:
            raise InputError(f"{place}.fixed: {fixed} = {value:g} is outside the range of that parameter.")
        if runs and not np.ptp(runs.design[runs.usable, list(parameters).index(fixed)]):
            raise InputError(
                f"{place}.fixed: {fixed} is the same in every run, so fixing it would have no effect."
            )
    if all(parameter.value is not None or each in settings.fixed for each, parameter in parameters.items()):
        raise InputError(f"{place}.fixed: no parameter is left to calibrate.")
    if settings.discrepancy and DISCREPANCY in parameters:
        raise InputError(f"{place}.discrepancy: this adds a parameter {DISCREPANCY!r}. Rename yours.")
    if settings.rerun and runs:
        raise InputError(
            f"{place}.rerun: a table cannot be simulated. Run the exported posterior elsewhere, and add "
            "those runs as validation runs."
        )
    held_out = (~runs.training).sum() if runs else campaign.design.validation
    if settings.closure and settings.closure_data == "runs" and not held_out:
        raise InputError(f'{place}.closure_data: "runs" needs validation runs.')
    if settings.sampler == "pocomc" and not find_spec("pocomc"):
        raise InputError(
            f'{place}.sampler: pocoMC is not installed. In the source folder: pip install ".[pocomc]"'
        )


def check_inference(campaign: "Campaign") -> None:
    campaign.rows.check(campaign.settings.emulator, campaign.calibrations)
    if campaign.settings.emulator.scaling == "value":
        for row in np.flatnonzero(campaign.measurements.values == 0).tolist():
            raise InputError(f"emulator.scaling: the value in {campaign.table.place(row)} is zero.")
    _check_functions(campaign)
    for name in campaign.calibrations:
        _check_calibration(campaign, name)
