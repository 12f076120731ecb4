from mpi.conftest import mpi, mpi_folder

__all__ = ["mpi", "mpi_folder"]
