"""Reads the visits to instrumented functions from a process's file. docs/calls.md explains them."""

import itertools
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime import records
from hpcscope.runtime.blocks import Block
from hpcscope.runtime.clock import Clock
from hpcscope.runtime.contents import Contents
from hpcscope.runtime.events import CALLS
from hpcscope.runtime.linking import MISSING, Profile
from hpcscope.runtime.model import Metric, Recorded, Regions, Thread, Values
from hpcscope.runtime.traces import take

CALLS_TIME = "CALLS:TIME"
METRICS = (
    Metric(CALLS, "count", "visits to instrumented functions", sampled=False),
    Metric(CALLS_TIME, "nanoseconds", "wall-clock time of threads, at the innermost instrumented function", False),
)
_WORD = np.dtype("<u4")
VISIT_BYTES = records.constant("VISIT_WORDS") * _WORD.itemsize  # what a traced visit adds to the measurement

_ACCOUNT = "calls/visits"  # shim/calls/destinations.c keeps both metrics in one value
_ENTRY, _EXIT, _STEP = map(records.constant, ("VISIT_ENTRY", "VISIT_EXIT", "LONGEST_VISIT_STEP"))


def read(path: Path, contents: Contents, profile: Profile, clock: Clock, threads: list[Thread]) -> Recorded | None:
    """Takes the shim's accounts out of the profile's metrics."""
    accounts = profile.take_metrics([_ACCOUNT])
    if accounts is None:
        return None
    counts = accounts._replace(total=accounts.samples)
    times = accounts._replace(metric=np.ones_like(accounts.metric))

    def tables() -> list[Regions]:
        by_index = {thread.index: thread for thread in threads}
        execs = np.array([*sorted(clock.at(at) for at, _ in contents.programs), np.iinfo(np.int64).max])
        blocks = sorted((block for block in contents.visits if block.thread in by_index), key=lambda one: one.thread)
        parts = [
            _visits(by_index[index], *_events(path, own, clock), execs, profile)
            for index, own in itertools.groupby(blocks, lambda block: block.thread)
        ]
        return [Regions._make(map(np.concatenate, zip(*parts, strict=True)))] if parts else []

    return Recorded(METRICS, Values.joined([counts, times]), tables)


def _events(path: Path, blocks: Iterable[Block], clock: Clock) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
    """The times and words of one thread's entries and exits."""
    times, events = [], []
    with path.open("rb", buffering=0) as file:
        for block in blocks:
            data = os.pread(file.fileno(), block.used, block.offset)
            words = np.frombuffer(data, _WORD, len(data) // _WORD.itemsize)
            elapsed = np.cumsum(np.where(words >= _ENTRY, 0, words & _STEP), dtype=np.uint64)
            times.append(clock.at_each(elapsed[words >= _EXIT] + np.uint64(block.base)))
            events.append(words[words >= _EXIT])
    return np.maximum.accumulate(np.concatenate(times)), np.concatenate(events)


def _visits(
    thread: Thread, time_ns: NDArray[np.int64], words: NDArray[np.uint32], execs: NDArray[np.int64], profile: Profile
) -> Regions:
    is_entry = words >= _ENTRY
    # Among the events of one depth, an entry is followed by its exit.
    depth = np.cumsum(np.where(is_entry, np.int32(1), np.int32(-1)), dtype=np.int32) + ~is_entry
    order = np.argsort(depth, kind="stable")
    is_pair = is_entry[order[:-1]] & (depth[order[:-1]] == depth[order[1:]])
    end_ns = np.full(len(words), MISSING)
    end_ns[order[:-1][is_pair]] = time_ns[order[1:][is_pair]]

    # One without an exit ends with its thread, at an exec, or where the trace ran out of room.
    last_ns = max(int(time_ns.max(initial=0)), 0 if thread.dropped_trace_records else thread.end_ns)
    start_ns, end_ns = time_ns[is_entry], end_ns[is_entry]
    is_open = end_ns == MISSING
    end_ns[is_open] = np.minimum(last_ns, execs[execs.searchsorted(start_ns[is_open], "right")])
    context = profile.context_index.rows(words[is_entry] - np.uint32(_ENTRY))
    visits = Regions(np.full(len(context), thread.index), start_ns, end_ns - start_ns, context)
    return take(visits, context != MISSING)
