"""The part of a run that a restricted database shows: a named region, an interval, or both."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.trees import Amounts, Ids, Mask

FOREVER_NS = 2**62


class Interval(NamedTuple):
    """From `first` up to `last`, since the Unix epoch."""

    first: int = 0
    last: int = FOREVER_NS

    def holds(self, time_ns: Ids) -> Mask:
        return (self.first <= time_ns) & (time_ns < self.last)

    def meets(self, start: Ids, end: Ids) -> Mask:
        return self.holds(start) | ((start < self.first) & (self.first < end))

    def clip(self, time_ns: Ids) -> Ids:
        return time_ns.clip(self.first, self.last)

    def at(self, time_ns: int) -> int:
        return min(max(time_ns, self.first), self.last)

    def share(self, start: Ids, end: Ids) -> Amounts:
        """Of each span. One without length is in or out."""
        return np.where(end > start, (self.clip(end) - self.clip(start)) / (end - start).clip(1), self.holds(start))

    def part(self, amounts: Ids, start: Ids, end: Ids) -> Ids:
        """Of whole amounts that are spread evenly over spans. The parts of adjacent intervals add up."""
        until_last, until_first = ((amounts * Interval(last=edge).share(start, end)).round() for edge in self[::-1])
        return np.asarray((until_last - until_first).astype(np.int64))


@dataclass(frozen=True)
class Scope:
    region: str | None
    start_ns: int | None  # these two are as they were asked for: since the start of the run
    end_ns: int | None
    interval: Interval
    is_inside: Mask  # for each context, and last for NONE
    visits: dict[int, Intervals] | None  # by profile, within the interval; None without a region or a whole trace

    @property
    def has_interval(self) -> bool:
        return self.start_ns is not None or self.end_ns is not None
