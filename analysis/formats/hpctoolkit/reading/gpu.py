"""Rebuilds a process's GPU tallies from its metrics, and its operations from the traces of its streams."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.trees import NONE, Amounts, Ids, follow, group_rows, nearest, sum_by
from hpcscope.analysis.formats.hpctoolkit.reading.metrics import Metrics
from hpcscope.analysis.formats.hpctoolkit.reading.tree import Tree
from hpcscope.runtime.gpu.metrics import DIRECTIONS, SYNC_KINDS
from hpcscope.runtime.gpu.model import NO_DEVICE, Device, GpuTrace, GpuWork, Kind, Links, Operations, Tallies
from hpcscope.runtime.model import Values
from hpcscope.runtime.traces import take

LARGEST = 2.0**62
UNKNOWN_VENDOR = "unknown"

_APIS = {"amd": r"hip[A-Z]", "nvidia": r"cu(da)?[A-Z]", "opencl": r"clEnqueue", "intel": r"ze[A-Z]"}
_PLACEHOLDERS = {
    "<gpu kernel>": Kind.KERNEL,
    "<gpu copyin>": Kind.COPY_H2D,
    "<gpu copyout>": Kind.COPY_D2H,
    "<gpu copy>": Kind.COPY_UNKNOWN,
    "<gpu memset>": Kind.MEMSET,
    "<gpu alloc>": Kind.ALLOCATE,
    "<gpu delete>": Kind.FREE,
    "<gpu sync>": Kind.SYNC_DEVICE,
}
# Each family of metrics has a time and a count. The kind is the first, unless one of the other metrics says better.
_FAMILIES: dict[str, tuple[Kind, dict[str, Kind]]] = {
    "GKER": (Kind.KERNEL, {}),
    "GXCOPY": (Kind.COPY_UNKNOWN, {way: Kind[f"COPY_{way}"] for way in DIRECTIONS}),
    "GICOPY": (Kind.MIGRATE_H2D, {"D2H": Kind.MIGRATE_D2H, "D2D": Kind.MIGRATE_D2D}),
    "GMSET": (Kind.MEMSET, {}),
    "GMEM": (Kind.ALLOCATE, {}),
    "GSYNC": (Kind.SYNC_DEVICE, SYNC_KINDS),
}
# Columns of a kernel's tallies, and the metrics that have their sums over launches.
_SHAPE = {
    "block_threads": "BLK_THR",
    "registers": "THR_REG",
    "static_shared_bytes": "STMEM",
    "dynamic_shared_bytes": "DYMEM",
    "resident_warps": "FGP_ACT",
    "most_warps": "FGP_MAX",
}


class Stream(NamedTuple):
    device: int
    number: int
    time_ns: Ids
    row: Ids  # of the named tree; NONE while it is idle


class GpuCode(NamedTuple):
    """What the tree says of GPUs."""

    vendor: str
    kind: Ids  # for each row, that of the placeholder above it, or NONE

    @classmethod
    def of(cls, tree: Tree) -> "GpuCode":
        names = [row.name for row in tree.functions]
        vendors = (vendor for vendor, api in _APIS.items() if any(map(re.compile(api).match, names)))
        kind = np.array([_PLACEHOLDERS.get(name, NONE) for name in names], np.int64)[tree.function]
        return cls(next(vendors, UNKNOWN_VENDOR), follow(kind, nearest(tree.parent, kind != NONE)))


def has_gpu_metrics(metrics: Metrics) -> bool:
    return any(metric.name in _FAMILIES for metric in metrics.rows)


def read_gpu(
    values: Values, streams: Sequence[Stream], metrics: Metrics, code: GpuCode, first_thread: int, span: tuple[int, int]
) -> GpuWork | None:
    """Contexts are rows of the named tree. `span` is the time for which the trace has all of the work."""
    tallies = Tallies._make(
        map(np.concatenate, zip(*(_tallies(name, values, metrics) for name in _FAMILIES), strict=True))
    )
    if not len(tallies.kind) and not streams:
        return None
    numbers = sorted({stream.device for stream in streams}) or [0]
    operations = _operations(streams, numbers, tallies, code, first_thread)
    trace = GpuTrace(Links._make(np.empty((len(Links._fields), 0), np.int64)), operations)
    devices = [Device(code.vendor, number, f"GPU context {number}" if streams else "GPU") for number in numbers]
    watched = span if len(operations.kind) else (0, 0)
    return GpuWork(devices, _with_trace(tallies, operations), lambda: trace, watched)


def _whole(amounts: Amounts) -> Ids:
    return amounts.round().clip(max=LARGEST).astype(np.int64)


def _tallies(family: str, values: Values, metrics: Metrics) -> Tallies:
    own = take(values, np.array([row.name.partition(":")[0] == family for row in metrics.rows], bool)[values.metric])
    group, first = group_rows(own.thread, own.context)

    def sums(*names: str) -> Amounts:
        return sum_by(group, own.total * np.isin(own.metric, [metrics.number(name) for name in names]), len(first))

    usual, others = _FAMILIES[family]
    kind = np.full(len(first), usual)
    for suffix, other in others.items():
        kind[sums(f"{family}:{suffix}") > 0] = other
    calls = _whole(sums(f"{family}:COUNT"))
    sizes = [row.name for row in metrics.rows if row.unit == "bytes" and not row.name.endswith("_ACUMU")]
    columns = {name: np.zeros(len(first), np.int64) for name in Tallies._fields}
    columns |= {name: _whole(sums(f"GKER:{metric}_ACUMU") / calls.clip(min=1)) for name, metric in _SHAPE.items()}
    return Tallies(**columns)._replace(
        thread=own.thread[first],
        context=own.context[first],
        kind=kind,
        device=np.where(kind >= Kind.KERNEL, 0, NO_DEVICE),
        calls=calls,
        timed=calls,
        total_ns=_whole(sums(family)),
        bytes=_whole(sums(*sizes)),
        blocks=_whole(sums("GKER:BLKS_ACUMU")),
    )


def _operations(
    streams: Sequence[Stream], devices: list[int], tallies: Tallies, code: GpuCode, first_thread: int
) -> Operations:
    """Each lasts until its stream's next record. The thread with the most time at its context is taken to launch it."""
    pieces = [np.empty((5, 0), np.int64)]
    for device, number, time_ns, row in streams:
        columns = np.broadcast_arrays(
            time_ns, np.diff(time_ns, append=time_ns[-1:]), row, devices.index(device), number
        )
        pieces.append(np.stack(columns)[:, row != NONE])
    start_ns, duration_ns, context, device_of, stream = np.concatenate(pieces, axis=1)

    order = np.lexsort((-tallies.total_ns, tallies.context))
    tally = np.append(order, NONE)[tallies.context[order].searchsorted(context)]
    tally[follow(tallies.context, tally) != context] = NONE
    kind = np.where(tally == NONE, code.kind[context], follow(tallies.kind, tally))
    kind[kind == NONE] = Kind.KERNEL
    thread = np.append(tallies.thread, first_thread)[tally]
    size = np.append(tallies.bytes // tallies.calls.clip(min=1), 0)[tally]
    found = Operations(thread, start_ns, duration_ns, context, kind, 0 * kind, device_of, stream, size)
    # A stream's trace may also show where the host waited for it, which is no work of the GPU's.
    return take(found, kind >= Kind.KERNEL)


def _with_trace(tallies: Tallies, operations: Operations) -> Tallies:
    """The trace knows the extremes and the devices, and the counts where the metrics lack them.

    The work of one context is shared among devices as its operations are.
    """
    group, first = group_rows(operations.context, operations.device)
    traced = take(operations, first)
    counts, time_ns = np.bincount(group), sum_by(group, operations.duration_ns, len(first))
    shortest, longest = traced.duration_ns.copy(), traced.duration_ns.copy()
    np.minimum.at(shortest, group, operations.duration_ns)
    np.maximum.at(longest, group, operations.duration_ns)

    start, end = (traced.context.searchsorted(tallies.context, side) for side in ("left", "right"))
    pieces = (end - start).clip(min=1)
    tally = np.repeat(np.arange(len(pieces)), pieces)
    part = np.where(
        end[tally] > start[tally], np.arange(len(tally)) + (start - np.cumsum(pieces) + pieces)[tally], NONE
    )
    rows = take(tallies, tally)

    def shared(column: Ids, weights: Ids | Amounts) -> Ids:
        weight = np.append(weights, 1)[part].clip(min=1)
        return _whole(column * (weight / sum_by(tally, weight, len(pieces))[tally]))

    contexts, of_row = np.unique(rows.context, return_inverse=True)
    share_of_thread = rows.total_ns / sum_by(of_row, rows.total_ns / pieces[tally], len(contexts))[of_row].clip(min=1)
    calls = np.where(rows.calls > 0, shared(rows.calls, counts), _whole(np.append(counts, 0)[part] * share_of_thread))
    return rows._replace(
        device=np.where(part == NONE, rows.device, follow(traced.device, part)),
        calls=calls,
        timed=calls,
        total_ns=shared(rows.total_ns, time_ns),
        shortest_ns=np.append(shortest, 0)[part],
        longest_ns=np.append(longest, 0)[part],
        bytes=shared(rows.bytes, counts),
        blocks=shared(rows.blocks, counts),
    )
