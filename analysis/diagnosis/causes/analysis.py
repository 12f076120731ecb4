"""Puts the parts together."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import DependencyKind
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask
from hpcscope.analysis.diagnosis.causes.blame import Blame, assign_blame
from hpcscope.analysis.diagnosis.causes.collectives import collective_needs
from hpcscope.analysis.diagnosis.causes.critical import critical_path
from hpcscope.analysis.diagnosis.causes.gpu import Gpu
from hpcscope.analysis.diagnosis.causes.graph import WAIT_STATES, Arrivals, Gates, Graph, Needs, Wait, build_graph
from hpcscope.analysis.diagnosis.causes.inside import inside_of
from hpcscope.analysis.diagnosis.causes.keys import Column, totals
from hpcscope.analysis.diagnosis.causes.lives import Lives
from hpcscope.analysis.diagnosis.causes.messages import Matching
from hpcscope.analysis.diagnosis.causes.mpi import Mpi
from hpcscope.analysis.diagnosis.causes.openmp import Openmp
from hpcscope.analysis.diagnosis.causes.places import Places
from hpcscope.analysis.diagnosis.causes.polling import waiting_since
from hpcscope.analysis.diagnosis.causes.records import Records, Spans, joined, unfinished_calls
from hpcscope.analysis.diagnosis.causes.replay import Replay
from hpcscope.analysis.diagnosis.causes.timeline import Charges, build_timeline, painted
from hpcscope.runtime.mpi.model import Message
from hpcscope.runtime.traces import take


class Waits(NamedTuple):
    """Summed over all that agree in the first four."""

    lane: Ids
    place: Ids
    kind: Ids  # a Wait; idle workers and streams are here too
    cause_lane: Ids
    ns: Amounts


class Change(NamedTuple):
    places: Mask  # these, and all that they call, take `factor` times as long
    factor: float


class Causes:
    """Each result is worked out when it is first asked for. Times are nanoseconds.

    A restricted database is analysed whole. The results are the parts of the path and of the waits that lie in it, and
    the blame for those waits, wherever that lies.
    """

    def __init__(self, database: Database) -> None:
        """The run must have been traced, and have a thread."""
        scope, database = database.scope, database.whole
        records = Records(database)
        self.lanes, self.places = records.lanes, Places(database)
        self.left_out = Counter[str]()  # by the names in mpi.py, messages.py and collectives.py
        self._on_gpu = np.unique(records.operations.context)

        lives, openmp, gpu, mpi = Lives(records), Openmp(records), Gpu(records), Mpi(records)
        runs_of_polls = mpi.calls_with(Message.POLLS)
        known = [*_calls(records, runs_of_polls), unfinished_calls(database, self.lanes), *openmp.spans(), gpu.spans()]
        self.timeline, silences = build_timeline(records, self.places, known, lives.creations)
        del known
        self._inside = None if scope is None else inside_of(scope, self.timeline, self.places)

        failed = runs_of_polls | gpu.calls_of_kind(DependencyKind.HOST_POLLS)
        answers = mpi.calls_with(Message.RECEIVE, Message.PROBE, Message.COMPLETE, Message.POST)
        answers |= gpu.calls_of_kind(DependencyKind.HOST_WAITS)
        since = waiting_since(records, self.places, self.timeline, failed, answers & ~failed)
        in_mpi, ranks = _mpi_needs(mpi, since)
        self.left_out.update(mpi.left_out)
        self._first_openmp_meeting = int(ranks.meeting.max(initial=NONE)) + 1
        in_barriers, threads = openmp.barriers(self._first_openmp_meeting)
        needs = [lives.starts(), lives.launches(), lives.joins(silences), in_mpi, gpu.hosts(since), *gpu.streams()]
        needs += [in_barriers, openmp.forks(), openmp.waits_for_tasks(), openmp.waits_for_work()]
        del records, lives, openmp, gpu, mpi, since, in_mpi, in_barriers
        self.graph: Graph = build_graph(
            self.lanes, (needs.pop() for _ in range(len(needs))), joined(Arrivals, [ranks, threads])
        )

    @property
    def span_ns(self) -> int:
        return self.lanes.span_ns if self._inside is None else self.path.length

    @cached_property
    def waited(self) -> Gates:
        """The gates at which a lane did wait."""
        gates = self.graph.gates
        return take(gates, gates.release > gates.begin)

    @cached_property
    def path(self) -> Intervals:
        return self._within(critical_path(self.lanes, self.waited))

    @cached_property
    def on_path(self) -> Charges:
        return self.timeline.charges(self.path)

    @cached_property
    def waits(self) -> Waits:
        waited, needless, of = self.waited, self._needless, self.lanes.of
        rows = [
            (of(waited.begin), self._place_of_wait, waited.kind, of(waited.cause), self._waited_ns),
            (needless.lane, needless.place, needless.kind, needless.lane, needless.ns),
        ]
        waits = joined(Waits, ((*keys, ns) for keys, ns in (totals(ns, *keys) for *keys, ns in rows)))
        return take(waits, waits.ns > 0)

    @cached_property
    def blame(self) -> Blame:
        gates = self.graph.gates
        caused = assign_blame(self.timeline, self.places, gates, self.waited, self._place_of_wait, self._waited_ns)
        return joined(Blame, [caused, self._needless])

    @property
    def waiting(self) -> Intervals:
        """Where the lanes were in a wait state."""
        gates = self.graph.gates
        gates = take(gates, np.isin(gates.kind, WAIT_STATES))
        end = np.where(gates.kind == Wait.GPU_NEEDLESS, gates.end, gates.release)
        return self._within(take(Intervals(gates.begin, end), end > gates.begin))

    @property
    def waiting_ns(self) -> float:
        return float(self.waits.ns[np.isin(self.waits.kind, WAIT_STATES)].sum())

    def predict(
        self, changes: Sequence[Change] = (), *, balance_threads: bool = False, balance_ranks: bool = False
    ) -> float:
        """The span after some changes. Work on a GPU changes only if it is chosen itself, not with its launcher."""
        places = self.places
        parent = places.parent.copy()
        parent[places.frame[self._on_gpu]] = NONE
        factor = np.ones(len(places))
        for change in changes:
            factor[trees.nearest(parent, change.places) != NONE] *= change.factor
        timeline, is_fixed = self.timeline, places.in_mpi
        if self._inside is not None:
            # All outside is one more place, which neither changes nor is shared out.
            outside = self._inside.gaps(0, int(self.lanes.edge[-1]) - 1)
            timeline = painted(timeline, outside, np.full(len(outside.start), len(places)))
            factor, is_fixed = np.append(factor, 1), np.append(is_fixed, True)
        replay = Replay(timeline, self.graph, is_fixed, self._first_openmp_meeting, self._inside)
        predicted_ns = replay.predict(factor, balance_threads=balance_threads, balance_ranks=balance_ranks)
        return max(0.0, predicted_ns - (self.lanes.span_ns - self.span_ns))

    def _within(self, intervals: Intervals) -> Intervals:
        if self._inside is None:
            return intervals
        return Intervals.covered(*map(np.append, intervals, self._inside), times=2)

    @cached_property
    def _waited_ns(self) -> Ids:
        begin, release = self.waited.begin, self.waited.release
        if self._inside is None:
            return release - begin
        return self._inside.length_before(release) - self._inside.length_before(begin)

    @cached_property
    def _place_of_wait(self) -> Column:
        """The call that ends a wait; for a stream, the operation that is held up."""
        waited, timeline = self.waited, self.timeline
        on_stream = waited.begin >= self.lanes.edge[self.lanes.first_stream]
        return timeline.place[timeline.piece_at(waited.end - 1 + on_stream)]

    @cached_property
    def _needless(self) -> Blame:
        """A synchronisation with nothing to wait for has only itself to blame."""
        gates = take(self.graph.gates, self.graph.gates.kind == Wait.GPU_NEEDLESS)
        lane, place, ns = self.timeline.charges(self._within(Intervals(gates.begin, gates.end)))
        return Blame(lane, place, np.full(len(lane), Wait.GPU_NEEDLESS), ns)


def analyse(database: Database) -> Causes | None:
    """None if the run has no trace."""
    return Causes(database) if database.manifest.run.trace and database.profiles else None


def _calls(records: Records, runs_of_polls: Mask) -> list[Spans]:
    """A run of polls has the program's own code in it, so only its ends are known."""
    polls = take(records.calls, runs_of_polls)
    whole = take(records.calls, ~runs_of_polls) if len(polls.begin) else records.calls
    return [whole, polls._replace(end=polls.begin), polls._replace(begin=polls.end)]


def _mpi_needs(mpi: Mpi, since: Ids) -> tuple[Needs, Arrivals]:
    matching = Matching(mpi)
    parts = [*matching.late_senders(), matching.late_receivers(since)]
    del matching
    collectives, arrivals = collective_needs(mpi)
    return mpi.gates([*parts, *collectives], since), arrivals
