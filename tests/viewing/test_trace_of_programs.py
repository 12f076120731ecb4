"""The trace view on real programs, imported traces and stored databases."""

from pathlib import Path

import pytest
from openmp.programs import build_openmp

from causes.reports import path_of
from mpi.libraries import Mpi
from support.commands import pyprof_json, run
from support.tools import ROOT, missing
from viewing.browsing import serving
from viewing.timelines import Timeline


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    return build_openmp(tmp_path_factory.mktemp("threads") / "threads", "causes/threads.c", runtime="libgomp")


@pytest.mark.full
def test_openmp_waits_are_those_of_pyprof(page, threads, tmp_path):
    run("pyrun", "-t", "-e", "REALTIME", "-o", "m", threads, "barriers", cwd=tmp_path)
    report = path_of(tmp_path / "m")
    with serving(tmp_path / "m") as (address, _):
        view = Timeline(page, address)
        assert view.row_count == 2
        assert {"planted", "common", "bulk"} < set(view.shares)
        assert view.seconds["<omp idle>"] > 0.95 * report["waits"]["openmp_barrier"] > 0


@pytest.mark.full
def test_a_sleep_under_realtime_is_grey_and_as_long_as_pyprof_says(page, threads, tmp_path):
    run("pyrun", "-t", "-e", "REALTIME", "-o", "m", threads, "sleep", cwd=tmp_path)
    slept = next(row["inclusive"] for row in pyprof_json("top", tmp_path / "m") if row["name"] == "doze")
    with serving(tmp_path / "m") as (address, _):
        view = Timeline(page, address)
        (name,) = (name for name in view.seconds if "sleep" in name)
        assert view.colours[name] in {"rgb(154, 163, 173)", "rgb(118, 126, 136)", "rgb(196, 201, 207)"}
        view.type("Colour by name", '"doze"')
        assert view.seconds["doze"] == pytest.approx(slept, rel=0.15)


@pytest.mark.full
def test_streams_launches_and_hidden_helpers(page, tmp_path, monkeypatch):
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        missing("pocl-opencl-icd")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    monkeypatch.setenv("POCL_DEVICES", "pthread")
    mpi = Mpi("openmpi", tmp_path)
    program = mpi.build("../causes/offload.c", "-lOpenCL")
    mpi.measure(tmp_path, program, "blocking", ranks=2, options=("-t", "-e", "gpu=opencl"))
    kernel = next(row for row in pyprof_json("top", tmp_path / "m", "--metric", "GKER") if row["name"] == "slow")
    with serving(tmp_path / "m") as (address, _):
        view = Timeline(page, address)
        assert "idle threads hidden" in view.notes
        usual = view.row_count
        view.type("Filter rows", "all")
        assert view.row_count > usual
        view = Timeline(page, address, "rows=gpu&depth=1")
        assert view.seconds["slow"] == pytest.approx(kernel["exclusive"], rel=0.03)
        notes = Timeline(page, address, "rows=rank 0&arrows=1").notes
        assert int(notes.partition(" arrow")[0]) > 0


@pytest.mark.full
def test_an_imported_trace_is_exact(page):
    source = ROOT.parent / "shared/data/otf2/4_mpi_ls_barr/traces.otf2"
    if not source.exists():
        pytest.skip("needs the shared traces")
    top = {row["name"]: row["inclusive"] for row in pyprof_json("top", source)}
    with serving(source) as (address, _):
        seconds = Timeline(page, address).seconds
    calls = {name: time for name, time in seconds.items() if name.startswith("MPI_")}
    assert len(calls) >= 2
    assert calls == pytest.approx({name: top[name] for name in calls}, abs=0.002 * sum(seconds.values()) + 0.005)


@pytest.mark.full
def test_a_stored_database_of_version_1(page):
    with serving(ROOT / "tests/gpu/database-v1") as (address, _):
        view = Timeline(page, address, "rows=gpu&overlay=path,waiting,blame&arrows=1")
        assert sum(view.shares.values()) == pytest.approx(1, abs=0.02)
