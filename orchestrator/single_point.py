"""`simulate`: the model at one point, in this process."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from littlebang.orchestrator.campaign import Setup, load_setup, located
from littlebang.orchestrator.data import with_estimate
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.jobs import explain
from littlebang.runners.model import InputChanged, Parameters, run_tasks
from littlebang.runners.settings import suggest

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _at_point(
    file: Path | str, parameters: Parameters | None, seed: int | None, **counts: int | None
) -> tuple[Setup, dict[str, float], int]:
    setup = load_setup(file, {name: count for name, count in counts.items() if count is not None})
    placeholders = setup.model.placeholders()
    known = [*setup.parameters, *(placeholders or ())]
    for name, value in (parameters or {}).items():
        if name not in known and (known or placeholders is not None):
            raise InputError(f"{setup.path} has no parameter {name!r}. {suggest(name, known)}")
        if not math.isfinite(value):
            raise InputError(f"The parameter {name!r} should be finite, but is {value}.")
    point = setup.middle | {name: float(value) for name, value in (parameters or {}).items()}
    setup.check_point(point)
    return setup, point, setup.settings.seed if seed is None else seed


@contextmanager
def _simulating(setup: Setup) -> Iterator[None]:
    try:
        with located(setup.path):
            setup.model.prepare()
            yield
    except InputError:
        raise
    except (Exception, InputChanged) as error:
        raise CampaignError(f"The simulation failed: {explain(error)}") from error


def picture(
    file: Path | str,
    parameters: Parameters | None = None,
    *,
    system: str | None = None,
    centrality: tuple[float, float] | None = None,
    samples: int | None = None,
    seed: int | None = None,
) -> "Figure":
    """One event of a chain, by default from the class of the data table's first row."""
    from littlebang.analysis.reporting.event import event_figure
    from littlebang.runners.chain import ChainModel
    from littlebang.runners.observables.labels import species_label

    setup, point, seed = _at_point(file, parameters, seed, samples=samples)
    if not isinstance(setup.model, ChainModel):
        raise InputError(f'{setup.path}: only a model of kind "chain" has events to picture.')
    with _simulating(setup):
        portrait = setup.model.portrait(point, seed, system, centrality)
    spectra = {species_label(name): curve for name, curve in portrait.spectra.items()}
    return event_figure(**vars(replace(portrait, spectra=spectra)))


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
    setup, point, seed = _at_point(file, parameters, seed, events=events, samples=samples)
    with _simulating(setup):
        if task is not None:
            tasks = setup.model.tasks(point)
            if not (chosen := [each for each in tasks if each.label == task]):
                labels = [each.label for each in tasks[:20]]
                raise InputError(f"This point has no task {task!r}. {suggest(task, labels)}")
            run_tasks(setup.model, point, seed, chosen[:1])
            return pd.DataFrame()
        estimate = setup.model.reduce(point, run_tasks(setup.model, point, seed))
    for warning in estimate.warnings:
        warnings.warn(warning, stacklevel=2)
    return with_estimate(setup.table, estimate)
