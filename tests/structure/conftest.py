import shutil
from pathlib import Path

import pytest

from .binaries import compiled


@pytest.fixture(scope="session")
def _built_app(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("built") / "app", "inlining.c", flags="-O2 -g -Wl,--build-id")


@pytest.fixture
def app(_built_app, tmp_path):
    """A build of inlining.c that the test may change."""
    return Path(shutil.copy(_built_app, tmp_path))
