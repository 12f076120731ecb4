"""What is known about the code of one binary. All addresses are link-time addresses."""

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime.arrays import is_among, sorted_unique

UNKNOWN = -1  # as a scope or a file; an unknown line is 0
SCALABLE = -1  # as a vector width: the processor chooses it
UNDETERMINED = -2  # as a vector width: that of a loop on a GPU
UNEXAMINED = -3  # as a vector width: that of a loop that another tool found

Addresses = NDArray[np.uint64]
Column = NDArray[np.int32]


class ScopeKind(enum.IntEnum):
    FUNCTION = 0
    INLINED = 1
    LOOP = 2


def describe_vectors(bits: int) -> str:
    words = {0: "scalar", SCALABLE: "scalable vectors", UNDETERMINED: "on a GPU", UNEXAMINED: "vectors unknown"}
    return words.get(bits, f"{bits}-bit vectors")


def _empty_column() -> Column:
    return np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Scopes:
    """Functions, the calls inlined into them and the loops of both, one a row. Parents come before their children.

    A loop's `file` and `line` are those of its loop statement. An inlined call keeps the place of its call, whatever
    loops lie between it and its caller.
    """

    parent: Column = field(default_factory=_empty_column)  # a row; -1 for a function
    kind: Column = field(default_factory=_empty_column)  # a ScopeKind
    name: Column = field(default_factory=_empty_column)  # an index into `Structure.names`
    file: Column = field(default_factory=_empty_column)  # where it is defined: an index into `Structure.files`
    line: Column = field(default_factory=_empty_column)
    call_file: Column = field(default_factory=_empty_column)  # where an inlined scope was called from
    call_line: Column = field(default_factory=_empty_column)
    vector_bits: Column = field(default_factory=_empty_column)  # of a loop's widest vectors; see `describe_vectors`

    def __len__(self) -> int:
        return len(self.parent)


def pick(column: Column, rows: NDArray[np.integer], unknown: int = UNKNOWN) -> Column:
    """`column[rows]`, where the row -1 gives `unknown`."""
    picked: Column = np.append(column, np.int32(unknown))[rows]
    return picked


class Located(NamedTuple):
    """For each of some addresses, its innermost scope and its source line."""

    scope: Column
    file: Column
    line: Column

    def pick(self, rows: NDArray[np.integer]) -> "Located":
        return Located(pick(self.scope, rows), pick(self.file, rows), pick(self.line, rows, 0))


class Call(NamedTuple):
    """A call instruction. The scope at its site is the caller."""

    site: int
    callee: str | None  # None for a call through a register
    target: int | None  # the callee's entry, if it is in this binary


@dataclass(frozen=True, eq=False)
class Structure:
    names: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    scopes: Scopes = field(default_factory=Scopes)
    # A step function: row i of `spans` holds from `starts[i]` up to the next start.
    starts: Addresses = field(default_factory=lambda: np.empty(0, np.uint64))
    spans: Located = field(default_factory=lambda: Located(_empty_column(), _empty_column(), _empty_column()))
    analysed: Addresses | None = None  # the only addresses that it can locate, sorted; None for a whole binary
    has_lines: bool = False  # whether the binary has line information at all
    has_loops: bool = False  # whether loops were looked for
    problem: str | None = None  # why the binary could not be used; then everything is unknown
    warning: str | None = None  # why some of what should be known is not
    kernels: list[int] = field(default_factory=list)  # in a GPU binary, the entries of what the host can launch
    calls: list[Call] = field(default_factory=list)  # in a GPU binary with loops, the static call graph

    def locate(self, addresses: Addresses) -> Located:
        rows = np.searchsorted(self.starts, np.asarray(addresses, np.uint64), side="right") - 1
        return self.spans.pick(rows)

    def widened(self, addresses: Addresses | None) -> Addresses | None:
        """These addresses and the analysed ones, so that a new result can replace this one."""
        return None if addresses is None or self.analysed is None else sorted_unique(addresses, self.analysed)

    def covers(self, addresses: Addresses | None) -> bool:
        """Whether all these addresses were analysed. None stands for the whole binary."""
        if self.analysed is None:
            return True
        return addresses is not None and bool(is_among(addresses, self.analysed).all())
