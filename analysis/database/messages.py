"""Links one process's MPI trace: each record to its call, and the end of each request to its beginning."""

import numpy as np

from hpcscope.analysis.database.schema import Calls, Messages
from hpcscope.analysis.database.trees import NONE, latest, starting_at
from hpcscope.runtime.mpi import model
from hpcscope.runtime.mpi.model import Message
from hpcscope.runtime.traces import take

CLOSING_KINDS = (Message.RECEIVE, Message.COMPLETE, Message.CANCELLED)


def link_messages(stored: model.Messages, calls: Calls) -> Messages:
    call = starting_at(calls.profile, calls.time_ns, stored.thread, stored.call_start_ns)
    order = np.argsort(call, kind="stable")[np.count_nonzero(call == NONE) :]
    stored, call = take(stored, order), call[order]

    is_polls = stored.kind == Message.POLLS
    has_request = (stored.request > 0) & ~is_polls
    closes = has_request & np.isin(stored.kind, CLOSING_KINDS)
    opens = np.flatnonzero(has_request & ~closes)
    # Requests are numbered as their calls return, and any thread may complete them.
    end_ns = (calls.time_ns + calls.duration_ns)[call]
    found = latest(stored.request[opens], end_ns[opens], stored.request[closes], end_ns[closes])
    opening = np.where(has_request, np.arange(len(call)), NONE)
    opening[closes] = np.append(opens, NONE)[found]
    return Messages(
        profile=stored.thread,
        call=call,
        kind=stored.kind,
        communicator=stored.communicator,
        partner=stored.partner,
        tag=stored.tag,
        bytes=np.where(is_polls, 0, stored.bytes),
        opening=opening,
        polls=np.where(is_polls, stored.request, 0),
        polling_ns=np.where(is_polls, stored.bytes, 0),
    )
