"""Reads a row's records when it is first drawn, and keeps as many rows as a fixed amount of memory holds."""

import random
import threading
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.nests import of_named_regions
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.restriction import spans as restriction_spans
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.diagnosis.causes.keys import Column, run_starts
from hpcscope.analysis.diagnosis.causes.openmp import BOUNDS_OF_REGIONS, CLOSES_IDLENESS, OPENS_IDLENESS
from hpcscope.analysis.diagnosis.causes.places import Places
from hpcscope.analysis.diagnosis.causes.records import SHORTEST_PERIOD_NS, Spans, joined
from hpcscope.analysis.diagnosis.events import clock_period_ns
from hpcscope.runtime.calls import CALLS_TIME
from hpcscope.runtime.model import REALTIME
from hpcscope.runtime.mpi.model import Message
from hpcscope.runtime.openmp import Event
from hpcscope.runtime.traces import take
from hpcscope.viewer.views.trace.rows import Rows
from hpcscope.viewer.views.trace.tracks import FOREVER, Sampled, Steps, with_ends

MOST_BYTES_KEPT = 600 * 10**6


class _Calls(NamedTuple):
    profile: Ids
    id: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids


class _Messages(NamedTuple):
    profile: Ids
    call: Ids
    kind: Ids


class _Events(NamedTuple):
    profile: Ids
    time_ns: Ids
    kind: Ids
    context: Ids


class _IoCalls(NamedTuple):
    profile: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids
    total_ns: Ids


class _Operations(NamedTuple):
    stream: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids


class Loader:
    def __init__(self, database: Database, rows: Rows, places: Places) -> None:
        self._database, self._rows, self._places = database, rows, places
        self.samples = database.lookup(schema.Trace, schema.Trace)
        self._calls = database.lookup(schema.Calls, _Calls)
        self._messages = database.lookup(schema.Messages, _Messages)
        self._events = database.lookup(schema.OpenmpEvents, _Events)
        self._operations = database.lookup(schema.Operations, _Operations)
        self._io_calls = database.lookup(schema.IoCalls, _IoCalls)
        self._visits = database.lookup(schema.Regions, schema.Regions)
        self._is_named_region = of_named_regions(database)
        self.has_visits = len(self._visits) > 0 and any(metric.name == CALLS_TIME for metric in database.metrics)
        self.exact_records = len(self._calls) + len(self._events) + len(self._operations)
        self.exact_records += len(self._visits) * self.has_visits
        self.has_links = len(self._messages) + len(self._operations) > 0

        self.period_ns = clock_period_ns(database.manifest.run) or SHORTEST_PERIOD_NS
        self.has_waits = any(metric.name == REALTIME for metric in database.metrics)
        self._callers = np.append(places.callers(np.arange(len(places))), NONE)
        self._narrow = np.int16 if len(places) < 2**15 else np.int32
        self._kept: dict[int, Steps | Sampled] = {}
        self._size = 0
        self._lock = threading.Lock()

    def track(self, row: int) -> Steps | Sampled:
        if (track := self._kept.get(row)) is not None:
            return track
        with self._lock:
            if row not in self._kept:
                track = self._load(int(self._rows.source[row]))
                self._size += track.size
                # Pictures go through the rows in order, so the oldest is the very one that is wanted next.
                while self._size > MOST_BYTES_KEPT and self._kept:
                    self._size -= self._kept.pop(random.choice(list(self._kept))).size
                self._kept[row] = track
            return self._kept[row]

    def read_ahead(self) -> None:
        """Until memory is nearly full."""
        for row in np.flatnonzero(~self._rows.is_helper).tolist():
            if self._size + self.track(row).size > 0.95 * MOST_BYTES_KEPT:
                break

    def _load(self, source: int) -> Steps | Sampled:
        origin, profiles = self._rows.start_ns, self._database.profiles
        if source >= len(profiles):
            _, begin, duration, context = self._operations.rows(source - len(profiles))
            return self._steps(Spans(begin - origin, begin + duration - origin, context), -FOREVER, FOREVER)

        _, time, context = self.samples.rows(source)
        time = with_ends(time)
        time[1:-1] -= origin
        context = np.concatenate([[NONE], context, [NONE]], dtype=self._narrow, casting="unsafe")
        start = profiles[source].start_ns - origin
        end = max(start, profiles[source].end_ns - origin)
        if self._database.manifest.has_exact_trace:
            return Steps(with_ends(np.append(time[1:-1].clip(max=end), end)), context)

        spans = self._exact_spans(source)
        steps = self._steps(Spans(spans.begin - origin, spans.end - origin, spans.context), start, end)
        self._guess_gaps(steps, time, context)
        return Sampled(steps, time, context, max(self.period_ns, SHORTEST_PERIOD_NS), self.has_waits)

    def _exact_spans(self, profile: int) -> Spans:
        """One without length only parts two gaps."""
        calls, messages, thread = (
            self._calls.rows(profile),
            self._messages.rows(profile),
            self._database.profiles[profile],
        )
        # A run of polls has the program's own code in it.
        calls = take(calls, ~np.isin(calls.id, messages.call[messages.kind == Message.POLLS]))
        parts = [Spans(calls.time_ns, calls.time_ns + calls.duration_ns, calls.context)]
        io = self._io_calls.rows(profile)
        # So has a run of I/O calls, which shows only if they take most of it.
        if len((io := take(io, 2 * io.total_ns >= io.duration_ns)).time_ns):
            parts.append(Spans(io.time_ns, io.time_ns + io.duration_ns, io.context))
        if thread.call_context != NONE:
            parts.append(Spans._make(np.array([[thread.call_start_ns], [thread.end_ns], [thread.call_context]])))
        _, time, kind, context = self._events.rows(profile)
        if len(time):
            idle = np.flatnonzero(np.isin(kind[:-1], OPENS_IDLENESS) & np.isin(kind[1:], CLOSES_IDLENESS))
            bounds = np.isin(kind, BOUNDS_OF_REGIONS)
            parts.append(Spans(time[idle], time[idle + 1], context[idle]))
            parts.append(Spans(time[bounds], time[bounds], np.where(kind == Event.END, NONE, context)[bounds]))
        if self.has_visits:
            parts = self._within_visits(profile, joined(Spans, parts))
        if len(parts) == 1:
            return parts[0]
        spans = joined(Spans, parts)
        return take(spans, np.lexsort((spans.end > spans.begin, spans.begin)))

    def _within_visits(self, profile: int, others: Spans) -> list[Spans]:
        """Gives the time that the other spans leave to the innermost instrumented function."""
        visits = self._visits.rows(profile)
        _, begin, duration, context = take(visits, ~self._is_named_region[visits.context])
        nested = joined(Spans, [Spans(begin, begin + duration, context), others])
        nested = take(nested, np.lexsort((-nested.end, nested.begin)))
        own = restriction_spans.innermost(restriction_spans.Spans(nested.context, nested.begin, nested.end))
        own = take(own, (own.context != NONE) & (own.end > own.start))
        return [Spans(own.start, own.end, own.context), take(others, others.end == others.begin)]

    def _steps(self, spans: Spans, start: int, end: int) -> Steps:
        """With a gap on each side of every span. Where spans overlap, the one that began first wins."""
        edge = np.concatenate([[start], np.column_stack([spans.begin, spans.end]).ravel(), [end]])
        value = np.full(len(edge) + 1, NONE, self._narrow)
        value[2:-1:2] = spans.context
        return Steps(with_ends(np.maximum.accumulate(edge).clip(start, end)), value)

    def _guess_gaps(self, steps: Steps, time: Ids, context: Column) -> None:
        """Most gaps may be too short for a sample. Each borrows one from the last gap between the same two calls that
        has any, or else from the next. Failing that, it is in the code that makes both calls."""
        before, after = steps.value[:-1:2].astype(np.int64), steps.value[2::2].astype(np.int64)
        order = np.argsort(before * (len(self._places) + 1) + after, kind="stable")
        starts = run_starts(before[order], after[order])
        bounds = time.searchsorted(steps.edge[1:-1])
        first, count = bounds[::2][order], (bounds[1::2] - bounds[::2])[order]

        gaps, kind = np.arange(len(order)), np.cumsum(starts) - 1
        last = np.maximum.accumulate(np.where(count > 0, gaps, 0))
        following = np.minimum.accumulate(np.where(count > 0, gaps, gaps[-1])[::-1])[::-1]
        lender = np.where((kind[last] == kind) & (count[last] > 0), last, following)
        can_borrow = (kind[lender] == kind) & (count[lender] > 0)

        # Step 2 * gap is the span before a gap. The bound of a region is code itself, and no call.
        sides = [2 * order[starts] + side for side in (0, 2)]
        is_call = [steps.edge[step + 1] > steps.edge[step] for step in sides]
        around = [
            np.where(calls, self._callers[steps.value[step]], steps.value[step])
            for step, calls in zip(sides, is_call, strict=True)
        ]
        shared = self._places.common_ancestor(*around)[kind]
        steps.value[2 * order + 1] = np.where(can_borrow, context[first[lender] + count[lender] // 2], shared)
