"""What the rules about GPUs share: the tallies, and how long something kept kernels from running."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.schema import Calls, Dependencies, DependencyKind, Operations, Tallies
from hpcscope.analysis.database.scope import Interval
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, follow, group_rows, members, sum_by
from hpcscope.analysis.diagnosis.findings.evidence import Evidence
from hpcscope.runtime.gpu.model import DEVICE_KINDS, HOST_KINDS, KERNEL_KINDS, Kind
from hpcscope.runtime.traces import take


class Timeline(NamedTuple):
    """Whole tables, since they refer to each other's rows."""

    calls: Calls
    operations: Operations
    dependencies: Dependencies


class Devices:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._interval = evidence.database.scope.interval if evidence.database.scope else Interval()
        self.tallies = evidence.selection.rows_of(Tallies)

    def of_kinds(self, kinds: Sequence[Kind]) -> Mask:
        return np.isin(self.tallies.kind, kinds)

    def time_in(self, rows: Mask) -> Amounts:
        """For each process."""
        return self._evidence.by_process(self.tallies.profile[rows], self.tallies.total_ns[rows])

    def busy(self, kinds: Sequence[Kind]) -> Amounts:
        """For each process, the time of its busiest GPU. Operations that overlap count twice."""
        rows = self.of_kinds(kinds) & (self.tallies.device != NONE)
        devices = self._evidence.database.devices
        longest = np.zeros(len(self._evidence.lifetimes))
        times = sum_by(self.tallies.device[rows], self.tallies.total_ns[rows], len(devices))
        np.maximum.at(longest, np.array([device.process for device in devices], np.int64), times)
        return longest

    @cached_property
    def timeline(self) -> Timeline | None:
        """Of the whole run, since work from outside a region keeps a GPU busy too."""
        database = self._evidence.database.whole
        if not (self._evidence.reads_trace and database.devices and all(one.end_ns for one in database.devices)):
            return None
        everyone = np.arange(len(database.profiles))
        tables = []
        for table in Timeline.__annotations__.values():
            nothing = np.empty((len(table._fields), 0), np.int64)
            tables.append(
                table._make(map(np.concatenate, zip(nothing, *database.pieces(table, everyone), strict=True)))
            )
        return Timeline(*tables)

    def delay(self, rows: Mask) -> Amounts:
        """For each process, how long these tallies' calls and operations were under way while no kernel ran.

        Without a trace it is a bound, and 0 unless a notable part of it is certain.
        """
        contexts, tallies = self._evidence.database.contexts, self.tallies
        on_device = rows & self.of_kinds(DEVICE_KINDS)
        launches = contexts.parent[self._evidence.code.frame[tallies.context[on_device]]]
        call_contexts = np.append(tallies.context[rows & ~on_device], launches)
        if timeline := self.timeline:
            calls, operations, _ = timeline
            own = take(operations, np.isin(operations.context, tallies.context[on_device]))
            launch_ns = np.where(own.call == NONE, own.time_ns, follow(calls.time_ns, own.call))
            calls = take(calls, np.isin(calls.context, call_contexts))
            return self._without_kernels(
                np.append(calls.profile, own.profile),
                np.append(calls.time_ns, launch_ns),
                np.append(calls.time_ns + calls.duration_ns, own.time_ns + own.duration_ns),
            )
        host = self.time_in(self.of_kinds(HOST_KINDS) & np.isin(tallies.context, call_contexts))
        return self.bounded(np.maximum(host, self.time_in(on_device & ~self.of_kinds(KERNEL_KINDS))))

    def bounded(self, times: Amounts, certain: Amounts | float = 0, *, busy: Sequence[Kind] = KERNEL_KINDS) -> Amounts:
        """Bounds times of the host, which the GPU's work may have overlapped. That must be done in any case."""
        kernels = self.busy(busy)
        is_notable = np.maximum(times - kernels, certain) >= self._evidence.least_gain
        return np.asarray(np.minimum(times, self._evidence.lifetimes - kernels).clip(0) * is_notable)

    def _without_kernels(self, thread: Ids, start: Ids, end: Ids) -> Amounts:
        assert self.timeline
        evidence, operations = self._evidence, self.timeline.operations
        is_kernel = np.isin(operations.kind, KERNEL_KINDS)
        chosen, kernels = evidence.selection.is_chosen[thread], take(operations, is_kernel)
        process = evidence.process_of[np.append(kernels.profile, thread[chosen])]
        start, end = (
            np.append(kernels.time_ns, start[chosen]),
            np.append(kernels.time_ns + kernels.duration_ns, end[chosen]),
        )
        start, end = self._interval.clip(start), self._interval.clip(end)
        delays = np.zeros(len(self._evidence.lifetimes))
        for rows in members(group_rows(process)):
            running = rows[rows < len(kernels.profile)]
            both, alone = (Intervals.covered(start[some], end[some]).length for some in (rows, running))
            delays[process[rows[0]]] = both - alone
        return delays

    def needless_waits(self, contexts: Ids) -> Calls:
        """The traced calls at these contexts that found all their work done already."""
        assert self.timeline
        calls, operations, dependencies = self.timeline
        waits = take(dependencies, (dependencies.kind == DependencyKind.HOST_WAITS) & (dependencies.operation != NONE))
        is_pending = (operations.time_ns + operations.duration_ns)[waits.operation] > calls.time_ns[waits.call]
        is_needless = np.isin(calls.context, contexts) & self._evidence.selection.is_chosen[calls.profile]
        is_needless[waits.call[is_pending]] = False
        return take(calls, is_needless & self._interval.holds(calls.time_ns))

    def delay_of_calls(self, calls: Calls) -> Amounts:
        return self._without_kernels(calls.profile, calls.time_ns, calls.time_ns + calls.duration_ns)
