"""What Score-P makes of a region: its class, whether a filter reaches it, and what a visit adds to a trace."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hpcscope.analysis.diagnosis.score.ledger import GPU, IO, MEMORY, MPI, OMP, SCOREP, USR, Region
from hpcscope.runtime.filters import Filter

TIMESTAMP_BYTES = 9
LONGEST_REFERENCE = 5
BUFFER_BYTES = 2 << 20  # for each thread, and the least for a process
MOST_MEMORY = 4 << 30

_CLASSES = {"mpi": MPI, "openmp": OMP, "io": IO, "memory": MEMORY, "measurement": SCOREP, "libwrap": "LIB"}
_CLASSES |= dict.fromkeys(("cuda", "hip", "opencl", "openacc"), GPU)
_CLASSES |= {paradigm: paradigm.upper() for paradigm in ("shmem", "pthread", "kokkos")}
_FILTERED_PARADIGMS = ("cuda", "hip", "kokkos", "libwrap")
_PARADIGM_BY_NAME = re.compile(
    r"(?P<mpi>MPI_)|(?P<shmem>shmem_)|(?P<openmp>!\$omp |omp_)|(?P<pthread>pthread_)"
    r"|(?P<cuda>cu(da)?[A-Z])|(?P<hip>hip[A-Z])|(?P<opencl>cl[A-Z])"
)


class Event(NamedTuple):
    """The most that a record of OTF2 takes, as otf2-estimator has it."""

    bytes: int  # without its references
    references: tuple[str, ...] = ()  # kinds of definition; the more there are of one, the longer a reference to it
    has_timestamp: bool = True


def _io(*sizes: int) -> tuple[Event, ...]:
    return tuple(Event(size, ("IoHandle",)) for size in sizes)


def _remote(*sizes: int, has_timestamp: bool = True) -> tuple[Event, ...]:
    return tuple(Event(size, ("RmaWin",), has_timestamp) for size in sizes)


ENTER = LEAVE = Event(1, ("Region",))
SAMPLED_ENTER, SAMPLED_LEAVE = Event(7, ("CallingContext",)), Event(2, ("CallingContext",))
SAMPLE = Event(7, ("CallingContext", "InterruptGenerator"))
PROGRAM = Event(7, ("String",)), Event(11)
NUMBER_PARAMETER, TEXT_PARAMETER = Event(11, ("Parameter",)), Event(2, ("Parameter", "String"))
_MESSAGE, _LOCK = Event(21, ("Comm",)), Event(13)
_TEAM, _TASK, _THREAD = Event(2, ("Comm",)), Event(12, ("Comm",)), Event(11, ("Comm",))

# What a visit records beside its enter and leave. Every pattern that matches the whole name adds its events.
_FURTHER_EVENTS = {
    re.compile(pattern, re.DOTALL): events
    for pattern, events in {
        r"MPI_(Send|[BRS]send|Sendrecv(_replace)?)": (_MESSAGE,),
        r"MPI_(Recv|Sendrecv(_replace)?)": (_MESSAGE,),
        r"MPI_(I[brs]?send|Irecv|(Send|[BRS]send)_init)": (Event(30, ("Comm",)), Event(10)),
        r"MPI_(Barrier|Bcast|(Allg|G)atherv?|Scatterv?|Alltoall[vw]?"
        r"|Allreduce|Reduce(_scatter(_block)?)?|(Exs|S)can)": (
            Event(2, has_timestamp=False),
            Event(26, ("Comm",)),
        ),
        r"!\$omp parallel.*": (Event(8), Event(3), _TEAM, _TEAM),
        r"!\$omp task.*": (_TASK,),
        r"!\$omp task .*": (_TASK._replace(has_timestamp=False), _TASK),
        r"omp_(un)?set_(nest_)?lock": (_LOCK,),
        r"pthread_(mutex_unlock|cond_(timed)?wait)": (_LOCK, _LOCK),
        r"pthread_create": (_THREAD,) * 3,
        r"pthread_join": (_THREAD,),
        r"shmem_([a-z]+_)?(p|g|i?(put|get)(\d+|mem)?)": _remote(25, 11),
        r"shmem_([a-z]+_)?(c?swap|f?add|f?inc)": _remote(35, has_timestamp=False),
        r"shmem_(barrier(_all)?|(broadcast|f?collect)\d+|\w+_to_all)": (Event(2), *_remote(31)),
        r"shmem_barrier_all": _remote(11),
        r"shmem_([a-z]+_)?wait(_until)?": _remote(2, has_timestamp=False),
        r"shmem_(set|test)_lock": _remote(17, has_timestamp=False),
        r"shmem_clear_lock": _remote(16, has_timestamp=False),
        r"MPI_File_open|(creat|f?open)(64)?|openat|f(d|re)open": _io(13, 2),
        r"MPI_File_(close|delete)|unlink(at)?": (Event(3, ("IoFile",)),),
        r"MPI_File_seek(_shared)?|(lseek|fseeko)(64)?|fseek|fsetpos|rewind": _io(21),
        r"MPI_File_(read|write)(_at)?(_all|_ordered|_shared)?|p?(read|write)(v|64)?|f(read|write|flush|(data)?sync)"
        r"|syncfs|lio_listio|v?f?(printf|scanf)|f?get[cs]|fput[cs]|puts|(get|put)char": _io(26, 20),
        r"MPI_File_(i(read|write)\w*|\w+_begin)|aio_(read|write)|dup[23]?|fcntl": _io(11),
        r"MPI_File_\w+_end|sync|aio_(error|return|cancel)": _io(11),
        r"lockf|f(try)?lockfile": _io(3, 3),
        r"funlockfile": _io(3),
        r"TRACE BUFFER FLUSH": (Event(10),),
        r"MEASUREMENT OFF": (Event(3),) * 2,
    }.items()
}


def paradigm_of(name: str, told: str = "") -> str:
    """Old profiles tell none, and then the name has to."""
    if told not in ("", "unknown"):
        return told.partition(":")[0]
    match = _PARADIGM_BY_NAME.match(name)
    return match.lastgroup or "" if match else ""


def class_of(paradigm: str) -> str:
    return _CLASSES.get(paradigm, USR)


def can_be_filtered(paradigm: str) -> bool:
    return paradigm in _FILTERED_PARADIGMS or (class_of(paradigm) == USR and paradigm != "sampling")


def judge(regions: Sequence[Region], rules: Filter, wanted: Sequence[int]) -> list[bool]:
    return [rules.excludes(regions[one].name, regions[one].mangled_name, regions[one].file or "") for one in wanted]


def total_memory(max_bytes: float, most_threads: int) -> int:
    """What SCOREP_TOTAL_MEMORY has to be for no trace to be flushed during the run."""
    return max(round(max_bytes), BUFFER_BYTES) + BUFFER_BYTES * most_threads


class EventSizes:
    def __init__(self, definitions: Mapping[str, int], *, is_sampled: bool = False) -> None:
        """`definitions` says how many there are of each kind, where that is known."""
        self._references = {kind: 1 + (max(count - 1, 0).bit_length() + 7) // 8 for kind, count in definitions.items()}
        self._is_sampled = is_sampled

    def of(self, *events: Event) -> int:
        size = sum(event.bytes + TIMESTAMP_BYTES * event.has_timestamp for event in events)
        return size + sum(self._references.get(kind, LONGEST_REFERENCE) for one in events for kind in one.references)

    def of_visit(self, name: str, paradigm: str) -> int:
        if paradigm == "sampling":
            return 0
        further = [event for pattern, events in _FURTHER_EVENTS.items() if pattern.fullmatch(name) for event in events]
        if self._is_sampled:
            return self.of(SAMPLED_ENTER, SAMPLED_LEAVE, *further)
        is_artificial = paradigm == "measurement" or name == "MEASUREMENT OFF"
        return self.of(*further) if is_artificial else self.of(ENTER, LEAVE, *further)
