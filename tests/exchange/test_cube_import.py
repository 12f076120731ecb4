"""CUBE profiles as the source of pyprof and pyviewer."""

import csv
import re

import numpy as np
import pytest

from exchange.cubes import DATA, REAL, Read, Stored, members_of, needs_data, pack
from support.commands import error_line, folded, pyprof_json, run
from viewing.browsing import chromium, serving, strict_page

BT = DATA / REAL["bt-mz"]
full = pytest.mark.full


def stated(name):
    row = rf"\| `{name}` \| (\d+) \| ([\d.]+) \| ([\d,]+) \| `(.*)` ([\d.]+) \|"
    locations, time, visits, hottest, seconds = re.search(row, (DATA / "SOURCES.md").read_text()).groups()
    return int(locations), float(time), int(visits.replace(",", "")), hottest, float(seconds)


@needs_data
@pytest.mark.parametrize("name", [name if name == "bt-mz" else pytest.param(name, marks=full) for name in REAL])
def test_totals(name):
    locations, time, visits, hottest, seconds = stated(name)
    summary, top = pyprof_json(DATA / REAL[name]), pyprof_json("top", DATA / REAL[name])[0]
    metrics = summary["metrics"]
    assert (summary["threads"], summary["complete"], summary["warnings"]) == (locations, True, [])
    assert (metrics["REALTIME"], metrics["CALLS"]) == (pytest.approx(time, abs=1e-6), visits)
    assert (top["name"], top["exclusive"]) == (hottest, pytest.approx(seconds, abs=1e-6))

    theirs = Read(DATA / REAL[name])
    for metric in theirs.metrics.keys() - {"time", "visits", "min_time", "max_time"}:
        assert metrics[metric] == theirs.metrics[metric].sum()
    assert not metrics.keys() & {"min_time", "max_time"}

    def total(metric, pattern):
        return sum(value for path, value in theirs.by_path(metric).items() if path and re.match(pattern, path[-1]))

    for ours, metric, pattern in (
        ("MPI:TIME", "time", "MPI_"),
        ("MPI:COUNT", "visits", "MPI_"),
        ("MPI:SENT", "bytes_sent", "MPI_(Send|Isend)"),
        ("MPI:RECEIVED", "bytes_received", "MPI_(Recv|Wait|Test)"),
        ("OMP:IDLE", "time", r"!\$omp implicit barrier"),
    ):
        assert metrics.get(ours, 0) == pytest.approx(total(metric, pattern) if metric in theirs.metrics else 0)


@full
@needs_data
@pytest.mark.parametrize(("metric", "column"), [("REALTIME", "time"), ("CALLS", "visits")])
def test_cubes_own_dumps(metric, column):
    source = DATA / REAL["call_tree_test"]
    top = {row["name"]: row for row in pyprof_json("top", source, "--metric", metric)}
    for dump, key in (("excl.csv", "exclusive"), ("incl.csv", "inclusive")):
        expected = [float(row[column]) for row in csv.DictReader((source.parent / dump).read_text().splitlines())]
        assert [top[path[-1]][key] for path in Read(source).paths] == pytest.approx(expected, rel=1e-5)


@full
@needs_data
def test_the_profile_and_the_trace_of_one_run_agree():
    folder = DATA / "otf2/4_mpi_ls_barr"
    profile, trace = (pyprof_json("mpi", folder / name) for name in ("profile.cubex", "traces.otf2"))
    for key in ("name", "caller", "calls", "time", "sent", "received"):
        assert [row[key] for row in profile["sites"]] == pytest.approx([row[key] for row in trace["sites"]], abs=1e-5)
    assert profile["sizes"] == profile["matrix"] == []


@full
@needs_data
def test_every_verb_answers():
    for verb in (["tree"], ["callers", "z_solve"], ["source", "z_solve"], ["mpi"], ["top", "--by", "line"]):
        assert re.search("z_solve|MPI_Waitall", run("pyprof", verb[0], BT, *verb[1:]).stdout)
    for verb in (["path"], ["where"], ["top", "--from", "1"]):
        assert re.search("CUBE profile.*SCOREP_ENABLE_TRACING", error_line("pyprof", *verb, BT))
    assert "extra work is in !$omp do" in " ".join(run("pyprof", "findings", BT).stdout.split())

    theirs = Read(BT)
    by_thread = theirs.metrics["time"][["z_solve" in path for path in theirs.paths]].sum(axis=0)
    assert f"in {by_thread.max():.2f} s elapsed" in run("pyprof", BT, "--region", "z_solve").stdout
    chosen = pyprof_json(BT, "--region", "z_solve", "--rank", 1, "--thread", 2)
    assert chosen["metrics"]["REALTIME"] == pytest.approx(by_thread[6])


@full
@needs_data
def test_the_viewer():
    with serving(BT) as (address, _), chromium() as browser, strict_page(browser) as page:
        page.goto(address)
        page.get_by_text("imported from CUBE").wait_for()
        page.get_by_text("Profile", exact=True).first.click()
        page.get_by_text("!$omp do @z_solve.f90:51").locator("visible=true").first.wait_for()
        page.get_by_text("Trace", exact=True).first.click()
        page.get_by_text("SCOREP_ENABLE_TRACING=true").locator("visible=true").wait_for()


@full
def test_streams_give_the_gpu_metrics(tmp_path):
    regions = [("app", "measurement", "artificial"), ("cudaDeviceSynchronize", "cuda", "wrapper")]
    regions += [("KERNELS", "measurement", "artificial"), ("_Z4axpyPf", "cuda", "function")]
    thread, stream = [("Master thread", "thread")], [("CUDA[1:7]", "accelerator stream")]
    groups = [(f"MPI Rank {rank}", "process", "", thread) for rank in (0, 1)]
    groups += [("CUDA Context 1", "accelerator", "MPI Rank 1", stream)]
    metrics = [
        Stored("time", [[4, 1, 0], [0, 3, 0], [0, 0, 9], [0, 0, 2]], "INCLUSIVE"),
        Stored("visits", [[1, 1, 0], [0, 5, 0], [0, 0, 1], [0, 0, 4]], dtype="UINT64", unit="occ"),
        Stored("min_time", [[4, 4, 0], [0, 0.5, 0], [0, 0, 11], [0, 0, 0.25]], dtype="MINDOUBLE"),
        Stored("max_time", [[4, 4, 0], [0, 1, 0], [0, 0, 11], [0, 0, 0.75]], dtype="MAXDOUBLE"),
    ]
    path = pack(tmp_path / "p.cubex", members_of([-1, 0, 0, 2], regions, metrics, groups))
    summary = pyprof_json(path, "--rank", 1)
    expected = {"REALTIME": 4, "CALLS": 6, "GKER": 2, "GKER:COUNT": 4, "GSYNC": 3, "GAPI:COUNT": 5}
    assert {name: summary["metrics"][name] for name in expected} == expected
    (kernel,) = pyprof_json("gpu", path)["kernels"]
    assert [kernel[key] for key in ("name", "calls", "min", "max")] == ["axpy", 4, 0.25, 0.75]
    assert "axpy" in run("pyprof", "gpu", path).stdout


@full
def test_what_cannot_be_summed_is_left_out_and_told(tmp_path):
    metrics = [
        Stored("time", [3, -1]),
        Stored("peak", [5, 6], dtype="MAXDOUBLE", unit="bytes"),
        Stored("pause", [1, 2], unit="10^-3 s"),
    ]
    summary = pyprof_json(pack(tmp_path / "p.cubex", members_of([-1, 0], ["main", "f"], metrics)))
    assert summary["metrics"] == pytest.approx({"REALTIME": 3, "pause": 0.003})
    assert re.search("left out: peak.*time below zero", str(summary["warnings"]))


@full
def test_many_ranks_and_a_deep_tree(tmp_path):
    ranks, depth = 40, 3000
    groups = [(f"MPI Rank {rank}", "process", "", [("Master thread", "thread")]) for rank in range(ranks)]
    time = np.zeros((depth, ranks))
    time[-1] = np.arange(ranks)
    members = members_of(range(-1, depth - 1), ["f", "g"], [Stored("time", time, "INCLUSIVE")], groups)
    path = pack(tmp_path / "p.cubex", members)
    assert pyprof_json(path, "-j", 2)["ranks"] == ranks
    assert folded(path, "--rank", 7) == {("f", "g") * (depth // 2): 7_000_000}


@full
def test_damage_is_one_line_and_leaves_no_database(tmp_path):
    members = members_of([-1], ["main"], [Stored("time", [1])])
    path = pack(tmp_path / "p.cubex", members | {"0.data": members["0.data"][:-1]})
    assert f"{path} cannot be read as a CUBE profile" in error_line("pyprof", path, "-o", tmp_path / "db")
    assert list(tmp_path.iterdir()) == [path]
