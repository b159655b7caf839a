"""Which runs of a training set that was made elsewhere can be used, and why the others cannot."""

from collections.abc import Sequence

import numpy as np

from littlebang.analysis.arrays import Array, some

_WILD = 10.0
"""A value is wild this many times the width of its column's central 90% away from that interval."""
_MOST_ZEROS = 0.25
_FEWEST_TO_JUDGE = 20


def _far_out(values: Array) -> Array:
    low, high = np.quantile(values, [0.05, 0.95])
    return np.asarray(np.abs(values - values.clip(low, high)) > _WILD * (high - low))


def _wild(column: Array) -> Array:
    """A long tail is not wild if it is tame in the logarithm. A repeated code such as -999 counts once."""
    values, places = np.unique(column, return_inverse=True)
    wild, sized = _far_out(values), np.sign(values) * np.sign(np.median(values)) > 0
    if wild.any() and sized.mean() >= 0.9:
        wild[sized] &= _far_out(np.log(np.abs(values[sized])))
    return np.asarray(wild[places])


def _false_zeros(column: Array) -> Array:
    """Zeros in a column whose other values have one sign, and end well short of zero."""
    if not 0 < (zero := column == 0).mean() <= _MOST_ZEROS:
        return zero & False
    if len(others := np.unique(column[~zero])) < _FEWEST_TO_JUDGE // 2 or others[0] < 0 < others[-1]:
        return zero & False
    sizes = np.sort(np.abs(others))
    return np.asarray(zero & (sizes[0] > sizes[max(5, len(sizes) // 10)] - sizes[0]))


def screen(
    design: Array, outputs: Array, errors: Array, *, parameters: Sequence[str], observables: Sequence[str]
) -> list[str]:
    """For each run, the cause for leaving it out, or an empty string. Of identical runs, the first stays."""
    causes = [""] * len(design)

    def blame(cells: Array, names: Sequence[str], cause: str) -> None:
        for run in np.flatnonzero(cells.any(axis=1)):
            causes[run] = (
                causes[run] or f"{cause}: {some([names[i] for i in np.flatnonzero(cells[run]).tolist()], 1)}"
            )

    blame(np.isnan(design), parameters, "a parameter is missing")
    blame(np.isnan(outputs), observables, "an output is missing")
    blank = (outputs == 0).all(axis=1, keepdims=True)
    if outputs.shape[1] > 2 and np.count_nonzero(np.median(np.nan_to_num(outputs), axis=0)) > 2:
        blame(blank & (outputs == 0), observables, "all outputs are zero")

    for test, cause in (
        (_wild, "an output is wild"),
        (_false_zeros, "an output is zero, unlike in any other run"),
    ):
        if len(whole := np.flatnonzero([not each for each in causes])) >= _FEWEST_TO_JUDGE:
            cells = np.zeros(outputs.shape, bool)
            cells[whole] = np.column_stack([test(column) for column in outputs[whole].T])
            # A zero that states an error has been measured.
            blame(cells & ~((outputs == 0) & (errors > 0)), observables, cause)

    seen: dict[bytes, int] = {}
    for run in np.flatnonzero([not cause for cause in causes]).tolist():
        if (first := seen.setdefault(design[run].tobytes() + outputs[run].tobytes(), run)) != run:
            causes[run] = f"it repeats another run: point {first}"
    return causes
