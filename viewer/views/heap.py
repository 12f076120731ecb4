"""The heap of one process over time, for the trace view."""

from collections.abc import Iterator

import numpy as np

from hpcscope.analysis.database.schema import HeapChanges
from hpcscope.analysis.diagnosis.memory import Curve, heap_curve
from hpcscope.viewer.session import Answer, Question, Session, Stored, View, whole_number

MOST_POINTS = 100_000
MOST_STORED_POINTS = 200_000  # of all processes


def has_heap(session: Session) -> bool:
    return len(session.database.lookup(HeapChanges, HeapChanges)) > 0


def _points(session: Session, process: int, most: int) -> Answer:
    """A longer curve keeps the highest level in each of `most` even steps."""
    database = session.database
    own = np.flatnonzero([profile.process == process for profile in database.profiles])
    time_ns, growth = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for piece in database.pieces(HeapChanges, own):
        rows = np.isin(piece.profile, own)
        time_ns.append(piece.time_ns[rows])
        growth.append((piece.bytes - piece.freed_bytes)[rows])
    curve = heap_curve(np.concatenate(time_ns), np.concatenate(growth))
    if len(curve.live) > most:
        edges = curve.time_ns[0] + np.linspace(0, np.ptp(curve.time_ns) + 1, most + 1).astype(np.int64)
        curve = Curve(edges, np.append(curve.highest(edges), curve.live[-1]))
    end_ns = curve.time_ns.max(initial=database.processes[process].end_ns) + 1
    return {"time_ns": np.append(curve.time_ns, end_ns) - database.origin_ns, "bytes": np.append(curve.live, 0)}


def _heap(session: Session, question: Question) -> Answer:
    return _points(session, whole_number(question, "process", range(len(session.database.processes))), MOST_POINTS)


def _store(session: Session) -> Iterator[Stored]:
    processes = len(session.database.processes) if has_heap(session) else 0
    for process in range(processes):
        points = _points(session, process, max(MOST_STORED_POINTS // processes, 1))
        yield Stored("heap", {"process": str(process)}, points)


VIEW = View({"heap": _heap}, _store)
