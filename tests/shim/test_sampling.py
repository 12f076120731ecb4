"""Planted splits of time, and totals against the kernel's own account."""

import subprocess

import pytest

from support.commands import BIN, folded, pyprof_json, run
from support.machines import OPTIMISED, Machine
from support.profiles import seconds_under, share_under
from support.tools import build

C_SPLIT = {
    ("main", "plain"): 0.4,
    ("main", "holds_inlined", "inlined"): 0.3,
    ("main", "sorts", "compare"): 0.2,
    ("in_thread",): 0.1,
}
CXX_SPLIT = {
    ("main", "physics::run", "physics::Jacobi::step"): 0.5,
    ("main", "physics::run", "physics::smooth<30>"): 0.3,
    ("physics::output",): 0.2,
}
FORTRAN_SPLIT = {("main", "solver::assemble"): 0.6, ("main", "solver::factorise"): 0.4}


def measure_against_kernel(output, *command):
    """Check the total against the account that the program prints last, less what pyrun used before it."""
    script = 'echo "${HPCSCOPE_LAUNCHER#*:}"; exec "$@"'
    printed = run("pyrun", "-t", "-o", output, "sh", "-c", script, "sh", *command).stdout.split()
    summary = pyprof_json("summary", output)
    assert summary["metrics"]["CPUTIME"] == pytest.approx(float(printed[-1]) - int(printed[0]) / 1e9, rel=0.02)
    assert (summary["complete"], summary["partial_unwinds"], summary["dropped"]) == (True, 0, 0)
    return summary, folded(output)


@pytest.mark.parametrize(
    ("compiler", "source", "planted"),
    [
        ("gcc", "split.c", C_SPLIT),
        ("clang", "split.c", C_SPLIT),
        ("g++", "split.cpp", CXX_SPLIT),
        ("clang++", "split.cpp", CXX_SPLIT),
        ("gfortran", "split.f90", FORTRAN_SPLIT),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_planted_split_is_reported(tmp_path, compiler, source, planted):
    program = build(tmp_path / "split", f"shim/{source}", compiler=compiler, flags=OPTIMISED)
    _, paths = measure_against_kernel(tmp_path / "m", program)
    assert {frames: share_under(paths, *frames) for frames in planted} == pytest.approx(planted, abs=0.03)


def test_the_split_holds_on_both_architectures(machine, tmp_path):
    machine.measure(tmp_path / "m", machine.build(tmp_path / "split", "shim/split.c"), options=["-t"])
    paths = folded(tmp_path / "m")
    assert {frames: seconds_under(paths, *frames) / 1.5 for frames in C_SPLIT} == pytest.approx(C_SPLIT, abs=0.03)


@pytest.mark.parametrize(("event", "period"), [("CPUTIME", 0.005), ("CPUTIME@20000", 0.02)])
@pytest.mark.full
def test_sampling_does_not_lock_on_to_a_rhythm(tmp_path, event, period):
    program = Machine().build(tmp_path / "rhythm", "shim/rhythm.c")
    run("pyrun", "-e", event, "-o", tmp_path / "m", program, period, 300 * period)
    # Locked on, the share would be 0 or 1. This allows five standard deviations of sampling noise.
    assert share_under(folded(tmp_path / "m"), "quarter") == pytest.approx(0.25, abs=0.15)


def test_the_rate_is_the_one_asked_for(lives, tmp_path):
    run("pyrun", "-e", "CPUTIME@f50", "-o", tmp_path / "m", lives, "forks")
    assert pyprof_json("summary", tmp_path / "m")["samples"] == pytest.approx(35, abs=10)


def test_fork(lives, tmp_path):
    summary, paths = measure_against_kernel(tmp_path / "m", lives, "forks")
    assert (summary["processes"], summary["threads"], summary["ranks"]) == (2, 2, 0)
    seconds = [seconds_under(paths, "main", "forks", name) for name in ("before", "in_child", "after")]
    assert seconds == pytest.approx([0.2, 0.3, 0.2], abs=0.05)


def test_spawn(lives, tmp_path):
    summary, paths = measure_against_kernel(tmp_path / "m", lives, "spawns")
    assert summary["processes"] == 2
    assert seconds_under(paths, "main", "in_child") == pytest.approx(0.3, abs=0.05)


def test_exec_and_failed_exec(lives, tmp_path):
    summary, paths = measure_against_kernel(tmp_path / "m", lives, "execs")
    assert (summary["processes"], summary["threads"]) == (1, 1)
    seconds = [seconds_under(paths, name) for name in ("before", "after", "in_child")]
    assert seconds == pytest.approx([0.2, 0.2, 0.3], abs=0.05)


def test_very_short_threads_are_unsampled_but_not_lost(lives, tmp_path):
    summary, paths = measure_against_kernel(tmp_path / "m", lives, "short_threads")
    assert summary["threads"] == 1001
    assert seconds_under(paths, "<unsampled>") > 0.5
    assert seconds_under(paths, "<unsampled>") + seconds_under(paths, "brief") > 1


def test_threads_that_are_running_at_exit(lives, tmp_path):
    _, paths = measure_against_kernel(tmp_path / "m", lives, "leaves_threads_running")
    assert seconds_under(paths, "endless") > 0.1


def test_blocking_all_signals_does_not_stop_sampling(lives, tmp_path):
    run("pyrun", "-o", tmp_path / "m", lives, "blocks_signals")
    assert seconds_under(folded(tmp_path / "m"), "after") == pytest.approx(0.2, abs=0.05)


def test_glibc_keeps_the_use_of_its_signal(lives, tmp_path):
    run("pyrun", "-o", tmp_path / "m", lives, "uses_glibcs_signal", timeout=60)
    paths = folded(tmp_path / "m")
    assert [seconds_under(paths, name) for name in ("before", "after")] == pytest.approx([0.2, 0.2], abs=0.05)


def plugin(folder, name, *flags):
    return Machine().build(
        folder / f"lib{name}.so", "shim/plugin.c", flags=["-shared", "-fPIC", f"-DBODY={name}", *flags]
    )


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_libraries_that_replace_each_other_keep_their_own_names(lives, tmp_path, build_id):
    one, two = (plugin(tmp_path, name, f"-Wl,--build-id={build_id}") for name in ("one", "two"))
    run("pyrun", "-o", tmp_path / "m", lives, "loads_plugins", "./libone.so", two, one, cwd=tmp_path)
    paths = folded(tmp_path / "m")
    seconds = [seconds_under(paths, "main", "run_plugin", "plugin_run", name) for name in ("one", "two")]
    assert seconds == pytest.approx([0.3, 0.15], abs=0.05)


def test_a_library_in_another_namespace(lives, tmp_path):
    run("pyrun", "-o", tmp_path / "m", lives, "loads_in_namespace", plugin(tmp_path, "one"))
    assert seconds_under(folded(tmp_path / "m"), "main", "plugin_run", "one") == pytest.approx(0.15, abs=0.05)


def test_constructors_of_libraries_are_sampled(tmp_path):
    library = plugin(tmp_path, "early", "-DWORK_IN_CONSTRUCTOR")
    program = Machine().build(tmp_path / "lives", "shim/lives.c", flags=["-rdynamic", "-Wl,--no-as-needed", library])
    _, paths = measure_against_kernel(tmp_path / "m", program, "in_child")
    assert seconds_under(paths, "plugin_constructor", "early") == pytest.approx(0.15, abs=0.05)


def test_failed_execs_take_no_time_away(lives, tmp_path):
    run("pyrun", "-o", tmp_path / "m", lives, "fails_to_exec")
    assert seconds_under(folded(tmp_path / "m"), "fails_to_exec") == pytest.approx(0.4, abs=0.05)


def test_a_library_linked_for_another_address(lives, tmp_path):
    library = plugin(tmp_path, "one", "-Wl,-Ttext-segment=0x10000000")
    run("pyrun", "-o", tmp_path / "m", lives, "loads_plugins", library)
    assert seconds_under(folded(tmp_path / "m"), "main", "plugin_run", "one") == pytest.approx(0.15, abs=0.05)


def test_a_program_rebuilt_before_its_first_sample_gets_no_new_names(tmp_path):
    flags = ["-rdynamic", "-ldl", "-Wl,--build-id=none"]
    program = Machine().build(tmp_path / "lives", "shim/lives.c", flags=flags)
    command = [BIN / "pyrun", "-e", "CPUTIME@50000", "-o", tmp_path / "m", program, "waits_for_input"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        Machine().build(program, "shim/lives.c", flags=[*flags, "-Dafter=new_name"])
        process.communicate(b"\n")
    assert seconds_under(folded(tmp_path / "m"), "new_name") == 0
    assert any(str(program) in warning for warning in pyprof_json("summary", tmp_path / "m")["warnings"])
