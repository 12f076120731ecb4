"""When a thread was at each context, as its samples and its OpenMP events show."""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import OpenmpEvents, ProfileRow, Trace, Values
from hpcscope.analysis.database.scope import FOREVER_NS
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, latest
from hpcscope.runtime.model import OFF_CPU, REALTIME, REALTIME_OFF_CPU
from hpcscope.runtime.openmp import Event

OPENS_IDLENESS = (Event.BARRIER_ENTER, Event.WAIT_ENTER, Event.TASK_END)


class Spans(NamedTuple):
    """A sample has no length."""

    context: Ids
    start: Ids
    end: Ids


def of_metric(database: Database, values: Values, name: str) -> Mask:
    return np.array([metric.name == name for metric in database.metrics], bool)[values.metric]


def first_records_of_waits(database: Database, trace: Trace, values: Values) -> Ids:
    """Of one thread. A wait is two records but one sample, so each context's counts say how many it has.

    Where a thread also spins, they are taken to be the longest steps between its records.
    """
    context = trace.context
    waited = values.context[of_metric(database, values, REALTIME_OFF_CPU) & (values.value > 0)]
    is_clock = of_metric(database, values, REALTIME) & np.isin(values.context, waited)
    known, samples = values.context[is_clock], values.samples[is_clock]
    rows = np.flatnonzero(np.isin(context, known))
    waits = np.bincount(known.searchsorted(context[rows]), minlength=len(known)) - samples
    rows = rows[:-1][(np.diff(rows) == 1) & (np.diff(context[rows]) == 0)]
    rows = rows[np.lexsort((trace.time_ns[rows] - trace.time_ns[rows + 1], context[rows]))]
    place = np.arange(len(rows)) - context[rows].searchsorted(context[rows])
    return np.sort(rows[place < waits[known.searchsorted(context[rows])]])


def samples_and_waits(database: Database, thread: ProfileRow, trace: Trace, values: Values) -> tuple[Spans, Spans]:
    _, time_ns, context = trace
    first = first_records_of_waits(database, trace, values)
    is_sample = np.ones(len(context), bool)
    is_sample[first] = is_sample[first + 1] = False
    waits = Spans(context[first], time_ns[first], time_ns[first + 1])
    if not thread.ended:
        # A wait is traced when it ends.
        since_ns = max(thread.call_start_ns, int(time_ns.max(initial=thread.start_ns)))
        places = [thread.call_context] if thread.call_context != NONE else _outside_calls(database, values)
        waits = Spans._make(map(np.append, waits, np.broadcast_arrays(np.array(places, int), since_ns, thread.end_ns)))
    return Spans(context[is_sample], time_ns[is_sample], time_ns[is_sample]), waits


def _outside_calls(database: Database, values: Values) -> list[int]:
    waited = values.context[of_metric(database, values, REALTIME_OFF_CPU)].tolist()
    return [one for one in waited if database.functions[database.contexts.function[one]].name == OFF_CPU][:1]


def held(thread: ProfileRow, trace: Trace) -> Spans:
    """Each record of an imported trace holds until the next."""
    return Spans(trace.context, trace.time_ns, np.append(trace.time_ns, thread.end_ns)[1:])


def entries(database: Database, trace: Trace) -> Spans:
    """The records of an imported trace that do not return from a callee."""
    context, before = trace.context, np.append(NONE, trace.context)[:-1]
    is_entry = ~((context < before) & (before < database.contexts.end[context]))
    return Spans(context[is_entry], trace.time_ns[is_entry], trace.time_ns[is_entry])


def in_openmp(thread: ProfileRow, events: OpenmpEvents) -> tuple[Spans, Spans]:
    """One thread's time in its innermost region, and the part of that in which it was idle."""
    start, end = events.time_ns, np.append(events.time_ns, thread.end_ns)[1:]
    opens = np.isin(events.kind, (Event.FORK, Event.BEGIN))
    depth = np.cumsum(opens.astype(np.int64) - np.isin(events.kind, (Event.JOIN, Event.END)))
    rows = np.flatnonzero(opens)
    region = follow(events.context[rows], latest(depth[rows], rows, depth, np.arange(len(depth))))
    is_idle = np.isin(events.kind, OPENS_IDLENESS)
    return Spans(region, start, end), Spans(events.context[is_idle], start[is_idle], end[is_idle])


def innermost(visits: Spans) -> Spans:
    """Gives each moment to the latest of the visits that are open, which are sorted by start and need not nest."""
    end = np.append(visits.end, FOREVER_NS)
    outer = np.arange(len(visits.end)) - 1  # the last visit before each that outlasts it
    rows = np.arange(len(outer))
    while len(rows := rows[end[outer[rows]] <= end[rows]]):
        outer[rows] = outer[outer[rows]]
    edge = np.sort(np.append(visits.start, visits.end))
    visit = visits.start.searchsorted(edge[:-1], "right") - 1
    rows = np.arange(len(visit))
    while len(rows := rows[end[visit[rows]] <= edge[rows]]):
        # In leaps that double, since recursion may be deep.
        far, leap = rows, np.append(outer, NONE)
        while len(far := far[end[leap[visit[far]]] <= edge[far]]):
            visit[far], leap = leap[visit[far]], leap[leap]
        visit[rows] = outer[visit[rows]]
    return Spans(follow(visits.context, visit), edge[:-1], edge[1:])
