"""The trace tables of a database, held compactly and with their times as positions."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.parquet import Table
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import NONE, Ids, Mask, sum_by
from hpcscope.analysis.diagnosis.causes.keys import Column
from hpcscope.analysis.diagnosis.causes.lanes import Lanes
from hpcscope.analysis.diagnosis.events import clock_period_ns

# Beside processes that use MPI, OpenMP or a GPU, one with less of the samples is a script or a daemon.
LEAST_SHARE_OF_SAMPLES = 0.05
SHORTEST_PERIOD_NS = 5_000_000

Stored = TypeVar("Stored", bound=NamedTuple)


class Spans(NamedTuple):
    begin: Ids
    end: Ids
    context: Column


class Points(NamedTuple):
    position: Ids
    context: Column


def joined(table: type[Table], pieces: Iterable[Iterable[Column]]) -> Table:
    """One column at a time, letting go of its pieces."""
    columns = [list(column) for column in zip(*pieces, strict=True)] or [[np.empty(0, np.int64)] for _ in table._fields]
    return table._make(np.concatenate(columns.pop(0)) for _ in table._fields)


def unfinished_calls(database: Database, lanes: Lanes) -> Spans:
    """Those that a killed or running thread is in."""
    rows = [(lane, one.call_start_ns, one.call_context) for lane, one in enumerate(database.profiles, 1)]
    lane, start_ns, context = np.array([row for row in rows if row[2] != NONE], np.int64).reshape(-1, 3).T
    return Spans(lanes.position(lane, start_ns), lanes.end[lane], context)


def _narrowed(column: Column) -> Column:
    most = max(int(column.max(initial=0)), -int(column.min(initial=0)))
    return column.astype(np.int8 if most < 2**6 else np.int32 if most < 2**30 else np.int64)


class Records:
    def __init__(self, database: Database) -> None:
        """Always of the whole run, since messages and collectives are matched by their order."""
        self.database = database = database.whole
        self._everyone = np.arange(len(database.profiles))
        self.operations = self.whole(schema.Operations)
        self.openmp_events = self.whole(schema.OpenmpEvents)
        self.lanes = lanes = Lanes(database, self.operations, self._counted_profiles())

        def call(piece: schema.Calls) -> Spans:
            begin = lanes.position(piece.profile + 1, piece.time_ns)
            end = lanes.position(piece.profile + 1, piece.time_ns + piece.duration_ns)
            return Spans(begin, np.maximum(begin, end), piece.context.astype(np.int32))

        def sample(piece: schema.Trace) -> Points:
            return Points(lanes.position(piece.profile + 1, piece.time_ns), piece.context.astype(np.int32))

        self.calls = self._read(schema.Calls, Spans, call)
        self.samples = self._read(schema.Trace, Points, sample)

    def whole(self, table: type[Table]) -> Table:
        return self._read(table, table, lambda piece: piece)

    def compact(self, table: type[Table]) -> Table:
        """Its columns may have narrow types, so they suit comparing and indexing but not arithmetic."""
        return self._read(table, table, lambda piece: map(_narrowed, piece))

    @cached_property
    def is_nested(self) -> Mask:
        """The calls that are part of another one, as when MPI copies from a GPU."""
        return np.append(False, self.calls.begin[1:] < np.maximum.accumulate(self.calls.end)[:-1])[
            : len(self.calls.end)
        ]

    @cached_property
    def period_ns(self) -> int:
        """How often a running thread is sampled, at least."""
        return max(SHORTEST_PERIOD_NS, clock_period_ns(self.database.manifest.run))

    def are_named(self, context: Column, test: Callable[[str], object]) -> Mask:
        """Whether the name of each context's function passes a test."""
        passes = np.array([bool(test(row.name)) for row in self.database.functions], bool)
        return np.asarray(np.append(passes[self.database.contexts.function], False)[context])

    def _read(self, stored: type[Stored], table: type[Table], convert: Callable[[Stored], Iterable[Column]]) -> Table:
        rows = joined(table, map(convert, self.database.pieces(stored, self._everyone)))
        pa.default_memory_pool().release_unused()  # Arrow would keep what it decoded in, and numpy cannot use that
        return rows

    def _counted_profiles(self) -> Mask:
        database = self.database
        process = np.array([profile.process for profile in database.profiles], np.int64)
        is_active = np.zeros(len(database.processes), bool)
        is_active[process[self.openmp_events.profile]] = True
        is_active[process[self.operations.profile[self.operations.profile != NONE]]] = True
        for table in (schema.Bins, schema.Tallies):
            for piece in database.pieces(table, self._everyone):
                is_active[process[piece[0]]] = True
        if not is_active.any():
            return np.ones(len(process), bool)
        samples = sum_by(process, np.array([one.trace_records for one in database.profiles]), len(is_active))
        return np.asarray((is_active | (samples > LEAST_SHARE_OF_SAMPLES * samples.sum()))[process])
