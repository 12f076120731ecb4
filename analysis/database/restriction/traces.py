"""The tables of traces, cut at the edges of the interval and without the rows from outside the region."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.restriction import spans
from hpcscope.analysis.database.restriction.parts import Reader, local
from hpcscope.analysis.database.restriction.sums import io_within
from hpcscope.analysis.database.scope import Scope
from hpcscope.analysis.database.trees import NONE, Ids, Mask, group_rows, sum_by
from hpcscope.runtime.openmp import Event
from hpcscope.runtime.traces import take

OPENERS = (Event.FORK, Event.BEGIN, Event.BARRIER_ENTER, Event.WAIT_ENTER, Event.TASK_BEGIN)


def _is_kept(rows: Any, scope: Scope) -> Mask:
    is_inside: Mask = scope.is_inside[rows.context]
    return is_inside & scope.interval.meets(rows.time_ns, rows.time_ns + rows.duration_ns)


def _clipped(rows: Any, scope: Scope) -> Any:
    rows = take(rows, _is_kept(rows, scope))
    start, end = scope.interval.clip(rows.time_ns), scope.interval.clip(rows.time_ns + rows.duration_ns)
    return rows._replace(time_ns=start, duration_ns=end - start)


class _Renumbering:
    """Of the references to one table, a process at a time and in order."""

    def __init__(self, reader: Reader, table: type) -> None:
        self._reader, self._table = reader, table
        self._rows = 0

    def of(self, process: int, is_kept: Mask) -> Callable[[Ids], Ids]:
        new_ids = np.append(np.where(is_kept, self._rows + np.cumsum(is_kept) - 1, NONE), NONE)
        first_id = self._reader.first_id(self._table, process)
        self._rows += int(is_kept.sum())
        return lambda ids: new_ids[local(ids, first_id)]


def calls(reader: Reader, scope: Scope) -> Iterator[schema.Calls]:
    everyone = np.arange(len(reader.database.profiles))
    return (_clipped(piece, scope) for piece in reader.database.pieces(schema.Calls, everyone))


def regions(reader: Reader, scope: Scope) -> Iterator[schema.Regions]:
    everyone = np.arange(len(reader.database.profiles))
    return (_clipped(piece, scope) for piece in reader.database.pieces(schema.Regions, everyone))


def io_calls(reader: Reader, scope: Scope) -> Iterator[schema.IoCalls]:
    for piece in reader.database.pieces(schema.IoCalls, np.arange(len(reader.database.profiles))):
        yield io_within(take(piece, _is_kept(piece, scope)), scope)


def operations(reader: Reader, scope: Scope) -> Iterator[schema.Operations]:
    new_calls = _Renumbering(reader, schema.Calls)
    for process in reader.processes():
        rows = _clipped(reader.of(schema.Operations, process), scope)
        yield rows._replace(call=new_calls.of(process, _is_kept(reader.of(schema.Calls, process), scope))(rows.call))


def dependencies(reader: Reader, scope: Scope) -> Iterator[schema.Dependencies]:
    new_calls, new_operations = _Renumbering(reader, schema.Calls), _Renumbering(reader, schema.Operations)
    for process in reader.processes():
        rows = reader.of(schema.Dependencies, process)
        call = new_calls.of(process, _is_kept(reader.of(schema.Calls, process), scope))(rows.call)
        operation = new_operations.of(process, _is_kept(reader.of(schema.Operations, process), scope))(rows.operation)
        # No operation would mean that there was nothing to wait for.
        is_kept = (call != NONE) & ((operation != NONE) | (rows.operation == NONE))
        yield take(rows._replace(call=call, operation=operation), is_kept)


def messages(reader: Reader, scope: Scope) -> Iterator[schema.Messages]:
    new_calls, new_messages = _Renumbering(reader, schema.Calls), _Renumbering(reader, schema.Messages)
    for process in reader.processes():
        traced, first_call = reader.of(schema.Calls, process), reader.first_id(schema.Calls, process)
        is_kept = _is_kept(traced, scope)
        new_call = new_calls.of(process, is_kept)
        new_message = new_messages.of(process, is_kept[reader.call_of_messages(process)])
        for piece in reader.messages(process):
            rows = take(piece, is_kept[piece.call - first_call])
            _, start, duration, _ = take(traced, rows.call - first_call)
            yield rows._replace(
                call=new_call(rows.call),
                opening=new_message(rows.opening),
                polls=scope.interval.part(rows.polls, start, start + duration),
                polling_ns=scope.interval.part(rows.polling_ns, start, start + duration),
            )


def samples(reader: Reader, scope: Scope) -> Iterator[schema.Trace]:
    database, interval = reader.database, scope.interval
    for profile, thread in enumerate(database.profiles):
        trace = reader.of_thread(schema.Trace, profile)
        is_inside = scope.is_inside[trace.context]
        if database.manifest.has_exact_trace:
            # The record that leaves the region must stay, or its last one would hold on.
            _, start, end = spans.held(thread, trace)
            is_kept = interval.meets(start, end) & (is_inside | np.append(False, is_inside)[:-1])
            trace = trace._replace(context=np.where(is_inside, trace.context, NONE))
        else:
            first = spans.first_records_of_waits(database, trace, reader.of_thread(schema.Values, profile))
            first = first[interval.meets(trace.time_ns[first], trace.time_ns[first + 1])]
            is_kept = interval.holds(trace.time_ns)
            is_kept[first] = is_kept[first + 1] = True
            is_kept &= is_inside
        yield take(trace._replace(time_ns=interval.clip(trace.time_ns)), is_kept)


def openmp_events(reader: Reader, scope: Scope) -> Iterator[schema.OpenmpEvents]:
    written = 0
    for process in reader.processes():
        threads = (_whole_pairs(reader.of_thread(schema.OpenmpEvents, one), scope) for one in reader.profiles[process])
        events = schema.OpenmpEvents._make(map(np.concatenate, zip(*threads, strict=True)))
        order = np.lexsort((events.time_ns, events.kind != Event.FORK, events.region))
        region = written + order[events.region[order].searchsorted(events.region)]
        written += len(region)
        yield events._replace(region=region)


def _whole_pairs(events: schema.OpenmpEvents, scope: Scope) -> schema.OpenmpEvents:
    """One thread's. The halves of pairs that reach past an edge are moved to it."""
    opens = np.isin(events.kind, OPENERS)
    after = np.cumsum(np.where(opens, 1, -1))
    before = after - np.where(opens, 1, -1)
    first, last = events.time_ns.searchsorted(scope.interval)
    is_kept = scope.interval.holds(events.time_ns)
    is_kept[:first] = opens[:first] & (after[:first] == np.minimum.accumulate(after[:first][::-1])[::-1])
    is_kept[last:] = ~opens[last:] & (before[last:] == np.minimum.accumulate(before[last:]))
    return take(events._replace(time_ns=scope.interval.clip(events.time_ns)), is_kept & scope.is_inside[events.context])


def heap_changes(reader: Reader, scope: Scope) -> Iterator[schema.HeapChanges]:
    """What is live at the start comes first, as negative `freed_bytes`, since it was not allocated here."""
    for profile, thread in enumerate(reader.database.profiles):
        rows = reader.of_thread(schema.HeapChanges, profile)
        if rows.time_ns.max(initial=reader.database.processes[thread.process].end_ns) < scope.interval.first:
            continue
        rows = take(rows, scope.is_inside[rows.context])
        earlier = take(rows, rows.time_ns < scope.interval.first)
        group, first = group_rows(earlier.context)
        freed = sum_by(group, earlier.freed_bytes - earlier.bytes, len(first)).astype(np.int64)
        live = np.broadcast_arrays(profile, scope.interval.first, earlier.context[first], 0, 0, freed)
        yield take(schema.HeapChanges._make(live), freed != 0)
        yield take(rows, scope.interval.holds(rows.time_ns))
