"""The critical path: back from the end of the run, and at each wait over to the lane that ended it."""

import numpy as np

from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.causes import native
from hpcscope.analysis.diagnosis.causes.graph import Gates
from hpcscope.analysis.diagnosis.causes.lanes import Lanes


def critical_path(lanes: Lanes, waits: Gates) -> Intervals:
    """`waits` are the gates at which a lane did wait. The pieces add up to the span of the run."""
    threads = lanes.last_threads()
    end = lanes.end[threads[[lanes.end_ns[threads].argmax()]]]
    ends = np.append(waits.cause, end)
    relay = waits.relays()
    before = np.append(np.where(relay == NONE, waits.before(waits.cause), relay), waits.up_to(end))
    on_path = native.chain(before, len(ends) - 1)
    # Only the run's own lane begins without a gate.
    starts = np.append(waits.release, lanes.start[0])[before[on_path]]
    order = np.argsort(starts, kind="stable")
    return Intervals(starts[order], ends[on_path][order])
