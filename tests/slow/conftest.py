import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def roots():
    if not os.environ.get("FERNMARK_ROOTS"):
        pytest.skip("set FERNMARK_ROOTS to a folder that .ci/make-roots has filled")
    return Path(os.environ["FERNMARK_ROOTS"]).absolute()
