"""From a profile to its workers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from distributed import Client

from littlebang.deploy.batch import batch_pool
from littlebang.deploy.errors import ClusterError
from littlebang.deploy.local import local_pool
from littlebang.deploy.mpi import mpi_pool
from littlebang.deploy.pool import Pool, credentials, quiet_dask
from littlebang.deploy.profile import BatchProfile, DaskProfile, LocalProfile, MpiProfile, Profile
from littlebang.deploy.supervisor import FAILED_STARTS


@contextmanager
def _existing_pool(profile: DaskProfile) -> Iterator[Pool]:
    with quiet_dask(credentials(profile.tls_key, profile.tls_cert, profile.tls_ca)):
        try:
            client = Client(profile.address, set_as_default=False, timeout=20)
        except (OSError, ValueError) as error:
            raise ClusterError(f"Cannot connect to {profile.address}: {error.__cause__ or error}") from None
        try:
            yield Pool(client)
        finally:
            client.close()


def launch(
    profile: Profile, folder: Path, *, failed_starts: int = FAILED_STARTS
) -> AbstractContextManager[Pool]:
    """The workers of a profile. `folder` is for the scripts, logs and keys of batch jobs."""
    match profile:
        case LocalProfile():
            return local_pool(profile)
        case BatchProfile():
            return batch_pool(profile, folder, failed_starts=failed_starts)
        case MpiProfile():
            return mpi_pool(profile)
        case DaskProfile():
            return _existing_pool(profile)
