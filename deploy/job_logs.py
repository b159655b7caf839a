"""The ends of jobs' logs."""

from pathlib import Path

ENDED = "The job ended with status"
"""The start of the last line in a job's log."""


def tail(*files: Path) -> str:
    """The last lines of each file that exists."""
    kept = []
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 8000, 0))
            kept += file.read().decode(errors="replace").splitlines()[-20:]
    return "\n".join(kept)


def failed_ending(log: Path) -> str:
    """The end of a log whose last job has failed; else nothing."""
    ending = tail(log)
    last = ending.rpartition("\n")[2]
    return ending if last.startswith(ENDED) and last != f"{ENDED} 0." else ""
