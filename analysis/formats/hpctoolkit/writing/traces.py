"""trace.db: for each thread and stream, the contexts that hold from each instant on. It is written in pieces."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.gpu.idle import DEFAULT_PERIOD_NS
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import Operations, ProfileRow, Trace
from hpcscope.analysis.database.selection import CPUTIME, Selection
from hpcscope.analysis.database.trees import Ids, group_rows, members
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.writing.files import output_file, packed
from hpcscope.analysis.formats.hpctoolkit.writing.tree import Nodes
from hpcscope.runtime.model import REALTIME

IDLE = layout.WHOLE_RUN
# hpcviewer shows a sample until the next one, but a thread that has none for this many periods is off the CPU.
PERIODS_OF_SLEEP = 5


class Steps(NamedTuple):
    time_ns: Ids
    node: Ids


def write_traces(
    folder: Path, selection: Selection, nodes: Nodes, of_profile: Mapping[int, int], of_stream: Mapping[int, int]
) -> None:
    """The mappings give the positions in profile.db."""
    database, count = selection.database, len(of_profile) + len(of_stream)
    with output_file(folder, layout.TRACES) as file:
        header_bytes = layout.LIST.size + layout.PAIR.size
        with file.section("traces", header_bytes + count * layout.TRACE.size) as header:
            pass
        bounds = dict.fromkeys([*of_profile.values(), *of_stream.values()], (file.aligned(), file.aligned()))
        instants = []
        threads = (
            (of_profile[profile], _of_thread(database, database.profiles[profile], pieces))
            for profile, pieces in _by_first(_samples(selection, nodes))
        )
        streams = (
            (of_stream[stream], _of_stream(pieces, nodes)) for stream, pieces in _by_first(_operations(selection))
        )
        for position, pieces in chain(threads, streams):
            first = file.aligned()
            for steps in _without_repeated_idleness(pieces):
                file.stream.write(packed(layout.SAMPLE, steps.time_ns.clip(min=0), steps.node).data)
                instants += steps.time_ns[[0, -1]].clip(min=0).tolist()
            bounds[position] = first, file.stream.tell()
        records = [
            layout.LIST.pack(header + header_bytes, count, layout.TRACE.size),
            layout.PAIR.pack(min(instants, default=0), max(instants, default=0)),
            *(layout.TRACE.pack(position, *pair) for position, pair in bounds.items()),
        ]
        file.fill_in(header, b"".join(records))


def _samples(selection: Selection, nodes: Nodes) -> Iterator[list[Ids]]:
    for profile, time_ns, context in selection.database.pieces(Trace, np.flatnonzero(selection.is_chosen)):
        rows = selection.is_chosen[profile]
        yield [profile[rows], time_ns[rows], nodes.in_trace[context[rows]]]


def _operations(selection: Selection) -> Iterator[list[Ids]]:
    for piece in selection.database.pieces(Operations, np.flatnonzero(selection.is_chosen)):
        rows = selection.is_chosen[piece.profile]
        yield [column[rows] for column in (piece.stream, piece.time_ns, piece.duration_ns, piece.context)]


def _by_first(pieces: Iterable[list[Ids]]) -> Iterator[tuple[int, Iterator[list[Ids]]]]:
    """Regroups the pieces of a table by its first column, by which it is sorted."""
    cut = (
        (int(key[rows[0]]), [one[rows] for one in rest]) for key, *rest in pieces for rows in members(group_rows(key))
    )
    for key, group in groupby(cut, key=lambda pair: pair[0]):
        yield key, (columns for _, columns in group)


def _of_thread(database: Database, thread: ProfileRow, pieces: Iterator[list[Ids]]) -> Iterator[Steps]:
    """With idleness from its start, at its end, and where it slept."""
    manifest = database.manifest
    period_ns = (
        next((1000 * one["period"] for one in manifest.run.events if one["name"] == CPUTIME), 0) or DEFAULT_PERIOD_NS
    )
    has_sleep = not manifest.imported_from and all(metric.name != REALTIME for metric in database.metrics)
    start_ns, end_ns = thread.start_ns, thread.end_ns
    last_ns = None
    for time_ns, node in pieces:
        if last_ns is None and start_ns < time_ns[0]:
            yield Steps(np.array([start_ns]), np.array([IDLE]))
        before = np.append(time_ns[0] if last_ns is None else last_ns, time_ns[:-1])
        woken = np.flatnonzero(has_sleep & (time_ns - before > PERIODS_OF_SLEEP * period_ns))
        yield Steps(np.insert(time_ns, woken, before[woken] + period_ns), np.insert(node, woken, IDLE))
        last_ns = int(time_ns[-1])
    if last_ns is not None and end_ns > last_ns:
        yield Steps(np.array([min(end_ns, last_ns + period_ns) if has_sleep else end_ns]), np.array([IDLE]))


def _of_stream(pieces: Iterator[list[Ids]], nodes: Nodes) -> Iterator[Steps]:
    """A trace shows one thing at a time, so of operations that overlap, the one that began first wins."""
    busy_until = 0
    for start, duration, context in pieces:
        ends = np.maximum.accumulate(np.append(busy_until, start + duration))
        time_ns = np.column_stack([np.maximum(start, ends[:-1]), ends[1:]])
        yield Steps(time_ns.ravel(), np.column_stack([nodes.of_operation[context], np.full(len(start), IDLE)]).ravel())
        busy_until = int(ends[-1])


def _without_repeated_idleness(pieces: Iterator[Steps]) -> Iterator[Steps]:
    was_idle = False
    for time_ns, node in pieces:
        is_idle = node == IDLE
        is_kept = ~(is_idle & np.append(was_idle, is_idle[:-1]))
        was_idle = bool(is_idle[-1])
        if is_kept.any():
            yield Steps(time_ns[is_kept], node[is_kept])
