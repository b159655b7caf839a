import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference():
    """The folder of other programs' output."""
    if not (folder := os.environ.get("LITTLEBANG_REFERENCE")):
        pytest.skip("LITTLEBANG_REFERENCE does not name the folder of reference output")
    return Path(folder).resolve()
