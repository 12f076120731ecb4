"""Predicts the span of a run in which some work takes another time, by going through the graph again."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, depths, follow, sum_by
from hpcscope.analysis.diagnosis.causes import native
from hpcscope.analysis.diagnosis.causes.graph import MPI_WAITS, Graph, Wait
from hpcscope.analysis.diagnosis.causes.keys import places_in_runs, run_starts
from hpcscope.analysis.diagnosis.causes.records import joined
from hpcscope.analysis.diagnosis.causes.timeline import Timeline
from hpcscope.runtime.traces import take

POSITIONS_AT_ONCE = 1 << 21

# How much work lies before each position of the axis. Waiting is no work.
Work = Callable[[Ids], Amounts]


class Phases(NamedTuple):
    """Stretches of lanes whose work is to take some times as long."""

    start: Ids
    end: Ids
    factor: Amounts


class Replay:
    def __init__(
        self, timeline: Timeline, graph: Graph, is_fixed: Mask, first_openmp_meeting: int, inside: Intervals | None
    ) -> None:
        """Balancing leaves the fixed places, such as MPI's, as they are; and all that is not `inside`."""
        self._timeline, self._graph, self._is_fixed, self._inside = timeline, graph, is_fixed, inside
        self._lanes = timeline.lanes
        self._among_threads = graph.arrivals.meeting >= first_openmp_meeting

    def predict(self, factor: Amounts, *, balance_threads: bool, balance_ranks: bool) -> float:
        """`factor` says for each place how many times as long it takes."""
        if balance_threads or balance_ranks:
            work = self._balanced(factor, threads=balance_threads, ranks=balance_ranks)
        else:
            work = self._work(factor)
        ends = self._lanes.end[self._lanes.last_threads()]
        times = self._shifts(work)[self._graph.gates.up_to(ends)] + work(ends)
        return float(times.max() - work(self._lanes.start[:1])[0])

    def _work(self, factor: Amounts) -> Work:
        timeline, gates = self._timeline, self._graph.gates
        running = np.zeros(len(timeline.edge))
        running[1:] = np.diff(timeline.edge)
        running[1:] *= factor[timeline.place]
        np.cumsum(running, out=running)

        @_in_batches
        def elapsed(position: Ids) -> Amounts:
            piece = timeline.piece_at(position)
            return np.asarray(running[piece] + (position - timeline.edge[piece]) * factor[timeline.place[piece]])

        waited = np.append(0, np.cumsum(elapsed(gates.release) - elapsed(gates.begin)))

        def work(position: Ids) -> Amounts:
            gate = gates.up_to(position)
            past_wait = np.where(gate == NONE, position, np.maximum(position, gates.release[gate]))
            return np.asarray(elapsed(past_wait) - waited[gate + 1])

        return _in_batches(work)

    @cached_property
    def _order(self) -> Ids:
        """By time. Of gates that are released at the same time, each comes after the one that relayed its cause."""
        gates = self._graph.gates
        turn = depths(gates.relays())[np.searchsorted(gates.release, gates.release)]
        return np.lexsort((np.where(gates.kind == Wait.START, NONE, turn), self._lanes.time(gates.release)))

    def _shifts(self, work: Work) -> Amounts:
        graph, gates, arrivals = self._graph, self._graph.gates, self._graph.arrivals
        order = self._order  # first, while there is most room for its temporaries
        sources = np.append(graph.source, arrivals.position)
        first_source = len(graph.source) + np.append(
            np.flatnonzero(run_starts(arrivals.meeting)), len(arrivals.meeting)
        )
        shift = np.full(len(gates.begin), np.nan)
        source_gate, starts_lane = gates.before(sources), gates.kind == Wait.START
        ends_wait = gates.ending_at(sources) == source_gate + 1
        # A source inside a wait stays as far into it as it was.
        into_wait = np.maximum(sources - np.append(gates.begin, self._lanes.edge[-1])[source_gate + 1], 0)
        native.replay(
            order=order,
            starts_lane=starts_lane,
            gate_work=work(gates.begin),
            first_need=graph.first_need,
            meeting=graph.meeting,
            first_source=first_source,
            source_gate=source_gate,
            ends_wait=ends_wait,
            source_work=work(sources) + into_wait,
            meeting_time=np.full(len(first_source), np.nan),
            shift=shift,
        )
        return shift

    def _balanced(self, factor: Amounts, *, threads: bool, ranks: bool) -> Work:
        """First the threads of each team get equal work between barriers, and then the ranks between collectives."""
        compute, communication = self._work(factor * ~self._is_fixed), self._work(factor * self._is_fixed)
        arrivals, gates = self._graph.arrivals, self._graph.gates
        if threads:
            team = take(arrivals, self._among_threads)
            load = compute(team.position) - compute(team.since)
            compute = _stretched(compute, Phases(team.since, team.position, _to_mean(team.meeting, load)))
        if ranks:
            job = take(arrivals, ~self._among_threads & (arrivals.since != NONE))
            # What a rank waits for its own threads and GPU is part of its load.
            steps = np.diff(self._shifts(_sum(compute, communication)), prepend=0)
            steps *= self._inside is None or self._inside.holds(gates.begin)
            own_waits = np.append(0, np.cumsum(steps * ~np.isin(gates.kind, (*MPI_WAITS, Wait.START))))
            load = compute(job.position) + own_waits[gates.before(job.position) + 1]
            load -= compute(job.since) + own_waits[gates.before(job.since) + 1]
            compute = _stretched(
                compute, self._on_all_lanes(Phases(job.since, job.position, _to_mean(job.meeting, load)))
            )
        return _sum(compute, communication)

    def _on_all_lanes(self, phases: Phases) -> Phases:
        """The same times on each one's main thread, and wherever the other lanes of its process do not wait.

        Leaving out the waits keeps the cost from growing with the phases times the lanes.
        """
        lanes, gates = self._lanes, self._graph.gates
        main = follow(lanes.main_threads(), lanes.process)

        def moved(position: Ids, lane: Ids) -> Ids:
            return lanes.position(lane, lanes.time(position))

        has_part = np.bincount(lanes.of(gates.begin), minlength=len(lanes)) > 1
        has_part[lanes.of(phases.start)] = True
        phases = take(phases, main[lanes.of(phases.start)] != NONE)
        home = main[lanes.of(phases.start)]
        phases = _in_order(Phases(moved(phases.start, home), moved(phases.end, home), phases.factor))

        rows = np.flatnonzero((has_part & (main != NONE) & (main != np.arange(len(lanes))))[lanes.of(gates.begin)])
        lane = lanes.of(gates.begin[rows])
        start, end = gates.release[rows], np.minimum(np.append(gates.begin, lanes.edge[-1])[rows + 1], lanes.end[lane])
        first = np.searchsorted(phases.end, moved(start, main[lane]), "right")
        count = np.maximum(np.searchsorted(phases.start, moved(end, main[lane])) - first, 0)
        row = np.repeat(np.arange(len(rows)), count)
        met = take(phases, first[row] + places_in_runs(run_starts(row)))
        bounds = np.maximum(start[row], moved(met.start, lane[row])), np.minimum(end[row], moved(met.end, lane[row]))
        return joined(Phases, [phases, (*bounds, met.factor)])


def _in_batches(work: Work) -> Work:
    def batched(position: Ids) -> Amounts:
        result = np.empty(len(position))
        for first in range(0, len(position), POSITIONS_AT_ONCE):
            result[first : first + POSITIONS_AT_ONCE] = work(position[first : first + POSITIONS_AT_ONCE])
        return result

    return batched


def _sum(one: Work, other: Work) -> Work:
    return _in_batches(lambda position: one(position) + other(position))


def _to_mean(meeting: Ids, load: Amounts) -> Amounts:
    members = np.bincount(meeting)
    mean = sum_by(meeting, load, len(members))[meeting] / members[meeting]
    return np.asarray(mean / np.maximum(load, 1))


def _in_order(phases: Phases) -> Phases:
    """Where two overlap, the later one wins."""
    phases = take(phases, phases.end > phases.start)
    phases = take(phases, np.argsort(phases.start, kind="stable"))
    phases.end[:-1] = np.minimum(phases.end[:-1], phases.start[1:])
    return phases


def _stretched(work: Work, phases: Phases) -> Work:
    start, end, factor = _in_order(phases)
    if not len(start):
        return work
    work_before = work(start)
    load = np.maximum(work(end) - work_before, 0)
    added_before = np.append(0, np.cumsum(load * (factor - 1)))

    def stretched(position: Ids) -> Amounts:
        plain, phase = work(position), np.maximum(np.searchsorted(start, position, "right") - 1, 0)
        inside = np.clip(plain - work_before[phase], 0, load[phase])
        return np.asarray(plain + added_before[phase] + inside * (factor[phase] - 1))

    return _in_batches(stretched)
