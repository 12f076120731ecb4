"""The needs that come from threads and processes starting and ending.

Neither is traced. A thread is taken to be started by its process's main thread, and a process by its parent's. That
thread is taken to have waited for them if it was silent until just after they ended. What has no creator in
the run is started by the run's own lane.
"""

import numpy as np

from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow
from hpcscope.analysis.diagnosis.causes.graph import Needs, Wait
from hpcscope.analysis.diagnosis.causes.records import Records
from hpcscope.analysis.diagnosis.causes.timeline import PERIODS_OF_SILENCE
from hpcscope.runtime.traces import take

SHARE_FOR_WINDING_UP = 0.1


class Lives:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._lanes = lanes = records.lanes
        processes, main = records.database.processes, lanes.main_threads()
        by_pid = {(one.node, one.pid): index for index, one in enumerate(processes[: len(main)])}
        parent = np.array([by_pid.get((one.node, one.parent_pid), NONE) for one in processes] + [NONE])
        own = follow(main, lanes.process)
        creator = np.where(own == np.arange(len(lanes)), follow(main, parent[lanes.process]), own)
        creator[lanes.first_stream :] = NONE
        # Being older, a creator can't have been created by what it created.
        was_there = (lanes.start_ns[creator] < lanes.start_ns) & (lanes.start_ns <= lanes.end_ns[creator])
        self._creator = np.where((creator != NONE) & was_there, creator, 0)
        self.creations: Ids = lanes.position(self._creator, lanes.start_ns)

    def starts(self) -> Needs:
        start = self._lanes.start[1:]
        return Needs.of(start - 1, start, Wait.START, self.creations[1:])

    def launches(self) -> Needs:
        """Programs that ran one after another, as a script's do, each waited for all of the one before."""
        lanes = self._lanes
        threads = lanes.counted_threads()
        generation = np.zeros(len(lanes), np.int64)
        generation[threads] = lanes.generations(threads)
        roots, last = threads[self._creator[threads] == 0], lanes.last_threads()
        started_ns, ended_ns = np.full((2, generation.max() + 1), lanes.start_ns[0])
        np.maximum.at(started_ns, generation[roots], lanes.start_ns[roots])
        np.maximum.at(ended_ns, generation[last], lanes.end_ns[last])
        last = last[generation[last] < generation.max()]
        begin, end = (lanes.position(0, ns[generation[last]]) for ns in (started_ns, ended_ns))
        return take(Needs.of(begin, end, Wait.EARLIER_LAUNCH, lanes.end[last]), end > begin)

    def joins(self, silences: Intervals) -> Needs:
        lanes, period = self._lanes, self._records.period_ns
        child = np.flatnonzero((self._creator > 0) & (lanes.end_ns < lanes.end_ns[self._creator]))
        ended = lanes.position(self._creator[child], lanes.end_ns[child])
        # A silence stops short of the sign of life that ends it.
        is_awaited = Intervals(silences.start, silences.end + period // 2).holds(ended)
        child, ended = child[is_awaited], ended[is_awaited]
        silence = np.searchsorted(silences.start, ended, "right") - 1
        length_ns, early_ns = (silences.end - silences.start)[silence], silences.end[silence] - ended
        is_prompt = early_ns < PERIODS_OF_SILENCE * period
        # Helpers that slept until they were told to stop were not waited for, if a worker lasted nearly as long.
        has_slept = self._has_slept(child, silences)
        has_worked = ~has_slept & (is_prompt | (early_ns < SHARE_FOR_WINDING_UP * length_ns))
        kept = np.isin(silence, silence[is_prompt]) & ~(has_slept & np.isin(silence, silence[has_worked]))
        child, ended, silence = child[kept], ended[kept], silence[kept]

        last_end = silences.start.copy()
        np.maximum.at(last_end, silence, ended)
        return Needs.of(silences.start[silence], last_end[silence], Wait.JOIN, lanes.end[child])

    def _has_slept(self, child: Ids, silences: Intervals) -> Mask:
        """Whether each was silent for most of its life, with nothing of its own to wait for."""
        start, end = self._lanes.start[child], self._lanes.end[child]
        silent_ns = silences.length_before(end) - silences.length_before(start)
        return np.asarray((2 * silent_ns > end - start) & ~np.isin(child, self._creator))
