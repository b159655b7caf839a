"""`simulate`: the model at one point, in this process."""

import math
import warnings
from pathlib import Path

import pandas as pd

from littlebang.orchestrator.campaign import load_setup, located
from littlebang.orchestrator.data import with_estimate
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.jobs import explain
from littlebang.runners.model import InputChanged, Parameters, run_tasks
from littlebang.runners.settings import suggest


def simulate(
    file: Path | str,
    parameters: Parameters | None = None,
    *,
    events: int | None = None,
    samples: int | None = None,
    seed: int | None = None,
    task: str | None = None,
) -> pd.DataFrame:
    """The data table's rows, in order, with the model's `value` and `error` in place of the measured ones.

    Parameters that are not given take the middle of their range. `events`, `samples` and `seed` override the
    campaign file. Statistics too thin for a value give NaN and a warning. With the label of a `task`, only
    that task runs, which repeats its failure if it has one, and the table is empty.
    """
    counts = {name: count for name, count in (("events", events), ("samples", samples)) if count is not None}
    setup = load_setup(file, counts)
    model, placeholders = setup.model, setup.model.placeholders()
    known = [*setup.parameters, *(placeholders or ())]
    for name, value in (parameters or {}).items():
        if name not in known and (known or placeholders is not None):
            raise InputError(f"{setup.path} has no parameter {name!r}. {suggest(name, known)}")
        if not math.isfinite(value):
            raise InputError(f"The parameter {name!r} should be finite, but is {value}.")
    point = setup.middle | {name: float(value) for name, value in (parameters or {}).items()}
    setup.check_point(point)
    seed = setup.settings.seed if seed is None else seed
    try:
        with located(setup.path):
            model.prepare()
            tasks = model.tasks(point)
            if task is not None:
                if not (chosen := [each for each in tasks if each.label == task]):
                    labels = [each.label for each in tasks[:20]]
                    raise InputError(f"This point has no task {task!r}. {suggest(task, labels)}")
                run_tasks(model, point, seed, chosen[:1])
                return pd.DataFrame()
            estimate = model.reduce(point, run_tasks(model, point, seed))
    except InputError:
        raise
    except (Exception, InputChanged) as error:
        raise CampaignError(f"The simulation failed: {explain(error)}") from error
    for warning in estimate.warnings:
        warnings.warn(warning, stacklevel=2)
    return with_estimate(setup.table, estimate)
