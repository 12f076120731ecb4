"""What ran at each position of the axis.

Calls, OpenMP's waits and GPU operations are known exactly. The gaps between them are known from samples, and most may
be far shorter than the sampling period. So the gaps of one thread that follow and precede the same two calls are laid
end to end, and there each moment belongs to the nearest sample.
"""

from collections.abc import Iterator
from itertools import chain, pairwise, starmap
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, group_rows
from hpcscope.analysis.diagnosis.causes.keys import Column, pack, run_starts, sorted_by, totals
from hpcscope.analysis.diagnosis.causes.lanes import Lanes
from hpcscope.analysis.diagnosis.causes.places import NOT_MEASURED, NOT_STARTED, Places
from hpcscope.analysis.diagnosis.causes.records import Points, Records, Spans, joined
from hpcscope.runtime.model import OFF_CPU, OUTSIDE_REGIONS, REALTIME, UNSAMPLED
from hpcscope.runtime.traces import take

# A thread that goes for so many periods without a sample or a call is not running.
PERIODS_OF_SILENCE = 4
# Up to this many, it may just be sharing its CPU, and the samples around still say what it was doing.
PERIODS_OF_SLEEP = 8
PIECES_AT_ONCE = 1 << 21
RECORDS_AT_ONCE = 1 << 17  # but a lane is never divided


class Charges(NamedTuple):
    lane: Ids
    place: Ids
    ns: Amounts


class Timeline(NamedTuple):
    """Piece `i` lasts from `edge[i]` to `edge[i + 1]`."""

    lanes: Lanes
    edge: Ids
    place: Column

    def piece_at(self, position: Ids) -> Ids:
        return np.searchsorted(self.edge[:-1], position, "right") - 1

    def overlaps(self, intervals: Intervals) -> Iterator[tuple[Ids, Ids]]:
        """The pieces that lie in some intervals, a batch at a time, and for how long each does."""
        for first in range(0, len(self.place), PIECES_AT_ONCE):
            edge = self.edge[first : first + PIECES_AT_ONCE + 1]
            near = slice(intervals.end.searchsorted(edge[0]), intervals.start.searchsorted(edge[-1]))
            lengths = np.diff(Intervals(intervals.start[near], intervals.end[near]).length_before(edge))
            yield first + np.flatnonzero(lengths), lengths[lengths != 0]

    def charges(self, intervals: Intervals) -> Charges:
        batches = (
            totals(ns, self.lanes.of(self.edge[rows]), self.place[rows]) for rows, ns in self.overlaps(intervals)
        )
        return summed(joined(Charges, ((*keys, ns) for keys, ns in batches)))


def summed(charges: Charges) -> Charges:
    (lane, place), ns = totals(charges.ns, charges.lane, charges.place)
    return Charges(lane, place, ns)


def build_timeline(records: Records, places: Places, known: list[Spans], signs: Ids) -> tuple[Timeline, Intervals]:
    """Also gives where threads were silent though they were measured.

    `known` has what the trace shows; a span without length only parts two gaps. `signs` are other signs of life.
    """
    lanes = records.lanes
    is_exact = records.database.manifest.has_exact_trace
    samples = _without_preemptions(records)
    if is_exact:
        known = [*(take(spans, spans.begin >= lanes.edge[lanes.first_stream]) for spans in known), _held(records)]
        samples = take(samples, np.arange(0))
    spans = _in_order(known, lanes)
    gaps = Intervals(spans.end[:-1], spans.begin[1:])
    unknown = OUTSIDE_REGIONS if is_exact else UNSAMPLED
    unsampled, not_started = (places.add(name, np.array([NONE])) for name in (unknown, NOT_STARTED))
    callers = np.append(places.callers(np.arange(len(records.database.contexts.parent))), NONE)

    def around(gap: Ids) -> Ids:
        """Where there is no sample, all that is known is the code that makes both calls."""
        sides = (take(spans, gap + side) for side in (0, 1))
        before, after = (np.where(end > begin, callers[context], context) for begin, end, context in sides)
        # On a stream, the time before an operation is the latency of the call that launched it.
        return np.where(gaps.start[gap] >= lanes.edge[lanes.first_stream], after, places.common_ancestor(before, after))

    def filled(first: int, last: int) -> Points:
        """Where each piece of these gaps, and of the spans before them, begins."""
        begin, end, context = (column[first : last + 1] for column in spans)
        kind, first_of_kind = group_rows(pack(lanes.of(end[:-1]), context[:-1], context[1:]))
        fallback = around(first + first_of_kind)
        fallback = np.select([lanes.of(end[first_of_kind]) == 0, fallback == NONE], [not_started, unsampled], fallback)
        own = slice(*samples.position.searchsorted([begin[0], begin[-1]]))
        opening, changes = share_gaps(
            Intervals(end[:-1], begin[1:]), kind, fallback, Points(samples.position[own], samples.context[own])
        )
        edge = np.empty(2 * len(begin) - 1, np.int64)
        place = np.empty(len(edge), np.int32)
        edge[::2], edge[1::2] = begin, end[:-1]
        place[::2], place[1::2] = np.where(context == NONE, unsampled, context), opening
        part = _with_changes(Timeline(lanes, edge, place[:-1]), changes)
        return Points(part.edge[:-1], part.place)

    # Lanes do not depend on each other, and the temporaries are several times the size of the result.
    first_span = spans.begin.searchsorted(lanes.edge)
    batch = (first_span + samples.position.searchsorted(lanes.edge)) // RECORDS_AT_ONCE
    bounds = np.union1d(first_span[run_starts(batch)], first_span[-1:]).tolist()
    closing = Points(lanes.edge[-1:], np.empty(0, np.int32))
    timeline = Timeline(lanes, *joined(Points, chain(starmap(filled, pairwise(bounds)), [closing])))

    silences, gap = _silences(records, gaps, np.sort(np.append(samples.position, signs)))
    if is_exact:
        return timeline, take(silences, np.arange(0))
    is_long = silences.end - silences.start > PERIODS_OF_SLEEP * records.period_ns
    is_pause = is_long & _may_be_pause(records, silences)
    if is_pause.any():
        not_measured = places.add(NOT_MEASURED, np.full(np.count_nonzero(is_pause), NONE))
        timeline = painted(timeline, take(silences, is_pause), not_measured)
    if all(metric.name != REALTIME for metric in records.database.metrics):
        asleep = is_long & ~is_pause
        timeline = painted(timeline, take(silences, asleep), places.add(OFF_CPU, around(gap[asleep])))
    return timeline, take(silences, ~is_pause)


def _may_be_pause(records: Records, silences: Intervals) -> Mask:
    """The trace does not say when the measurement was on, but a delay and a duration leave one stretch."""
    run, lanes = records.database.manifest.run, records.lanes
    if run.start_paused or not run.measures_part:
        return np.full(len(silences.start), run.start_paused)
    lane = lanes.of(silences.start)

    def is_empty(start: Ids, end: Ids) -> Mask:
        traced = records.calls.begin, records.samples.position
        return np.asarray(sum(at.searchsorted(end) - at.searchsorted(start) for at in traced) == 0)

    is_first = is_empty(lanes.start[lane] + records.period_ns, silences.end)
    is_last = is_empty(silences.start, lanes.end[lane] - records.period_ns)
    return np.asarray((is_first & bool(run.delay)) | (is_last & (run.duration is not None)))


def _without_preemptions(records: Records) -> Points:
    """REALTIME traces time off the CPU, where it knows no cause, as a pair of records. Only long ones are sleep."""
    position, context = records.samples
    rows = np.flatnonzero(records.are_named(context, OFF_CPU.__eq__))
    if not len(rows):
        return records.samples
    is_sleep = (np.diff(rows) == 1) & (np.diff(position[rows]) > PERIODS_OF_SLEEP * records.period_ns)
    kept = np.ones(len(position), bool)
    kept[rows] = False
    kept[rows[:-1][is_sleep]] = kept[rows[1:][is_sleep]] = True
    return take(records.samples, kept)


def _held(records: Records) -> Spans:
    """Each record of an exact trace holds until the next."""
    position, context = records.samples
    end = records.lanes.end[records.lanes.of(position)]
    end[:-1] = np.minimum(end[:-1], position[1:])
    return Spans(position, end, context)


def _in_order(known: list[Spans], lanes: Lanes) -> Spans:
    """With the edges of the lanes. Where spans overlap, the one that began first wins."""
    edges = Spans(lanes.edge, lanes.edge, np.full(len(lanes.edge), NONE, np.int32))
    spans = joined(Spans, [edges, *((begin, end, context.astype(np.int32)) for begin, end, context in known)])
    spans = take(spans, sorted_by(spans.begin, spans.end > spans.begin))
    reached = np.append(0, np.maximum.accumulate(spans.end)[:-1])
    if (spans.begin >= reached).all():
        return spans
    return take(spans._replace(begin=np.maximum(spans.begin, reached)), spans.end >= reached)


def share_gaps(gaps: Intervals, kind: Ids, fallback: Ids, samples: Points) -> tuple[Column, Points]:
    """What each gap begins with, and where that changes inside gaps."""
    order = np.argsort(kind, kind="stable")
    laid = np.append(0, np.cumsum((gaps.end - gaps.start)[order]))
    laid_start = np.empty(len(order), np.int64)
    laid_start[order] = laid[:-1]
    kind_start = laid[:-1][run_starts(kind[order])]

    samples = take(samples, gaps.holds(samples.position) & (samples.context != NONE))
    gap = np.searchsorted(gaps.start, samples.position, "right") - 1
    at = laid_start[gap] + samples.position - gaps.start[gap]
    by_time = np.argsort(at, kind="stable")
    at, of_kind, context = at[by_time], kind[gap[by_time]], samples.context[by_time]
    reach = np.where(run_starts(of_kind), kind_start[of_kind], (at + np.roll(at, 1) + 1) // 2)

    # Among equal cuts the last one holds, and so a kind's first sample displaces its fallback.
    cut, owner = np.append(kind_start, reach), np.append(fallback, context).astype(np.int32)
    by_cut = np.argsort(cut, kind="stable")
    cut, owner = cut[by_cut], owner[by_cut]
    is_change = run_starts(owner) & (cut < laid[-1])
    row = np.searchsorted(laid, cut[is_change], "right") - 1
    changes = Points(gaps.start[order[row]] + cut[is_change] - laid[row], owner[is_change])
    opening = np.empty(len(order), np.int32)
    opening[order] = owner[np.searchsorted(cut, laid[:-1], "right") - 1]
    return opening, take(changes, np.argsort(changes.position, kind="stable"))


def _with_changes(timeline: Timeline, changes: Points) -> Timeline:
    """They must be sorted. Pieces without length are left out."""
    rows = timeline.piece_at(changes.position) + 1
    edge, place = np.insert(timeline.edge, rows, changes.position), np.insert(timeline.place, rows, changes.context)
    has_length = edge[1:] > edge[:-1]
    return Timeline(timeline.lanes, edge[np.append(has_length, True)], place[has_length])


def _silences(records: Records, gaps: Intervals, signs: Ids) -> tuple[Intervals, Ids]:
    """And the gap that each lies in."""
    lanes, period = records.lanes, records.period_ns
    on_thread = (gaps.start >= lanes.edge[1]) & (gaps.start < lanes.edge[lanes.first_stream])
    rows = np.flatnonzero((gaps.end - gaps.start > PERIODS_OF_SILENCE * period) & on_thread)
    inside = signs[take(gaps, rows).holds(signs)]
    start, end = np.sort(np.append(gaps.start[rows], inside)), np.sort(np.append(gaps.end[rows], inside))
    is_long = end - start > PERIODS_OF_SILENCE * period
    start, end = start[is_long] + period // 2, end[is_long] - period // 2
    return Intervals(start, end), np.searchsorted(gaps.start, start, "right") - 1


def painted(timeline: Timeline, intervals: Intervals, place: Ids) -> Timeline:
    if not len(place):
        return timeline
    resumed = timeline.place[timeline.piece_at(intervals.end)]
    kept = ~intervals.holds(timeline.edge)
    changes = Points(np.column_stack(intervals).ravel(), np.column_stack([place, resumed]).ravel())
    return _with_changes(Timeline(timeline.lanes, timeline.edge[kept], timeline.place[kept[:-1]]), changes)
