"""A trace as Perfetto and Chrome show one: processes that hold tracks of slices, arrows between them, and counters.

Times are nanoseconds from the start of the run. Processes and tracks are numbered afresh, since hosts repeat pids.
"""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow
from hpcscope.analysis.diagnosis.causes.keys import run_starts
from hpcscope.analysis.formats.timeline import Events, Timeline
from hpcscope.analysis.formats.timeline.cursor import Cursor, portions
from hpcscope.analysis.formats.timeline.sorting import sorted_pieces
from hpcscope.analysis.formats.tracks.flows import Flows, FlowsOfCalls, launch_flow
from hpcscope.analysis.formats.tracks.lanes import Lanes
from hpcscope.errors import printable
from hpcscope.runtime.mpi.model import Message
from hpcscope.runtime.traces import take

ARGUMENTS = ("bytes", "partner", "tag")
HEAP = "Heap"
ARRIVAL = schema.FunctionRow("<received>", "message", NONE, NONE, 0)
TRANSFERS = (Message.SEND, Message.RECEIVE, Message.COLLECTIVE, Message.ONE_SIDED)


class Track(NamedTuple):
    pid: int
    id: int  # unique in the trace; that of a process's first thread is its pid
    name: str


class Edges(NamedTuple):
    """Where one track's slices begin and end, in order."""

    time_ns: Ids
    is_enter: Mask
    function: Ids  # in `Tracks.functions`
    arguments: Ids  # a row for each of ARGUMENTS; NONE where there is none
    flows: Flows  # all at begins


class Writer(Protocol):
    def process(self, pid: int, name: str) -> None: ...

    def thread(self, track: Track) -> None: ...

    def stream(self, track: Track) -> None: ...

    def counter(self, track: Track) -> None:
        """It counts bytes."""

    def slices(self, track: Track, edges: Edges) -> None: ...

    def values(self, track: Track, time_ns: Ids, value: Ids) -> None: ...


class _Operations(NamedTuple):
    stream: Ids
    id: Ids
    profile: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids
    bytes: Ids
    call: Ids


class _Transfers(NamedTuple):
    profile: Ids
    call: Ids
    kind: Ids
    bytes: Ids
    partner: Ids
    tag: Ids


class _Growth(NamedTuple):
    time_ns: Ids
    bytes: Ids


class Tracks:
    def __init__(self, selection: Selection, folder: Path) -> None:
        """`folder` is for temporary files."""
        self._selection, self._folder = selection, folder
        self._database = database = selection.database
        self.functions = [*(row._replace(name=printable(row.name)) for row in database.functions), ARRIVAL]
        self._timeline = Timeline(database)
        self._flows = FlowsOfCalls(selection, folder)
        self._operations = database.lookup(schema.Operations, _Operations)
        self._transfers = database.lookup(schema.Messages, _Transfers)
        self._heap = database.lookup(schema.HeapChanges, schema.HeapChanges)
        self._ids = itertools.count(1)

    def write(self, writer: Writer) -> Sequence[str]:
        """Returns notes for the user."""
        database, chosen = self._database, np.flatnonzero(self._selection.is_chosen).tolist()
        streams: dict[int, list[int]] = {}
        for index, stream in enumerate(database.streams):
            streams.setdefault(database.devices[stream.device].process, []).append(index)
        for process, members in itertools.groupby(chosen, lambda profile: database.profiles[profile].process):
            ids = {profile: next(self._ids) for profile in members}
            pid = min(ids.values())
            writer.process(pid, _process_name(database.processes[process]))
            for profile, number in ids.items():
                self._write_thread(writer, Track(pid, number, _thread_name(database.profiles[profile])), profile)
            for index in streams.get(process, ()):
                self._write_stream(writer, pid, index)
            self._write_heap(writer, pid, list(ids))
        if count := self._flows.backwards:
            return [f"by the hosts' clocks, {count:,} of the messages arrived before they left; these have no arrows"]
        return []

    def _since_start(self, time_ns: Ids) -> Ids:
        return np.maximum(time_ns - self._database.origin_ns, 0)

    def _write_thread(self, writer: Writer, track: Track, profile: int) -> None:
        writer.thread(track)
        pieces = (take(piece, np.isin(piece.kind, TRANSFERS)) for piece in self._transfers.pieces(profile))
        transfers = Cursor(_Transfers, pieces, "call")
        for events in self._timeline.events(profile):
            arguments, flows = _arguments(events, transfers), self._flows.among(events)
            edges = Edges(self._since_start(events.time_ns), events.is_enter, events.function, arguments, flows)
            writer.slices(track, _with_arrivals(edges, len(self.functions) - 1))

    def _write_stream(self, writer: Writer, pid: int, index: int) -> None:
        stream = self._database.streams[index]
        device = self._database.devices[stream.device]
        name = f"GPU {device.number} stream {stream.number}: {device.name}".removesuffix(": ")
        lanes, tracks = Lanes(), list[Track]()
        for piece in portions(self._operations.pieces(index)):
            piece = take(piece, self._selection.is_chosen[piece.profile])
            lane = lanes.of(piece.time_ns, piece.time_ns + piece.duration_ns)
            for number in np.unique(lane).tolist():
                if number == len(tracks):
                    tracks.append(Track(pid, next(self._ids), name))
                    writer.stream(tracks[-1])
                writer.slices(tracks[number], self._edges_of(take(piece, lane == number)))

    def _edges_of(self, operations: _Operations) -> Edges:
        time_ns = np.column_stack([operations.time_ns, operations.time_ns + operations.duration_ns]).ravel()
        arguments = np.full((len(ARGUMENTS), len(time_ns)), NONE)
        arguments[0, ::2] = np.where(operations.bytes > 0, operations.bytes, NONE)
        launched = np.flatnonzero(operations.call != NONE)
        flows = Flows(2 * launched, launch_flow(operations.id[launched]), np.ones_like(launched))
        function = self._database.contexts.function[operations.context].repeat(2)
        return Edges(self._since_start(time_ns), np.arange(len(time_ns)) % 2 == 0, function, arguments, flows)

    def _write_heap(self, writer: Writer, pid: int, profiles: list[int]) -> None:
        def changes() -> Iterator[_Growth]:
            for profile in profiles:
                for piece in portions(self._heap.pieces(profile)):
                    yield _Growth(piece.time_ns, piece.bytes - piece.freed_bytes)

        track, size = None, 0
        for growth in sorted_pieces(_Growth, changes(), self._folder) if len(self._heap) else ():
            if track is None:
                writer.counter(track := Track(pid, next(self._ids), HEAP))
            sizes, is_last = size + np.cumsum(growth.bytes), np.roll(run_starts(growth.time_ns), -1)
            writer.values(track, self._since_start(growth.time_ns[is_last]), sizes[is_last])
            size = int(sizes[-1])


def _arguments(events: Events, transfers: Cursor[_Transfers]) -> Ids:
    """A call with several transfers has the sum of their bytes, and no partner or tag."""
    arguments = np.full((len(ARGUMENTS), len(events.call)), NONE)
    rows = np.flatnonzero(events.is_enter & (events.call != NONE))
    own = transfers.until(int(events.call[rows].max(initial=NONE)) + 1)
    first, last = (own.call.searchsorted(events.call[rows], side) for side in ("left", "right"))
    running, only = np.append(0, np.cumsum(own.bytes)), np.where(last - first == 1, first, NONE)
    arguments[0, rows] = np.where(last > first, running[last] - running[first], NONE)
    arguments[1:, rows] = follow(own.partner, only), follow(own.tag, only)
    return arguments


def _with_arrivals(edges: Edges, arrival: int) -> Edges:
    """Ends each receive with a slice without length, for its arrows.

    Perfetto points an arrow at whichever slice begins later, and a receive may well begin before its send.
    """
    flows = edges.flows
    leaves = np.unique(flows.at[flows.is_head != 0])
    rows = leaves.repeat(2)
    return Edges(
        np.insert(edges.time_ns, rows, edges.time_ns[rows]),
        np.insert(edges.is_enter, rows, np.arange(len(rows)) % 2 == 0),
        np.insert(edges.function, rows, arrival),
        np.insert(edges.arguments, rows, NONE, axis=1),
        flows._replace(at=flows.at + 2 * leaves.searchsorted(flows.at)),
    )


def _process_name(process: schema.ProcessRow) -> str:
    command = process.commands[-1] if process.commands else []
    program = os.path.basename(command[0]) if command else "process"
    rank = "" if process.rank is None else f"rank {process.rank}: "
    place = ", ".join(filter(None, (process.node, f"pid {process.pid}" if process.pid else "")))
    return f"{rank}{program} ({place})".removesuffix(" ()")


def _thread_name(thread: schema.ProfileRow) -> str:
    return f"thread {thread.thread}: {thread.name}".removesuffix(": ")
