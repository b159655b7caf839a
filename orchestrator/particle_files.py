"""`analyze`: the observables of a data table, from particle files."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from littlebang.orchestrator.data import read_requests, with_estimate
from littlebang.orchestrator.data_sources import DataSettings, read_data
from littlebang.orchestrator.errors import InputError
from littlebang.runners.settings import suggest

Files = Path | str | Iterable[Path | str]
Range = tuple[float, float]


def existing(files: Files) -> list[Path]:
    """Raises `InputError` for a file that is missing, or would count twice."""
    paths = [Path(file) for file in ([files] if isinstance(files, Path | str) else files)]
    if not paths:
        raise InputError("Name at least one particle file.")
    counts = Counter(path.resolve() for path in paths)
    for path in paths:
        if not path.is_file():
            raise InputError(
                f"{path}: {'this is a folder. Name its files' if path.is_dir() else 'no such file'}."
            )
        if counts[path.resolve()] > 1:
            raise InputError(f"{path}: the file is named twice, so its events would count twice.")
    return paths


def check_covers(covers: Range | None) -> Range | None:
    if covers and not 0 <= covers[0] < covers[1] <= 100:
        raise InputError(
            "The files' centralities must rise within 0 to 100, but are {:g} to {:g}.".format(*covers)
        )
    return covers and (float(covers[0]), float(covers[1]))


@contextmanager
def readers(workers: int | None) -> Iterator[Executor]:
    """Threads, since the kernels that read and count hold no lock."""
    executor = ThreadPoolExecutor(workers or len(os.sched_getaffinity(0)))
    try:
        with threadpool_limits(1):
            yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def analyze(
    files: Files,
    data: Path | str,
    *,
    system: str | None = None,
    covers: Range | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """The rows of the table `data`, in order, with `value` and `error` from the events of the files.

    `covers` is the range of centrality that the files hold, if they are not minimum bias. With `system`, only
    its rows are taken.
    """
    from littlebang.runners.events.recorded import Recorded

    paths, table = existing(files), read_data(DataSettings(file=str(data)), Path(), binned=True).table
    requests = read_requests(table)
    systems = list(dict.fromkeys(request.system for request in requests if request.system))
    if (system is None and len(systems) > 1) or (system is not None and system not in systems):
        problem = (
            "there are several systems, so name one with --system"
            if system is None
            else f"no row is of {system!r}"
        )
        raise InputError(f"{table.path}: {problem}. {suggest(system or '', systems)}")
    rows = [row for row, request in enumerate(requests) if system is None or request.system == system]
    recorded = Recorded([requests[row] for row in rows], check_covers(covers))
    with readers(workers) as executor:
        estimate = recorded.estimate(paths, executor)
    for warning in estimate.warnings:
        warnings.warn(warning, stacklevel=2)
    return with_estimate(table.only(rows), estimate)
