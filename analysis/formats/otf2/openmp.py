"""Finds the teams of one process, and from them its OpenMP events and metrics."""

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, follow, group_rows, sum_by
from hpcscope.analysis.formats.otf2.definitions import Paradigm, Region, Role
from hpcscope.analysis.formats.otf2.events import nest
from hpcscope.analysis.formats.otf2.protocol import Record
from hpcscope.analysis.formats.otf2.visits import Profile, Visits, joined, ordinals
from hpcscope.runtime.model import Metric, OpenmpEvents
from hpcscope.runtime.openmp import OMP_IDLE, OMP_TIME, Event
from hpcscope.runtime.traces import take

TIME = Metric(OMP_TIME, "nanoseconds", "wall-clock time of threads inside OpenMP regions", False)
IDLE = Metric(OMP_IDLE, "nanoseconds", "the part of OMP:TIME that they waited, at barriers or for tasks", False)
KINDS = (Record.ThreadFork, Record.ThreadTeamBegin, Record.ThreadTeamEnd, Record.ThreadJoin)


def _waits_for_tasks(region: Region) -> bool:
    return region.paradigm == Paradigm.OPENMP and (region.role == Role.TASK_WAIT or "taskwait" in region.name.split())


def _is_barrier(region: Region) -> bool:
    has_role = region.role in (Role.BARRIER, Role.IMPLICIT_BARRIER)
    return region.paradigm == Paradigm.OPENMP and has_role and not _waits_for_tasks(region)


def _balanced(begins: Ids, ends: Ids, thread: Ids, threads: int) -> tuple[Ids, Ids]:
    """The rows of begins and ends that nest, with NONE for each missing end; and their threads."""
    rows = np.union1d(begins, ends)
    pieces = []
    for own in np.split(rows, np.searchsorted(thread[rows], np.arange(1, threads))):
        depth = np.cumsum(np.where(np.isin(own, begins), 1, -1))
        lowest = np.minimum.accumulate(np.append(0, depth))
        pieces.append(np.append(own[np.diff(lowest) == 0], np.full(np.append(0, depth)[-1] - lowest[-1], NONE)))
    return joined(pieces), np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])


class Teams:
    """A part is one thread's share in one execution of a parallel region."""

    def __init__(self, visits: Visits, last_ns: Ids) -> None:
        self._visits = visits
        records, thread = visits.records(*KINDS), visits.locations_of(*KINDS)
        begins, ends = (np.flatnonzero(records.kind == kind) for kind in KINDS[1:3])
        row, row_thread = _balanced(begins, ends, thread, len(last_ns))
        position = np.where(row == NONE, visits.bounds[row_thread + 1], records.position[row])
        nesting = nest(np.isin(row, begins))
        begin, end = row[nesting.opening], row[nesting.closing]
        self.thread, self.outer, self.has_end = thread[begin], nesting.parent, end != NONE
        self.first, self.last = position[nesting.opening], position[nesting.closing]
        self._brackets = nesting.opening, nesting.closing
        self.of_visit = follow(nesting.current, np.searchsorted(position, visits.enter, "right") - 1)

        team = records.fields[begin, 0]
        self.execution, first_part = group_rows(team, ordinals(team, self.thread))
        self.executions = len(first_part)
        kind, thread = np.append(records.kind, NONE), np.append(thread, NONE)
        self.leads = (kind[begin - 1] == Record.ThreadFork) & (thread[begin - 1] == self.thread)
        joins = self.leads & self.has_end & (kind[end + 1] == Record.ThreadJoin) & (thread[end + 1] == self.thread)
        self.start_ns = records.time_ns[begin - self.leads]
        self.end_ns = np.where(self.has_end, records.time_ns[end + joins], last_ns[self.thread])

    def parents(self) -> Ids:
        """Of the visits, with each worker's outermost ones under the visit that forked their team."""
        visits = self._visits
        if not self.executions:
            return visits.parent
        forker = np.full(self.executions, NONE)
        forker[self.execution[self.leads]] = visits.at(self.first[self.leads])
        roots = np.flatnonzero((visits.parent == NONE) & (self.of_visit != NONE))
        above = forker[self.execution[self.of_visit[roots]]]
        # Whatever the trace says, a parent begins first, so that there is no cycle.
        lead_ns = visits.start_ns[roots] - follow(visits.start_ns, above)
        parent = visits.parent.copy()
        parent[roots] = np.where((lead_ns > 0) | ((lead_ns == 0) & (above < roots)), above, NONE)
        return parent

    def events(self, profile: Profile) -> OpenmpEvents:
        """Also adds the metrics."""
        visits = self._visits
        start_ns, end_ns = visits.start_ns, visits.end_ns
        body = np.where(self.first < self.last, follow(visits.current, self.first.clip(max=len(visits.current))), NONE)
        context = follow(profile.of_visit, np.where(body == NONE, visits.at(self.first), body))
        length_ns = self.end_ns - self.start_ns
        nested_ns = sum_by(self.outer + 1, length_ns, len(length_ns) + 1)[1:]
        profile.add(TIME, context, np.maximum(length_ns - nested_ns, 0))

        is_barrier = visits.which_regions(_is_barrier)[visits.region] & (self.of_visit != NONE)
        is_wait = is_barrier | (visits.which_regions(_waits_for_tasks)[visits.region] & (self.of_visit != NONE))
        waits = np.flatnonzero(is_wait)
        # In our own exports, a worker's last barrier may run on into its wait for the next region.
        leave_place = 2 * visits.leave + 1
        leave_place[waits] = np.minimum(leave_place[waits], 2 * self.last[self.of_visit[waits]] - 1)
        end_ns[waits] = np.minimum(end_ns[waits], self.end_ns[self.of_visit[waits]])
        tasks = np.flatnonzero(np.append(is_wait, False)[visits.parent])
        interrupted = visits.parent[tasks]
        idle_ns = np.append((end_ns - start_ns)[waits], (start_ns - end_ns)[tasks])
        profile.add(IDLE, profile.of_visit[np.append(waits, interrupted)], idle_ns, profile.of_visit[waits])

        number = np.zeros(len(is_wait), np.int64)
        number[is_barrier] = self._barrier_numbers(np.flatnonzero(is_barrier))

        # Each piece has the table's columns, and then two that put a thread's events in order.
        pieces = []
        for side, (lead_kind, kind) in enumerate([(Event.FORK, Event.BEGIN), (Event.JOIN, Event.END)]):
            kinds = np.where(self.leads, lead_kind, kind)
            time_ns, position = ((self.start_ns, self.first), (self.end_ns, self.last))[side]
            piece = self.thread, time_ns, kinds, self.execution, 0, context, 2 * position, self._brackets[side]
            pieces.append(np.broadcast_arrays(*piece))
            wait_kinds = np.where(is_barrier[waits], Event.BARRIER_ENTER, Event.WAIT_ENTER) + side
            for rows, wait, kinds in (
                (waits, waits, wait_kinds),
                (tasks, interrupted, np.array(Event.TASK_BEGIN + side)),
            ):
                time_ns, place = ((start_ns, 2 * visits.enter + 1), (end_ns, leave_place))[side]
                facts = self.execution[self.of_visit[wait]], number[wait], profile.of_visit[wait]
                pieces.append(np.broadcast_arrays(visits.location[rows], time_ns[rows], kinds, *facts, place[rows], 0))
        *columns, place, bracket = map(np.concatenate, zip(*pieces, strict=True))
        events = OpenmpEvents._make(columns)
        order = np.lexsort((bracket, place, events.time_ns, events.thread))
        events = take(events, order[events.context[order] != NONE])

        order = np.lexsort((events.time_ns, events.kind != Event.FORK, events.region))
        is_first = np.diff(events.region[order], prepend=NONE) != 0
        events.region[order] = order[is_first][np.cumsum(is_first) - 1]
        return events

    def _barrier_numbers(self, barriers: Ids) -> Ids:
        visits, part = self._visits, self.of_visit[barriers]
        number, execution = ordinals(part) + 1, self.execution[part]
        # A thread whose trace stops early does not know which barrier is the last.
        last = np.zeros(self.executions, np.int64)
        np.maximum.at(last, execution[self.has_end[part]], number[self.has_end[part]])
        is_implicit = visits.which_regions(lambda region: region.role == Role.IMPLICIT_BARRIER)[visits.region[barriers]]
        return np.where(is_implicit & (number == last[execution]), 0, number)
