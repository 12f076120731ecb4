"""Finds the messages and collectives that an export of part of a run would cut in two.

Readers match the nth send with the nth receive, so one end without the other would shift all that follow.
"""

from collections import Counter

import numpy as np

from hpcscope.analysis.database.restriction.parts import Reader, local
from hpcscope.analysis.database.schema import Calls, Messages
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, group_rows
from hpcscope.analysis.formats.otf2.visits import ordinals
from hpcscope.runtime.mpi.model import Message


class _Ends:
    """Of one process."""

    def __init__(self, selection: Selection, reader: Reader, process: int) -> None:
        scope, rank = selection.database.scope, reader.database.processes[process].rank or 0
        calls, messages = reader.of(Calls, process), reader.of(Messages, process)
        call, kind = messages.call - reader.first_id(Calls, process), messages.kind
        in_scope = np.ones(len(call), bool)
        if scope:
            ends = calls.time_ns + calls.duration_ns
            in_scope = (scope.is_inside[calls.context] & scope.interval.meets(calls.time_ns, ends))[call]

        # A request is written whole or not at all, but a receive needs no post.
        opening = local(messages.opening, reader.first_id(Messages, process))
        request = np.where(opening == NONE, np.arange(len(call)), opening)
        is_shown = in_scope & selection.is_chosen[messages.profile]
        is_shown &= is_shown[request] | ((kind == Message.RECEIVE) & ~in_scope[request])
        is_unfinished = (kind == Message.COLLECTIVE) & (opening != NONE)
        is_unfinished[request[is_shown & (kind == Message.COMPLETE)]] = False
        is_shown &= ~is_unfinished

        counts = np.isin(kind, (Message.SEND, Message.RECEIVE, Message.COLLECTIVE))
        counts[request[kind == Message.CANCELLED]] = False
        rows = np.flatnonzero(counts)
        rows = rows[np.lexsort((request[rows], calls.time_ns[call[request[rows]]]))]
        is_send, is_collective = kind[rows] == Message.SEND, kind[rows] == Message.COLLECTIVE
        communicator, partner = messages.communicator[rows], messages.partner[rows]
        sender = np.where(is_collective, NONE, np.where(is_send, rank, partner))
        receiver = np.where(is_collective, NONE, np.where(is_send, partner, rank))
        channel = communicator, sender, receiver, messages.tag[rows]

        self.meets_on: list[int] = np.unique(communicator[is_collective]).tolist()
        self.keys = np.stack([*channel, ordinals(is_send.astype(np.int64), *channel)])[:, is_shown[rows]]
        self.partner = np.where(is_collective, NONE, partner)[is_shown[rows]]
        # From here on, rows are those of the restricted table.
        new_row = np.where(in_scope, np.cumsum(in_scope) - 1, NONE)
        self.rows = new_row[rows[is_shown[rows]]]
        self._request = np.where(in_scope[request], new_row[request], new_row)[in_scope]
        self._is_shown, self._profile = is_shown[in_scope], messages.profile[in_scope]

    def without(self, rows: Ids) -> dict[int, Mask]:
        is_cut = np.zeros(len(self._request), bool)
        is_cut[self._request[rows]] = True
        profiles, starts = np.unique(self._profile, return_index=True)
        pieces = np.split(self._is_shown & ~is_cut[self._request], starts)[1:]
        return dict(zip(profiles.tolist(), pieces, strict=True))


def whole_messages(selection: Selection, processes: list[int]) -> tuple[dict[int, Mask], int]:
    """For each thread of these processes, which of its rows to write; and how many ends are left out."""
    reader = Reader(selection.database.whole)
    ends = [_Ends(selection, reader, process) for process in processes]
    if not ends:
        return {}, 0
    keys, partner = np.hstack([own.keys for own in ends]), np.concatenate([own.partner for own in ends])
    members = Counter(communicator for own in ends for communicator in own.meets_on)
    size = np.array([members[number] for number in range(len(reader.database.communicators))], np.int64)
    # A message to a rank that is left out altogether can mislead nobody.
    needed = np.where(partner == NONE, follow(size, keys[0]), 1 + np.isin(partner, selection.ranks))
    group = group_rows(*keys).of_row
    is_cut = np.bincount(group)[group] < needed
    masks: dict[int, Mask] = {}
    for own, cut in zip(ends, np.split(is_cut, np.cumsum([len(own.rows) for own in ends])), strict=False):
        masks |= own.without(own.rows[cut])
    return masks, int(is_cut.sum())
