"""Margins, verdicts and the gate, on invented runs whose numbers are known."""

import csv
import io
import itertools
from dataclasses import replace

import numpy as np
import pytest
from analysis.synthetic import (
    CPUTIME,
    MILLISECOND,
    REALTIME,
    SECOND,
    Process,
    Sample,
    Sum,
    calls,
    make_database,
    wall_time,
)

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.selection import select
from hpcscope.analysis.diagnosis.diff import Verdict, compare
from hpcscope.analysis.diagnosis.diff_noise import _quantile
from hpcscope.analysis.diagnosis.diff_rows import Study
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.model import Metric
from studies.comparing import diff, diff_text
from support.commands import error_line, run

PERIOD_MS = 5
VISITS = Metric("CALLS", "count", "", sampled=False)
TIMED = Metric("REGION:TIME", "nanoseconds", "", sampled=False)


@pytest.fixture
def invent(tmp_path):
    """A run from milliseconds by call path below main, such as `{"solve sweep": 400}`."""
    numbers = itertools.count()

    def invent(costs, metric=CPUTIME, period_ms=PERIOD_MS, ranks=(None,), **more):
        samples = [
            Sample(calls("main", *path.split()), ms * MILLISECOND, metric=metric, count=ms // period_ms)
            for path, ms in costs.items()
        ]
        processes = [Process(samples, rank=rank, **more) for rank in ranks]
        return make_database(tmp_path / f"run{next(numbers)}", processes).path

    return invent


def verdicts(*arguments):
    return {row["name"]: row["verdict"] for row in diff(*arguments).rows}


def test_the_gate_is_a_share_of_the_row_and_names_it(invent):
    runs = invent({"solve": 340, "assemble": 660}), invent({"solve": 410, "assemble": 655})
    result = run("pyprof", "diff", *runs, "--fail-above", "10%", status=1)
    assert result.stderr == (
        "pyprof: regression above 10%: solve (app.c:1) grew by 70.0 ms (20.6%), which is 7.0% of the run\n"
    )
    assert "CPUTIME grew by 65.0 ms (6.5%), from 1.00 s to 1.06 s" in result.stdout
    assert [diff(*runs, "--fail-above", limit).status for limit in (5, 20, 21)] == [1, 1, 0]
    assert [diff(*runs, "--fail-above", 0, "--min", least).status for least in (6.9, 7.1)] == [1, 0]
    assert diff(*reversed(runs), "--fail-above", 0).status == 0

    first, second = diff(*runs, "--fail-above", 10).rows
    assert list(first.items())[:4] == [("name", "solve"), ("before", 0.34), ("after", 0.41), ("change", 0.07)]
    assert [(row["significant"], row["fails"]) for row in (first, second)] == [(True, True), (False, False)]
    assert next(csv.DictReader(io.StringIO(diff_text(*runs, "--csv").output)))["after"] == "0.41"


def test_the_same_change_is_noise_if_it_only_came_from_another_row(invent):
    runs = invent({"solve": 340, "assemble": 660}), invent({"solve": 410, "assemble": 590})
    outcome = diff(*runs, "--fail-above", 5)
    assert (outcome.status, {row["verdict"] for row in outcome.rows}) == (0, {"noise"})
    assert "1 function grew by more, but within noise" in outcome.messages


def test_a_slower_machine_is_drift_until_it_is_ruled_out(invent):
    runs = invent({"solve": 40_000, "assemble": 60_000}), invent({"solve": 43_200, "assemble": 64_800})
    assert set(verdicts(*runs).values()) == {"drift"}
    assert "which the machine's drift could explain" in diff_text(*runs).prose
    assert diff(*runs, "--fail-above", 5).status == 0
    outcome = diff(*runs, "--fail-above", 5, "--drift", 2)
    assert outcome.status == 1
    assert "the total of CPUTIME grew by 8.00 s (8.0%)" in outcome.messages


def test_a_tiny_row_cannot_fail_but_many_together_can(invent):
    tiny = {f"tiny{number}": 5 for number in range(40)}
    before = invent({"solve": 1000} | tiny, VISITS)
    outcome = diff(before, invent({"solve": 1000} | tiny | {"tiny0": 15}, VISITS), "--fail-above", 5)
    assert (outcome.status, outcome.rows[0]["verdict"], outcome.rows[0]["margin"]) == (0, "changed", 0)
    outcome = diff(before, invent({"solve": 1000} | dict.fromkeys(tiny, 10), VISITS), "--fail-above", 5)
    assert (outcome.status, outcome.messages.count("regression")) == (1, 1)


def test_renaming_is_no_regression_but_does_not_hide_one(invent):
    before = invent({"solve": 4000, "assemble": 6000})
    assert verdicts(before, invent({"solver": 4000, "assemble": 6000})) == {
        "solver": "moved",
        "solve": "moved",
        "assemble": "same",
    }
    outcome = diff(before, invent({"solver": 5200, "assemble": 6000}), "--fail-above", 20)
    assert "solver (app.c:1) is new and adds 1.20 s besides 4.00 s that moved" in outcome.messages
    assert [(row["presence"], row["fails"]) for row in outcome.rows[:2]] == [("new", True), ("gone", False)]


def test_timed_metrics_drift_and_waits_drift_with_the_run(invent):
    runs = [invent({"solve": ms, "assemble": 2 * ms - 90}, TIMED) for ms in (100, 108)]
    assert verdicts(*runs) == {"solve": "drift", "assemble": "changed"}
    # These runs last for a minute.
    waits = [invent({"solve": 5}, mpi=[Sum(calls("main", "MPI_Wait"), ms * MILLISECOND)]) for ms in (100, 900, 9000)]
    found = [verdicts(waits[0], after, "--metric", "MPI:TIME")["MPI_Wait"] for after in waits[1:]]
    assert found == ["drift", "changed"]


def test_waits_in_wall_clock_time_have_no_sampling_error(tmp_path):
    def waiting(seconds):
        samples = wall_time(calls("main", "solve"), 10 * SECOND, count=20)
        samples += wall_time(calls("main", "poll"), off_cpu=seconds * SECOND)
        return make_database(tmp_path / str(seconds), [Process(samples)]).path

    before = waiting(4)
    assert [verdicts(before, waiting(seconds))["poll"] for seconds in (5, 6)] == ["drift", "changed"]


def test_repeats_find_a_small_change_and_pass_over_a_restless_function(invent):
    before = [invent({"calm": calm, "restless": ms}) for calm, ms in ((4000, 2000), (4020, 3900), (3980, 2500))]
    after = [invent({"calm": calm, "restless": ms}) for calm, ms in ((4300, 4100), (4280, 2100), (4320, 3700))]
    rows = diff(*before, *after, "--repeats", 3).by_name
    assert (rows["calm"]["verdict"], rows["restless"]["verdict"]) == ("changed", "noise")
    assert (rows["calm"]["before"], rows["calm"]["after"]) == (4.0, 4.3)


@pytest.mark.full
def test_a_third_run_needs_repeats(invent):
    assert "takes 2 runs, not 3" in error_line("pyprof", "diff", *[invent({"solve": 5})] * 3, status=2)


def test_other_rates_ranks_and_clocks(invent):
    costs = {"solve": 400, "assemble": 600}
    before = invent(costs)
    after = invent({path: ms // 2 for path, ms in costs.items()}, REALTIME, period_ms=50, ranks=(0, 1))
    outcome = diff(before, after)
    assert {row["verdict"] for row in outcome.rows} == {"same"}
    assert outcome.rows[0]["margin"] > 2 * diff(before, before).rows[0]["margin"]
    for caveat in ("CPUTIME against REALTIME", "1 thread before and 2 ranks, 2 threads after", "different rates"):
        assert caveat in outcome.messages


def test_what_cannot_be_compared_or_judged(invent):
    timed = invent({"solve": 400})
    with pytest.raises(HpcscopeError, match="CALLS and CPUTIME cannot be compared"):
        diff(timed, invent({"solve": 400}, VISITS))
    with pytest.raises(HpcscopeError, match="neither run has GPU kernels"):
        diff(timed, timed, "--by", "kernel")
    empty = invent({})
    assert diff(empty, empty).rows == []
    assert "No loop has any of it" in diff_text(timed, timed, "--by", "loop").prose
    with pytest.raises(HpcscopeError, match="has no CPUTIME to judge by"):
        diff(timed, empty, "--fail-above", 5)


def test_quantiles_are_those_of_the_tables():
    for freedom, expected in ((2, [4.303, 31.60]), (4, [2.776, 8.610]), (1000, [1.962, 3.300])):
        assert _quantile(np.array([0.05, 0.001]), freedom) == pytest.approx(expected, rel=0.002)


@pytest.mark.full
@pytest.mark.parametrize(("functions", "samples"), [(2, 200), (300, 3000)])
def test_independent_samples_seldom_make_any_row_look_changed(invent, functions, samples):
    database = Database(invent({f"f{number}": 5 for number in range(functions)}))
    study, selection, random = Study([database] * 2), select(database), np.random.default_rng(0)
    shares = (selection.value > 0) / np.maximum(1, np.cumsum(selection.value > 0))

    def draw():
        counts = random.multinomial(samples, shares / shares.sum()).astype(float)
        return replace(selection, samples=counts, value=counts * PERIOD_MS * MILLISECOND)

    found = [compare(study, [draw(), draw()], "function", 0).changes.verdict for _ in range(150)]
    assert sum(Verdict.CHANGED in verdict for verdict in found) <= 4
