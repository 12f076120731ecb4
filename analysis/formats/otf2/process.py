"""Puts one process of a trace together, as the runtime's reader does for one of ours."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, follow
from hpcscope.analysis.formats.otf2.definitions import Counter, Definitions, Location, Owner
from hpcscope.analysis.formats.otf2.events import Events, load_events
from hpcscope.analysis.formats.otf2.gpu import read_gpu
from hpcscope.analysis.formats.otf2.mpi import read_mpi
from hpcscope.analysis.formats.otf2.openmp import Teams
from hpcscope.analysis.formats.otf2.protocol import Record
from hpcscope.analysis.formats.otf2.references import is_our_export
from hpcscope.analysis.formats.otf2.visits import ApiCalls, Profile, Visits
from hpcscope.runtime.gpu.model import GPU_CALL
from hpcscope.runtime.model import REALTIME, Calls, Ending, Metric, Process, Thread, TracePiece, Unreadable
from hpcscope.runtime.mpi.model import MPI_CALL
from hpcscope.runtime.traces import take

WALL_TIME = Metric(REALTIME, "nanoseconds", "wall-clock time, from each enter and leave", False)
VISITS = Metric("CALLS", "count", "visits to regions", False)
TRACE_PIECE_ROWS = 1 << 18

# OTF2's numbers.
COUNTS_FROM_START = 0
DOUBLE = 10
MEASUREMENT_OFF = 2

_UNITS: dict[str, tuple[Literal["count", "nanoseconds", "bytes"], float]] = {
    "s": ("nanoseconds", 1e9),
    "seconds": ("nanoseconds", 1e9),
    "usec": ("nanoseconds", 1e3),
    "byte": ("bytes", 1),
    "bytes": ("bytes", 1),
}


def read_process(owner: Owner, anchor: Path, folder: Path, definitions: Definitions) -> Process | Unreadable:
    locations = [*owner.threads, *owner.streams]
    loaded = [load_events(folder, location, definitions) for location in locations]
    who = "the process" if owner.rank is None else f"rank {owner.rank}"
    damage = [text for pair in zip(locations, loaded, strict=True) for text in _damage(anchor, who, *pair)]
    spans = [events.span for events in loaded if events.span]
    if not spans:
        return Unreadable(anchor, f"{anchor} has no events of {who} that can be read")
    span = min(first for first, _ in spans), max(last for _, last in spans)
    on_host, on_gpu = loaded[: len(owner.threads)], loaded[len(owner.threads) :]
    is_whole = not any(events.is_cut or events.left_open for events in loaded)
    program = next((events.program for events in loaded if events.program), None)

    visits = Visits(on_host, definitions)
    teams = Teams(visits, np.array([(events.span or span)[1] for events in on_host], np.int64))
    # In our own exports, a worker has its whole call path.
    profile = Profile(visits, visits.parent if is_our_export(definitions) else teams.parents())
    context = follow(profile.of_visit, visits.current)
    profile.add(WALL_TIME, context[:-1], np.diff(visits.time_ns), profile.of_visit)
    profile.add(VISITS, profile.of_visit, np.ones(len(profile.of_visit)))
    _add_counters(on_host, visits, profile, context, definitions)
    threads = [
        _thread(index, location, events, context[visits.bounds[index] :], span)
        for index, (location, events) in enumerate(zip(owner.threads, on_host, strict=True))
    ]
    gpu_visits = Visits(on_gpu, definitions)
    del loaded, on_host, on_gpu
    openmp_events = teams.events(profile) if teams.executions else None

    is_mpi, is_gpu = profile.outermost(MPI_CALL), profile.outermost(GPU_CALL)
    both = ApiCalls.among(visits, profile, is_mpi | is_gpu)
    mpi_calls, gpu_calls = take(both, is_mpi[both.context]), take(both, is_gpu[both.context])
    del both
    mpi = None
    if len(mpi_calls.thread):
        mpi, mpi_calls = read_mpi(visits, profile, mpi_calls, gpu_calls, definitions, owner.rank or 0)
    was_paused = MEASUREMENT_OFF in visits.records(Record.MeasurementOnOff).fields[:, 0]
    watched = span if is_whole and not was_paused else None
    gpu, losses = read_gpu(visits, gpu_visits, profile, gpu_calls, owner, definitions, watched)
    calls = Calls._make(map(np.append, mpi_calls[: len(Calls._fields)], gpu_calls))
    calls = take(calls, np.argsort(np.append(mpi_calls.enter, gpu_calls.enter), kind="stable"))

    bounds, time_ns = visits.bounds.tolist(), visits.time_ns

    def trace() -> Iterator[TracePiece]:
        for thread, (first, end) in enumerate(pairwise(bounds)):
            for start in range(first, end, TRACE_PIECE_ROWS):
                rows = slice(start, min(start + TRACE_PIECE_ROWS, end))
                yield TracePiece(thread, time_ns[rows], context[rows])

    statuses = [status for status in visits.records(Record.ProgramEnd).fields[:, 0].tolist() if abs(status) < 2**31]
    return Process(
        path=anchor,
        host=owner.host,
        pid=program.pid % 2**31 if program else 0,
        parent_pid=0,
        rank=owner.rank,
        commands=[[definitions.strings[word] for word in program.words]] if program else [],
        start_ns=span[0],
        end_ns=span[1],
        ending=Ending.EXITED if is_whole else Ending.UNFINISHED,
        exit_status=statuses[0] if statuses else None,
        # Work on a GPU is counted under a thread, even where the trace has none.
        threads=threads or [Thread(0, 0, "", *span, is_whole, None, span[1], 0, 0, 0)],
        origins=list(profile.labels),
        metrics=profile.metrics,
        contexts=profile.contexts(),
        values=profile.values(),
        warnings=[*damage, *(f"{who} {loss}" for loss in (*losses, *_losses(visits, definitions)))],
        trace=trace,
        was_paused=was_paused,
        calls=lambda: calls,
        job_size=definitions.job_size,
        openmp_events=(lambda: openmp_events) if openmp_events else None,
        gpu=gpu,
        mpi=mpi,
    )


def _thread(index: int, location: Location, events: Events, context: Ids, span: tuple[int, int]) -> Thread:
    start_ns, end_ns = events.span or (span[0], span[0])
    # The last step of a thread that ended leaves its last region.
    step = events.whole_steps - (1 if events.left_open else 2)
    last_context = int(context[step]) if step >= 0 and context[step] != NONE else None
    ended = not (events.is_cut or events.left_open)
    return Thread(index, 0, location.name, start_ns, end_ns, ended, last_context, end_ns, 0, 0, 0)


def _add_counters(
    threads: Sequence[Events], visits: Visits, profile: Profile, context: Ids, definitions: Definitions
) -> None:
    """What a counter gained goes to the context in which it was next read."""
    gains = defaultdict[Counter, list[tuple[Ids, Ids]]](list)
    for events, first in zip(threads, visits.bounds, strict=False):
        for metric, rows in events.counters.items():
            where = follow(context, first + rows[1:, 0] - 1)
            for column, counter in enumerate(definitions.counters[metric], 1):
                if counter.mode == COUNTS_FROM_START:
                    with np.errstate(all="ignore"):
                        gain = np.diff(rows[:, column].view(np.float64) if counter.type == DOUBLE else rows[:, column])
                    gains[counter].append((where, np.where((gain > 0) & (gain < 2**62), gain, 0)))
    for counter, pieces in gains.items():
        unit, factor = _UNITS.get(counter.unit.lower(), ("count", 1))
        where, gain = map(np.concatenate, zip(*pieces, strict=True))
        profile.add(
            Metric(counter.name, unit, counter.description, False),
            where,
            gain * counter.scale * factor,
            profile.of_visit,
        )


def _damage(anchor: Path, who: str, location: Location, events: Events) -> Iterator[str]:
    where = f"{who} ({location.name}, {anchor.stem}/{location.number}.evt)"
    if events.is_cut:
        yield f"{anchor} is damaged or cut short in {where}; the events from there on are left out"
    elif events.left_open:
        yield f"{anchor} leaves regions open in {where}: {events.left_open:,}; they end at its last event"
    if events.strays:
        yield f"{anchor} leaves regions out of turn in {where}: {events.strays:,}; times near them may be misplaced"


def _losses(visits: Visits, definitions: Definitions) -> Iterator[str]:
    """Each completes a sentence about the process."""
    if count := len(visits.locations_of(Record.CallingContextSample)):
        yield f"has samples, which are left out: {count:,}; only its instrumented regions are shown"
    if count := len(visits.locations_of(Record.Unknown)):
        yield f"has events that the installed otf2 does not know: {count:,}; run `pip install --upgrade otf2`"
    flushes = visits.records(Record.BufferFlush)
    if len(flushes.kind):
        seconds = (definitions.clock.at(flushes.fields[:, 0]) - flushes.time_ns).sum() / 1e9
        yield f"stopped for {seconds:.3f} s to write its trace, which distorts the times; raise SCOREP_TOTAL_MEMORY"
