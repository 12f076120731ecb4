"""Enter and leave events, against a model that knows where the thread was."""

from collections import Counter

import numpy as np
import pytest

from causes.simulator import CALL_NS, EPOCH_NS, MS, PERIOD_NS, Job
from hpcscope.analysis.database import schema
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.formats.timeline import Timeline, cursor, nesting
from hpcscope.runtime.mpi.model import Message
from otf2_import.writing import writing
from regions.marking import build_marked
from support.commands import pyprof_json, run


@pytest.fixture(params=[3, None], ids=["small pieces", "one piece"])
def piece_size(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(cursor, "ROWS_AT_ONCE", request.param)
        monkeypatch.setattr(nesting, "EVENTS_AT_ONCE", request.param)


def visits(database, profile=0):
    """A name, a start, an end and a call for each. It checks that they nest as their contexts do."""
    timeline, stack, found, latest = Timeline(database), [], [], 0
    for events in timeline.events(profile):
        for time, is_enter, function, context, call in zip(*(column.tolist() for column in events), strict=True):
            assert time >= latest
            latest = time
            if is_enter:
                assert timeline.frames.outer[context] == (stack[-1][0] if stack else NONE)
                stack.append((context, call, time))
            else:
                *entered, start = stack.pop()
                assert entered == [context, call]
                found.append((database.functions[function].name, start, time, call))
    assert not stack
    return found


def times(found):
    total = Counter()
    for name, start, end, _ in found:
        total[name] += end - start
    return total


def stored_calls(database, profile=0):
    calls = database.lookup(schema.Calls, schema.Calls).rows(profile)
    return list(zip(calls.time_ns.tolist(), (calls.time_ns + calls.duration_ns).tolist(), strict=True))


@pytest.mark.parametrize("call_ns", [CALL_NS, 0])
def test_each_call_is_one_exact_visit(tmp_path, piece_size, call_ns):
    job = Job(1, call_ns=call_ns)
    for step in range(20):
        job.work(0, "compute", step % 3 * 7 * MS)
        job.call(0, "Barrier")
    database = Database(job.save(tmp_path / "db"))
    found = visits(database)
    assert [visit[1:] for visit in found if visit[0] == "MPI_Barrier"] == [
        (*call, row) for row, call in enumerate(stored_calls(database))
    ]
    assert [visit[1:3] for visit in found if visit[0] == "main"] == [(EPOCH_NS, EPOCH_NS + job.span)]


def test_gaps_far_shorter_than_a_period_get_their_share(tmp_path):
    job = Job(1)
    for _ in range(2000):
        job.work(0, "pack", 101_000, sampled_by_clock=True)
        job.call(0, "Send")
        job.work(0, "solve", 307_000, sampled_by_clock=True)
        job.work(0, "check", 203_000, sampled_by_clock=True)
        job.call(0, "Recv")
    total = times(visits(Database(job.save(tmp_path / "db"))))
    expected = {"pack": 202 * MS, "solve": 614 * MS, "check": 406 * MS}
    assert {name: total[name] for name in expected} == pytest.approx(expected, rel=0.03)


def test_sleep_is_empty(tmp_path, piece_size):
    job = Job(1)
    job.work(0, "before", 50 * MS)
    job.ranks[0].now += 900 * MS
    job.work(0, "after", 30 * MS)
    assert times(visits(Database(job.save(tmp_path / "db")))) == {"before": 50 * MS, "after": 30 * MS, "main": 80 * MS}


def test_a_sample_is_not_lent_across_a_call_to_a_like_gap_between_sleeps(tmp_path):
    job = Job(1)
    for name, ns in (("first", 30 * MS), ("second", 4 * MS)):
        job.ranks[0].now += 900 * MS
        job.work(0, name, ns)
        job.ranks[0].now += 900 * MS
        job.call(0, name)
    found = visits(Database(job.save(tmp_path / "db")))
    (_, _, divide, _), *_ = (visit for visit in found if visit[0] == "MPI_first")
    assert all((end < divide) == (name == "first") for name, _, end, _ in found if name in ("first", "second"))


def test_a_run_of_polls_lasts_as_long_as_its_polls(tmp_path):
    job = Job(1)
    job.ranks[0].samples += [(time, job.ranks[0].context("compute")) for time in range(0, 100 * MS, PERIOD_NS)]
    job.call(0, "Test", (Message.POLLS, -1, -1, 20 * MS, 500), until=100 * MS - CALL_NS)
    total = times(visits(Database(job.save(tmp_path / "db"))))
    assert (total["MPI_Test"], total["compute"]) == (20 * MS, 80 * MS)


def test_a_deep_stack(tmp_path):
    job, depth = Job(1), 300
    own = job.ranks[0]
    own.paths = [("main", *(f"level {level}" for level in range(count))) for count in range(depth)]
    own.samples, own.now = [(step * MS, (depth - 1) * (step % 2)) for step in range(6)], 6 * MS
    assert len(visits(Database(job.save(tmp_path / "db")))) == 1 + 3 * (depth - 1)


def test_regions_are_exact(cpu_run, piece_size):
    database = Database(cpu_run / "database")
    for profile in range(2):
        _, start, duration, context = database.lookup(schema.Regions, schema.Regions).rows(profile)
        names = [database.functions[function].name for function in database.contexts.function[context]]
        found = [visit[:3] for visit in visits(database, profile) if visit[0] in names]
        assert sorted(found) == sorted(zip(names, start.tolist(), (start + duration).tolist(), strict=True))


@pytest.mark.full
@pytest.mark.parametrize("scene", ["nested", "mistakes", "killed", "processes", "paused", "deep_stack"])
def test_unusual_regions_nest_and_wall_time_adds_up(tmp_path, scene):
    program = build_marked(tmp_path, "scenes.c", "-fopenmp")
    run("pyrun", "-t", "-e", "REALTIME", "-o", tmp_path / "m", program, scene, status=None)
    rows = pyprof_json("regions", tmp_path / "m")
    database = Database(tmp_path / "m/database")
    found = [visit for profile in range(len(database.profiles)) for visit in visits(database, profile)]
    assert {row["name"] for row in rows} <= {name for name, *_ in found}
    if scene == "nested":
        total, top = times(found), {row["name"]: row["inclusive"] for row in pyprof_json("top", tmp_path / "m")}
        assert [total[row["name"]] / 1e9 for row in rows] == pytest.approx([row["elapsed"] for row in rows], abs=1e-6)
        assert total["outside"] / 1e9 >= top["outside"] - 0.02


@pytest.mark.full
def test_imported_calls_in_one_tick_keep_their_rows(tmp_path, piece_size):
    with writing(tmp_path / "trace", ranks=1) as trace, trace.main.inside("main", 0, 100):
        for start, end in [(10, 10), (10, 10), (10, 20), (20, 30), (50, 50)]:
            trace.main.visit("MPI_Barrier", start, end)
    run("pyprof", tmp_path / "trace", "-o", tmp_path / "db")
    found = visits(Database(tmp_path / "db"))
    assert [call for *_, call in found] == [0, 1, 2, 3, 4, NONE]
    assert np.diff([visit[1:3] for visit in found[:2]]).tolist() == [[0], [0]]
