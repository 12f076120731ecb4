"""Regions as levels in call paths, and their visits."""

import csv
import io
import signal

import numpy as np
import pytest

from hpcscope.runtime.measurement import open_measurement
from hpcscope.runtime.reader import read_process
from mpi.libraries import Mpi
from regions.marking import FLAGS, build_marked, measure, regions_of, visits_of
from support.commands import folded, pyprof_json, run
from support.damage import damage
from support.profiles import between, seconds_under
from support.tools import build


def traced_visits(source):
    """Of each process, the name, start and end of each."""
    for process in map(read_process, open_measurement(source).process_files()):
        for table in (table for recorded in process.others for table in recorded.tables()):
            names = [process.origins[origin].name for origin in process.contexts.origin[table.context]]
            yield list(zip(names, table.time_ns, table.time_ns + table.duration_ns, strict=True))


@pytest.fixture(scope="module")
def nested(scenes, tmp_path_factory):
    return measure(tmp_path_factory.mktemp("nested"), "-t", scenes, "nested")[0]


def test_a_region_lies_in_the_function_that_it_spans(nested):
    paths = folded(nested)
    assert between(paths, "nested", "exchange") == {("nested", "solve", "step", "halo", "solve", "exchange")}
    assert between(paths, "nested", "outside") == {("nested", "outside")}
    assert ("step", "solve", "burn") in between(paths, "step", "burn")


def test_callers_are_those_of_a_run_without_regions(nested):
    rows = pyprof_json("callers", nested, "solve")
    assert [(row["depth"], row["name"]) for row in rows[:3]] == [(0, "solve"), (1, "nested"), (2, "main")]
    assert [row["depth"] for row in rows] == list(range(len(rows)))
    assert rows[1]["inclusive"] == rows[0]["inclusive"]


@pytest.mark.full
def test_where_shows_the_opener_of_a_region_once(scenes, tmp_path):
    source, _ = measure(tmp_path, scenes, "killed", status=-signal.SIGKILL)
    shown = [line.split()[1] for line in run("pyprof", "where", source).stdout.splitlines() if " < " in line]
    assert shown[-4:] == ["outside", "killed", "run", "main"]


def test_visits_and_times_agree_with_the_trace(nested):
    rows = regions_of(nested)
    (visits,) = traced_visits(nested)
    assert [name for name, *_ in visits] == ["step", "halo"] * 3
    for path, least in (("step", 0.24), ("step;halo", 0.12)):
        traced = sum(end - start for name, start, end in visits if path.endswith(name)) / 1e9
        assert rows[path]["visits"] == 3
        assert least < rows[path]["elapsed"] == pytest.approx(traced, abs=1e-3)
    times = folded(nested, "--metric", "REGION:TIME")
    assert {path[-3:] for path in times} == {("nested", "solve", "step"), ("solve", "step", "halo")}
    assert seconds_under(times) == pytest.approx(rows["step"]["elapsed"], abs=1e-3)


@pytest.mark.full
@pytest.mark.parametrize("view", ["function", "loop", "line"])
def test_regions_have_no_cost_of_their_own(nested, view):
    rows = [row for row in pyprof_json("top", nested, "--by", view) if row["exclusive"]]
    assert rows[0]["file"].endswith("work.h")
    assert not {"step", "halo"} & {row["name"] for row in rows}


@pytest.mark.parametrize("level", ["-O2", pytest.param("-O0", marks=pytest.mark.full)])
def test_a_constructor_opens_a_region_for_its_caller(tmp_path, level):
    source, _ = measure(tmp_path, build_marked(tmp_path, "scoped.cpp", level, compiler="g++"))
    found = {tuple(name.rpartition("::")[2] for name in path) for path in folded(source) if "burn" in path}
    assert between(found, "main", "exchange") == {("main", "solve", "halo", "solve", "exchange")}


def test_a_team_inherits_regions(scenes, tmp_path):
    source, _ = measure(tmp_path, scenes, "team")
    working = [path for path in folded(source, "--thread", "1") if "burn" in path]
    assert {("phase" in path, "share" in path, "exchange" in path) for path in working} == {
        (True, True, True),
        (True, False, False),
    }
    rows, own = regions_of(source), regions_of(source, "--thread", "0")
    assert (rows["phase"]["visits"], rows["phase;share"]["visits"]) == (1, 2)
    assert rows["phase"]["elapsed"] == pytest.approx(own["phase"]["elapsed"])


def test_mistakes_are_named(scenes, tmp_path):
    source, _ = measure(tmp_path, "-t", scenes, "mistakes")
    warnings = run("pyprof", "regions", source).stderr
    for words in (
        "never ended regions: 'jumped' (1), 'thread's' (1)",
        "that were not open: 'stray' (2)",
        "inside them were open: 'first' (1)",
        "over 128 regions open on a thread, and left out: 'deep' (2)",
    ):
        assert words in warnings
    (visits,) = traced_visits(source)
    ends = {name: end for name, _, end in visits}
    assert len(visits) == 128 + 5
    assert ends["first"] < ends["second"] < ends["thread's"] < ends["jumped"] - 100_000_000


@pytest.mark.full
def test_a_killed_run_keeps_its_open_region(scenes, tmp_path):
    source, _ = measure(tmp_path, "-t", scenes, "killed", status=-signal.SIGKILL)
    rows = regions_of(source)
    assert rows["run"]["visits"] == 1
    assert rows["run"]["elapsed"] > rows["run;step"]["elapsed"] > 0.08
    (((name, start, end), (_, step_start, step_end), _),) = traced_visits(source)
    assert name == "run"
    assert start < step_start < step_end <= end


@pytest.mark.full
def test_fork_and_exec(scenes, tmp_path):
    source, _ = measure(tmp_path, "-t", scenes, "processes")
    assert visits_of(source) == {"parent": 1, "child": 1, "before exec": 1}
    (warning,) = pyprof_json("summary", source)["warnings"]
    assert warning.endswith("never ended regions: 'before exec' (1)")
    ends = {name: end for visits in traced_visits(source) for name, _, end in visits}
    assert ends["before exec"] < ends["parent"] - 250_000_000


@pytest.mark.full
def test_a_pause_is_left_out(scenes, tmp_path):
    source, _ = measure(tmp_path, "-t", scenes, "paused")
    rows = regions_of(source)
    (((_, start, end),),) = traced_visits(source)
    assert list(rows) == ["partly"]
    assert rows["partly"]["elapsed"] < (end - start) / 1e9 - 0.49


@pytest.mark.full
def test_names_have_a_limit(scenes, tmp_path):
    source, _ = measure(tmp_path, scenes, "names")
    result = run("pyprof", "regions", source, "--csv")
    visits = {row["name"]: int(row["visits"]) for row in csv.DictReader(io.StringIO(result.stdout))}
    assert visits == {f"step {step}": 1 for step in range(10_000)} | {"<other regions>": 190_000}
    assert "over 10,000 names" in result.stderr
    assert "9,981 more" in run("pyprof", "regions", source).stdout


@pytest.mark.full
def test_regions_fit_the_deepest_stack(scenes, tmp_path):
    source, _ = measure(tmp_path, "-r", scenes, "deep_stack")
    assert visits_of(source) == {"top": 1, "top;bottom": 1}
    assert seconds_under(folded(source), "main", "top", "<cut>", "exchange") > 0


@pytest.mark.full
def test_mpi_calls_and_ranks(tmp_path):
    mpi = Mpi("openmpi", tmp_path)
    mpi.measure(
        tmp_path, build(tmp_path / "ranks", "regions/ranks.c", compiler=mpi.tool("mpicc"), flags=FLAGS), ranks=2
    )
    calls = folded(tmp_path / "m", "--metric", "MPI:COUNT")
    assert {path[path.index("main") :]: count for path, count in calls.items() if path[-1] == "MPI_Barrier"} == {
        ("main", "MPI_Barrier"): 4,
        ("main", "odd", "main", "MPI_Barrier"): 4,
    }
    row = regions_of(tmp_path / "m")["odd"]
    assert row["visits"] == 4
    assert row["elapsed_max"] > 0.6
    assert row["elapsed_min"] + row["elapsed_max"] == pytest.approx(row["elapsed"])


@pytest.mark.full
def test_writes_and_allocations(tmp_path):
    source, _ = measure(tmp_path, "-e", "IO", "-e", "MEMLEAK", build_marked(tmp_path, "resources.c"))
    assert regions_of(source, "--metric", "IO:WRITE")["first"]["inclusive"] == 2
    assert regions_of(source, "--metric", "MEM:ALLOC")["first"]["inclusive"] == 1000


@pytest.mark.full
def test_a_run_without_regions_says_how_to_mark_them(scenes, tmp_path):
    source, _ = measure(tmp_path, scenes)
    assert "hpcscope_region_begin" in run("pyprof", "regions", source).stdout


def test_damaged_files_stay_sound(nested, tmp_path):
    (file,) = open_measurement(nested).process_files()
    with_visits = 0
    for seed in range(200):
        (tmp_path / "damaged.hpcs").write_bytes(damage(file.read_bytes(), seed))
        process = read_process(tmp_path / "damaged.hpcs")
        assert (process.values.metric < len(process.metrics)).all()
        for table in (table for recorded in process.others for table in recorded.tables()):
            assert (table.duration_ns >= 0).all()
            assert np.isin(table.thread, [thread.index for thread in process.threads]).all()
            assert all(process.origins[origin].kind == "region" for origin in process.contexts.origin[table.context])
            with_visits += len(table.thread) > 0
    assert with_visits > 50
