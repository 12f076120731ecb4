import pytest

from mpi.conftest import mpi, mpi_folder
from support.commands import run
from support.tools import ROOT, build

__all__ = ["mpi", "mpi_folder"]


@pytest.fixture(autouse=True)
def cache():
    """These tests share one, since they are not about it and measure the same libraries."""


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    flags = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{ROOT}/src/hpcscope/include"]
    return build(tmp_path_factory.mktemp("scenes") / "scenes", "io/scenes.c", flags=flags)


@pytest.fixture
def measure(scenes, tmp_path):
    def scene(name, *options):
        run("pyrun", "-e", "IO", *options, "-o", "m", scenes, name, cwd=tmp_path, timeout=300)
        return tmp_path / "m"

    return scene
