"""The reports on real MPI runs."""

import os
import re
import shutil

import pytest

from support.commands import pyprof_json, run
from support.tools import ROOT, build, missing, need

ON_THIS_MACHINE = {
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "UCX_TLS": "self,sm",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}

LATE_SENDER = """\
program late
  use mpi
  integer :: rank, error, i, numbers(100) = 0
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank == 0) call sleep(1)
  do i = 1, 3
    if (rank == 0) call MPI_Send(numbers, 100, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, error)
    if (rank == 1) call MPI_Recv(numbers, 100, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end do
  call MPI_Finalize(error)
end program
"""


def measure(directory, *command):
    launcher = need("mpirun.openmpi"), "--oversubscribe", "-n", 2
    run("pyrun", "-o", directory, *launcher, *command, env=os.environ | ON_THIS_MACHINE)
    return directory


def test_a_call_site_is_the_programs_line_and_not_the_bindings(tmp_path):
    need("gfortran")
    source = tmp_path / "late.f90"
    source.write_text(LATE_SENDER)
    compiler = shutil.which("mpif90.openmpi") or missing("libopenmpi-dev")
    program = build(tmp_path / "late", source, compiler=compiler, flags=("-O0", "-g"))
    tables = pyprof_json("mpi", measure(tmp_path / "m", program))

    sites = {row["name"]: row for row in tables["sites"]}
    keys = "file", "line", "calls", "sent", "received", "time_outlier", "time_min"
    assert [sites["MPI_Send"][key] for key in keys] == [str(source), 8, 3, 1200, 0, 0, 0]
    assert [sites["MPI_Recv"][key] for key in keys] == [str(source), 9, 3, 0, 1200, 1, 0]
    assert tables["matrix"] == [{"sender": 0, "receiver": 1, "messages": 3, "bytes": 1200}]
    assert {"kind": "sent", "min_bytes": 256, "max_bytes": 511, "messages": 3, "bytes": 1200} in tables["sizes"]
    assert [row["rank"] for row in tables["ranks"]] == [0, 1]
    assert tables["ranks"][0]["compute"] >= 1


@pytest.mark.full
def test_lammps_on_two_ranks_gives_the_known_answer(tmp_path):
    directory = measure(tmp_path / "m", need("lmp"), "-in", ROOT / "examples/lammps-imbalanced.in", "-log", "none")
    shown = run("pyprof", directory).stdout
    assert "1. Load imbalance: rank 0 has extra work in LAMMPS_NS::PairLJCut::compute" in shown
    assert re.search(r"rank 1 waits .* in MPI_Send", shown)
    pair = next(row for row in pyprof_json("top", directory) if row["name"] == "LAMMPS_NS::PairLJCut::compute")
    assert pair["exclusive_outlier"] == 0
    assert pair["exclusive_max"] > 2 * pair["exclusive_min"]
