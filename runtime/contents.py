"""Decodes the blocks of a process's file, without yet following the references between them."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime import records
from hpcscope.runtime.blocks import TRACES, Block
from hpcscope.runtime.clock import LONGEST_RUN_NS
from hpcscope.runtime.gpu.model import GPU_CALL, GPU_CODE, GPU_KERNEL
from hpcscope.runtime.model import PATH, PYTHON, REGION, Label, Metric, Module
from hpcscope.runtime.mpi.model import MPI_CALL, Communicator

UNITS: dict[int, Literal["count", "nanoseconds", "bytes"]] = {
    records.constant("UNIT_COUNT"): "count",
    records.constant("UNIT_NANOSECONDS"): "nanoseconds",
    records.constant("UNIT_BYTES"): "bytes",
}
LABEL_KINDS = {
    records.constant("LABEL_PLACEHOLDER"): "placeholder",
    records.constant("LABEL_GPU_CALL"): GPU_CALL,
    records.constant("LABEL_GPU_KERNEL"): GPU_KERNEL,
    records.constant("LABEL_GPU_CODE"): GPU_CODE,
    records.constant("LABEL_MPI_CALL"): MPI_CALL,
    records.constant("LABEL_PYTHON"): PYTHON,
    records.constant("LABEL_REGION"): REGION,
    records.constant("LABEL_PATH"): PATH,
}
# The blocks that are kept as they are, each kind in the field of its name.
SERIES = (
    "CONTEXTS",
    "VALUES",
    "TALLIES",
    "SAMPLES",
    "CALLS",
    "GPU_LINKS",
    "GPU_OPERATIONS",
    "BINS",
    "MESSAGES",
    "OPENMP_EVENTS",
    "REGION_EVENTS",
    "IO_SUMS",
    "IO_CALLS",
    "HEAP_SITES",
    "HEAP_ACCOUNT",
    "HEAP_CHANGES",
    "VISITS",
)
BLOCK_KINDS = {
    records.constant(f"BLOCK_{name}"): name
    for name in (
        "PROGRAM",
        "MODULE",
        "LABEL",
        "METRIC",
        "THREAD",
        "NOTE",
        "GPU_ACCOUNT",
        "GPU_DEVICE",
        "COMMUNICATOR",
        "CPUS",
        *SERIES,
    )
}


def _strings(data: bytes) -> list[str]:
    return [os.fsdecode(part) for part in data.removesuffix(b"\0").split(b"\0")]


def _module(data: bytes) -> Module:
    record, rest = records.split_record(data, records.MODULE)
    path, image = rest[: record["path_bytes"]], rest[record["path_bytes"] :]
    if len(rest) != record["path_bytes"] + record["image_bytes"] or b"\0" in path:
        raise ValueError("the lengths do not add up")
    build_id = record["build_id"][: record["build_id_bytes"]].hex()
    return Module(os.fsdecode(path), build_id, record["file_size"], record["file_mtime_ns"], image or None)


def _label(data: bytes) -> Label:
    record, rest = records.split_record(data, records.LABEL)
    name, file, *line = _strings(rest)
    return Label(name, LABEL_KINDS[record["kind"]], file, int(line[0]) % 2**31 if line else 0)


def _metric(data: bytes) -> Metric:
    record, rest = records.split_record(data, records.METRIC)
    name, description = _strings(rest)
    return Metric(name, UNITS[record["unit"]], description, bool(record["sampled"]))


def _gpu_device(data: bytes) -> dict[str, Any]:
    record, rest = records.split_record(data, records.GPU_DEVICE)
    name, identity = _strings(rest)
    return {**record, "name": name, "identity": identity}


def _note(block: Block) -> str:
    text = block.data.decode(errors="replace")
    return f"{text} ({os.strerror(block.base)})" if block.base else text


def join_records(blocks: list[Block], dtype: np.dtype[np.void]) -> tuple[records.Records, NDArray[np.int64]]:
    """The whole records of all the blocks, and how many each block has."""
    counts = [len(block.data) // dtype.itemsize for block in blocks]
    data = b"".join(block.data[: count * dtype.itemsize] for block, count in zip(blocks, counts, strict=True))
    return np.frombuffer(data, dtype), np.array(counts, np.int64)


@dataclass
class Contents:
    programs: list[tuple[int, list[str]]] = field(default_factory=list)  # start time and command
    origins: dict[int, Module | Label] = field(default_factory=dict)  # by definition id
    metrics: dict[int, Metric] = field(default_factory=dict)
    threads: list[tuple[int, dict[str, Any]]] = field(default_factory=list)  # index and record
    contexts: list[Block] = field(default_factory=list)
    values: list[Block] = field(default_factory=list)
    samples: list[Block] = field(default_factory=list)
    tallies: list[Block] = field(default_factory=list)
    calls: list[Block] = field(default_factory=list)
    openmp_events: list[Block] = field(default_factory=list)
    region_events: list[Block] = field(default_factory=list)
    io_sums: list[Block] = field(default_factory=list)
    io_calls: list[Block] = field(default_factory=list)
    heap_sites: list[Block] = field(default_factory=list)
    heap_account: list[Block] = field(default_factory=list)
    heap_changes: list[Block] = field(default_factory=list)
    visits: list[Block] = field(default_factory=list)
    gpu_links: list[Block] = field(default_factory=list)
    gpu_operations: list[Block] = field(default_factory=list)
    gpu_devices: dict[int, dict[str, Any]] = field(default_factory=dict)  # by id
    gpu_account: Counter[str] = field(default_factory=Counter)
    bins: list[Block] = field(default_factory=list)
    messages: list[Block] = field(default_factory=list)
    communicators: dict[int, Communicator] = field(default_factory=dict)  # by number
    notes: list[str] = field(default_factory=list)
    cpus: int = 0  # a bit for each
    is_damaged: bool = False
    may_be_growing: bool = False

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> "Contents":
        contents = cls()
        for block in blocks:
            try:
                contents._add(block)
            except (ValueError, KeyError, OverflowError):
                contents.is_damaged = True
        return contents

    def _add(self, block: Block) -> None:
        if block.kind not in TRACES and block.base >= 2**32:
            raise ValueError("no id is that large")
        match BLOCK_KINDS.get(block.kind):
            case str(name) if name in SERIES:
                getattr(self, name.lower()).append(block)
            case "GPU_ACCOUNT":
                account = records.split_record(block.data, records.GPU_ACCOUNT)[0]
                self.gpu_account.update({name: amount % LONGEST_RUN_NS for name, amount in account.items()})
            case "GPU_DEVICE":
                self.gpu_devices[block.base] = _gpu_device(block.data)
            case "COMMUNICATOR":
                record, rest = records.split_record(block.data, records.COMMUNICATOR)
                blank = Communicator(record["identity"], record["size"], [])
                self.communicators.setdefault(block.base, blank).runs.extend(
                    np.frombuffer(rest, records.RANK_RUN).tolist()
                )
            case "THREAD":
                self.threads.append((block.thread, records.split_record(block.data, records.THREAD)[0]))
            case "MODULE":
                self.origins[block.base] = _module(block.data)
            case "LABEL":
                self.origins[block.base] = _label(block.data)
            case "METRIC":
                self.metrics[block.base] = _metric(block.data)
            case "PROGRAM":
                record, rest = records.split_record(block.data, records.PROGRAM)
                self.programs.append((record["start_ns"], _strings(rest)))
            case "CPUS":
                self.cpus = int.from_bytes(block.data, "little")
            case "NOTE":
                self.notes.append(_note(block))
            case _:
                raise ValueError("no such kind of block")
