"""Everyday programs and language runtimes. Each must print and end under pyrun as it does alone."""

import ctypes
import random
import re
import signal
import subprocess
import sys
from dataclasses import dataclass

import pytest

from harm.corpus import run_apart
from support.commands import BIN, folded, pyprof_json
from support.profiles import share_under
from support.tools import PROGRAMS, build, need

pytestmark = pytest.mark.full

REAL = PROGRAMS / "real"

# The shell that pyrun starts says how much CPU time pyrun had used by then.
NOTE_LAUNCHER = ["sh", "-c", 'echo "${HPCSCOPE_LAUNCHER#*:}" >launcher_ns; exec "$@"', "sh"]


@dataclass
class Program:
    command: list
    status: int = 0
    busy_function: str | None = None  # has over a third of the CPU time; stripped programs have none to name


def numbers_file(folder):
    generator = random.Random(1)
    (folder / "numbers").write_text("".join(f"{generator.getrandbits(48)}\n" for _ in range(500_000)))
    return folder / "numbers"


def gcc(folder):
    source = PROGRAMS / "structure/templates.cpp"
    return Program([need("g++"), "-O2", "-include", "regex", "-pipe", "-S", source, "-o", "-"])


def git(folder):
    need("git")
    return Program([REAL / "history.sh", numbers_file(folder)])


def bash(folder):
    return Program([REAL / "pipelines.sh"], status=3, busy_function="execute_command")


def sort(folder):
    return Program(["sort", "--numeric-sort", "--parallel=4", "--buffer-size=64M", numbers_file(folder)])


def python_fork(folder):
    return Program([sys.executable, REAL / "pool.py", "fork"], busy_function="collatz_steps")


def python_spawn(folder):
    return Program([sys.executable, REAL / "pool.py", "spawn"], busy_function="collatz_steps")


def node(folder):
    return Program([need("node"), REAL / "workers.js"])


def java(folder):
    subprocess.run([need("javac"), "-d", folder, REAL / "Churn.java"], check=True)
    return Program([need("java"), "-XX:+UseG1GC", "-Xmx64m", "-cp", folder, "Churn"])


def rust(folder):
    program = build(folder / "overflow", REAL / "overflow.rs", compiler="rustc", flags=["-O", "-g"])
    return Program([program], status=-signal.SIGABRT, busy_function="overflow::mix")


HEAVY = [pytest.param(prepare, marks=pytest.mark.full) for prepare in (node, java, rust)]


@pytest.fixture(scope="module", params=[gcc, git, bash, sort, python_fork, python_spawn, *HEAVY])
def program_and_outcome(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param.__name__)
    program = request.param(folder)
    alone = run_apart(program.command, folder / "alone")
    assert (alone.status, bool(alone.output)) == (program.status, True), alone.errors
    return program, alone


@pytest.fixture
def adopts_orphans():
    """Otherwise the kernel's account leaves out children that nobody waits for."""
    set_child_subreaper = 36
    prctl = ctypes.CDLL(None).prctl
    assert prctl(set_child_subreaper, ctypes.c_ulong(1)) == 0
    yield
    prctl(set_child_subreaper, ctypes.c_ulong(0))


def without_thread_ids(errors):
    """Rust's report of a stack overflow has one."""
    return re.sub(r"(thread '.*') \(\d+\)", r"\1", errors)


@pytest.mark.usefixtures("adopts_orphans")
@pytest.mark.parametrize("metric", ["CPUTIME", pytest.param("REALTIME", marks=pytest.mark.full)])
def test_program_is_unharmed_and_measured(program_and_outcome, metric, tmp_path):
    program, alone = program_and_outcome
    command = [BIN / "pyrun", "-t", "-e", metric, "-o", tmp_path / "m", *NOTE_LAUNCHER, *program.command]
    measured = run_apart(command, tmp_path / "measured")
    assert (measured.status, without_thread_ids(measured.errors)) == (alone.status, without_thread_ids(alone.errors))
    assert measured.output.splitlines() == alone.output.splitlines()

    summary = pyprof_json("summary", tmp_path / "m")
    total = summary["metrics"][metric]
    kernels_total = measured.cpu_seconds - int((tmp_path / "measured/launcher_ns").read_text()) / 1e9
    print(f"{total:.3f} s, kernel {kernels_total:.3f} s, {summary['partial_unwinds']} of {summary['samples']} partial")
    assert (summary["complete"], summary["dropped"]) == (program.status >= 0, 0)
    assert summary["partial_unwinds"] <= 2 + summary["samples"] // 50
    if metric == "CPUTIME":
        # The kernel also charges each process for tearing it down.
        assert 0.85 * kernels_total < total < 1.01 * kernels_total
    else:
        assert 0.85 * kernels_total < total < summary["threads"] * measured.wall_seconds

    paths = folded(tmp_path / "m")
    assert share_under(paths, "<unsampled>") < 0.5
    if program.busy_function:
        assert share_under(paths, program.busy_function) * total > kernels_total / 3


@pytest.mark.parametrize("event", ["CPUTIME", "REALTIME@f5000"])
def test_go_is_unharmed(event, tmp_path):
    """Its runtime adopts our signal stack, and its code has no unwind tables."""
    subprocess.run([need("go"), "build", "-o", tmp_path / "goroutines", REAL / "goroutines.go"], check=True)
    measured = run_apart([BIN / "pyrun", "-e", event, "-o", tmp_path / "m", tmp_path / "goroutines"], tmp_path / "run")
    assert (measured.status, measured.output, measured.errors) == (0, "42\n", "")
    assert share_under(folded(tmp_path / "m"), "main.work") > 0.05
