"""Traced runs that the tests of every format share. Each is a measurement directory, and no test may change it."""

import os
from pathlib import Path

import pytest

from mpi.libraries import FLAGS, Mpi
from regions.marking import build_marked
from support.commands import run
from support.tools import build, missing


@pytest.fixture(autouse=True)
def cache():
    """These tests share one, since they are not about it and measure the same libraries."""


def _built(source):
    run("pyprof", source)
    return source


@pytest.fixture(scope="session")
def cpu_run(tmp_path_factory):
    """Two OpenMP threads in the regions `phase` and `share`, with inlined code and loops."""
    folder = tmp_path_factory.mktemp("cpu")
    run("pyrun", "-t", "-o", folder / "m", build_marked(folder, "scenes.c", "-fopenmp"), "team")
    return _built(folder / "m")


@pytest.fixture(scope="session")
def mpi_run(tmp_path_factory):
    """Two ranks. After a barrier, four times: rank 0 is late to send 8 bytes to rank 1, and both call MPI_Allreduce."""
    folder = tmp_path_factory.mktemp("mpi")
    mpi = Mpi("openmpi", folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("planted", "0.4")
        patch.setenv("common", "0.5")
        mpi.measure(folder, mpi.build("../causes/delays.c"), "late_sender", ranks=2)
    return _built(folder / "m")


@pytest.fixture(scope="session")
def gpu_run(tmp_path_factory):
    """OpenCL on PoCL: kernels on two streams, of which one waits for the other, and copies in both directions."""
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        missing("pocl-opencl-icd")
    folder = tmp_path_factory.mktemp("gpu")
    program = build(folder / "streams", "exchange/streams.c", flags=[*FLAGS, "-lOpenCL"])
    environment = os.environ | {"POCL_CACHE_DIR": str(folder / "pocl"), "POCL_DEVICES": "pthread"}
    run("pyrun", "-t", "-e", "CPUTIME", "-e", "gpu=opencl", "-o", folder / "m", program, env=environment)
    return _built(folder / "m")
