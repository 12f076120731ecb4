"""Reads what -e MEMLEAK recorded. docs/memory.md explains the metrics."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime import records
from hpcscope.runtime.arrays import run_starts
from hpcscope.runtime.clock import Clock
from hpcscope.runtime.contents import Contents, join_records
from hpcscope.runtime.linking import DEVICE_SIDE, MISSING, IdIndex, Profile
from hpcscope.runtime.model import HeapChanges, Metric, Recorded, Thread, Values
from hpcscope.runtime.traces import take, unpack

MEM_ALLOC = "MEM:ALLOC"
MEM_COUNT = "MEM:COUNT"
MEM_PEAK = "MEM:PEAK"
MEM_LEAK = "MEM:LEAK"
MEM_LEAK_COUNT = "MEM:LEAK:COUNT"
MEM_KEPT = "MEM:KEPT"

METRICS = (
    Metric(MEM_ALLOC, "bytes", "bytes allocated", sampled=False),
    Metric(MEM_COUNT, "count", "blocks allocated", sampled=False),
    Metric(MEM_PEAK, "bytes", "bytes that were live when the process's heap was largest", sampled=False),
    Metric(MEM_LEAK, "bytes", "bytes never freed", sampled=False),
    Metric(MEM_LEAK_COUNT, "count", "blocks never freed", sampled=False),
    Metric(MEM_KEPT, "bytes", "bytes that the system's libraries kept for themselves to the end", sampled=False),
)

ACCOUNT = records.struct("heap_account")
SITE = records.struct("heap_site")
CHANGE = records.struct("heap_change")
TICK_NS = records.constant("HEAP_TICK_NS")
OF_PROGRAM = records.constant("HEAP_PROGRAM")

CALLS, BYTES, FREED_BYTES = range(3)
# More than this at one site is damage.
LARGEST_TOTAL = 2**58

Numbers = NDArray[np.int64]


def _totals(stored: records.Records) -> Numbers:
    """One row for each record, with the columns CALLS, BYTES and FREED_BYTES."""
    columns = [np.minimum(stored[name], LARGEST_TOTAL + 1) for name in ("calls", "bytes", "freed_bytes")]
    return np.stack(columns, axis=1).astype(np.int64)


def _index(ids: Numbers) -> IdIndex:
    order = np.argsort(ids)
    return IdIndex(ids[order], order)


def _site_ids(account: NDArray[np.generic], number: NDArray[np.generic]) -> Numbers:
    return np.asarray(account.astype(np.int64) << 32 | number.astype(np.int64))


class _Sites:
    def __init__(self, contents: Contents, profile: Profile) -> None:
        self.accounts, _ = join_records(contents.heap_account, ACCOUNT)
        stored, counts = join_records(contents.heap_sites, SITE)
        thread = np.repeat(np.array([block.thread for block in contents.heap_sites], np.int64), counts)
        context = profile.context_index.rows(stored["context"])
        account = _index(self.accounts["number"].astype(np.int64)).rows(stored["account"])
        totals = _totals(stored["totals"])
        usable = (context != MISSING) & (account != MISSING) & (thread != DEVICE_SIDE)
        usable &= totals.max(axis=1) <= LARGEST_TOTAL
        contents.is_damaged |= not usable.all() and not contents.may_be_growing
        usable &= totals.any(axis=1)
        self.stored, self.thread, self.context = stored[usable], thread[usable], context[usable]
        self.account, self.totals = self.accounts[account[usable]], totals[usable]

        # A handler may have jumped out of a wrapper, and a live file changes while it is read.
        self.totals[:, FREED_BYTES] = np.minimum(self.totals[:, FREED_BYTES], self.totals[:, BYTES])
        has_changed = self.stored["peak_bytes"] == self.account["peak_bytes"]
        saved = np.minimum(_totals(self.stored["at_peak"]), self.totals)
        self.at_peak = np.where(has_changed[:, None], saved, self.totals)

    def values(self) -> Values:
        calls, allocated, freed = self.totals.T
        largest = self.accounts["number"][self.accounts["peak_bytes"].argmax()] if len(self.accounts) else 0
        at_peak = np.maximum(self.at_peak[:, BYTES] - self.at_peak[:, FREED_BYTES], 0)
        is_left = self.account["exec_ns"] == 0
        is_leak = is_left & (self.stored["owner"] == OF_PROGRAM)
        live_blocks = calls - np.minimum(self.stored["freed_calls"], calls.astype(np.uint64)).astype(np.int64)
        amounts = (
            (allocated, calls),
            (calls, calls),
            (at_peak * (self.account["number"] == largest), np.zeros_like(calls)),
            ((allocated - freed) * is_leak, live_blocks),
            (live_blocks * is_leak, live_blocks),
            ((allocated - freed) * (is_left & ~is_leak), live_blocks),
        )
        values = Values.joined(
            Values(self.thread, self.context, np.full(len(calls), metric), *(one.astype(np.uint64) for one in pair))
            for metric, pair in enumerate(amounts)
        )
        return take(values, values.total > 0)


def _tick_ends(times: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Moves each time to the latest in its tick: only then do all sites' totals belong together."""
    ordered = np.sort(times)
    return ordered[np.searchsorted(ordered // TICK_NS, times // TICK_NS, "right") - 1]


def _never_falling(ascending_site: Numbers, amounts: Numbers) -> Numbers:
    """Each site's running maximum. Threads that race, and damage, can leave its totals out of step."""
    if not ((np.diff(amounts) < 0) & (np.diff(ascending_site) == 0)).any():
        return amounts
    order = np.lexsort((amounts, ascending_site))
    return np.asarray(amounts[order][np.maximum.accumulate(np.argsort(order))])


def _changes(path: Path, contents: Contents, sites: _Sites, clock: Clock) -> HeapChanges:
    traced, _ = unpack(path, contents.heap_changes, CHANGE)
    index = _index(_site_ids(sites.stored["account"], sites.stored["number"]))
    site = index.rows(_site_ids(traced["account"], traced["site"]))
    traced, site = traced[site != MISSING], site[site != MISSING]
    every = np.arange(len(sites.stored))

    # Each site's totals at some moments: as traced, after its last change, at the peak, and after an exec.
    changed = clock.at_each(_tick_ends(np.concatenate([traced["time_ns"], sites.stored["changed_ns"]])))
    peak, replaced = (clock.at_each(sites.account[name]) for name in ("peak_ns", "exec_ns"))
    is_replaced = sites.account["exec_ns"] != 0
    site = np.concatenate([site, every])
    changed = np.where(is_replaced[site], np.minimum(changed, replaced[site]), changed)
    time = np.concatenate([changed, peak, replaced[is_replaced]])
    emptied = sites.totals[is_replaced][:, [CALLS, BYTES, BYTES]]
    totals = np.concatenate([np.minimum(_totals(traced), sites.totals[site[: len(traced)]]), sites.totals])
    # Threads read the clock a moment before they count, so the totals say on which side of the peak they lie.
    is_later = (totals > sites.at_peak[site]).any(axis=1)
    time[: len(site)] = np.where(is_later, np.maximum(changed, peak[site] + 2), np.minimum(changed, peak[site]))
    totals = np.concatenate([totals, sites.at_peak, emptied])
    site = np.concatenate([site, every, every[is_replaced]])

    order = np.lexsort((time, totals.sum(axis=1), site))
    site, time, totals = site[order], time[order], totals[order]
    totals = np.stack([_never_falling(site, column) for column in totals.T], axis=1)
    steps = np.diff(totals, axis=0, prepend=0)
    steps[run_starts(site)] = totals[run_starts(site)]
    # What shrinks comes a nanosecond before what grows, so that no running sum passes the true heap.
    time += steps[:, BYTES] > steps[:, FREED_BYTES]
    changes = take(
        HeapChanges(sites.thread[site], time, sites.context[site], *steps.T), np.flatnonzero(steps.any(axis=1))
    )
    return take(changes, np.lexsort((changes.time_ns, changes.thread)))


def read(path: Path, contents: Contents, profile: Profile, clock: Clock, threads: list[Thread]) -> Recorded | None:
    if not contents.heap_account and not contents.heap_sites:
        return None
    sites = _Sites(contents, profile)
    lost = sum(sites.accounts["lost_blocks"].tolist())
    losses = [f"had no memory to keep track of {lost:,} of its heap blocks"] if lost else []
    is_traced = sites.stored["changed_ns"].any()
    return Recorded(
        METRICS, sites.values(), lambda: [_changes(path, contents, sites, clock)] if is_traced else [], losses=losses
    )
