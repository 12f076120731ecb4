"""Puts one process of a profile together, as the runtime's reader does for one of ours."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, follow, group_rows, nearest, sum_by
from hpcscope.analysis.formats.cube.table import CALLS, LONGEST, SHORTEST, Owner, Program, Table
from hpcscope.analysis.formats.otf2 import openmp
from hpcscope.analysis.formats.otf2.definitions import Region, Role
from hpcscope.analysis.formats.otf2.launches import rule_of_call
from hpcscope.runtime.gpu import metrics as gpu_metrics
from hpcscope.runtime.gpu.model import (
    GPU_CALL,
    GPU_KERNEL,
    NO_DEVICE,
    Device,
    GpuTrace,
    GpuWork,
    Kind,
    Links,
    Operations,
    Tallies,
)
from hpcscope.runtime.model import REALTIME, Contexts, Ending, Label, Process, Thread, Values
from hpcscope.runtime.mpi import reader as mpi_metrics
from hpcscope.runtime.mpi.model import MPI_CALL, MPI_TIME, Bin, Bins, Messages, MpiWork
from hpcscope.runtime.openmp import IMPORTED_WAIT
from hpcscope.runtime.traces import take

LARGEST = 2.0**60

# Score-P counts a collective's bytes in the same two metrics, as if every rank sent to every other.
_POINT_TO_POINT = re.compile(r"MPI_(\w*([Ss]end|[Rr]ecv)\w*|(Start|Wait|Test|Request_get_status)\w*)")
_PARALLEL = re.compile(r"!\$omp parallel\b.*")
_OPENMP_WAIT = re.compile(IMPORTED_WAIT)
_DEVICE = re.compile(r"\[(\d{1,9}):")  # as in CUDA[0:7]
# The metrics that give each bin its bytes: Score-P's, and those of our own export.
_BYTES = {
    Bin.SENT: ("bytes_sent", "MPI:SENT"),
    Bin.RECEIVED: ("bytes_received", "MPI:RECEIVED"),
    Bin.COLLECTIVE: ("MPI:COLLECTIVE",),
    Bin.ONE_SIDED: ("bytes_put", "bytes_get", "MPI:ONE_SIDED"),
    Bin.FILE_READ: ("io_bytes_read", "MPI:READ"),
    Bin.FILE_WRITTEN: ("io_bytes_written", "MPI:WRITTEN"),
}


def read_process(owner: Owner, program: Program) -> Process:
    table = Table(owner, program)
    table.add_stored(program.metrics)
    is_kernel = np.zeros(len(table.parent), bool)
    is_kernel[table.context[table.on_gpu]] = True
    is_kernel &= table.where(lambda region: region.role != Role.ARTIFICIAL)
    mpi = _read_mpi(table, is_ours=program.is_ours)
    gpu = None
    if not program.is_ours:
        _add_openmp(table)
        gpu = _read_gpu(table, is_kernel, owner, program.vendor)

    labels = Numbering[Label]()
    kinds, first = group_rows(table.region, is_kernel)
    origin = labels.of(_label(table.regions[table.region[one]], is_kernel[one], program) for one in first.tolist())[
        kinds
    ]
    lines = np.array([label.line for label in labels], np.uint64)

    names = dict(sorted(owner.threads.items())) or {0: ""}
    lengths = sum_by(np.searchsorted(list(names), table.thread), table.column(REALTIME) * ~table.on_gpu, len(names))
    start_ns = program.start_ns
    ends = [start_ns + (owner.elapsed_ns or round(length)) for length in lengths.clip(max=LARGEST).tolist()]
    return Process(
        path=program.path,
        host=owner.host,
        pid=0,
        parent_pid=0,
        rank=owner.rank,
        commands=[program.command] if program.command else [],
        start_ns=start_ns,
        end_ns=max(ends),
        ending=Ending.EXITED,
        exit_status=None,
        threads=[
            Thread(index, 0, name, start_ns, end_ns, True, None, end_ns, 0, 0, 0)
            for (index, name), end_ns in zip(names.items(), ends, strict=True)
        ],
        origins=list(labels),
        metrics=table.metrics,
        contexts=Contexts(table.parent, origin, lines[origin]),
        values=Values.joined(table.values),
        warnings=owner.warnings,
        trace=lambda: iter(()),
        job_size=program.job_size,
        gpu=gpu,
        mpi=mpi,
    )


def _label(region: Region, is_kernel: bool, program: Program) -> Label:
    if is_kernel:
        return Label(region.source_name, GPU_KERNEL)
    return replace(region.label, name=region.name) if program.is_ours else region.label


def _no_rows(columns: Sequence[str]) -> Ids:
    return np.empty((len(columns), 0), np.int64)


def _integers(amounts: Amounts) -> Ids:
    return amounts.clip(max=LARGEST).round().astype(np.int64)


def _calls_of(table: Table, kind: str) -> tuple[Ids, Amounts]:
    """The rows of calls that lie in no other of their kind, and for each row the time of itself and its callees."""
    is_call = table.where(lambda region: region.label.kind == kind)
    is_outermost = is_call & (follow(nearest(table.parent, is_call), table.parent) == NONE)
    call = nearest(table.parent, is_outermost)[table.context]
    group, first = group_rows(table.on_gpu, table.thread, call)
    inclusive = sum_by(group, table.column(REALTIME), len(first))[group]
    return np.flatnonzero(is_outermost[table.context] & ~table.on_gpu), inclusive


def _read_mpi(table: Table, *, is_ours: bool) -> MpiWork | None:
    """Also adds the metrics. A profile does not count messages, so their bins have only bytes."""
    rows, time_ns = _calls_of(table, MPI_CALL)
    if not len(rows):
        return None
    calls, time_ns = (table.column("MPI:COUNT"), table.column(MPI_TIME)) if is_ours else (table.column(CALLS), time_ns)
    is_direct = table.where(lambda region: _POINT_TO_POINT.fullmatch(region.name))[table.context]
    amounts = {Bin.CALLS: time_ns}
    for kind, names in _BYTES.items():
        total = table.column(*(name for name in names if name.startswith("MPI:") == is_ours))
        amounts[kind] = total * (is_direct | (kind not in (Bin.SENT, Bin.RECEIVED)))
    pieces = []
    for kind, total in amounts.items():
        count = calls * (kind == Bin.CALLS)
        own = rows[(total + count)[rows] > 0]
        columns = table.thread[own], table.context[own], kind, 0, _integers(count[own]), _integers(total[own])
        pieces.append(np.broadcast_arrays(*columns))
    bins = Bins._make(map(np.concatenate, zip(*pieces, strict=True)))
    if not is_ours:
        values = mpi_metrics.bin_values(bins, 0)
        # Of the others, such as MPI:POLLS, a zero would be a claim.
        known, metric = np.unique(values.metric, return_inverse=True)
        table.add([mpi_metrics.METRICS[number] for number in known.tolist()], values._replace(metric=metric))
    return MpiWork(bins, [], lambda: Messages._make(_no_rows(Messages._fields)))


def _add_openmp(table: Table) -> None:
    team = nearest(table.parent, table.where(lambda region: _PARALLEL.fullmatch(region.name)))[table.context]
    inside = (team != NONE) & ~table.on_gpu
    if not inside.any():
        return
    waits = table.where(lambda region: _OPENMP_WAIT.fullmatch(region.name))[table.context]
    time_ns, visits = table.column(REALTIME), table.column(CALLS)
    for metric, context, rows in ((openmp.TIME, team, inside), (openmp.IDLE, table.context, inside & waits)):
        values = Values(table.thread, context, np.zeros_like(team), time_ns, visits * (context == table.context))
        table.add([metric], take(values, rows))


def _read_gpu(table: Table, is_kernel: Mask, owner: Owner, vendor: str) -> GpuWork | None:
    """Also adds the metrics."""
    on_host, time_ns = _calls_of(table, GPU_CALL)
    on_device = np.flatnonzero(table.on_gpu & is_kernel[table.context])
    rows = np.append(on_host, on_device)
    if not len(rows):
        return None
    devices = Numbering[int]()
    device_of_stream = devices.of(int(found[1]) if (found := _DEVICE.search(name)) else 0 for name in owner.streams)
    kind_of_region = np.array([rule_of_call(region.label.name)[1] for region in table.regions], np.int64)
    kind = np.append(kind_of_region[table.region[table.context[on_host]]], np.full(len(on_device), Kind.KERNEL))
    device = np.append(np.full(len(on_host), NO_DEVICE), device_of_stream[table.stream[on_device]])
    total_ns = np.append(time_ns[on_host], table.column(REALTIME)[on_device])
    calls, shortest, longest = (_integers(table.column(name)[rows]) for name in (CALLS, SHORTEST, LONGEST))
    known = [
        table.thread[rows],
        table.context[rows],
        kind,
        device,
        calls,
        calls,
        _integers(total_ns),
        shortest,
        longest,
    ]
    tallies = Tallies._make([*known, *np.zeros((len(Tallies._fields) - len(known), len(rows)), np.int64)])
    table.add(gpu_metrics.METRICS, gpu_metrics.tally_values(tallies, 0))
    nothing = GpuTrace(Links._make(_no_rows(Links._fields)), Operations._make(_no_rows(Operations._fields)))
    return GpuWork([Device(vendor, number) for number in devices], tallies, lambda: nothing)
