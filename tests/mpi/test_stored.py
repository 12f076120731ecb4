"""A stored measurement of the scene `sample` in tests/programs/mpi/scenes.c, on two ranks: whole, and damaged."""

import shutil
from pathlib import Path

import numpy as np

from hpcscope.runtime import records
from hpcscope.runtime.blocks import BlockScan, read_header
from hpcscope.runtime.mpi.model import Bin, Message
from mpi.oracles import check_trace, paths, table, unfinished
from support.commands import pyprof_json, run
from support.damage import damage

MEASUREMENT = Path(__file__).parent / "measurement-v1"


def test_version_1_opens_whole(tmp_path):
    source = shutil.copytree(MEASUREMENT, tmp_path / "m")
    summary = pyprof_json("summary", source)
    totals = {name: summary["metrics"][f"MPI:{name}"] for name in ("COUNT", "POLLS", "SENT", "RECEIVED", "COLLECTIVE")}
    assert (summary["ranks"], totals) == (2, {"COUNT": 28, "POLLS": 10, "SENT": 108, "RECEIVED": 108, "COLLECTIVE": 32})
    received = {path[-1]: value for path, value in paths(source, "MPI:RECEIVED").items()}
    assert received == {"MPI_Irecv": 44, "MPI_Sendrecv": 12}

    rows, messages, collectives = check_trace(source)
    assert (messages, collectives, unfinished(rows)) == (4, 5, [])
    assert [row.polls for row in rows if row.kind == Message.POLLS] == [5, 5]
    assert {row.partner for row in rows if row.name == "MPI_Bcast"} == {1}
    assert [row.runs for row in table(source, "communicators")] == [[[0, 1, 2]], [[1, -1, 2]]]


def test_damaged_files_reach_every_report(tmp_path):
    source = shutil.copytree(MEASUREMENT, tmp_path / "m")
    originals = [path.read_bytes() for path in sorted(source.glob("processes/*"))]
    for seed in range(200):
        (source / f"processes/damaged-{seed}.hpcs").write_bytes(damage(originals[seed % 2], seed))
    for arguments in (["summary"], ["tree", "--metric", "MPI:TIME"], ["top", "--metric", "MPI:SENT"], ["mpi"]):
        result = run("pyprof", *arguments, source)
        assert result.stdout
        assert "Warning:" not in result.stderr
    messages, calls, communicators = (table(source, name) for name in ("messages", "calls", "communicators"))
    assert len(messages) > 500
    for row in messages:
        assert calls[row.call].profile == row.profile
        assert (row.opening or 0) < len(messages)
        assert (row.communicator or 0) < len(communicators)


def stored_records(path, block_kind, dtype, skipped_bytes=0):
    """Each block's, mapped for writing."""
    with path.open("rb") as file:
        blocks = [one for one in BlockScan(file, read_header(file)) if one.kind == records.constant(block_kind)]
    for block in blocks:
        yield np.memmap(path, dtype, "r+", block.offset + skipped_bytes, (block.used - skipped_bytes) // dtype.itemsize)


def test_ranks_beyond_the_job_are_damage(tmp_path):
    source = shutil.copytree(MEASUREMENT, tmp_path / "m")
    first, second = sorted(source.glob("processes/*"))
    for bins in stored_records(first, "BLOCK_BINS", records.BIN):
        bins["key"][bins["kind"] == Bin.SENT_TO] = 2**31 - 2
    for runs in stored_records(second, "BLOCK_COMMUNICATOR", records.RANK_RUN, records.COMMUNICATOR.itemsize):
        runs["count"] = 2**32 - 1
    (pair,) = pyprof_json("mpi", source, "--table", "matrix")
    assert {pair["sender"], pair["receiver"]} == {0, 1}
    assert {length for row in table(source, "communicators") for _, _, length in row.runs} == {2}
    assert sum("is damaged" in row.text for row in table(source, "warnings")) == 2


def test_a_huge_job_size_is_told_briefly(tmp_path):
    source = shutil.copytree(MEASUREMENT, tmp_path / "m")
    for path, size in zip(source.glob("processes/*"), (4_000_000, 2**32 - 1), strict=True):
        np.memmap(path, records.FILE_HEADER, "r+", shape=1)["job_size"] = size
    assert "ranks 2-3999999 of 4,000,000 left no data" in run("pyprof", "mpi", source).stderr
