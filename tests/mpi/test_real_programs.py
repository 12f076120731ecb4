"""LAMMPS and HPCC on two ranks give their usual results, and profiles with the answers that are known for them."""

import re

import pytest

from mpi.oracles import check_trace, paths, unfinished
from support.commands import pyprof_json
from support.hpcc import hpcc_command
from support.lammps import lammps_command
from support.profiles import seconds_under


def thermodynamics(printed):
    return re.search(r"^ *Step.*?(?=^Loop time)", printed, re.MULTILINE | re.DOTALL)[0]


def test_lammps_waits_in_the_sends_of_its_lighter_rank(mpi, tmp_path):
    command = list(map(str, lammps_command(100)))
    printed = mpi.measure(tmp_path, *command, ranks=2).stdout
    assert thermodynamics(printed) == thermodynamics(mpi.alone(tmp_path, *command, ranks=2))

    busy, idle = (paths(tmp_path / "m", "MPI:TIME", rank) for rank in range(2))
    exchanges = [f"LAMMPS_NS::CommBrick::{name}_comm" for name in ("reverse", "forward")]
    waiting = [sum(seconds_under(one, name, "MPI_Send") for name in exchanges) for one in (busy, idle)]
    assert waiting[1] > waiting[0]
    assert waiting[1] > 0.5 * seconds_under(idle, "LAMMPS_NS::Verlet::run")
    sampled = pyprof_json("top", tmp_path / "m", "--derive", "calls=MPI:COUNT")
    (send,) = (row for row in sampled if row["name"].endswith("MPI_Send"))
    assert send["inclusive"] > 0
    assert send["calls_inclusive"] > 700
    rows, messages, collectives = check_trace(tmp_path / "m")
    assert (messages > 700, collectives > 20, unfinished(rows)) == (True, True, [])


@pytest.mark.full
def test_hpcc_succeeds_and_is_mostly_inside_mpi(mpi, tmp_path):
    mpi.measure(tmp_path, *hpcc_command(tmp_path), ranks=2)
    assert "\nSuccess=1\n" in (tmp_path / "hpccoutf.txt").read_text()
    summary = pyprof_json("summary", tmp_path / "m")
    metrics = summary["metrics"]
    assert summary["dropped"] == 0
    assert metrics["MPI:SENT"] == metrics["MPI:RECEIVED"] > 0
    assert metrics["MPI:POLLS"] > 0.5 * metrics["MPI:COUNT"]
    assert metrics["MPI:TIME"] > 0.4 * metrics["CPUTIME"]
    _, messages, collectives = check_trace(tmp_path / "m")
    assert (messages > 1000, collectives > 1000) == (True, True)
