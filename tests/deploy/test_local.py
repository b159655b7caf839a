import os
import socket
import ssl

import psutil
import pytest
from distributed import Client, Security

from littlebang.deploy.local import local_pool
from littlebang.deploy.profile import LocalProfile


def test_a_worker_is_private_and_ends_with_the_context():
    with local_pool(LocalProfile(cores=3)) as pool:
        client = pool.client
        client.wait_for_workers(1, timeout=120)
        (worker,) = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        assert list(client.nthreads().values()) == [3]
        assert all(address.startswith("tls://") for address in [client.scheduler.address, *client.nthreads()])
        sockets = [each for process in (psutil.Process(), worker) for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        assert "KEY" not in str([worker.cmdline(), worker.environ().get("DASK_INTERNAL_INHERIT_CONFIG")])
        with pytest.raises(OSError, match=r"(?i)certificate|timed out"):
            Client(client.scheduler.address, security=Security.temporary(), timeout=1, set_as_default=False)
    assert not worker.is_running()


@pytest.mark.parametrize("with_certificate", [True, False])
def test_the_scheduler_answers_only_those_with_the_certificate(with_certificate):
    with local_pool(LocalProfile(cores=1)) as pool:
        # This client trusts the scheduler, so any refusal is the scheduler's.
        trusting = pool.client.security.get_connection_args("client")["ssl_context"]
        if not with_certificate:
            trusting = ssl.create_default_context(cadata=pool.client.security.tls_ca_file)
            trusting.check_hostname = False
        host, port = pool.client.scheduler.address.removeprefix("tls://").split(":")
        with trusting.wrap_socket(socket.create_connection((host, int(port)), timeout=20)) as stream:
            try:
                greeting = stream.recv(100)
            except (ssl.SSLError, ConnectionError):
                greeting = b""
        assert bool(greeting) == with_certificate
