"""Our runs as CUBE profiles, read by pycubexr."""

import tarfile

import pytest

from exchange.cubes import AWKWARD, DATA, REAL, Read, awkward_profile, needs_data
from exchange.selections import EACH_SELECTION
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.selection import select
from hpcscope.analysis.formats.cube import export
from support.commands import folded, pyprof_json, run

full = pytest.mark.full


def exported(source, folder, *options):
    run("pyprof", "export", "--format", "cube", source, "-o", folder / "out.cubex", *options)
    return Read(folder / "out.cubex")


def assert_totals(cube, source, *options, clock="CPUTIME"):
    summary = pyprof_json(source, *options)
    ours = {"time" if name == clock else name: total for name, total in summary["metrics"].items() if total}
    theirs = {name: values.sum() for name, values in cube.metrics.items() if name not in ("visits", "hits")}
    assert theirs == pytest.approx(ours, rel=1e-9)
    assert len(cube.locations) == summary["threads"]
    return summary


def test_a_cpu_run(cpu_run, tmp_path):
    cube = exported(cpu_run, tmp_path)
    summary = assert_totals(cube, cpu_run)
    assert cube.metrics["hits"].sum() == summary["samples"]
    assert cube.metrics["visits"].sum() == summary["metrics"]["REGION:COUNT"]
    assert {path: time * 1e6 for path, time in cube.by_path("time").items()} == pytest.approx(folded(cpu_run), abs=0.5)
    assert (cube.paths[0], cube.units["time"]) == (("scenes",), "sec")
    assert cube.regions["main"].mod.endswith("scenes.c")


@full
def test_an_mpi_run(mpi_run, tmp_path):
    cube = exported(mpi_run, tmp_path)
    assert_totals(cube, mpi_run)
    sends = [path[-1] == "MPI_Send" for path in cube.paths]
    assert cube.metrics["visits"][sends].sum() == cube.metrics["visits"][sends, 0].sum() == 4
    assert cube.regions["MPI_Send"].paradigm == "mpi"


@full
def test_a_gpu_run_with_the_kernels_time(gpu_run, tmp_path):
    cube = exported(gpu_run, tmp_path, "--metric", "GKER")
    summary = assert_totals(cube, gpu_run, clock="GKER")
    kernels = cube.metrics["time"] > 0
    assert cube.metrics["visits"][kernels].sum() == summary["metrics"]["GKER:COUNT"]


@full
@EACH_SELECTION
def test_a_selection(name, options, request, tmp_path):
    source = request.getfixturevalue(name)
    assert_totals(exported(source, tmp_path, *options), source, *options)


@full
@pytest.mark.parametrize("name", ["cpu_run", "mpi_run", "gpu_run"])
def test_an_export_is_imported_with_the_same_values(name, request, tmp_path):
    source, again = request.getfixturevalue(name), tmp_path / "out.cubex"
    exported(source, tmp_path)
    before, after = pyprof_json(source), pyprof_json(again)
    assert after["metrics"] == pytest.approx({name: total for name, total in before["metrics"].items() if total})
    assert [after[key] for key in ("processes", "ranks", "threads")] == [
        before[key] for key in ("processes", "ranks", "threads")
    ]
    assert folded(again) == pytest.approx(folded(source), abs=1)
    if name == "mpi_run":
        assert pyprof_json("mpi", again)["ranks"] == pyprof_json("mpi", source)["ranks"]


@full
@needs_data
def test_score_ps_profile_keeps_every_value(tmp_path):
    source = DATA / REAL["bt-mz"]
    before, after = Read(source), exported(source, tmp_path)
    for metric in ("time", "visits", "bytes_sent"):
        assert {path[1:]: value for path, value in after.by_path(metric).items()} == pytest.approx(
            before.by_path(metric)
        )
        assert after.metrics[metric].sum(axis=0) == pytest.approx(before.metrics[metric].sum(axis=0))


def test_small_bands_give_the_same_file(cpu_run, tmp_path, monkeypatch):
    selection, contents = select(Database(cpu_run / "database")), []
    for cells in (1 << 20, 5):
        monkeypatch.setattr(export, "BAND_CELLS", cells)
        monkeypatch.setattr(export, "BATCH_CELLS", cells)
        export.export(selection, tmp_path / "out.cubex")
        with tarfile.open(tmp_path / "out.cubex") as archive:
            contents.append({member.name: archive.extractfile(member).read() for member in archive})
    assert contents[0] == contents[1]


@full
def test_names_stay_text(tmp_path):
    cube = exported(awkward_profile(tmp_path / "in.cubex"), tmp_path)
    spelled = {"two\nlines\x01": r"two\nlines\x01", "caf\udce9": r"caf\xe9"}
    assert list(cube.paths[-1][1:]) == [spelled.get(name, name) for name in AWKWARD]
    assert cube.metrics['odd/"name" #<&>'].sum() == len(AWKWARD)
