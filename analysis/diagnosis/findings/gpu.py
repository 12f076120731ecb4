"""Rules about how the host uses its GPUs."""

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.trees import Amounts, Mask
from hpcscope.analysis.diagnosis.findings.devices import Devices
from hpcscope.analysis.diagnosis.findings.evidence import Evidence
from hpcscope.analysis.diagnosis.findings.finding import FUNCTION, Finding
from hpcscope.runtime.gpu.metrics import MEMORY_KINDS
from hpcscope.runtime.gpu.model import COPY_KINDS, DEVICE_KINDS, GPU_IDLE, HOST_KINDS, KERNEL_KINDS, Kind

SYNC_KINDS = (Kind.SYNC_DEVICE, Kind.SYNC_STREAM, Kind.SYNC_EVENT)
HOST_COPY_KINDS = (Kind.COPY_H2D, Kind.COPY_D2H)

# How often one thread must come to a place.
MANY = 100
REPEATED = 10

SMALL_COPY_BYTES = 64 * 1024
SHORT_KERNEL_NS = 50_000
WRAPPER_NS = 10_000


def _host_work(evidence: Evidence, devices: Devices, times: Amounts) -> Mask:
    """Leaves out lines that do little but call the API: samples in the profiler's wrappers count for them."""
    tallies, site = devices.tallies, evidence.code.site + 1
    calls = trees.sum_by(site[tallies.context], tallies.calls * devices.of_kinds(HOST_KINDS), len(site) + 1)
    work = trees.sum_by(site, times * evidence.code.is_work, len(calls))
    return np.asarray(evidence.code.is_work & (work > WRAPPER_NS * calls)[site])


def idle(evidence: Evidence, devices: Devices) -> Finding | None:
    tallies, launches = devices.tallies, devices.of_kinds(DEVICE_KINDS)
    if not launches.any():
        return None
    threads = np.arange(len(evidence.process_of))
    is_traced = bool(evidence.selection.total_of(GPU_IDLE))
    metric = GPU_IDLE if is_traced else evidence.clock_name
    is_work = _host_work(evidence, devices, evidence.by_context(metric))
    if is_traced:
        gpus = np.bincount([device.process for device in evidence.database.devices], minlength=len(evidence.lifetimes))
        counted = evidence.selection.is_chosen
        delays = evidence.by_process(threads, evidence.by_thread(metric, is_work)) / np.maximum(gpus, 1)
    else:
        counted = np.isin(threads, tallies.profile[launches])
        work = evidence.longest_thread(evidence.by_thread(metric, is_work) * counted)
        delays = devices.bounded(work, busy=DEVICE_KINDS)
    worst = int(delays.argmax())
    counted = counted & (evidence.process_of == worst)
    amounts = evidence.by_context(metric, counted) * is_work
    culprit = evidence.code.culprit(amounts, evidence.by_context(evidence.clock_name, counted))
    if culprit is None or not evidence.is_beyond_noise(delays[worst]):
        return None
    return Finding(
        "idle_gpu",
        "Idle GPU: it waits for the CPU in {here:place}",
        "It has no work for {idle:time} while CPU code runs, {share:share} of that there"
        if is_traced
        else "It is busy for only {busy:time}, and the CPU code that feeds it for {idle:time}",
        "Launch the next kernels before this code runs, move it to the GPU, or make it faster."
        + ("" if is_traced else " `pyrun -t` would show exactly when the GPU is idle."),
        {
            "idle": delays[worst],
            "share": min(1, culprit.amount / amounts.sum()),
            "busy": devices.busy(DEVICE_KINDS)[worst],
        },
        evidence.saving(delays),
        culprit.context,
        evidence.database.processes[worst].rank,
        ("gpu", "--table", "idle") if is_traced else ("callers", FUNCTION),
    )


def redundant_synchronisation(evidence: Evidence, devices: Devices) -> Finding | None:
    tallies = devices.tallies
    rows = devices.of_kinds(SYNC_KINDS) & (tallies.calls >= MANY)
    if not rows.any():
        return None
    if devices.timeline:
        calls = devices.needless_waits(tallies.context[rows])
        needless = evidence.by_process(calls.profile, np.ones(len(calls.profile)))
        delays, contexts, times = devices.delay_of_calls(calls), calls.context, calls.duration_ns
    else:
        # An operation gives only one call something to wait for.
        count, operations = (
            evidence.by_process(tallies.profile, tallies.calls * some)
            for some in (rows, devices.of_kinds(DEVICE_KINDS))
        )
        needless = (count - operations).clip(0)
        most = devices.time_in(rows) * needless / np.maximum(count, 1)
        delays = devices.bounded(most, needless * tallies.shortest_ns[rows].min(), busy=DEVICE_KINDS)
        contexts, times = tallies.context[rows], tallies.calls[rows]
    if not delays.any():
        return None
    worst = int(delays.argmax())
    return Finding(
        "redundant_sync",
        "Redundant synchronisation with the GPU in {here:place}",
        "{needless:,.0f} of {calls:,.0f} calls had nothing to wait for",
        "Synchronise only where the host needs a result. A blocking copy waits by itself, and so does the next "
        "operation in a stream.",
        {"needless": needless[worst], "calls": evidence.by_process(tallies.profile, tallies.calls * rows)[worst]},
        evidence.saving(delays),
        evidence.code.heaviest_site(contexts, times),
        evidence.database.processes[worst].rank,
        ("tree", "--metric", "GSYNC:COUNT"),
    )


def allocation_in_loop(evidence: Evidence, devices: Devices) -> Finding | None:
    tallies, contexts = devices.tallies, evidence.database.contexts
    rows = devices.of_kinds(MEMORY_KINDS) & (tallies.calls >= REPEATED)
    if not rows.any():
        return None
    # A loop that only allocates sets up as many buffers, and none of that is waste.
    is_loop = (contexts.kind == ContextKind.LOOP) & evidence.code.is_own
    is_outermost = is_loop & ~np.append(evidence.code.under(is_loop), False)[contexts.parent]
    loop = trees.nearest(contexts.parent, is_outermost)[tallies.context]
    rows &= np.isin(loop, np.intersect1d(*(loop[rows & (tallies.kind == kind)] for kind in MEMORY_KINDS)))
    return _costly(
        evidence,
        devices,
        rows,
        rows & (tallies.kind == Kind.ALLOCATE),
        "gpu_allocation",
        "GPU memory is allocated and freed in a loop in {here:place}",
        "{calls:,.0f} allocations of {size:bytes} on average hold kernels up for {delay:time}",
        "Allocate once before the loop and reuse the buffer, or use a pool such as cudaMallocAsync's.",
        "api",
    )


def _is_small(devices: Devices) -> Mask:
    return np.asarray(devices.tallies.bytes < SMALL_COPY_BYTES * devices.tallies.calls.astype(np.float64))


def small_copies(evidence: Evidence, devices: Devices) -> Finding | None:
    rows = devices.of_kinds(COPY_KINDS) & (devices.tallies.calls >= MANY) & _is_small(devices)
    return _costly(
        evidence,
        devices,
        rows,
        rows,
        "small_copies",
        "Many small GPU copies in {here:place}",
        "{calls:,.0f} copies of {size:bytes} on average hold kernels up for {delay:time}",
        "Each costs microseconds whatever its size. Pack them into few large copies, or keep the data on the GPU.",
        "copies",
    )


def unoverlapped_copies(evidence: Evidence, devices: Devices) -> Finding | None:
    rows = devices.of_kinds(HOST_COPY_KINDS) & (devices.tallies.calls >= REPEATED) & ~_is_small(devices)
    return _costly(
        evidence,
        devices,
        rows,
        rows,
        "unoverlapped_copies",
        "GPU copies do not overlap kernels in {here:place}",
        "No kernel runs for {delay:time} of {calls:,.0f} copies of {size:bytes} on average",
        "Copy asynchronously from pinned memory, in a second stream, while a kernel works on the previous piece; "
        "or keep the data on the GPU.",
        "copies",
    )


def launch_bound(evidence: Evidence, devices: Devices) -> Finding | None:
    tallies = devices.tallies
    is_short = tallies.total_ns < SHORT_KERNEL_NS * tallies.timed.astype(np.float64)
    rows = devices.of_kinds(KERNEL_KINDS) & (tallies.calls >= MANY) & is_short
    return _costly(
        evidence,
        devices,
        rows,
        rows,
        "launch_bound",
        "Launch-bound kernels in {here:place}",
        "{calls:,.0f} kernels run for {mean:time} on average; launching them costs {delay:time}",
        "Fuse them, give each launch more work, or replay them as a graph. Measuring adds to the cost of a launch.",
        "kernels",
    )


def _costly(evidence: Evidence, devices: Devices, rows: Mask, counted: Mask, *words: str) -> Finding | None:
    """The finding for the delay that some tallies cause, with the figures of those that are `counted`."""
    kind, title, figures, advice, table = words
    if not counted.any():
        return None
    tallies, delays = devices.tallies, devices.delay(rows)
    worst = int(delays.argmax())
    own = counted & (evidence.process_of[tallies.profile] == worst)
    if not own.any():
        return None
    calls, size, time = (
        float(column[own].sum(dtype=np.float64)) for column in (tallies.calls, tallies.bytes, tallies.total_ns)
    )
    return Finding(
        kind,
        title,
        figures,
        advice,
        {"calls": calls, "size": size / calls, "mean": time / calls, "delay": delays[worst]},
        evidence.saving(delays),
        evidence.code.heaviest_site(tallies.context[own], tallies.total_ns[own]),
        evidence.database.processes[worst].rank,
        ("gpu", "--table", table),
    )
