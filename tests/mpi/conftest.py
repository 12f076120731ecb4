import pytest

from mpi.libraries import Mpi

pytest.register_assert_rewrite("mpi.oracles")


@pytest.fixture(scope="session")
def mpi_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mpi")


@pytest.fixture
def mpi(request, mpi_folder, monkeypatch):
    """Open MPI, unless the test is marked with `each_mpi`. Its structure is recovered only once."""
    monkeypatch.setenv("HPCSCOPE_CACHE", str(mpi_folder / "cache"))
    return Mpi(getattr(request, "param", "openmpi"), mpi_folder)
