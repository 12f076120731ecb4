"""Who could have waited for whom.

A gate is a stretch of a lane, such as a call, that cannot end before its sources have been reached on other lanes. The
lane waits from the gate's beginning until its release, which is when the last of them was reached. The rest is work.
"""

import enum
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow
from hpcscope.analysis.diagnosis.causes.keys import Column, largest_in_runs, run_starts
from hpcscope.analysis.diagnosis.causes.lanes import Lanes
from hpcscope.analysis.diagnosis.causes.records import joined
from hpcscope.runtime.traces import take

# Clocks of cores, and of a host and its GPU, differ by this much without anything being amiss.
USUAL_SKEW_NS = 20_000


class Wait(enum.IntEnum):
    LATE_SENDER = 0
    LATE_RECEIVER = enum.auto()
    BARRIER = enum.auto()
    ALL_TO_ALL = enum.auto()
    LATE_BROADCAST = enum.auto()
    EARLY_REDUCE = enum.auto()
    INIT_AND_FINALIZE = enum.auto()
    OTHER_COLLECTIVE = enum.auto()
    OPENMP_BARRIER = enum.auto()
    OPENMP_TASKS = enum.auto()
    GPU_BLOCKING = enum.auto()
    GPU_POLLING = enum.auto()
    GPU_NEEDLESS = enum.auto()
    STREAM_DEPENDENCY = enum.auto()
    JOIN = enum.auto()
    # The rest are no wait states, since nothing is held up, but they shape the critical path.
    START = enum.auto()
    IDLE_WORKER = enum.auto()
    IDLE_STREAM = enum.auto()
    BUSY_DEVICE = enum.auto()
    EARLIER_LAUNCH = enum.auto()


WAIT_STATES = tuple(kind for kind in Wait if kind < Wait.START)
COLLECTIVE_WAITS = tuple(kind for kind in Wait if Wait.BARRIER <= kind <= Wait.OTHER_COLLECTIVE)
MPI_WAITS = (Wait.LATE_SENDER, Wait.LATE_RECEIVER, *COLLECTIVE_WAITS)


def seems_awaited(explained_ns: Ids, event_ns: Ids, exit_ns: Ids) -> Mask:
    """Whether a call was held up by an event that the trace does not tie to it.

    All else that it needed had happened by `explained_ns`. The event must explain most of the rest.
    """
    rest_ns = exit_ns - event_ns
    return np.asarray((rest_ns >= 0) & (event_ns - explained_ns > np.maximum(USUAL_SKEW_NS, rest_ns)))


class Needs(NamedTuple):
    """Those with the same beginning and end are one gate's."""

    begin: Ids
    end: Ids
    kind: Column
    source: Ids  # for a meeting, its last arrival
    meeting: Column  # NONE if there is only the one source

    @classmethod
    def of(cls, begin: Ids, end: Ids, kind: Any, source: Ids, meeting: Any = NONE) -> "Needs":
        return cls(begin, end, np.full(len(begin), kind, np.int8), source, np.full(len(begin), meeting, np.int32))


class Arrivals(NamedTuple):
    """The members of meetings, sorted by meeting. Meetings are numbered from 0, without gaps."""

    meeting: Ids
    position: Ids
    since: Ids  # where the work began that could be shared evenly among the members; NONE if none could

    @classmethod
    def none(cls) -> "Arrivals":
        return cls._make(np.empty((3, 0), np.int64))

    def last(self, lanes: Lanes) -> Ids:
        """The position of each meeting's last arrival."""
        return self.position[largest_in_runs(run_starts(self.meeting), lanes.time(self.position))]


class Gates(NamedTuple):
    """Sorted, and none overlaps another. A thread's or stream's first gate is the one that starts it."""

    begin: Ids
    release: Ids
    end: Ids
    kind: Column
    cause: Ids  # the source that was reached last

    def before(self, position: Ids) -> Ids:
        """The last gate that was released before each position, or that starts its lane; NONE if there is none."""
        following = np.searchsorted(self.release, position)
        nearest = np.minimum(following, len(self.release) - 1)
        return np.asarray(following - 1 + ((self.release[nearest] == position) & (self.kind[nearest] == Wait.START)))

    def ending_at(self, position: Ids) -> Ids:
        """The gate whose wait ended at exactly each position, as with coarse clocks; or NONE."""
        gate = np.searchsorted(self.release, position)
        is_tie = self.release.take(gate, mode="clip") == position
        is_tie[is_tie] = self.begin[gate[is_tie]] < position[is_tie]
        gate[~is_tie] = NONE
        return gate

    def relays(self) -> Ids:
        """For each wait, the one that its cause came straight out of; or NONE, also where that leads in a circle."""
        relay = self.ending_at(self.cause)
        relay[self.release == self.begin] = NONE
        rows = np.flatnonzero(relay != NONE)
        further = np.where(relay[relay[rows]] == NONE, NONE, np.searchsorted(rows, relay[rows]))
        for _ in range(len(rows).bit_length()):
            further = follow(further, further)
        relay[rows[further != NONE]] = NONE
        return relay

    def up_to(self, position: Ids) -> Ids:
        """The last gate that began at each position or before."""
        return np.searchsorted(self.begin, position, "right") - 1


class Graph(NamedTuple):
    gates: Gates
    first_need: Ids  # of each gate, and the number of needs
    source: Ids  # of each need
    meeting: Column  # of each need
    arrivals: Arrivals
    skews_ns: Ids  # of the sources that seemed to come after their gate's end, and were moved back to it


def build_graph(lanes: Lanes, parts: Iterable[Needs], arrivals: Arrivals) -> Graph:
    needs = joined(Needs, parts)
    needs = take(needs, np.argsort(needs.begin + needs.end, kind="stable"))
    # Only a damaged trace has gates that overlap.
    starts = run_starts(needs.begin, needs.end)
    is_clear = np.append(True, needs.begin[starts][1:] >= np.maximum.accumulate(needs.end[starts])[:-1])
    if not is_clear.all():
        kept = is_clear[np.cumsum(starts) - 1]
        needs, starts = take(needs, kept), starts[kept]

    # As a position on the waiting lane.
    reached = lanes.time(needs.source) - lanes.time(needs.end) + needs.end
    late = np.flatnonzero(reached > needs.end)
    skews_ns = (reached - needs.end)[late]
    reached[late] = needs.end[late]
    moved = needs.source[late] - skews_ns
    # A lane that had not yet begun leaves only the run itself to wait for.
    is_there = moved >= lanes.start[lanes.of(needs.source[late])]
    needs.source[late] = np.where(is_there, moved, lanes.position(0, lanes.time(needs.end[late])))
    needs.meeting[late] = NONE

    last = largest_in_runs(starts, reached)
    begin = needs.begin[last]
    gates = Gates(begin, np.maximum(begin, reached[last]), needs.end[last], needs.kind[last], needs.source[last])
    first_need = np.append(np.flatnonzero(starts), len(starts))
    # A script or a launcher does start before the run.
    is_amiss = (skews_ns > USUAL_SKEW_NS) & (needs.kind[late] != Wait.START)
    return Graph(gates, first_need, needs.source, needs.meeting, arrivals, skews_ns[is_amiss])
