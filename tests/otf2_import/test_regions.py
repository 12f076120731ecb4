"""Regions, counters and OpenMP."""

import json

import pytest
from otf2 import MetricMode, Paradigm, Type

from hpcscope.runtime.openmp import Event
from otf2_import.writing import Imported, writing
from support.commands import folded, pyprof_json, run


def test_regions_become_exact_times_visits_and_counts(tmp_path):
    (tmp_path / "solver.cpp").write_text("// one\nvoid solve(int) {}\n")
    with writing(tmp_path / "t") as trace:
        main = trace.main
        trace.region("int main(int, char**)", canonical_name="main")
        solve = "void app::solve(int)"
        trace.region(solve, canonical_name="_ZN3app5solveEi", source_file="/old/solver.cpp", begin_line_number=2)
        trace.region("phase (a) @1.0", paradigm=Paradigm.USER)
        cycles = trace.define.metric_member(
            "PAPI_TOT_CYC", metric_mode=MetricMode.ACCUMULATED_START, value_type=Type.UINT64
        )
        level = trace.define.metric_member("level", metric_mode=MetricMode.ABSOLUTE_POINT, value_type=Type.UINT64)
        counters = trace.define.metric_class([cycles, level])
        main.program_begin(0, "./app", ["-n", "3"])
        steps = [(0, "int main(int, char**)"), (10, solve), (30, solve), (40, solve), (45, solve)]
        steps += [(100, "int main(int, char**)"), (200, "phase (a) @1.0"), (207, "phase (a) @1.0")]
        inside = set()
        for time, name in steps:
            main.metric(time, counters, [1000 + time * time, time])
            (main.leave if name in inside else main.enter)(time, trace.region(name))
            inside ^= {name}

    anchor = tmp_path / "t/traces.otf2"
    found = Imported(anchor, tmp_path / "db")
    assert found.values("REALTIME") == {"main": 75, "main;app::solve": 25, "phase (a) @1.0": 7}
    assert found.values("CALLS") == {"main": 1, "main;app::solve": 2, "phase (a) @1.0": 1}
    assert found.values("PAPI_TOT_CYC") == {"main": 8775, "main;app::solve": 1225, "phase (a) @1.0": 2849}
    assert [(found.time(row), found.name(row.context)) for row in found.rows("trace")] == [
        *[(0, "main"), (10, "app::solve"), (30, "main"), (40, "app::solve"), (45, "main"), (100, None)],
        *[(200, "phase (a) @1.0"), (207, None)],
    ]
    assert list(found.summary["metrics"]) == ["REALTIME", "CALLS", "PAPI_TOT_CYC"]
    assert (found.summary["complete"], found.summary["samples"], found.summary["warnings"]) == (True, 0, [])
    manifest = json.loads((found.path / "database.json").read_text())
    assert (manifest["imported_from"], manifest["run"]["trace"]) == ("otf2", True)

    text = run("pyprof", anchor, "-R", f"/old={tmp_path}").stdout
    assert text.startswith("./app -n 3\n")
    assert not [word for word in ("ample", "unwound", "CPU", "Overhead", "with -g") if word in text]
    # The next step has no -R.
    assert "void solve(int) {}" in run("pyprof", "source", anchor, "app::solve").stdout


@pytest.mark.full
def test_an_unwound_trace_keeps_its_regions(tmp_path):
    with writing(tmp_path / "t") as trace:
        context = trace.define.calling_context(trace.region("work"), None, None)
        trace.main.calling_context_enter(0, context, 2)
        trace.main.calling_context_sample(5, context, 1, trace.define.interrupt_generator("timer", period=1))
        trace.main.calling_context_leave(9, context)
    found = Imported(tmp_path / "t", tmp_path / "db")
    assert found.values("REALTIME") == {"work": 9}
    assert "samples, which are left out: 1" in found.summary["warnings"][0]


def test_teams_barriers_and_tasks(tmp_path):
    region, barrier, closing = "!$omp parallel @a.c:5", "!$omp barrier @a.c:7", "!$omp implicit barrier @a.c:9"
    task, taskwait = "!$omp task @a.c:6", "!$omp taskwait @a.c:8"
    with writing(tmp_path / "t") as trace:
        main, worker = trace.main, trace.line("OMP thread 1")
        trace.everyone(Paradigm.OPENMP, [main, worker])
        team = trace.communicator("team", [main, worker], Paradigm.OPENMP)
        for caller, at in (("first", 0), ("second", 100)):
            with main.inside(caller, at, at + 90):
                main.thread_fork(at + 1, Paradigm.OPENMP, 2)
                main.thread_team_begin(at + 2, team)
                with main.inside(region, at + 2, at + 70):
                    with main.inside(barrier, at + 10, at + 40):
                        main.visit(task, at + 15, at + 20)
                    main.visit(closing, at + 65, at + 70)
                main.thread_team_end(at + 70, team)
                main.thread_join(at + 72, Paradigm.OPENMP)
            worker.thread_team_begin(at + 4, team)
            with worker.inside(region, at + 4, at + 70):
                worker.visit(barrier, at + 39, at + 40)
                worker.visit(taskwait, at + 41, at + 44)
                worker.visit(closing, at + 50, at + 70)
            worker.thread_team_end(at + 70, team)

    found = Imported(tmp_path / "t", tmp_path / "db")
    events = found.rows("openmp_events")
    forks = [row.id for row in events if row.kind == Event.FORK]
    for fork, caller, at in zip(forks, ("first", "second"), (0, 100), strict=True):
        own = [row for row in events if row.region == fork]
        assert [(row.profile, found.time(row) - at, Event(row.kind).name, row.barrier) for row in own] == [
            *[(0, 1, "FORK", 0), (0, 10, "BARRIER_ENTER", 1), (0, 15, "TASK_BEGIN", 1), (0, 20, "TASK_END", 1)],
            *[(0, 40, "BARRIER_EXIT", 1), (0, 65, "BARRIER_ENTER", 0), (0, 70, "BARRIER_EXIT", 0), (0, 72, "JOIN", 0)],
            *[(1, 4, "BEGIN", 0), (1, 39, "BARRIER_ENTER", 1), (1, 40, "BARRIER_EXIT", 1), (1, 41, "WAIT_ENTER", 0)],
            *[(1, 44, "WAIT_EXIT", 0), (1, 50, "BARRIER_ENTER", 0), (1, 70, "BARRIER_EXIT", 0), (1, 70, "END", 0)],
        ]
        assert {found.names(row.context) for row in own if row.kind <= Event.END} == {f"{caller};{region}"}
        assert found.values("OMP:TIME")[f"{caller};{region}"] == 71 + 66
    assert found.values("OMP:IDLE") == {
        f"{caller};{region};{wait}": idle
        for caller in ("first", "second")
        for wait, idle in ((barrier, 25 + 1), (closing, 5 + 20), (taskwait, 3))
    }
    assert folded(found.path, "--thread", "1")["second", region] == 66 - 1 - 3 - 20
    assert [row["state"] for row in pyprof_json("where", found.path)] == ["ended", "ended"]


@pytest.mark.full
def test_a_nested_team_goes_under_the_worker_that_forked_it(tmp_path):
    outer, inner = "!$omp parallel @a.c:1", "!$omp parallel @a.c:2"
    with writing(tmp_path / "t") as trace:
        main, helper, worker = trace.main, trace.line("OMP thread 1"), trace.line("OMP thread 2")
        trace.everyone(Paradigm.OPENMP, [main, helper, worker])
        teams = [
            trace.communicator(f"team {n}", [line, worker], Paradigm.OPENMP) for n, line in enumerate([main, helper])
        ]
        with main.inside("main", 0, 100):
            main.thread_fork(1, Paradigm.OPENMP, 2)
            main.thread_team_begin(1, teams[0])
            main.visit(outer, 1, 91)
            main.thread_team_end(91, teams[0])
            main.thread_join(91, Paradigm.OPENMP)
        worker.thread_team_begin(2, teams[0])
        with worker.inside(outer, 2, 90):
            worker.thread_fork(10, Paradigm.OPENMP, 2)
            for line in (worker, helper):
                line.thread_team_begin(11, teams[1])
                line.visit(inner, 11, 30)
                line.thread_team_end(30, teams[1])
            worker.thread_join(30, Paradigm.OPENMP)
        worker.thread_team_end(90, teams[0])

    found = Imported(tmp_path / "t", tmp_path / "db")
    assert found.values("REALTIME", profile=1) == {f"main;{outer};{inner}": 19}
    assert found.values("OMP:TIME", profile=2) == {f"main;{outer}": 68, f"main;{outer};{inner}": 20}
