import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """As on the workers. Threads only slow these small matrices down."""
    import scipy.linalg  # noqa: F401  (a library has to be loaded to be limited)

    with threadpool_limits(1):
        yield
