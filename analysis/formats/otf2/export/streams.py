"""The work of GPUs: a region for each operation, and for a copy also a put or a get, as Score-P has them."""

import heapq
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from otf2 import RegionRole

from hpcscope.analysis.database.schema import Operations
from hpcscope.analysis.database.trees import NONE, Ids, group_rows, members
from hpcscope.analysis.formats.otf2.export.archive import Archive
from hpcscope.analysis.formats.otf2.export.encoding import Events
from hpcscope.analysis.formats.otf2.export.system import GPU_APIS, UNKNOWN_API
from hpcscope.analysis.formats.otf2.references import Reference
from hpcscope.runtime.gpu.model import KERNEL_KINDS, Kind
from hpcscope.runtime.traces import take

OPERATIONS_AT_ONCE = 1 << 15
GETS = (Kind.COPY_H2D, Kind.MIGRATE_H2D)
PUTS = (Kind.COPY_D2H, Kind.MIGRATE_D2H, Kind.COPY_D2D, Kind.MIGRATE_D2D)
HOST, ITSELF = 0, 1  # the members of a stream's window


def write_streams(archive: Archive) -> None:
    for stream, pieces in groupby(_pieces(archive), lambda piece: int(piece[1].stream[0])):
        writer = _Stream(archive, stream)
        for ids, rows in pieces:
            writer.write(ids, rows)
        writer.end()


def _pieces(archive: Archive) -> Iterator[tuple[Ids, Operations]]:
    """Each is of one stream, and comes with its rows' ids."""
    database, first = archive.database, 0
    for piece in database.pieces(Operations, np.arange(len(database.profiles))):
        chosen = np.flatnonzero(archive.selection.is_chosen[piece.profile])
        edges = np.flatnonzero(np.diff(piece.stream[chosen])) + 1
        for rows in np.split(chosen, np.union1d(edges, np.arange(0, len(chosen), OPERATIONS_AT_ONCE))):
            if len(rows):
                yield first + rows, take(piece, rows)
        first += len(piece.stream)


class _Stream:
    """Regions must nest, so operations that overlap go to further tracks."""

    def __init__(self, archive: Archive, stream: int) -> None:
        self._archive, self._stream = archive, stream
        self._device = archive.database.devices[archive.database.streams[stream].device]
        self._paradigm = GPU_APIS.get(self._device.vendor, UNKNOWN_API)[1]
        self._counter = archive.counters and archive.counters.of_stream(stream)
        self._locations = [archive.system.add_stream(stream, 0)]
        self._free_ns = [0]  # of each track
        self._windows: dict[int, int] = {}

    def write(self, ids: Ids, rows: Operations) -> None:
        if self._counter and not self._free_ns[0]:
            self._read_counter(min(self._counter.start_ns, int(rows.time_ns[0])))
        track = self._tracks(rows.time_ns, rows.time_ns + rows.duration_ns)
        for number in range(len(self._locations), len(self._free_ns)):
            self._locations.append(self._archive.system.add_stream(self._stream, number))
        for own in members(group_rows(track)):
            location = self._locations[track[own[0]]]
            self._archive.encoder.write(location, self._events(location, ids[own], take(rows, own)))

    def end(self) -> None:
        self._read_counter(max(self._free_ns))
        for location in self._locations:
            self._archive.encoder.end(location)

    def _read_counter(self, time_ns: int) -> None:
        if self._counter:
            self._archive.encoder.write(self._locations[0], [self._counter.events(np.array([0]), np.array([time_ns]))])

    def _tracks(self, start: Ids, end: Ids) -> Ids:
        if (np.append(self._free_ns[0], end[:-1]) <= start).all():
            self._free_ns[0] = int(end[-1])
            return np.zeros(len(start), np.int64)
        busy = sorted((free_ns, track) for track, free_ns in enumerate(self._free_ns))
        idle: list[int] = []
        tracks = []
        for start_ns, end_ns in zip(start.tolist(), end.tolist(), strict=True):
            while busy and busy[0][0] <= start_ns:
                heapq.heappush(idle, heapq.heappop(busy)[1])
            tracks.append(heapq.heappop(idle) if idle else len(self._free_ns))
            self._free_ns[tracks[-1] : tracks[-1] + 1] = [end_ns]
            heapq.heappush(busy, (end_ns, tracks[-1]))
        return np.array(tracks, np.int64)

    def _events(self, location: int, ids: Ids, rows: Operations) -> list[Events]:
        archive, start, end = self._archive, rows.time_ns, rows.time_ns + rows.duration_ns
        enter = 2 * np.arange(len(ids))
        function = archive.database.contexts.function[rows.context]
        group, first = group_rows(function)
        roles = (RegionRole.FUNCTION if kind in KERNEL_KINDS else RegionRole.DATA_TRANSFER for kind in rows.kind[first])
        defined = zip(function[first].tolist(), roles, strict=True)
        region = np.array([archive.regions.define(*pair, self._paradigm) for pair in defined])[group]

        events = []
        if self._counter and location == self._locations[0]:
            events.append(self._counter.events(np.arange(2 * len(ids)), np.column_stack([start, end]).ravel()))
        for reference, value, is_known in (
            (Reference.OPERATION, ids, ids != NONE),
            (Reference.CALL, rows.call, rows.call != NONE),
            (Reference.BYTES, rows.bytes, rows.bytes > 0),
        ):
            fields = archive.attribute(reference), value[is_known]
            events.append(Events("AttributeList_AddUint64", enter[is_known], start[is_known], fields))
        events.append(Events("Enter", enter, start, [region]))
        for name, kinds in (("RmaGet", GETS), ("RmaPut", PUTS)):
            if len(own := np.flatnonzero(np.isin(rows.kind, kinds))):
                window = self._window(location)
                partner = np.where(np.isin(rows.kind[own], (Kind.COPY_D2D, Kind.MIGRATE_D2D)), ITSELF, HOST)
                events.append(Events(name, enter[own], start[own], (window, partner, rows.bytes[own], ids[own])))
                events.append(Events("RmaOpCompleteBlocking", enter[own] + 1, end[own], (window, ids[own])))
        return [*events, Events("Leave", enter + 1, end, [region])]

    def _window(self, location: int) -> int:
        if location not in self._windows:
            catalog, system = self._archive.catalog, self._archive.system
            places = [system.place(self._paradigm, one) for one in (system.of_process[self._device.process], location)]
            name = system.locations[location].name
            self._windows[location] = catalog.new("RmaWin", name, catalog.communicator(name, self._paradigm, places), 0)
        return self._windows[location]
