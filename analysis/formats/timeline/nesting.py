"""Turns where a thread is at each moment into the frames that it leaves and enters."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.schema import Contexts
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow
from hpcscope.analysis.formats.timeline.cursor import cut

EVENTS_AT_ONCE = 1 << 15


class Events(NamedTuple):
    time_ns: Ids
    is_enter: Mask
    function: Ids
    context: Ids  # of the frame, which is a called or inlined function or a region
    call: Ids  # the row of `calls` that begins or ends here, or NONE


class Steps(NamedTuple):
    """From each time on, the thread is at a context, or at NONE. A step may have no length."""

    time_ns: Ids
    context: Ids
    visit: Ids  # the context of a visit that begins or ends here, so that its frame cannot stay open; or NONE
    begins: Mask
    call: Ids  # that visit's
    jumps: Mask  # only that visit's frame is entered or left, wherever it is in the tree


class _Moves(NamedTuple):
    """At each step, so many frames are left from one frame outwards, and so many entered down to another."""

    before: Ids
    leaves: Ids
    after: Ids
    enters: Ids


class Frames:
    """Its arrays have a last row for NONE."""

    def __init__(self, contexts: Contexts) -> None:
        self._contexts = contexts
        is_frame = contexts.is_frame()
        self.frame = np.append(trees.nearest(contexts.parent, is_frame), NONE)
        self.outer = self.frame[follow(contexts.parent, self.frame)]  # the frame around each context's frame
        self.depth = np.append(trees.sum_along_paths(contexts.parent, is_frame.astype(np.int64)), 0)
        self._end = np.append(contexts.end, len(contexts.end))

    def holds(self, frame: Ids, context: Ids) -> Mask:
        """NONE holds everything."""
        return np.asarray((frame <= context) & (context < self._end[frame]))

    def is_beneath(self, context: Ids, other: Ids) -> Mask:
        """Whether each context's frame lies inside the other's, and is not the same."""
        return self.holds(self.frame[other], self.outer[context])

    def common(self, one: Ids, other: Ids) -> Ids:
        """The innermost frame that holds both contexts."""
        found = self.frame[one]
        rows = np.arange(len(found))
        while len(rows := rows[~self.holds(found[rows], other[rows])]):
            found[rows] = self.outer[found[rows]]
        return found

    def events(self, pieces: Iterable[Steps]) -> Iterator[Events]:
        """All frames are left if the last step is at NONE."""
        current = np.array([NONE])
        for steps in pieces:
            frames = np.append(current, self.frame[steps.context])
            before, after, current = frames[:-1], frames[1:], frames[-1:]
            kept = self.depth[self.common(before, after)]
            kept = np.where(steps.visit == NONE, kept, np.minimum(kept, self.depth[steps.visit] - 1))
            leaves = np.where(steps.jumps, ~steps.begins, self.depth[before] - kept)
            enters = np.where(steps.jumps, steps.begins, self.depth[after] - kept)
            moves = _Moves(before, leaves, after, enters)
            batch = np.cumsum(leaves + enters) // EVENTS_AT_ONCE
            for first, last in pairwise([0, *(np.flatnonzero(np.diff(batch)) + 1).tolist(), len(batch)]):
                events = self._between(cut(steps, first, last), cut(moves, first, last))
                if len(events.time_ns):
                    yield events

    def _between(self, steps: Steps, moves: _Moves) -> Events:
        before, leaves, after, enters = moves
        end = np.cumsum(leaves + enters)
        step = np.repeat(np.arange(len(end)), leaves + enters)
        context, is_enter = np.empty(len(step), np.int64), np.empty(len(step), bool)
        # Both paths are walked outwards: leaves fill a step's events from the front, and enters from the back.
        for frame, count, place, stride in ((before, leaves, end - leaves - enters, 1), (after, enters, end - 1, -1)):
            while len(rows := np.flatnonzero(count)):
                frame, count, place = frame[rows], count[rows], place[rows]
                context[place], is_enter[place] = frame, stride < 0
                frame, count, place = self.outer[frame], count - 1, place + stride
        is_own = (context == self.frame[steps.visit][step]) & (is_enter == steps.begins[step])
        call = np.where(is_own, steps.call[step], NONE)
        return Events(steps.time_ns[step], is_enter, self._contexts.function[context], context, call)


def last_step(time_ns: int) -> Steps:
    nowhere, no = np.array([NONE]), np.array([False])
    return Steps(np.array([time_ns]), nowhere, nowhere, no, nowhere, no)


def edges_in_order(begin: Ids, end: Ids) -> Ids:
    """Sorts the begins of some spans, which are in order, followed by their ends.

    At equal times an end comes before the begins of later spans, and an inner end before an outer one.
    """
    rows = np.arange(len(begin))
    following = np.maximum(begin.searchsorted(end), rows + 1)
    return np.lexsort((np.append(rows, -rows), np.append(begin, end), np.append(2 * rows + 1, 2 * following)))
