import os

import psutil
import pytest
from distributed import Client, Security

from littlebang.deploy.local import local_cluster


def test_workers_are_private_single_threaded_and_end_with_the_context():
    def blas_threads():
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        return {library["num_threads"] for library in threadpool_info()}

    with local_cluster(2) as client:
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        assert len(workers) == 2
        assert set(client.nthreads().values()) == {1}
        assert client.submit(blas_threads).result() == {1}
        assert all(address.startswith("tls://") for address in [client.scheduler.address, *client.nthreads()])
        sockets = [socket for process in (psutil.Process(), *workers) for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
        with pytest.raises(OSError, match=r"(?i)certificate|timed out"):
            Client(client.scheduler.address, security=Security.temporary(), timeout=1, set_as_default=False)
    assert not any(worker.is_running() for worker in workers)
