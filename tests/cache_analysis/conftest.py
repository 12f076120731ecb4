from types import SimpleNamespace

import pytest

from support.commands import run
from support.tools import build, need


@pytest.fixture(scope="session")
def sweeps(tmp_path_factory):
    """tests/programs/cache/sweeps.c, simulated once."""
    need("valgrind")
    folder = tmp_path_factory.mktemp("sweeps")
    program = build(folder / "sweeps", "cache/sweeps.c")
    result = run("pyrun", "-e", "CACHE", "-o", "m", "./sweeps", 3, status=3, cwd=folder)
    return SimpleNamespace(program=program, measurement=folder / "m", result=result)
