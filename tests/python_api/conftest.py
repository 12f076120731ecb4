import shutil

import pytest
from analysis.synthetic import Frame, Process, Sample, calls, make_database

from exchange.conftest import cache, cpu_run, gpu_run, mpi_run
from hpcscope.runtime.model import Metric
from support.tools import ROOT

__all__ = ["cache", "cpu_run", "gpu_run", "mpi_run"]

BYTES = Metric("IO:WRITE", "bytes", "written", sampled=False)


def copy_of_stored(kind, folder):
    return shutil.copytree(ROOT / "tests" / kind / "measurement-v1", folder / "m")


@pytest.fixture(scope="session")
def stored_mpi(tmp_path_factory):
    return copy_of_stored("mpi", tmp_path_factory.mktemp("stored"))


@pytest.fixture(scope="session")
def stored_gpu():
    return ROOT / "tests/gpu/database-v1"


@pytest.fixture(scope="session")
def recursive(tmp_path_factory):
    """Two ranks and a launcher. `main` calls `leaf` from two lines, and `even` and `odd` call each other."""
    first = [
        Sample(calls("main", "even", "odd", "even"), 4 * 10**9),
        Sample(calls("main", "even"), 2 * 10**9),
        Sample(((Frame("main", 5),), (Frame("leaf"),)), 10**9, thread=1),
        Sample(calls("main", "save"), 4096, metric=BYTES),
    ]
    second = [Sample(((Frame("main", 6),), (Frame("leaf"),)), 8 * 10**9)]
    processes = [Process(first, rank=0), Process(second, rank=1), Process([Sample(calls("launch"), 5 * 10**8)])]
    return make_database(tmp_path_factory.mktemp("recursive") / "db", processes).path
