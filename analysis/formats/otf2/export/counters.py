"""Waiting, blame and the critical path, as counters that each location accumulates from its start."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from otf2 import Base, MetricMode, MetricOccurrence, MetricType, RecorderKind, Type

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import Amounts, Ids, group_rows, sum_by
from hpcscope.analysis.diagnosis.causes.analysis import Causes
from hpcscope.analysis.diagnosis.causes.keys import pack
from hpcscope.analysis.diagnosis.causes.lanes import Lanes
from hpcscope.analysis.formats.otf2.export.catalog import Catalog
from hpcscope.analysis.formats.otf2.export.encoding import Events
from hpcscope.workers import available_memory

MEMBERS = {
    "WAITING": "time in wait states",
    "BLAME": "waiting of others that this location caused",
    "CRITICAL_PATH": "time on the critical path",
}
# Unlike the rest of an export, the analysis holds the whole trace.
BYTES_FOR_A_RECORD = 100
_ANALYSED = (schema.Trace, schema.Calls, schema.Messages, schema.Operations, schema.Dependencies, schema.OpenmpEvents)


class _Curve(NamedTuple):
    """A running sum over the axis of all lanes. It grows evenly within each interval."""

    intervals: Intervals
    before: Amounts  # each interval, and the end

    @classmethod
    def of(cls, intervals: Intervals, amounts: Ids | Amounts | None = None) -> "_Curve":
        amounts = intervals.end - intervals.start if amounts is None else amounts
        return cls(intervals, np.append(0, np.cumsum(amounts, dtype=np.float64)))

    def at(self, position: Ids) -> Ids:
        start, end = self.intervals
        if not len(start):
            return np.zeros_like(position)
        row = np.maximum(start.searchsorted(position, "right") - 1, 0)
        share = ((position - start[row]) / np.maximum(end[row] - start[row], 1)).clip(0, 1)
        before, after = self.before[row], self.before[row + 1]
        return np.asarray(np.minimum(before + share * (after - before), after).round().astype(np.int64))


def _blame(causes: Causes) -> _Curve:
    """Blame is known for each place of a lane, and is spread over the time that the lane spent there."""
    timeline, blame = causes.timeline, causes.blame
    rows = np.flatnonzero(np.isin(timeline.place, blame.place))
    pieces = Intervals(timeline.edge[rows], timeline.edge[rows + 1])
    lane, place = np.append(blame.lane, causes.lanes.of(pieces.start)), np.append(blame.place, timeline.place[rows])
    group, first = group_rows(pack(lane, place))
    of_blame, of_piece = np.split(group, [len(blame.ns)])
    length = pieces.end - pieces.start
    rate = sum_by(of_blame, blame.ns, len(first)) / sum_by(of_piece, length, len(first)).clip(min=1)
    return _Curve.of(pieces, rate[of_piece] * length)


class Counter:
    """One location's. It is written only where it begins or ceases to grow, and at each step in between."""

    def __init__(self, metric: int, curves: Sequence[_Curve], lanes: Lanes, lane: int) -> None:
        self._metric, self._curves, self._lanes, self._lane = metric, curves, lanes, lane
        self._origin = self._at(lanes.edge[lane : lane + 1])
        self._last = np.full_like(self._origin, -1)
        self.start_ns, self.end_ns = int(lanes.start_ns[lane]), int(lanes.end_ns[lane])

    def events(self, turn: Ids, time_ns: Ids) -> Events:
        """Takes the moments at which it may be read, in order."""
        values = self._at(self._lanes.position(self._lane, time_ns)) - self._origin
        grew = (np.diff(values, axis=0, prepend=self._last) != 0).any(axis=1)
        is_new = np.diff(time_ns, prepend=0) != 0
        rows = np.flatnonzero(is_new)
        rows = rows[grew[rows] | np.append(grew[rows], True)[1:]]
        if len(rows):
            self._last = values[rows[-1:]]
        types = np.full((len(rows), len(MEMBERS)), Type.UINT64.value, np.uint8)
        return Events("Metric", turn[rows], time_ns[rows], (self._metric, len(MEMBERS), types, values[rows]))

    def _at(self, position: Ids) -> Ids:
        return np.column_stack([curve.at(position) for curve in self._curves])


class Counters:
    def __init__(self, database: Database, catalog: Catalog) -> None:
        causes = Causes(database)
        self._lanes = causes.lanes
        self._curves = _Curve.of(causes.waiting), _blame(causes), _Curve.of(causes.path)
        form = MetricType.OTHER, MetricMode.ACCUMULATED_START, Type.UINT64, Base.DECIMAL, -9, "s"
        members = np.array([catalog.new("MetricMember", *member, *form) for member in MEMBERS.items()], np.uint32)
        kind = MetricOccurrence.ASYNCHRONOUS, RecorderKind.UNKNOWN
        self._metric = catalog.new("MetricClass", len(members), members.tobytes(), *kind)

    def of_thread(self, profile: int) -> Counter:
        return Counter(self._metric, self._curves, self._lanes, 1 + profile)

    def of_stream(self, stream: int) -> Counter:
        return Counter(self._metric, self._curves, self._lanes, self._lanes.first_stream + stream)


def counters_if_they_fit(database: Database, catalog: Catalog, notes: list[str]) -> Counters | None:
    needed = BYTES_FOR_A_RECORD * sum(len(database.whole.lookup(table, table)) for table in _ANALYSED)
    if needed <= (available := available_memory()):
        return Counters(database, catalog)
    notes.append(
        f"waiting, blame and the critical path are left out, since they need about {needed / 1e6:,.0f} MB of memory "
        f"and {available / 1e6:,.0f} MB are available; export on a machine with more to include them"
    )
    return None
