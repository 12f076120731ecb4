"""Matches the members of each collective, and finds who could have waited for whom."""

import re

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, latest
from hpcscope.analysis.diagnosis.causes.graph import Arrivals, Wait
from hpcscope.analysis.diagnosis.causes.keys import dense, pack, places_in_runs, run_starts, sorted_by
from hpcscope.analysis.diagnosis.causes.mpi import LEAST_EAGER_BYTES, CallNeeds, Mpi
from hpcscope.runtime.mpi.model import Message
from hpcscope.runtime.traces import take

INCOMPLETE = "incomplete collectives"
MISMATCHED = "mismatched collectives"

_KINDS = {
    Wait.BARRIER: "barrier",
    Wait.ALL_TO_ALL: r"all(reduce|gatherv?|toall[vw]?)|reduce_scatter(_block)?",
    Wait.LATE_BROADCAST: "bcast|scatterv?",
    Wait.EARLY_REDUCE: "reduce|gatherv?",
    Wait.INIT_AND_FINALIZE: "init(_thread)?|finalize",
}


def _kind_of(name: str) -> Wait:
    matching = (kind for kind, verbs in _KINDS.items() if re.fullmatch(f"mpi_i?({verbs})(_c)?", name, re.IGNORECASE))
    return next(matching, Wait.OTHER_COLLECTIVE)


def collective_needs(mpi: Mpi) -> tuple[list[CallNeeds], Arrivals]:
    records, messages, lanes = mpi.records, mpi.messages, mpi.records.lanes
    rows, meeting, kind = _match(mpi)
    entry, call = mpi.entry(rows), mpi.completing_call(rows)
    arrivals = Arrivals(meeting, entry, _since_all_last_met(mpi, meeting, entry))
    last = arrivals.last(lanes)[meeting]

    is_root = messages.partner[rows] == mpi.rank(rows)
    root_entry = np.full(len(rows), NONE)
    root_entry[meeting[is_root]] = entry[is_root]
    root_entry = root_entry[meeting]
    # Where no data moves, a member need not wait even for the root.
    is_broadcast = (kind == Wait.LATE_BROADCAST) & ~is_root & (root_entry != NONE) & (messages.bytes[rows] > 0)
    from_root = CallNeeds.of(call, Wait.LATE_BROADCAST, root_entry)

    # The other side of a rooted collective waits only if the data is too large to go ahead.
    is_free = (kind == Wait.LATE_BROADCAST) | ((kind == Wait.EARLY_REDUCE) & ~is_root)
    needs_all = ~is_free | (messages.bytes[rows] > LEAST_EAGER_BYTES)
    from_all = CallNeeds.of(call, np.where(is_free, Wait.OTHER_COLLECTIVE, kind), last, meeting)

    # Few collectives have to wait for everyone. A member that left early waited for the last who had come by then.
    exit_ns = mpi.exit_ns(call) if len(rows) else call
    has_to = records.are_named(
        records.calls.context[messages.call[rows]], re.compile("MPI_I?(barrier|allreduce)", re.IGNORECASE).match
    )
    early = np.flatnonzero((lanes.time(last) > exit_ns) & ~has_to & needs_all & (call != NONE))
    if len(early):
        from_all.source[early] = entry[latest(meeting, lanes.time(entry), meeting[early], exit_ns[early])]
        from_all.meeting[early] = NONE
    return [take(from_root, is_broadcast & (call != NONE)), take(from_all, needs_all & (call != NONE))], arrivals


def _match(mpi: Mpi) -> tuple[Ids, Ids, Ids]:
    """The rows by meeting, and the meeting and kind of each. The nth on a communicator is the same on all members."""
    records, messages = mpi.records, mpi.messages
    rows = mpi.rows(Message.COLLECTIVE)
    rows = rows[messages.communicator[rows] != NONE]
    rows = rows[sorted_by(pack(messages.communicator[rows], mpi.rank(rows)), records.lanes.time(mpi.entry(rows)))]
    if records.database.manifest.run.measures_part:
        rows = rows[_measured_by_all(mpi, rows)]
    number = places_in_runs(run_starts(messages.communicator[rows], mpi.rank(rows)))
    key = pack(messages.communicator[rows], number)
    order = np.argsort(key, kind="stable")
    rows, starts = rows[order], run_starts(key[order])
    meeting = np.cumsum(starts) - 1

    kinds = np.array(
        [_kind_of(row.name) if row.name.startswith("MPI_") else NONE for row in records.database.functions]
    )
    kind = kinds[records.database.contexts.function[records.calls.context[messages.call[rows]]]]
    mismatched = np.unique(meeting[kind != kind[starts][meeting]])
    sizes = np.array([sum(count for *_, count in one.runs) for one in records.database.communicators], np.int64)
    mpi.left_out[INCOMPLETE] += int((np.bincount(meeting) < sizes[messages.communicator[rows[starts]]]).sum())
    mpi.left_out[MISMATCHED] += len(mismatched)
    kept = ~np.isin(meeting, mismatched)
    return rows[kept], np.cumsum(starts[kept]) - 1, kind[kept].astype(np.int64)


def _measured_by_all(mpi: Mpi, rows: Ids) -> Mask:
    """Ranks do not begin to measure at quite the same time."""
    communicator = mpi.messages.communicator[rows]
    firsts = run_starts(communicator, mpi.rank(rows))
    since_ns = np.zeros(len(mpi.records.database.communicators), np.int64)
    np.maximum.at(since_ns, communicator[firsts], mpi.records.lanes.time(mpi.entry(rows[firsts])))
    call = mpi.completing_call(rows)
    return np.asarray((call == NONE) | (mpi.exit_ns(call) >= since_ns[communicator]))


def _since_all_last_met(mpi: Mpi, meeting: Ids, entry: Ids) -> Ids:
    """For the members of a meeting of all ranks, where they entered the one before; NONE for the others."""
    lanes = mpi.records.lanes
    ranks = len(dense(lanes.rank[lanes.of(entry)])[1])
    rows = np.flatnonzero(np.bincount(meeting)[meeting] >= ranks)
    rows = rows[np.argsort(entry[rows], kind="stable")]
    since = np.full(len(entry), NONE)
    since[rows] = np.maximum(follow(entry[rows], np.arange(len(rows)) - 1), lanes.start[lanes.of(entry[rows])])
    return since
