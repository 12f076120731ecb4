"""What `pyrun -t` would record of the calls of MPI and of GPUs' APIs. shim/records.h has the records."""

import re
from collections.abc import Iterator

import numpy as np

from hpcscope.analysis.database.schema import Bins, Tallies
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, group_rows, sum_by
from hpcscope.analysis.diagnosis.score import packing
from hpcscope.analysis.diagnosis.score.batch import Batch, Counted
from hpcscope.analysis.diagnosis.score.ledger import GPU, MPI
from hpcscope.runtime.gpu.model import Kind
from hpcscope.runtime.mpi.model import Bin
from hpcscope.runtime.traces import take

# As in shim/mpi/wrapper.c.
LONGEST_GAP_BETWEEN_POLLS_NS = 2e6
LONGEST_RUN_OF_POLLS_NS = 1e8

# Of a site's mean time: most of an MPI call's time is in the few calls that had to wait.
USUAL_SHARE_OF_MPI = 0.4

# Beside its time, a message has a kind, a communicator, a partner, a tag, a size and a request.
MESSAGE_FIELDS = 6
# And a link has a kind, a device, a stream and an event.
LINK_FIELDS = 4
POINTER_BYTES = 7

_HAS_REQUEST = re.compile(r"MPI_(I[a-z]|Start|R(put|get|accumulate)|File_i)")
_COMPLETES = re.compile(r"MPI_(Wait|Test)")
_HAS_NO_DATA = re.compile(r"MPI_(I?[Bb]arrier|I?[MmP]p?robe|Iprobe|Comm_(dup|split|create)|Win_(fence|create|free))")
_NAMES_STREAM = re.compile(
    r"Stream(Synchronize|Query|WaitEvent)|EventRecord|GraphLaunch|clFinish|clEnqueue(Read|Write|Map)|hipMemcpy(?!.*Async)"
)
_NAMES_EVENT = re.compile(r"Event(Record|Synchronize|Query)|StreamWaitEvent|clWaitForEvents|clGetEventInfo")
_NAMES_NEITHER = re.compile(r"(Device|Thread|Ctx)Synchronize|cu(da)?Memcpy(?!.*Async|DtoD|.*Peer)")
_STREAMS_ARE_POINTERS = re.compile(r"cl|hip")


def wrapped_calls(batch: Batch) -> Iterator[Counted]:
    bins, tallies = batch.selection.rows_of(Bins), batch.selection.rows_of(Tallies)
    is_call = tallies.kind < Kind.KERNEL
    yield _mpi(batch, take(bins, bins.context != NONE))
    yield _gpu_calls(batch, take(tallies, is_call))
    yield _gpu_operations(batch, take(tallies, ~is_call))


def _is_named(batch: Batch, context: Ids, pattern: re.Pattern[str], *, at_start: bool = False) -> Mask:
    database = batch.selection.database
    functions, row = np.unique(database.contexts.function[context], return_inverse=True)
    find = pattern.match if at_start else pattern.search
    return np.array([bool(find(database.functions[one].name)) for one in functions.tolist()], bool)[row]


def _timed_bytes(batch: Batch, profile: Ids, count: Amounts, time_ns: Amounts, usual_share: float = 1) -> Amounts:
    """Of the start, the duration and the context of one record."""
    usual_ns = usual_share * packing.mean(time_ns, count)
    step = packing.steps(profile, count, usual_ns, batch.life_ns - batch.by_profile(profile, time_ns))
    return np.asarray(step + packing.around(usual_ns) + batch.context_bytes[profile])


def _side_steps(batch: Batch, profile: Ids, records: Amounts, carriers: Amounts, long_ns: Amounts) -> Amounts:
    """Of the times of the records that go with calls. `carriers` of the calls have some; their others repeat a time.

    `long_ns` went into a few long calls, and says nothing of the usual step.
    """
    thread_records, thread_carriers = (batch.by_profile(profile, count) for count in (records, carriers))
    first_share = np.minimum(packing.mean(thread_carriers, thread_records), 1)
    step = packing.steps(profile, carriers, np.zeros(len(profile)), batch.life_ns - batch.by_profile(profile, long_ns))
    return np.asarray(1 + first_share[profile] * (step - 1))


def _mpi(batch: Batch, bins: Bins) -> Counted:
    site, first = group_rows(bins.profile, bins.context)
    profile, context = bins.profile[first], bins.context[first]

    def summed(amounts: packing.Numbers, *kinds: Bin) -> Amounts:
        return sum_by(site, amounts * np.isin(bins.kind, kinds), len(first))

    calls, call_ns = summed(bins.calls, Bin.CALLS), summed(bins.total, Bin.CALLS)
    polls, poll_ns = summed(bins.calls, Bin.FAILED_POLLS), summed(bins.total, Bin.FAILED_POLLS)
    runs = _runs_of_polls(batch, profile, context, calls, polls, poll_ns)
    size = (calls + runs) * _timed_bytes(batch, profile, calls + runs, call_ns + poll_ns, USUAL_SHARE_OF_MPI)

    sized = [kind for kind in Bin if kind not in (Bin.CALLS, Bin.FAILED_POLLS)]
    transfers = summed(bins.calls, *sized)
    begun = np.maximum(transfers, calls * _is_named(batch, context, _HAS_NO_DATA))
    # A request's second record counts for the call that began it, as in scorep-score.
    messages = begun * (1 + _is_named(batch, context, _HAS_REQUEST)) + runs
    carriers = calls * ((begun > 0) | _is_named(batch, context, _COMPLETES)) + runs
    long_ns = (call_ns + poll_ns) * np.where(calls > 1, 1 - USUAL_SHARE_OF_MPI, 1)
    size += messages * (_side_steps(batch, profile, messages, carriers, long_ns) + MESSAGE_FIELDS)

    # What fields take beyond one byte. The profile knows nothing of tags.
    size += summed(bins.calls * (packing.of_bits(bins.key) - 1), *sized)
    size += runs * sum(packing.around(packing.mean(total, runs)) - 1 for total in (polls, poll_ns))
    ranks = max((row.job_size or 0 for row in batch.selection.processes), default=0)
    partners = summed(bins.calls, Bin.SENT, Bin.RECEIVED, Bin.ONE_SIDED)
    partners += summed(bins.calls, Bin.RECEIVED) * _is_named(batch, context, _HAS_REQUEST)
    size += partners * (packing.counting_to(np.array([ranks])) - 1)
    return Counted(MPI, profile, context, calls + polls, call_ns + poll_ns, size)


def _runs_of_polls(
    batch: Batch, profile: Ids, context: Ids, calls: Amounts, polls: Amounts, poll_ns: Amounts
) -> Amounts:
    """Failed polls make one record until another call is made: the one that succeeds, or else the nearest."""
    keys, parent = batch.key(profile, context), batch.selection.database.contexts.parent
    endings, around = calls.copy(), context.copy()
    while len(rows := np.flatnonzero((polls > 0) & (endings == 0) & (around != NONE))):
        endings[rows] = batch.beneath(profile[rows], around[rows], keys, calls)
        around[rows] = parent[around[rows]]
    runs = endings * -np.expm1(-packing.mean(polls, endings)) + poll_ns / LONGEST_RUN_OF_POLLS_NS
    gap_ns = packing.mean(batch.life_ns[profile], polls)
    return np.where(gap_ns > LONGEST_GAP_BETWEEN_POLLS_NS, np.minimum(polls, runs + polls / 2), np.minimum(polls, runs))


def _gpu_calls(batch: Batch, tallies: Tallies) -> Counted:
    profile, context = tallies.profile, tallies.context
    calls, time_ns = tallies.calls.astype(np.float64), tallies.total_ns.astype(np.float64)
    has_stream, has_event, has_neither = (
        _is_named(batch, context, pattern) for pattern in (_NAMES_STREAM, _NAMES_EVENT, _NAMES_NEITHER)
    )
    links = calls * (has_stream | has_event | has_neither)
    pointers = has_event * 1 + (has_stream & _is_named(batch, context, _STREAMS_ARE_POINTERS, at_start=True))
    size = links * (
        _side_steps(batch, profile, links, links, time_ns * (calls == 1)) + LINK_FIELDS + pointers * (POINTER_BYTES - 1)
    )
    return Counted(GPU, profile, context, calls, time_ns, size + calls * _timed_bytes(batch, profile, calls, time_ns))


def _gpu_operations(batch: Batch, tallies: Tallies) -> Counted:
    profile, timed = tallies.profile, tallies.timed.astype(np.float64)
    time_ns = tallies.total_ns.astype(np.float64)
    vendors = [row.vendor for row in batch.selection.database.devices]
    stream = np.array([*(1 if vendor == "nvidia" else POINTER_BYTES for vendor in vendors), 1])[tallies.device]
    latency = packing.around(packing.mean(tallies.latency_ns, timed))
    amount = packing.at_least(packing.mean(tallies.bytes, tallies.calls), 0)
    size = timed * (_timed_bytes(batch, profile, timed, time_ns) + latency + 1 + stream + amount)
    return Counted(GPU, profile, tallies.context, tallies.calls.astype(np.float64), time_ns, size, is_on_device=True)
