"""The rows of the trace: one for each thread and each stream, process by process."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import Amounts, Ids, Mask
from hpcscope.runtime.model import REALTIME_ON_CPU
from hpcscope.viewer.session import Answer

# Of the busiest thread's. With less, and no wrapped calls, a thread is a helper.
LEAST_SHARE_OF_WORK = 0.05


class _Owner(NamedTuple):
    profile: Ids


class _Values(NamedTuple):
    profile: Ids
    context: Ids
    metric: Ids
    value: Amounts


def values_of(database: Database, name: str, profiles: Iterable[int]) -> Iterator[tuple[Ids, Amounts]]:
    """For each profile, the contexts and the values of a metric; nothing if the run lacks it."""
    for metric in (index for index, row in enumerate(database.metrics) if row.name == name):
        for own in map(database.lookup(schema.Values, _Values).rows, profiles):
            yield own.context[own.metric == metric], own.value[own.metric == metric]


class Rows:
    """A source is a profile, or a stream that counts on from the last profile."""

    def __init__(self, database: Database) -> None:
        self._database = database
        profiles = database.profiles
        process = [one.process for one in profiles] + [database.devices[one.device].process for one in database.streams]
        self.source = np.argsort(np.array(process, np.int64), kind="stable")
        self.of_source = np.argsort(self.source)
        self.is_helper = np.append(~self._active_threads(), np.zeros(len(database.streams), bool))[self.source]
        self.start_ns = database.origin_ns
        self.first_ns = min((one.start_ns for one in profiles), default=0) - self.start_ns  # later under --from
        ends = [one.end_ns for one in profiles] + [one.end_ns for one in database.devices]
        self.span_ns = max(max(ends, default=0) - self.start_ns, 1)

    def __len__(self) -> int:
        return len(self.source)

    def described(self) -> list[Answer]:
        database = self._database
        threads = [
            self._of_process(one.process) | {"thread": one.thread, "name": one.name} for one in database.profiles
        ]
        streams = []
        for stream in database.streams:
            device = database.devices[stream.device]
            streams.append(
                self._of_process(device.process) | {"gpu": device.number, "stream": stream.number, "name": device.name}
            )
        sources = threads + streams
        rows = zip(self.source.tolist(), self.is_helper.tolist(), strict=True)
        return [sources[source] | {"is_helper": is_helper} for source, is_helper in rows]

    def _of_process(self, index: int) -> Answer:
        process = self._database.processes[index]
        command = process.commands[-1] if process.commands else []
        program = os.path.basename(command[0]) if command else ""
        return {"process": index, "rank": process.rank, "pid": process.pid, "program": program, "host": process.node}

    def _active_threads(self) -> Mask:
        database = self._database
        is_active = np.array([one.rank is not None and one.thread == 0 for one in database.profiles], bool)
        for table in (schema.Bins, schema.Tallies, schema.OpenmpEvents, schema.Regions):
            if not is_active.all():
                is_active[database.lookup(table, _Owner).keys()] = True
        work = np.array([one.trace_records for one in database.profiles], np.float64)
        # Under REALTIME, a thread that only waits has records too.
        if not is_active.all() and any(metric.name == REALTIME_ON_CPU for metric in database.metrics):
            work = np.array([ns.sum() for _, ns in values_of(database, REALTIME_ON_CPU, range(len(work)))])
        is_active |= work > (0 if database.manifest.has_exact_trace else LEAST_SHARE_OF_WORK * work.max())
        return np.asarray(is_active if is_active.any() else ~is_active)
