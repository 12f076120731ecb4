"""The needs that come from threads and processes starting and ending.

Neither is traced. A thread is taken to be started by its process's main thread, and a process by its parent's. That
thread is taken to have waited for them if it was silent until just after they ended.
"""

import numpy as np

from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.trees import NONE, Ids, follow
from hpcscope.analysis.diagnosis.causes.graph import Needs, Wait
from hpcscope.analysis.diagnosis.causes.records import Records
from hpcscope.analysis.diagnosis.causes.timeline import PERIODS_OF_SILENCE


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

    def joins(self, silences: Intervals) -> Needs:
        lanes, period = self._lanes, self._records.period_ns
        child = np.flatnonzero((self._creator > 0) & (lanes.end_ns < lanes.end_ns[self._creator]))
        ended = lanes.position(self._creator[child], lanes.end_ns[child])
        # A silence stops short of the sign of life that ends it.
        is_awaited = Intervals(silences.start, silences.end + period // 2).holds(ended)
        child, ended = child[is_awaited], ended[is_awaited]
        silence = np.searchsorted(silences.start, ended, "right") - 1
        last_end = silences.start.copy()
        np.maximum.at(last_end, silence, ended)
        woke = (silences.end - last_end < PERIODS_OF_SILENCE * period)[silence]
        return Needs.of(silences.start[silence[woke]], last_end[silence[woke]], Wait.JOIN, lanes.end[child[woke]])
