"""A Dask cluster of processes on this machine."""

import logging
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from types import ModuleType

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Security

LOOPBACK = "127.0.0.1"
START_SECONDS = 300

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_CONFIG = {
    # The caller hears of each death of a worker, and decides what to run again.
    "distributed.scheduler.allowed-failures": 0,
    # A model that holds the GIL silences its worker's heartbeat, but is not dead.
    "distributed.scheduler.worker-ttl": None,
    # A model may start processes of its own.
    "distributed.worker.daemon": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1GB",
    **{f"distributed.nanny.pre-spawn-environ.{name}": 1 for name in _THREAD_LIMITS},
}


class _NamedCluster(LocalCluster):
    def _new_worker_name(self, worker_number: int) -> str:
        # Dask's default is a bare number, which a task cannot wait for while that worker restarts.
        return f"worker-{worker_number}"


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """Keep new processes from running the user's script again, as multiprocessing would have them do."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Threads and processes started meanwhile never see Ctrl-C, which leaves it to the driver."""
    resource_tracker.ensure_running()  # Starting it later would lift the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def local_cluster(workers: int | None = None) -> Iterator[Client]:
    """Start single-threaded workers, by default one per available core.

    All connections use TLS with credentials that exist only in memory, and every port is on the loopback
    interface. A worker that dies comes back under the same name. Workers end when this process does.
    """
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_CONFIG))
        stack.enter_context(_main_module_hidden())
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="littlebang-workers-"))
        stack.enter_context(dask.config.set(temporary_directory=scratch))
        security = Security.temporary()
        with _interrupts_blocked():
            cluster = _NamedCluster(
                n_workers=0,  # Only those that `scale` adds get our names.
                threads_per_worker=1,
                processes=True,
                memory_limit=0,
                host=LOOPBACK,
                protocol="tls://",
                security=security,
                dashboard_address=f"{LOOPBACK}:0",
                worker_dashboard_address=f"{LOOPBACK}:0",
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
            client = Client(cluster, security=security, set_as_default=False)
            stack.callback(client.close)
        count = workers or CPU_COUNT
        cluster.scale(count)
        client.wait_for_workers(count, timeout=START_SECONDS)
        yield client
