"""OMP:IDLE, OMP:TIME and the trace, against the program's own clock."""

from collections import Counter, defaultdict

import pyarrow.parquet as pq
import pytest

from hpcscope.runtime.openmp import Event
from openmp.programs import IDLE, paths_of, under
from support.commands import run

REGION = "imbalance;imbalance{}"
AT_BARRIER, AT_END = f"{REGION};meet;{IDLE}", f"{REGION};{IDLE}"


def close_to(seconds):
    """A busy machine may take the processor away between the program's look at the clock and ours."""
    return pytest.approx(seconds, rel=0.05, abs=0.03)


def own_times(result):
    """Each thread's seconds at the barrier, at the end, and inside the region."""
    return [tuple(map(float, line.split())) for line in result.stdout.splitlines()]


def events_of(measurement):
    run("pyprof", "summary", measurement)
    return pq.read_table(measurement / "database/openmp_events.parquet").to_pylist()


def idle_seconds(events):
    """As docs/openmp.md says to work it out."""
    starts = Event.BARRIER_ENTER, Event.WAIT_ENTER, Event.TASK_END
    ends = Event.BARRIER_EXIT, Event.WAIT_EXIT, Event.TASK_BEGIN
    return sum(row["time_ns"] * ((row["kind"] in ends) - (row["kind"] in starts)) for row in events) / 1e9


def test_waits_are_exact_without_a_trace(regions, tmp_path):
    result = run("pyrun", "-e", "REALTIME", "-o", tmp_path / "m", regions, "imbalance")
    for thread, (at_barrier, at_end, _) in enumerate(own_times(result)):
        idle = paths_of(tmp_path / "m", "OMP:IDLE", "--thread", thread)
        assert set(idle) <= {AT_BARRIER, AT_END}
        assert (idle[AT_BARRIER], idle[AT_END]) == (close_to(at_barrier), close_to(at_end))
    assert paths_of(tmp_path / "m", "OMP:TIME") == {REGION: close_to(sum(inside for _, _, inside in own_times(result)))}
    # The worker's 0.3 s between the regions are in its REALTIME, as its 0.3 s at their ends are.
    assert paths_of(tmp_path / "m", "REALTIME", "--thread", 1)[AT_END] > 0.4
    assert not pq.read_metadata(tmp_path / "m/database/openmp_events.parquet").num_rows


def test_spinning_is_idleness(regions, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "active")
    monkeypatch.setenv("KMP_USE_YIELD", "0")
    monkeypatch.setenv("GOMP_SPINCOUNT", "infinite")
    run("pyrun", "-o", tmp_path / "m", regions, "imbalance")
    paths = paths_of(tmp_path / "m")
    assert paths[AT_BARRIER] > 0
    assert paths[AT_BARRIER] + paths[AT_END] > 0.7 * under(paths, "imbalance")


def test_the_trace_tells_regions_and_barriers_apart_across_exec(regions, tmp_path):
    times = own_times(run("pyrun", "-t", "-o", tmp_path / "m", regions, "imbalance", "again"))
    events = events_of(tmp_path / "m")
    teams = defaultdict(lambda: defaultdict(list))
    for row in events:
        teams[row["region"]][row["profile"]].append(row)
    assert len(teams) == 6

    barriers = [(kind, number) for number in (1, 0) for kind in (Event.BARRIER_ENTER, Event.BARRIER_EXIT)]
    for region, team in teams.items():
        opener, worker = team.values()
        assert opener[0]["id"] == region
        assert [(row["kind"], row["barrier"]) for row in opener] == [(Event.FORK, 0), *barriers, (Event.JOIN, 0)]
        assert [(row["kind"], row["barrier"]) for row in worker] == [(Event.BEGIN, 0), *barriers, (Event.END, 0)]
        assert opener[0]["context"] == worker[0]["context"]
        assert opener[0]["time_ns"] <= worker[0]["time_ns"] < opener[2]["time_ns"]
        assert worker[-1]["time_ns"] == opener[-1]["time_ns"]
    assert idle_seconds(events) == pytest.approx(sum(barrier + end for barrier, end, _ in times), rel=0.1)


@pytest.mark.full
def test_the_trace_adds_up_to_the_metric_with_tasks_and_nesting(regions, tmp_path):
    run("pyrun", "-t", "-o", tmp_path / "m", regions, "tasks", "nested")
    events = events_of(tmp_path / "m")
    kinds = Counter(row["kind"] for row in events)
    assert kinds[Event.FORK] == kinds[Event.JOIN] == kinds[Event.BEGIN] == kinds[Event.END] == 4
    assert kinds[Event.TASK_BEGIN] == kinds[Event.TASK_END] >= 12
    assert idle_seconds(events) == pytest.approx(sum(paths_of(tmp_path / "m", "OMP:IDLE").values()), abs=0.001)


@pytest.mark.full
def test_a_pause_is_left_out(regions, tmp_path):
    seconds = float(run("pyrun", "-ds", "-t", "-o", tmp_path / "m", regions, "pauses").stdout)
    assert sum(paths_of(tmp_path / "m", "OMP:TIME").values()) == pytest.approx(2 * seconds, abs=0.2)
    assert {row["region"] for row in events_of(tmp_path / "m")} == {0}


@pytest.mark.full
def test_a_killed_process_keeps_the_time_of_its_open_region(regions, tmp_path):
    run("pyrun", "-o", tmp_path / "m", regions, "killed", status=-9)
    assert paths_of(tmp_path / "m", "OMP:TIME")["killed;killed{}"] > 0.1
