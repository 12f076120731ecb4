"""Counters and rates above the kernel's tick, as a user who is not root."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from hpcscope.runtime import counters, events
from support.commands import BIN, error_line, folded, pyprof_json
from support.machines import SHIM, Machine
from support.profiles import seconds_under, share_under
from support.tools import missing, need

NOBODY = 65534


@pytest.fixture
def folder():
    """One that every user can reach."""
    path = Path(tempfile.mkdtemp())
    path.chmod(0o777)
    yield path
    shutil.rmtree(path)


def measure(folder, *options, wrapper=(), inner_wrapper=()):
    program = Machine().build(folder / "events", "shim/events.c")
    command = [*wrapper, BIN / "pyrun", *options, "-o", folder / "m", *inner_wrapper, program]
    if os.geteuid() == 0:
        # It keeps the right to read files, since root's Python may be in root's home.
        identity = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        command = [
            need("setpriv"),
            *identity,
            "--inh-caps=+dac_read_search",
            "--ambient-caps=+dac_read_search",
            *command,
        ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if "forbidden here" in result.stderr and not wrapper:
        pytest.skip("perf events are forbidden to ordinary users here")
    assert result.returncode == 0, result.stderr
    return result.stderr


def count_under(folder, metric, *frames):
    return seconds_under(folded(folder / "m", "--metric", metric), *frames) * 1e6


@pytest.mark.usefixtures("with_perf_events")
def test_several_counters_at_once(folder):
    measure(folder, "-t", "-e", "page-faults", "-e", "minor-faults@997", "-e", "context-switches", "-e", "task-clock")
    assert count_under(folder, "page-faults", "main", "many_faults") == pytest.approx(30000, abs=200)
    assert count_under(folder, "page-faults", "few_faults") == pytest.approx(10000, abs=200)
    assert count_under(folder, "minor-faults", "main", "many_faults") == pytest.approx(30000, abs=1500)
    assert count_under(folder, "context-switches", "naps", "usleep") == pytest.approx(200, abs=20)
    metrics = pyprof_json("summary", folder / "m")["metrics"]
    assert metrics["minor-faults"] == pytest.approx(metrics["page-faults"], abs=100)
    assert metrics["CPUTIME"] > 0.6
    assert metrics["task-clock"] > 0.55


def test_hardware_counters_are_counted_or_refused(folder, ready_events):
    if {"PAPI_TOT_INS", "cycles"} <= ready_events:
        measure(folder, "-e", "PAPI_TOT_INS", "-e", "cycles")
        for metric in ("PAPI_TOT_INS", "cycles"):
            assert share_under(folded(folder / "m", "--metric", metric), "in_user_mode") > 0.5
    else:
        for name in {"PAPI_TOT_INS", "cycles"} - ready_events:
            line = error_line("pyrun", "-e", name, "-o", folder / "m", "echo", "ran", status=125)
            assert f"cannot count {name}: " in line


def test_a_multiplexed_counter_is_scaled(tmp_path):
    flags = [f"-I{SHIM}", "-D_GNU_SOURCE"]
    program = Machine().build(tmp_path / "multiplexed", "shim/multiplexed.c", SHIM / "core/overflow.c", flags=flags)
    assert Machine().run(program).stdout.split() == ["1000", "0", "4000", "6000"]


def test_names_agree_with_libpfm():
    if not counters.load_libpfm():
        missing("libpfm4")
    theirs = {name: counters.find(f"perf::{name}") for name in counters.COUNTERS if not name.startswith("PAPI")}
    known = {name: counter.code for name, counter in theirs.items() if counter}
    assert known == {name: counters.COUNTERS[name].code for name in known}
    assert len(known) > 5
    assert counters.find("r01c2").code == (counters.RAW, 0x1C2, 0, 0)


@pytest.mark.usefixtures("with_perf_events")
def test_libpfms_names_can_be_measured(folder):
    if not counters.load_libpfm():
        missing("libpfm4")
    measure(folder, "-e", "perf::PAGE-FAULTS")
    assert count_under(folder, "perf::PAGE-FAULTS", "many_faults") == pytest.approx(30000, abs=200)


@pytest.mark.usefixtures("with_perf_events")
def test_ten_kilohertz_with_kernel_time_in_its_place(folder):
    measure(folder, "-e", "CPUTIME@f10000")
    paths = folded(folder / "m")
    assert seconds_under(paths, "in_user_mode") == pytest.approx(0.4, abs=0.04)
    assert seconds_under(paths, "in_kernel_mode") == pytest.approx(0.2, abs=0.04)
    assert pyprof_json("summary", folder / "m")["samples"] > 3000


@pytest.mark.usefixtures("with_perf_events")
def test_our_own_signals_do_not_take_the_programs_kernel_time(tmp_path):
    program = Machine().build(tmp_path / "events", "shim/events.c")
    share = float(Machine().measure(tmp_path / "m", program, "mixed", options=["-e", "CPUTIME@f10000"]).stdout)
    assert share_under(folded(tmp_path / "m"), "mixed", "read") == pytest.approx(share, rel=0.35)


@pytest.mark.usefixtures("with_perf_events")
def test_a_high_rate_sees_through_a_rhythm_of_the_tick(tmp_path):
    program = Machine().build(tmp_path / "rhythm", "shim/rhythm.c")
    Machine().measure(tmp_path / "m", program, events.tick_us() / 1e6, 1, options=["-e", "CPUTIME@f2000"])
    assert share_under(folded(tmp_path / "m"), "quarter") == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("where", ["wrapper", "inner_wrapper"])
def test_without_perf_events_a_high_rate_falls_back_and_says_so(folder, forbid, where):
    errors = measure(folder, "-e", "CPUTIME@f10000", **{where: [shutil.copy(forbid, folder), "container"]})
    assert where != "wrapper" or f"sampling at {10**6 // events.tick_us()} Hz" in errors
    summary = pyprof_json("summary", folder / "m")
    assert any("Hz" in warning for warning in summary["warnings"])
    assert summary["partial_unwinds"] == 0
    assert seconds_under(folded(folder / "m"), "main", "in_user_mode") == pytest.approx(0.4, abs=0.05)


def test_without_perf_events_a_counter_is_refused(forbid, tmp_path):
    command = [forbid, "container", BIN / "pyrun", "-e", "page-faults", "echo", "ran"]
    result = subprocess.run(command, capture_output=True, text=True, check=False, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (125, "")
    assert "forbidden" in result.stderr
