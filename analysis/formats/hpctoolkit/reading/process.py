"""Puts one process together, as the runtime's reader does for one of ours."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.gpu.idle import with_idle_time
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.reading.files import InputFile
from hpcscope.analysis.formats.hpctoolkit.reading.gpu import GpuCode, Stream, read_gpu
from hpcscope.analysis.formats.hpctoolkit.reading.metrics import Metrics
from hpcscope.analysis.formats.hpctoolkit.reading.profiles import LONGEST_RUN_NS, Owner, Profile
from hpcscope.analysis.formats.hpctoolkit.reading.tree import ROWS, Nodes
from hpcscope.analysis.formats.hpctoolkit.reading.values import OwnValues, read_values, sample_counts
from hpcscope.runtime.gpu.model import GPU_IDLE, GpuTrace, GpuWork
from hpcscope.runtime.model import Contexts, Ending, Process, Thread, TracePiece, Values


class Shared(NamedTuple):
    """What all processes of a database have in common."""

    folder: Path
    title: str
    start_ns: int
    nodes: Nodes
    unsampled: int  # these two are rows of the named tree
    no_activity: int
    metrics: Metrics
    gpu_code: GpuCode


class _Line(NamedTuple):
    """A thread's or a stream's trace."""

    time_ns: Ids
    row: Ids  # NONE for idleness


def read_process(owner: Owner, shared: Shared, warnings: list[str]) -> Process:
    file, metrics = InputFile(shared.folder, layout.PROFILES), shared.metrics
    lines = _read_lines(owner.profiles, shared)
    instants = [int(time) for line in lines if len(line.time_ns) for time in line.time_ns[[0, -1]]]
    span = (min(instants), max(instants)) if instants else None

    threads: list[Thread] = []
    pieces, values, streams = [], [], []
    spare_index = max((profile.number for profile in owner.profiles if profile.device is None), default=-1) + 1
    for profile, line in sorted(zip(owner.profiles, lines, strict=True), key=lambda pair: _order(pair[0])):
        index, name = profile.number, ""
        own, adds_up = read_values(file, profile, shared.nodes, metrics)
        if not adds_up:
            warnings = [*warnings, f"{file.path} has contexts that cost less than their parts; its totals may be off"]
        if profile.device is not None:
            streams.append(Stream(profile.device, profile.number, *line))
            # Our values belong to threads, so a stream that has its own is one too.
            if threads and not len(own.row):
                continue
            index, name, line = spare_index, f"stream {profile.number}", _Line(line.time_ns[:0], line.row[:0])
            spare_index += 1
        start_ns, end_ns = _life(line, span, own, shared)
        pieces.append(piece := _samples(index, line, shared))
        last, last_ns = (int(piece.context[-1]), int(piece.time_ns[-1])) if len(piece.context) else (None, end_ns)
        threads.append(Thread(index, 0, name, start_ns, end_ns, True, last, last_ns, 0, 0, 0))
        counts = sample_counts(own, metrics, int((line.row != NONE).sum()))
        values.append(Values(np.full(len(own.row), index), *own, counts))

    span = span or (shared.start_ns, max(thread.end_ns for thread in threads))
    joined = Values.joined(values)
    gpu = read_gpu(joined, streams, metrics, shared.gpu_code, threads[0].index, span)
    is_used = np.zeros(len(shared.gpu_code.kind), bool)
    for rows in (joined.context, *(piece.context for piece in pieces), *(one.row[one.row != NONE] for one in streams)):
        is_used[rows] = True
    used, context_of_row = np.flatnonzero(is_used), np.cumsum(is_used) - 1

    def trace() -> Iterator[TracePiece]:
        return (piece._replace(context=context_of_row[piece.context]) for piece in pieces if len(piece.context))

    process = Process(
        path=file.path,
        host=owner.host,
        pid=0,
        parent_pid=0,
        rank=owner.rank,
        commands=[[shared.title]],
        start_ns=span[0],
        end_ns=span[1],
        ending=Ending.EXITED,
        exit_status=None,
        threads=[
            replace(one, last_context=int(context_of_row[one.last_context])) if one.last_context is not None else one
            for one in threads
        ],
        origins=[ROWS],
        metrics=metrics.rows,
        contexts=Contexts(np.full(len(used), NONE), np.zeros(len(used), np.int64), used.astype(np.uint64)),
        values=joined._replace(context=context_of_row[joined.context]),
        warnings=list(dict.fromkeys(warnings)),
        trace=trace,
        gpu=gpu and _renumbered(gpu, context_of_row),
    )
    if process.gpu and any(len(piece.context) for piece in pieces) and metrics.number(GPU_IDLE) == NONE:
        return with_idle_time(process, process.gpu.trace(), process.gpu.watched_span)
    return process


def _order(profile: Profile) -> tuple[int, int]:
    return NONE if profile.device is None else profile.device, profile.number


def _read_lines(profiles: list[Profile], shared: Shared) -> list[_Line]:
    if not any(profile.samples.length for profile in profiles):
        return [_Line._make(np.empty((2, 0), np.int64))] * len(profiles)
    file, lines = InputFile(shared.folder, layout.TRACES), []
    row_of_node = np.append(shared.nodes.row, shared.unsampled)
    for profile in profiles:
        samples = file.rows(layout.SAMPLE, *profile.samples)
        time_ns, ids = samples["time_ns"].astype(np.int64), samples["context"]
        order = np.argsort(time_ns, kind="stable")
        row = np.where(ids == layout.WHOLE_RUN, NONE, row_of_node[shared.nodes.find(ids)])
        lines.append(_Line(time_ns[order], row[order]))
    return lines


def _life(line: _Line, span: tuple[int, int] | None, own: OwnValues, shared: Shared) -> tuple[int, int]:
    """Without a trace, all that is known is that it lasted as long as the time that it measured."""
    if len(line.time_ns):
        return int(line.time_ns[0]), int(line.time_ns[-1])
    if span:
        return span
    is_timed = any(metric.unit == "nanoseconds" for metric in shared.metrics.rows[:1])
    return shared.start_ns, shared.start_ns + int(min(is_timed * own.total[own.metric == 0].sum(), LONGEST_RUN_NS))


def _samples(thread: int, line: _Line, shared: Shared) -> TracePiece:
    """An idle record at either end only says when the thread began or ended."""
    is_kept = line.row != NONE
    is_kept[1:-1] = True
    return TracePiece(thread, line.time_ns[is_kept], np.where(line.row == NONE, shared.no_activity, line.row)[is_kept])


def _renumbered(gpu: GpuWork, context_of_row: Ids) -> GpuWork:
    links, operations = gpu.trace()
    trace = GpuTrace(links, operations._replace(context=context_of_row[operations.context]))
    return replace(gpu, tallies=gpu.tallies._replace(context=context_of_row[gpu.tallies.context]), trace=lambda: trace)
