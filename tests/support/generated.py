"""Writes the measurement of a large job that never ran."""

import json

import numpy as np

from hpcscope.runtime import records

CHUNK_BYTES = records.constant("CHUNK_BYTES")
ROOM = CHUNK_BYTES // 2  # for the records of a block
MODULE, METRIC = 1, 2
START_NS = 10**12


def _record(dtype, **fields):
    record = np.zeros(1, dtype)
    for name, value in fields.items():
        record[name] = value
    return record.tobytes()


def _blocks(rank, contexts):
    """Nine tenths of the tree are the same on every rank, and the rest is drawn from a few variants."""
    tree = np.zeros(contexts, records.CONTEXT)
    tree["parent"] = np.random.default_rng(0).random(contexts) ** 0.25 * np.arange(contexts)
    tree["address"] = np.random.default_rng(1).integers(0, 20_000, contexts)
    own = np.random.default_rng(rank)
    tree["address"][contexts * 9 // 10 :] += own.integers(0, 4, contexts - contexts * 9 // 10).astype(np.uint64)
    tree["origin"] = MODULE
    values = np.zeros(contexts, records.VALUE)
    values["context"], values["metric"], values["count"] = np.arange(contexts) + 1, METRIC, own.integers(1, 9, contexts)
    values["total"] = values["count"] * 5_000_000 + own.integers(0, 10**6, contexts).astype(np.uint64)

    path = b"/opt/example/app"
    yield "PROGRAM", 0, _record(records.PROGRAM, start_ns=START_NS) + b"./app\0"
    yield "MODULE", MODULE, _record(records.MODULE, path_bytes=len(path), file_size=1) + path
    yield "METRIC", METRIC, _record(records.METRIC, unit=1, sampled=1) + b"CPUTIME\0CPU time\0"
    yield "THREAD", 0, _record(records.THREAD, start_ns=START_NS, tid=rank + 1)
    for kind, rows in (("CONTEXTS", tree), ("VALUES", values)):
        step = (ROOM - 1024) // rows.itemsize
        yield from ((kind, first + 1, rows[first : first + step].tobytes()) for first in range(0, contexts, step))


def _process_file(rank, ranks, contexts):
    data = bytearray(records.FILE_HEADER.itemsize)
    for kind, base, contents in _blocks(rank, contexts):
        size = -(-(records.BLOCK.itemsize + len(contents)) // 64) * 64
        if size > (left := -len(data) % CHUNK_BYTES or CHUNK_BYTES):
            data += _record(records.BLOCK, size=left, kind=records.constant("BLOCK_PADDING")).ljust(left, b"\0")
        header = _record(
            records.BLOCK, size=size, used=len(contents), kind=records.constant(f"BLOCK_{kind}"), base=base
        )
        data += (header + contents).ljust(size, b"\0")
    data[: records.FILE_HEADER.itemsize] = _record(
        records.FILE_HEADER,
        magic=records.constant("MAGIC"),
        version=1,
        ending=records.constant("ENDING_EXIT"),
        pid=rank + 1,
        rank=rank,
        job_size=ranks,
        start_ns=START_NS,
        start_epoch_ns=18 * 10**17,
        end_ns=START_NS + 200 * 10**9,
        chunk_count=-(-len(data) // CHUNK_BYTES),
        next_block=len(data),
        host=f"node{rank // 64}",
    )
    return data


def generate_job(folder, ranks, contexts):
    (folder / "processes").mkdir(parents=True)
    manifest = {"version": 1, "tool_version": "0", "command": ["./app"], "working_directory": "/opt/example"}
    manifest |= {"events": [], "trace": False, "keep_recursion": False, "host": {}, "started": "", "environment": {}}
    (folder / "measurement.json").write_text(json.dumps(manifest))
    for rank in range(ranks):
        (folder / f"processes/node{rank // 64}-{rank + 1}-0.hpcs").write_bytes(_process_file(rank, ranks, contexts))
    return folder
