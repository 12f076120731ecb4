import pytest

from gpu.conftest import driver
from mpi.conftest import mpi, mpi_folder

__all__ = ["driver", "mpi", "mpi_folder"]


@pytest.fixture(autouse=True)
def cache():
    """These tests share one, since they are not about it and measure the same libraries."""
