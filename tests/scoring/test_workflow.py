"""Count, score, filter and trace a program with instrumented functions."""

import csv
import shutil

import pytest

from hpcscope.runtime.filters import read_filter
from mpi.libraries import Mpi
from scoring.recorded import trace_bytes
from support.commands import error_line, pyprof_json, run
from support.tools import build

STEPS = 1000
FLAGS = ["-O2", "-g", "-finstrument-functions"]
SHORT = {"mesh::Cell::Cell", "mesh::Cell::get", "mesh::Cell::operator*", "mesh::weight"}
# Far from the times of the short functions and of the long ones, even on a busy machine.
THRESHOLD = "--shorter-than", "5us"

full = pytest.mark.full


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mesh")
    program = build(folder / "mesh", "scoring/mesh.cpp", compiler="g++", flags=FLAGS)
    run("pyrun", "-e", "CALLS", "-o", folder / "m", program, STEPS)
    return folder / "m"


def trace(counted, folder, *options):
    run("pyrun", "-e", "CALLS", "-t", *options, "-o", folder / "t", counted.parent / "mesh", STEPS)
    return folder / "t"


def visits(score):
    return sorted((row["name"], row["visits"]) for row in score["regions"] if row["visits"] and not row["excluded"])


def test_a_proposed_filter_leaves_the_trace_that_was_foretold(counted, tmp_path):
    path = tmp_path / "proposed.filt"
    score = pyprof_json("score", counted, "--propose", path, *THRESHOLD)
    assert {row["name"] for row in score["regions"] if row["excluded"]} == SHORT | {"mesh::exchange"}
    assert score["classes"][0]["visits"] == 1 + STEPS * 53
    assert visits(score) == [("main", 1), ("mesh::smooth", STEPS), ("mesh::sweep", STEPS)]
    assert score["bytes"] == pytest.approx(trace_bytes(trace(counted, tmp_path, "--filter", path)).total(), rel=0.1)


@full
def test_the_whole_trace_is_foretold_too(counted, tmp_path):
    score = pyprof_json("score", counted)
    assert score["bytes"] == pytest.approx(trace_bytes(trace(counted, tmp_path)).total(), rel=0.01)
    assert (score["filtered"], score["scorep_total_memory"]) == (None, None)


@full
@pytest.mark.parametrize(
    ("rules", "left"),
    [
        ("REGION_NAMES_BEGIN EXCLUDE * INCLUDE main *::Cell::*", 4),
        (r"REGION_NAMES_BEGIN EXCLUDE *operator\*", 8),
        ("REGION_NAMES_BEGIN EXCLUDE MANGLED _ZN4mesh6weightEi _ZN4mesh4CellC2Ev _ZNK*", 5),
        ("REGION_NAMES_BEGIN EXCLUDE mesh::* INCLUDE MANGLED _ZN4mesh6weightEd", 2),
        ("REGION_NAMES_BEGIN EXCLUDE mesh::weight(int) *sweep(*", 7),
        (r"REGION_NAMES_BEGIN EXCLUDE mesh::* INCLUDE double\ mesh::weight(double) *()\ const", 3),
        ("FILE_NAMES_BEGIN EXCLUDE */scoring/*.cpp", 0),
    ],
)
def test_a_filter_excludes_here_what_it_does_in_pyrun(counted, tmp_path, rules, left):
    (tmp_path / "f").write_text(f"SCOREP_{rules}")
    foretold = visits(pyprof_json("score", counted, "-f", tmp_path / "f"))
    assert foretold == visits(pyprof_json("score", trace(counted, tmp_path, "--filter", tmp_path / "f")))
    assert len(foretold) == left


@full
def test_the_report_says_what_to_do_next(counted, tmp_path):
    assert "Filter first" in run("pyprof", "score", counted, *THRESHOLD).stdout
    path = tmp_path / "my filter"
    result = run("pyprof", "score", counted, "--propose", path, *THRESHOLD)
    assert f"pyrun -t -e CPUTIME -e CALLS --filter '{path}' " in result.stdout
    assert f"wrote {path}, which excludes 6 functions" in result.stderr
    rows = list(csv.DictReader(run("pyprof", "score", counted, "-f", path, "--csv").stdout.splitlines()))
    assert (rows[-1]["class"], int(rows[-1]["visits"])) == ("FLT", 51 * STEPS)


@full
def test_nothing_is_overwritten_without_force(counted, tmp_path):
    (path := tmp_path / "mine").write_text("mine")
    assert "--force" in error_line("pyprof", "score", counted, "--propose", path)
    assert path.read_text() == "mine"


@full
def test_a_filter_can_be_extended_in_place(counted, tmp_path):
    (path := tmp_path / "f").write_text("SCOREP_FILE_NAMES_BEGIN EXCLUDE /usr/* SCOREP_FILE_NAMES_END")
    run("pyprof", "score", counted, "-f", path, "--propose", path, "--force", *THRESHOLD)
    rules = read_filter(path)
    assert rules.excludes("other", None, "/usr/include/other.h")
    assert all(map(rules.excludes, SHORT))


@full
def test_a_proposal_keeps_the_rules_of_a_filtered_run(counted, tmp_path):
    (tmp_path / "f").write_text("SCOREP_REGION_NAMES_BEGIN EXCLUDE *::Cell::*")
    run(
        "pyprof", "score", trace(counted, tmp_path, "--filter", tmp_path / "f"), "--propose", tmp_path / "g", *THRESHOLD
    )
    assert all(map(read_filter(tmp_path / "g").excludes, SHORT))


@full
def test_a_run_with_next_to_nothing_in_it(tmp_path):
    run("pyrun", "-o", tmp_path / "m", "true")
    assert pyprof_json("score", tmp_path / "m")["bytes"] < 10
    assert "-e CALLS" in error_line("pyprof", "score", tmp_path / "m", "--propose", tmp_path / "f")
    assert not (tmp_path / "f").exists()


@full
def test_what_cannot_be_done_is_said(counted, tmp_path):
    (tmp_path / "bad").write_text("SCOREP_REGION_NAMES_BEGIN\nmain\n")
    assert "bad, line 2: " in error_line("pyprof", "score", counted, "-f", tmp_path / "bad")
    assert "needs a filter" in error_line("pyprof", "score", counted, "--table", "filtered", status=2)

    program = shutil.copy(counted.parent / "mesh", tmp_path / "gone")
    run("pyrun", "-e", "CALLS", "-o", tmp_path / "m", program, 1)
    run("pyprof", tmp_path / "m")
    program.unlink()
    (tmp_path / "f").write_text("SCOREP_REGION_NAMES_BEGIN EXCLUDE MANGLED _ZNK*")
    assert f"symbols of {program}" in error_line("pyprof", "score", tmp_path / "m/database", "-f", tmp_path / "f")


@full
def test_overloads_that_the_run_does_not_tell_apart_are_named(tmp_path):
    program = build(tmp_path / "mesh", "scoring/mesh.cpp", compiler="g++", flags=[*FLAGS, "-g0"])
    run("pyrun", "-e", "CALLS", "-o", tmp_path / "m", program, 1)
    (tmp_path / "f").write_text("SCOREP_REGION_NAMES_BEGIN EXCLUDE mesh::weight(int)")
    assert "such as mesh::weight; " in run("pyprof", "score", tmp_path / "m", "-f", tmp_path / "f").stderr


@full
def test_functions_that_lead_to_mpi_are_kept(tmp_path):
    mpi, path = Mpi("openmpi", tmp_path), tmp_path / "f"
    flags = [*FLAGS, "-DWITH_MPI", "-DOMPI_SKIP_MPICXX"]
    program = build(tmp_path / "mesh", "scoring/mesh.cpp", compiler=mpi.tool("mpicxx"), flags=flags)
    mpi.measure(tmp_path, program, STEPS, ranks=2, options=("-e", "CALLS"))
    score = pyprof_json("score", tmp_path / "m", "--propose", path, *THRESHOLD)
    rows = {row["name"]: row for row in score["regions"]}
    assert [rows[name]["class"] for name in ("main", "mesh::exchange", "mesh::sweep")] == ["COM", "COM", "USR"]
    assert {name for name, row in rows.items() if row["excluded"]} == SHORT
    # The time inside MPI is not its caller's own.
    assert rows["main"]["time"] < rows["MPI_Init"]["time"] / 2

    (tmp_path / "again").mkdir()
    mpi.measure(tmp_path / "again", program, STEPS, ranks=2, options=("-e", "CALLS", "-t", "--filter", path))
    recorded = trace_bytes(tmp_path / "again/m")
    foretold = {row["rank"]: row["filtered_bytes"] for row in score["ranks"] if row["rank"] is not None}
    assert foretold == {rank: pytest.approx(recorded[rank], rel=0.1) for rank in (0, 1)}
