"""Chrome's trace event format: JSON with an event on each line, and times in microseconds."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hpcscope.analysis.database.schema import FileRow, FunctionRow
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Ids, Mask
from hpcscope.analysis.formats.tracks import ARGUMENTS, Edges, Track, Tracks, rows

FRACTIONS = rows.from_bytes([b".%03d" % ns for ns in range(1000)])
FLOW_NAMES = rows.from_bytes([b'"name":"%s","cat":"%s"' % (name, name) for name in (b"message", b"launch")])
FLOW_PHASES = rows.from_bytes([b',"ph":"s","id":', b',"ph":"f","bp":"e","id":'])


def export(selection: Selection, path: Path) -> Sequence[str]:
    tracks = Tracks(selection, path.parent)
    with path.open("wb") as file:
        file.write(b'{"traceEvents":[')
        notes = tracks.write(_Writer(tracks.functions, selection.database.files, file))
        file.write(b'\n],"displayTimeUnit":"ns"}\n')
    return notes


class _Writer:
    """Each event starts with the comma that follows the one before."""

    def __init__(self, functions: Sequence[FunctionRow], sources: Sequence[FileRow], file: BinaryIO) -> None:
        self._file, self._comma = file, b""

        def beginning(function: FunctionRow) -> bytes:
            """It leaves the arguments open."""
            place = {} if function.file == NONE else {"file": sources[function.file].path, "line": function.line}
            return _json({"ph": "B", "name": function.name, "cat": function.kind, "args": place})[1:-2]

        self._phases = rows.from_bytes([*map(beginning, functions), b'"ph":"E"'])
        self._has_file = np.array([row.file != NONE for row in functions], bool)

    def process(self, pid: int, name: str) -> None:
        self._describe(pid, pid, "process", name)

    def thread(self, track: Track) -> None:
        self._describe(track.pid, track.id, "thread", track.name)

    stream = thread

    def counter(self, track: Track) -> None:
        """Its events name it."""

    def slices(self, track: Track, edges: Edges) -> None:
        count, starts = len(edges.time_ns), _starts(track, edges.time_ns)
        parts = [starts, self._phases.take(np.where(edges.is_enter, edges.function, len(self._has_file)))]
        needs_comma = self._has_file[edges.function]
        for name, values in zip(ARGUMENTS, edges.arguments, strict=True):
            if (is_given := values != NONE).any():
                key = _either(needs_comma[is_given], b'"%s":' % name.encode(), b',"%s":' % name.encode())
                parts.append(rows.placed(rows.joined(key, rows.decimal(values[is_given])), is_given, count))
                needs_comma |= is_given
        parts.append(_either(edges.is_enter, b"}", b"}}"))
        at, flow, is_head = edges.flows
        fields = FLOW_NAMES.take(flow % 2), FLOW_PHASES.take(is_head), rows.decimal(flow)
        parts.append(rows.placed(rows.joined(starts.take(at), *fields, b"}"), at, count))
        rows.write(self._file, rows.joined(*parts))

    def values(self, track: Track, time_ns: Ids, value: Ids) -> None:
        fields = b'"ph":"C","name":%s,"args":{"bytes":' % _json(track.name)
        starts = _starts(track._replace(id=track.pid), time_ns)
        rows.write(self._file, rows.joined(starts, fields, rows.decimal(value), b"}}"))

    def _describe(self, pid: int, tid: int, noun: str, name: str) -> None:
        for key, arguments in (("name", {"name": name}), ("sort_index", {"sort_index": tid})):
            event = {"pid": pid, "tid": tid, "ph": "M", "name": f"{noun}_{key}", "args": arguments}
            self._file.write(self._comma + b"\n" + _json(event))
            self._comma = b","


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _either(is_second: Mask, first: bytes, second: bytes) -> rows.Rows:
    return rows.from_bytes([first, second]).take(is_second.astype(np.int8))


def _starts(track: Track, time_ns: Ids) -> rows.Rows:
    whole, fraction = np.divmod(time_ns, 1000)
    head = b',\n{"pid":%d,"tid":%d,"ts":' % (track.pid, track.id)
    return rows.joined(head, rows.decimal(whole), FRACTIONS.take(fraction), b",")
