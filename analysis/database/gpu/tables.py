"""Parks each process's GPU work during the merge, and writes it out once contexts and profiles have their ids."""

import contextlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from hpcscope.analysis.database.gpu.timeline import link_trace
from hpcscope.analysis.database.parquet import ColumnWriter, write_rows
from hpcscope.analysis.database.schema import Calls, Dependencies, DeviceRow, Operations, StreamRow, Tallies
from hpcscope.analysis.database.spool import Spool, Ticket
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.runtime.gpu.model import Device, GpuWork


class ParkedGpuWork(NamedTuple):
    devices: list[Device]
    span: tuple[int, int]
    streams: Ticket  # device, handle
    tallies: Ticket
    calls: Ticket
    operations: Ticket
    dependencies: Ticket


def park(work: GpuWork, parent_context: Ids, spool: Spool) -> ParkedGpuWork:
    timeline = link_trace(work.trace(), parent_context)
    order = np.argsort(work.tallies.thread, kind="stable")
    return ParkedGpuWork(
        work.devices,
        work.watched_span,
        spool.put(timeline.stream_device, timeline.stream_handle),
        spool.put(*(column[order] for column in work.tallies)),
        spool.put(*timeline.calls),
        spool.put(*timeline.operations),
        spool.put(*timeline.dependencies),
    )


def _shifted(rows: Ids, first: int) -> Ids:
    return np.where(rows == NONE, NONE, rows + first)


class GpuTables(contextlib.ExitStack):
    def __init__(self, directory: Path, spool: Spool) -> None:
        super().__init__()
        self._directory, self._spool = directory, spool
        self._devices: list[DeviceRow] = []
        self._streams: list[StreamRow] = []
        self._calls = self._operations = 0

    def __enter__(self) -> Self:
        self._writers = {
            table: self.enter_context(ColumnWriter(self._directory, table, numbered=table in (Calls, Operations)))
            for table in (Tallies, Calls, Operations, Dependencies)
        }
        return self

    def add(self, work: ParkedGpuWork, process: int, context_ids: Ids, threads: Ids, first_profile: int) -> None:
        """`threads` are the sorted indices of the process's threads, whose profiles count from `first_profile`."""
        first_device, first_stream = len(self._devices), len(self._streams)
        first_of = {"device": first_device, "stream": first_stream, "call": self._calls, "operation": self._operations}
        tickets = (work.tallies, work.calls, work.operations, work.dependencies)
        for (table, writer), ticket in zip(self._writers.items(), tickets, strict=True):
            columns = dict(zip(table._fields, self._spool.get(ticket), strict=True))
            columns |= {name: _shifted(columns[name], first_of[name]) for name in first_of.keys() & columns.keys()}
            columns["profile"] = first_profile + np.searchsorted(threads, columns["profile"])
            if "context" in columns:
                columns["context"] = context_ids[columns["context"]]
            writer.append(list(columns.values()))
        self._calls += work.calls.rows
        self._operations += work.operations.rows

        for one in work.devices:
            facts = one.vendor, one.number, one.name, one.identity, one.multiprocessors
            self._devices.append(DeviceRow(process, *facts, *work.span))
        numbers = Counter[int]()
        for device, handle in zip(*(column.tolist() for column in self._spool.get(work.streams)), strict=True):
            self._streams.append(StreamRow(first_device + device, numbers[device], handle))
            numbers[device] += 1

    def write_rows(self) -> None:
        write_rows(self._directory, DeviceRow, self._devices)
        write_rows(self._directory, StreamRow, self._streams)
