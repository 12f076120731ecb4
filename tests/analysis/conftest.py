import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from support.commands import run
from support.tools import PROGRAMS, build


class Measured(NamedTuple):
    source: Path
    program: Path
    directory: Path


def measure(folder, *options):
    folder.mkdir(exist_ok=True)
    source = Path(shutil.copy(PROGRAMS / "analysis" / "phases.c", folder))
    program = build(folder / "phases", source, flags=("-O2", "-g", "-pthread"))
    run("pyrun", "-t", *options, "-o", folder / "m", program)
    return Measured(source, program, folder / "m")


@pytest.fixture(scope="session")
def shared_run(tmp_path_factory):
    """A run whose files no test changes."""
    return measure(tmp_path_factory.mktemp("phases"))


@pytest.fixture
def measurements(shared_run, tmp_path):
    """A copy of the shared run's measurements, not yet analysed."""
    ignored = shutil.ignore_patterns("database", "structure")
    return shutil.copytree(shared_run.directory, tmp_path / "m", ignore=ignored)


@pytest.fixture
def own_run(tmp_path):
    """A run whose program and source the test may change."""
    return measure(tmp_path / "run")
