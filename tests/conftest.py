import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def material():
    """The folder of real corpora and reference files, which is not part of the project."""
    if "MINISUM_MATERIAL" not in os.environ:
        pytest.skip("set MINISUM_MATERIAL to a folder with data/ and reference/ (see docs/performance.md)")
    return Path(os.environ["MINISUM_MATERIAL"])
