"""The tables against known values, and against the commands."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from analysis.synthetic import Process, Sample, calls, make_database

import hpcscope
from analysis import synthetic
from hpcscope.analysis.database import parquet
from hpcscope.runtime.model import Metric, TracePiece
from python_api.conftest import copy_of_stored
from support.commands import pyprof_json
from support.tools import ROOT

OTF2 = ROOT.parent / "shared/data/otf2"
OPTIONS = {"start": "--from", "end": "--to"}


def rows(table, *columns):
    return [tuple(row.values()) for row in table.to_arrow().select(columns).to_pylist()]


def assert_equals_top(source, by="function", **chosen):
    options = [word for name, value in chosen.items() for word in (OPTIONS.get(name, f"--{name}"), value)]
    expected = pyprof_json("top", source, "--by", by, *options)
    flat = hpcscope.open(source).select(**chosen).flat(by)
    found = [row for row in rows(flat, "name", "file", "line", "module", "time", "time (inc)") if row[-1]]
    assert found == [tuple(row.values())[:6] for row in expected]
    assert found


def test_recursion_counts_once(recursive):
    flat = hpcscope.open(recursive).flat()
    assert rows(flat, "name", "time", "time (inc)", "IO:WRITE (inc)") == [
        ("leaf", 9, 9, 0),
        ("even", 6, 6, 0),
        ("launch", 0.5, 0.5, 0),
        ("main", 0, 15, 4096),
        ("odd", 0, 4, 0),
        ("save", 0, 0, 4096),
    ]


def test_the_tree_and_what_refers_to_it(recursive):
    run = hpcscope.open(recursive)
    assert rows(run.tree(), "depth", "name", "time", "time (inc)") == [
        (0, "main", 0, 15),
        (1, "leaf", 9, 9),
        (1, "even", 2, 6),
        (2, "odd", 0, 4),
        (3, "even", 4, 4),
        (1, "save", 0, 0),
        (0, "launch", 0.5, 0.5),
    ]
    name_of = dict(rows(run.tree(), "node", "name")) | {None: None}
    assert [name_of[one] for (one,) in rows(run.tree(), "parent")] == [
        None,
        "main",
        "main",
        "even",
        "odd",
        "main",
        None,
    ]
    part = run.select(rank=1)
    for table in (run.trace(), run.values(), part.tree(), part.trace()):
        assert all(name_of[node] == name for node, name in rows(table, "node", "name"))
    assert rows(part.values(), "rank", "name", "metric", "value") == [(1, "leaf", "CPUTIME", 8)]
    assert rows(part.tree("line"), "kind", "line")[:2] == [("function", 1), ("line", 6)]
    assert rows(run.profiles(), "rank", "thread", "time") == [(0, 0, 6), (0, 1, 1), (1, 0, 8), (None, 0, 0.5)]
    assert rows(run.metrics(), "name", "unit", "total") == [("CPUTIME", "seconds", 15.5), ("IO:WRITE", "bytes", 4096)]


def test_selections_combine_and_leave_the_run_alone(recursive):
    run = hpcscope.open(recursive)
    for ranks in ([1, 0], range(2), "0-1", np.arange(2), iter({0, 1})):
        assert rows(run.select(rank=ranks).profiles(), "profile") == [(0,), (1,), (2,)]
    assert rows(run.select(rank=0).select(thread=1).profiles(), "profile") == [(1,)]
    assert rows(run.select(rank=0).select(rank=1).profiles(), "profile") == [(2,)]
    written = run.select(metric="io:write").flat()
    assert (written.columns[4:], rows(written, "name")) == (["IO:WRITE", "IO:WRITE (inc)"], [("save",), ("main",)])
    assert repr(run).endswith(": ./app; 2 ranks, 4 threads, 60.000 s, traced; CPUTIME, IO:WRITE>")
    assert "; rank='0', thread='1'; 1 rank, 1 thread," in repr(run.select(rank=0, thread=1))


def test_a_foreign_metric_cannot_replace_a_column(tmp_path):
    samples = [Sample(calls("f"), 7, metric=Metric(name, "count", "", sampled=False)) for name in ("name", "time")]
    flat = hpcscope.open(make_database(tmp_path / "db", [Process([*samples, Sample(calls("f"))])]).path).flat()
    assert rows(flat, "name", "time", "name (metric)", "time (metric)") == [("f", 0.001, 7, 7)]


def test_the_flat_profile_is_that_of_top(cpu_run):
    assert_equals_top(cpu_run)


@pytest.mark.full
@pytest.mark.parametrize(
    "chosen", [{"by": "line"}, {"by": "loop"}, {"region": "share"}, {"thread": 1}, {"start": "20ms", "end": 0.1}]
)
def test_parts_are_those_of_top(cpu_run, chosen):
    assert_equals_top(cpu_run, **chosen)


@pytest.mark.parametrize("by", ["function", "loop", "line"])
def test_every_level_of_the_tree_adds_up(cpu_run, by):
    run = hpcscope.open(cpu_run)
    tree = run.tree(by).to_pandas().set_index("node")
    below = tree.groupby("parent")["time (inc)"].sum().reindex(tree.index, fill_value=0)
    assert list(tree["time"] + below) == pytest.approx(list(tree["time (inc)"]))
    assert tree["time"].sum() == pytest.approx(dict(rows(run.metrics(), "name", "total"))["CPUTIME"])
    assert by in set(tree["kind"])


def test_visits_to_regions(cpu_run):
    run = hpcscope.open(cpu_run)
    assert rows(run.regions(), "thread", "name") == [(0, "phase"), (0, "share"), (1, "share")]
    assert rows(run.select(thread=1).regions(), "name") == [("share",)]


def test_messages_add_up_to_the_metrics(stored_mpi):
    run = hpcscope.open(stored_mpi)
    messages, totals = run.messages().to_pandas(), dict(rows(run.metrics(), "name", "total"))
    sums = messages.groupby("kind", observed=True)["bytes"].sum()
    assert (sums["send"], sums["receive"]) == (totals["MPI:SENT"], totals["MPI:RECEIVED"])
    assert ("MPI_Send", "send", 1, 7, 40) in rows(
        run.select(rank=0).messages(), "name", "kind", "partner", "tag", "bytes"
    )
    assert set(rows(run.messages(), "rank", "start", "name")) <= set(rows(run.calls(), "rank", "start", "name"))
    edge = messages.query("name == 'MPI_Send'")["start"].min()
    late = run.select(rank=1, start=edge).messages().to_pandas()
    assert list(late["name"]) == list(messages.query(f"rank == 1 and start + duration > {edge}")["name"])
    assert late["start"].min() >= edge


def test_messages_find_their_calls_across_row_groups(stored_mpi, monkeypatch):
    whole = hpcscope.open(stored_mpi).messages().to_arrow().to_pylist()
    monkeypatch.setattr(parquet, "ROWS_PER_GROUP", 3)
    rewritten = hpcscope.open(stored_mpi).select(start=0).messages()
    assert len(list(rewritten.batches())) > 4
    assert pa.table(rewritten).to_pylist() == whole


def test_gpu_operations(stored_gpu):
    assert rows(
        hpcscope.open(stored_gpu).gpu_operations(), "name", "kind", "device", "stream", "duration", "bytes"
    ) == [
        ("<copy H2D>", "copy", "nvidia:0", 0, 2e-6, 4096),
        ("solve", "kernel", "nvidia:0", 0, 9e-6, 0),
        ("other", "kernel", "nvidia:0", 1, 3e-6, 0),
        ("<memset>", "memset", "nvidia:0", 2, 1e-6, 64),
    ]


@pytest.mark.full
def test_real_mpi_and_gpu_runs(mpi_run, gpu_run):
    assert_equals_top(mpi_run, rank=1, metric="MPI:TIME")
    sends = [
        row for row in rows(hpcscope.open(mpi_run).messages(), "kind", "rank", "partner", "bytes") if "send" in row
    ]
    assert sends == [("send", 0, 1, 8)] * 4
    assert_equals_top(gpu_run, metric="GKER")
    kernels = hpcscope.open(gpu_run).gpu_operations().to_pandas().query("kind == 'kernel'")
    assert kernels["duration"].sum() == pytest.approx(pyprof_json(gpu_run)["metrics"]["GKER"])


@pytest.mark.full
@pytest.mark.skipif(not OTF2.is_dir(), reason="the collection of real traces is absent")
@pytest.mark.parametrize("name", ["ping-pong-otf2", "2_cuda_simple"])
def test_another_tools_trace(name):
    source = OTF2 / name / "traces.otf2"
    assert_equals_top(source)
    run = hpcscope.open(source)
    for table in (run.trace(), run.calls(), run.messages(), run.values(), run.tree("line"), run.profiles()):
        assert len(table.to_pandas())
    assert bool(len(run.gpu_operations().to_pandas())) == ("cuda" in name)


@pytest.mark.full
def test_a_long_trace_is_read_in_little_memory(tmp_path, monkeypatch):
    length, short = 6_000_000, synthetic._process
    piece = TracePiece(0, synthetic.START_NS + np.arange(length), np.zeros(length, np.int64))
    monkeypatch.setattr(synthetic, "_process", lambda *given: replace(short(*given), trace=lambda: iter([piece])))
    run = hpcscope.open(make_database(tmp_path / "db", [Process([Sample(calls("f" * 5000))])]).path)
    tracemalloc.start()
    before = pa.total_allocated_bytes()
    sizes, held = zip(*((len(one), pa.total_allocated_bytes() - before) for one in run.trace().batches()), strict=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (sum(sizes), max(sizes)) == (length, 262_144)
    assert peak + max(held) < 100e6  # the whole table has 330 MB


@pytest.mark.full
def test_warnings_are_those_of_the_commands(tmp_path):
    source = copy_of_stored("mpi", tmp_path)
    (source / "processes/cut.hpcs").write_bytes(b"short")
    found = hpcscope.open(source).warnings
    assert any("cut.hpcs" in warning for warning in found)
    assert set(found) <= set(pyprof_json(source)["warnings"])
