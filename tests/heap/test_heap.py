"""-e MEMLEAK and `pyprof memory`, on programs whose every block is known."""

import csv
import os
import re
import signal
import subprocess
import sys
from collections import Counter

import pyarrow.parquet as pq
import pytest

from harm.corpus import build_case
from hpcscope.runtime.reader import read_process
from support.commands import error_line, pyprof_json, run
from support.damage import damage
from support.machines import OPTIMISED
from support.tools import ROOT, build, missing, need

PLANTED = {
    "leaks_malloc": 1010,
    "leaks_calloc": 203,
    "leaks_realloc": 300007,
    "leaks_reallocarray": 403,
    "leaks_posix_memalign": 503,
    "leaks_aligned_alloc": 640,
    "leaks_memalign": 701,
    "leaks_valloc": 809,
    "leaks_strdup": 13,
    "leaks_asprintf": 301,
    "leaks_after_failed_realloc": 907,
    "leaks_on_thread": 1103,
    "leaks_in_constructor": 1201,
    "leaks_in_destructor": 1301,
}
OPERATORS = {"leaks_each_form": 255, "leaks_in_handler": 77, "leaks_vector": 8024}
ALLOCATORS = {
    "jemalloc": ("libjemalloc.so.2", "libjemalloc2"),
    "tcmalloc": ("libtcmalloc_minimal.so.4", "libtcmalloc-minimal4"),
}
C_FLAGS = [*OPTIMISED, "-D_GNU_SOURCE"]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return build(tmp_path_factory.mktemp("planted") / "planted", "heap/planted.c", flags=C_FLAGS)


@pytest.fixture(scope="module")
def lives(tmp_path_factory):
    return build(tmp_path_factory.mktemp("lives") / "lives", "heap/lives.c", flags=C_FLAGS)


def build_operators(folder, *flags):
    return build(folder / "operators", "heap/operators.cpp", compiler="g++", flags=[*OPTIMISED, "-std=c++17", *flags])


@pytest.fixture(scope="module")
def operators(tmp_path_factory):
    return build_operators(tmp_path_factory.mktemp("operators"))


def measure(folder, *command, options=("-e", "MEMLEAK"), environment=None, status=0):
    folder.mkdir(exist_ok=True)
    env = os.environ | (environment or {})
    run("pyrun", *options, "-o", folder / "m", *command, env=env, status=status, stdin=subprocess.DEVNULL, timeout=120)
    return pyprof_json("memory", folder / "m")


def by_function(report, key):
    sums = Counter()
    for row in report["sites"]:
        sums[row["name"]] += row[key]
    return +sums


def allocator_path(name):
    library, package = ALLOCATORS[name]
    found = subprocess.run([need("gcc"), f"-print-file-name={library}"], capture_output=True, text=True, check=True)
    return found.stdout.strip() if found.stdout.startswith("/") else missing(package)


def test_planted_leaks_are_exact_and_libc_is_clean(planted, tmp_path):
    report = measure(tmp_path, planted, "more", options=("-e", "MEMLEAK", "-e", "REALTIME"))
    leaked = by_function(report, "leaked")
    assert leaked.pop("leaks_file") > 0
    assert leaked.pop("leaks_directory") > 0
    assert leaked == PLANTED | {"leaks_pvalloc": 1409}
    assert by_function(report, "leaked_blocks")["leaks_malloc"] == 10
    assert by_function(report, "kept")["uses_libc"] > 0
    assert by_function(report, "allocated")["frees_many"] == 30000 * 24
    assert by_function(report, "calls")["leaks_realloc"] == 2
    before = ("malloc", "calloc", "realloc", "reallocarray", "posix_memalign", "in_constructor")
    at_peak = {f"leaks_{name}": PLANTED[f"leaks_{name}"] for name in before}
    assert by_function(report, "at_peak") == at_peak | {"frees_at_peak": 50_000_000, "frees_in_destructor": 3000}

    (row,) = (row for row in report["sites"] if row["name"] == "leaks_strdup")
    assert row["file"].endswith("planted.c")
    assert [caller["name"] for caller in row["callers"]] == ["main"]
    text = run("pyprof", "memory", tmp_path / "m").stdout
    assert re.search(r"293.0 KiB +1  leaks_realloc \(planted.c:\d+\) < main", text)
    rows = list(csv.DictReader(run("pyprof", "memory", tmp_path / "m", "--csv").stdout.splitlines()))
    assert sum(int(row["leaked"]) for row in rows) == report["leaked"]
    assert "pyrun -t" in error_line("pyprof", "memory", tmp_path / "m", "--table", "heap")


def check_operators(report):
    assert by_function(report, "leaked") == OPERATORS
    assert by_function(report, "calls")["leaks_each_form"] == 9
    assert by_function(report, "calls")["frees_each_form"] == 12
    assert by_function(report, "allocated")["frees_each_form"] == 120


def test_every_form_of_new_counts_once(operators, tmp_path):
    check_operators(measure(tmp_path, operators))


@pytest.mark.parametrize("name", ALLOCATORS)
def test_preloaded_allocator(name, operators, tmp_path):
    check_operators(measure(tmp_path, operators, environment={"LD_PRELOAD": allocator_path(name)}))


@pytest.mark.full
@pytest.mark.parametrize("name", ALLOCATORS)
def test_linked_allocator(name, tmp_path):
    linked = ["-Wl,--no-as-needed", allocator_path(name)]
    check_operators(measure(tmp_path, build_operators(tmp_path, *linked)))
    (folder := tmp_path / "c").mkdir()
    program = build(folder / "planted", "heap/planted.c", flags=[*C_FLAGS, *linked])
    assert by_function(measure(folder, program), "leaked") == PLANTED


@pytest.mark.full
def test_totals_are_those_of_memcheck(planted, tmp_path):
    command = [need("valgrind"), "--run-libc-freeres=no", "--leak-check=no", planted]
    printed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stderr
    printed = printed.replace(",", "")
    calls, allocated = map(int, re.search(r"(\d+) allocs \d+ frees (\d+) bytes allocated", printed).groups())
    report = measure(tmp_path, planted)
    # It counts the realloc that fails. The loader's table for a thread has an entry for each library with such data.
    failed, most_in_tables = 2**63 - 1, 100
    assert report["calls"] == calls - 1
    assert 0 <= report["allocated"] - (allocated - failed) <= most_in_tables
    in_use = int(re.search(r"in use at exit: (\d+) bytes", printed)[1])
    assert 0 <= report["leaked"] + report["kept"] - in_use <= most_in_tables


def test_a_child_has_only_its_own_leaks(lives, tmp_path):
    report = measure(tmp_path, lives, "forks")
    assert sorted(row["leaked"] for row in report["processes"]) == [70] * 5 + [1500]
    assert sorted(row["at_peak"] for row in report["processes"])[:5] == [70] * 5


def test_threads_free_each_others_blocks(lives, tmp_path):
    report = measure(tmp_path, lives, "shares", options=("-t", "-e", "MEMLEAK"))
    assert by_function(report, "calls")["swaps"] == 800_000
    assert by_function(report, "leaked") == {"swaps": 4096 * 48}
    # Each thread may be between an allocation and a free.
    assert by_function(report, "at_peak")["swaps"] == pytest.approx(4096 * 48, abs=2 * 4 * 48)
    assert report["heap"][-1]["live"] == report["leaked"] + report["kept"]


def test_an_exec_ends_the_blocks_before_it(lives, tmp_path):
    report = measure(tmp_path, lives, "execs", options=("-t", "-e", "MEMLEAK"))
    assert by_function(report, "leaked") == {"second": 90}
    assert by_function(report, "at_peak") == {"first": 60000}
    assert [row["live"] for row in report["heap"]] == [60000, 0, 90]


def test_a_killed_process_has_live_blocks(lives, tmp_path):
    report = measure(tmp_path, lives, "killed", options=("-t", "-e", "MEMLEAK"), status=-signal.SIGKILL)
    assert (report["leaked"], report["at_peak"], report["complete"]) == (5000, 85000, False)
    assert [row["live"] for row in report["heap"]][-2:] == [85000, 5000]
    result = run("pyprof", "memory", tmp_path / "m")
    assert "Still live" in result.stdout
    assert "need not be a leak" in result.stderr


def test_a_pause_hides_allocations_but_not_frees(lives, tmp_path):
    report = measure(tmp_path, lives, "pauses")
    assert (report["allocated"], report["leaked"]) == (1007, 7)


def test_the_trace_is_short_and_keeps_the_peak(lives, tmp_path):
    report = measure(tmp_path, lives, "steps", options=("-t", "-e", "MEMLEAK"))
    live = [row["live"] for row in report["heap"]]
    assert max(live) == report["at_peak"] == 13_000_000
    assert live[:3] == [1_000_000, 2_000_000, 3_000_000]
    assert live[-3:] == [3_000_000, 2_000_000, 1_000_000]
    changes = pq.read_table(tmp_path / "m/database/heap.parquet").to_pydict()
    assert (sum(changes["calls"]), sum(changes["bytes"])) == (report["calls"], report["allocated"])
    assert len(changes["calls"]) < 20 + report["heap"][-1]["time"] / 0.005
    assert "Heap over time" in run("pyprof", "memory", tmp_path / "m").stdout


def test_sampling_has_no_bias(lives, tmp_path):
    seeded = {"HPCSCOPE_MEMLEAK_SEED": "1"}
    report = measure(tmp_path, lives, "sizes", options=("-e", "MEMLEAK@4096"), environment=seeded)
    sizes = {"tiny": (400, 8), "small": (40, 100), "middling": (1, 4096), "large": (1, 12000), "first": (1, 2000)}
    calls = {name: 5000 * each for name, (each, _) in sizes.items()}
    allocated = {name: calls[name] * size for name, (_, size) in sizes.items()}
    # Three standard errors of the least certain.
    assert by_function(report, "calls") == pytest.approx(calls | {"huge": 5000}, rel=0.06)
    assert by_function(report, "allocated") == pytest.approx(allocated | {"huge": 10**9}, rel=0.06)
    assert by_function(report, "allocated")["huge"] == 10**9
    assert by_function(report, "leaked") == {"first": by_function(report, "allocated")["first"]}
    assert "estimates" in run("pyprof", "memory", tmp_path / "m").stderr


@pytest.mark.full
@pytest.mark.parametrize("name", [None, *ALLOCATORS])
def test_sampled_operators_count_once(name, tmp_path):
    program = build(tmp_path / "containers", ROOT / "benchmarks/memory.cpp", compiler="g++", flags=OPTIMISED)
    environment = {"HPCSCOPE_MEMLEAK_SEED": "1", "LD_PRELOAD": allocator_path(name) if name else ""}
    exact, sampled = (
        measure(tmp_path / event, program, 1, 100000, "containers", options=("-e", event), environment=environment)
        for event in ("MEMLEAK", "MEMLEAK@512")
    )
    assert exact["leaked"] == 0
    for key in ("calls", "allocated"):
        assert sampled[key] == pytest.approx(exact[key], rel=0.02)


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.full)])
def test_openmp_keeps_its_own_blocks(compiler, tmp_path):
    program = build(tmp_path / "team", "heap/team.c", compiler=compiler, flags=[*OPTIMISED, "-fopenmp"])
    report = measure(tmp_path, program)
    assert (report["leaked"], report["leaked_blocks"]) == (1100, 100)
    assert report["kept"] > 0


@pytest.mark.full
def test_python_sites_are_the_scripts_lines(tmp_path):
    (tmp_path / "script.py").write_text("import numpy\nnumpy.ones(10**7)\n")
    report = measure(tmp_path, sys.executable, tmp_path / "script.py")
    largest = max(report["sites"], key=lambda row: row["at_peak"])
    assert (largest["file"], largest["line"]) == (str(tmp_path / "script.py"), 2)
    assert largest["at_peak"] == pytest.approx(8 * 10**7, abs=10000)


def test_a_damaged_file_gives_sane_changes(lives, tmp_path):
    run("pyrun", "-t", "-e", "MEMLEAK", "-o", tmp_path / "m", lives, "steps")
    (path,) = (tmp_path / "m/processes").iterdir()
    original, rows = path.read_bytes(), 0
    for seed in range(100):
        path.write_bytes(damage(original, seed))
        for table in (table for recorded in read_process(path).others for table in recorded.tables()):
            assert all((column >= 0).all() for column in table)
            rows += len(table.thread)
    assert rows


def test_a_programs_own_malloc_is_named(tmp_path):
    run("pyrun", "-e", "MEMLEAK", "-o", tmp_path / "m", build_case("own_malloc", tmp_path))
    assert "has its own malloc" in run("pyprof", "memory", tmp_path / "m").stderr


def test_a_run_without_the_event_says_so(lives, tmp_path):
    run("pyrun", "-o", tmp_path / "m", lives)
    assert "pyrun -e MEMLEAK" in error_line("pyprof", "memory", tmp_path / "m")
