"""What every launcher gives its caller: a Dask client, and control over the jobs behind its workers."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import dask
import psutil
from distributed import Client, LocalCluster, Security
from distributed.utils import get_ip_interface

from littlebang.deploy.errors import Rejected

LOOPBACK = "127.0.0.1"
ANY_LOOPBACK_PORT = f"{LOOPBACK}:0"
CONFIG: dict[str, Any] = {
    # The caller hears of each death of a worker, and decides what to run again.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.worker-ttl": "180s",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.profile.enabled": False,
    # Its logs of messages would keep a thousand batches in memory.
    "distributed.admin.low-level-log-length": 8,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "60s",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1GB",
}


@dataclass
class Job:
    """A job of ours. Its `state` is queued, starting, working or ending."""

    id: str
    name: str
    state: str = "queued"


class Pool:
    """Workers that somebody else starts and ends."""

    def __init__(self, client: Client, *, memory: float | None = None) -> None:
        self.client = client
        self.memory = memory
        """Bytes per worker, if the launcher knows."""

    def tend(self, slots: int) -> list[str]:
        """Work towards this many slots, and return warnings. Call it about once a second."""
        return []

    def arrived(self, worker: str, seconds_left: float) -> None:
        """Note that the worker of this name is ready, and how long it may work."""

    def is_surplus(self, slots: int) -> bool:
        """Whether one worker fewer would still give this many slots."""
        return False

    def release(self, worker: str) -> None:
        """End the job of a worker that is lost or of no more use."""

    def jobs(self) -> list[Job]:
        return []


def worker_options() -> dict[str, Any]:
    """For every worker of ours. Slots watch the memory, and scratch files stay on the node."""
    scratch = f"{tempfile.gettempdir()}/littlebang-workers-{os.getuid()}"
    return {"memory_limit": 0, "local_directory": scratch, "dashboard_address": ANY_LOOPBACK_PORT}


def interface_address(interface: str) -> str:
    """This machine's address on a network interface."""
    try:
        return str(get_ip_interface(interface))
    except ValueError:
        known = ", ".join(psutil.net_if_addrs())
        raise Rejected(f"interface: this machine has no address on {interface!r}. It has: {known}.") from None


def credentials(key: str, certificate: str, authority: str | None = None) -> dict[str, Any]:
    """Dask's settings for TLS in every role. Each argument is a path or the text itself."""
    roles = ("scheduler", "worker", "client")
    return {
        "distributed.comm.require-encryption": True,
        "distributed.comm.tls.ca-file": authority or certificate,
        **{f"distributed.comm.tls.{role}.key": key for role in roles},
        **{f"distributed.comm.tls.{role}.cert": certificate for role in roles},
    }


def new_credentials() -> dict[str, Any]:
    made: Any = Security.temporary()
    return credentials(made.tls_client_key, made.tls_client_cert)


@contextmanager
def quiet_dask(settings: dict[str, Any]) -> Iterator[None]:
    """Dask with our settings. Its logs are off: they take a lost worker or a closed tab for an error."""
    loggers = map(logging.getLogger, ("distributed", "tornado.application", "bokeh"))
    levels = {logger: logger.level for logger in loggers}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with dask.config.set(CONFIG | settings):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


@contextmanager
def own_scheduler(host: str, tls: dict[str, Any]) -> Iterator[Client]:
    """A scheduler in this process that listens at `host`, with its dashboard on loopback."""
    with ExitStack() as stack:
        stack.enter_context(quiet_dask(tls))
        cluster = LocalCluster(
            n_workers=0,
            host=host,
            protocol="tls://",
            security=Security(),
            dashboard_address=ANY_LOOPBACK_PORT,
            silence_logs=False,
        )
        stack.enter_context(cluster)
        client = Client(cluster, set_as_default=False)
        stack.callback(client.close)
        yield client
