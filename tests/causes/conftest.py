from pathlib import Path

import pytest

from mpi.libraries import Mpi
from support.tools import missing

pytest.register_assert_rewrite("causes.reports")


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("causes")


@pytest.fixture
def mpi(request, folder):
    return Mpi(getattr(request, "param", "openmpi"), folder)


@pytest.fixture
def offload(mpi, folder, monkeypatch):
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        missing("pocl-opencl-icd")
    monkeypatch.setenv("POCL_CACHE_DIR", str(folder / "pocl"))
    monkeypatch.setenv("POCL_DEVICES", "pthread")
    return mpi.build("../causes/offload.c", "-lOpenCL")
