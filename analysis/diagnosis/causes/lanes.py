"""Threads and streams, laid end to end on one axis, so that one sorted number says both who and when."""

from typing import Any

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import Operations
from hpcscope.analysis.database.trees import NONE, Ids, Mask
from hpcscope.analysis.diagnosis.causes.keys import Column, largest_in_runs, run_starts
from hpcscope.errors import HpcscopeError

LONGEST_AXIS_NS = 2**61  # 73 years


class Lanes:
    """Lane 0 is the run itself. Then come the profiles of the database, and then its streams.

    A lane has room for one nanosecond before its start, in which it waits to be started.
    """

    def __init__(self, database: Database, operations: Operations, is_counted: Mask) -> None:
        """`is_counted` marks the profiles that make up the run."""
        profiles, streams = database.profiles, database.streams
        self.first_stream = 1 + len(profiles)
        self.is_counted = np.concatenate([[True], is_counted, np.ones(len(streams), bool)])
        self.process = np.array(
            [NONE, *(one.process for one in profiles), *(database.devices[one.device].process for one in streams)]
        )
        self.rank = np.array([*(NONE if one.rank is None else one.rank for one in database.processes), NONE])[
            self.process
        ]

        start = np.array([one.start_ns for one in profiles], np.int64)
        end = np.maximum(start, np.array([one.end_ns for one in profiles], np.int64))
        first, last = int(start[is_counted].min()), int(end[is_counted].max())
        stream_end = np.full(len(streams), first)
        np.maximum.at(stream_end, operations.stream, operations.time_ns + operations.duration_ns)
        self.start_ns = np.concatenate([[first], start, np.full(len(streams), first)])
        self.end_ns = np.concatenate([[last], end, stream_end])
        lengths = self.end_ns - self.start_ns + 2
        if not (lengths.min() > 0 and lengths.sum(dtype=np.float64) < LONGEST_AXIS_NS):
            raise HpcscopeError(
                "the threads and streams of this run last over 73 years in all, which is more than can be analysed; "
                "measure a shorter run or fewer ranks"
            )
        self.edge = np.append(0, np.cumsum(lengths))  # where each one's room begins, and the end of the axis
        self.start, self.end = self.edge[:-1] + 1, self.edge[1:] - 1
        self._shift = self.start - self.start_ns

    def __len__(self) -> int:
        return len(self.start)

    @property
    def span_ns(self) -> int:
        return int(self.end_ns[0] - self.start_ns[0])

    def position(self, lane: Any, time_ns: Column) -> Ids:
        """A time outside the lane's life counts as its start or its end."""
        position: Ids = np.clip(time_ns, self.start_ns[lane], self.end_ns[lane])
        position += self._shift[lane]
        return position

    def of(self, position: Ids) -> Ids:
        return np.searchsorted(self.edge, position, "right") - 1

    def time(self, position: Ids) -> Ids:
        return np.asarray(position - self._shift[self.of(position)])

    def main_threads(self) -> Ids:
        """For each process its first lane, or NONE if it has none or does not count."""
        threads = self.counted_threads()
        first = threads[run_starts(self.process[threads])]
        found = np.full(int(self.process.max()) + 1, NONE)
        found[self.process[first]] = first
        return found

    def last_threads(self) -> Ids:
        """The thread with which each process ends. Workers that are still there do not hold it up."""
        threads = self.counted_threads()
        return threads[largest_in_runs(run_starts(self.process[threads]), self.end_ns[threads])]

    def generations(self, members: Ids) -> Ids:
        """Numbers some lanes in order of time, with a new number wherever all earlier ones had ended."""
        order = np.argsort(self.start_ns[members], kind="stable")
        start, end = self.start_ns[members[order]], self.end_ns[members[order]]
        number = np.zeros(len(members), np.int64)
        number[order[1:]] = np.cumsum(start[1:] > np.maximum.accumulate(end)[:-1])
        return number

    def counted_threads(self) -> Ids:
        return 1 + np.flatnonzero(self.is_counted[1 : self.first_stream])
