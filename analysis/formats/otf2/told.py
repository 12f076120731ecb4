"""Ties one process's GPU work to its calls where the trace has our references, so that nothing is guessed."""

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, follow, latest
from hpcscope.analysis.formats.otf2.definitions import Definitions
from hpcscope.analysis.formats.otf2.operations import Streams
from hpcscope.analysis.formats.otf2.references import Reference, referred
from hpcscope.analysis.formats.otf2.visits import ApiCalls, Visits
from hpcscope.runtime.gpu.model import Link, Links


def _rows_with(ids: Ids, wanted: Ids) -> Ids:
    return np.where(wanted == NONE, NONE, latest(ids, np.zeros_like(ids), wanted, np.zeros_like(wanted)))


def told_launches(host: Visits, calls: ApiCalls, launch_id: Ids, definitions: Definitions) -> Ids:
    position, value = referred(host, definitions, Reference.CALL)
    return follow(calls.at(position), _rows_with(value, launch_id))


def told_links(
    host: Visits, calls: ApiCalls, operation_id: Ids, launch: Ids, streams: Streams, definitions: Definitions
) -> Links:
    """Each awaited operation gets an event, which its launch marks."""
    pieces = []

    def add(call: Ids, kind: Ids | int, event: Ids | int, stream: Ids | int = NONE) -> None:
        call, kind, event, stream = np.broadcast_arrays(call, kind, event, stream)
        where = follow(streams.device, stream), follow(streams.handle, stream)
        columns = follow(calls.thread, call), follow(calls.start_ns, call), kind, *where, event
        pieces.append([column[call != NONE] for column in columns])

    held = streams.at_locations(referred(host, definitions, Reference.HOLDS)[1])
    for reference, kind in (
        (Reference.AWAITS, Link.AWAIT_EVENT),
        (Reference.POLLS, Link.POLL_EVENT),
        (Reference.HOLDS_FOR, Link.STREAM_WAIT),
    ):
        position, value = referred(host, definitions, reference)
        call, source = calls.at(position), follow(launch, _rows_with(operation_id, value))
        add(np.unique(source), Link.MARK_OWN, np.unique(source) + 1)
        stream = held if kind == Link.STREAM_WAIT and len(held) == len(call) else NONE
        add(call, np.where(source == call, Link.AWAIT_OWN, kind), source + 1, stream)
    return Links._make(map(np.concatenate, zip(*pieces, strict=True)))
