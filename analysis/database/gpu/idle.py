"""Charges the time in which a process kept a GPU idle to the call paths that its threads were in meanwhile.

The idle time itself is exact. Who gets it is estimated from the samples that fell into it, which works for gaps far
shorter than the sampling period too: laid end to end, the gaps are sampled like any other stretch of time.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, group_rows, members, sum_by
from hpcscope.runtime.gpu.model import GPU_IDLE, GpuTrace
from hpcscope.runtime.model import REALTIME_OFF_CPU, UNSAMPLED, Contexts, Label, Metric, Process, Values

IDLE = Metric(GPU_IDLE, "nanoseconds", "time in which a GPU had no work from this process", False)

# The idle time is cut into cells of this many periods, and each is shared among its own samples.
PERIODS_IN_A_CELL = 16
# A cell with less than this share of a running thread's samples had no thread running for much of it.
LEAST_COVERAGE = 0.4
DEFAULT_PERIOD_NS = 5_000_000
MOST_POINTS_IN_WAITS = 10_000_000


class _Samples(NamedTuple):
    thread: Ids
    time_ns: Ids
    context: Ids


def watched_span(process: Process, trace: GpuTrace, *, is_whole_run: bool) -> tuple[int, int]:
    """The time for which it is known what the process had on its GPUs. Empty if the trace is missing or incomplete."""
    operations = trace.operations
    if not len(operations.start_ns) or any(thread.dropped_trace_records for thread in process.threads):
        return 0, 0
    first = int((operations.start_ns - operations.latency_ns).min())
    last = int((operations.start_ns + operations.duration_ns).max())
    if not is_whole_run or process.was_paused:
        return first, last
    return min(first, process.start_ns), max(last, process.end_ns) if process.ending.by_itself else last


def with_idle_time(process: Process, trace: GpuTrace, span: tuple[int, int]) -> Process:
    if span[0] >= span[1]:
        return process
    samples, period_ns = _samples(process, np.unique(trace.operations.thread))
    unsampled = len(process.contexts.parent)
    operations = trace.operations
    pieces = []
    for rows in members(group_rows(operations.device)):
        start = operations.start_ns[rows]
        idle = Intervals.covered(start, start + operations.duration_ns[rows]).gaps(*span)
        inside = np.flatnonzero(idle.holds(samples.time_ns))
        amounts = _weights(idle.length_before(samples.time_ns[inside]), idle.length, period_ns)
        rest = max(idle.length - amounts.sum(), 0)
        thread = np.append(samples.thread[inside], operations.thread[rows[0]])
        context = np.append(samples.context[inside], unsampled)
        group, first = group_rows(thread, context)
        totals = sum_by(group, np.append(amounts, rest), len(first)).round()
        metric, counts = np.full(len(first), len(process.metrics)), np.zeros(len(first), np.uint64)
        pieces.append(Values(thread[first], context[first], metric, totals, counts))

    parent, origin, address = process.contexts
    return replace(
        process,
        origins=[*process.origins, Label(UNSAMPLED)],
        metrics=[*process.metrics, IDLE],
        contexts=Contexts(
            np.append(parent, NONE), np.append(origin, len(process.origins)), np.append(address, np.uint64(0))
        ),
        values=Values.joined([process.values, *pieces]),
    )


def _weights(position_ns: Ids, idle_ns: int, period_ns: int) -> Amounts:
    cells = max(1, idle_ns // (PERIODS_IN_A_CELL * period_ns))
    cell_ns = max(idle_ns, 1) / cells
    _, cell, counts = np.unique((position_ns // cell_ns).clip(max=cells - 1), return_inverse=True, return_counts=True)
    is_covered = counts * period_ns >= LEAST_COVERAGE * cell_ns
    weights: Amounts = np.where(is_covered, cell_ns / counts, period_ns)[cell]
    return weights


def _samples(process: Process, launchers: Ids) -> tuple[_Samples, int]:
    """With REALTIME, a thread that launches work also counts while it waits. Other threads' waits keep no GPU idle."""
    pieces = [_Samples(np.full(len(one.time_ns), one.thread), one.time_ns, one.context) for one in process.trace()]
    nothing = _Samples._make(np.empty((3, 0), np.int64))
    thread, time_ns, context = (np.concatenate(column) for column in zip(nothing, *pieces, strict=True))
    is_off_cpu = np.array([metric.name == REALTIME_OFF_CPU for metric in process.metrics], bool)[process.values.metric]
    is_wait = np.isin(context, process.values.context[is_off_cpu & (process.values.total > 0)])

    step_ns = np.diff(time_ns)
    between_samples = (thread[1:] == thread[:-1]) & ~is_wait[1:] & ~is_wait[:-1] & (step_ns > 0)
    period_ns = int(np.median(step_ns[between_samples])) if between_samples.sum() > 10 else DEFAULT_PERIOD_NS

    # A wait is in the trace as its start and its end. It becomes the samples that a running thread would have had.
    waits = np.flatnonzero(is_wait[:-1] & (context[1:] == context[:-1]) & np.isin(thread[1:], launchers))
    spacing_ns = max(period_ns, int(step_ns[waits].sum()) // MOST_POINTS_IN_WAITS)
    points = np.maximum(step_ns[waits] // spacing_ns, 0)
    wait = np.repeat(waits, points)
    place = np.arange(len(wait)) - np.repeat(np.cumsum(points) - points, points)
    rows = np.append(np.flatnonzero(~is_wait), wait)
    times = np.append(time_ns[~is_wait], time_ns[wait] + place * spacing_ns + spacing_ns // 2)
    return _Samples(thread[rows], times, context[rows]), period_ns
