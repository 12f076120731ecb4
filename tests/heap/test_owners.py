"""Whose blocks are whose: the program's lead the report, the runtimes' follow, and the profiler's do not show."""

import os
import sys

import pytest

from gpu.cuda_machines import StandIn
from gpu.hip_stand_in import shared_stand_in
from support.commands import folded, pyprof_json, run
from support.tools import build

FULL = pytest.mark.full
SCRIPT = """\
import ctypes, decimal, numpy
def leak():
    ctypes.CDLL(None).malloc(50000)
leak()
"""


def functions_that_allocate(source):
    return {name for path in folded(source, "--metric", "MEM:ALLOC") for name in path}


def test_our_own_lookups_do_not_show(tmp_path):
    (tmp_path / "app.c").write_text("#include <stdlib.h>\nvoid *volatile held;\nint main(void) { held = malloc(5); }")
    program = build(tmp_path / "app", tmp_path / "app.c")
    run("pyrun", "-e", "REALTIME", "-e", "IO", "-e", "MEMLEAK", "-o", tmp_path / "m", program)
    report = pyprof_json("memory", tmp_path / "m")
    assert [report[key] for key in ("allocated", "leaked", "kept", "leaked_in_startup")] == [5, 5, 0, 0]


@FULL
def test_our_own_hip_events_do_not_show(tmp_path, tmp_path_factory):
    hip = shared_stand_in(tmp_path_factory.getbasetemp())
    hip.measure(tmp_path / "m", hip.program("scenes"), "errors", options=("-e", "MEMLEAK"))
    names = functions_that_allocate(tmp_path / "m")
    assert "hipMalloc" in names
    assert not names & {"hipEventCreate", "dlsym"}


@FULL
def test_starting_cupti_does_not_show(tmp_path):
    gpu = StandIn(tmp_path)
    gpu.measure(gpu.program(), "kernels", options=["-e", "MEMLEAK", *gpu.cupti()])
    assert pyprof_json("summary", gpu.measurement)["metrics"]["GKER:COUNT"] == 100
    names = functions_that_allocate(gpu.measurement)
    assert "cudaMalloc" in names
    assert "cuptiSubscribe" not in names


@FULL
def test_the_programs_leaks_come_before_those_of_mpi_init(mpi, tmp_path):
    mpi.measure(tmp_path, mpi.build("../heap/ranks.c"), ranks=2, options=("-e", "MEMLEAK"))
    report = pyprof_json("memory", tmp_path / "m")
    leaks = {row["line"]: row for row in report["sites"] if row["leaked"] and row["name"] == "main"}
    assert list(leaks)[:3] == [11, 10, 9]
    assert [leaks[line]["leaked_in_startup"] for line in (11, 10, 9)] == [0, 0, leaks[9]["leaked"]]
    assert report["leaked"] - report["leaked_in_startup"] == leaks[11]["leaked"] + 2 * 100
    assert sum(row["leaked_in_startup"] for row in report["processes"]) == report["leaked_in_startup"]
    assert "is the program's; the other" in run("pyprof", "memory", tmp_path / "m").stdout


@pytest.mark.parametrize("is_installed", [False, pytest.param(True, marks=FULL)])
def test_a_scripts_leak_comes_before_those_of_its_imports(is_installed, tmp_path):
    folder = tmp_path / ("site-packages" if is_installed else "own")
    folder.mkdir()
    (folder / "app.py").write_text(SCRIPT if is_installed else SCRIPT.replace(", numpy", ""))
    environment = os.environ | {"PYTHONPATH": str(folder)}
    run("pyrun", "-e", "MEMLEAK", "-o", tmp_path / "m", sys.executable, "-m", "app", env=environment)
    report = pyprof_json("memory", tmp_path / "m")
    first = next(row for row in report["sites"] if row["leaked"])
    assert (first["leaked"], first["leaked_in_startup"]) == (50000, 0)
    assert report["leaked_in_startup"] > 4 * (report["leaked"] - report["leaked_in_startup"] - 50000)
