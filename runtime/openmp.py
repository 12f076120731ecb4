"""Reads the OpenMP events of a process's file. docs/openmp.md explains them."""

import enum
from pathlib import Path

import numpy as np

from hpcscope.runtime import records
from hpcscope.runtime.clock import Clock
from hpcscope.runtime.contents import Contents
from hpcscope.runtime.linking import DEVICE_SIDE, MISSING, Profile
from hpcscope.runtime.model import OpenmpEvents
from hpcscope.runtime.traces import amounts, take, unpack

OMP_TIME = "OMP:TIME"
OMP_IDLE = "OMP:IDLE"
IMPORTED_WAIT = (
    r"!\$omp (implicit barrier|i?barrier|taskwait)\b.*"  # how Score-P names the regions in which threads wait
)
IDLE_FRAME = "<omp idle>"
RUNTIME_FRAME = "<omp runtime>"
IMPORTED_WAIT = r"!\$omp (implicit barrier|i?barrier|taskwait)\b.*"  # Score-P's names for where threads wait


class Event(enum.IntEnum):
    FORK = records.constant("OPENMP_FORK")
    JOIN = records.constant("OPENMP_JOIN")
    BEGIN = records.constant("OPENMP_BEGIN")
    END = records.constant("OPENMP_END")
    BARRIER_ENTER = records.constant("OPENMP_BARRIER_ENTER")
    BARRIER_EXIT = records.constant("OPENMP_BARRIER_EXIT")
    WAIT_ENTER = records.constant("OPENMP_WAIT_ENTER")
    WAIT_EXIT = records.constant("OPENMP_WAIT_EXIT")
    TASK_BEGIN = records.constant("OPENMP_TASK_BEGIN")
    TASK_END = records.constant("OPENMP_TASK_END")


def read_events(path: Path, contents: Contents, profile: Profile, clock: Clock) -> OpenmpEvents:
    stored, thread = unpack(path, contents.openmp_events, records.OPENMP_EVENT)
    events = OpenmpEvents(
        thread=thread,
        time_ns=clock.at_each(stored["time_ns"]),
        kind=amounts(stored, "kind"),
        region=amounts(stored, "region"),
        barrier=amounts(stored, "barrier"),
        context=profile.context_index.rows(stored["context"]),
    )
    known_threads = [index for index, _ in contents.threads if index != DEVICE_SIDE]
    events = take(events, (events.context != MISSING) & (stored["kind"] < len(Event)) & np.isin(thread, known_threads))
    events = take(events, np.lexsort((events.time_ns, events.thread)))

    # Each program of a process numbers its regions afresh.
    program = np.searchsorted(sorted(clock.at(start) for start, _ in contents.programs), events.time_ns, "right")
    order = np.lexsort((events.time_ns, events.kind != Event.FORK, events.region, program))
    is_first = (np.diff(events.region[order], prepend=-1) != 0) | (np.diff(program[order], prepend=-1) != 0)
    events.region[order] = order[is_first][np.cumsum(is_first) - 1]
    return events
