"""Deals a stream's operations to lanes, because those that overlap cannot share a track."""

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, follow, latest, nearest
from hpcscope.analysis.formats.timeline.nesting import edges_in_order


class Lanes:
    """An operation takes the lane that was freed last, and a new one only if all are busy."""

    def __init__(self) -> None:
        self._free_from = np.zeros(0, np.int64)

    def of(self, begin: Ids, end: Ids) -> Ids:
        """For the next operations, in order of their begins."""
        known = len(self._free_from)
        # What each lane ran last stands for its history.
        begin, end = np.append(np.full(known, NONE), begin), np.append(self._free_from, end)
        order = edges_in_order(begin, end)
        is_begin = order < len(begin)
        level = np.cumsum(np.where(is_begin, 1, -1)) - is_begin  # how many others are running
        begins, ends = np.flatnonzero(is_begin), np.flatnonzero(~is_begin)
        before = follow(order[ends] - len(begin), latest(level[ends], ends, level[begins], begins))
        lane: Ids = level[begins][nearest(before, before == NONE)]
        self._free_from = np.zeros(int(lane.max(initial=NONE)) + 1, np.int64)
        np.maximum.at(self._free_from, lane, end)
        return lane[known:]
