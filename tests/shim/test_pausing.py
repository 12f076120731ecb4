"""Measuring part of a run."""

import platform

import pytest

from support.commands import folded, pyprof_json, run
from support.machines import OPTIMISED, Machine
from support.profiles import seconds_under
from support.tools import PROGRAMS, build

PHASES = ("before", "inside", "in_child", "after")


@pytest.fixture(scope="module")
def include():
    return "-I" + run("pyrun", "--include-dir").stdout.strip()


def phases(measurement, *selection):
    paths = folded(measurement, *selection)
    return [seconds_under(paths, name) for name in PHASES]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", ["-std=gnu99", "-DSPAWNS", *["-masm=intel"] * (platform.machine() == "x86_64")]),
        pytest.param("gcc", ["-fno-pie", "-no-pie"], marks=pytest.mark.full),
        ("clang", ["-fno-pie", "-no-pie"]),
        pytest.param("g++", [], marks=pytest.mark.full),
    ],
)
def test_start_and_stop(tmp_path, include, compiler, flags):
    program = build(tmp_path / "phases", "shim/phases.c", compiler=compiler, flags=[*OPTIMISED, include, *flags])
    assert Machine().run(program).stdout == "done\n"
    run("pyrun", "-ds", "-o", tmp_path / "m", program)
    assert phases(tmp_path / "m") == [0, pytest.approx(0.2, abs=0.05), pytest.approx(0.2, abs=0.05), 0]


def test_waiting_is_paused_too(machine, tmp_path, include):
    program = machine.build(tmp_path / "phases", "shim/phases.c", flags=[include, "-fno-pie", "-no-pie"])
    machine.measure(tmp_path / "m", program, options=["-ds", "-e", "REALTIME"])
    before, inside, in_child, after = phases(tmp_path / "m", "--metric", "REALTIME:OFF_CPU")
    assert before == after == 0
    assert 0.09 < inside < 0.2
    assert 0.09 < in_child < 0.2


def test_hpctoolkits_calls_and_no_ds(tmp_path, include):
    (tmp_path / "stubs.c").write_text(
        "void hpctoolkit_sampling_start(void) {}\nvoid hpctoolkit_sampling_stop(void) {}\n"
    )
    library = build(tmp_path / "libhpctoolkit.so", tmp_path / "stubs.c", flags=["-shared", "-fPIC"])
    program = Machine().build(
        tmp_path / "phases", PROGRAMS / "shim/phases.c", library, flags=[include, "-DWITH_HPCTOOLKIT"]
    )
    run("pyrun", "-o", tmp_path / "m", program)
    assert phases(tmp_path / "m") == [*[pytest.approx(0.2, abs=0.05)] * 3, 0]
    assert not pyprof_json("summary", tmp_path / "m")["whole_run"]


def test_delay_and_duration_span_processes(tmp_path):
    options = ["-e", "REALTIME", "--delay", "0.6", "--duration", "500ms"]
    run("pyrun", *options, "-o", tmp_path / "m", "sh", "-c", "sleep 0.1; exec sleep 1.5")
    assert pyprof_json("summary", tmp_path / "m")["metrics"]["REALTIME"] == pytest.approx(0.5, abs=0.02)


def test_a_window_of_cpu_time(lives, tmp_path):
    run("pyrun", "--delay", "1h", "-o", tmp_path / "never", lives, "in_child")
    assert pyprof_json("summary", tmp_path / "never")["metrics"] == {"CPUTIME": 0}
    run("pyrun", "--duration", "0.15", "-o", tmp_path / "early", lives, "forks")
    assert 0 < pyprof_json("summary", tmp_path / "early")["metrics"]["CPUTIME"] < 0.17
