"""The tables of a database, declared once. docs/database.md explains them.

A row's id is its position in its table. Times are nanoseconds since the Unix epoch.
"""

import enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.trees import Amounts, Ids

NANOSECONDS = "nanoseconds"
DAMAGE = "damage"  # starts the topic of each warning about a file that could not be read whole


class ContextKind(enum.IntEnum):
    FUNCTION = 0
    INLINED = 1
    LINE = 2
    LOOP = 3


class DependencyKind(enum.IntEnum):
    HOST_WAITS = 0
    HOST_POLLS = 1  # and finds the work not done
    STREAM_WAITS = 2


class SourceState(enum.StrEnum):
    COPIED = "copied"
    CHANGED = "changed"  # copied, but modified after the run began
    MISSING = "missing"
    UNUSED = "unused"  # no cost lies in it


class MetricRow(NamedTuple):
    name: str
    unit: str
    description: str
    sampled: bool


class ModuleRow(NamedTuple):
    path: str
    build_id: str
    has_lines: bool
    problem: str | None


class FileRow(NamedTuple):
    path: str
    state: str  # a SourceState
    copy: str | None  # relative to the database


class FunctionRow(NamedTuple):
    name: str
    kind: str  # "native", "gpu code", or the kind of a label
    module: int
    file: int
    line: int


class LoopRow(NamedTuple):
    name: str
    function: int
    file: int
    line: int
    vector_bits: int  # 0 if it is scalar, -1 if the processor chooses the width, -2 on a GPU, and -3 if unknown


class ProcessRow(NamedTuple):
    node: str
    rank: int | None
    pid: int
    parent_pid: int
    commands: list[list[str]]
    start_ns: int
    end_ns: int
    ending: str  # an Ending
    exit_status: int | None
    clock_offset_ns: int = 0  # what was added to its times at its start, to align its host with the others
    clock_drift: float = 0.0  # and how much more for each nanosecond after that
    job_size: int | None = None
    cpus: str | None = None  # a hexadecimal mask
    busy_threads: int = 0
    busiest_thread_ns: int = 0


class ProfileRow(NamedTuple):
    node: str
    rank: int | None
    process: int
    kind: str  # "thread"
    thread: int
    tid: int
    name: str
    start_ns: int
    end_ns: int
    ended: bool
    last_context: int
    last_ns: int
    call_context: int
    call_start_ns: int
    overhead_ns: int
    dropped_samples: int
    dropped_trace_records: int
    trace_records: int


class DeviceRow(NamedTuple):
    """A GPU, as one process saw it."""

    process: int
    vendor: str
    number: int
    name: str
    identity: str
    multiprocessors: int
    start_ns: int  # the trace shows all of the process's work from here
    end_ns: int  # to here; both are 0 without a trace


class StreamRow(NamedTuple):
    device: int
    number: int  # on its device, in order of first use
    handle: int


class CommunicatorRow(NamedTuple):
    """Or a window, or a file."""

    size: int  # of its first group; any further members make up the other group of an intercommunicator
    runs: list[list[int]]  # its members' ranks in order, as series: a first rank, a step and a count


class PathRow(NamedTuple):
    """What I/O was done on."""

    path: str


class WarningRow(NamedTuple):
    topic: str  # equal for warnings that may be shown as one
    text: str


class Contexts(NamedTuple):
    """The merged tree in depth-first order: the subtree of context `i` is the range from `i` up to `end[i]`."""

    parent: Ids
    end: Ids
    kind: Ids  # a ContextKind
    function: Ids  # for a line or a loop, the function that holds it
    file: Ids
    line: Ids
    loop: Ids  # NONE unless it is one

    def is_frame(self) -> NDArray[np.bool_]:
        return np.isin(self.kind, (ContextKind.FUNCTION, ContextKind.INLINED))


class Values(NamedTuple):
    """What was measured at exactly one context, sorted by profile, context and metric."""

    profile: Ids
    context: Ids
    metric: Ids
    value: Amounts  # in the metric's unit
    samples: Ids


class Trace(NamedTuple):
    """Sorted by profile, then by time."""

    profile: Ids
    time_ns: Ids
    context: Ids


class Tallies(NamedTuple):
    """Sums over the calls of a GPU's API, or the operations on a GPU, at one context. Sorted by profile."""

    profile: Ids
    context: Ids
    kind: Ids  # a runtime.gpu.model.Kind
    device: Ids
    calls: Ids
    timed: Ids
    total_ns: Ids
    shortest_ns: Ids
    longest_ns: Ids
    latency_ns: Ids
    bytes: Ids
    blocks: Ids
    block_threads: Ids
    registers: Ids
    static_shared_bytes: Ids
    dynamic_shared_bytes: Ids
    resident_warps: Ids
    most_warps: Ids


class Calls(NamedTuple):
    """Traced calls of MPI and of GPUs' APIs, sorted by profile, then by time."""

    profile: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids


class OpenmpEvents(NamedTuple):
    """Traced forks, joins and waits, sorted by profile, then by time."""

    profile: Ids
    time_ns: Ids
    kind: Ids  # a runtime.openmp.Event
    region: Ids  # the row of its fork, or its earliest row if that was not recorded
    barrier: Ids
    context: Ids


class Operations(NamedTuple):
    """Traced work on GPUs, sorted by stream, then by time."""

    profile: Ids  # that launched it
    stream: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids
    kind: Ids
    bytes: Ids
    call: Ids  # that launched it, or NONE


class Dependencies(NamedTuple):
    """Sorted by call."""

    profile: Ids
    call: Ids
    kind: Ids  # a DependencyKind
    stream: Ids  # that waits, or NONE if the host does
    operation: Ids  # the last to end of those that are awaited, or NONE if there were none


class Bins(NamedTuple):
    """Sums over MPI calls or messages. Sorted by profile."""

    profile: Ids
    context: Ids
    kind: Ids  # a runtime.mpi.model.Bin
    key: Ids
    calls: Ids
    total: Ids


class Messages(NamedTuple):
    """What each traced MPI call did. Sorted by call."""

    profile: Ids
    call: Ids
    kind: Ids  # a runtime.mpi.model.Message
    communicator: Ids
    partner: Ids  # a rank
    tag: Ids
    bytes: Ids
    opening: Ids  # the row that began its request, which may be this one; NONE if the call did it all
    polls: Ids  # these two are for a run of failed polls
    polling_ns: Ids


class Regions(NamedTuple):
    """Traced visits to named regions, sorted by profile, then by time, the outer one first."""

    profile: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids  # whose function is the region


class IoSums(NamedTuple):
    """Sums over the I/O calls of one kind and size on one file at one context. Sorted by profile."""

    profile: Ids
    context: Ids
    path: Ids
    kind: Ids  # a runtime.io.Kind
    size_bits: Ids  # how many bits it takes to write the size of each
    calls: Ids
    bytes: Ids
    total_ns: Ids


class IoCalls(NamedTuple):
    """Traced I/O, sorted by profile, then by time. A row may stand for a run of like calls."""

    profile: Ids
    time_ns: Ids
    duration_ns: Ids
    context: Ids
    path: Ids
    kind: Ids
    calls: Ids
    bytes: Ids
    total_ns: Ids  # inside the calls


class HeapChanges(NamedTuple):
    """What has become of a context's blocks since its row before. Sorted by profile, then by time."""

    profile: Ids  # that allocated them
    time_ns: Ids
    context: Ids
    calls: Ids
    bytes: Ids
    freed_bytes: Ids


TRACES = (Trace, Calls, Operations, Dependencies, Messages, OpenmpEvents, Regions, IoCalls, HeapChanges)

TABLE_NAMES: dict[type, str] = {
    MetricRow: "metrics",
    ModuleRow: "modules",
    FileRow: "files",
    FunctionRow: "functions",
    LoopRow: "loops",
    ProcessRow: "processes",
    ProfileRow: "profiles",
    WarningRow: "warnings",
    Contexts: "contexts",
    Values: "values",
    Trace: "trace",
    DeviceRow: "devices",
    StreamRow: "streams",
    Tallies: "tallies",
    Calls: "calls",
    OpenmpEvents: "openmp_events",
    Operations: "operations",
    Dependencies: "dependencies",
    CommunicatorRow: "communicators",
    Bins: "bins",
    Messages: "messages",
    Regions: "regions",
    PathRow: "io_paths",
    IoSums: "io",
    IoCalls: "io_calls",
    HeapChanges: "heap",
}


def file_name(table: type) -> str:
    return f"{TABLE_NAMES[table]}.parquet"
