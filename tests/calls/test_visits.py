"""Exact visits and times, against what the programs are known to do."""

import signal
import subprocess

import numpy as np
import pytest

from calls.instrumented import INSTRUMENTED, MS, VISITS_OF_PATHS, Measured, build_instrumented, measure
from hpcscope.analysis.database.reader import Database
from hpcscope.runtime.calls import VISIT_BYTES
from hpcscope.viewer.session import Session
from hpcscope.viewer.views.trace.pictures import Trace
from hpcscope.viewer.views.trace.regions import Bands
from support.commands import folded, pyprof_json, run
from support.machines import emulated_machine
from support.tools import build, need

SCENES = ("jumps", "signals", "forks", "coroutines", "pauses", "openmp")


@pytest.fixture(scope="module")
def paths(scenes, tmp_path_factory):
    return measure(tmp_path_factory.mktemp("paths"), scenes, "paths", options=["-t"])


@pytest.fixture(scope="module")
def others(scenes, tmp_path_factory):
    script = "".join(f"{scenes} {scene} || exit;" for scene in SCENES)
    return measure(tmp_path_factory.mktemp("others"), "sh", "-c", script, options=["-t"])


def test_visits_are_exact_by_call_path(paths):
    assert paths.by_function() == VISITS_OF_PATHS
    visits = paths.by_path()
    assert visits["main;paths;left;middle;inlined;leaf"] == visits["main;paths;varies;leaf"] == 100
    assert visits["main;paths;right;middle;inlined;leaf"] == visits["main;paths;right;middle;leaf"] == 200
    assert visits["main;paths;phase;paths;left"] == 1
    assert visits["main;paths;fib"] == 1973
    assert not [warning for warning in paths.warnings if "CALLS" in warning]


def test_time_is_exclusive_and_meets_the_samples(paths):
    times, durations = paths.by_path("CALLS:TIME"), paths.traced()
    assert times["main;paths;naps"] == sum(durations["naps"]) >= 30 * MS
    assert times["main;paths;spins"] == sum(durations["spins"]) >= 55 * MS
    assert times["main;paths"] <= durations["paths"][0] - 85 * MS
    assert paths.by_path("CPUTIME")["main;paths;spins;spin"] > 0


def test_every_visit_is_traced(paths):
    assert {name: len(durations) for name, durations in paths.traced().items()} == VISITS_OF_PATHS | {"phase": 1}


@pytest.mark.full
def test_a_phase_has_its_own_visits_and_time(paths):
    rows = pyprof_json("top", paths.path, "--metric", "CALLS", "--region", "phase")
    counts = {row["name"]: row["exclusive"] for row in rows if row["exclusive"]}
    assert counts == {"left": 1, "middle": 1, "inlined": 1, "leaf": 2}


@pytest.mark.full
def test_an_interval_has_the_visits_that_begin_in_it(paths):
    table, start = paths.table("regions"), min(paths.table("profiles")["start_ns"])
    begins = {paths.paths[context][-1]: at for at, context in zip(table["time_ns"], table["context"], strict=True)}
    midway = f"{(begins['naps'] + 15 * MS - start) / 1e9:.6f}"
    visits = folded(paths.path, "--metric", "CALLS", "--to", midway)
    assert sum(visits.values()) == 1 + 1 + 100 * 16 + 1973 + 1
    times = {path[-1]: value for path, value in folded(paths.path, "--metric", "CALLS:TIME", "--to", midway).items()}
    assert times["naps"] == pytest.approx(15_000, abs=10)


def test_longjmp_ends_the_visits_that_it_leaves(others):
    visits = {path: count for path, count in others.by_path().items() if path.startswith("main;jumps;")}
    inner = ("above_jumper", "above_jumper;jumper", "inlined_jumper", "inlined_jumper;jumper", "leaf")
    assert visits == {f"main;jumps;{path}": 1000 for path in inner}
    assert others.by_path("CALLS:TIME")["main;jumps"] >= 30 * MS


def test_handlers_are_counted_wherever_they_interrupt_or_jump(others):
    visits = others.by_function()
    assert visits["handler"] == visits["in_handler"] == int(others.output)
    assert others.by_path("CALLS:TIME")["main;signals;naps"] == sum(others.traced()["naps"]) >= 30 * MS


def test_a_child_goes_on_with_its_parents_time_but_not_its_visits(others):
    visits = others.by_path()
    assert visits["main;forks"] == visits["main;forks;left"] == visits["main;forks;right"] == 1
    assert others.by_path("CALLS:TIME")["main;forks"] >= 2 * 30 * MS


def test_coroutines_and_openmp_keep_their_paths(others):
    visits = others.by_path()
    assert visits["<coroutine>;in_coroutine;leaf"] == visits["<coroutine>;in_coroutine;yields"] == 50
    assert visits["main;coroutines;left"] == 51
    (inside,) = (path for path in visits if path.startswith("main;openmp;openmp [OpenMP region"))
    assert visits[inside] == 300


def test_a_pause_counts_nothing(others):
    visits = others.by_path()
    assert (visits["main;pauses;left"], visits["main;pauses;right"]) == (2, 0)
    before, after = others.traced()["pauses"]
    assert after >= 30 * MS
    assert others.by_path("CALLS:TIME")["main;pauses"] <= before + after
    table = others.table("regions")
    first, second = (
        at for at, one in zip(table["time_ns"], table["context"], strict=True) if others.paths[one][-1] == "pauses"
    )
    assert second - (first + before) >= 199 * MS


@pytest.mark.full
def test_kill_loses_nothing(scenes, tmp_path):
    killed = measure(tmp_path, scenes, "killed", options=["-t"], status=-signal.SIGKILL)
    assert killed.by_function() == {"main": 1, "killed": 1, "leaf": 1000}
    assert min(killed.by_function("CALLS:TIME")["killed"], *killed.traced()["killed"]) >= 70 * MS


@pytest.mark.full
@pytest.mark.parametrize("options", [["-t"], ["-r"]])
def test_deep_recursion_is_counted_in_a_bounded_tree(scenes, tmp_path, options):
    deep = measure(tmp_path, scenes, "deep", options=options)
    assert deep.by_function() == {"main": 1, "deep": 1, "dive": 50001, "ping": 20001, "pong": 20000, "leaf": 2}
    assert deep.by_path()["main;<cut>;pong"] > 19000


@pytest.mark.full
def test_samples_in_the_hooks_are_overhead_and_a_traced_visit_has_its_size(scenes, tmp_path):
    hot = measure(tmp_path, scenes, "hot", options=["-t"])
    times = hot.by_function("CPUTIME")
    assert times["<overhead>"] > 0.5 * sum(times.values())
    assert not [name for name in times if "cyg_profile" in name]
    (file,) = (hot.path / "processes").iterdir()
    assert file.stat().st_size == pytest.approx(VISIT_BYTES * sum(hot.by_function().values()), rel=0.03)


@pytest.mark.full
def test_a_full_trace_leaves_the_counts_exact(scenes, tmp_path):
    deep = measure(tmp_path, scenes, "deep", options=["-t", "--max-size", "1M"])
    assert deep.by_function()["dive"] == 50001
    assert any("the trace lacks" in warning for warning in deep.warnings)
    assert deep.traced()


@pytest.mark.full
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", ["-O0"]),
        ("gcc", ["-O3", "-g0"]),
        ("gcc", ["-no-pie", "-fno-pie", "-flto"]),
        ("gcc", ["-fno-asynchronous-unwind-tables", "-g0"]),
        ("clang", []),
        ("clang", ["-g0"]),
    ],
)
def test_other_builds(tmp_path, compiler, flags):
    program = build_instrumented(tmp_path / "scenes", "scenes.c", compiler=compiler, flags=flags)
    assert measure(tmp_path, program, "paths").by_function() == VISITS_OF_PATHS


@pytest.mark.full
def test_clang_after_inlining(tmp_path):
    flags = [f"{flag}-after-inlining" if flag.startswith("-finstr") else flag for flag in INSTRUMENTED]
    program = build(tmp_path / "scenes", "calls/scenes.c", compiler="clang", flags=flags)
    visits = measure(tmp_path, program, "paths").by_function()
    assert (visits["leaf"], visits["middle"], visits["inlined"]) == (709, 301, 0)


@pytest.mark.full
def test_the_other_architecture(tmp_path, tmp_path_factory):
    machine = emulated_machine(tmp_path_factory)
    program = machine.build(tmp_path / "scenes", "calls/scenes.c", flags=INSTRUMENTED)
    machine.measure(tmp_path / "m", program, "paths", options=["-e", "CALLS"])
    assert Measured(tmp_path / "m").by_function() == VISITS_OF_PATHS


@pytest.mark.full
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_exceptions(tmp_path, compiler):
    throws = measure(tmp_path, build_instrumented(tmp_path / "throws", "throws.cpp", compiler=compiler))
    visits = throws.by_path()
    assert visits["main;solver::attempt;solver::fail"] == visits["main;solver::Grid::cell"] == 10
    assert visits["main;solver::scale"] == 11
    assert throws.by_path("CALLS:TIME")["main"] >= 30 * MS


@pytest.mark.full
def test_fortran(tmp_path):
    program = build_instrumented(tmp_path / "modules", "modules.f90", compiler="gfortran")
    assert measure(tmp_path, program).by_path()["main;simulate;physics::step"] == 40


@pytest.mark.full
@pytest.mark.parametrize("is_shared", [False, True])
def test_a_programs_own_hooks_run_as_they_do_alone(tmp_path, is_shared):
    hooks = build_instrumented(tmp_path / "hooks.so", "own_hooks.c", flags=["-fPIC", "-shared" if is_shared else "-c"])
    program = build_instrumented(tmp_path / "scenes", "scenes.c", flags=["-Wl,--no-as-needed", hooks])
    measured = measure(tmp_path, program, "paths")
    assert measured.output == subprocess.run([program, "paths"], capture_output=True, text=True, check=True).stdout
    assert int(measured.output.split()[0]) == sum(VISITS_OF_PATHS.values())
    assert measured.by_function() == (VISITS_OF_PATHS if is_shared else {})
    assert any("its own __cyg_profile" in warning for warning in measured.warnings) != is_shared


@pytest.mark.full
def test_a_run_without_instrumented_code_says_how_to_build(tmp_path):
    assert any("-finstrument-functions" in warning for warning in measure(tmp_path, need("true")).warnings)


def test_the_hooks_are_preloaded_only_on_request(tmp_path):
    assert "libhpcscope-calls" not in run("pyrun", "-o", tmp_path / "m", "printenv", "LD_PRELOAD").stdout


@pytest.mark.full
def test_the_trace_view_has_each_visit_and_the_named_regions_apart(paths):
    session = Session(Database(paths.path / "database"), [])
    trace, table = session.shared(Trace), paths.table("regions")
    track = trace.loader.track(0).steps
    for name in ("naps", "varies", "inlined"):
        row = [paths.paths[context][-1] for context in table["context"]].index(name)
        step = track.edge.searchsorted(table["time_ns"][row] - trace.rows.start_ns, "right") - 1
        assert track.value[step] == table["context"][row]
    bands = session.shared(Bands).track(0)
    assert np.diff(bands.edge)[bands.value > 0].sum() == paths.traced()["phase"][0]
