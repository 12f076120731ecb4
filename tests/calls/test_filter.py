"""pyrun --filter."""

import pytest

from calls.instrumented import MS, VISITS_OF_PATHS, Measured, build_instrumented, measure, write_filter
from support.commands import BIN, error_line, run
from support.tools import need


def without(*names):
    return {name: count for name, count in VISITS_OF_PATHS.items() if name not in names}


def test_static_and_inlined_functions_are_left_out_and_their_time_goes_to_the_caller(scenes, tmp_path):
    rules = write_filter(tmp_path, "EXCLUDE mid* inlined naps fib l* INCLUDE leaf")
    measured = measure(tmp_path, "sh", "-c", f"cd / && {scenes} paths", options=["--filter", rules, "-t"])
    assert measured.by_function() == without("middle", "inlined", "naps", "fib", "left")
    visits = measured.by_path()
    assert (visits["main;paths;left;middle;leaf"], visits["main;paths;right;middle;leaf"]) == (100, 200)
    assert measured.by_path("CALLS:TIME")["main;paths"] >= (30 + 20) * MS
    assert not [warning for warning in measured.warnings if "filter" in warning]


def test_a_bad_filter_fails_before_the_program_starts(tmp_path):
    (tmp_path / "rules").write_text("SCOREP_REGION_NAMES_BEGIN\n  exclude *\n")
    command = "--filter", tmp_path / "rules", "-o", tmp_path / "m", "echo", "ran"
    assert "rules, line 2" in error_line("pyrun", "-e", "CALLS", *command, status=125)
    assert "add -e CALLS" in error_line("pyrun", *command, status=125)
    assert not (tmp_path / "m").exists()


@pytest.mark.full
def test_libraries_that_take_each_others_place(scenes, tmp_path):
    flags = "-shared", "-fPIC"
    one, two = (build_instrumented(tmp_path / name, "plugin.c", flags=[*flags, f"-DNAME={name}"]) for name in "ab")
    rules = write_filter(tmp_path, "EXCLUDE a", "EXCLUDE */scenes.c")
    measured = measure(tmp_path, scenes, "plugins", one, two, one, two, options=["--filter", rules])
    assert measured.by_function() == {"plugin": 4, "b": 10}


@pytest.mark.full
@pytest.mark.parametrize("constructor", ["C1", "C2"])
def test_mangled_and_qualified_names(tmp_path, constructor):
    program = build_instrumented(tmp_path / "throws", "throws.cpp", compiler="g++")
    rules = write_filter(
        tmp_path, f"EXCLUDE solver::Grid::cell MANGLED _ZN6solver5scaleEi _ZN6solver4Grid{constructor}Ev"
    )
    visits = measure(tmp_path, program, options=["--filter", rules]).by_function()
    assert visits == {"main": 1, "solver::attempt": 10, "solver::fail": 10, "solver::scale": 1}


@pytest.mark.full
@pytest.mark.parametrize(("flag", "complaint"), [("-g0", "build it with -g"), ("-s", "is stripped")])
def test_rules_that_cannot_be_applied_are_reported(tmp_path, flag, complaint):
    program = build_instrumented(tmp_path / "scenes", "scenes.c", flags=[flag])
    measured = measure(tmp_path, program, "paths", options=["--filter", write_filter(tmp_path, files="EXCLUDE *.c")])
    assert sum(measured.by_function().values()) == sum(VISITS_OF_PATHS.values())
    assert any("filter" in warning and complaint in warning for warning in measured.warnings)


@pytest.mark.full
def test_a_node_without_python_counts_everything_and_says_so(scenes, tmp_path):
    options = ["--filter", write_filter(tmp_path, "EXCLUDE leaf")]
    measured = measure(tmp_path, "env", f"HPCSCOPE_FILTER_PYTHON={tmp_path}/none", scenes, "paths", options=options)
    assert measured.by_function() == VISITS_OF_PATHS
    assert any(f"the filter was not applied to {scenes}" in warning for warning in measured.warnings)


@pytest.mark.full
@pytest.mark.parametrize("is_inside", [False, True])
def test_ranks_share_their_verdicts(tmp_path, is_inside):
    program = build_instrumented(tmp_path / "ranks", "ranks.c", compiler="mpicc.mpich")
    mpirun = [need("mpirun.mpich"), "-n", "2"]
    options = ["-e", "CALLS", "-t", "--filter", write_filter(tmp_path, "EXCLUDE tiny"), "-o", tmp_path / "m"]
    run(*([*mpirun, BIN / "pyrun", *options] if is_inside else ["pyrun", *options, *mpirun]), program, timeout=60)
    measured = Measured(tmp_path / "m")
    assert measured.by_path() == {"main": 2, "main;exchange": 20}
    assert measured.by_path("MPI:COUNT")["main;exchange;MPI_Barrier"] == 20
    assert len({file.name for file in (tmp_path / "m/filter").iterdir()} - {"rules.txt", "errors.txt"}) == 1
