"""The needs of GPU streams, and of the calls that wait for them."""

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.schema import DependencyKind
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, group_rows, latest
from hpcscope.analysis.diagnosis.causes.graph import USUAL_SKEW_NS, Needs, Wait, seems_awaited
from hpcscope.analysis.diagnosis.causes.keys import run_starts
from hpcscope.analysis.diagnosis.causes.records import Records, Spans
from hpcscope.runtime.gpu.model import Kind
from hpcscope.runtime.traces import take


class Gpu:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._lanes = lanes = records.lanes
        self._operations = operations = records.operations
        self._dependencies = records.whole(schema.Dependencies)
        self._tallies = records.whole(schema.Tallies)
        self._end_ns = operations.time_ns + operations.duration_ns
        self._lane = lanes.first_stream + operations.stream
        self._begin = lanes.position(self._lane, operations.time_ns)
        self._end = lanes.position(self._lane, self._end_ns)
        self._launch = follow(records.calls.begin, operations.call)
        unlaunched = np.flatnonzero(operations.call == NONE)
        self._launch[unlaunched] = self._latest_launches(unlaunched)
        self._launch_ns = lanes.time(self._launch)
        self._device = np.array([stream.device for stream in records.database.streams], np.int64)[operations.stream]

    def spans(self) -> Spans:
        return Spans(self._begin, self._end, self._operations.context)

    def calls_of_kind(self, kind: DependencyKind) -> Mask:
        marked = np.zeros(len(self._records.calls.begin), bool)
        marked[self._dependencies.call[self._dependencies.kind == kind]] = True
        return marked

    def streams(self) -> list[Needs]:
        """An operation waits first for its launch, and then for other streams."""
        begin = self._begin
        free = np.maximum(np.roll(np.maximum.accumulate(self._end), 1), self._lanes.start[self._lane])
        free[:1] = self._lanes.start[self._lane[:1]]
        has_turn = free <= begin  # an out-of-order queue runs several at once
        launched = np.clip(self._lanes.position(self._lane, self._launch_ns), free, begin)
        launches = Needs.of(free, launched, Wait.IDLE_STREAM, self._launch)

        told = take(self._dependencies, self._dependencies.kind == DependencyKind.STREAM_WAITS)
        told_ns = self._lanes.time(self._records.calls.begin[told.call])
        held = latest(self._operations.stream, -self._launch_ns, told.stream, -told_ns)
        known = (held != NONE) & (told.operation != NONE)
        held, awaited = held[known], told.operation[known]
        events = Needs.of(launched[held], begin[held], Wait.STREAM_DEPENDENCY, self._end[awaited])

        is_slow = has_turn & (begin - launched > USUAL_SKEW_NS)
        is_slow[held] = False
        slow = np.flatnonzero(is_slow)
        other = self._last_on_same_gpu(slow)
        is_busy = (other != NONE) & (self._lanes.time(self._end[other]) > self._lanes.time(launched[slow]))
        queued = Needs.of(launched[slow], begin[slow], Wait.BUSY_DEVICE, self._end[other])
        return [take(launches, has_turn), take(events, has_turn[held]), take(queued, is_busy & (other != slow))]

    def hosts(self, since: Ids) -> Needs:
        """`since` is where each call's thread began to wait."""
        calls, lanes = self._records.calls, self._lanes
        waits = take(self._dependencies, self._dependencies.kind == DependencyKind.HOST_WAITS)
        waits = take(waits, ~self._records.is_nested[waits.call])
        call, awaited = self._with_other_streams(waits.call, waits.operation)
        # CUDA lets some blocking copies return before they have ended.
        is_own = follow(self._operations.call, awaited) == call
        awaited[is_own & (follow(self._end_ns, awaited) > lanes.time(calls.end[call]) + USUAL_SKEW_NS)] = NONE
        call, awaited = self._with_indirect(call, awaited, since)

        source = np.where(awaited == NONE, since[call], follow(self._end, awaited))
        is_pending = np.isin(call, call[lanes.time(source) > lanes.time(since[call])])
        kind = np.where(since[call] < calls.begin[call], Wait.GPU_POLLING, Wait.GPU_BLOCKING)
        # A copy or a query has its own reason to be there.
        is_sync = self._is_of_kind(call, Kind.SYNC_DEVICE, Kind.SYNC_STREAM, Kind.SYNC_EVENT)
        kind[~is_pending & is_sync & (kind == Wait.GPU_BLOCKING)] = Wait.GPU_NEEDLESS
        return Needs.of(since[call], calls.end[call], kind, source)

    def _latest_launches(self, rows: Ids) -> Ids:
        """For operations whose launch is unknown: their own start, or the entry of the call that their thread is in."""
        calls = self._records.calls
        start = self._lanes.position(self._operations.profile[rows] + 1, self._operations.time_ns[rows])
        if not len(rows):
            return start
        call = np.searchsorted(calls.begin, start, "right") - 1
        return np.where(start < follow(calls.end, call), follow(calls.begin, call), start)

    def _is_of_kind(self, call: Ids, *kinds: Kind) -> Mask:
        tallies = self._tallies
        return np.isin(self._records.calls.context[call], tallies.context[np.isin(tallies.kind, kinds)])

    def _with_indirect(self, call: Ids, awaited: Ids, since: Ids) -> tuple[Ids, Ids]:
        """The trace names no work that a call waits for through an event or the default stream, but the times do."""
        calls, lanes = self._records.calls, self._lanes
        number, first = group_rows(call)
        distinct = call[first]
        explained_ns, exit_ns = lanes.time(since[distinct]), lanes.time(calls.end[distinct])
        np.maximum.at(explained_ns, number, follow(self._end_ns, awaited))
        is_slow = exit_ns - explained_ns > USUAL_SKEW_NS
        slow, explained_ns, exit_ns = distinct[is_slow], explained_ns[is_slow], exit_ns[is_slow]
        if not len(slow) or not len(self._end):
            return call, awaited
        last = latest(lanes.process[self._lane], self._end_ns, lanes.process[lanes.of(calls.begin[slow])], exit_ns)
        was_launched = (last != NONE) & (self._launch_ns[last] <= lanes.time(calls.begin[slow]))
        is_awaited = was_launched & seems_awaited(explained_ns, self._end_ns[last], exit_ns)
        return np.append(call, slow[is_awaited]), np.append(awaited, last[is_awaited])

    def _last_on_same_gpu(self, rows: Ids) -> Ids:
        """The last operation, of any process, to end before each of these begins."""
        database, operations = self._records.database, self._operations
        numbers: dict[object, int] = {}
        names = ((database.processes[one.process].node, one.identity or one.number) for one in database.devices)
        gpu = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)[self._device]
        return latest(gpu, self._end_ns, gpu[rows], operations.time_ns[rows])

    def _with_other_streams(self, call: Ids, awaited: Ids) -> tuple[Ids, Ids]:
        """A wait for a whole device names only its last operation, but after a change another may be the last."""
        calls = self._records.calls
        is_whole = self._is_of_kind(call, Kind.SYNC_DEVICE) & (awaited != NONE)
        whole, device = call[is_whole], self._device[awaited[is_whole]]
        wait = follow(whole, latest(device, -self._lanes.time(calls.begin[whole]), self._device, -self._launch_ns - 1))
        rows = np.flatnonzero(np.roll(run_starts(self._lane, wait), -1) & (wait != NONE))
        rows = rows[self._lanes.time(self._end[rows]) <= self._lanes.time(calls.end[wait[rows]])]
        return np.append(call, wait[rows]), np.append(awaited, rows)
