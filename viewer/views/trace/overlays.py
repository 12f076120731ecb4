"""What is drawn over the rows: the critical path, waiting, blame, and arrows. It needs the whole trace in memory."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.diagnosis.causes.graph import WAIT_STATES, Wait
from hpcscope.analysis.diagnosis.causes.keys import Column, run_starts, totals
from hpcscope.analysis.diagnosis.causes.lanes import Lanes
from hpcscope.analysis.diagnosis.causes.records import Records, joined
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.traces import take
from hpcscope.viewer.session import Answer, Session
from hpcscope.viewer.views.trace.pictures import Trace, Window
from hpcscope.viewer.views.trace.rows import Rows
from hpcscope.viewer.views.trace.tracks import Steps, with_ends

# The analyses are imported late: the first picture needs none of them.
if TYPE_CHECKING:
    from hpcscope.analysis.diagnosis.causes.analysis import Causes

MOST_EXACT_RECORDS = 2_000_000
MOST_SAMPLES = 10_000_000
MOST_LINKS_DRAWN = 60
FULL_BLAME = 255


class Links(NamedTuple):
    """Those that most deserve drawing come first."""

    from_row: Column
    from_ns: Ids
    to_row: Column
    to_ns: Ids

    def within(self, window: Window) -> Answer:
        """As in source.js."""
        found = np.flatnonzero((self.from_ns <= window.end) & (self.to_ns >= window.start))
        found = found[np.isin(self.from_row[found], window.rows) & np.isin(self.to_row[found], window.rows)]
        return take(self, found[:MOST_LINKS_DRAWN])._asdict() | {"total": len(found)}


class Overlay(NamedTuple):
    track_of: Callable[[int], Steps] | None  # 0 is for nothing
    links: Links
    facts: Answer


class _Axis(NamedTuple):
    """Turns the analysis's positions into rows and times."""

    lanes: Lanes
    rows: Rows

    def row(self, position: Ids) -> Ids:
        return np.asarray(np.append(NONE, self.rows.of_source)[self.lanes.of(position)])

    def time(self, position: Ids) -> Ids:
        return self.lanes.time(position) - self.rows.start_ns

    def links(self, source: Ids, target: Ids) -> Links:
        links = Links(self.row(source), self.time(source), self.row(target), self.time(target))
        return take(links, (links.from_row != NONE) & (links.to_row != NONE) & (links.from_row != links.to_row))

    def tracks(self, begin: Ids, end: Ids, value: Column) -> Callable[[int], Steps]:
        """From sorted stretches that do not overlap."""
        firsts = begin.searchsorted(self.lanes.edge)

        def track_of(row: int) -> Steps:
            lane = 1 + self.rows.source[row]
            own = slice(firsts[lane], firsts[lane + 1])
            edge = np.column_stack([begin[own], end[own]]).ravel().clip(self.lanes.start[lane], self.lanes.end[lane])
            values = np.zeros(len(edge) + 1, value.dtype)
            values[1::2] = value[own]
            shift = self.lanes.start_ns[lane] - self.lanes.start[lane] - self.rows.start_ns
            return Steps(with_ends(edge + shift), values)

        return track_of


def refusal(session: Session) -> str | None:
    loader = session.shared(Trace).loader
    if loader.exact_records <= MOST_EXACT_RECORDS and len(loader.samples) <= MOST_SAMPLES:
        return None
    return (
        f"Overlays and arrows are for traces of up to {MOST_EXACT_RECORDS:,} calls, GPU operations and OpenMP events, "
        f"and {MOST_SAMPLES:,} samples. This one has {loader.exact_records:,} and {len(loader.samples):,}. "
        f"For its critical path, waits and blame, run: {shlex.join(['pyprof', 'path', *session.arguments])}"
    )


def _check_size(session: Session) -> None:
    if reason := refusal(session):
        raise HpcscopeError(reason)


def _causes(session: Session) -> tuple["Causes", _Axis]:
    from hpcscope.analysis.diagnosis.causes.analysis import Causes

    _check_size(session)
    causes = Causes(session.database)
    return causes, _Axis(causes.lanes, session.shared(Trace).rows)


def _shuffled(links: Links) -> Links:
    """So that the first few of any interval are a fair choice."""
    return take(links, np.random.default_rng(0).permutation(len(links.to_ns)))


def _path(session: Session) -> Overlay:
    causes, axis = session.shared(_causes)
    start, end = causes.path
    order = np.lexsort((axis.time(end), axis.time(start)))
    hops = axis.links(end[order[:-1]], start[order[1:]])
    return Overlay(axis.tracks(start, end, np.ones(len(start), np.uint8)), _shuffled(hops), {})


def _waiting(session: Session) -> Overlay:
    """A value tells both the kind of a wait and the row that caused it."""
    causes, axis = session.shared(_causes)
    waits = take(causes.waited, np.isin(causes.waited.kind, WAIT_STATES))
    value = ((axis.row(waits.cause) + 2) * len(Wait) + waits.kind).astype(np.uint32)
    longest = np.argsort(waits.begin - waits.release, kind="stable")
    kinds = [kind.name.lower().replace("_", " ").replace("openmp", "OpenMP").replace("gpu", "GPU") for kind in Wait]
    links = axis.links(waits.cause[longest], waits.release[longest])
    return Overlay(axis.tracks(waits.begin, waits.release, value), links, {"kinds": kinds})


def _blame(session: Session) -> Overlay:
    """A value is the blame of a frame on a row, in parts of the largest. Waits pass their blame on, so have none."""
    causes, axis = session.shared(_causes)
    blame, timeline, frame = causes.blame, causes.timeline, causes.places.frame
    (blamed,), ns = totals(blame.ns, blame.lane * len(frame) + frame[blame.place])
    most_ns = float(ns.max(initial=0))
    key = causes.lanes.of(timeline.edge[:-1]) * len(frame) + frame[timeline.place]
    firsts = np.flatnonzero(run_starts(key))
    waits = Intervals(causes.waited.begin, causes.waited.release)
    edge = np.unique(np.concatenate([timeline.edge[firsts], timeline.edge[-1:], *waits]))
    key = key[timeline.piece_at(edge[:-1])]
    value = np.append(np.round(FULL_BLAME * ns / (most_ns or 1)), 0).astype(np.uint8)
    found = blamed.searchsorted(key)
    rows = np.flatnonzero((np.append(blamed, NONE)[found] == key) & (value[found] > 0) & ~waits.holds(edge[:-1]))
    facts: dict[str, Any] = {"most_ns": most_ns, "total_ns": float(ns.sum()), "full": FULL_BLAME}
    return Overlay(axis.tracks(edge[rows], edge[rows + 1], value[found[rows]]), session.shared(_waiting).links, facts)


def _arrows(session: Session) -> Overlay:
    """From the start of a send to the end of its receive, and from a launch to the start of its operation."""
    from hpcscope.analysis.diagnosis.causes.messages import Matching
    from hpcscope.analysis.diagnosis.causes.mpi import Mpi

    _check_size(session)
    records = Records(session.database)
    axis, mpi = _Axis(records.lanes, session.shared(Trace).rows), Mpi(records)
    matching = Matching(mpi)
    messages = axis.links(mpi.entry(matching.send), records.calls.end[mpi.messages.call[matching.receive]])
    launched = take(records.operations, records.operations.call != NONE)
    started = records.lanes.position(records.lanes.first_stream + launched.stream, launched.time_ns)
    launches = axis.links(records.calls.begin[launched.call], started)
    return Overlay(None, _shuffled(joined(Links, [messages, launches])), {})


OVERLAYS = {"path": _path, "waiting": _waiting, "blame": _blame, "arrows": _arrows}
