"""The arrows from a launch to its work on a GPU, and from the start of a send to the end of its receive."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Ids, follow
from hpcscope.analysis.formats.timeline import Events
from hpcscope.analysis.formats.timeline.cursor import Cursor, chained, empty, portions
from hpcscope.analysis.formats.timeline.messages import sends_and_receives
from hpcscope.analysis.formats.timeline.sorting import sorted_pieces
from hpcscope.runtime.traces import take


class Flows(NamedTuple):
    """Ends of arrows, sorted by where they are."""

    at: Ids  # a call, or once that is found, a row of events
    id: Ids  # odd for a launch, and even for a message
    is_head: Ids


class _Launches(NamedTuple):
    stream: Ids
    id: Ids
    profile: Ids
    call: Ids


def launch_flow(operation: Ids) -> Ids:
    return 2 * operation + 1


class FlowsOfCalls:
    """For threads that are taken in order."""

    def __init__(self, selection: Selection, folder: Path) -> None:
        self._selection, self._folder = selection, folder
        self._cursor = Cursor(Flows, sorted_pieces(Flows, self._ends(), folder), "at")
        self._open = empty(Flows)  # of calls that have begun, but not ended
        self.backwards = 0  # messages that have no arrow, because they arrived before they left

    def among(self, events: Events) -> Flows:
        rows = np.flatnonzero(events.call != NONE)
        if not len(rows):
            return empty(Flows)
        flows = chained(self._open, self._cursor.until(int(events.call.max()) + 1))
        key, wanted = 2 * events.call[rows] + ~events.is_enter[rows], 2 * flows.at + flows.is_head
        order = np.argsort(key)
        found = follow(order, key[order].searchsorted(wanted))
        is_found = follow(key, found) == wanted
        self._open = take(flows, ~is_found)
        flows = take(flows._replace(at=rows[found]), is_found)
        return take(flows, np.argsort(flows.at, kind="stable"))

    def _ends(self) -> Iterator[Flows]:
        database, is_chosen = self._selection.database, self._selection.is_chosen
        operations = database.lookup(schema.Operations, _Launches)
        for stream in range(len(database.streams)):
            for piece in portions(operations.pieces(stream)):
                launches = take(piece, (piece.call != NONE) & is_chosen[piece.profile])
                yield Flows(launches.call, launch_flow(launches.id), np.zeros_like(launches.id))
        count = 0
        for send, receive in sends_and_receives(self._selection, self._folder):
            is_selected, is_forwards = (send.call != NONE) & (receive.call != NONE), send.time_ns < receive.time_ns
            self.backwards += int(np.count_nonzero(is_selected & ~is_forwards))
            rows = np.flatnonzero(is_selected & is_forwards)
            for is_head, half in enumerate((send, receive)):
                yield Flows(half.call[rows], 2 * (count + 1 + np.arange(len(rows))), np.full(len(rows), is_head))
            count += len(rows)
