"""Reads a database one process at a time, and says which part of a sum its trace puts in an interval."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.parquet import Lookup, Table
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.scope import Interval
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, group_rows, sum_by


class _ProfileIds(NamedTuple):
    profile: Ids
    id: Ids


class _StreamIds(NamedTuple):
    stream: Ids
    id: Ids


class _MessageCalls(NamedTuple):
    profile: Ids
    call: Ids


class _OperationsByStream(NamedTuple):
    stream: Ids
    profile: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids
    kind: Ids
    bytes: Ids
    call: Ids


class Reader:
    """For one pass over the processes. A process's rows are consecutive in every table."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._lookup = cache(database.lookup)
        self._pieces_of_messages = database.pieces(schema.Messages, np.arange(len(database.profiles)))
        self._unread: schema.Messages | None = None
        self.profiles: list[list[int]] = [[] for _ in database.processes]
        self.streams: list[list[int]] = [[] for _ in database.processes]
        for index, profile in enumerate(database.profiles):
            self.profiles[profile.process].append(index)
        for index, stream in enumerate(database.streams):
            self.streams[database.devices[stream.device].process].append(index)
        self.device_of_stream = np.array([stream.device for stream in database.streams], np.int64)
        self._lives = np.array([(one.start_ns, one.end_ns) for one in database.profiles], np.int64).reshape(-1, 2).T

    def processes(self) -> Iterator[int]:
        return (process for process, own in enumerate(self.profiles) if own)

    def of_thread(self, table: type[Table], profile: int) -> Table:
        lookup: Lookup[Any] = self._lookup(table, table)
        return table._make(lookup.rows(profile))

    def of(self, table: type[Table], process: int) -> Table:
        if table is not schema.Operations:
            return table._make(self._rows(table, table, self.profiles[process]))
        stream, profile, *rest = self._rows(table, _OperationsByStream, self.streams[process])
        return table._make([profile, stream, *rest])

    def messages(self, process: int) -> Iterator[schema.Messages]:
        """Piece by piece, since theirs is the widest table. Processes must come in order."""
        first, last = self.profiles[process][0], self.profiles[process][-1]
        while piece := self._unread or next(self._pieces_of_messages, None):
            start, stop = piece.profile.searchsorted([first, last + 1])
            self._unread = piece if stop < len(piece.profile) else None
            yield schema.Messages._make(column[start:stop] for column in piece)
            if self._unread:
                return

    def call_of_messages(self, process: int) -> Ids:
        """Counted from the process's first call."""
        _, call = self._rows(schema.Messages, _MessageCalls, self.profiles[process])
        return call - self.first_id(schema.Calls, process)

    def first_id(self, table: type, process: int) -> int:
        """Of a process's rows, in a table that others refer to."""
        by_stream = table is schema.Operations
        lookup: Lookup[Any] = self._lookup(table, _StreamIds if by_stream else _ProfileIds)
        ids = (lookup.rows(key).id for key in (self.streams if by_stream else self.profiles)[process])
        return next((int(own[0]) for own in ids if len(own)), 0)

    def share_of_life(self, interval: Interval, profile: Ids) -> Amounts:
        return interval.share(*self._lives[:, profile])

    def _rows(self, table: type, columns: type[NamedTuple], keys: Sequence[int]) -> list[Ids]:
        lookup: Lookup[Any] = self._lookup(table, columns)
        pieces = [lookup.rows(key) for key in keys or [NONE]]
        return list(pieces[0]) if len(pieces) == 1 else list(map(np.concatenate, zip(*pieces, strict=True)))


def local(ids: Ids, first_id: int) -> Ids:
    return np.where(ids == NONE, NONE, ids - first_id)


class Split:
    """Matches some sums with the trace records that they are made of, by their keys."""

    def __init__(self, keys: Sequence[Ids], traced_keys: Sequence[Ids]) -> None:
        group, first = group_rows(*map(np.append, keys, traced_keys))
        self.of_sum, self.of_record, self.groups = group[: len(keys[0])], group[len(keys[0]) :], len(first)

    def total(self, amounts: Amounts | Ids | Mask) -> Amounts:
        """For each sum, over its records."""
        return sum_by(self.of_record, amounts, self.groups)[self.of_sum]

    def share(self, inside: Amounts | Ids | Mask, whole: Amounts | Ids | None, otherwise: Amounts | float) -> Amounts:
        """Given each record's amount, or None if all count alike, and how much of that is inside."""
        total = self.total(np.ones(len(inside)) if whole is None else whole)
        return np.where(total > 0, self.total(inside) / np.where(total > 0, total, 1), otherwise)

    def scaled(self, amounts: Ids, share: Amounts) -> Ids:
        """Whole numbers, which add up to their share among sums with the same keys."""
        order = np.argsort(self.of_sum, kind="stable")
        group, running = self.of_sum[order], np.cumsum(amounts[order])
        before = running - amounts[order]
        base = before[np.searchsorted(group, group)]
        found = np.empty(len(order), np.int64)
        found[order] = ((running - base) * share[order]).round() - ((before - base) * share[order]).round()
        return found
