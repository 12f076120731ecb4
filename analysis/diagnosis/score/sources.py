"""What `pyrun -t` would record of samples, instrumented functions, OpenMP, named regions, I/O and the heap."""

from collections.abc import Iterator

import numpy as np

from hpcscope.analysis.database.schema import IoSums, Values
from hpcscope.analysis.database.selection import CPUTIME
from hpcscope.analysis.database.trees import Amounts, sum_by
from hpcscope.analysis.diagnosis.score import packing
from hpcscope.analysis.diagnosis.score.batch import Batch, Counted
from hpcscope.analysis.diagnosis.score.ledger import IO, MEMORY, OMP, USR
from hpcscope.runtime import memory
from hpcscope.runtime.calls import CALLS_TIME, VISIT_BYTES
from hpcscope.runtime.events import CALLS
from hpcscope.runtime.model import REALTIME_OFF_CPU
from hpcscope.runtime.openmp import OMP_IDLE, OMP_TIME
from hpcscope.runtime.regions import REGION_TIME
from hpcscope.runtime.traces import take

# As in shim/io/sums.c.
LONGEST_JOINED_CALL_NS = 1e5
LONGEST_GAP_IN_A_RUN_NS = 1e6
LONGEST_RUN_NS = 1e7


def sample_bytes(batch: Batch) -> tuple[Values, Amounts]:
    """The values of sampled metrics, and the bytes of each. A wait is traced by its start and its end."""
    metrics = batch.selection.database.metrics
    values = take(batch.values, np.array([row.sampled for row in metrics], bool)[batch.values.metric])
    off_cpu_ns = batch.matching(batch.metric(REALTIME_OFF_CPU), values.profile, values.context)
    is_clock = np.isin(values.metric, batch.clock.metric[:1])
    waits = values.samples * is_clock * np.minimum(packing.mean(off_cpu_ns, values.value), 1)
    # Both clocks are read at one interruption.
    is_repeat = np.array([row.name == CPUTIME for row in metrics], bool)[values.metric] & ~is_clock
    records = values.samples * ~is_repeat + waits

    count = batch.by_profile(values.profile, records)
    on_cpu_ns = batch.by_profile(values.profile, is_clock * (values.value - off_cpu_ns))
    busy_us, other_us = (packing.mean(time, count) / 1e3 for time in (on_cpu_ns, batch.life_ns - on_cpu_ns))
    each = packing.at_least(2 * busy_us, 2 * other_us) + batch.context_bytes
    return values._replace(samples=values.samples * ~is_repeat), records * each[values.profile]


def other_sources(batch: Batch) -> Iterator[Counted]:
    yield _instrumented(batch)
    yield from _openmp(batch)
    yield _named_regions(batch)
    yield _io(batch)


def _instrumented(batch: Batch) -> Counted:
    rows = batch.metric(CALLS)
    time_ns = batch.matching(batch.metric(CALLS_TIME), rows.profile, rows.context)
    return Counted(USR, rows.profile, rows.context, rows.value, time_ns, rows.value * VISIT_BYTES, is_removable=True)


def _openmp(batch: Batch) -> Iterator[Counted]:
    """A region and a wait have two events each: a time, a kind, the region's number, the barrier's, and a context."""
    regions, waits = batch.metric(OMP_TIME), batch.metric(OMP_IDLE)
    entered, inside_ns, waited, idle_ns = (
        batch.by_profile(rows.profile, amounts) for rows in (regions, waits) for amounts in (rows.samples, rows.value)
    )
    forks = np.zeros(batch.process.max(initial=0) + 1)
    np.maximum.at(forks, batch.process, entered)
    numbers = packing.counting_to(forks[batch.process]) + packing.counting_to(packing.mean(waited, entered))
    fields = 2 * (1 + numbers + batch.context_bytes)

    # A region ends with its last wait, and the step from there leads to the next region.
    visits, free_ns = regions.samples.astype(np.float64), batch.life_ns - inside_ns
    between = packing.steps(regions.profile, visits, np.zeros(len(visits)), free_ns)
    size = visits * (1 + between + fields[regions.profile])
    yield Counted(OMP, regions.profile, regions.context, visits, regions.value, size)

    visits = waits.samples.astype(np.float64)
    before = packing.steps(waits.profile, visits, np.zeros(len(visits)), inside_ns - idle_ns)
    size = visits * (before + packing.around(2 * packing.mean(waits.value, visits)) + fields[waits.profile])
    yield Counted(OMP, waits.profile, waits.context, visits, waits.value, size)


def _named_regions(batch: Batch) -> Counted:
    """A visit has two events: a time, a duration that the first leaves at 0, and a context."""
    rows = batch.metric(REGION_TIME)
    profile, visits = rows.profile, rows.samples.astype(np.float64)
    whole_ns = batch.beneath(profile, batch.frame[rows.context], batch.key(profile, rows.context), rows.value)
    is_innermost = whole_ns <= rows.value
    free_ns = batch.life_ns - batch.by_profile(profile, rows.value * is_innermost)
    gap = packing.steps(profile, visits, np.zeros(len(visits)), free_ns)
    inside = np.where(is_innermost, packing.around(2 * packing.mean(rows.value, visits)), gap)
    duration = packing.around(packing.mean(whole_ns, visits))
    size = visits * (gap + inside + 1 + duration + 2 * batch.context_bytes[profile])
    return Counted(USR, profile, rows.context, visits, rows.value, size)


def _io(batch: Batch) -> Counted:
    """Short calls that follow each other closely share a record."""
    sums = batch.selection.rows_of(IoSums)
    profile, calls, time_ns = sums.profile, sums.calls.astype(np.float64), sums.total_ns.astype(np.float64)
    looping_ns = np.maximum(batch.looping_ns(profile, sums.context), time_ns)
    is_short = packing.mean(time_ns, calls) <= LONGEST_JOINED_CALL_NS
    is_joined = is_short & (packing.mean(looping_ns, calls) < LONGEST_GAP_IN_A_RUN_NS)
    records = np.where(is_joined, np.minimum(calls, 1 + looping_ns / LONGEST_RUN_NS), calls)
    span_ns = np.where(is_joined, looping_ns, time_ns)
    amounts = (packing.at_least(packing.mean(total, records), 0) for total in (calls, sums.bytes))
    times = (packing.around(packing.mean(total, records)) for total in (span_ns, time_ns))
    step = packing.steps(profile, records, np.zeros(len(profile)), batch.life_ns)
    path_and_kind = 1 + packing.counting_to(np.array([len(batch.selection.database.io_paths)]))
    size = records * (step + sum(amounts) + sum(times) + batch.context_bytes[profile] + path_and_kind)
    return Counted(IO, profile, sums.context, calls, time_ns, size)


def heap_changes(batch: Batch) -> Counted:
    """A site's totals are recorded once in each tick in which they change, but for the last."""
    rows = batch.metric(memory.MEM_ALLOC)
    profile, blocks = rows.profile, rows.samples.astype(np.float64)
    ticks = batch.looping_ns(profile, rows.context) / memory.TICK_NS
    records = np.minimum(ticks, blocks)
    sites = packing.counting_to(sum_by(batch.process[profile], np.ones(len(profile)), 0)[batch.process[profile]])
    totals = packing.counting_to(blocks) + 2 * packing.counting_to(rows.value)
    step = packing.steps(profile, records, np.zeros(len(profile)), batch.life_ns)
    size = records * (step + 1 + sites + totals)
    return Counted(MEMORY, profile, rows.context, blocks, np.zeros(len(profile)), size)
