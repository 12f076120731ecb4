"""The parts of the shared runs with which the exports of profiles are tested."""

import pytest

EACH_SELECTION = pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mpi_run", ["--rank", "1"]),
        ("mpi_run", ["--from", "0.2", "--to", "0.7"]),
        ("cpu_run", ["--thread", "1"]),
        ("cpu_run", ["--region", "share"]),
    ],
)
