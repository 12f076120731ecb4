"""What a trace adds to the rules about ranks: who waited for whom, the code to blame, and what balance would gain."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, sum_by
from hpcscope.analysis.diagnosis.causes.analysis import Causes, Waits, analyse
from hpcscope.analysis.diagnosis.causes.graph import MPI_WAITS, Wait
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.traces import take


class Delay(NamedTuple):
    """Of the thread that waited longest."""

    waiter: int  # a rank
    ns: float
    latecomer: int  # the rank that it mostly waited for
    kind: Wait  # the main one
    contexts: Ids
    times: Amounts  # at each of those


class RankWaits:
    def __init__(self, selection: Selection, causes: Causes) -> None:
        self._database, self._causes = selection.database, causes
        self._is_chosen = np.zeros(len(causes.lanes), bool)
        self._is_chosen[1 : causes.lanes.first_stream] = selection.is_chosen

    @classmethod
    def of(cls, selection: Selection) -> "RankWaits | None":
        """None unless the trace is whole and shows ranks waiting."""
        causes = _analyse_whole(selection.database)
        return cls(selection, causes) if causes and np.isin(causes.waits.kind, MPI_WAITS).any() else None

    @cached_property
    def gain_of_balance(self) -> float:
        return max(0, self._causes.span_ns - self._causes.predict(balance_ranks=True))

    def _contexts(self, places: Ids) -> Ids:
        """A placeholder counts for the code above it."""
        is_context = places < len(self._database.contexts.parent)
        return np.where(is_context, places, self._causes.places.parent[places])

    def longest(self, kinds: Sequence[Wait]) -> Delay | None:
        waits, rank = self._causes.waits, self._causes.lanes.rank
        waits = take(waits, np.isin(waits.kind, kinds) & self._is_chosen[waits.lane] & (rank[waits.cause_lane] != NONE))
        if not len(waits.lane):
            return None
        waits = take(waits, waits.lane == _most(waits.lane, waits))
        latecomer, kind = _most(rank[waits.cause_lane], waits), Wait(_most(waits.kind, waits))
        return Delay(
            int(rank[waits.lane[0]]), float(waits.ns.sum()), latecomer, kind, self._contexts(waits.place), waits.ns
        )

    def most_blamed(self) -> int:
        """A rank."""
        blame, rank = self._causes.blame, self._causes.lanes.rank
        return int(np.bincount(rank[blame.lane] + 1, blame.ns * np.isin(blame.kind, MPI_WAITS), 2)[1:].argmax())

    def blame(self, kinds: Sequence[Wait], threads: Mask) -> Amounts:
        """For each context, the waiting that these threads caused there."""
        blame = self._causes.blame
        context = self._contexts(blame.place)
        rows = np.isin(blame.kind, kinds) & np.isin(blame.lane, 1 + np.flatnonzero(threads)) & (context != NONE)
        return sum_by(context[rows], blame.ns[rows], len(self._database.contexts.parent))


def _most(column: Ids, waits: Waits) -> int:
    return int(np.bincount(column, waits.ns).argmax())


def _analyse_whole(database: Database) -> Causes | None:
    if any(profile.dropped_trace_records for profile in database.profiles):
        return None
    try:
        return analyse(database)
    except HpcscopeError:
        # `pyprof path` says why; a summary must still appear.
        return None
