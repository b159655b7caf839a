"""What a job runs: one Dask worker with a thread per slot.

    python -m littlebang.deploy.worker NAME [SECONDS] < CONNECTION

SECONDS is how long it may work. CONNECTION is a line of JSON, which keeps the keys off the command line.
"""

import asyncio
import json
import math
import os
import socket
import stat
import sys
import threading
import time
from typing import Any

import psutil
from distributed import Worker, WorkerPlugin

from littlebang.deploy.errors import Rejected
from littlebang.deploy.pool import interface_address, quiet_dask, worker_options

CONNECT_SECONDS = 30
_STARTED = time.time()


def seconds_left(worker: Worker) -> float:
    """How long a worker may still work, by its own clock."""
    return float(getattr(worker, "littlebang_deadline", math.inf)) - time.time()


class _EndAtOnce(WorkerPlugin):
    """A worker without its scheduler must not finish tasks that the next driver is about to hand out."""

    def teardown(self, worker: Worker) -> None:
        print("The scheduler has gone, so this worker ends.", flush=True)
        os._exit(0)


def _end_with_input() -> None:
    sys.stdin.read()
    os._exit(0)


async def _work(name: str, deadline: float, connection: dict[str, Any]) -> None:
    interface, address = connection["interface"], connection["address"]
    worker = Worker(
        address,
        name=name,
        nthreads=connection["slots"],
        host=connection["host"] or (interface and interface_address(interface)),
        death_timeout=CONNECT_SECONDS,
        **worker_options(),
    )
    worker.littlebang_deadline = deadline  # type: ignore[attr-defined]
    try:
        await worker
    except (OSError, RuntimeError) as error:
        raise Rejected(
            f"Cannot connect to the scheduler at {address}: {error.__cause__ or error}\n"
            "Set `interface` to a network that the driver's node shares with this one, which has: "
            f"{', '.join(psutil.net_if_addrs())}. If a firewall lies between them, use `littlebang submit`."
        ) from None
    await worker.plugin_add(_EndAtOnce())
    await worker.finished()


def main() -> None:
    name, *seconds = sys.argv[1:]
    deadline = min(psutil.Process().create_time(), _STARTED) + float(seconds[0]) if seconds else math.inf
    if not (line := sys.stdin.readline()):
        sys.exit("The driver has gone.")
    connection = json.loads(line)
    if stat.S_ISFIFO(os.fstat(0).st_mode):
        threading.Thread(target=_end_with_input, daemon=True).start()
    print(f"Worker {name} starts on {socket.gethostname()}.", flush=True)
    try:
        with quiet_dask(connection["tls"]):
            asyncio.run(_work(name, deadline, connection))
    except Rejected as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
