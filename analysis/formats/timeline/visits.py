"""What a measured trace knows exactly: when a thread was in a call, in a named region, or waiting."""

import enum
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.formats.timeline.cursor import Cursor, portions
from hpcscope.runtime.mpi.model import Message
from hpcscope.runtime.traces import take


class Kind(enum.IntEnum):
    """Of two visits that begin at once, the lesser kind is the outer."""

    REGION = 0  # samples say what happens inside
    CALL = 1
    WAIT = 2  # it has no frame of its own


class Visits(NamedTuple):
    time_ns: Ids
    end_ns: Ids
    context: Ids
    kind: Ids
    call: Ids

    @classmethod
    def of(cls, kind: Kind, time_ns: Ids, end_ns: Ids, context: Any, call: Any = NONE) -> "Visits":
        return cls._make(np.broadcast_arrays(time_ns, np.maximum(time_ns, end_ns), context, int(kind), call))


class NumberedCalls(NamedTuple):
    profile: Ids
    id: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids


class _Polls(NamedTuple):
    profile: Ids
    call: Ids
    kind: Ids
    polling_ns: Ids


class _IoCalls(NamedTuple):
    profile: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids
    total_ns: Ids


class VisitTables:
    def __init__(self, database: Database) -> None:
        self._profiles = database.profiles
        self._regions = database.lookup(schema.Regions, schema.Regions)
        self._calls = database.lookup(schema.Calls, NumberedCalls)
        self._polls = database.lookup(schema.Messages, _Polls)
        self._io = database.lookup(schema.IoCalls, _IoCalls)

    def cursors(self, profile: int) -> list[Cursor[Visits]]:
        sources = self._named_regions, self._traced_calls, self._io_calls, self._unfinished_call
        return [Cursor(Visits, source(profile)) for source in sources]

    def _named_regions(self, profile: int) -> Iterator[Visits]:
        for _, time, duration, context in portions(self._regions.pieces(profile)):
            yield Visits.of(Kind.REGION, time, time + duration, context)

    def _traced_calls(self, profile: int) -> Iterator[Visits]:
        """A run of failed polls has the program's own code in it, so it lasts only as long as the polls took."""
        runs = Cursor(_Polls, (take(one, one.kind == Message.POLLS) for one in self._polls.pieces(profile)), "call")
        for _, call, time, duration, context in portions(self._calls.pieces(profile)):
            polls, end = runs.until(int(call[-1]) + 1), time + duration
            rows = polls.call - call[0]
            end[rows] = time[rows] + np.minimum(polls.polling_ns, duration[rows])
            yield Visits.of(Kind.CALL, time, end, context, call)

    def _io_calls(self, profile: int) -> Iterator[Visits]:
        """So has a run of I/O calls. Those may overlap, so one is left to the samples unless the calls take most."""
        for piece in portions(self._io.pieces(profile)):
            _, time, duration, context, _ = take(piece, 2 * piece.total_ns >= piece.duration_ns)
            yield Visits.of(Kind.CALL, time, time + duration, context)

    def _unfinished_call(self, profile: int) -> Iterator[Visits]:
        if (thread := self._profiles[profile]).call_context != NONE:
            yield Visits.of(Kind.CALL, np.array([thread.call_start_ns]), np.array([thread.end_ns]), thread.call_context)
