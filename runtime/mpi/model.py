"""What one process recorded about MPI. shim/records.h explains the kinds."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime.records import constant

Column = NDArray[np.int64]

MPI_CALL = "mpi call"  # a kind of label
MPI_TIME = "MPI:TIME"


class Bin(enum.IntEnum):
    CALLS = constant("BIN_CALLS")
    FAILED_POLLS = constant("BIN_FAILED_POLLS")
    SENT = constant("BIN_SENT")
    RECEIVED = constant("BIN_RECEIVED")
    COLLECTIVE = constant("BIN_COLLECTIVE")
    ONE_SIDED = constant("BIN_ONE_SIDED")
    FILE_READ = constant("BIN_FILE_READ")
    FILE_WRITTEN = constant("BIN_FILE_WRITTEN")
    SENT_TO = constant("BIN_SENT_TO")


class Message(enum.IntEnum):
    SEND = constant("MESSAGE_SEND")
    POST = constant("MESSAGE_POST")
    RECEIVE = constant("MESSAGE_RECEIVE")
    PROBE = constant("MESSAGE_PROBE")
    COLLECTIVE = constant("MESSAGE_COLLECTIVE")
    ONE_SIDED = constant("MESSAGE_ONE_SIDED")
    COMPLETE = constant("MESSAGE_COMPLETE")
    CANCELLED = constant("MESSAGE_CANCELLED")
    POLLS = constant("MESSAGE_POLLS")


class Bins(NamedTuple):
    thread: Column  # a `Thread.index`
    context: Column  # a row of `Contexts`; -1 for SENT_TO
    kind: Column
    key: Column
    calls: Column
    total: Column


class Communicator(NamedTuple):
    """Or a window, or a file. Its groups are runs of ranks in the job: a first one, a step and a count."""

    identity: int
    size: int
    runs: list[tuple[int, int, int]]  # of its own group, and then of the remote one


class Messages(NamedTuple):
    """Each thread's are in order. What is not known, or is a wildcard, is -1."""

    thread: Column
    call_start_ns: Column
    kind: Column
    communicator: Column  # an index into `MpiWork.communicators`
    partner: Column
    tag: Column
    bytes: Column
    request: Column


@dataclass(frozen=True)
class MpiWork:
    bins: Bins
    communicators: list[Communicator]  # only with a trace
    messages: Callable[[], Messages] = field(repr=False)
