"""What a selection did with the heap: sums by call path and by process, and the heap over time."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.nests import calling_lines
from hpcscope.analysis.database.schema import HeapChanges, ProcessRow, Values
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, sum_by
from hpcscope.analysis.diagnosis.findings.code import Code
from hpcscope.analysis.diagnosis.startup import in_startup
from hpcscope.runtime.events import MEMLEAK
from hpcscope.runtime.memory import MEM_ALLOC, MEM_KEPT, MEM_LEAK, MEM_PEAK, METRICS

_RANKED_BY = (MEM_LEAK, MEM_PEAK, MEM_ALLOC)
_NEGLIGIBLE_SHARE_OF_PEAK = 0.01  # having all of so small a leak does not put a row first

# Amounts by the names of their metrics, without those that cannot be known.
Columns = dict[str, Amounts]
_IN_STARTUP = "leaked in start-up"


class Sums(NamedTuple):
    """In the order of METRICS, but for the last. None for what cannot be known, as for an interval."""

    allocated: int | None
    calls: int | None
    at_peak: int | None
    leaked: int | None
    leaked_blocks: int | None
    kept: int | None
    leaked_in_startup: int | None  # a part of `leaked`


class Curve(NamedTuple):
    """The bytes that were live from each time until the next."""

    time_ns: Ids
    live: Ids

    def highest(self, edges_ns: Ids) -> Ids:
        """The most that was live between each edge and the next."""
        live = np.append(0, self.live)
        highest = live[np.searchsorted(self.time_ns, edges_ns[:-1], "right")]
        span = np.searchsorted(edges_ns, self.time_ns, "right") - 1
        inside = (span >= 0) & (span < len(highest))
        np.maximum.at(highest, span[inside], self.live[inside])
        return highest


def heap_curve(time_ns: Ids, growth: Ids) -> Curve:
    """From changes in any order."""
    order = np.argsort(time_ns, kind="stable")
    times, live = time_ns[order], np.cumsum(growth[order])
    is_last = np.diff(times, append=np.iinfo(np.int64).max) != 0
    return Curve(times[is_last], live[is_last])


def _sums(columns: Columns, rows: Ids) -> list[Sums]:
    names = [*(one.name for one in METRICS), _IN_STARTUP]
    cells = (map(round, columns[name][rows].tolist()) if name in columns else [None] * len(rows) for name in names)
    return [Sums(*row) for row in zip(*cells, strict=True)]


def _summed(columns: Columns, group: Ids, count: int) -> Columns:
    return {name: sum_by(group, column, count) for name, column in columns.items()}


def _ranked(rows: Ids, *tiers: Columns) -> Ids:
    """A row comes early if it has much of any one column. Later tiers break ties."""
    keys = []
    for columns in tiers:
        least = max(_NEGLIGIBLE_SHARE_OF_PEAK * np.sum(columns.get(MEM_PEAK, 0)), 1)
        wanted = (columns[name] for name in _RANKED_BY if name in columns)
        shares = np.array([column[rows] / max(column.sum(), least) for column in wanted])
        keys += [-shares.max(axis=0), -shares.sum(axis=0)]
    return rows[np.lexsort(keys[::-1])]


class HeapUse:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._database = selection.database
        self._code = Code(selection.database)

    @cached_property
    def bytes_per_sample(self) -> int | None:
        """None if every block was counted."""
        periods = (event.get("period") for event in self._database.manifest.run.events if event["name"] == MEMLEAK)
        return next((period for period in periods if period != 1), None)

    @cached_property
    def _in_startup(self) -> Mask:
        return in_startup(self._database, self._code)

    @cached_property
    def _by_context(self) -> Columns:
        known = {row.name for row in self._database.metrics}
        columns = {one.name: self._selection.with_metric(one.name).value for one in METRICS if one.name in known}
        return columns | ({_IN_STARTUP: columns[MEM_LEAK] * self._in_startup} if MEM_LEAK in columns else {})

    @cached_property
    def total(self) -> Sums:
        totals = {name: column.sum(keepdims=True) for name, column in self._by_context.items()}
        return _sums(totals, np.zeros(1, np.int64))[0]

    @cached_property
    def site(self) -> Ids:
        """For each context, the one that names its blocks."""
        line = self._code.source_site
        return np.where(line != NONE, line, np.arange(len(line)))

    @cached_property
    def _caller(self) -> Ids:
        """Callers without line information are passed over, unless the path has no others."""
        contexts = self._database.contexts
        caller = trees.follow(self._code.source_site, calling_lines(self._database))
        return np.where((contexts.line > 0) & (trees.follow(contexts.line, caller) <= 0), NONE, caller)

    def callers(self, site: int) -> list[int]:
        """The lines of the program's own that led to a site, innermost first."""
        path = []
        while (site := int(self._caller[site])) != NONE:
            path.append(site)
        return path

    def sites(self) -> list[tuple[int, Sums]]:
        """Each call path that allocated, by the context of its site. What the program can change comes first."""
        whole = self._by_context
        is_programs = ~self._in_startup & (whole.get(MEM_KEPT, 0) < whole[MEM_ALLOC])
        own = {name: whole[name] * is_programs for name in _RANKED_BY if name in whole}
        own, whole = (_summed(columns, self.site, len(self.site)) for columns in (own, whole))
        rows = _ranked(np.flatnonzero(sum(whole.values())), own, whole)
        return list(zip(rows.tolist(), _sums(whole, rows), strict=True))

    def processes(self) -> list[tuple[ProcessRow, Sums]]:
        database, values = self._database, self._selection.rows_of(Values)
        process = np.array([row.process for row in database.profiles], np.int64)[values.profile]
        columns = {
            row.name: values.value * (values.metric == index)
            for index, row in enumerate(database.metrics)
            if row.name in self._by_context
        }
        if MEM_LEAK in columns:
            columns[_IN_STARTUP] = columns[MEM_LEAK] * self._in_startup[values.context]
        columns = _summed(columns, process, len(database.processes))
        rows = _ranked(np.array(sorted({row.process for row in self._selection.profiles}), np.int64), columns)
        return list(zip((database.processes[row] for row in rows.tolist()), _sums(columns, rows), strict=True))

    @cached_property
    def curve(self) -> Curve:
        """Of the chosen processes together; empty without a trace. A process's heap goes when it ends."""
        database, changes = self._database, self._selection.rows_of(HeapChanges)
        process = np.array([row.process for row in database.profiles], np.int64)[changes.profile]
        growth = changes.bytes - changes.freed_bytes
        left = np.zeros(len(database.processes), np.int64)
        np.add.at(left, process, growth)
        end_ns = np.array([row.end_ns for row in database.processes], np.int64)
        np.maximum.at(end_ns, process, changes.time_ns + 1)
        gone = (left > 0) & (end_ns < changes.time_ns.max(initial=0))
        return heap_curve(np.append(changes.time_ns, end_ns[gone]), np.append(growth, -left[gone]))
