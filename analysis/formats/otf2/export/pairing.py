"""Finds the messages and collectives that an export of part of a run would cut in two.

Readers match the nth send with the nth receive, so one end without the other would shift all that follow.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from hpcscope.analysis.database.restriction.parts import Reader, local
from hpcscope.analysis.database.schema import Calls, Messages
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, group_rows
from hpcscope.analysis.formats.otf2.visits import ordinals
from hpcscope.analysis.formats.timeline.messages import sends_and_receives
from hpcscope.runtime.mpi.model import Message


class _Ends:
    """Of one process."""

    def __init__(self, selection: Selection, reader: Reader, process: int) -> None:
        scope, self.first_row = selection.database.scope, reader.first_id(Messages, process)
        calls, messages = reader.of(Calls, process), reader.of(Messages, process)
        call, kind = messages.call - reader.first_id(Calls, process), messages.kind
        in_scope = np.ones(len(call), bool)
        if scope:
            ends = calls.time_ns + calls.duration_ns
            in_scope = (scope.is_inside[calls.context] & scope.interval.meets(calls.time_ns, ends))[call]

        # A request is written whole or not at all, but a receive needs no post.
        opening = local(messages.opening, self.first_row)
        request = np.where(opening == NONE, np.arange(len(call)), opening)
        is_shown = in_scope & selection.is_chosen[messages.profile]
        is_shown &= is_shown[request] | ((kind == Message.RECEIVE) & ~in_scope[request])
        is_unfinished = (kind == Message.COLLECTIVE) & (opening != NONE)
        is_unfinished[request[is_shown & (kind == Message.COMPLETE)]] = False
        is_shown &= ~is_unfinished

        # A message to a rank that is left out altogether can mislead nobody.
        self._has_partner = np.isin(kind, (Message.SEND, Message.RECEIVE)) & np.isin(messages.partner, selection.ranks)
        self._has_partner[request[kind == Message.CANCELLED]] = False

        rows = np.flatnonzero(kind == Message.COLLECTIVE)
        rows = rows[np.argsort(calls.time_ns[call[rows]], kind="stable")]
        communicator = messages.communicator[rows]
        self.meets_on: list[int] = np.unique(communicator).tolist()
        self.meetings = np.stack([communicator, ordinals(communicator)])[:, is_shown[rows]]
        self._collectives = rows[is_shown[rows]]
        self.is_shown, self._in_scope, self._request = is_shown, in_scope, request
        self._profiles, self._starts = np.unique(messages.profile[in_scope], return_index=True)

    def cut_rows(self, is_paired: Mask, lacks_members: Mask) -> Ids:
        """`is_paired` is for the whole run's rows, and `lacks_members` for `meetings`."""
        is_alone = self.is_shown & self._has_partner & ~is_paired[self.first_row :][: len(self.is_shown)]
        return np.append(np.flatnonzero(is_alone), self._collectives[lacks_members])

    def without(self, rows: Ids) -> dict[int, Mask]:
        """For the rows of the restricted table."""
        is_kept = self.is_shown & ~np.isin(self._request, self._request[rows])
        return dict(zip(self._profiles.tolist(), np.split(is_kept[self._in_scope], self._starts)[1:], strict=True))


def whole_messages(selection: Selection, processes: list[int], folder: Path) -> tuple[dict[int, Mask], int]:
    """For each thread of these processes, which of its rows to write; and how many ends are left out."""
    reader = Reader(selection.database.whole)
    ends = [_Ends(selection, reader, process) for process in processes]
    if not ends:
        return {}, 0
    is_shown, is_paired = np.zeros((2, len(reader.database.lookup(Messages, Messages))), bool)
    for own in ends:
        is_shown[own.first_row :][: len(own.is_shown)] = own.is_shown
    for send, receive in sends_and_receives(selection, folder):
        is_paired[send.row] = is_paired[receive.row] = is_shown[send.row] & is_shown[receive.row]

    meetings = np.hstack([own.meetings for own in ends])
    members = Counter(communicator for own in ends for communicator in own.meets_on)
    size = np.array([members[number] for number in range(len(reader.database.communicators))], np.int64)
    group = group_rows(*meetings).of_row
    lacks_members = np.bincount(group)[group] < follow(size, meetings[0])
    masks: dict[int, Mask] = {}
    cut = 0
    for own, lacks in zip(
        ends, np.split(lacks_members, np.cumsum([own.meetings.shape[1] for own in ends])), strict=False
    ):
        rows = own.cut_rows(is_paired, lacks)
        masks |= own.without(rows)
        cut += len(rows)
    return masks, cut
