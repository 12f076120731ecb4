"""Wall-clock time, against the program's own reading of the clock."""

import re
import subprocess
import time
from collections import defaultdict

import numpy as np
import pytest

from hpcscope._native import library_path
from hpcscope.runtime.measurement import open_measurement
from hpcscope.runtime.model import Label
from hpcscope.runtime.reader import read_process
from support.commands import BIN, folded, pyprof_json, run
from support.machines import Machine
from support.profiles import seconds_under
from support.tools import need

CALLS = {
    "sleeps": "usleep",
    "naps": "usleep",
    "polls": "poll",
    "reads": "read",
    "scans": "fscanf",
    "locks": "pthread_mutex_lock",
    "awaits_condition": "pthread_cond_timedwait",
    "awaits_futex": "syscall",
    "awaits_child": "system",
    "jumps_out": "pause",
    "prints": "fprintf",
}


def own_times(result):
    return {name: float(seconds) for name, seconds in map(str.split, result.stdout.splitlines())}


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waits")
    program = Machine().build(folder / "waits", "shim/waits.c")
    return folder / "m", own_times(run("pyrun", "-t", "-e", "REALTIME", "-o", folder / "m", program))


def test_each_wait_is_charged_to_its_call(waits):
    measurement, expected = waits
    paths = folded(measurement, "--metric", "REALTIME:OFF_CPU")
    for function, call in CALLS.items():
        in_call = sum(value for path, value in paths.items() if function in path and call in path[-1]) / 1e6
        # Time on the CPU, and waits for it outside the call, make up the difference.
        assert 0.7 * min(expected[function], 0.1) < in_call < expected[function] + 0.02, function
    assert seconds_under(paths, "sleeps", "usleep") == pytest.approx(expected["sleeps"], abs=0.005)


def test_other_waiting_is_off_cpu(waits):
    paths = folded(waits[0], "--thread", "0")
    assert seconds_under(paths, "sleeps_directly") < 0.02
    assert seconds_under(paths, "<off-cpu>") > 0.095


def test_the_two_parts_add_up(waits):
    metrics = pyprof_json("summary", waits[0])["metrics"]
    assert list(metrics) == ["REALTIME", "REALTIME:ON_CPU", "REALTIME:OFF_CPU"]
    assert metrics["REALTIME"] == pytest.approx(metrics["REALTIME:ON_CPU"] + metrics["REALTIME:OFF_CPU"])
    assert seconds_under(folded(waits[0], "--metric", "REALTIME:ON_CPU"), "computes") == pytest.approx(0.2, abs=0.05)


def test_stacks_that_differ_in_one_word_are_told_apart(machine, tmp_path):
    program = machine.build(tmp_path / "twins", "shim/twins.c")
    expected = own_times(machine.measure(tmp_path / "m", program, options=["-e", "REALTIME"]))
    paths = folded(tmp_path / "m")
    found = {name: seconds_under(paths, "main", name, "rest", "usleep") for name in expected}
    assert found == pytest.approx(expected, rel=0.1, abs=0.03)


def test_a_thread_adds_up_to_its_life_and_both_clocks_go_together(tmp_path):
    program = Machine().build(tmp_path / "twins", "shim/twins.c")
    expected = own_times(run("pyrun", "-e", "REALTIME", "-e", "CPUTIME", "-o", tmp_path / "m", program))
    metrics = pyprof_json("summary", tmp_path / "m")["metrics"]
    assert metrics["REALTIME"] == pytest.approx(sum(expected.values()), abs=0.03)
    assert metrics["CPUTIME"] == metrics["REALTIME:ON_CPU"] > 0


def test_a_wait_in_progress_is_counted(tmp_path):
    command = [BIN / "pyrun", "-e", "REALTIME", "-o", tmp_path / "m", "sh", "-c", "echo; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.5)
        while_running = seconds_under(folded(tmp_path / "m"), "read")
    assert 0.4 < while_running < seconds_under(folded(tmp_path / "m"), "read")


def test_the_trace_shows_how_long_each_wait_lasted(waits):
    main = min(map(read_process, open_measurement(waits[0]).process_files()), key=lambda process: process.start_ns)
    (piece,) = (piece for piece in main.trace() if piece.thread == 0)
    is_off_cpu = main.contexts.origin[piece.context[:-1]] == main.origins.index(Label("<off-cpu>"))
    assert np.diff(piece.time_ns)[is_off_cpu].max() > 0.09e9


def test_an_unwrapped_wait_in_progress_is_off_cpu(tmp_path):
    source = tmp_path / "stuck.c"
    source.write_text(
        "#include <unistd.h>\n#include <sys/syscall.h>\n"
        'int main(void) { char byte; write(1, "\\n", 1); syscall(SYS_read, 0, &byte, 1); }'
    )
    command = [BIN / "pyrun", "-e", "REALTIME", "-o", tmp_path / "m", Machine().build(tmp_path / "stuck", source)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.3)
        assert seconds_under(folded(tmp_path / "m"), "<off-cpu>") > 0.29


def exported(library):
    """Each function's versions."""
    listing = subprocess.run([need("readelf"), "-W", "--dyn-syms", library], capture_output=True, text=True, check=True)
    versions = defaultdict(set)
    for name, version in re.findall(r" \d+ (\w+)@@?(GLIBC_[\d.]+)$", listing.stdout, re.MULTILINE):
        versions[name].add(version)
    return versions


def test_wrappers_have_every_version_that_glibc_has(machine):
    libc = subprocess.run([machine.compiler, "-print-file-name=libc.so.6"], capture_output=True, text=True, check=True)
    theirs = exported(libc.stdout.strip())
    ours = exported(machine.shim or library_path("libhpcscope")) | exported(
        machine.wrappers("REALTIME") if machine.shim else library_path("libhpcscope-waits")
    )
    assert len(ours.keys() & theirs.keys()) > 150
    assert {name: theirs[name] - versions for name, versions in ours.items() if theirs[name] - versions} == {}
