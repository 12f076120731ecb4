"""Writes the threads: their enters and leaves, and all that goes between."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from otf2 import Type

from hpcscope.analysis.database.schema import Dependencies, DependencyKind
from hpcscope.analysis.database.scope import FOREVER_NS
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.formats import timeline
from hpcscope.analysis.formats.otf2.export.archive import Archive
from hpcscope.analysis.formats.otf2.export.encoding import Events
from hpcscope.analysis.formats.otf2.export.messages import Mpi
from hpcscope.analysis.formats.otf2.export.steps import Steps
from hpcscope.analysis.formats.otf2.export.teams import Teams
from hpcscope.analysis.formats.otf2.references import Reference
from hpcscope.analysis.formats.otf2.visits import ordinals
from hpcscope.analysis.formats.timeline.cursor import Cursor
from hpcscope.runtime.gpu.model import GPU_CALL
from hpcscope.runtime.traces import take

MOST_DEPENDENCIES = 32  # of one kind in one call
MOST_ARGUMENTS = 10_000  # an event must fit in a chunk
UNKNOWN_STATUS = -(2**63)
REFERENCES = {
    DependencyKind.HOST_WAITS: Reference.AWAITS,
    DependencyKind.HOST_POLLS: Reference.POLLS,
    DependencyKind.STREAM_WAITS: Reference.HOLDS_FOR,
}


class Threads:
    def __init__(self, archive: Archive, lines: timeline.Timeline, mpi: Mpi) -> None:
        self._archive, self._lines, self._mpi = archive, lines, mpi
        database = archive.database
        self._dependencies = database.lookup(Dependencies, Dependencies)
        self._is_gpu_call = np.array([row.kind == GPU_CALL for row in database.functions], bool)
        streams = range(len(database.streams))
        self._of_stream = np.array([*(archive.system.of_stream.get(one, NONE) for one in streams), NONE])

    def write(self, profile: int, teams: Teams) -> None:
        archive = self._archive
        row, location = archive.database.profiles[profile], archive.system.of_profile[profile]
        counter = archive.counters and archive.counters.of_thread(profile)
        messages, bounds = self._mpi.of_thread(profile), teams.bounds(profile)
        dependencies = Cursor(Dependencies, self._dependencies.pieces(profile), "call")

        def mark(time_ns: int, is_end: bool) -> None:
            turn, time = np.array([0]), np.array([time_ns])
            readings = [counter.events(turn, time)] if counter else []
            program = []
            if location == archive.system.of_process[row.process]:
                program = self._program(row.process, time_ns, is_end)
            archive.encoder.write(location, [*readings, *program] if is_end else [*program, *readings])

        pieces = map(Steps, self._lines.events(profile))
        first = next(pieces, None)
        now = min(row.start_ns, bounds.peek(0), int(first.time_ns[0]) if first else FOREVER_NS)
        mark(now, is_end=False)
        for steps in chain([first] if first else [], pieces):
            now = int(steps.time_ns[-1])
            events = [*teams.events(bounds.until(now), steps), *messages.events(steps)]
            if counter:
                events.append(counter.events(steps.turn - 1, steps.time_ns))
            events += self._references(steps, dependencies.until(steps.last_call + 1))
            region = archive.regions.of(steps.function)
            for name, rows in (("Enter", steps.is_enter), ("Leave", ~steps.is_enter)):
                events.append(Events(name, steps.turn[rows], steps.time_ns[rows], [region[rows]]))
            archive.encoder.write(location, events)
        rest = bounds.until(FOREVER_NS)
        nothing = np.empty(0, np.int64)
        archive.encoder.write(
            location, teams.events(rest, Steps(timeline.Events(nothing, nothing > 0, nothing, nothing, nothing)))
        )
        mark(max(now, row.end_ns, int(rest.time_ns.max(initial=0))), is_end=True)
        archive.encoder.end(location)

    def _program(self, process: int, time_ns: int, is_end: bool) -> list[Events]:
        catalog, row = self._archive.catalog, self._archive.database.processes[process]
        turn, time = np.array([0]), np.array([time_ns])
        if is_end:
            return [Events("ProgramEnd", turn, time, [UNKNOWN_STATUS if row.exit_status is None else row.exit_status])]
        name, *arguments = map(catalog.text, next(filter(None, row.commands[::-1]), [""])[: MOST_ARGUMENTS + 1])
        attribute = catalog.shared("Attribute", "ProcessId", "", Type.UINT64)
        return [
            Events("AttributeList_AddUint64", turn, time, (attribute, row.pid)),
            Events("ProgramBegin", turn, time, (name, len(arguments), np.array([arguments], np.uint32))),
        ]

    def _references(self, steps: Steps, dependencies: Dependencies) -> Iterator[Events]:
        """The attributes of the calls of GPUs' APIs."""
        attribute = self._archive.attribute
        calls = np.flatnonzero(self._is_gpu_call[steps.function] & steps.is_enter & (steps.call != NONE))
        fields = attribute(Reference.CALL), steps.call[calls]
        yield Events("AttributeList_AddUint64", steps.turn[calls], steps.time_ns[calls], fields)

        is_shown = (dependencies.kind != DependencyKind.STREAM_WAITS) | (self._of_stream[dependencies.stream] != NONE)
        rows = take(dependencies, is_shown & (steps.entering(dependencies.call) != NONE))
        step, repeat = steps.entering(rows.call), ordinals(rows.call, rows.kind)
        for kind, reference in REFERENCES.items():
            for number in np.unique(repeat[rows.kind == kind])[:MOST_DEPENDENCIES].tolist():
                own = (rows.kind == kind) & (repeat == number)
                when = steps.turn[step[own]], steps.time_ns[step[own]]
                yield Events("AttributeList_AddUint64", *when, (attribute(reference, number), rows.operation[own]))
                if kind == DependencyKind.STREAM_WAITS:
                    held = attribute(Reference.HOLDS, number), self._of_stream[rows.stream[own]]
                    yield Events("AttributeList_AddLocationRef", *when, held)
