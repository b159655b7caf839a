import gc
import os
from pathlib import Path

import pytest

gc.set_threshold(20_000)  # Numba's compiler makes many objects.


@pytest.fixture(scope="session")
def reference():
    """The folder of other programs' output."""
    if not (folder := os.environ.get("LITTLEBANG_REFERENCE")):
        pytest.skip("LITTLEBANG_REFERENCE does not name the folder of reference output")
    return Path(folder).resolve()
