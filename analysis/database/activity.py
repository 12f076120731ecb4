"""The tables about wrapped calls, GPUs, MPI, regions, I/O and the heap. Each process's rows are parked during the
merge, and written out once contexts and profiles have their ids."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from hpcscope.analysis.database.clocks import Correction, find_meetings
from hpcscope.analysis.database.gpu.timeline import link_trace
from hpcscope.analysis.database.messages import link_messages
from hpcscope.analysis.database.parquet import ColumnWriter, write_rows
from hpcscope.analysis.database.schema import (
    Bins,
    Calls,
    CommunicatorRow,
    Dependencies,
    DeviceRow,
    HeapChanges,
    IoCalls,
    IoSums,
    Messages,
    OpenmpEvents,
    Operations,
    PathRow,
    Regions,
    StreamRow,
    Tallies,
)
from hpcscope.analysis.database.spool import Spool, Ticket
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow
from hpcscope.runtime import model
from hpcscope.runtime.gpu.model import Device
from hpcscope.runtime.model import Process
from hpcscope.runtime.mpi.model import Communicator
from hpcscope.runtime.traces import take

# Those that are stored as the reader gives them.
AS_READ: dict[type, Any] = {
    model.Regions: Regions,
    model.IoSums: IoSums,
    model.IoCalls: IoCalls,
    model.HeapChanges: HeapChanges,
}
TABLES: tuple[Any, ...] = (Tallies, Bins, Calls, Operations, Dependencies, Messages, OpenmpEvents, *AS_READ.values())
# The columns that hold rows of another of these tables, which then has ids.
REFERENCES: dict[str, type] = {"call": Calls, "operation": Operations, "opening": Messages, "region": OpenmpEvents}


class Activity(NamedTuple):
    """One process's. Its rows refer to its own threads, contexts, devices and so on."""

    tables: dict[type, Ticket]
    devices: list[Device]
    span: tuple[int, int]
    streams: list[tuple[int, int]]  # device, handle
    communicators: list[Communicator]
    meetings: Ticket | None = None
    paths: Sequence[str] = ()


def park_activity(process: Process, seen: Mask, spool: Spool) -> Activity | None:
    """Marks the contexts that it refers to as `seen`."""
    if not process.gpu and not process.mpi and not process.openmp_events and not process.others:
        return None
    calls = Calls._make(process.calls())
    tables: list[Any] = [calls]
    activity = Activity({}, [], (0, 0), [], [])
    if gpu := process.gpu:
        timeline = link_trace(gpu.trace(), calls, process.contexts.parent)
        tables += [_by_thread(Tallies._make(gpu.tallies)), timeline.operations, timeline.dependencies]
        streams = list(zip(timeline.stream_device.tolist(), timeline.stream_handle.tolist(), strict=True))
        activity = activity._replace(devices=gpu.devices, span=gpu.watched_span, streams=streams)
    if mpi := process.mpi:
        messages = link_messages(mpi.messages(), calls)
        tables += [_by_thread(Bins._make(mpi.bins)), messages]
        meetings = find_meetings(process, [one.identity for one in mpi.communicators], calls, messages)
        activity = activity._replace(communicators=mpi.communicators, meetings=spool.put(*meetings))
    if process.openmp_events:
        tables.append(OpenmpEvents._make(process.openmp_events()))
    as_read = defaultdict(list)
    for recorded in process.others:
        for table in recorded.tables():
            as_read[AS_READ[type(table)]].append(table)
        activity = activity._replace(paths=recorded.paths or activity.paths)
    tables += [_interleaved(kind, parts) for kind, parts in as_read.items()]
    for table in tables:
        if hasattr(table, "context"):
            seen[table.context[table.context != NONE]] = True
        activity.tables[type(table)] = spool.put(*table)
    return activity


def _interleaved(kind: Any, parts: list[Any]) -> Any:
    """Named regions and instrumented functions share a table."""
    if len(parts) == 1:
        return kind._make(parts[0])
    table = kind._make(map(np.concatenate, zip(*parts, strict=True)))
    return take(table, np.lexsort((-table.duration_ns, table.time_ns, table.profile)))


def _by_thread(table: Tallies | Bins) -> Tallies | Bins:
    return take(table, np.argsort(table.profile, kind="stable"))


class ActivityWriter(contextlib.ExitStack):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        self._directory = directory
        self._devices: list[DeviceRow] = []
        self._streams: list[StreamRow] = []
        self._communicators: dict[int, tuple[int, Communicator]] = {}  # by identity, each with its id
        self._paths: dict[str, int] = {}
        self._rows = Counter[type]()

    def __enter__(self) -> Self:
        self._writers = {
            table: self.enter_context(ColumnWriter(self._directory, table, numbered=table in REFERENCES.values()))
            for table in TABLES
        }
        return self

    def add(
        self, activity: Activity, process: int, context_ids: Ids, threads: Ids, first_profile: int, clock: Correction
    ) -> None:
        """`threads` are the sorted indices of the process's threads, whose profiles count from `first_profile`."""
        first_of = {"device": len(self._devices), "stream": len(self._streams)}
        first_of |= {name: self._rows[table] for name, table in REFERENCES.items()}
        known = self._communicators
        communicator_ids = [known.setdefault(one.identity, (len(known), one))[0] for one in activity.communicators]
        new_ids = {"context": context_ids, "communicator": np.array(communicator_ids, np.int64)}
        new_ids["path"] = np.array(
            [self._paths.setdefault(path, len(self._paths)) for path in activity.paths], np.int64
        )
        for table in (table for table in TABLES if table in activity.tables):
            columns = dict(zip(table._fields, activity.tables[table].get(), strict=True))
            for name in first_of.keys() & columns.keys():
                columns[name] = np.where(columns[name] == NONE, NONE, columns[name] + first_of[name])
            for name in new_ids.keys() & columns.keys():
                columns[name] = follow(new_ids[name], columns[name])
            columns["profile"] = first_profile + np.searchsorted(threads, columns["profile"])
            if "duration_ns" in columns:
                end_ns = clock.applied(columns["time_ns"] + columns["duration_ns"])
                columns["duration_ns"] = end_ns - clock.applied(columns["time_ns"])
            if "time_ns" in columns:
                columns["time_ns"] = clock.applied(columns["time_ns"])
            self._writers[table].append(list(columns.values()))
            self._rows[table] += activity.tables[table].rows

        for one in activity.devices:
            facts = one.vendor, one.number, one.name, one.identity, one.multiprocessors
            self._devices.append(DeviceRow(process, *facts, *map(clock.at, activity.span)))
        numbers = Counter[int]()
        for device, handle in activity.streams:
            self._streams.append(StreamRow(first_of["device"] + device, numbers[device], handle))
            numbers[device] += 1

    def write_rows(self) -> None:
        write_rows(self._directory, DeviceRow, self._devices)
        write_rows(self._directory, StreamRow, self._streams)
        write_rows(self._directory, PathRow, list(map(PathRow, self._paths)))
        rows = [CommunicatorRow(one.size, list(map(list, one.runs))) for _, one in self._communicators.values()]
        write_rows(self._directory, CommunicatorRow, rows)
