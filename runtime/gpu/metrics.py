"""The metrics that tallies give. Their names are HPCToolkit's, where it has one."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from hpcscope.runtime.gpu.model import (
    COPY_KINDS,
    DEVICE_KINDS,
    GPU_TIME,
    HOST_KINDS,
    KERNEL_KINDS,
    MIGRATION_KINDS,
    Column,
    Kind,
    Tallies,
)
from hpcscope.runtime.model import Metric, Values

MEMORY_KINDS = (Kind.ALLOCATE, Kind.FREE)
SYNC_KINDS = {"CTX": Kind.SYNC_DEVICE, "STR": Kind.SYNC_STREAM, "EVT": Kind.SYNC_EVENT, "STRE": Kind.STREAM_WAIT}
DIRECTIONS = {
    "H2D": "from host to device",
    "D2H": "from device to host",
    "D2D": "within a device",
    "H2H": "within the host",
    "P2P": "between devices",
}


class _Rule(NamedTuple):
    metric: Metric
    kinds: Sequence[Kind]
    amount: Callable[[Tallies], Column]


def _time(name: str, kinds: Sequence[Kind], description: str) -> _Rule:
    return _Rule(Metric(name, "nanoseconds", description, False), kinds, lambda tallies: tallies.total_ns)


def _bytes(name: str, kinds: Sequence[Kind], description: str) -> _Rule:
    return _Rule(Metric(name, "bytes", description, False), kinds, lambda tallies: tallies.bytes)


def _time_and_count(name: str, kinds: Sequence[Kind], side: str, things: str) -> list[_Rule]:
    counted = _Rule(Metric(f"{name}:COUNT", "count", f"number of {things}", False), kinds, lambda rows: rows.calls)
    return [_time(name, kinds, f"{side} time in {things}"), counted]


def _over_launches(name: str, unit: Literal["count", "bytes"], what: str, amount: Callable[[Tallies], Column]) -> _Rule:
    metric = Metric(f"GKER:{name}_ACUMU", unit, f"{what}, summed over launches", False)
    return _Rule(metric, [Kind.KERNEL], amount)


RULES = [
    _time(GPU_TIME, DEVICE_KINDS, "GPU time in kernels, copies, memsets and migrations"),
    *_time_and_count("GKER", KERNEL_KINDS, "GPU", "kernels"),
    _over_launches("BLKS", "count", "blocks", lambda rows: rows.blocks),
    _over_launches("BLK_THR", "count", "threads in a block", lambda rows: rows.block_threads * rows.calls),
    _over_launches("THR_REG", "count", "registers of a thread", lambda rows: rows.registers * rows.calls),
    _over_launches("STMEM", "bytes", "static shared memory", lambda rows: rows.static_shared_bytes * rows.calls),
    _over_launches("DYMEM", "bytes", "dynamic shared memory", lambda rows: rows.dynamic_shared_bytes * rows.calls),
    _over_launches(
        "FGP_ACT", "count", "warps that fit a multiprocessor", lambda rows: rows.resident_warps * rows.calls
    ),
    _over_launches("FGP_MAX", "count", "warps that a multiprocessor holds", lambda rows: rows.most_warps * rows.calls),
    *_time_and_count("GXCOPY", COPY_KINDS, "GPU", "explicit copies"),
    *(_bytes(f"GXCOPY:{way}", [Kind[f"COPY_{way}"]], f"bytes copied {words}") for way, words in DIRECTIONS.items()),
    _bytes("GXCOPY:UNK", [Kind.COPY_UNKNOWN], "bytes copied in an unknown direction"),
    *_time_and_count("GICOPY", MIGRATION_KINDS, "GPU", "migrations of unified memory"),
    _bytes("GICOPY:H2D", [Kind.MIGRATE_H2D], "bytes migrated from host to device"),
    _bytes("GICOPY:D2H", [Kind.MIGRATE_D2H], "bytes migrated from device to host"),
    _bytes("GICOPY:D2D", [Kind.MIGRATE_D2D], "bytes migrated between devices"),
    *_time_and_count("GMSET", [Kind.MEMSET], "GPU", "memsets"),
    _bytes("GMSET:BYTES", [Kind.MEMSET], "bytes set"),
    *_time_and_count("GMEM", MEMORY_KINDS, "host", "allocations and frees for the GPU"),
    _bytes("GMEM:BYTES", [Kind.ALLOCATE], "bytes allocated for the GPU"),
    *_time_and_count("GSYNC", list(SYNC_KINDS.values()), "host", "synchronisations with the GPU"),
    _time("GSYNC:CTX", [SYNC_KINDS["CTX"]], "host time waiting for a whole device"),
    _time("GSYNC:STR", [SYNC_KINDS["STR"]], "host time waiting for a stream"),
    _time("GSYNC:EVT", [SYNC_KINDS["EVT"]], "host time waiting for an event"),
    _time("GSYNC:STRE", [SYNC_KINDS["STRE"]], "host time telling a stream to wait for an event"),
    *_time_and_count("GAPI", HOST_KINDS, "host", "calls of the GPU's API"),
]
METRICS = [rule.metric for rule in RULES]
# What names start with, up to a colon. HPCToolkit has more in each family, and one about a kernel's PC sampling.
FAMILIES = {"GSAMP", *(metric.name.partition(":")[0] for metric in METRICS)}


def tally_values(tallies: Tallies, first_metric: int) -> Values:
    """The values of METRICS, which are numbered from `first_metric`."""
    pieces = []
    for number, rule in enumerate(RULES, first_metric):
        amounts = rule.amount(tallies)
        rows = np.flatnonzero(np.isin(tallies.kind, rule.kinds) & (amounts > 0))
        total, calls = amounts[rows].astype(np.uint64), tallies.calls[rows].astype(np.uint64)
        pieces.append(Values(tallies.thread[rows], tallies.context[rows], np.full(len(rows), number), total, calls))
    return Values.joined(pieces)
