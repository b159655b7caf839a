"""The values of a system's rows, and what a user has to know of thin statistics."""

from collections.abc import Iterator

import numpy as np

from littlebang.runners.events import audit
from littlebang.runners.events.pipeline import UNMATCHED
from littlebang.runners.events.scheme import Done, Scheme
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.model import Estimate
from littlebang.runners.observables.catalog import Observable, rooted
from littlebang.runners.observables.doubts import Count, doubt


def is_empty(scheme: Scheme, collision: Collision) -> bool:
    """Whether a class holds less than one event, and so has no values."""
    return scheme.events_in(collision) < 1 - 1e-9


def thin(scheme: Scheme, row: Observable, collision: Collision) -> str:
    """What to do if a class has too few events for the row, and else nothing."""
    held, least = scheme.events_in(collision), row.kind.least_events
    if held > least - 1e-9:
        return ""
    return (
        f"{row.place}: {collision} holds {held:.3g} events, but {row.name} needs {least}. "
        f"Raise {scheme.more} to {np.ceil(scheme.count * least / held - 1e-6):.0f}."
    )


def _of_stages(scheme: Scheme, done: Done) -> Iterator[str]:
    pipeline, settings = scheme.pipeline, scheme.settings
    if sampled := [summary[UNMATCHED][0] for _, summary in done if UNMATCHED in summary]:
        yield from settings.hydro.warnings(hadron_gas(), pipeline.eos)
    for collision in pipeline.collisions:
        yield from settings.initial.warnings(collision, pipeline.files)
    for collision in pipeline.collisions:
        own = [summary for task, summary in done if getattr(task.spec, "collision", None) == collision]
        yield from audit.warnings(own or [summary for _, summary in done])
    if sampled and np.median(sampled) > 0.1:
        yield (
            "Over a tenth of the hadrons come from fluid with a principal pressure near or below zero, "
            "which particles cannot have. Their viscous corrections were scaled back."
        )


def estimate(scheme: Scheme, done: Done) -> Estimate:
    """In the order of the pipeline's rows."""
    rows, sums = scheme.pipeline.rows, scheme.sums(done)
    results, notes = np.full((len(rows), 2), np.nan), [thin(scheme, *row) for row in rows]
    # Class by class, so that one class's weights are held at a time.
    for index in sorted(range(len(rows)), key=lambda index: rows[index][1].centrality or ()):
        row, collision = rows[index]
        if not is_empty(scheme, collision):
            found = row.before_root(own := sums(row, collision))
            results[index] = rooted(*found, row.kind.root)
            notes[index] += " " + doubt(Count(scheme.more, scheme.count), row, own, *found)
    # Those of rows without a value come last, where the account of a failed point looks for its cause.
    ordered = [notes[index].strip() for index in np.argsort(np.isnan(results[:, 0]), kind="stable")]
    cautions = [scheme.caution(row) for row, _ in rows]
    warnings = [*_of_stages(scheme, done), *filter(None, cautions + ordered)]
    return Estimate(results[:, 0], results[:, 1], warnings)
