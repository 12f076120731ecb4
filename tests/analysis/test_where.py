"""`pyprof where`, on invented jobs and on a program that hangs."""

import contextlib
import csv
import io
import subprocess
import time

import pyarrow.parquet as pq
import pytest

from hpcscope.runtime.model import Ending
from support.commands import BIN, pyprof_json, run
from support.tools import PROGRAMS, build

from .synthetic import SECOND, Frame, Process, Sighting, calls, make_database
from .terminal import on_terminal

pytestmark = pytest.mark.full

WRAPPED = {"REALTIME": 5000}


def at(*frames):
    return tuple((Frame(*frame),) for frame in frames)


def words(*arguments):
    return " ".join(run("pyprof", "where", *arguments).stdout.split())


@pytest.fixture(scope="module")
def deadlock(tmp_path_factory):
    """Rank 17 reads and rank 40 has left, while the others poll all over a barrier. Each has three idle workers."""
    idle = Sighting(at(("worker", 5), ("pthread_cond_wait", 1)), 50 * SECOND, in_call=True)
    processes = []
    for rank in range(300):
        main = Sighting(at(("main", 9), ("solve", 30), ("MPI_Barrier", 2), (f"poll{rank % 7}", 1 + rank % 11)))
        if rank == 17:
            main = Sighting(at(("main", 9), ("solve", 20), ("read", 1)), 42 * SECOND, in_call=True)
        ending = Ending.EXITED if rank == 40 else Ending.UNFINISHED
        last_seen = {0: main, 1: idle, 2: idle, 3: idle}
        processes.append(Process([], rank, ending, host=f"node{rank // 16}", last_seen=last_seen))
    return make_database(tmp_path_factory.mktemp("deadlock") / "db", processes, events=WRAPPED).path


def test_the_odd_one_out_of_1200_threads_comes_first(deadlock):
    lines = on_terminal("where", deadlock).lines
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert [line for line in lines if line[:1].isdigit()] == [
        "1 thread in read for 42.0 s: rank 17 on node1, thread 0",
        "298 threads with a last sample 1 ms old: ranks 0-16,18-39,41-299, thread 0",
        "897 threads in pthread_cond_wait for 50.0 s: ranks 0-39,41-299, threads 1-3",
    ]
    text = " ".join(" ".join(lines).split())
    for fact in ("solve (app.c:20)", "MPI_Barrier (app.c:2)", "at 77 places", "all of rank 40", "last sign of life"):
        assert fact in text


def test_every_place_can_be_shown(deadlock):
    assert words(deadlock, "-n", 0).count("last sample") == 77


def test_scripts_get_a_row_for_each_thread(deadlock):
    assert len(pyprof_json("where", deadlock)) == 299 * 4
    (row,) = pyprof_json("where", deadlock, "--rank", 17, "--thread", 0)
    assert [(frame["name"], frame["line"]) for frame in row.pop("path")] == [("main", 9), ("solve", 20), ("read", 1)]
    assert row == {
        "rank": 17,
        "node": "node1",
        "pid": 117,
        "thread": 0,
        "tid": 0,
        "thread_name": "app",
        "state": "unfinished",
        "call": "read",
        "age": 42,
        "age_until": "last sign of life",
        "probably_blocked": False,
        "name": "read",
        "file": "/opt/example/app.c",
        "line": 1,
        "module": "/opt/example/app",
    }
    rows = list(csv.DictReader(io.StringIO(run("pyprof", "where", deadlock, "--csv", "--rank", 17).stdout)))
    assert len(rows) == 4
    assert rows[0]["path"] == "main (app.c:9);solve (app.c:20);read (app.c:1)"


def test_a_finished_run_shows_where_each_thread_was_last_seen(shared_run):
    rows = pyprof_json("where", shared_run.directory)
    assert [(row["state"], row["age_until"]) for row in rows] == [("ended", "end of thread")] * 2
    tables = {
        name: pq.read_table(shared_run.directory / f"database/{name}.parquet").to_pylist()
        for name in ("trace", "contexts", "functions")
    }
    last_traced = {record["profile"]: tables["contexts"][record["context"]] for record in tables["trace"]}
    assert [(row["name"], row["line"] or 0) for row in rows] == [
        (tables["functions"][context["function"]]["name"], context["line"]) for context in last_traced.values()
    ]
    text = words(shared_run.directory)
    assert "The run has finished" in text
    assert rows[0]["name"] in text


@pytest.mark.parametrize(
    ("settings", "blocked", "advice"),
    [
        ({"events": {"CPUTIME": 5000}}, True, "-e REALTIME"),
        ({"events": WRAPPED}, True, "outside the wrapped calls"),
        ({"events": {"CPUTIME": 10**7}}, False, "last sample 20.0 s old"),
        ({"events": {"CPUTIME": 5000}, "duration": 2.0}, False, "only part of the run"),
    ],
)
def test_what_an_old_sample_means(tmp_path, settings, blocked, advice):
    last_seen = {0: Sighting(calls("main", "load"), 20 * SECOND), 1: Sighting(calls("work"))}
    path = make_database(tmp_path / "db", [Process([], ending=Ending.RUNNING, last_seen=last_seen)], **settings).path
    assert [row["probably_blocked"] for row in pyprof_json("where", path)] == [blocked, False]
    text = words(path)
    assert ("probably blocked" in text) == blocked
    assert advice in text
    assert "when the database was built" in text


def test_deep_paths_and_long_names_fit_a_screen(tmp_path):
    names = [f"solver::Level<std::pair<int, {'long ' * 20}>>::descend{depth}" for depth in range(2000)]
    last_seen = {thread: Sighting(calls(f"start{thread}", *names, f"leaf{thread}")) for thread in range(5)}
    make_database(tmp_path / "db", [Process([], ending=Ending.RUNNING, last_seen=last_seen)])
    lines = on_terminal("where", tmp_path / "db").lines
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert sum("leaf" in line for line in lines) == 5


@contextlib.contextmanager
def hanging(folder, *options):
    program = build(folder / "stuck", "analysis/stuck.c", flags=("-O2", "-g", "-pthread"))
    command = [BIN / "pyrun", *options, "-o", folder / "m", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


def once(directory, condition):
    """The rows of the first look that meets a condition."""
    deadline = time.monotonic() + 60
    while not condition(rows := pyprof_json("where", directory)):
        assert time.monotonic() < deadline, rows
    return rows


def own_line(row):
    frame = [frame for frame in row["path"] if (frame["file"] or "").endswith("stuck.c")][-1]
    return (PROGRAMS / "analysis/stuck.c").read_text().split("\n")[frame["line"] - 1]


def test_without_wrapped_calls_a_silent_thread_is_probably_blocked(tmp_path):
    with hanging(tmp_path, "-t"):
        expected = [True, False, True, True, True]
        main, spinner, *_ = once(tmp_path / "m", lambda rows: [row["probably_blocked"] for row in rows] == expected)
        assert (main["call"], main["age_until"], spinner["name"]) == (None, "now", "spin")
        assert "-e REALTIME" in words(tmp_path / "m")
        assert "pyprof where" in run("pyprof", tmp_path / "m").stdout
        for verb in (["top"], ["tree"], ["callers"], ["source"], ["export", "--format", "folded"]):
            result = run("pyprof", *verb, tmp_path / "m")
            assert "spin" in result.stdout
            assert "still running" in result.stderr


def test_a_hung_program_is_found_in_its_calls_before_and_after_a_kill(tmp_path):
    expected = ["read", None, *["pthread_cond_wait"] * 3]
    with hanging(tmp_path, "-e", "REALTIME"):
        main, _, waiter, *_ = once(tmp_path / "m", lambda rows: [row["call"] for row in rows] == expected)
        assert "the read" in own_line(main)
        assert "the wait" in own_line(waiter)
        time.sleep(0.2)
        assert pyprof_json("where", tmp_path / "m")[0]["age"] >= main["age"] + 0.2
        text = words(tmp_path / "m")
        assert "3 threads in pthread_cond_wait" in text
        assert "await_work (stuck.c:" in text
        assert "start_thread" not in text
    rows = pyprof_json("where", tmp_path / "m")
    assert [(row["call"], row["state"]) for row in rows] == [(call, "unfinished") for call in expected]
    assert "last sign of life" in words(tmp_path / "m")
