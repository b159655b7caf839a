"""Where a task's time goes. Stages draw on each other's output as it comes, so their times interleave."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

_seconds: dict[str, float] = defaultdict(float)


@contextmanager
def timed(stage: str) -> Iterator[None]:
    """Count the wall time, less that of the stages within."""
    start = time.perf_counter() - sum(_seconds.values())
    try:
        yield
    finally:
        _seconds[stage] += time.perf_counter() - sum(_seconds.values()) - start


def timed_each(stage: str, items: Iterable[Item]) -> Iterator[Item]:
    """Count the time that it takes to make them."""
    own = iter(items)
    while True:
        with timed(stage):
            try:
                item = next(own)
            except StopIteration:
                return
        yield item


def take() -> dict[str, float]:
    """The seconds of each stage since the last call."""
    found = {stage: round(seconds, 4) for stage, seconds in _seconds.items()}
    _seconds.clear()
    return found
