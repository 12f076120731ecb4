"""What a selection did with the heap: sums by call path and by process, and the heap over time."""

from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.schema import HeapChanges, ProcessRow, Values
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, sum_by
from hpcscope.analysis.diagnosis.findings.code import Code
from hpcscope.runtime.events import MEMLEAK
from hpcscope.runtime.memory import METRICS

Owner = TypeVar("Owner")


class Sums(NamedTuple):
    """In the order of METRICS. None for what cannot be known, as for an interval."""

    allocated: int | None
    calls: int | None
    at_peak: int | None
    leaked: int | None
    leaked_blocks: int | None
    kept: int | None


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


def _sums(columns: list[Amounts | None], rows: Ids) -> list[Sums]:
    cells = ([None] * len(rows) if column is None else map(round, column[rows].tolist()) for column in columns)
    return [Sums(*row) for row in zip(*cells, strict=True)]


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
    def _by_context(self) -> list[Amounts | None]:
        known = {row.name for row in self._database.metrics}
        return [self._selection.with_metric(one.name).value if one.name in known else None for one in METRICS]

    @cached_property
    def total(self) -> Sums:
        return Sums(*(None if column is None else round(column.sum()) for column in self._by_context))

    @cached_property
    def site(self) -> Ids:
        """For each context, the one that names its blocks."""
        line = self._code.source_site
        return np.where(line != NONE, line, np.arange(len(line)))

    @cached_property
    def _caller(self) -> Ids:
        """Callers without line information are passed over, unless the path has no others."""
        contexts = self._database.contexts
        caller = trees.follow(self._code.source_site, contexts.parent)
        return np.where((contexts.line > 0) & (trees.follow(contexts.line, caller) <= 0), NONE, caller)

    def callers(self, site: int) -> list[int]:
        """The lines of the program's own that led to a site, innermost first."""
        path = []
        while (site := int(self._caller[site])) != NONE:
            path.append(site)
        return path

    def ranked(self, rows: list[tuple[Owner, Sums]]) -> list[tuple[Owner, Sums]]:
        """A row comes early if it has much of any one column."""

        def rank(row: tuple[Owner, Sums]) -> tuple[float, float]:
            keys = ("leaked", "at_peak", "allocated")
            shares = [(getattr(row[1], key) or 0) / (getattr(self.total, key) or 1) for key in keys]
            return -max(shares), -sum(shares)

        return sorted(rows, key=rank)

    def sites(self) -> list[tuple[int, Sums]]:
        """Each call path that allocated, by the context of its site."""
        columns = [None if one is None else sum_by(self.site, one, len(self.site)) for one in self._by_context]
        rows = np.flatnonzero(sum(column for column in columns if column is not None))
        return list(zip(rows.tolist(), _sums(columns, rows), strict=True))

    def processes(self) -> list[tuple[ProcessRow, Sums]]:
        database, values = self._database, self._selection.rows_of(Values)
        process = np.array([row.process for row in database.profiles], np.int64)[values.profile]
        ids = {row.name: index for index, row in enumerate(database.metrics)}
        columns = [
            sum_by(process, values.value * (values.metric == ids[one.name]), len(database.processes))
            if one.name in ids
            else None
            for one in METRICS
        ]
        rows = np.array(sorted({row.process for row in self._selection.profiles}), np.int64)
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
