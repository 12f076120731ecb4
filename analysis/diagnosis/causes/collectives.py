"""Matches the members of each collective, and finds who could have waited for whom."""

import re

import numpy as np

from hpcscope.analysis.database.schema import CommunicatorRow
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, group_rows, latest
from hpcscope.analysis.diagnosis.causes.graph import USUAL_SKEW_NS, Arrivals, Wait, seems_awaited
from hpcscope.analysis.diagnosis.causes.keys import pack, places_in_runs, run_starts, sorted_by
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
    needs_all = (~is_free | (messages.bytes[rows] > LEAST_EAGER_BYTES)) & (call != NONE)
    from_all = CallNeeds.of(call, np.where(is_free, Wait.OTHER_COLLECTIVE, kind), last, meeting)
    if not len(rows):
        return [from_all], arrivals

    # Or if the data passes through another member, which only the times show.
    exit_ns = mpi.exit_ns(call)
    free = np.flatnonzero(~needs_all & (call != NONE))
    ready_ns = lanes.time(records.calls.begin[call[free]])
    ready_ns = np.where(is_broadcast[free], np.maximum(ready_ns, lanes.time(root_entry[free])), ready_ns)
    is_slow = exit_ns[free] - ready_ns > USUAL_SKEW_NS
    free, ready_ns = free[is_slow], ready_ns[is_slow]

    # Few collectives have to wait for everyone. A member that left early waited for the last who had come by then.
    may_leave = needs_all & ~_all_must_meet(mpi, rows, kind)
    may_leave[free] = True
    early = np.flatnonzero(may_leave & (lanes.time(last) > exit_ns))
    members = np.flatnonzero(np.isin(meeting, meeting[early]))
    came = members[latest(meeting[members], lanes.time(entry[members]), meeting[early], exit_ns[early])]
    from_all.source[early] = entry[came]
    from_all.meeting[early] = from_all.meeting[free] = NONE
    needs_all[free] = seems_awaited(ready_ns, lanes.time(from_all.source[free]), exit_ns[free])
    return [take(from_root, is_broadcast & (call != NONE)), take(from_all, needs_all)], arrivals


def _all_must_meet(mpi: Mpi, rows: Ids, kind: Ids) -> Mask:
    """Whether only wrong clocks can show a member leaving before the last has come."""
    records, messages = mpi.records, mpi.messages
    is_sum = records.are_named(records.calls.context[messages.call[rows]], lambda name: "allreduce" in name.lower())
    is_one_group = np.array([_members(one) == one.size for one in records.database.communicators], bool)
    is_total = (kind == Wait.BARRIER) | ((kind == Wait.ALL_TO_ALL) & is_sum & (messages.bytes[rows] > 0))
    return np.asarray(is_total & is_one_group[messages.communicator[rows]])


def _members(communicator: CommunicatorRow) -> int:
    return sum(count for *_, count in communicator.runs)


def _match(mpi: Mpi) -> tuple[Ids, Ids, Ids]:
    """The rows by meeting, and the meeting and kind of each. The nth on a communicator is the same on all members."""
    records, messages = mpi.records, mpi.messages
    rows = mpi.rows(Message.COLLECTIVE)
    rows = rows[messages.communicator[rows] != NONE]
    rows = rows[sorted_by(pack(mpi.scope(rows), mpi.rank(rows)), records.lanes.time(mpi.entry(rows)))]
    if records.database.manifest.run.measures_part:
        rows = rows[_measured_by_all(mpi, rows)]
    number = places_in_runs(run_starts(mpi.scope(rows), mpi.rank(rows)))
    key = pack(mpi.scope(rows), number)
    order = np.argsort(key, kind="stable")
    rows, starts = rows[order], run_starts(key[order])
    meeting = np.cumsum(starts) - 1

    kinds = np.array(
        [_kind_of(row.name) if row.name.startswith("MPI_") else NONE for row in records.database.functions]
    )
    kind = kinds[records.database.contexts.function[records.calls.context[messages.call[rows]]]]
    mismatched = np.unique(meeting[kind != kind[starts][meeting]])
    sizes = np.array([_members(one) for one in records.database.communicators], np.int64)
    mpi.left_out[INCOMPLETE] += int((np.bincount(meeting) < sizes[messages.communicator[rows[starts]]]).sum())
    mpi.left_out[MISMATCHED] += len(mismatched)
    kept = ~np.isin(meeting, mismatched)
    return rows[kept], np.cumsum(starts[kept]) - 1, kind[kept].astype(np.int64)


def _measured_by_all(mpi: Mpi, rows: Ids) -> Mask:
    """Ranks do not begin to measure at quite the same time."""
    scope = np.cumsum(run_starts(mpi.scope(rows))) - 1
    firsts = run_starts(scope, mpi.rank(rows))
    since_ns = np.zeros(np.count_nonzero(firsts), np.int64)
    np.maximum.at(since_ns, scope[firsts], mpi.records.lanes.time(mpi.entry(rows[firsts])))
    call = mpi.completing_call(rows)
    return np.asarray((call == NONE) | (mpi.exit_ns(call) >= since_ns[scope]))


def _since_all_last_met(mpi: Mpi, meeting: Ids, entry: Ids) -> Ids:
    """For the members of a meeting of all ranks, where they entered the one before; NONE for the others."""
    lanes = mpi.records.lanes
    lane = lanes.of(entry)
    threads = np.flatnonzero(np.bincount(lane))
    ranks = np.bincount(mpi.launch[threads[group_rows(lanes.process[threads])[1]]])  # of each launch
    rows = np.flatnonzero(np.bincount(meeting)[meeting] >= ranks[mpi.launch[lane]])
    rows = rows[np.argsort(entry[rows], kind="stable")]
    since = np.full(len(entry), NONE)
    since[rows] = np.maximum(follow(entry[rows], np.arange(len(rows)) - 1), lanes.start[lane[rows]])
    return since
