"""The size that is foretold for a trace, against the trace that is then recorded."""

import os
from pathlib import Path

import pytest

from gpu.cuda_machines import StandIn
from mpi.libraries import FLAGS, Mpi
from scoring.recorded import trace_bytes
from support.commands import pyprof_json, run
from support.hpcc import hpcc_command
from support.lammps import lammps_command
from support.tools import build, missing

full = pytest.mark.full


def within_a_tenth(size):
    return pytest.approx(size, rel=0.1)


def classes_of(score):
    return {row["name"]: row["class"] for row in score["regions"]}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return build(tmp_path_factory.mktemp("alone") / "alone", "scoring/alone.c", flags=[*FLAGS, "-fopenmp"])


def measure(folder, name, *command):
    run("pyrun", "-o", name, *command, cwd=folder, env=os.environ | {"OMP_WAIT_POLICY": "passive"})
    return folder / name


def score_and_trace(folder, *command):
    """Of two runs."""
    return pyprof_json("score", measure(folder, "m", *command)), trace_bytes(measure(folder, "t", "-t", *command))


@full
def test_openmp(alone, tmp_path):
    score, recorded = score_and_trace(tmp_path, alone, "openmp", 500, 2000)
    assert score["bytes"] == within_a_tenth(recorded.total())
    visits = {row["name"].partition(" [")[0]: row["visits"] for row in score["regions"] if row["class"] == "OMP"}
    assert (visits["in_parallel"], visits["<omp idle>"]) == (2 * 500, 4 * 500)


@full
def test_named_regions(alone, tmp_path):
    score, recorded = score_and_trace(tmp_path, alone, "regions", 20000, 100)
    assert score["bytes"] == within_a_tenth(recorded.total())
    assert [(row["name"], row["class"], row["visits"]) for row in score["regions"][:2]] == [
        ("part", "USR", 60000),
        ("step", "USR", 20000),
    ]


@full
def test_io(alone, tmp_path):
    score, recorded = score_and_trace(tmp_path, "-e", "IO", alone, "sleep and write", 200, 1000)
    assert score["bytes"] == within_a_tenth(recorded.total())
    assert [score["regions"][0][key] for key in ("name", "class", "visits")] == ["pwrite", "IO", 200]


@full
@pytest.mark.parametrize(
    "command",
    [
        (None, "work", 1000, 1000000),
        ("-e", "CPUTIME@20000", None, "work", 1500, 1000000),
        ("-e", "REALTIME", None, "sleep", 200, 1000000),
        ("-e", "MEMLEAK", None, "sleep and heap", 200, 1000),
    ],
)
def test_traces_that_follow_the_clock(alone, tmp_path, command):
    """Two runs differ in length on a busy machine, so one serves for both. The estimate reads none of its trace."""
    traced = measure(tmp_path, "t", "-t", *(word or alone for word in command))
    assert pyprof_json("score", traced)["bytes"] == within_a_tenth(trace_bytes(traced).total())


@full
def test_opencl(tmp_path, monkeypatch):
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        missing("pocl-opencl-icd")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    monkeypatch.setenv("POCL_DEVICES", "pthread")
    program = build(tmp_path / "launches", "scoring/launches.c", flags=[*FLAGS, "-lOpenCL"])
    score, recorded = score_and_trace(tmp_path, "-e", "gpu=opencl", program, 2000)
    assert score["bytes"] == within_a_tenth(recorded.total())
    assert [score["regions"][0][key] for key in ("name", "class", "visits")] == ["bump", "GPU", 4000]


@full
def test_cuda_on_the_stand_ins(tmp_path):
    gpu = StandIn(tmp_path)
    command = gpu.program(), "kernels", "threads", "copies", "graph"
    gpu.measure(*command, options=gpu.cupti())
    score = pyprof_json("score", gpu.measurement)
    gpu.measure(*command)
    assert score["bytes"] == within_a_tenth(trace_bytes(gpu.measurement).total())
    assert {row["name"]: row["visits"] for row in score["regions"]}["shift"] == 2010


def score_and_trace_of_job(folder, *command):
    mpi = Mpi("openmpi", folder)
    for name, options in (("plain", ()), ("traced", ("-t",))):
        (folder / name).mkdir(exist_ok=True)
        mpi.measure(folder / name, *command, ranks=2, options=options)
    return pyprof_json("score", folder / "plain/m"), trace_bytes(folder / "traced/m")


def build_ranks(folder):
    return build(folder / "ranks", "scoring/ranks.c", compiler=Mpi("openmpi", folder).tool("mpicc"), flags=FLAGS)


def assert_each_rank_is_foretold(score, recorded):
    foretold = {row["rank"]: row["bytes"] for row in score["ranks"] if row["rank"] is not None}
    assert foretold == {rank: within_a_tenth(recorded[rank]) for rank in (0, 1)}
    assert score["bytes"] == within_a_tenth(recorded.total())


@full
@pytest.mark.parametrize("scene", [("halo", 3000, 100), ("halo", 1000, 100000), ("barrier", 300, 1000000)])
def test_mpi(tmp_path, scene):
    score, recorded = score_and_trace_of_job(tmp_path, build_ranks(tmp_path), *scene)
    assert_each_rank_is_foretold(score, recorded)
    (mpi,) = (row for row in score["classes"] if row["class"] == "MPI")
    assert mpi["visits"] == 2 * (2 + scene[1] * (4 if scene[0] == "halo" else 1))
    assert classes_of(score).get("main", "COM") == "COM"


@full
def test_failed_polls(tmp_path):
    score, recorded = score_and_trace_of_job(tmp_path, build_ranks(tmp_path), "poll", 2000, 10000)
    assert_each_rank_is_foretold(score, recorded)
    assert {row["name"]: row["visits"] for row in score["regions"]}["MPI_Iprobe"] == 2 * 20 * 2000


@full
def test_hpcc(tmp_path):
    """It times some of its loops, so no two runs make the same calls."""
    Mpi("openmpi", tmp_path).measure(tmp_path, *hpcc_command(tmp_path, 300), ranks=2)
    assert_each_rank_is_foretold(pyprof_json("score", tmp_path / "m"), trace_bytes(tmp_path / "m"))


@full
def test_lammps(tmp_path):
    score, recorded = score_and_trace_of_job(tmp_path, *lammps_command(300))
    assert_each_rank_is_foretold(score, recorded)
    classes = classes_of(score)
    assert (classes["MPI_Send"], classes["LAMMPS_NS::PairLJCut::compute"]) == ("MPI", "USR")
