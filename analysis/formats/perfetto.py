"""Perfetto's own format: a stream of protocol buffers, with names and source locations stored once."""

from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hpcscope.analysis.database.schema import FileRow, FunctionRow
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.formats.tracks import ARGUMENTS, Edges, Track, Tracks, rows
from hpcscope.analysis.formats.tracks.protobuf import fixed_numbers, message, messages, number, numbers, text


# The field numbers of Perfetto's messages of the same names.
class TracePacket(IntEnum):
    TIMESTAMP = 8
    SEQUENCE_ID = 10
    TRACK_EVENT = 11
    INTERNED_DATA = 12
    SEQUENCE_FLAGS = 13
    TRACK_DESCRIPTOR = 60


class TrackEvent(IntEnum):
    CATEGORY = 3
    DEBUG_ANNOTATION = 4
    TYPE = 9
    NAME = 10
    TRACK = 11
    COUNTER_VALUE = 30
    SOURCE_LOCATION = 34
    FLOW = 47
    TERMINATING_FLOW = 48


class TrackDescriptor(IntEnum):
    UUID = 1
    NAME = 2
    PROCESS = 3
    THREAD = 4
    PARENT = 5
    COUNTER = 8


class InternedData(IntEnum):
    CATEGORIES = 1
    NAMES = 2
    ANNOTATION_NAMES = 3
    SOURCE_LOCATIONS = 4


PACKET = 1  # of Trace
PID, TID, THREAD_NAME, PROCESS_NAME = 1, 2, 5, 6  # of ThreadDescriptor and ProcessDescriptor
ID, NAME, LINE = 1, 2, 4  # of what is interned; a source location's name is its file
INTEGER = 4  # of DebugAnnotation
UNIT, BYTES = 3, 3  # of CounterDescriptor, and its value
SLICE_BEGIN, SLICE_END, COUNTER = 1, 2, 4
STATE_CLEARED, NEEDS_STATE = 1, 2

SEQUENCE = number(TracePacket.SEQUENCE_ID, 1)
USES_INTERNED = number(TracePacket.SEQUENCE_FLAGS, NEEDS_STATE)


def export(selection: Selection, path: Path) -> Sequence[str]:
    tracks = Tracks(selection, path.parent)
    with path.open("wb") as file:
        return tracks.write(_Writer(tracks.functions, selection.database.files, file))


class _Writer:
    """A track's uuid is twice its id, and a process's is odd. A function is interned when it is first used."""

    def __init__(self, functions: Sequence[FunctionRow], sources: Sequence[FileRow], file: BinaryIO) -> None:
        self._functions, self._sources, self._file = functions, sources, file
        self._is_interned = np.zeros(len(functions), bool)
        kinds = {kind: index for index, kind in enumerate(sorted({row.kind for row in functions}), 1)}
        ids, has_file = np.arange(len(functions)) + 1, [row.file != NONE for row in functions]
        self._beginning = rows.joined(
            numbers(TrackEvent.NAME, ids),
            numbers(TrackEvent.CATEGORY, np.array([kinds[row.kind] for row in functions], np.int64)),
            rows.placed(numbers(TrackEvent.SOURCE_LOCATION, ids[has_file]), np.array(has_file, bool), len(ids)),
        )
        self._intern(
            STATE_CLEARED,
            *(_named(InternedData.CATEGORIES, index, kind) for kind, index in kinds.items()),
            *(_named(InternedData.ANNOTATION_NAMES, index, name) for index, name in enumerate(ARGUMENTS, 1)),
        )

    def process(self, pid: int, name: str) -> None:
        self._describe(2 * pid + 1, message(TrackDescriptor.PROCESS, number(PID, pid), text(PROCESS_NAME, name)))

    def thread(self, track: Track) -> None:
        fields = number(PID, track.pid), number(TID, track.id), text(THREAD_NAME, track.name)
        self._describe(2 * track.id, message(TrackDescriptor.THREAD, *fields))

    def stream(self, track: Track) -> None:
        self._describe(2 * track.id, _within_process(track))

    def counter(self, track: Track) -> None:
        self._describe(2 * track.id, _within_process(track), message(TrackDescriptor.COUNTER, number(UNIT, BYTES)))

    def slices(self, track: Track, edges: Edges) -> None:
        count, entered, flows = len(edges.time_ns), edges.function[edges.is_enter], edges.flows
        self._intern_functions(np.unique(entered[~self._is_interned[entered]]))
        fields = [
            numbers(TrackEvent.TYPE, np.where(edges.is_enter, SLICE_BEGIN, SLICE_END)),
            rows.placed(self._beginning.take(entered), edges.is_enter, count),
        ]
        if len(flows.at):
            ends = fixed_numbers(np.where(flows.is_head, TrackEvent.TERMINATING_FLOW, TrackEvent.FLOW), flows.id)
            fields.append(rows.placed(ends, flows.at, count))
        for index, values in enumerate(edges.arguments, 1):
            if (is_given := values != NONE).any():
                given = messages(TrackEvent.DEBUG_ANNOTATION, number(ID, index), numbers(INTEGER, values[is_given]))
                fields.append(rows.placed(given, is_given, count))
        self._events(track, edges.time_ns, *fields)

    def values(self, track: Track, time_ns: Ids, value: Ids) -> None:
        self._events(track, time_ns, number(TrackEvent.TYPE, COUNTER), numbers(TrackEvent.COUNTER_VALUE, value))

    def _events(self, track: Track, time_ns: Ids, *fields: rows.Rows | bytes) -> None:
        events = messages(TracePacket.TRACK_EVENT, number(TrackEvent.TRACK, 2 * track.id), *fields)
        times = numbers(TracePacket.TIMESTAMP, time_ns)
        rows.write(self._file, messages(PACKET, times, SEQUENCE + USES_INTERNED, events))

    def _describe(self, uuid: int, *fields: bytes) -> None:
        descriptor = message(TracePacket.TRACK_DESCRIPTOR, number(TrackDescriptor.UUID, uuid), *fields)
        self._file.write(message(PACKET, SEQUENCE, descriptor))

    def _intern_functions(self, new: Ids) -> None:
        self._is_interned[new] = True
        for index in new.tolist():
            function = self._functions[index]
            entries = [_named(InternedData.NAMES, index + 1, function.name)]
            if function.file != NONE:
                path, line = self._sources[function.file].path, number(LINE, max(function.line, 0))
                entries.append(_named(InternedData.SOURCE_LOCATIONS, index + 1, path, line))
            self._intern(NEEDS_STATE, *entries)

    def _intern(self, flags: int, *entries: bytes) -> None:
        interned = message(TracePacket.INTERNED_DATA, *entries)
        self._file.write(message(PACKET, SEQUENCE, number(TracePacket.SEQUENCE_FLAGS, flags), interned))


def _named(field: InternedData, index: int, name: str, *more: bytes) -> bytes:
    return message(field, number(ID, index), text(NAME, name), *more)


def _within_process(track: Track) -> bytes:
    return number(TrackDescriptor.PARENT, 2 * track.pid + 1) + text(TrackDescriptor.NAME, track.name)
