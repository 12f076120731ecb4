"""The needs of OpenMP's forks, barriers and waits for tasks."""

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, follow, group_rows, latest
from hpcscope.analysis.diagnosis.causes.graph import Arrivals, Needs, Wait
from hpcscope.analysis.diagnosis.causes.keys import largest_in_runs, pack, run_starts
from hpcscope.analysis.diagnosis.causes.records import Records, Spans
from hpcscope.runtime.openmp import Event

OPENS_IDLENESS = (Event.BARRIER_ENTER, Event.WAIT_ENTER, Event.TASK_END)
CLOSES_IDLENESS = (Event.BARRIER_EXIT, Event.WAIT_EXIT, Event.TASK_BEGIN)
BOUNDS_OF_REGIONS = (Event.FORK, Event.JOIN, Event.BEGIN, Event.END)


class Openmp:
    def __init__(self, records: Records) -> None:
        self._lanes = records.lanes
        self._events = events = records.openmp_events
        self._position = records.lanes.position(events.profile + 1, events.time_ns)
        self._is_first = run_starts(events.profile)
        # The events that end a stretch of idleness, which began at the event before.
        is_idle = np.isin(events.kind, CLOSES_IDLENESS) & np.isin(np.roll(events.kind, 1), OPENS_IDLENESS)
        self._wakings = np.flatnonzero(is_idle & ~self._is_first)

    def spans(self) -> list[Spans]:
        position, context, wakings = self._position, self._events.context, self._wakings
        bounds = np.isin(self._events.kind, BOUNDS_OF_REGIONS)
        idle = Spans(position[wakings - 1], position[wakings], context[wakings - 1])
        return [idle, Spans(position[bounds], position[bounds], context[bounds])]

    def forks(self) -> Needs:
        events, position = self._events, self._position
        is_free = self._is_first | (np.roll(events.kind, 1) == Event.END)
        rows = np.flatnonzero((events.kind == Event.BEGIN) & is_free & (events.kind[events.region] == Event.FORK))
        since = np.where(self._is_first[rows], self._lanes.start[events.profile[rows] + 1], position[rows - 1])
        return Needs.of(since, position[rows], Wait.IDLE_WORKER, position[events.region[rows]])

    def barriers(self, first_meeting: int) -> tuple[Needs, Arrivals]:
        """A thread that runs tasks in a barrier arrives when it has finished its last one."""
        events, position = self._events, self._position
        exits = self._ending_with(Event.BARRIER_EXIT)
        meeting, _ = group_rows(pack(events.region[exits], events.barrier[exits]))
        order = np.argsort(meeting, kind="stable")
        exits, meeting = exits[order], meeting[order]
        starts_work = np.isin(events.kind, (*BOUNDS_OF_REGIONS, Event.BARRIER_EXIT)) | self._is_first
        since = np.maximum.accumulate(np.where(starts_work, position, 0))[exits - 1]
        arrivals = Arrivals(meeting + first_meeting, position[exits - 1], since)
        last = arrivals.last(self._lanes)[meeting]
        return Needs.of(arrivals.position, position[exits], Wait.OPENMP_BARRIER, last, arrivals.meeting), arrivals

    def waits_for_tasks(self) -> Needs:
        """Such a wait ends with the last task that another thread of the team finished during it."""
        events, position = self._events, self._position
        exits, done = self._ending_with(Event.WAIT_EXIT), np.flatnonzero(events.kind == Event.TASK_END)
        found = latest(events.region[done], events.time_ns[done], events.region[exits], events.time_ns[exits])
        task = follow(done, found)
        known = (task != NONE) & (events.time_ns[task] > events.time_ns[exits - 1])
        return Needs.of(position[exits[known] - 1], position[exits[known]], Wait.OPENMP_TASKS, position[task[known]])

    def waits_for_work(self) -> Needs:
        """A thread that finds a task in a barrier has waited for its maker: the thread that enters the barrier last."""
        events, position = self._events, self._position
        entries, found = np.flatnonzero(events.kind == Event.BARRIER_ENTER), self._ending_with(Event.TASK_BEGIN)
        rows = np.append(entries, found)
        meeting, first = group_rows(pack(events.region[rows], events.barrier[rows]))
        order = np.argsort(meeting[: len(entries)], kind="stable")
        last = order[largest_in_runs(run_starts(meeting[order]), events.time_ns[entries[order]])]
        last_entry = np.full(len(first), NONE)
        last_entry[meeting[last]] = entries[last]
        maker = last_entry[meeting[len(entries) :]]
        known = (maker != NONE) & (events.time_ns[maker] > events.time_ns[found])
        known &= events.profile[maker] != events.profile[found]
        found, maker = found[known], maker[known]
        made = self._lanes.position(events.profile[maker] + 1, events.time_ns[found])
        return Needs.of(position[found - 1], position[found], Wait.OPENMP_TASKS, made)

    def _ending_with(self, kind: Event) -> Ids:
        return np.asarray(self._wakings[self._events.kind[self._wakings] == kind])
