"""What one row was doing at any instant. Times are nanoseconds from the start of the run."""

from typing import NamedTuple, Protocol

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.diagnosis.causes.keys import Column
from hpcscope.analysis.diagnosis.causes.timeline import PERIODS_OF_SLEEP

FOREVER = 2**61


class Track(Protocol):
    @property
    def records(self) -> int:
        """About how many it rests on."""

    def at(self, times: Ids) -> Column: ...

    def changes(self) -> Ids:
        """All instants at which it may change, in any order."""


def with_ends(times: Ids) -> Ids:
    return np.concatenate([[-FOREVER], times, [FOREVER]])


class Steps(NamedTuple):
    """Value `i` holds from `edge[i]` to `edge[i + 1]`. The edges reach for ever."""

    edge: Ids
    value: Column

    @property
    def records(self) -> int:
        return len(self.value)

    @property
    def size(self) -> int:
        return self.edge.nbytes + self.value.nbytes

    def at(self, times: Ids) -> Column:
        return self.value.take(self.edge.searchsorted(times, "right") - 1)

    def changes(self) -> Ids:
        return self.edge[1:-1]


class Sampled(NamedTuple):
    """Even steps are known exactly. An odd one is a gap, in which each moment belongs to the gap's nearest sample."""

    steps: Steps  # a gap's value is for when it has no sample
    time: Ids  # of the samples, with ends
    context: Column
    period_ns: int
    has_waits: bool  # each of which is a pair of samples

    @property
    def records(self) -> int:
        return len(self.time) + self.steps.records

    @property
    def size(self) -> int:
        return self.steps.size + self.time.nbytes + self.context.nbytes

    def at(self, times: Ids) -> Column:
        edge = self.steps.edge
        step, following = edge.searchsorted(times, "right"), self.time.searchsorted(times, "right")
        start, end, known = edge.take(step - 1), edge.take(step), self.steps.value.take(step - 1)
        before, after = self.time.take(following - 1), self.time.take(following)
        has_before, has_after = before >= start, after < end
        looks_back = has_before & (~has_after | (times - before <= after - times))
        found = np.where(has_before | has_after, self.context.take(following - looks_back), known)

        since, until = times - np.maximum(before, start), np.minimum(after, end) - times
        is_asleep = since + until > PERIODS_OF_SLEEP * self.period_ns
        if is_asleep.any():
            is_asleep &= (since >= self.period_ns // 2) & (until > self.period_ns // 2)
            if self.has_waits:
                is_asleep &= self.context.take(following - 1) != self.context.take(following)
            found[is_asleep] = NONE
        return np.where(step & 1, known, found)

    def changes(self) -> Ids:
        times, half = self.time[1:-1], self.period_ns // 2
        signs = np.append(times, self.steps.changes())
        return np.concatenate([signs, signs - half, signs + half, (times[:-1] + times[1:]) // 2 + 1])
