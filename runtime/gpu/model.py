"""What one process recorded about GPUs. Times are nanoseconds since the Unix epoch; shim/records.h has the details."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime.records import constant

Column = NDArray[np.int64]

NO_DEVICE = -1

# The kinds of label.
GPU_CALL = "gpu call"
GPU_KERNEL = "gpu kernel"
GPU_CODE = "gpu code"

UNKNOWN_LAUNCH = "<unknown launch>"

# The metrics that reports need to recognise.
GPU_TIME = "GPUOP"
GPU_IDLE = "GIDLE"
INSTRUCTION_SAMPLES = "GINS"


class Kind(enum.IntEnum):
    """Of a call on the host, or from KERNEL on, of an operation on a device."""

    CALL = constant("TALLY_CALL")
    ALLOCATE = constant("TALLY_ALLOCATE")
    FREE = constant("TALLY_FREE")
    SYNC_DEVICE = constant("TALLY_SYNC_DEVICE")
    SYNC_STREAM = constant("TALLY_SYNC_STREAM")
    SYNC_EVENT = constant("TALLY_SYNC_EVENT")
    STREAM_WAIT = constant("TALLY_STREAM_WAIT")
    KERNEL = constant("TALLY_KERNEL")
    GRAPH = constant("TALLY_GRAPH")
    MEMSET = constant("TALLY_MEMSET")
    COPY_H2D = constant("TALLY_COPY_H2D")
    COPY_D2H = constant("TALLY_COPY_D2H")
    COPY_D2D = constant("TALLY_COPY_D2D")
    COPY_H2H = constant("TALLY_COPY_H2H")
    COPY_P2P = constant("TALLY_COPY_P2P")
    COPY_UNKNOWN = constant("TALLY_COPY_UNKNOWN")
    MIGRATE_H2D = constant("TALLY_MIGRATE_H2D")
    MIGRATE_D2H = constant("TALLY_MIGRATE_D2H")
    MIGRATE_D2D = constant("TALLY_MIGRATE_D2D")


HOST_KINDS = tuple(kind for kind in Kind if kind < Kind.KERNEL)
DEVICE_KINDS = tuple(kind for kind in Kind if kind >= Kind.KERNEL)
KERNEL_KINDS = (Kind.KERNEL, Kind.GRAPH)
COPY_KINDS = tuple(kind for kind in Kind if kind.name.startswith("COPY"))
MIGRATION_KINDS = tuple(kind for kind in Kind if kind.name.startswith("MIGRATE"))


class Link(enum.IntEnum):
    AWAIT_DEVICE = constant("LINK_AWAIT_DEVICE")
    AWAIT_STREAM = constant("LINK_AWAIT_STREAM")
    AWAIT_EVENT = constant("LINK_AWAIT_EVENT")
    AWAIT_OWN = constant("LINK_AWAIT_OWN")
    POLL_STREAM = constant("LINK_POLL_STREAM")
    POLL_EVENT = constant("LINK_POLL_EVENT")
    MARK = constant("LINK_MARK")
    MARK_OWN = constant("LINK_MARK_OWN")
    STREAM_WAIT = constant("LINK_STREAM_WAIT")
    SUBMIT = constant("LINK_SUBMIT")


@dataclass(frozen=True)
class Device:
    vendor: str
    number: int
    name: str = ""
    identity: str = ""  # the same in every process that uses it; empty if unknown
    multiprocessors: int = 0
    warp_threads: int = 0
    compute_major: int = 0
    compute_minor: int = 0
    most_warps: int = 0
    most_blocks: int = 0
    most_registers: int = 0
    most_shared_bytes: int = 0


class Tallies(NamedTuple):
    thread: Column  # a `Thread.index`; for an operation, of the thread that launched it
    context: Column  # a row of `Contexts`
    kind: Column
    device: Column  # an index into `GpuWork.devices`, or NO_DEVICE for a call
    calls: Column
    timed: Column
    total_ns: Column
    shortest_ns: Column
    longest_ns: Column
    latency_ns: Column
    bytes: Column
    blocks: Column
    block_threads: Column
    registers: Column
    static_shared_bytes: Column
    dynamic_shared_bytes: Column
    resident_warps: Column  # of a kernel on one multiprocessor; 0 if unknown
    most_warps: Column  # that the multiprocessor holds; 0 if the above is unknown


class Links(NamedTuple):
    thread: Column
    call_start_ns: Column
    kind: Column
    device: Column
    stream: Column
    event: Column


class Operations(NamedTuple):
    thread: Column
    start_ns: Column
    duration_ns: Column
    context: Column
    kind: Column
    latency_ns: Column
    device: Column
    stream: Column
    bytes: Column


class GpuTrace(NamedTuple):
    """In no particular order. Empty without -t."""

    links: Links
    operations: Operations


@dataclass(frozen=True)
class GpuWork:
    devices: list[Device]
    tallies: Tallies
    trace: Callable[[], GpuTrace] = field(repr=False)
    watched_span: tuple[int, int] = (0, 0)  # when the trace shows all that ran; the analysis sets it
