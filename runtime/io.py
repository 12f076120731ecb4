"""Reads what -e IO has recorded in a process's file, and derives its metrics. docs/io.md explains them."""

import enum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime import records
from hpcscope.runtime.clock import Clock
from hpcscope.runtime.contents import Contents, join_records
from hpcscope.runtime.linking import DEVICE_SIDE, LARGEST_TOTAL, MISSING, Definitions, IdIndex, Profile
from hpcscope.runtime.model import PATH, IoCalls, IoSums, Label, Metric, Recorded, Thread, Values
from hpcscope.runtime.traces import amounts, take, unpack

IO_READ = "IO:READ"
IO_WRITE = "IO:WRITE"
IO_TIME = "IO:TIME"
IO_COUNT = "IO:COUNT"

MOST_FILES = records.constant("IO_MOST_FILES")
OTHER_FILES = "<other files>"
SIZE_BINS = 64

_SUM = records.struct("io_sum")
_CALL = records.struct("io_call")


class Kind(enum.IntEnum):
    READ = records.constant("IO_READ")
    WRITE = records.constant("IO_WRITE")
    OTHER = records.constant("IO_OTHER")
    BUFFERED_READ = records.constant("IO_BUFFERED_READ")
    BUFFERED_WRITE = records.constant("IO_BUFFERED_WRITE")
    FLUSH = records.constant("IO_FLUSH")


READS = (Kind.READ, Kind.BUFFERED_READ)
WRITES = (Kind.WRITE, Kind.BUFFERED_WRITE)

# Each metric, the kinds that it covers, and the column that it sums.
_RULES = [
    (Metric(IO_READ, "bytes", "bytes read", False), READS, "bytes"),
    (Metric(IO_WRITE, "bytes", "bytes written", False), WRITES, "bytes"),
    (Metric(IO_TIME, "nanoseconds", "time inside I/O calls", False), tuple(Kind), "total_ns"),
    (Metric(IO_COUNT, "count", "I/O calls", False), tuple(Kind), "calls"),
]
METRICS = [metric for metric, _, _ in _RULES]


def metric_values(rows: Any) -> Values:
    """The values of METRICS, numbered from 0, in IoSums or IoCalls: a process's, or the database's.

    `thread` is the table's first column, which in the database is the profile.
    """
    pieces = []
    for number, (_, kinds, column) in enumerate(_RULES):
        own = take(rows, np.isin(rows.kind, kinds))
        total, calls = (amount.astype(np.float64) for amount in (getattr(own, column), own.calls))
        pieces.append(Values(own[0], own.context, np.full(len(total), number), total, calls))
    return Values.joined(pieces)


def read(path: Path, contents: Contents, profile: Profile, clock: Clock, threads: list[Thread]) -> Recorded | None:
    """Marks `contents` as damaged if a sum can't be used."""
    if not contents.io_sums:
        return None
    origins = contents.origins.items()
    paths = Definitions({number: one.name for number, one in origins if isinstance(one, Label) and one.kind == PATH})
    stored, counts = join_records(contents.io_sums, _SUM)
    thread = np.repeat(np.array([block.thread for block in contents.io_sums], np.int64), counts)
    sums = IoSums(
        thread,
        profile.context_index.rows(stored["context"]),
        paths.index.rows(stored["path"]),
        *(stored[name].astype(np.int64) for name in IoSums._fields[3:]),
    )
    usable = _is_usable(sums) & (sums.size_bits < SIZE_BINS)
    contents.is_damaged |= not usable.all() and not contents.may_be_growing
    sums = take(sums, usable & (sums.calls > 0))
    sums = take(sums, np.argsort(sums.thread, kind="stable"))

    def tables() -> list[IoSums | IoCalls]:
        return [sums, _calls(path, contents, profile, clock, paths.index)]

    loss = f"used more than {MOST_FILES:,} files; the I/O on the rest is under {OTHER_FILES}"
    return Recorded(METRICS, metric_values(sums), tables, paths.distinct, [loss] * (OTHER_FILES in paths.distinct))


def _is_usable(rows: IoSums | IoCalls) -> NDArray[np.bool_]:
    usable = (rows.thread != DEVICE_SIDE) & (rows.context != MISSING) & (rows.path != MISSING)
    for amount in (rows.calls, rows.bytes, rows.total_ns):
        usable &= (amount >= 0) & (amount <= LARGEST_TOTAL)
    return np.asarray(usable & np.isin(rows.kind, list(Kind)))


def _calls(path: Path, contents: Contents, profile: Profile, clock: Clock, paths: IdIndex) -> IoCalls:
    stored, thread = unpack(path, contents.io_calls, _CALL)
    calls = IoCalls(
        thread,
        clock.at_each(stored["start_ns"]),
        amounts(stored, "duration_ns"),
        profile.context_index.rows(stored["context"]),
        paths.rows(stored["path"]),
        *(stored[name].astype(np.int64) for name in IoCalls._fields[5:]),
    )
    calls = take(calls, _is_usable(calls))
    return take(calls, np.lexsort((calls.time_ns, calls.thread)))
