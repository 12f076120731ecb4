"""The tables of sums, for one process: MPI's bins, GPUs' tallies and I/O. Each is split as its trace is.

Time is cut at the edges of the interval. Counts and bytes go to where a call or an operation starts.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database.parquet import ROWS_PER_GROUP
from hpcscope.analysis.database.restriction.parts import Reader, Split, local
from hpcscope.analysis.database.schema import Bins, Calls, IoCalls, IoSums, Messages, Operations, Tallies
from hpcscope.analysis.database.scope import FOREVER_NS, Scope
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, follow, group_rows, sum_by
from hpcscope.runtime.mpi.model import Bin, Message
from hpcscope.runtime.traces import take

# The trace does not tell files from other collectives, but their contexts do.
_AS_TRACED = np.array([Bin.COLLECTIVE if kind in (Bin.FILE_READ, Bin.FILE_WRITTEN) else kind for kind in Bin])
_BINS = {
    Message.SEND: Bin.SENT,
    Message.RECEIVE: Bin.RECEIVED,
    Message.COLLECTIVE: Bin.COLLECTIVE,
    Message.ONE_SIDED: Bin.ONE_SIDED,
    Message.POLLS: Bin.FAILED_POLLS,
}
_BIN_OF_MESSAGE = np.array([_BINS.get(kind, NONE) for kind in Message])


def _bits(sizes: Ids) -> Ids:
    return np.frexp(sizes)[1].astype(np.int64)


class _Binned(NamedTuple):
    """What the trace has for a bin, and the part of that which is inside."""

    profile: Ids
    context: Ids
    kind: Ids
    key: Ids
    calls: Amounts
    calls_inside: Amounts
    total: Amounts
    total_inside: Amounts

    @classmethod
    def of(cls, rows: Mask, *columns: Any) -> "_Binned":
        chosen = [column[rows] for column in np.broadcast_arrays(*columns)]
        keys, amounts = chosen[:4], chosen[4:]
        group, first = group_rows(*keys)
        return cls._make([*(key[first] for key in keys), *(sum_by(group, one, len(first)) for one in amounts)])


def _binned(reader: Reader, scope: Scope, process: int, receiving: Ids) -> Iterator[_Binned]:
    """`receiving` has the contexts at which received bytes are summed: mostly those that posted the receives."""
    calls, call_of, interval = reader.of(Calls, process), reader.call_of_messages(process), scope.interval
    first_call, first_message = (reader.first_id(table, process) for table in (Calls, Messages))
    is_plain = np.ones(len(calls.context), bool)
    for messages in reader.messages(process):
        own, kind = take(calls, messages.call - first_call), _BIN_OF_MESSAGE[messages.kind]
        posted = calls.context[call_of[local(messages.opening, first_message)]]
        is_posted = (kind == Bin.RECEIVED) & (messages.opening != NONE) & np.isin(posted, receiving)
        context, is_polls = np.where(is_posted, posted, own.context), kind == Bin.FAILED_POLLS
        is_plain[messages.call[is_polls] - first_call] = False
        count, total = np.where(is_polls, messages.polls, 1), np.where(is_polls, messages.polling_ns, messages.bytes)
        end = own.time_ns + own.duration_ns * is_polls
        counted, summed = (interval.part(one, own.time_ns, end) * scope.is_inside[context] for one in (count, total))
        amounts = count, counted, total, summed
        yield _Binned.of(kind != NONE, messages.profile, context, kind, _bits(messages.bytes), *amounts)
        yield _Binned.of(kind == Bin.SENT, messages.profile, NONE, Bin.SENT_TO, messages.partner, *amounts)
    for first in range(0, len(is_plain) + 1, ROWS_PER_GROUP):
        rows = slice(first, first + ROWS_PER_GROUP)
        profile, start, duration, context = (column[rows] for column in calls)
        amounts_of_calls = 1, interval.holds(start), duration, interval.clip(start + duration) - interval.clip(start)
        yield _Binned.of(is_plain[rows], profile, context, Bin.CALLS, 0, *amounts_of_calls)


def bins(reader: Reader, scope: Scope, process: int) -> Bins:
    sums = reader.of(Bins, process)
    if scope.region is not None and scope.visits is None:
        return take(sums, scope.is_inside[sums.context])
    pieces = _binned(reader, scope, process, sums.context[sums.kind == Bin.RECEIVED])
    *keys, count, counted, total, summed = map(np.concatenate, zip(*pieces, strict=True))
    sums = take(sums, scope.is_inside[sums.context] | (sums.kind == Bin.SENT_TO))
    split = Split((sums.profile, sums.context, _AS_TRACED[sums.kind], sums.key), keys)
    untraced = reader.share_of_life(scope.interval, sums.profile) * scope.is_inside[sums.context]
    of_count = split.share(counted, count, untraced)
    of_total = split.share(summed, total, of_count)
    sums = sums._replace(calls=split.scaled(sums.calls, of_count), total=split.scaled(sums.total, of_total))
    return take(sums, (sums.calls > 0) | (sums.total > 0))


def tallies(reader: Reader, scope: Scope, process: int) -> Tallies:
    sums = reader.of(Tallies, process)
    sums = take(sums, scope.is_inside[sums.context])
    if not scope.has_interval or not len(sums.context):
        return sums
    calls, operations = reader.of(Calls, process), reader.of(Operations, process)
    launch = local(operations.call, reader.first_id(Calls, process))
    latency = np.where(launch == NONE, 0, operations.time_ns - follow(calls.time_ns, launch)).clip(0)
    calls = take(calls, np.isin(calls.context, sums.context))
    nothing = np.zeros(len(calls.context), np.int64)
    profile, start, duration, context = (
        np.append(getattr(calls, one), getattr(operations, one)) for one in Calls._fields
    )
    device = np.append(nothing + NONE, reader.device_of_stream[operations.stream])
    size, latency = np.append(nothing, operations.bytes), np.append(nothing, latency)

    interval = scope.interval
    starts, clipped = interval.holds(start), interval.clip(start + duration) - interval.clip(start)
    split = Split((sums.profile, sums.context, sums.device), (profile, context, device))
    of_count = split.share(starts, None, reader.share_of_life(interval, sums.profile))
    shares = dict.fromkeys(("calls", "timed", "blocks"), of_count)
    shares["total_ns"] = split.share(clipped, duration, of_count)
    shares["bytes"] = split.share(size * starts, size, of_count)
    shares["latency_ns"] = split.share(latency * starts, latency, of_count)
    shortest, longest = np.full(split.groups, FOREVER_NS), np.zeros(split.groups, np.int64)
    np.minimum.at(shortest, split.of_record[starts], clipped[starts])
    np.maximum.at(longest, split.of_record, clipped)
    # A call's record includes the profiler's own work in it, which its tally does not.
    is_cut = (shares["total_ns"] < 1) & (split.total(clipped) > 0)
    most = np.where(is_cut, np.minimum(longest[split.of_sum], sums.longest_ns), sums.longest_ns)
    sums = sums._replace(
        shortest_ns=np.where(is_cut, np.minimum(shortest[split.of_sum], most), sums.shortest_ns),
        longest_ns=most,
        **{name: split.scaled(getattr(sums, name), share) for name, share in shares.items()},
    )
    return take(sums, (sums.calls > 0) | (sums.total_ns > 0))


def io_sums(reader: Reader, scope: Scope, process: int) -> IoSums:
    sums = reader.of(IoSums, process)
    sums = take(sums, scope.is_inside[sums.context])
    if not scope.has_interval or not len(sums.context):
        return sums
    calls = reader.of(IoCalls, process)
    inside = io_within(calls, scope)
    keys = calls.profile, calls.context, calls.path, calls.kind, _bits(calls.bytes // calls.calls.clip(1))
    split = Split(sums[: len(keys)], keys)
    share = reader.share_of_life(scope.interval, sums.profile)
    parts = {}
    for name in ("calls", "bytes", "total_ns"):
        share = split.share(getattr(inside, name), getattr(calls, name), share)
        parts[name] = split.scaled(getattr(sums, name), share)
    sums = sums._replace(**parts)
    return take(sums, (sums.calls > 0) | (sums.total_ns > 0))


def io_within(calls: IoCalls, scope: Scope) -> IoCalls:
    """Every row, with its part. The calls of a run are taken to be evenly spaced."""
    interval, start, end = scope.interval, calls.time_ns, calls.time_ns + calls.duration_ns
    count = interval.part(calls.calls, start, np.where(calls.calls > 1, end, start))
    return calls._replace(
        time_ns=interval.clip(start),
        duration_ns=interval.clip(end) - interval.clip(start),
        calls=count,
        bytes=(calls.bytes * (count / calls.calls.clip(1))).round().astype(np.int64),
        total_ns=interval.part(calls.total_ns, start, end),
    )
