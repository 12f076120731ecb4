"""Sets of stretches of time."""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.trees import Ids, Mask


class Intervals(NamedTuple):
    """Sorted, and none overlaps another."""

    start: Ids
    end: Ids

    @classmethod
    def covered(cls, start: Ids, end: Ids, *, times: int = 1) -> "Intervals":
        """Where at least so many of these intervals overlap."""
        start, end = np.sort(start), np.sort(end)
        # Just after the start of rank i, i + 1 have begun; so `times` are open until the end of rank i + 1 - times.
        start, end = start[times - 1 :], end[: max(len(end) - times + 1, 0)]
        start, end = start[start < end], end[start < end]
        is_new = np.append(True, start[1:] > end[:-1])[: len(start)]
        return cls(start[is_new], end[np.roll(is_new, -1)])

    @property
    def length(self) -> int:
        return int((self.end - self.start).sum())

    def gaps(self, first: int, last: int) -> "Intervals":
        start, end = np.append(first, self.end).clip(first, last), np.append(self.start, last).clip(first, last)
        return Intervals(start[start < end], end[start < end])

    def length_before(self, times: Ids) -> Ids:
        """How much of the set lies before each instant."""
        if not len(self.start):
            return np.zeros_like(times)
        lengths = self.end - self.start
        row = np.maximum(np.searchsorted(self.start, times, side="right") - 1, 0)
        before: Ids = (np.cumsum(lengths) - lengths)[row] + (times - self.start[row]).clip(0, lengths[row])
        return before

    def holds(self, times: Ids) -> Mask:
        return np.asarray(np.searchsorted(self.start, times, "right") > np.searchsorted(self.end, times, "right"))
