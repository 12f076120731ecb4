"""Reads the GPU records of a process's file."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from hpcscope.runtime import records
from hpcscope.runtime.clock import Clock
from hpcscope.runtime.contents import Contents, join_records
from hpcscope.runtime.gpu.events import VENDORS
from hpcscope.runtime.gpu.model import (
    NO_DEVICE,
    UNKNOWN_LAUNCH,
    Column,
    Device,
    GpuTrace,
    GpuWork,
    Kind,
    Link,
    Links,
    Operations,
    Tallies,
)
from hpcscope.runtime.gpu.occupancy import resident_warps
from hpcscope.runtime.linking import LARGEST_TOTAL, MISSING, IdIndex, Profile
from hpcscope.runtime.model import NO_PARENT, Label
from hpcscope.runtime.traces import amounts, take, unpack

VENDOR_SLOTS = records.constant("GPU_VENDOR_SLOTS")
VENDOR_NAMES = {number: name for name, number in VENDORS.items()}
SUMS = ("count", "timed", "total_ns", "shortest_ns", "longest_ns", "latency_ns", "bytes", "blocks")
SHAPE = ("block_threads", "registers", "static_shared_bytes", "dynamic_shared_bytes")


def read_gpu_work(path: Path, contents: Contents, profile: Profile, clock: Clock) -> GpuWork | None:
    """Marks `contents` as damaged if a tally can't be used."""
    stored, _ = join_records(contents.tallies, records.TALLY)
    context = profile.context_index.rows(stored["context"])
    usable = (context != MISSING) & (stored["kind"] < len(Kind))
    for name in SUMS:
        # A long queue makes the sum of latencies grow with the square of the time.
        usable &= stored[name] <= (np.iinfo(np.int64).max if name == "latency_ns" else LARGEST_TOTAL)
    contents.is_damaged |= not usable.all()
    usable &= stored["count"] > 0
    stored, context = stored[usable], context[usable]
    stored["timed"] = np.minimum(stored["timed"], stored["count"])  # the shim may have been between the two
    if not len(stored):
        return None

    on_device = stored["kind"] >= Kind.KERNEL
    ids = np.unique(stored["device"][on_device]).astype(np.int64)
    devices = [_device(contents, number) for number in ids.tolist()]
    device_index = IdIndex(ids, np.arange(len(ids)))
    device = np.where(on_device, device_index.rows(stored["device"]), NO_DEVICE)
    sums, shape = ([stored[name].astype(np.int64) for name in names] for names in (SUMS, SHAPE))
    warps = _warps(devices, device, shape, stored["resident_blocks"].astype(np.int64))
    kind = stored["kind"].astype(np.int64)
    tallies = Tallies._make([profile.owner[context], context, kind, device, *sums, *shape, *warps])
    return GpuWork(devices, tallies, cache(partial(_trace, path, contents, profile, clock, tallies, device_index)))


def _device(contents: Contents, identifier: int) -> Device:
    number, vendor = divmod(identifier, VENDOR_SLOTS)
    return Device(VENDOR_NAMES.get(vendor, "unknown"), number, **contents.gpu_devices.get(identifier, {}))


def _warps(devices: list[Device], device: Column, shape: Sequence[Column], blocks: Column) -> tuple[Column, Column]:
    threads, registers, static, dynamic = shape
    resident, most = np.zeros((2, len(device)), np.int64)
    for index, facts in enumerate(devices):
        if facts.most_warps:
            rows = device == index
            resident[rows] = resident_warps(
                facts, threads[rows], registers[rows], (static + dynamic)[rows], blocks[rows]
            )
            most[rows] = facts.most_warps
    return resident, np.where(resident > 0, most, 0)


def _trace(
    path: Path, contents: Contents, profile: Profile, clock: Clock, tallies: Tallies, devices: IdIndex
) -> GpuTrace:
    """What refers to something that is lost, or that a running process has not written yet, is left out."""
    kind_of_context = np.full(len(profile.owner) + 1, MISSING)
    kind_of_context[tallies.context] = tallies.kind

    stored, thread = unpack(path, contents.gpu_links, records.GPU_LINK)
    kind, stream, event = (stored[name].astype(np.int64) for name in ("kind", "stream", "event"))
    links = Links(thread, clock.at_each(stored["call_start_ns"]), kind, devices.rows(stored["device"]), stream, event)
    is_link = stored["kind"] < len(Link)

    stored, _ = unpack(path, contents.gpu_operations, records.GPU_OPERATION)
    context = profile.context_index.rows(stored["context"])
    operations = Operations(
        thread=profile.owner[context],
        start_ns=clock.at_each(stored["start_ns"]),
        duration_ns=amounts(stored, "duration_ns"),
        context=context,
        kind=kind_of_context[context],
        latency_ns=amounts(stored, "latency_ns"),
        device=devices.rows(stored["device"]),
        stream=stored["stream"].astype(np.int64),
        bytes=amounts(stored, "bytes"),
    )
    is_operation = (operations.kind >= Kind.KERNEL) & (operations.device != MISSING)
    return GpuTrace(take(links, is_link), take(operations, is_operation))


def gpu_losses(contents: Contents, profile: Profile, work: GpuWork | None) -> list[str]:
    """Each completes a sentence about the process."""
    untimed = unmatched = 0
    if work:
        tallies, (parent, origin, _) = work.tallies, profile.contexts
        labels = [index for index, one in enumerate(profile.origins) if one == Label(UNKNOWN_LAUNCH)]
        is_unmatched = (parent[tallies.context] != NO_PARENT) & np.isin(origin[parent[tallies.context]], labels)
        untimed, unmatched = int((tallies.calls - tallies.timed).sum()), int(tallies.calls[is_unmatched].sum())
    counts = {
        "lost GPU operations, for want of room: {:,}": contents.gpu_account["lost_operations"],
        "lost samples of GPU instructions: {:,}; a longer period loses fewer": contents.gpu_account["lost_samples"],
        "had GPU operations with no usable time, which failed or were still running at its end: {:,}": untimed,
        f"had GPU operations whose launch was not seen: {{:,}}; they are under {UNKNOWN_LAUNCH}": unmatched,
    }
    return [text.format(count) for text, count in counts.items() if count]
