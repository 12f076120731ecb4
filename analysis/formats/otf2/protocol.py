"""What pyprof says to its decoder and its encoder, and they to it."""

import enum
from pathlib import Path
from typing import Any, NamedTuple

BATCH_EVENTS = 1 << 16
RECORD_FIELDS = 6


class Record(enum.IntEnum):
    """The events other than enter, leave and metric that are kept, under OTF2's names, with its fields."""

    BufferFlush = enum.auto()  # end time
    MeasurementOnOff = enum.auto()  # mode
    ProgramBegin = enum.auto()  # this and the next may be a location's first and last events
    RmaWinDestroy = enum.auto()
    ProgramEnd = enum.auto()  # exit status
    CallingContextSample = enum.auto()
    Unknown = enum.auto()
    ParameterUnsignedInt = enum.auto()  # parameter, value
    MpiSend = enum.auto()  # partner, communicator, tag, bytes
    MpiRecv = enum.auto()
    MpiIsend = enum.auto()  # the same, and request
    MpiIrecv = enum.auto()
    MpiIrecvRequest = enum.auto()  # request
    MpiIsendComplete = enum.auto()
    MpiRequestCancelled = enum.auto()
    MpiProbe = enum.auto()  # partner, communicator, tag, message
    MpiMrecv = enum.auto()  # message, bytes
    MpiImrecvRequest = enum.auto()  # message, request
    MpiImrecv = enum.auto()  # request, bytes
    MpiCollectiveEnd = enum.auto()  # operation, communicator, root, sent, received
    NonBlockingCollectiveRequest = enum.auto()  # request
    NonBlockingCollectiveComplete = enum.auto()  # operation, communicator, root, sent, received, request
    RmaCollectiveEnd = enum.auto()  # operation, level, window, root, sent, received
    RmaPut = enum.auto()  # window, partner, bytes, id
    RmaGet = enum.auto()
    RmaAtomic = enum.auto()  # window, partner, type, sent, received, id
    RmaOpCompleteBlocking = enum.auto()  # window, id
    RmaOpCompleteNonBlocking = enum.auto()
    ThreadFork = enum.auto()
    ThreadJoin = enum.auto()
    ThreadTeamBegin = enum.auto()  # team
    ThreadTeamEnd = enum.auto()
    Attribute = enum.auto()  # not OTF2's: an attribute of an enter or a leave, and its value


class Task(NamedTuple):
    location: int
    expected_events: int
    most_events: int


class Job(NamedTuple):
    """On the decoder's stdin. It answers with a byte for each batch, and a file for each location."""

    anchor: Path
    folder: Path
    tasks: list[Task] | None  # None asks for the definitions
    annotated_regions: frozenset[int] = frozenset()  # whose attributes are wanted
    process_attribute: int | None = None


class Batch(NamedTuple):
    """Rows of 64-bit numbers. A position is the number of this batch's steps that came before, times two."""

    steps: bytes  # time; twice the region, plus one for a leave
    records: bytes  # kind, position, time, and RECORD_FIELDS more
    counters: dict[tuple[int, int], bytes]  # by metric and its number of values: position, and the values


class Program(NamedTuple):
    words: list[int]  # strings
    pid: int


class Outcome(NamedTuple):
    """Closes a location's file, unless the decoder crashed."""

    events: int
    failed: bool


DEFINITIONS_FILE = "definitions"
BATCH_DONE = b"."
LOCATION_DONE = b"\n"


ARCHIVE_NAME = "traces"
ATTRIBUTE_PREFIX = "AttributeList_Add"


class Arrays(NamedTuple):
    """A column whose every row is an array."""

    contents: bytes
    stride: int


class Writing(NamedTuple):
    """On the encoder's stdin: some events of one location."""

    location: int
    kinds: list[tuple[str, list[bytes | Arrays]]]  # OTF2's name; 64-bit columns of times and of the record's fields
    turns: bytes  # for each event in order, its place in `kinds`
    is_last: bool = False


class Closing(NamedTuple):
    """The encoder's last order."""

    definitions: list[tuple[Any, ...]]  # OTF2's name, and the fields; a string or an array is bytes
    creator: str
    properties: dict[str, bool]
