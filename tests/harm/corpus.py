"""Builds and runs the programs in cases/, and says what a true profile of each looks like."""

import contextlib
import io
import json
import os
import platform
import re
import resource
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import pytest

from hpcscope.analysis.cli import main
from support.profiles import seconds_under
from support.tools import build

CASES = {path.stem: path for path in sorted((Path(__file__).parent / "cases").iterdir()) if path.suffix != ".h"}
COMPILERS = {".c": "gcc", ".cpp": "g++"}
FLAGS = ["-O2", "-g", "-Wall", "-pthread", "-Wl,--enable-new-dtags,-rpath,$ORIGIN", "-ldl", "-lrt"]

EVENTS = {
    "default": [],
    "realtime": ["-e", "REALTIME"],
    "counters": ["-e", "CPUTIME@f10000", "-e", "page-faults", "-e", "context-switches"],
    "wrapped": ["-e", "IO", "-e", "MEMLEAK"],
    "all-wrapped": ["-e", "REALTIME", "-e", "IO", "-e", "MEMLEAK@4096"],
}
METRICS = {mode: "REALTIME" if "REALTIME" in events else "CPUTIME" for mode, events in EVENTS.items()}

# Their work comes in pieces shorter than the kernel's tick, or is not in a function that a binary has.
WITHOUT_VISIBLE_WORK = {"exec_chain", "short_threads", "shell_script"}
WITH_HELPER_THREADS = {"helper_threads"}
MOSTLY_FORKING = {"fork_threaded"}  # its children end after a sample or two
LEAVES_NO_ROOM = {"low_address_space"}  # for the file to grow; the loss is counted
KILLED = {"die_abort", "die_segv", "own_sigio", "shell_script"}  # the script's `yes` dies of SIGPIPE


def build_case(name, folder, compiler=None, flags=()):
    source = CASES[name]
    text = source.read_text()
    if "x86-64" in text and platform.machine() != "x86_64":
        pytest.skip("written for x86-64")
    if source.suffix not in COMPILERS:
        return source
    compiler = compiler or COMPILERS[source.suffix]
    flags = [*FLAGS, *flags, *" ".join(re.findall(r"/\* Flags: (.*) \*/", text)).split()]
    for number in (1, 2) if "CASE_LIB" in text else ():
        library_flags = [*flags, "-shared", "-fPIC", f"-DCASE_LIB={number}"]
        build(folder / f"libcase{number}.so", source, compiler=compiler, flags=library_flags)
    return build(folder / name, source, compiler=compiler, flags=flags)


@dataclass
class Outcome:
    status: int
    output: str
    errors: str
    cpu_seconds: float = field(compare=False)
    wall_seconds: float = field(compare=False)


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_apart(command, folder, timeout=60):
    """Run in a new directory and process group, until all that it started have closed their output."""
    folder.mkdir()
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    cpu_before, start = children_cpu_seconds(), time.monotonic()
    with subprocess.Popen(command, cwd=folder, start_new_session=True, **streams) as process:
        try:
            printed = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-process.pid, 0)  # orphans, if this process adopts them
    output, errors = (stream.decode(errors="backslashreplace") for stream in printed)
    return Outcome(process.returncode, output, errors, children_cpu_seconds() - cpu_before, time.monotonic() - start)


def pyprof(*arguments):
    """Called in this process, since starting it anew would take longer than a case does."""
    output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with mock.patch("sys.argv", ["pyprof", *map(str, arguments)]), contextlib.redirect_stdout(output):
        assert main() == 0
    return output.buffer.getvalue().decode()


def check_profile(name, measurements, outcome, metric="CPUTIME"):
    summary = json.loads(pyprof("summary", measurements, "--json"))
    assert summary["complete"] == (name not in KILLED)
    assert summary["dropped"] == 0 or name in LEAVES_NO_ROOM
    assert summary["partial_unwinds"] <= 2 + summary["samples"] // 50
    lines = pyprof("export", "--format", "folded", "--metric", metric, measurements).splitlines()
    paths = {tuple(path.split(";")): int(value) for path, value in (line.rsplit(" ", 1) for line in lines)}
    # The time of glibc's own helper threads is unsampled, and they are not among the threads.
    helpers = seconds_under(paths, "<unsampled>") if name in WITH_HELPER_THREADS else 0
    assert 0 < summary["metrics"][metric] <= summary["threads"] * outcome.wall_seconds + helpers
    if name in WITHOUT_VISIBLE_WORK:
        return
    work = seconds_under(paths, "case_work")
    if metric == "CPUTIME":
        assert work > 0.4 * (seconds_under(paths) - seconds_under(paths, "<unsampled>"))
    # Against the kernel's account, so that a profile fails if its samples stop early.
    assert work > (0.05 if name in MOSTLY_FORKING else 0.2) * outcome.cpu_seconds
