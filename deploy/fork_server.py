"""Forks the processes of a worker's slots, so that they start at once and share the memory of their imports.

    python -m littlebang.deploy.fork_server DESCRIPTOR MODULE...

Each child leads a session, which ends with it. When the worker is gone, so are all of them.
Unlike multiprocessing's fork server, this one also serves daemonic workers and never runs a user's script.
"""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import traceback
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import NoReturn

import psutil

TAIL_BYTES = 4000


def output_tail(descriptor: int = 1) -> str:
    """The end of what a slot has printed since its last message."""
    start = max(os.fstat(descriptor).st_size - TAIL_BYTES, 0)
    return os.pread(descriptor, TAIL_BYTES, start).decode(errors="replace")


def offspring(slots: Collection[int]) -> dict[int, list[psutil.Process]]:
    """All that each slot has started, from one pass over all processes. Orphans keep its session."""
    below = defaultdict(list)
    for process in psutil.process_iter(["ppid"]):
        with suppress(OSError):
            session = os.getsid(process.pid)
            below[session if session in slots and session != process.pid else process.info["ppid"]].append(
                process
            )
    families = {slot: below.pop(slot, []) for slot in slots}
    for family in families.values():
        for process in family:
            family += below.pop(process.pid, [])
    return families


def kill_slots(*slots: int) -> None:
    """End slots, and all that they have started."""
    families = offspring(set(slots)).values()
    for pid in [
        *slots,
        *(-slot for slot in slots),
        *(process.pid for family in families for process in family),
    ]:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)


def _serve(channel: Connection, output: int) -> NoReturn:
    """A slot: answer each request with the handler's messages, and then with an empty one."""
    try:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        for stream in (1, 2):
            os.dup2(output, stream)
        faulthandler.enable()
        faulthandler.register(signal.SIGUSR1)
        with suppress(OSError):  # Linux then picks a task, and not its worker, when memory runs out.
            Path("/proc/self/oom_score_adj").write_text("1000")
        handler = pickle.loads(channel.recv_bytes())
        while True:
            for message in handler(channel.recv_bytes()):
                channel.send_bytes(message)
                if os.lseek(output, 0, os.SEEK_END):
                    os.ftruncate(output, 0)
            channel.send_bytes(b"")
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _reap(pid: int) -> int:
    kill_slots(pid)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def main() -> None:
    """Take None as a request for a child, and a child's id as one for its end and exit status."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    control, children = Connection(int(sys.argv[1])), set()
    gc.disable()
    for module in sys.argv[2:]:
        import_module(module)
    gc.freeze()  # A search for garbage would copy the shared pages into each child.
    gc.set_threshold(20_000)  # Numba's compiler makes many objects.
    gc.enable()
    try:
        while True:
            if (pid := control.recv()) is not None:
                children.discard(pid)
                control.send(_reap(pid))
                continue
            channel, output = recv_handle(control), recv_handle(control)
            os.set_inheritable(channel, False)
            if not (pid := os.fork()):
                control.close()
                _serve(Connection(channel), output)
            children.add(pid)
            os.close(channel)
            os.close(output)
            control.send(pid)
    except (EOFError, ConnectionError):
        pass
    finally:
        kill_slots(*children)
        for pid in children:
            os.waitpid(pid, 0)


if __name__ == "__main__":
    main()
    os._exit(0)  # The worker waits for this, and there is nothing to save.
