"""pyrun -e CACHE on threads, children, ranks, parts of a run, curves and bad endings."""

import os
import platform
import signal
import subprocess
import sys

import pytest

from support.commands import BIN, error_line, folded, pyprof_json, run
from support.lammps import LOCAL_MPI
from support.tools import ROOT, build, need

pytestmark = pytest.mark.full
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="--cache-function needs x86-64")

FLAGS = ("-O2", "-g", "-fPIE", "-pie", "-pthread", f"-I{ROOT}/src/hpcscope/include")
SWEEP = 4096
SWEEPS = ("before", "inside", "after")


def about(value):
    return pytest.approx(value, rel=0.01)


@pytest.fixture(scope="module")
def lives(tmp_path_factory):
    need("valgrind")
    return build(tmp_path_factory.mktemp("lives") / "lives", "cache/lives.c", flags=FLAGS)


@pytest.fixture
def m(tmp_path):
    return tmp_path / "m"


def simulate(m, *arguments, **options):
    return run("pyrun", "-e", "CACHE", "-o", m, *arguments, timeout=200, **options)


def swept(m, *options, names=SWEEPS):
    rows = pyprof_json("top", m, *options)
    return {row["name"]: row["exclusive"] for row in rows if row["name"] in names and row["exclusive"]}


def test_threads_children_and_exec_are_each_counted_once(lives, m):
    simulate(m, lives, "family")
    summary = pyprof_json(m)
    assert (summary["processes"], summary["threads"], summary["complete"]) == (2, 3, True)
    assert swept(m) == {"before": about(SWEEP), "inside": about(2 * SWEEP), "after": about(SWEEP)}
    assert swept(m, "--thread", 1) == {"inside": about(SWEEP)}
    assert swept(m, "--metric", "CACHE:LL:USED")["inside"] == about(SWEEP * 8)  # the child finds them cached
    assert not any("<partial>" in path for path in folded(m) if path[-1] in SWEEPS)


def test_a_script_is_not_simulated_but_its_programs_are(lives, tmp_path):
    m, script = tmp_path / "100% of m", tmp_path / "job.sh"
    script.write_text(f"#!/bin/sh\nmkdir -p x\n{lives} after\necho $(basename a/b)\nexec env {lives} after ''\n")
    script.chmod(0o755)
    assert simulate(m, script, cwd=tmp_path).stdout == "b\n"
    summary = pyprof_json(m)
    assert (summary["processes"], len(summary["warnings"])) == (2, 1)
    assert swept(m) == {"after": about(2 * SWEEP)}


def test_python_keeps_its_arguments_input_and_environment(m):
    need("valgrind")
    code = "import os, sys; print(sys.prefix, sys.argv[1:], input(), os.system('exit 2'))"
    result = simulate(m, "-ds", sys.executable, "-c", code, "", "a b", input="typed\n")
    assert result.stdout == f"{sys.prefix} ['', 'a b'] typed 512\n"


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
@pytest.mark.parametrize("side", ["before", "after"])
def test_ranks_are_simulated_and_their_launcher_is_not(tmp_path, m, mpi, side):
    need("valgrind")
    program = build(tmp_path / "ranks", "cache/ranks.c", compiler=f"mpicc.{mpi}", flags=FLAGS)
    launcher = [need(f"mpirun.{mpi}"), "-n", "2", *["--oversubscribe"] * (mpi == "openmpi")]
    pyrun = [BIN / "pyrun", "-e", "CACHE", "-ds", "-o", m]
    command = [*pyrun, *launcher, program] if side == "before" else [*launcher, *pyrun, program]
    assert (
        subprocess.run(
            command, capture_output=True, text=True, timeout=200, check=True, env=os.environ | LOCAL_MPI
        ).stdout
        == "98304\n"
    )
    summary = pyprof_json(m)
    assert (summary["processes"], summary["ranks"], summary["complete"]) == (2, 2, True)
    for rank in range(2):
        assert swept(m, "--rank", rank, names=["sweep"]) == {"sweep": about((rank + 1) * SWEEP)}


def test_the_curve_bends_at_the_size_of_the_array(lives, m):
    result = simulate(m, "--cache-sizes", "128K-512K,192K", lives, "repeats")
    assert (
        result.stderr
        == "pyrun: the program will run 5 times: as usual, then without its output for 128K, 192K, 256K, 512K\n"
    )
    curve = {size: swept(m, "--metric", f"CACHE:MISSES@{size * 1024}")["before"] for size in (128, 192, 256, 512)}
    assert (curve[128], curve[192], curve[512]) == (about(10 * SWEEP), about(10 * SWEEP), about(SWEEP))
    assert curve[256] < 1.2 * SWEEP
    assert pyprof_json(m)["processes"] == 1


def test_the_program_chooses_the_part(lives, m):
    simulate(m, "-ds", lives, "asks")
    assert swept(m) == {"inside": about(SWEEP)}
    assert swept(m, "--metric", "CACHE:LL:USED") == {"inside": about(SWEEP * 8)}


def test_an_interval_is_simulated(lives, m):
    simulate(m, "--delay", 8, "--duration", 5, lives, "sleeps")
    assert swept(m) == {"inside": about(SWEEP)}
    assert pyprof_json(m)["threads"] == 1


def test_a_limited_run_ends_with_the_programs_last_thread(lives, m):
    simulate(m, "--duration", "1h", lives, "leaves")
    assert swept(m) == {"before": about(SWEEP), "inside": about(SWEEP)}
    assert pyprof_json(m)["threads"] == 2


def test_counts_that_were_saved_on_the_way_add_up(lives, m):
    code = "from hpcscope.runtime import cli; from hpcscope.runtime.cache import plan\n"
    code += "plan.BLOCKS_BETWEEN_SAVES = 20_000; cli.main()"
    subprocess.run([sys.executable, "-c", code, "-e", "CACHE", "-o", m, lives, "repeats"], check=True, timeout=200)
    (counts,) = m.glob("cache/*/*.callgrind")
    assert counts.read_text().count("\ntotals:") > 2
    assert swept(m) == {"before": about(10 * SWEEP), "after": about(SWEEP)}
    assert {path[0] for path in folded(m) if path[-1] in SWEEPS} == {"_start"}
    counts.write_text(counts.read_text().rpartition("\npart:")[0])
    assert any("end early" in warning for warning in pyprof_json(m)["warnings"])


@on_x86
def test_only_the_chosen_function_is_counted_and_it_works_as_alone(lives, m):
    result = simulate(m, "--cache-function", "chosen", lives, "calls")
    assert result.stdout == subprocess.check_output([lives, "calls"], text=True)
    paths = folded(m)
    assert all("chosen" in path for path in paths)
    assert swept(m) == {"inside": about(2 * SWEEP)}
    assert swept(m, "--metric", "CACHE:LL:USED")["inside"] <= 1.01 * 2 * SWEEP * 8


@on_x86
def test_a_chosen_method_keeps_its_threads_and_exceptions(tmp_path, m):
    need("valgrind")
    program = build(tmp_path / "solver", "cache/solver.cpp", compiler="g++", flags=("-O2", "-g", "-fopenmp"))
    assert simulate(m, "--cache-function", "physics::Solver::step", program).stdout == "65536\ndiverged\n"
    for thread in range(2):
        rows = pyprof_json("top", m, "--thread", thread)
        in_step = sum(row["exclusive"] for row in rows if row["name"].startswith("physics::Solver::step"))
        assert in_step == pytest.approx(SWEEP, rel=0.02)


@on_x86
def test_a_misspelt_function_is_refused_before_the_run(lives, m):
    line = error_line("pyrun", "-e", "CACHE", "-o", m, "--cache-function", "chosn", lives, status=125)
    assert "did you mean chosen?" in line
    assert not m.exists()


def test_an_instruction_that_valgrind_lacks_is_explained(lives, m):
    (line,) = simulate(m, lives, "wide", status=-signal.SIGILL, cwd=m.parent).stderr.splitlines()
    assert " instruction in wide (lives.c:" in line
    assert "rebuild that with -m" in line
    assert any(line.removeprefix("pyrun: ") in warning for warning in pyprof_json(m)["warnings"])
    assert swept(m) == {"before": about(SWEEP)}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_reaches_the_program_and_only_a_kill_loses_counts(lives, m, number):
    with subprocess.Popen([BIN / "pyrun", "-e", "CACHE", "-o", m, lives, "waits"], stdout=subprocess.PIPE) as pyrun:
        pyrun.stdout.readline()
        os.kill(pyrun.pid, number)
        assert pyrun.stdout.read() == b""
    assert pyrun.returncode == -number
    summary = pyprof_json(m)
    assert not summary["complete"]
    assert any("has not saved" in warning for warning in summary["warnings"]) == (number == signal.SIGKILL)
    assert swept(m) == ({} if number == signal.SIGKILL else {"before": about(SWEEP)})
