"""What one process recorded, as the reader hands it on. Times are nanoseconds since the Unix epoch."""

import enum
import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime.gpu.model import GpuWork
from hpcscope.runtime.mpi.model import MpiWork

NO_PARENT = -1

# The placeholders that reports need to recognise. docs/formats.md lists them all.
PARTIAL = "<partial>"
CUT = "<cut>"
UNSAMPLED = "<unsampled>"
DAMAGED = "<damaged>"
OFF_CPU = "<off-cpu>"
OUTSIDE_REGIONS = "<outside regions>"  # of an imported trace
OVERHEAD = "<overhead>"  # samples in the hooks of -e CALLS
ENTRY = "<entry>"  # in no database: see analysis/database/entries.py

# Kinds of label, beside those of MPI and GPUs.
PYTHON = "python"
REGION = "region"
PATH = "path"  # what I/O was done on

# Wall-clock time, and the two parts that add up to it.
REALTIME = "REALTIME"
REALTIME_ON_CPU = "REALTIME:ON_CPU"
REALTIME_OFF_CPU = "REALTIME:OFF_CPU"

# A thread is busy if it has this share of the CPU time of the busiest in its rank, and at least this much.
BUSY_SHARE = 0.25
LEAST_BUSY_NS = 100_000_000


@dataclass(frozen=True)
class Module:
    """An executable or library, as it was during the run."""

    path: str
    build_id: str  # hexadecimal; if empty, the size and time identify the file
    file_size: int = 0
    file_mtime_ns: int = 0
    image: bytes | None = field(default=None, repr=False)  # the ELF itself, if no file holds it

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def identity(self) -> str:
        """Equal for modules with the same code, and safe as a file name."""
        if self.build_id:
            return self.build_id
        facts = self.image or os.fsencode(f"{self.path}:{self.file_size}:{self.file_mtime_ns}")
        return hashlib.sha256(facts).hexdigest()[:40]


@dataclass(frozen=True)
class Label:
    """A frame that is not machine code."""

    name: str
    kind: str = "placeholder"
    file: str = ""
    line: int = 0  # of its definition


@dataclass(frozen=True)
class Metric:
    name: str
    unit: Literal["count", "nanoseconds", "bytes"]
    description: str
    sampled: bool  # whether `Values.samples` counts samples, not calls


@dataclass(frozen=True)
class Thread:
    index: int  # 0 is the main thread; the others follow in order of creation
    tid: int
    name: str
    start_ns: int
    end_ns: int  # for a thread of an unfinished process, its last sign of life
    ended: bool
    last_context: int | None  # where it was last seen, as a row of `Contexts`
    last_ns: int
    overhead_ns: int
    dropped_samples: int
    dropped_trace_records: int
    call_context: int | None = None  # the wrapped call that it was inside when last seen, as a row of `Contexts`
    call_start_ns: int = 0


class Contexts(NamedTuple):
    """The calling-context trees of all threads, one node a row. Parents come before their children."""

    parent: NDArray[np.int64]  # a row, or NO_PARENT
    origin: NDArray[np.int64]  # an index into `Process.origins`
    address: NDArray[np.uint64]  # link-time, already inside the call for a caller; for a label, a line or 0


class Values(NamedTuple):
    """What was measured at exactly one context. Several rows may share a thread, context and metric."""

    thread: NDArray[np.int64]  # a `Thread.index`
    context: NDArray[np.int64]  # a row of `Contexts`
    metric: NDArray[np.int64]  # an index into `Process.metrics`
    total: NDArray[np.uint64 | np.float64]
    samples: NDArray[np.uint64 | np.float64]  # or calls: see `Metric.sampled`

    @classmethod
    def joined(cls, pieces: Iterable["Values"]) -> "Values":
        return cls._make(np.concatenate(columns) for columns in zip(*pieces, strict=True))


class TracePiece(NamedTuple):
    """Consecutive samples of one thread. In an imported trace, a context of -1 says that it is in no region."""

    thread: int
    time_ns: NDArray[np.int64]
    context: NDArray[np.int64]


class Calls(NamedTuple):
    """The traced calls of MPI and of GPUs' APIs, sorted by thread and then by time."""

    thread: NDArray[np.int64]
    start_ns: NDArray[np.int64]
    duration_ns: NDArray[np.int64]
    context: NDArray[np.int64]


class OpenmpEvents(NamedTuple):
    """Sorted by thread and then by time."""

    thread: NDArray[np.int64]
    time_ns: NDArray[np.int64]
    kind: NDArray[np.int64]  # an openmp.Event
    region: NDArray[np.int64]  # the row of its fork, or its earliest row if that was not recorded
    barrier: NDArray[np.int64]
    context: NDArray[np.int64]


class Regions(NamedTuple):
    """The traced visits to named regions or instrumented functions, sorted by thread and time, the outer one first."""

    thread: NDArray[np.int64]
    time_ns: NDArray[np.int64]
    duration_ns: NDArray[np.int64]
    context: NDArray[np.int64]  # whose frame is the region or the function


class IoSums(NamedTuple):
    """Sorted by thread."""

    thread: NDArray[np.int64]
    context: NDArray[np.int64]
    path: NDArray[np.int64]  # an index into `Recorded.paths`
    kind: NDArray[np.int64]  # an io.Kind
    size_bits: NDArray[np.int64]
    calls: NDArray[np.int64]
    bytes: NDArray[np.int64]
    total_ns: NDArray[np.int64]


class IoCalls(NamedTuple):
    """Sorted by thread and then by time. A row may stand for a run of like calls."""

    thread: NDArray[np.int64]
    time_ns: NDArray[np.int64]
    duration_ns: NDArray[np.int64]
    context: NDArray[np.int64]
    path: NDArray[np.int64]
    kind: NDArray[np.int64]
    calls: NDArray[np.int64]
    bytes: NDArray[np.int64]
    total_ns: NDArray[np.int64]  # inside the calls


class HeapChanges(NamedTuple):
    """What has become of a context's blocks since its row before. Sorted by thread and then by time."""

    thread: NDArray[np.int64]  # that allocated them
    time_ns: NDArray[np.int64]
    context: NDArray[np.int64]
    calls: NDArray[np.int64]
    bytes: NDArray[np.int64]
    freed_bytes: NDArray[np.int64]


@dataclass(frozen=True)
class Recorded:
    """What one of the sources that most runs do without has recorded."""

    metrics: Sequence[Metric] = ()
    values: Values | None = None  # of these metrics
    tables: Callable[[], Sequence[Regions | IoSums | IoCalls | HeapChanges]] = field(repr=False, default=tuple)
    paths: Sequence[str] = ()
    losses: Sequence[str] = ()  # each completes a sentence that starts with the process's name


class Ending(enum.StrEnum):
    EXITED = "exited"
    EXEC = "exec"  # it became a program that could not be measured
    RUNNING = "running"
    UNFINISHED = "unfinished"  # killed or crashed, or still running on another host

    @property
    def by_itself(self) -> bool:
        return self in (Ending.EXITED, Ending.EXEC)


@dataclass(frozen=True)
class Process:
    path: Path
    host: str
    pid: int
    parent_pid: int
    rank: int | None
    commands: list[list[str]]  # one for each program that it ran, through exec
    start_ns: int
    end_ns: int  # if running, the time of reading; if unfinished, its last sign of life
    ending: Ending
    exit_status: int | None
    threads: list[Thread]
    origins: list[Module | Label]
    metrics: list[Metric]
    contexts: Contexts
    values: Values
    warnings: list[str]  # damage to the file, and what the shim could not record, in plain English
    # Reads the trace piece by piece: ordered by thread, then by time.
    trace: Callable[[], Iterator[TracePiece]] = field(repr=False)
    was_paused: bool = False  # by -ds or by the program
    calls: Callable[[], Calls] = field(repr=False, default=lambda: Calls._make(np.empty((4, 0), np.int64)))
    job_size: int | None = None  # how many ranks its job has
    cpus: int = 0  # for a rank, a bit for each CPU that it could use at its start
    openmp_events: Callable[[], OpenmpEvents] | None = field(repr=False, default=None)
    gpu: GpuWork | None = None
    mpi: MpiWork | None = None
    others: Sequence[Recorded] = ()  # their values are among the process's

    def busy_threads(self) -> tuple[int, int]:
        """The most threads at once that had real work, and the CPU time of the busiest."""
        names = [metric.name for metric in self.metrics]
        clock = "CPUTIME" if "CPUTIME" in names else REALTIME_ON_CPU
        rows = np.array([name == clock for name in names], bool)[self.values.metric]
        indices, of_row = np.unique(self.values.thread[rows], return_inverse=True)
        times = np.bincount(of_row, self.values.total[rows].astype(np.float64))
        most_ns = int(min(times.max(initial=0), 2**62))
        busy = set(indices[times >= max(BUSY_SHARE * most_ns, LEAST_BUSY_NS)].tolist())
        lives = [(thread.start_ns, thread.end_ns) for thread in self.threads if thread.index in busy]
        changes = sorted(change for start, end in lives for change in ((start, 1), (end, -1)))
        return max(itertools.accumulate(step for _, step in changes), default=0), most_ns


@dataclass(frozen=True)
class Unreadable:
    """A process's file of which nothing could be read."""

    path: Path
    warning: str
