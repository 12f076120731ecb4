"""What reports make of wall-clock time, counters, sampling rates and runs that were measured in part."""

import pytest

from hpcscope.runtime.model import Ending, Metric
from support.commands import pyprof_json, run

from .synthetic import MILLISECOND, SECOND, Process, Sample, calls, make_database, wall_time
from .terminal import on_terminal

pytestmark = pytest.mark.full

FAULTS = Metric("page-faults", "count", "", sampled=True)
SWITCHES = Metric("context-switches", "count", "", sampled=False)


def words(*arguments):
    return " ".join(run("pyprof", *arguments).stdout.split())


@pytest.fixture(scope="module")
def waiting(tmp_path_factory):
    """Two seconds of work, in 400 interruptions that each fed both clocks, and six of waiting."""
    samples = [
        *wall_time(calls("main", "step", "work"), on_cpu=1500 * MILLISECOND, count=300),
        *wall_time(calls("<partial>", "work"), on_cpu=500 * MILLISECOND, count=100),
        *wall_time(calls("main", "step", "sleep"), off_cpu=4500 * MILLISECOND, count=9),
        *wall_time(calls("<off-cpu>"), off_cpu=1500 * MILLISECOND, count=0, thread=1),
        Sample(calls("main", "step", "work"), 1500 * MILLISECOND, count=300),
        Sample(calls("<partial>", "work"), 500 * MILLISECOND, count=100),
        Sample(calls("main", "step", "work"), 12345, metric=FAULTS, count=12),
        Sample(calls("main", "step", "sleep"), 9, metric=SWITCHES, count=9),
    ]
    processes = [Process(samples, overhead_ns=10 * MILLISECOND)]
    return make_database(tmp_path_factory.mktemp("waiting") / "db", processes).path


def test_the_summary_splits_wall_time(waiting):
    text = words(waiting, "--metric", "REALTIME")
    for fact in (
        "2.00 s (25.0%) on CPU, 6.00 s (75.0%) off, summed over 2 threads",
        "2.00 s CPUTIME, 12,345 page-faults, 9 context-switches",
        "56.2% 100.0% sleep",
        # 400 samples give 4.9 points, of the quarter that they cover.
        "409 at 200 Hz: waits exact, the rest +/-1.2 points",
    ):
        assert fact in text
    assert "at 200 Hz: shares are good to +/-4.9 points" in words(waiting, "--metric", "REALTIME:ON_CPU")


@pytest.mark.parametrize(
    ("metric", "counts"),
    [
        ("CPUTIME", [400, 100]),
        ("REALTIME", [409, 100]),
        ("REALTIME:OFF_CPU", [409, 100]),
        ("page-faults", [12, 0]),
        ("context-switches", [0, 0]),
    ],
)
def test_samples_are_those_of_the_metric_and_overhead_is_compared_with_time(waiting, metric, counts):
    summary = pyprof_json(waiting, "--metric", metric)
    assert [summary["samples"], summary["partial_unwinds"]] == counts
    assert (summary["overhead"], summary["warnings"]) == (0.02, [])
    assert "1.0% of CPU time, 0.2% of wall time" in words(waiting, "--metric", metric)


@pytest.mark.parametrize("verb", ["top", "tree", "callers", "source"])
def test_off_cpu_columns_equal_the_off_cpu_metric(waiting, verb):
    def costs(metric, suffix):
        rows = pyprof_json(verb, waiting, "--metric", metric)
        found = [(row.get("name"), row[f"exclusive{suffix}"], row[f"inclusive{suffix}"]) for row in rows]
        return sorted(row for row in found if row[2])

    assert costs("REALTIME", "_off_cpu") == costs("REALTIME:OFF_CPU", "") != []
    assert "Off-CPU" in words(verb, waiting, "--metric", "REALTIME")
    assert "Off-CPU" not in words(verb, waiting)


def test_a_program_that_only_sleeps_needs_no_samples(tmp_path):
    samples = [*wall_time(calls("main", "usleep"), 1000, SECOND, count=0), *wall_time(calls("main"), MILLISECOND)]
    make_database(tmp_path / "seen", [Process(samples)])
    make_database(tmp_path / "unseen", [Process(samples[:3])])
    for name in ("seen", "unseen"):
        assert pyprof_json(tmp_path / name)["warnings"] == []
        assert "too few" not in words(tmp_path / name)


def test_a_real_sleep_is_off_cpu_and_draws_no_warning(tmp_path):
    run("pyrun", "-e", "REALTIME", "-o", tmp_path / "m", "sleep", 0.3)
    assert pyprof_json(tmp_path / "m")["warnings"] == []
    (sleep,) = (row for row in pyprof_json("top", tmp_path / "m") if "nanosleep" in row["name"] and row["exclusive"])
    assert sleep["exclusive_off_cpu"] > 0.25


def test_titles_stay_apart_over_small_counts(waiting):
    assert words("top", waiting, "--metric", "context-switches").startswith("Exclusive Inclusive Function Where")


def test_cpu_time_of_a_sleeper_points_to_wall_time(tmp_path):
    make_database(tmp_path / "db", [Process([Sample(calls("<unsampled>"), count=0)])])
    (warning,) = pyprof_json(tmp_path / "db")["warnings"]
    assert "-e REALTIME" in warning


@pytest.mark.parametrize(
    ("period", "samples", "overhead_ms", "warns"),
    [
        pytest.param(100, 250, 3, True, id="fell back to the tick"),
        pytest.param(2000, 250, 3, True, id="twice the tick"),
        pytest.param(100, 9000, 3, False, id="reached"),
        pytest.param(5000, 98, 1, False, id="default rate on a 100 Hz kernel"),
        pytest.param(100, 250, 47, False, id="throttled deep stacks"),
        pytest.param(100, 5, 0, False, id="few samples"),
    ],
)
@pytest.mark.parametrize("clock", ["CPUTIME", "REALTIME"])
def test_a_rate_well_under_the_one_asked_for(tmp_path, clock, period, samples, overhead_ms, warns):
    if clock == "CPUTIME":
        measured = [Sample(calls("work"), SECOND, count=samples), Sample(calls("<unsampled>"), SECOND, count=0)]
    else:
        measured = [*wall_time(calls("work"), SECOND, count=samples), *wall_time(calls("read"), 1, SECOND, count=500)]
    make_database(tmp_path / "db", [Process(measured, overhead_ns=overhead_ms * MILLISECOND)], events={clock: period})
    warnings = pyprof_json(tmp_path / "db")["warnings"]
    assert [f"at 250 Hz, not the {10**6 // period} Hz" in warning for warning in warnings] == [True] * warns


def test_a_partial_run_says_so(tmp_path):
    make_database(tmp_path / "db", [Process([Sample(calls("work"))])], delay=1.5, duration=2.0)
    assert "only part of the run was measured: after 1.5 s, for 2 s" in words(tmp_path / "db")
    assert pyprof_json(tmp_path / "db")["whole_run"] is False


@pytest.mark.parametrize("metric", ["REALTIME", "PAPI_COUNTER_0"])
def test_a_summary_with_everything_to_say_fits_one_screen(tmp_path, metric):
    counters = [Metric(f"PAPI_COUNTER_{number}", "count", "", sampled=True) for number in range(12)]
    samples = [
        *(sample for step in range(15) for sample in wall_time(calls("main", f"step{step}"), SECOND, count=250)),
        *wall_time(calls("<partial>", "<cut>", "read"), SECOND, 9 * SECOND),
        *wall_time(calls("<unsampled>"), SECOND, count=0),
        *(Sample(calls("main"), 10**12, metric=counter) for counter in counters),
    ]
    endings = Ending.RUNNING, Ending.UNFINISHED
    processes = [Process(samples, rank, endings[rank % 2], [f"process-{rank} is damaged"], 7) for rank in range(8)]
    make_database(tmp_path / "db", processes, events={"REALTIME": 100}, delay=1.0, duration=9.0, start_paused=True)
    lines = on_terminal("db", "--metric", metric, cwd=tmp_path).lines
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert any("pyprof where db" in line for line in lines)
    assert any("more in --json" in line for line in lines)
