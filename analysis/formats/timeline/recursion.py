"""Nests the visits that the tree does not: direct recursion is one frame, and very deep paths are cut.

A visit to a function whose frame is not beneath its caller's is stacked: its one frame is opened on the caller's.
"""

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.formats.timeline.nesting import Frames, Steps
from hpcscope.runtime.traces import take


def stacked(frames: Frames, steps: Steps, floor: Ids, caller: Ids, edge: Ids) -> Steps:
    """Contexts: `floor` is the innermost stacked visit's. Where one begins or ends, `caller` is not NONE."""
    # The frames that the tree has above a stacked one are not those that are open, so nothing may lead out of it.
    is_bound = frames.is_beneath(steps.visit, floor) & (caller == NONE)
    steps = steps._replace(
        context=np.where(frames.holds(frames.frame[floor], steps.context), steps.context, floor),
        visit=np.where(is_bound, steps.visit, NONE),
    )
    # Two steps go before such an edge: to the frame that the jump starts from, and the jump.
    rows = np.flatnonzero(caller != NONE)
    begins, caller, edge = steps.begins[rows], caller[rows], edge[rows]
    repeats = np.ones(len(floor), np.int64)
    repeats[rows] = 3
    steps, first = take(steps, np.repeat(np.arange(len(floor)), repeats)), rows + 2 * np.arange(len(rows))
    steps.context[first], steps.context[first + 1] = np.where(begins, caller, edge), np.where(begins, edge, caller)
    steps.visit[first + 1], steps.jumps[first + 1] = edge, True
    return steps
