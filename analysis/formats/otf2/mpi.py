"""Turns one process's MPI records into messages and bins."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.messages import CLOSING_KINDS
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, group_rows, latest, sum_by
from hpcscope.analysis.formats.otf2.communicators import WINDOW, Communicators
from hpcscope.analysis.formats.otf2.definitions import Definitions
from hpcscope.analysis.formats.otf2.protocol import Record
from hpcscope.analysis.formats.otf2.visits import ApiCalls, Profile, Visits
from hpcscope.runtime.mpi.model import Bin, Bins, Message, Messages, MpiWork
from hpcscope.runtime.mpi.reader import METRICS, bin_values
from hpcscope.runtime.traces import take

LONGEST_GAP_BETWEEN_POLLS_NS = 2_000_000  # as in the shim
LARGEST_BYTES = 2**50
MATCHED = 1 << 61  # added to the id of a probed message, which serves as its request


class _Layout(NamedTuple):
    """Which of a record's fields holds each fact."""

    kind: Message
    communicator: int | None = None
    partner: int | None = None
    tag: int | None = None
    bytes: int | None = None
    request: int | None = None
    received: int | None = None
    operation: int | None = None


LAYOUTS = {
    Record.MpiSend: _Layout(Message.SEND, 1, 0, 2, 3),
    Record.MpiIsend: _Layout(Message.SEND, 1, 0, 2, 3, 4),
    Record.MpiRecv: _Layout(Message.RECEIVE, 1, 0, 2, 3),
    Record.MpiIrecv: _Layout(Message.RECEIVE, 1, 0, 2, 3, 4),
    Record.MpiIrecvRequest: _Layout(Message.POST, request=0),
    Record.MpiIsendComplete: _Layout(Message.COMPLETE, request=0),
    Record.MpiRequestCancelled: _Layout(Message.CANCELLED, request=0),
    Record.MpiProbe: _Layout(Message.PROBE, 1, 0, 2, request=3),
    Record.MpiMrecv: _Layout(Message.RECEIVE, bytes=1, request=0),
    Record.MpiImrecv: _Layout(Message.RECEIVE, bytes=1, request=0),
    Record.MpiCollectiveEnd: _Layout(Message.COLLECTIVE, 1, 2, bytes=3, received=4, operation=0),
    Record.NonBlockingCollectiveRequest: _Layout(Message.COLLECTIVE, request=0),
    Record.NonBlockingCollectiveComplete: _Layout(Message.COMPLETE, 1, 2, bytes=3, request=5, received=4, operation=0),
    Record.RmaCollectiveEnd: _Layout(Message.COLLECTIVE, 2),
    Record.RmaPut: _Layout(Message.ONE_SIDED, 0, 1, bytes=2),
    Record.RmaGet: _Layout(Message.ONE_SIDED, 0, 1, bytes=2),
    Record.RmaAtomic: _Layout(Message.ONE_SIDED, 0, 1, bytes=3, received=4),
}
ON_WINDOWS = (Record.RmaCollectiveEnd, Record.RmaPut, Record.RmaGet, Record.RmaAtomic)

# Score-P counts what would move if every rank sent to every other directly. These give a rank's own share back, by
# OTF2's number for the operation. Any other's is what was sent.
_SHARES: dict[tuple[int, ...], Callable[[Ids, Ids, Ids], Ids]] = {
    (1, 5): lambda sent, received, size: received,  # Bcast, Scatterv
    # A root that works in place gives nothing to itself.
    (4,): lambda sent, received, size: np.where(received, received, sent // np.maximum(size - 1, 1)),  # Scatter
    (2, 12): lambda sent, received, size: np.where(sent, sent, received // np.maximum(size - 1, 1)),  # Gather, Reduce
    (6, 7, 11): lambda sent, received, size: sent // np.where(sent % size, size - 1, size),  # Allgather(v), Allreduce
    (14,): lambda sent, received, size: (sent + received) // (size + 1),  # Scan
    (15,): lambda sent, received, size: (sent + received) // np.maximum(size - 1, 1),  # Exscan
}
MOVING_OPERATIONS = range(1, 17)


class _Rows(NamedTuple):
    record: Ids
    call: Ids
    kind: Ids
    communicator: Ids
    partner: Ids
    tag: Ids
    bytes: Ids
    request: Ids
    received: Ids
    operation: Ids


def _named(visits: Visits, calls: ApiCalls, pattern: str) -> Mask:
    return visits.which_regions(lambda region: re.fullmatch(pattern, region.name))[calls.region]


def _read(visits: Visits, calls: ApiCalls, world: int) -> _Rows:
    records = visits.records(*LAYOUTS)
    rows = _Rows(records.kind, calls.at(records.position), *np.full((len(_Layout._fields), len(records.kind)), NONE))
    for record, layout in LAYOUTS.items():
        own = np.flatnonzero(records.kind == record)
        rows.kind[own] = layout.kind
        for name, field in zip(layout._fields[1:], layout[1:], strict=True):
            if field is not None:
                getattr(rows, name)[own] = records.fields[own, field]
    rows.communicator[np.isin(rows.record, ON_WINDOWS)] += WINDOW

    # A probe that names its message takes it.
    takes = (rows.record == Record.MpiProbe) & (rows.request != NONE)
    rows.kind[takes] = Message.POST
    rows.request[takes | (rows.record == Record.MpiMrecv)] += MATCHED
    started, ends = visits.records(Record.MpiImrecvRequest), np.flatnonzero(rows.record == Record.MpiImrecv)
    start = latest(started.fields[:, 1], started.time_ns, rows.request[ends], records.time_ns[ends])
    rows.request[ends] = follow(started.fields[:, 0] + MATCHED, start)

    # Versions of Score-P differ in what they record for these.
    is_life = _named(visits, calls, r"MPI_(Init|Init_thread|Finalize)")
    is_ignored = np.append(is_life | _named(visits, calls, "MPI_Comm_free"), True)[rows.call]
    life = np.flatnonzero(is_life)
    added = np.broadcast_arrays(NONE, life, Message.COLLECTIVE, world, *[NONE] * (len(_Rows._fields) - 4))
    return _Rows._make(map(np.append, take(rows, ~is_ignored), added))


def _share_facts(rows: _Rows, calls: ApiCalls) -> Ids:
    """A trace tells the facts of a request at only one of its ends. Returns the row that began each."""
    has_request = rows.request != NONE
    closes = np.flatnonzero(has_request & np.isin(rows.kind, CLOSING_KINDS))
    opens = np.flatnonzero(has_request & ~np.isin(rows.kind, CLOSING_KINDS))
    end_ns = calls.end_ns[rows.call]
    found = follow(opens, latest(rows.request[opens], end_ns[opens], rows.request[closes], end_ns[closes]))
    closes, opens = closes[found != NONE], found[found != NONE]
    for column in (rows.communicator, rows.partner, rows.tag):
        column[opens] = column[closes] = np.maximum(column[opens], column[closes])
        column[np.isin(rows.kind, (Message.COMPLETE, Message.CANCELLED))] = NONE
    is_collective = rows.kind[opens] == Message.COLLECTIVE
    for column in (rows.bytes, rows.received, rows.operation):
        column[opens[is_collective]], column[closes[is_collective]] = column[closes[is_collective]], NONE
    opening = np.arange(len(rows.kind))
    opening[closes] = opens
    return opening


def _own_bytes(rows: _Rows, size: Ids) -> Ids:
    sent, received = (
        np.where(column <= LARGEST_BYTES, column, 0).clip(min=0) for column in (rows.bytes, rows.received)
    )
    own = np.where(rows.kind == Message.ONE_SIDED, np.maximum(sent, received), sent)
    for operations, share in _SHARES.items():
        chosen = np.isin(rows.operation, operations)
        own[chosen] = share(sent[chosen], received[chosen], size[chosen].clip(min=1))
    return own


def _failed_polls(visits: Visits, calls: ApiCalls, rows: _Rows) -> Mask:
    found_nothing = np.ones(len(calls.thread) + 1, bool)
    found_nothing[rows.call] = False
    found_nothing[calls.at(visits.records(Record.RmaOpCompleteNonBlocking).position)] = False
    probes = _named(visits, calls, "MPI_Im?probe")
    if not (rows.record == Record.MpiProbe).any():
        # Older traces do not tell what a probe found. One that is followed by another found nothing.
        probes &= np.append(probes[1:] & (np.diff(calls.thread) == 0), False)[: len(probes)]
    return np.asarray(found_nothing[:-1] & (probes | _named(visits, calls, "MPI_Test(all|any|some)?")))


def _bins(kind: Bin, thread: Ids, context: Ids, key: Ids, amounts: Ids) -> Bins:
    group, first = group_rows(context, key) if kind != Bin.SENT_TO else group_rows(thread, key)
    totals = sum_by(group, amounts, len(first)).clip(max=2.0**62).astype(np.int64)
    return Bins(thread[first], context[first], np.full(len(first), kind), key[first], np.bincount(group), totals)


def _all_bins(calls: ApiCalls, failed: Mask, rows: _Rows, opening: Ids) -> Bins:
    pieces = []
    for kind, chosen in ((Bin.CALLS, ~failed), (Bin.FAILED_POLLS, failed)):
        thread = calls.thread[chosen]
        pieces.append(_bins(kind, thread, calls.context[chosen], np.zeros_like(thread), calls.duration_ns[chosen]))
    for kind, chosen in (
        (Bin.SENT, rows.kind == Message.SEND),
        (Bin.RECEIVED, rows.kind == Message.RECEIVE),
        (Bin.COLLECTIVE, np.isin(rows.operation, MOVING_OPERATIONS) & (rows.kind == Message.COLLECTIVE)),
        (Bin.ONE_SIDED, rows.kind == Message.ONE_SIDED),
    ):
        call, size = rows.call[opening[chosen]], rows.bytes[chosen]
        pieces.append(_bins(kind, calls.thread[call], calls.context[call], np.frexp(size)[1].astype(np.int64), size))
    sent = (rows.kind == Message.SEND) & (rows.partner != NONE)
    thread = calls.thread[rows.call[sent]]
    pieces.append(_bins(Bin.SENT_TO, thread, np.full_like(thread, NONE), rows.partner[sent], rows.bytes[sent]))
    return Bins._make(map(np.concatenate, zip(*pieces, strict=True)))


def _with_runs_of_polls(calls: ApiCalls, failed: Mask, other_enters: Ids) -> tuple[ApiCalls, Messages]:
    """Makes one call of each run of failed polls."""
    goes_on = np.zeros(len(failed), bool)
    goes_on[1:] = failed[1:] & failed[:-1] & (np.diff(calls.thread) == 0)
    goes_on[1:] &= calls.start_ns[1:] - calls.end_ns[:-1] <= LONGEST_GAP_BETWEEN_POLLS_NS
    goes_on[1:] &= np.diff(np.searchsorted(other_enters, calls.enter)) == 0
    first = np.flatnonzero(~goes_on)
    last = np.append(first[1:], len(failed)) - 1
    merged = take(calls, first)._replace(duration_ns=calls.end_ns[last] - calls.start_ns[first])
    runs = failed[first]
    polling_ns, polls = np.add.reduceat(calls.duration_ns, first)[runs], (last - first + 1)[runs]
    columns = merged.thread[runs], merged.start_ns[runs], Message.POLLS, NONE, NONE, NONE, polling_ns, polls
    return merged, Messages._make(np.broadcast_arrays(*columns))


def read_mpi(
    visits: Visits, profile: Profile, calls: ApiCalls, other_calls: ApiCalls, definitions: Definitions, rank: int
) -> tuple[MpiWork, ApiCalls]:
    """Adds the metrics, and also returns the calls as the database has them."""
    rows = _read(visits, calls, definitions.world)
    opening = _share_facts(rows, calls)
    communicators = Communicators(definitions, rank, rows.communicator, rows.partner)
    rows = rows._replace(
        communicator=communicators.index, partner=communicators.partner, bytes=_own_bytes(rows, communicators.size)
    )
    failed = _failed_polls(visits, calls, rows)
    bins = _all_bins(calls, failed, rows, opening)
    profile.add_values(METRICS, bin_values(bins, 0))

    merged, polls = _with_runs_of_polls(calls, failed, other_calls.enter)
    facts = rows.kind, rows.communicator, rows.partner, rows.tag, rows.bytes, rows.request + 1
    messages = Messages._make(map(np.append, (calls.thread[rows.call], calls.start_ns[rows.call], *facts), polls))
    return MpiWork(bins, communicators.used, lambda: messages), merged
