"""A real program, with its own timing table as the oracle."""

import os
import re

import pytest

from support.commands import pyprof_json, run
from support.lammps import LOCAL_MPI, lammps_command
from support.tools import need


def measure(output, steps, launcher=()):
    return run("pyrun", "-t", "-o", output, *launcher, *lammps_command(steps), env=os.environ | LOCAL_MPI).stdout


def inclusive(output, *selection):
    rows = pyprof_json("top", output, *selection)
    return {row["name"].removeprefix("LAMMPS_NS::"): row["inclusive"] for row in rows}


def test_agrees_with_the_timing_table(tmp_path):
    printed = measure(tmp_path / "m", 2000)
    run("pystruct", tmp_path / "m")
    assert "PairLJCut::compute" in run("pyprof", tmp_path / "m").stdout

    seconds = inclusive(tmp_path / "m")
    pair_percent = float(re.search(r"^Pair .*\| *([\d.]+)$", printed, re.MULTILINE)[1])
    assert 100 * seconds["PairLJCut::compute"] / seconds["Verlet::run"] == pytest.approx(pair_percent, abs=3)
    summary = pyprof_json("summary", tmp_path / "m")
    assert summary["partial_unwinds"] <= 0.001 * summary["samples"]


@pytest.mark.full
def test_ranks_can_be_selected(tmp_path):
    measure(tmp_path / "m", 200, launcher=[need("mpirun.openmpi"), "--oversubscribe", "-n", "2"])
    assert pyprof_json("summary", tmp_path / "m")["ranks"] == 2
    busy, idle = (inclusive(tmp_path / "m", "--rank", rank)["PairLJCut::compute"] for rank in (0, 1))
    assert busy > 2 * idle > 0
