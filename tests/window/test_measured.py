"""Real programs with planted phases."""

import shlex
import sys
from pathlib import Path

import pytest

from harm.corpus import pyprof
from mpi.libraries import Mpi
from support.commands import error_line, run
from support.tools import ROOT, build, missing
from window.checks import check_parts_add_up, opened, report, visit

EVENTS = ("-e", "REALTIME", "-e", "CPUTIME", "-e", "IO", "-e", "MEMLEAK")


@pytest.fixture(scope="module")
def measure(tmp_path_factory):
    mpi = Mpi("openmpi", tmp_path_factory.mktemp("window"))
    program = mpi.build("../window/phases.c", "-fopenmp")

    def measured(*options):
        folder = tmp_path_factory.mktemp("phases")
        mpi.measure(folder, program, ranks=2, options=options)
        return opened(folder / "m")

    return measured


@pytest.fixture(scope="module")
def traced(measure):
    return measure("-t", *EVENTS)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        missing("pocl-opencl-icd")
    folder = tmp_path_factory.mktemp("kernels")
    program = build(
        folder / "kernels", "window/kernels.c", flags=["-O2", "-g", f"-I{ROOT}/src/hpcscope/include", "-lOpenCL"]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POCL_CACHE_DIR", str(folder / "pocl"))
        patch.setenv("POCL_DEVICES", "pthread")
        run("pyrun", "-t", "-e", "gpu=opencl", "-o", "m", program, cwd=folder, timeout=200)
    return opened(folder / "m")


def test_intervals_add_up_to_the_run(traced):
    check_parts_add_up(traced, 0.5, 0.7, 0.9)


def test_intervals_of_gpu_work_add_up_to_the_run(kernels):
    check_parts_add_up(kernels, 0.5, 0.95)


def names(*arguments):
    return {row["name"]: row["inclusive"] for row in report("top", *arguments)}


@pytest.mark.parametrize("by_time", [False, True])
def test_a_phase_has_its_own_costs_and_no_others(traced, by_time):
    """Rank 0 is the last to leave `setup`, and rank 1 the last to leave `solve`."""
    for name, own, other, rank, messages, size, blocks, block in (
        ("setup", "bulk", "planted", 0, 3, 100, 10, 4000),
        ("solve", "planted", "bulk", 1, 5, 1000, 7, 300),
    ):
        profile = next(index for index, row in enumerate(traced.profiles) if (row.rank, row.thread) == (rank, 0))
        options = (traced.path, "--rank", rank, *(visit(traced, name, profile) if by_time else ("--region", name)))
        costs = names(*options)
        assert other not in costs
        assert costs[own] == pytest.approx(names(traced.path, "--rank", rank)[own])
        metrics = report(*options)["metrics"]
        assert (metrics["MPI:SENT"], metrics["MPI:RECEIVED"]) == (messages * size, messages * size)
        assert metrics["REGION:COUNT"] == 1
        assert ("MEM:LEAK" in metrics) != by_time
        assert names(*options, "--metric", "IO:WRITE")["use_memory_and_files"] == blocks * block
        (pair,) = report("mpi", *options, "--table", "matrix")
        assert (pair["messages"], pair["bytes"]) == (messages, messages * size)


def test_a_sleep_is_cut_at_the_edges(traced):
    start = float(visit(traced, "rest")[1])
    options = ("--from", f"{start + 0.1:.9f}", "--to", f"{start + 0.15:.9f}", "--rank", 0, "--thread", 0)
    summary = report(traced.path, *options)
    assert summary["metrics"]["REGION:TIME"] == pytest.approx(0.05)
    assert summary["whole_run"] is False
    # A loaded machine may keep the thread from going to sleep at once.
    assert summary["metrics"]["REALTIME:OFF_CPU"] == pytest.approx(0.05, rel=0.5)


def test_the_heap_of_an_interval_starts_at_its_level(traced):
    whole = report("memory", traced.path, "--table", "heap", "--rank", 0)
    start = visit(traced, "rest")[1]
    part = report("memory", traced.path, "--table", "heap", "--rank", 0, "--from", start)
    assert part[0]["live"] >= 10 * 4000
    assert [row["live"] for row in part[1:]] == [row["live"] for row in whole[len(whole) - len(part) + 1 :]]


@pytest.mark.parametrize("is_traced", [True, pytest.param(False, marks=pytest.mark.full)])
def test_time_and_efficiency_are_those_of_the_region(request, measure, is_traced):
    database = request.getfixturevalue("traced") if is_traced else measure()
    elapsed = {row["name"]: row["elapsed_max"] for row in report("regions", database.path)}
    summary = report(database.path, "--region", "setup")
    assert summary["time"]["compute"] + summary["time"]["mpi"] <= 2 * elapsed["setup"] * 1.001
    assert summary["efficiency"]["load_balance"] < 0.8
    finding = summary["findings"][0]
    assert finding["function"] == "bulk"
    assert finding["gain"] / finding["gain_share"] == pytest.approx(elapsed["setup"], rel=0.3)
    assert "--region setup" in finding["command"]
    assert ("who sends to whom" in pyprof("mpi", database.path, "--region", "setup")) != is_traced


def test_every_report_says_what_it_is_restricted_to(traced):
    options = ("--region", "solve", "--from", "1ms")
    for verb in ("summary", "findings", "top", "tree", "callers", "source", "mpi", "path", "io", "memory", "regions"):
        text = pyprof(verb, traced.path, *options)
        assert "region solve, from 0.001 s to the end; left out: MEM:PEAK" in text, verb
        assert "bulk" not in text or verb in ("source", "path", "findings"), verb
    summary = pyprof(traced.path, *options)
    commands = [shlex.split(line[line.index("pyprof ") :]) for line in summary.splitlines() if "pyprof " in line]
    assert {"regions", "io", "memory"} <= {words[1] for words in commands}
    assert all("--region solve --from 0.001" in " ".join(words) for words in commands)
    stacks = pyprof("export", "--format", "folded", traced.path, *options).splitlines()
    assert stacks
    assert all(";solve;" in line for line in stacks)
    rows = report("top", traced.path, *options, "--derive", "each=MPI:SENT/MPI:COUNT")
    assert {row["name"]: row["each_exclusive"] for row in rows}.get("MPI_Send", 1000) == 1000


@pytest.mark.parametrize("by_time", [False, True])
def test_gpu_work_goes_with_its_phase(kernels, by_time):
    found = report("gpu", kernels.path, *(visit(kernels, "ticking") if by_time else ("--region", "ticking")))
    assert [(row["name"], row["calls"]) for row in found["kernels"]] == [("tick", 6)]
    assert [(row["calls"], row["bytes"]) for row in found["copies"]] == [(6, 600)]
    elapsed = {row["name"]: row["elapsed"] for row in report("regions", kernels.path)}
    assert found["devices"][0]["span"] == pytest.approx(elapsed["ticking"], rel=0.01)


def test_a_kernel_that_outlasts_its_region_is_still_its_own(kernels):
    found = report("gpu", kernels.path, "--region", "spinning")
    assert [(row["name"], row["calls"]) for row in found["kernels"]] == [("spin", 4)]
    assert found["devices"][0]["utilisation"] <= 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("top", "--region", "slove"), "this run has no region slove; did you mean solve?"),
        (("top", "--region", "x"), "it has rest, setup, solve"),
        (("top", "--from", "2h"), "give --from an earlier time"),
        (("top", "--region", "solve", "--to", "1ms"), "no thread was in solve during that interval"),
        (("top", "--to", "0.1", "--metric", "MEM:LEAK"), "MEM:LEAK cannot be placed in time"),
        (("top", "--to", "0.1", "--derive", "x=MEM:PEAK/2"), "MEM:PEAK cannot be placed in time"),
        (("where", "--to", "0.1"), "where shows only the last place"),
    ],
)
def test_what_cannot_be_answered_is_refused(traced, arguments, message):
    assert message in error_line("pyprof", *arguments, traced.path)


def test_a_plain_run_has_neither_times_nor_regions(tmp_path):
    run("pyrun", "-o", tmp_path / "m", "true")
    assert "need a trace" in error_line("pyprof", tmp_path / "m", "--from", "0")
    assert "no named regions" in error_line("pyprof", tmp_path / "m", "--region", "main")


def test_a_wait_in_progress_is_placed(tmp_path):
    """The process is killed while a thread sleeps, so that wait is in no trace record."""
    program = "import os, threading, time; threading.Thread(target=time.sleep, args=[99]).start(); time.sleep(0.5)"
    command = sys.executable, "-Sc", f"{program}; os.kill(os.getpid(), 9)"
    run("pyrun", "-t", "-e", "REALTIME", "-o", tmp_path / "m", *command, status=None)
    database = opened(tmp_path / "m")
    check_parts_add_up(database, 0.5)
    end = (database.profiles[1].end_ns - database.origin_ns) / 1e9
    summary = report(database.path, "--thread", 1, "--from", f"{end - 0.1:.9f}")
    assert summary["metrics"]["REALTIME:OFF_CPU"] == pytest.approx(0.1, rel=0.2)
