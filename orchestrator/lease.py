"""One driver per campaign, on any host that shares its folder, without the file system's locks.

A lease is a numbered folder in DIR/driver, which appears by an atomic rename. Its holder touches a file there
every second. The holder changes the store and the logs only through links inside its lease, and a successor
removes that lease first. So a driver that stalled and wakes up again finds no path to commit through.
"""

import json
import os
import shutil
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from littlebang.orchestrator.errors import CampaignError, Halted

BEAT_SECONDS = 1.0
SILENT_SECONDS = 30.0
"""A holder that has been silent for this long loses its lease."""
_RESERVE_BYTES = 2**20


def _leases(folder: Path) -> list[Path]:
    return sorted((folder / "driver").glob("[0-9]" * 6))


def _start_time(pid: int) -> float:
    """In seconds since boot, which do not move when the clock is set."""
    process = psutil.Process(pid)
    if process.status() == psutil.STATUS_ZOMBIE:
        raise psutil.NoSuchProcess(pid)
    return float(process.create_time() - psutil.boot_time())


def _last_beat(lease: Path) -> tuple[float, str] | None:
    """When the holder last gave a sign of life, and who it is. None if it is known to be gone."""
    try:
        # Opening a file makes a network file system fetch its times afresh.
        with (lease / "holder.json").open("rb") as file:
            beat, holder = os.fstat(file.fileno()).st_mtime, json.load(file)
        if holder["host"] == socket.gethostname() and abs(_start_time(holder["pid"]) - holder["started"]) > 2:
            return None
    except (FileNotFoundError, ValueError, psutil.NoSuchProcess):
        return None
    except psutil.AccessDenied:
        pass
    return beat, f"process {holder['pid']} on {holder['host']}"


def is_held(folder: Path) -> bool:
    """Whether a driver is at work on the campaign in `folder`."""
    signs = filter(None, map(_last_beat, _leases(folder)[-1:]))
    return any(time.time() - beat < SILENT_SECONDS for beat, _ in signs)


def request_stop(folder: Path) -> None:
    """Ask the driver, if there is one, to end its run."""
    for lease in _leases(folder):
        with suppress(FileNotFoundError):
            (lease / "stop").touch()


class Lease:
    """The right to write in a campaign's folder. Building one takes it, or raises `CampaignError`."""

    def __init__(self, folder: Path, say: Callable[[str], None] = lambda message: None) -> None:
        self._folder, self.token = folder.absolute(), uuid.uuid4().hex[:12]
        self.staging = self._folder / "driver" / f"staging-{self.token}"
        """For drafts. It is beside the store, where Zarr readers do not trip over it."""
        draft = self._folder / "driver" / f"draft-{self.token}"
        try:
            (draft / self.token).mkdir(parents=True)
            for name in ("store.zarr", "logs"):
                (draft / self.token / name).symlink_to(f"../../../{name}")
            holder = {"host": socket.gethostname(), "pid": os.getpid(), "started": _start_time(os.getpid())}
            (draft / "holder.json").write_text(json.dumps(holder))
            (draft / "reserve").write_bytes(os.urandom(_RESERVE_BYTES))
            self._own = self._take(draft, say)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        self.gate = self._own / self.token
        """Stands for the campaign's folder while the lease lasts."""
        self.staging.mkdir()
        self._released = threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    def _refusal(self, holder: str) -> CampaignError:
        return CampaignError(
            f"Another run is working on {self._folder}: {holder}. "
            "Wait for it, or end it with `littlebang cancel`."
        )

    def _outwait(self, lease: Path, now: float, say: Callable[[str], None]) -> None:
        """Return once the lease's holder is gone or silent. `now` is by the file system's clock."""
        if not (first := _last_beat(lease)):
            return
        began, told = time.monotonic(), False
        left = min(SILENT_SECONDS - (now - first[0]), SILENT_SECONDS)
        while (sign := _last_beat(lease)) and (waited := time.monotonic() - began) < left:
            if sign != first:
                raise self._refusal(sign[1])
            if waited > 2 * BEAT_SECONDS and not told:
                say(f"The last driver, {sign[1]}, is silent. Its lock ends in {left - waited:.0f} s.")
                told = True
            time.sleep(0.1)

    def _take(self, draft: Path, say: Callable[[str], None]) -> Path:
        latest = _leases(self._folder)[-1:]
        for lease in latest:
            self._outwait(lease, (draft / "holder.json").stat().st_mtime, say)
        own = draft.with_name(f"{sum(int(lease.name) for lease in latest) + 1:06d}")
        try:
            os.utime(draft / "holder.json")
            draft.rename(own)
        except OSError:
            raise self._refusal("it started just now") from None
        if _leases(self._folder)[-1:] != [own]:
            shutil.rmtree(own, ignore_errors=True)
            raise self._refusal("it started just now")
        for lease in _leases(self._folder):
            with suppress(FileNotFoundError):
                if lease < own:
                    lease.rename(lease.with_name(f"ended-{uuid.uuid4().hex}"))
        for other in own.parent.glob("*-*"):
            with suppress(FileNotFoundError):  # A young draft is that of a rival who is about to give up.
                if not other.name.startswith("draft") or time.time() - other.stat().st_mtime > 3600:
                    shutil.rmtree(other, ignore_errors=True)
        return own

    def _beat(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            with suppress(OSError):
                os.utime(self.gate / ".." / "holder.json")

    def check_held(self) -> None:
        if not (self.gate / "store.zarr").is_symlink():
            raise CampaignError(
                f"Another run has taken over {self._folder}, since this one was silent for "
                f"{SILENT_SECONDS:g} s. This one has written nothing since."
            ) from None

    def check(self) -> None:
        """Raise `CampaignError` if the lease is lost, or if somebody asks for a stop."""
        self.check_held()
        if (self._own / "stop").exists():
            raise Halted("The run was cancelled. Run it again to continue.", "cancelled")

    def make_room(self) -> None:
        """Free enough of a full disk to record why the run ends."""
        shutil.rmtree(self.staging, ignore_errors=True)
        with suppress(OSError):
            (self.gate / ".." / "reserve").unlink()
            self.staging.mkdir()

    def release(self) -> None:
        self._released.set()
        shutil.rmtree(self.staging, ignore_errors=True)
        if self.gate.exists():
            shutil.rmtree(self._own, ignore_errors=True)
