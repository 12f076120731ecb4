"""The values of one process in an interval. Each is its whole value, times the share that its trace puts there."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hpcscope.analysis.database.gpu.idle import DEFAULT_PERIOD_NS
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.nests import of_named_regions
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.restriction import spans
from hpcscope.analysis.database.restriction.parts import Reader, Split
from hpcscope.analysis.database.restriction.spans import Spans
from hpcscope.analysis.database.schema import (
    Bins,
    ContextKind,
    HeapChanges,
    IoSums,
    MetricRow,
    OpenmpEvents,
    Operations,
    Regions,
    Tallies,
    Trace,
    Values,
)
from hpcscope.analysis.database.scope import Scope
from hpcscope.analysis.database.trees import Amounts, Ids, Mask, group_rows, members, nearest
from hpcscope.runtime import io
from hpcscope.runtime.calls import CALLS_TIME
from hpcscope.runtime.events import CALLS
from hpcscope.runtime.gpu import metrics as gpu_metrics
from hpcscope.runtime.gpu import model as gpu
from hpcscope.runtime.gpu.model import GPU_IDLE, INSTRUCTION_SAMPLES
from hpcscope.runtime.memory import MEM_ALLOC, MEM_COUNT
from hpcscope.runtime.model import REALTIME, REALTIME_OFF_CPU, REALTIME_ON_CPU
from hpcscope.runtime.mpi import model as mpi
from hpcscope.runtime.mpi import reader as mpi_reader
from hpcscope.runtime.openmp import OMP_IDLE, OMP_TIME
from hpcscope.runtime.regions import REGION_COUNT, REGION_TIME
from hpcscope.runtime.traces import take

IMPORTED_VISITS = "CALLS"
HEAP_COLUMNS = {MEM_ALLOC: "bytes", MEM_COUNT: "calls"}
VISITED = ((REGION_TIME, REGION_COUNT), (CALLS_TIME, CALLS))  # the metrics that `Regions` traces

# The tables that metrics are derived from, each with those metrics and what gives their values.
_DERIVED: list[tuple[Any, list[str], Callable[[Any], Any]]] = [
    (Bins, [one.name for one in mpi_reader.METRICS], lambda rows: mpi_reader.bin_values(mpi.Bins(*rows), 0)),
    (Tallies, [one.name for one in gpu_metrics.METRICS], lambda rows: gpu_metrics.tally_values(gpu.Tallies(*rows), 0)),
    (IoSums, [one.name for one in io.METRICS], io.metric_values),
]
_PLACED = {REALTIME, REALTIME_ON_CPU, REALTIME_OFF_CPU, OMP_TIME, OMP_IDLE, GPU_IDLE, *VISITED[0], *VISITED[1]}
_PLACED |= {*HEAP_COLUMNS, *(name for _, names, _ in _DERIVED for name in names)}


def can_be_placed(database: Database, metric: MetricRow) -> bool:
    if database.manifest.has_exact_trace or metric.name in _PLACED:
        return True
    return metric.sampled and not metric.name.startswith(INSTRUCTION_SAMPLES)


class Placer:
    def __init__(self, whole: Reader, restricted: Reader, scope: Scope) -> None:
        """`restricted` gives the tables of sums."""
        self._reader, self._restricted, self._database = whole, restricted, whole.database
        self._interval = scope.interval
        self._is_inside = scope.is_inside
        self._ids = {metric.name: index for index, metric in enumerate(self._database.metrics)}
        self._masks: dict[tuple[str, ...], Mask] = {}
        self._is_sampled = np.array([metric.sampled for metric in self._database.metrics], bool)
        self._is_named_region = of_named_regions(self._database)
        periods = [one["period"] for one in self._database.manifest.run.events if one["name"] == REALTIME]
        self._period_ns = 1000 * periods[0] if periods else DEFAULT_PERIOD_NS
        # HPCToolkit traces only the function that a sample fell in.
        contexts, manifest = self._database.contexts, self._database.manifest
        self._as_traced = np.arange(len(contexts.parent))
        if manifest.imported_from and not manifest.has_exact_trace:
            self._as_traced = nearest(contexts.parent, contexts.kind == ContextKind.FUNCTION)
        self._as_traced = np.append(self._as_traced, -1)
        self.estimated = Counter[
            str
        ]()  # by metric, how much has no trace records and was spread over its thread's life

    def values(self, process: int) -> Values:
        idle = list(self._idle_times(process))
        parts = [self._of_thread(profile, idle) for profile in self._reader.profiles[process]]
        values = Values._make(map(np.concatenate, zip(*(part for part, _ in parts), strict=True)))
        if (rows := self._named(values, GPU_IDLE)).any():
            # Who gets the idle time is an estimate, but how much there is is not.
            exact = sum(int((self._interval.clip(one.end) - self._interval.clip(one.start)).sum()) for one in idle)
            weights = values.value[rows] if values.value[rows].any() else np.concatenate([own for _, own in parts])
            values.value[rows] = weights * (exact / (weights.sum() or 1))
        for table, names, derive in _DERIVED:
            if (rows := self._named(values, *names)).any():
                profile, context, number, total, calls = derive(self._restricted.of(table, process))
                metric = np.array([self._ids.get(name, -1) for name in names])[number]
                split = Split([column[rows] for column in values[:3]], (profile, context, metric))
                values.value[rows], values.samples[rows] = split.total(total), split.total(calls)
        return take(values, (values.value > 0) | (values.samples > 0))

    def _named(self, values: Values, *names: str) -> Mask:
        if names not in self._masks:
            self._masks[names] = np.array([name in names for name in self._ids], bool)
        return self._masks[names][values.metric]

    def _of_thread(self, profile: int, idle: list[Intervals]) -> tuple[Values, Amounts]:
        """Also gives its whole values of GPU idleness."""
        database, reader, thread = self._database, self._reader, self._database.profiles[profile]
        values, trace = reader.of_thread(Values, profile), reader.of_thread(Trace, profile)
        share = np.full(len(values.value), np.nan)

        def place(rows: Mask, found: Spans, weight: Ids | None = None, inside: Amounts | None = None) -> None:
            """Without weights, all count alike."""
            if rows.any():
                if inside is None:
                    inside = self._interval.share(found.start, found.end) * (1 if weight is None else weight)
                split = Split([self._as_traced[values.context[rows]]], [self._as_traced[found.context]])
                share[rows] = split.share(inside, weight, share[rows])

        if database.manifest.has_exact_trace:
            running = spans.held(thread, trace)
            samples, waits = take(running, np.arange(0)), running
            is_count = self._named(values, IMPORTED_VISITS)
            place(np.ones(len(share), bool), Spans(trace.context, trace.time_ns, trace.time_ns))
            place(~is_count, running, running.end - running.start)
            place(is_count, spans.entries(database, trace))
        else:
            samples, waits = spans.samples_and_waits(database, thread, trace, values)
            place(self._is_sampled[values.metric] | self._named(values, REALTIME_ON_CPU), samples)
            # Short waits are traced only once they add up to a period.
            place(self._named(values, REALTIME_OFF_CPU), waits, (waits.end - waits.start).clip(self._period_ns))
        if self._named(values, OMP_TIME).any():
            found = spans.in_openmp(thread, reader.of_thread(OpenmpEvents, profile))
            for name, own in zip((OMP_TIME, OMP_IDLE), found, strict=True):
                place(self._named(values, name), own, own.end - own.start)
        for time, count in VISITED:
            if self._named(values, time).any():
                visits = reader.of_thread(Regions, profile)
                visits = take(visits, self._is_named_region[visits.context] == (time == REGION_TIME))
                own = spans.innermost(Spans(visits.context, visits.time_ns, visits.time_ns + visits.duration_ns))
                place(self._named(values, time), own, own.end - own.start)
                place(self._named(values, count), Spans(visits.context, visits.time_ns, visits.time_ns))
        for name, column in HEAP_COLUMNS.items():
            if (rows := self._named(values, name)).any():
                heap = reader.of_thread(HeapChanges, profile)
                place(rows, Spans(heap.context, heap.time_ns, heap.time_ns), getattr(heap, column))
        if (is_idle := self._named(values, GPU_IDLE)).any():
            both = Spans._make(map(np.append, samples, waits))
            place(is_idle, both, *self._while_idle(both, idle))

        is_untraced = np.isnan(share)
        share[is_untraced] = reader.share_of_life(self._interval, np.array([profile]))
        value = values.value * share
        self._note_estimates(values, value, is_untraced)
        counts = (values.samples * share).round().astype(np.int64)
        if REALTIME_OFF_CPU in self._ids:
            self._join_wall_time(values._replace(value=value, samples=counts), samples, waits)
        is_whole_number = self._named(values, IMPORTED_VISITS, REGION_COUNT, *HEAP_COLUMNS)
        value[is_whole_number] = value[is_whole_number].round()
        return values._replace(value=value, samples=counts), values.value[is_idle]

    def _join_wall_time(self, values: Values, samples: Spans, waits: Spans) -> None:
        """Makes it the sum of its parts again."""
        rows, parts = self._named(values, REALTIME), self._named(values, REALTIME_ON_CPU, REALTIME_OFF_CPU)
        values.value[rows] = Split([values.context[rows]], [values.context[parts]]).total(values.value[parts])
        context, start = np.append(samples.context, waits.context), np.append(samples.start, waits.start)
        values.samples[rows] = Split([values.context[rows]], [context]).total(self._interval.holds(start))

    def _note_estimates(self, values: Values, value: Amounts, is_untraced: Mask) -> None:
        derived = (name for _, names, _ in _DERIVED for name in names)
        rows = is_untraced & self._is_inside[values.context] & ~self._named(values, GPU_IDLE, *derived)
        if REALTIME_OFF_CPU in self._ids:
            rows &= ~self._named(values, REALTIME)
        for metric, amount in enumerate(np.bincount(values.metric[rows], value[rows]).tolist()):
            name = self._database.metrics[metric].name
            self.estimated[REALTIME if name in (REALTIME_ON_CPU, REALTIME_OFF_CPU) else name] += amount

    def _idle_times(self, process: int) -> Iterator[Intervals]:
        """For each of its GPUs."""
        if GPU_IDLE not in self._ids:
            return
        operations = self._reader.of(Operations, process)
        device = self._reader.device_of_stream[operations.stream]
        for rows in members(group_rows(device)):
            start, watched = operations.time_ns[rows], self._database.devices[device[rows[0]]]
            yield Intervals.covered(start, start + operations.duration_ns[rows]).gaps(watched.start_ns, watched.end_ns)

    def _while_idle(self, found: Spans, idle: list[Intervals]) -> tuple[Ids, Amounts]:
        """How much idle time each span saw, and how much of that in the interval."""
        whole, inside = np.zeros(len(found.start), np.int64), np.zeros(len(found.start))
        start, end = self._interval.clip(found.start), self._interval.clip(found.end)
        for gaps in idle:
            sampled = self._period_ns * ((found.start == found.end) & gaps.holds(found.start))
            whole += sampled + gaps.length_before(found.end) - gaps.length_before(found.start)
            inside += sampled * self._interval.holds(found.start) + gaps.length_before(end) - gaps.length_before(start)
        return whole, inside
