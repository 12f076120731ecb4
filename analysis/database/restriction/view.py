"""The restricted database. A table is rewritten when it is first asked for, and then read like any other."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.activity import REFERENCES
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.parquet import ColumnWriter
from hpcscope.analysis.database.reader import Database, map_file
from hpcscope.analysis.database.restriction import sums, traces
from hpcscope.analysis.database.restriction.parts import Reader
from hpcscope.analysis.database.restriction.phases import union
from hpcscope.analysis.database.restriction.values import Placer, can_be_placed
from hpcscope.analysis.database.schema import DeviceRow, ProcessRow, ProfileRow, Values
from hpcscope.analysis.database.scope import Scope
from hpcscope.analysis.database.selection import DEFAULT_METRICS
from hpcscope.analysis.database.trees import NONE, Amounts, sum_by
from hpcscope.runtime.model import OFF_CPU, UNSAMPLED
from hpcscope.runtime.regions import REGION_TIME
from hpcscope.runtime.traces import take

NOTABLE_SHARE = 0.01

_SUMS: dict[type, Callable[[Reader, Scope, int], Any]] = {
    schema.Bins: sums.bins,
    schema.Tallies: sums.tallies,
    schema.IoSums: sums.io_sums,
}
_TRACES: dict[type, Callable[[Reader, Scope], Iterable[Any]]] = {
    schema.Trace: traces.samples,
    schema.Calls: traces.calls,
    schema.Operations: traces.operations,
    schema.Dependencies: traces.dependencies,
    schema.Messages: traces.messages,
    schema.OpenmpEvents: traces.openmp_events,
    schema.Regions: traces.regions,
    schema.IoCalls: traces.io_calls,
    schema.HeapChanges: traces.heap_changes,
}


class Restricted(Database):
    """Only metrics and the rows of traces get new ids."""

    scope: Scope

    def __init__(self, whole: Database, scope: Scope) -> None:
        whole.contexts  # noqa: B018 (so that both share it)
        vars(self).update({name: value for name, value in vars(whole).items() if name != "process_ns"})
        self._whole, self.scope = whole, scope
        self._rewritten: dict[type, memoryview] = {}
        self._estimated, self._totals = Counter[str](), Counter[str]()
        self.metrics = [one for one in whole.metrics if not scope.has_interval or can_be_placed(whole, one)]
        self.left_out = [one.name for one in whole.metrics if one not in self.metrics]
        at = scope.interval.at
        self.processes = [row._replace(start_ns=at(row.start_ns), end_ns=at(row.end_ns)) for row in whole.processes]
        self.devices = [
            row._replace(start_ns=at(row.start_ns), end_ns=at(row.end_ns)) if row.end_ns else row
            for row in whole.devices
        ]
        self.profiles = list(map(self._profile, whole.profiles))

    @property
    def whole(self) -> Database:
        return self._whole

    @cached_property
    def process_ns(self) -> Amounts:
        if self.scope.region is None:
            return np.array([row.end_ns - row.start_ns for row in self.processes], np.float64)
        if self._visits is not None:
            return np.array([own.length for own in self._visits], np.float64)
        longest = np.zeros(len(self.processes))
        np.maximum.at(longest, np.array([row.process for row in self._whole.profiles], int), self._thread_times())
        return longest

    def elapsed_ns(self, processes: Sequence[ProcessRow]) -> int:
        """In a region, the time for which any of them was in it; without a trace, the longest that one was."""
        if self.scope.region is None:
            return super().elapsed_ns(processes)
        wanted = set(map(id, processes))
        chosen = [index for index, row in enumerate(self.processes) if id(row) in wanted]
        if self._visits is None:
            return int(self.process_ns[chosen].max(initial=0))
        return union(self._visits[index] for index in chosen).length

    def watched(self, device: DeviceRow) -> Intervals:
        if self._visits is None:
            return super().watched(device)
        return Intervals.covered(*(edge.clip(device.start_ns, device.end_ns) for edge in self._visits[device.process]))

    def caveats(self) -> list[str]:
        self._stored(Values)
        left_out = _in_short(self.left_out)
        if self.scope.region is not None:
            left_out += self._pathless()
            if self._visits is None and len(self._whole.lookup(schema.Bins, schema.Bins)):
                left_out.append("who sends to whom")
        shares = {name: amount / self._totals[name] for name, amount in self._estimated.items() if self._totals[name]}
        estimated = [f"{share:.0%} of {name}" for name, share in shares.items() if share >= NOTABLE_SHARE]
        lists = {"left out": left_out, "estimated": estimated}
        return [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]

    @cached_property
    def _visits(self) -> list[Intervals] | None:
        """For each process, when any of its threads was in the region."""
        if self.scope.visits is None:
            return None
        by_process: list[list[Intervals]] = [[] for _ in self.processes]
        for profile, own in self.scope.visits.items():
            by_process[self._whole.profiles[profile].process].append(own)
        return list(map(union, by_process))

    def _whole_values(self) -> Iterator[Values]:
        return self._whole.pieces(Values, np.arange(len(self._whole.profiles)))

    def _thread_times(self) -> Amounts:
        """In the region, without a trace."""
        names = [metric.name for metric in self._whole.metrics]
        # Another tool's regions are functions, which have no time of their own beside the clock's.
        clock = next((name for name in (REGION_TIME, *reversed(DEFAULT_METRICS)) if name in names), None)
        is_time = np.array([name == clock for name in names], bool)
        times = np.zeros(len(self._whole.profiles))
        for piece in self._whole_values():
            rows = is_time[piece.metric] & self.scope.is_inside[piece.context]
            times += sum_by(piece.profile[rows], piece.value[rows], len(times))
        return times

    def _pathless(self) -> list[str]:
        """The placeholders that hold a notable part of the run's time outside any region."""
        contexts, names = self.contexts, [row.name for row in self.functions]
        is_clock = np.array([row.name in DEFAULT_METRICS for row in self._whole.metrics], bool)
        times, total = np.zeros(len(names)), 0.0
        for piece in self._whole_values():
            rows = is_clock[piece.metric] & ~self.scope.is_inside[piece.context]
            times += sum_by(contexts.function[piece.context[rows]], piece.value[rows], len(names))
            total += piece.value[is_clock[piece.metric]].sum()
        notable = {names[index] for index in np.flatnonzero(times > NOTABLE_SHARE * total).tolist()}
        return [name for name in (OFF_CPU, UNSAMPLED) if name in notable]

    def _profile(self, row: ProfileRow) -> ProfileRow:
        interval, process = self.scope.interval, self._whole.processes[row.process]
        is_in_call = self.scope.is_inside[row.call_context] and row.call_start_ns < interval.last
        if self.scope.region is None:
            share = (interval.at(row.end_ns) - interval.at(row.start_ns)) / max(row.end_ns - row.start_ns, 1)
        else:
            share = min(1, self.process_ns[row.process] / max(process.end_ns - process.start_ns, 1))
        return row._replace(
            start_ns=interval.at(row.start_ns),
            end_ns=interval.at(row.end_ns),
            last_ns=interval.at(row.last_ns),
            call_context=row.call_context if is_in_call else NONE,
            call_start_ns=interval.at(row.call_start_ns) if is_in_call and row.call_context != NONE else 0,
            overhead_ns=round(row.overhead_ns * share),
        )

    def _stored(self, table: type) -> memoryview:
        if table not in (Values, *_SUMS, *_TRACES) or not len(self._whole.lookup(table, table)):
            return super()._stored(table)
        if table not in self._rewritten:
            with tempfile.TemporaryDirectory(prefix="hpcscope-") as folder:
                with ColumnWriter(Path(folder), table, numbered=table in REFERENCES.values()) as writer:
                    for piece in self._rewrite(table):
                        writer.append(piece)
                self._rewritten[table] = map_file(Path(folder, schema.file_name(table)))
        return self._rewritten[table]

    def _rewrite(self, table: type) -> Iterable[Any]:
        reader = Reader(self._whole)
        if table in _SUMS:
            return (_SUMS[table](reader, self.scope, process) for process in reader.processes())
        return _TRACES[table](reader, self.scope) if table in _TRACES else self._values(reader)

    def _values(self, reader: Reader) -> Iterator[Values]:
        placer = Placer(reader, Reader(self), self.scope)
        new_id = np.array([self.metrics.index(one) if one in self.metrics else NONE for one in self._whole.metrics])
        totals = np.zeros(len(self.metrics))
        for piece in map(placer.values, reader.processes()) if self.scope.has_interval else self._whole_values():
            is_kept = self.scope.is_inside[piece.context] & (new_id[piece.metric] != NONE)
            kept = take(piece._replace(metric=new_id[piece.metric]), is_kept)
            totals += sum_by(kept.metric, kept.value, len(totals))
            yield kept
        self._estimated = placer.estimated
        self._totals = Counter({one.name: total for one, total in zip(self.metrics, totals.tolist(), strict=True)})


def _in_short(metrics: Sequence[str]) -> list[str]:
    """A metric stands for its parts and its count, and a family for more than a few of its members."""
    names = list(dict.fromkeys(name.partition(":STL")[0].removesuffix(":COUNT") for name in metrics))
    families = [name.partition(":")[0] for name in names]
    sizes = Counter(families)
    short = (
        name if sizes[family] <= 3 else family if family in names else f"{sizes[family]} of {family}:*"
        for name, family in zip(names, families, strict=True)
    )
    return list(dict.fromkeys(short))
