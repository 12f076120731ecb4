"""The steps of a measured thread. Its samples share the gaps between its visits, as they do for the critical path."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.nests import of_named_regions
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.restriction import spans
from hpcscope.analysis.database.scope import FOREVER_NS
from hpcscope.analysis.database.trees import NONE, Groups, Ids, Mask, follow, group_rows, nearest
from hpcscope.analysis.database.wrapped import CALL_KINDS
from hpcscope.analysis.diagnosis.causes.keys import pack, places_in_runs, run_starts
from hpcscope.analysis.diagnosis.causes.openmp import CLOSES_IDLENESS, OPENS_IDLENESS
from hpcscope.analysis.diagnosis.causes.records import SHORTEST_PERIOD_NS, Points
from hpcscope.analysis.diagnosis.causes.timeline import PERIODS_OF_SLEEP, share_gaps
from hpcscope.analysis.diagnosis.events import clock_period_ns
from hpcscope.analysis.formats.timeline.cursor import Cursor, chained, cut, empty, window_ends
from hpcscope.analysis.formats.timeline.nesting import Frames, Steps, edges_in_order, last_step
from hpcscope.analysis.formats.timeline.recursion import stacked
from hpcscope.analysis.formats.timeline.visits import Kind, Visits, VisitTables
from hpcscope.runtime.model import REALTIME_OFF_CPU
from hpcscope.runtime.traces import take


class _OpenmpEvents(NamedTuple):
    profile: Ids
    time_ns: Ids
    kind: Ids
    context: Ids


class _Pieces(NamedTuple):
    """A window, cut wherever a visit begins or ends. Visits are named by their rows."""

    time_ns: Ids
    edge: Ids  # the visit that begins or ends where the piece starts; NONE for the first
    begins: Mask
    innermost: Ids
    region: Ids  # the innermost
    floor: Ids  # the innermost visit that is stacked
    caller: Ids  # if the edge is that of a stacked visit, the one that it is stacked on; else NONE


class SampledSteps:
    def __init__(self, database: Database, frames: Frames) -> None:
        self._database, self._frames = database, frames
        self._visits = VisitTables(database)
        self._trace = database.lookup(schema.Trace, schema.Trace)
        self._openmp = database.lookup(schema.OpenmpEvents, _OpenmpEvents)
        self._period_ns = max(clock_period_ns(database.manifest.run), SHORTEST_PERIOD_NS)
        contexts = database.contexts
        is_call = np.array([row.kind in CALL_KINDS for row in database.functions], bool)[contexts.function]
        self._in_call = np.append(nearest(contexts.parent, is_call) != NONE, False)
        self._is_function = ~of_named_regions(database)
        self._has_waits = _contexts_with_waits(database.whole)

    def of(self, profile: int) -> Iterator[Steps]:
        thread, sources = self._database.profiles[profile], self._visits.cursors(profile)
        trace = Cursor(schema.Trace, self._trace.pieces(profile))
        openmp = Cursor(_OpenmpEvents, self._openmp.pieces(profile))
        start = min(thread.start_ns, *(cursor.peek(0) for cursor in sources))
        carried, context = empty(Visits), NONE
        for limit in window_ends([*sources, trace, openmp]):
            visits = chained(carried, *(cursor.until(limit) for cursor in sources))
            stop = max(start, limit if limit < FOREVER_NS else int(visits.end_ns.max(initial=thread.end_ns)))
            idle = _idleness(openmp.with_neighbours(limit))
            visits, samples = self._with_waits(visits, idle, trace.with_neighbours(limit), start, stop)
            visits = take(visits, np.lexsort((visits.kind, visits.time_ns)))
            pieces = self._cut_up(visits, len(carried.time_ns), start, stop)
            steps = self._fill(visits, pieces, samples, context, stop)
            carried, start, context = take(visits, visits.end_ns > stop), stop, np.append(context, steps.context)[-1]
            yield steps
        yield last_step(start)

    def _with_waits(
        self, visits: Visits, idle: Visits, trace: schema.Trace, start: int, stop: int
    ) -> tuple[Visits, Points]:
        """Adds OpenMP's waits, REALTIME's, and the silences in which the thread slept. Also gives the true samples."""
        _, time, context = take(trace, ~self._in_call[trace.context])
        # A wait is two records at one context. Between two waits there, the thread ran for less than a period.
        is_first = (places_in_runs(run_starts(context)) % 2 == 0)[:-1] | (np.diff(time) > self._period_ns)
        first = np.flatnonzero(is_first & (np.diff(context) == 0) & self._has_waits[context[:-1]])
        samples = Points(np.delete(time, [first, first + 1]), np.delete(context, [first, first + 1]))
        visits = chained(visits, _clipped(idle, start, stop))
        visits = _with_those_apart(
            visits, _clipped(Visits.of(Kind.WAIT, time[first], time[first + 1], context[first]), start, stop)
        )

        signs = np.sort(np.concatenate([[start, stop], time, visits.time_ns, visits.end_ns]).clip(start, stop))
        rows, half = np.flatnonzero(np.diff(signs) > PERIODS_OF_SLEEP * self._period_ns), self._period_ns // 2
        return _with_those_apart(
            visits, Visits.of(Kind.WAIT, signs[rows] + half, signs[rows + 1] - half, NONE)
        ), samples

    def _cut_up(self, visits: Visits, carried: int, start: int, stop: int) -> _Pieces:
        """The visits are in order, and the first `carried` began in an earlier window."""
        rows = np.arange(count := len(visits.time_ns))
        time, order = np.append(visits.time_ns, visits.end_ns), edges_in_order(visits.time_ns, visits.end_ns)
        rank = np.empty(2 * count, np.int64)
        rank[order] = np.arange(2 * count)

        def innermost(among: Ids) -> Ids:
            found = spans.innermost(spans.Spans(among, rank[among], rank[count + among]))
            edges = np.append(found.start, found.end[-1:])
            return np.concatenate([[NONE], found.context, [NONE]])[edges.searchsorted(np.arange(2 * count + 1))]

        edge = np.append(NONE, np.append(rows, rows)[order])
        begins = np.append(False, order < count)
        regions = np.flatnonzero(visits.kind == Kind.REGION)
        in_region = innermost(regions)
        floor, caller = np.full((2, len(edge)), NONE)
        if len(functions := regions[self._is_function[visits.context[regions]]]):
            outer = (in_region if len(functions) == len(regions) else innermost(functions))[rank[functions]]
            is_stacked = ~self._frames.is_beneath(visits.context[functions], follow(visits.context, outer))
            floor = innermost(functions[is_stacked])
            for side in (0, count):
                caller[1 + rank[side + functions[is_stacked]]] = outer[is_stacked]
        pieces = _Pieces(np.append(start, time[order]), edge, begins, innermost(rows), in_region, floor, caller)
        pieces = cut(pieces, carried, 2 * count + 1 - int((visits.end_ns > stop).sum()))
        pieces.time_ns[0], pieces.edge[0], pieces.begins[0], pieces.caller[0] = start, NONE, False, NONE
        return pieces

    def _fill(self, visits: Visits, pieces: _Pieces, samples: Points, earlier: int, stop: int) -> Steps:
        """`earlier` is where the thread was as the window began."""
        frames, end_ns = self._frames, np.append(pieces.time_ns[1:], stop)
        context, edge = follow(visits.context, pieces.innermost), follow(visits.context, pieces.edge)
        kind = follow(visits.kind, pieces.innermost)
        gaps = np.flatnonzero(kind <= Kind.REGION)

        # Where there is no sample, all that is known is the code that makes both visits.
        around = np.concatenate([[earlier], frames.outer[edge[1:]], [NONE]])
        before, after = around[gaps], around[gaps + 1]
        context[gaps] = np.where(
            np.minimum(before, after) == NONE, np.maximum(before, after), frames.common(before, after)
        )
        piece, time = np.arange(len(context)), pieces.time_ns
        if len(gaps := gaps[end_ns[gaps] > time[gaps]]):
            alike, first = _between_like_visits(visits, pieces, gaps)
            context[gaps], changes = share_gaps(
                Intervals(time[gaps], end_ns[gaps]), alike, context[gaps[first]], samples
            )
            rows = gaps[time[gaps].searchsorted(changes.position, "right") - 1]
            piece, time, context = (
                np.insert(old, rows + 1, new) for old, new in zip((piece, time, context), (rows, *changes), strict=True)
            )

        context = self._fitted(context, visits, follow(visits.context, pieces.region)[piece], kind[piece])

        is_own = pieces.begins | (pieces.edge == np.roll(pieces.innermost, 1))
        is_bound = (is_own & (follow(visits.kind, pieces.edge) != Kind.WAIT))[piece] & run_starts(piece)
        visit, call = (np.where(is_bound, column[piece], NONE) for column in (edge, follow(visits.call, pieces.edge)))
        steps = Steps(time, context, visit, pieces.begins[piece], call, np.zeros(len(time), bool))
        if (pieces.floor != NONE).any() or (pieces.caller != NONE).any():
            floor, caller = (follow(visits.context, rows)[piece] for rows in (pieces.floor, pieces.caller))
            steps = stacked(frames, steps, floor, np.where(run_starts(piece), caller, NONE), edge[piece])
        return take(steps, (steps.visit != NONE) | (np.diff(steps.time_ns, append=stop) > 0) | _precedes(steps.jumps))

    def _fitted(self, context: Ids, visits: Visits, region: Ids, kind: Ids) -> Ids:
        """Makes the steps agree with the visits to regions. The last two are of the visits around each step."""
        frames, region = self._frames, self._frames.frame[region]
        # A region stays in one piece, even across sleep or a sample whose path is not known.
        context = np.where(frames.holds(region, context) | (kind == Kind.CALL), context, region)
        # A sample that was taken as a visit began or ended, but outside its times, must not look like another visit.
        if len(visited := np.unique(frames.frame[visits.context[visits.kind == Kind.REGION]])):
            rows, frame = np.flatnonzero(kind <= Kind.REGION), frames.frame[context]
            while len(rows := rows[frames.depth[frame[rows]] > frames.depth[region[rows]]]):
                stray, frame[rows] = rows[np.isin(frame[rows], visited)], frames.outer[frame[rows]]
                context[stray] = frame[stray]
        scope = self._database.scope
        return context if scope is None else np.where(scope.is_inside[context], context, NONE)


def _between_like_visits(visits: Visits, pieces: _Pieces, gaps: Ids) -> Groups:
    """Groups gaps by the calls or the bounds of regions around them. A wait may come anywhere, so it tells nothing."""
    bounds = np.flatnonzero(follow(visits.kind, pieces.edge) != Kind.WAIT)
    side = np.append(2 * follow(visits.context, pieces.edge[bounds]) + pieces.begins[bounds], NONE)
    after = bounds.searchsorted(gaps, "right")
    return group_rows(pack(side[after - 1], side[after]))


def _contexts_with_waits(database: Database) -> Mask:
    marked = np.zeros(len(database.contexts.parent) + 1, bool)
    if any(metric.name == REALTIME_OFF_CPU for metric in database.metrics):
        for values in database.pieces(schema.Values, np.arange(len(database.profiles))):
            marked[values.context[spans.of_metric(database, values, REALTIME_OFF_CPU) & (values.value > 0)]] = True
    return marked


def _idleness(events: _OpenmpEvents) -> Visits:
    _, time, kind, context = events
    rows = np.flatnonzero(np.isin(kind[:-1], OPENS_IDLENESS) & np.isin(kind[1:], CLOSES_IDLENESS))
    return Visits.of(Kind.WAIT, time[rows], time[rows + 1], context[rows])


def _clipped(waits: Visits, start: int, stop: int) -> Visits:
    waits = waits._replace(time_ns=waits.time_ns.clip(start, stop), end_ns=waits.end_ns.clip(start, stop))
    return take(waits, waits.end_ns > waits.time_ns)


def _with_those_apart(visits: Visits, waits: Visits) -> Visits:
    """Adds the waits that overlap no call and no other wait."""
    if not len(waits.time_ns):
        return visits
    known = Intervals.covered(*(edge[visits.kind != Kind.REGION] for edge in (visits.time_ns, visits.end_ns)))
    return chained(visits, take(waits, known.length_before(waits.end_ns) == known.length_before(waits.time_ns)))


def _precedes(marked: Mask) -> Mask:
    return np.append(marked[1:], False)
