"""Where the samples and calls of OpenMP's threads appear."""

import os
import re
import subprocess

import pyarrow.parquet as pq
import pytest

from openmp.programs import FLAGS, IDLE, build_openmp, paths_of, runtime_library, under, ways_to
from support.commands import folded, run
from support.machines import OPTIMISED, emulated_machine
from support.tools import PROGRAMS, build, need

CALLERS = {f"callers;{caller};solve;solve{{}}" for caller in ("first_caller", "second_caller")}


@pytest.fixture(scope="module")
def measurement(regions, tmp_path_factory):
    output = tmp_path_factory.mktemp("paths") / "m"
    run("pyrun", "-e", "CPUTIME", "-e", "REALTIME", "-o", output, regions, "callers", "nested", "tasks")
    return output


@pytest.fixture(scope="module")
def paths(measurement):
    return paths_of(measurement)


def test_a_worker_is_under_whoever_opened_the_region(paths):
    assert ways_to(paths, "worker_work") == ways_to(paths, "opener_work") == CALLERS
    first, second = (under(paths, f"{path};worker_work") for path in sorted(CALLERS))
    assert (first, second) == (pytest.approx(0.09, abs=0.04), pytest.approx(0.18, abs=0.06))


def test_nested_regions(paths):
    way = "nested;nested{};inner_region;inner_region{}"
    assert ways_to(paths, "inner_work") == {way}
    assert under(paths, f"{way};inner_work") == pytest.approx(0.2, abs=0.07)


def test_tasks_are_work_although_they_run_inside_waits(paths):
    assert all(re.fullmatch(r"tasks(;tasks\{\})+", way) for way in ways_to(paths, "task_work"))
    assert sum(seconds for path, seconds in paths.items() if "task_work" in path) == pytest.approx(0.24, abs=0.08)


def test_a_workers_calls_are_under_the_region(measurement):
    waits = paths_of(measurement, "REALTIME:OFF_CPU", "--thread", "1")
    assert ways_to(waits, "nap") == CALLERS
    assert all(path.endswith(IDLE) for path in waits if IDLE in path)


def test_the_runtimes_frames_are_gone(measurement, paths, runtime):
    assert not [path for path in paths if path.startswith("<partial>")]
    modules = pq.read_table(measurement / "database/modules.parquet")["path"].to_pylist()
    assert not [path for path in modules if runtime in os.path.basename(path)]


@pytest.mark.full
def test_fortran(tmp_path):
    program = build(tmp_path / "sweep", "openmp/sweep.f90", compiler="gfortran", flags=FLAGS)
    run("pyrun", "-o", tmp_path / "m", program)
    paths = paths_of(tmp_path / "m", "CPUTIME", "--thread", "1")
    assert sum(
        seconds for path, seconds in paths.items() if re.match(r"sweep;\S*relax;\S*relax\{\}", path)
    ) > 0.5 * sum(paths.values())


@pytest.mark.full
def test_code_from_old_compilers(tmp_path):
    program = build_openmp(tmp_path / "old", "openmp/old_calls.c", runtime="libgomp")
    run("pyrun", "-o", tmp_path / "m", program)
    assert under(paths_of(tmp_path / "m", "CPUTIME", "--thread", "1"), "body;burn") == pytest.approx(0.1, abs=0.05)


@pytest.mark.full
def test_gccs_code_on_llvms_runtime(tmp_path):
    library = runtime_library("libomp")
    code = build(tmp_path / "regions.o", "openmp/regions.c", flags=[*OPTIMISED, "-fopenmp", "-c"])
    program = build(tmp_path / "regions", code, library, flags=["-rdynamic", "-ldl", f"-Wl,-rpath,{library.parent}"])
    run("pyrun", "-o", tmp_path / "m", program, "callers")
    assert ways_to(paths_of(tmp_path / "m"), "worker_work") == CALLERS
    assert set(paths_of(tmp_path / "m", "OMP:IDLE")) == {f"{path};{IDLE}" for path in CALLERS}


def test_private_copies_of_libgomp_as_in_wheels(tmp_path):
    code = build(tmp_path / "regions.o", "openmp/regions.c", flags=[*OPTIMISED, "-fopenmp", "-fPIC", "-c"])
    plugins = []
    for name in ("libgomp-a.so", "libgomp-b.so"):
        copy = tmp_path / name
        copy.write_bytes(runtime_library("libgomp").read_bytes().replace(b"libgomp.so.1", name.encode()))
        plugins.append(build(tmp_path / f"with-{name}", code, copy, flags=["-shared", f"-Wl,-rpath,{tmp_path}"]))
    host = build(tmp_path / "host", "openmp/host.c", flags=[*OPTIMISED, "-ldl"])
    assert run("pyrun", "-o", tmp_path / "m", host, *plugins).stdout == "0 0 0\n"
    for worker in (1, 2):
        paths = paths_of(tmp_path / "m", "CPUTIME", "--thread", worker)
        assert ways_to(paths, "worker_work") == {f"run_plugin;{path}" for path in CALLERS}


@pytest.mark.full
def test_a_workers_mpi_calls(tmp_path):
    program = tmp_path / "hybrid"
    subprocess.run([need("mpicc.mpich"), PROGRAMS / "openmp/hybrid.c", *FLAGS, "-o", program], check=True)
    run("pyrun", "-o", tmp_path / "m", program)
    counts = folded(tmp_path / "m", "--metric", "MPI:COUNT")
    probes = {path[path.index("main") + 1]: count for path, count in counts.items() if path[-1] == "MPI_Iprobe"}
    assert probes == {"first_caller": 100, "second_caller": 200}


@pytest.mark.full
def test_the_other_architecture(tmp_path, tmp_path_factory):
    machine = emulated_machine(tmp_path_factory)
    program = machine.build(tmp_path / "regions", "openmp/regions.c", flags=FLAGS)
    result = machine.measure(tmp_path / "m", program, "callers", "tasks", "forms")
    assert result.stdout == machine.run(program, "forms").stdout
    paths = paths_of(tmp_path / "m")
    assert ways_to(paths, "worker_work") == CALLERS
    assert ways_to(paths, "task_work")
