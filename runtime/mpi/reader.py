"""Reads the MPI records of a process's file, and derives the MPI metrics."""

from functools import partial
from pathlib import Path

import numpy as np

from hpcscope.runtime import records
from hpcscope.runtime.clock import Clock
from hpcscope.runtime.contents import Contents, join_records
from hpcscope.runtime.linking import DEVICE_SIDE, LARGEST_TOTAL, MISSING, IdIndex, Profile
from hpcscope.runtime.model import Metric, Values
from hpcscope.runtime.mpi.model import MPI_TIME, Bin, Bins, Communicator, Message, Messages, MpiWork
from hpcscope.runtime.traces import amounts, take, unpack

MOST_RANKS = 2**31
SIZE_BINS = 65

# Each metric, the bins that it sums, and whether it sums their counts instead of their totals.
_RULES = [
    (Metric(MPI_TIME, "nanoseconds", "time inside MPI calls", False), [Bin.CALLS, Bin.FAILED_POLLS], False),
    (Metric("MPI:COUNT", "count", "MPI calls, failed polls included", False), [Bin.CALLS, Bin.FAILED_POLLS], True),
    (Metric("MPI:POLLS", "count", "tests and probes that found nothing", False), [Bin.FAILED_POLLS], True),
    (Metric("MPI:SENT", "bytes", "bytes sent point to point", False), [Bin.SENT], False),
    (Metric("MPI:RECEIVED", "bytes", "bytes received point to point", False), [Bin.RECEIVED], False),
    (Metric("MPI:COLLECTIVE", "bytes", "bytes of a rank's own share in collectives", False), [Bin.COLLECTIVE], False),
    (Metric("MPI:ONE_SIDED", "bytes", "bytes put, got or accumulated", False), [Bin.ONE_SIDED], False),
    (Metric("MPI:READ", "bytes", "bytes read through MPI-IO", False), [Bin.FILE_READ], False),
    (Metric("MPI:WRITTEN", "bytes", "bytes written through MPI-IO", False), [Bin.FILE_WRITTEN], False),
]
METRICS = [metric for metric, _, _ in _RULES]


def bin_values(bins: Bins, first_metric: int) -> Values:
    """The values of METRICS, which are numbered from `first_metric`."""
    pieces = []
    for number, (_, kinds, counts) in enumerate(_RULES, first_metric):
        own = take(bins, np.isin(bins.kind, kinds))
        total, calls = (own.calls if counts else own.total).astype(np.uint64), own.calls.astype(np.uint64)
        pieces.append(Values(own.thread, own.context, np.full(len(total), number), total, calls))
    return Values.joined(pieces)


def read_mpi_work(path: Path, contents: Contents, profile: Profile, clock: Clock, job_size: int) -> MpiWork | None:
    """Marks `contents` as damaged if a bin or a communicator can't be used. `job_size` is 0 if it is not known."""
    ranks = min(job_size or MOST_RANKS, MOST_RANKS)
    stored, counts = join_records(contents.bins, records.BIN)
    thread = np.repeat(np.array([block.thread for block in contents.bins], np.int64), counts)
    context, by_partner = profile.context_index.rows(stored["context"]), stored["kind"] == Bin.SENT_TO
    usable = (stored["kind"] < len(Bin)) & (np.maximum(stored["count"], stored["total"]) <= LARGEST_TOTAL)
    usable &= np.where(by_partner, stored["key"] < ranks, (context != MISSING) & (stored["key"] < SIZE_BINS))
    usable &= thread != DEVICE_SIDE
    contents.is_damaged |= not usable.all()
    if not usable.any():
        return None
    columns = (stored[name].astype(np.int64) for name in ("kind", "key", "count", "total"))
    bins = take(Bins(thread, np.where(by_partner, MISSING, context), *columns), usable & (stored["count"] > 0))

    numbers = np.array(sorted(key for key, one in contents.communicators.items() if _is_within(one, ranks)), np.int64)
    contents.is_damaged |= len(numbers) < len(contents.communicators)
    communicators = [contents.communicators[number] for number in numbers.tolist()]
    index = IdIndex(numbers, np.arange(len(numbers)))
    return MpiWork(bins, communicators, partial(_messages, path, contents, clock, index, ranks))


def _is_within(communicator: Communicator, ranks: int) -> bool:
    """Only -1, for a process of another job, may be repeated."""
    return all(
        -1 <= first < ranks and -1 <= first + step * (count - 1) < ranks and (step or count == 1 or first == -1)
        for first, step, count in communicator.runs
    )


def _messages(path: Path, contents: Contents, clock: Clock, communicators: IdIndex, ranks: int) -> Messages:
    stored, thread = unpack(path, contents.messages, records.MESSAGE)
    messages = Messages(
        thread=thread,
        call_start_ns=clock.at_each(stored["call_start_ns"]),
        kind=stored["kind"].astype(np.int64),
        communicator=communicators.rows(stored["communicator"]),
        partner=np.where(stored["partner"] <= ranks, amounts(stored, "partner"), 0) - 1,
        tag=amounts(stored, "tag") - 1,
        bytes=amounts(stored, "bytes"),
        request=amounts(stored, "request"),
    )
    return take(messages, stored["kind"] < len(Message))
