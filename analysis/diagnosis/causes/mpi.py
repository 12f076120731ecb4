"""The needs of MPI calls: what messages and collectives have in common."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.trees import NONE, Ids, Mask, group_rows
from hpcscope.analysis.diagnosis.causes.graph import Needs, Wait
from hpcscope.analysis.diagnosis.causes.keys import Column, pack
from hpcscope.analysis.diagnosis.causes.records import Records, joined
from hpcscope.runtime.mpi.model import Message

# Every MPI sends this much without waiting for the receiver.
LEAST_EAGER_BYTES = 4096

MIXED_LAUNCHES = "processes of launches that ran at once"


class CallNeeds(NamedTuple):
    call: Column
    kind: Column
    source: Ids
    meeting: Column

    @classmethod
    def of(cls, call: Column, kind: Any, source: Ids, meeting: Any = NONE) -> "CallNeeds":
        return cls(call, np.full(len(call), kind, np.int8), source, np.full(len(call), meeting, np.int32))


class Mpi:
    """Its rows are those of the messages table."""

    def __init__(self, records: Records) -> None:
        self.records = records
        self.messages = records.compact(schema.Messages)
        self.left_out = Counter[str]()
        self.launch = self._number_launches()  # of each lane

    def rows(self, *kinds: Message) -> Ids:
        return np.flatnonzero(np.isin(self.messages.kind, kinds))

    def calls_with(self, *kinds: Message) -> Mask:
        marked = np.zeros(len(self.records.calls.begin), bool)
        marked[self.messages.call[self.rows(*kinds)]] = True
        return marked

    def rank(self, rows: Ids) -> Column:
        return np.asarray(self.records.lanes.rank[1:].astype(np.int32)[self.messages.profile[rows]])

    def scope(self, rows: Ids) -> Column:
        """Equal for rows on the same communicator. Each launch has its own, though the database may not tell."""
        communicator = self.messages.communicator[rows]
        return pack(self.launch[1:][self.messages.profile[rows]], communicator) if self.launch.any() else communicator

    def entry(self, rows: Ids) -> Ids:
        return self.records.calls.begin[self.messages.call[rows]]

    def exit_ns(self, call: Column) -> Ids:
        return self.records.lanes.time(self.records.calls.end[call])

    def completing_call(self, rows: Ids) -> Ids:
        """For rows that begin something, the call that ends it; NONE if none does."""
        messages, ends = self.messages, self.rows(Message.COMPLETE)
        ends = ends[messages.opening[ends] != NONE]
        call = np.where(messages.opening == NONE, messages.call, NONE)
        call[messages.opening[ends]] = messages.call[ends]
        return call[rows].astype(np.int64)

    def gates(self, parts: list[CallNeeds], since: Ids) -> Needs:
        """A call that waits for senders and for others does so in that order, in two gates."""
        lanes, calls = self.records.lanes, self.records.calls
        needs = joined(CallNeeds, parts)
        begin, end = since[needs.call], calls.end[needs.call]
        is_sender = needs.kind == Wait.LATE_SENDER
        has_others = np.zeros(len(since), bool)
        has_others[needs.call[~is_sender]] = True

        rows = np.flatnonzero(is_sender & has_others[needs.call])
        sent = np.minimum(lanes.time(needs.source[rows]) - lanes.time(end[rows]), 0) + end[rows]
        middle = since.copy()
        np.maximum.at(middle, needs.call[rows], sent)
        end[rows] = middle[needs.call[rows]]
        begin[~is_sender] = middle[needs.call[~is_sender]]
        return Needs(begin, end, needs.kind, needs.source, needs.meeting)

    def _number_launches(self) -> Ids:
        """Only a rank that occurs twice shows that there are several, since clocks may be far apart."""
        lanes = self.records.lanes
        uses_mpi = np.zeros(len(lanes), bool)
        uses_mpi[1:][self.messages.profile] = True
        threads = np.flatnonzero(uses_mpi)
        first = threads[group_rows(lanes.process[threads])[1]]
        of_process = np.zeros(len(self.records.database.processes) + 1, np.int64)
        if len(np.unique(lanes.rank[first])) < len(first):
            launch = lanes.generations(lanes.main_threads()[lanes.process[first]])
            of_process[lanes.process[first]] = launch
            self.left_out[MIXED_LAUNCHES] += len(first) - len(np.unique(pack(launch, lanes.rank[first])))
        return np.asarray(of_process[lanes.process])
