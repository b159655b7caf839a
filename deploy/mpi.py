"""Workers among the ranks of an MPI job: rank 0 schedules, rank 1 drives, and the others work."""

import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
from distributed import Client

from littlebang.deploy.errors import Rejected
from littlebang.deploy.pool import (
    ANY_LOOPBACK_PORT,
    LOOPBACK,
    Pool,
    interface_address,
    new_credentials,
    quiet_dask,
    worker_options,
)
from littlebang.deploy.profile import MpiProfile


def _loopback_interface() -> str:
    return next(name for name, own in psutil.net_if_addrs().items() if LOOPBACK in (a.address for a in own))


@contextmanager
def mpi_pool(profile: MpiProfile) -> Iterator[Pool]:
    """Every rank enters, but only the driver's gets the pool. The others exit with 0 when it leaves."""
    try:
        from dask_mpi import initialize
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise Rejected(f'MPI cannot be loaded: {error}. Install littlebang with the extra "mpi".') from None
    world = MPI.COMM_WORLD
    if world.size < 3:
        started = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
        hint = f"srun started {started} worlds of one rank. " * (started > world.size)
        raise Rejected(
            f"MPI needs at least 3 ranks, but has {world.size}. {hint}Use mpiexec -n 4 littlebang run ..."
        )
    hosts = world.allgather(socket.gethostname())
    interface = profile.interface or (_loopback_interface() if len(set(hosts)) == 1 else None)
    fault = None
    try:
        interface_address(interface or _loopback_interface())
    except Rejected as error:
        fault = f"{socket.gethostname()}: {error}"
    # A rank that failed alone would leave the others waiting.
    if faults := list(filter(None, world.allgather(fault))):
        if world.rank == 1:
            raise Rejected(faults[0])
        sys.exit(0)

    if world.rank != 1:  # All ranks get a signal, but the driver needs the others in order to stop.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
    with quiet_dask(world.bcast(new_credentials() if world.rank == 0 else None)):
        if not initialize(
            interface=interface,
            protocol="tls",
            nthreads=profile.cores,
            dashboard_address=ANY_LOOPBACK_PORT,
            worker_options=worker_options(),
            exit=False,
        ):
            sys.exit(0)
        client = Client(set_as_default=False)
        try:
            yield Pool(client)
        finally:
            with suppress(TimeoutError):  # A worker that came after the end would wait for ever.
                client.wait_for_workers(world.size - 2, timeout=120)
            client.shutdown()
