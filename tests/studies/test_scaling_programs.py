"""Scaling on real runs. A busy machine adds waiting of any length, so each check is one that this cannot upset."""

import os
from pathlib import Path

import pytest

from mpi.libraries import Mpi
from support.commands import pyprof_json, run
from support.lammps import lammps_command
from support.tools import ROOT, build

pytestmark = pytest.mark.full

DATA = ROOT.parent / "shared/data"
MOST_IDLE = 0.05  # of a run that had its cores to itself
TRACES = [pytest.param((), id="untraced"), pytest.param(("-t",), id="traced")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scaling")


def planted(folder, name):
    flags = {"pthreads": [], "openmp": ["-fopenmp"], "mpi": ["-fopenmp", "-DWITH_MPI"]}[name]
    compiler = Mpi("openmpi", folder).tool("mpicc") if name == "mpi" else "gcc"
    if not (folder / name).exists():
        build(folder / name, "scaling/planted.c", compiler=compiler, flags=["-O2", "-g", "-pthread", *flags])
    return folder / name


def threaded(program, place, mode, sizes, options=(), **variables):
    for size in sizes:
        run("pyrun", *options, "-o", place / str(size), program, mode, size, env=os.environ | variables)
    return pyprof_json("scaling", *(place / str(size) for size in sizes))


def ranked(place, command, ranks, options=()):
    (place := place / f"{ranks}-{Path(str(command[-1])).name}").mkdir()
    Mpi("openmpi", place).measure(place, *command, ranks=ranks, options=options)
    return place / "m"


def lost(report, name):
    """As a multiple of its time in the smallest run."""
    (row,) = (row for row in report["paths"] if row["name"] == name)
    assert sum(row["loss"] for row in report["paths"]) == pytest.approx(report["loss"])
    return row["loss"] * report["sizes"][-1]["time"] / row["before"]


def first_work(report):
    waits = ("idle", "start-up", "communication", "synchronisation", "runtime")
    return next(row["name"] for row in report["paths"] if row["cause"] not in waits)


@pytest.mark.parametrize("options", TRACES)
@pytest.mark.parametrize(
    ("name", "mode", "variables"),
    [
        ("pthreads", "serial-managed", {}),
        ("pthreads", "serial", {}),
        ("openmp", "serial", {"OMP_WAIT_POLICY": "active"}),
        ("openmp", "serial", {"OMP_WAIT_POLICY": "passive"}),
    ],
)
def test_a_serial_section_among_threads(folder, tmp_path, name, mode, variables, options):
    report = threaded(planted(folder, name), tmp_path, mode, (2, 1), options, **variables)
    assert [row["size"] for row in report["sizes"]] == [1, 2]
    assert first_work(report) == "serial_part"
    assert lost(report, "serial_part") > 0.2  # 0.5 where both runs had the same speed


def test_threads_that_spin_in_a_loop_of_their_own(folder, tmp_path):
    report = threaded(planted(folder, "pthreads"), tmp_path, "serial-spin", (1, 2))
    assert lost(report, "serial_part") > 0.2
    if any(row["after"] > MOST_IDLE * report["sizes"][1]["time"] for row in report["paths"] if row["name"] == "<idle>"):
        pytest.skip("the machine was too busy to tell spinning from work")
    assert report["paths"][0]["name"] == "serial_part"


@pytest.mark.parametrize(
    ("name", "mode", "culprit"), [("pthreads", "serial", "serial_part"), ("openmp", "uneven", "uneven_part")]
)
def test_eight_threads_whose_work_is_sleep(folder, tmp_path, name, mode, culprit):
    report = threaded(planted(folder, name), tmp_path, mode, (1, 8), ("-e", "REALTIME"), SLEEP="1")
    assert [row["size"] for row in report["sizes"]] == [1, 8]
    assert lost(report, culprit) > 0.4


@pytest.mark.parametrize("options", TRACES)
@pytest.mark.parametrize(
    ("mode", "culprit", "expected"),
    [
        ("serial", "serial_part", 0.5),
        ("replicated", "serial_part", 0.5),
        ("uneven", "uneven_part", 0.35),
        ("growing", "growing_part", 1),
    ],
)
def test_ranks(folder, tmp_path, options, mode, culprit, expected):
    runs = [ranked(tmp_path, [planted(folder, "mpi"), mode, 1], ranks, options) for ranks in (1, 2)]
    report = pyprof_json("scaling", *runs, "--weak" if mode == "growing" else "--strong")
    assert [(row["ranks"], row["threads"]) for row in report["sizes"]] == [(1, 1), (2, 1)]
    assert first_work(report) == culprit
    assert 0.3 * expected < lost(report, culprit) < 3 * expected


def test_ranks_with_threads(folder, tmp_path):
    runs = [ranked(tmp_path, [planted(folder, "mpi"), "serial", size], size) for size in (1, 2)]
    report = pyprof_json("scaling", *runs)
    assert [(row["size"], row["ranks"], row["threads"]) for row in report["sizes"]] == [(1, 1, 1), (4, 2, 2)]
    assert first_work(report) == "serial_part"


def test_more_threads_than_cores_get_a_warning(folder, tmp_path):
    if (cpus := os.cpu_count()) > 2:
        pytest.skip("the planted work is too short to keep more threads busy")
    threaded(planted(folder, "openmp"), tmp_path, "growing", (1, cpus + 1))
    assert "oversubscribed" in run("pyprof", "scaling", tmp_path / "1", tmp_path / str(cpus + 1)).stderr


def test_lammps_loses_its_time_to_uneven_forces(tmp_path):
    report = pyprof_json("scaling", *(ranked(tmp_path, lammps_command(200), ranks) for ranks in (1, 2)))
    assert [row["size"] for row in report["sizes"]] == [1, 2]
    assert first_work(report) == "LAMMPS_NS::PairLJCut::compute"


@pytest.mark.skipif(not DATA.exists(), reason="needs other tools' files")
def test_sizes_of_imported_runs():
    names = ["cubex/bt-mz", "otf2/ping-pong-otf2", "hpctoolkit/loops-cputime-t"]
    report = pyprof_json("scaling", *(DATA / name for name in names))
    assert [(row["ranks"], row["threads"]) for row in report["sizes"]] == [(2, 1), (0, 4), (2, 4)]
    assert sum(row["loss"] for row in report["paths"]) == pytest.approx(report["loss"])
