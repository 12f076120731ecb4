"""The records of the four files. Pointers are positions in the same file, and 0 stands for none."""

import enum
import struct
from typing import NamedTuple

import numpy as np

FORMAT = "hpctoolkit"
MAGIC = b"HPCTOOLKIT"
VERSION = 4
START = struct.Struct("<10s4sBB")  # the magic, the tag, the major and the minor version
SECTION = struct.Struct("<QQ")  # length, position

SOURCES = "src"
COLUMNS_FILE = "metrics/default.yaml"
UNIT_SUFFIXES = {"nanoseconds": " (sec)", "bytes": " (B)", "count": ""}

# Our frames for what HPCToolkit has in place of one.
APPLICATION_THREAD = "<application thread>"
NO_ACTIVITY = "<no activity>"

WHOLE_RUN = 0  # the id of the context above all others; in a trace, it stands for idleness


class FileKind(NamedTuple):
    name: str
    tag: bytes
    sections: tuple[str, ...]
    footer: bytes

    @property
    def header_bytes(self) -> int:
        return START.size + SECTION.size * len(self.sections)


META = FileKind(
    "meta.db",
    b"meta",
    ("general", "id names", "metrics", "contexts", "strings", "modules", "files", "functions"),
    b"_meta.db",
)
PROFILES = FileKind("profile.db", b"prof", ("profiles", "id tuples"), b"_prof.db")
BY_CONTEXT = FileKind("cct.db", b"ctxt", ("contexts",), b"__ctx.db")
TRACES = FileKind("trace.db", b"trce", ("traces",), b"trace.db")


class IdKind(enum.IntEnum):
    SUMMARY = 0
    NODE = 1
    RANK = 2
    THREAD = 3
    GPUDEVICE = 4
    GPUCONTEXT = 5
    GPUSTREAM = 6
    CORE = 7


class Entry(enum.IntEnum):
    UNKNOWN_ENTRY = 0
    MAIN_THREAD = 1
    APPLICATION_THREAD = 2


class Link(enum.IntEnum):
    NESTED = 0
    CALLED = 1
    INLINED = 2


class NodeKind(enum.IntEnum):
    FUNCTION = 0
    LOOP = 1
    LINE = 2
    INSTRUCTION = 3


class Summing(enum.IntEnum):
    """How a scope's value at a context takes in those below it."""

    UNSPECIFIED = 0
    NOTHING = 1
    SUBTREE = 2
    FLAGGED = 3


SCOPES = {
    "point": Summing.NOTHING,
    "function": Summing.FLAGGED,
    "lex_aware": Summing.UNSPECIFIED,
    "execution": Summing.SUBTREE,
}

# The parts of a node's tail, in their order.
HAS_FUNCTION, HAS_LINE, HAS_ADDRESS = 1, 2, 4
IS_COPIED = 1  # a file's flag
IS_SUMMARY = 1  # a profile's
IS_PHYSICAL = 1  # that of a part of an id

# meta.db
POINTER = struct.Struct("<Q")
PAIR = struct.Struct("<QQ")
ID_NAMES = struct.Struct("<QB7x")
METRICS = struct.Struct("<QIBBBxQHB5x")  # array, count, three record sizes; the scopes' array, count and record size
SCOPE = struct.Struct("<QBB6x")  # name, summing, bit
METRIC = struct.Struct("<QQQHH4x")  # name, variants, statistics, and the counts of both
VARIANT = struct.Struct("<QH6x")  # scope, value id
STATISTIC = struct.Struct("<QQBxH4x")  # scope, formula, reduction, id
NAMES = struct.Struct("<QIH2x")  # array, count, record size
PATH = struct.Struct("<I4xQ")  # flags, path: a module or a file
FUNCTION = struct.Struct("<QQQQI4x")  # name, module, address, file, line
ROOTS = struct.Struct("<QHB5x")  # array, count, record size
ROOT = struct.Struct("<QQIH2xQ")  # the children's bytes and position, id, entry, name
NODE = struct.Struct("<QQIBBBBH6x")  # the children's bytes and position, id, parts, link, kind, tail words, mask
LINE = struct.Struct("<QI4x")  # file, line

# The other files
LIST = struct.Struct("<QIB3x")  # array, count, record size
PROFILE = struct.Struct("<QQI4xQQI4x")  # the count and position of values and of the index, id tuple, flags
ID_TUPLE = struct.Struct("<H6x")
ID_PART = struct.Struct("<BxHIQ")  # kind, flags, logical id, physical id
TRACE = struct.Struct("<I4xQQ")  # profile, first sample, end of the samples

PROFILE_VALUE = np.dtype([("id", "<u2"), ("value", "<f8")])
PROFILE_INDEX = np.dtype([("context", "<u4"), ("first", "<u8")])
BLOCK = np.dtype([("values", "<u8"), ("values_at", "<u8"), ("ids", "<u8"), ("index_at", "<u8")])
BLOCK_VALUE = np.dtype([("profile", "<u4"), ("value", "<f8")])
BLOCK_INDEX = np.dtype([("id", "<u2"), ("first", "<u8")])
SAMPLE = np.dtype([("time_ns", "<u8"), ("context", "<u4")])
