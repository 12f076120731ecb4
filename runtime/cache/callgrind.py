"""Parses callgrind's output, as written with the options in plan.py."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime.arrays import run_starts

EVENTS = b"Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw AcCost1 SpLoss1 AcCost2 SpLoss2".split()
COLUMN = {name.decode(): column for column, name in enumerate(EVENTS)}
OWN = -1
END_OF_PART = b"\ntotals:"


class Rows(NamedTuple):
    """The cost of one instruction in one context: its own, or all of what it called."""

    thread: NDArray[np.int64]
    context: NDArray[np.int64]  # a function and the functions above it, but not where they called
    binary: NDArray[np.int64]
    callee: NDArray[np.int64]  # a context, or OWN
    address: NDArray[np.uint64]  # link-time
    counts: NDArray[np.float64]  # a column for each of EVENTS


@dataclass
class Counts:
    rows: Rows
    functions: dict[int, bytes] = field(default_factory=dict)  # each context's own symbol
    binaries: dict[int, str] = field(default_factory=dict)
    is_cut_short: bool = False


def _named(text: bytes) -> tuple[int, bytes]:
    """`(7) name` defines a number, and `(7)` uses it."""
    number, _, name = text.partition(b")")
    return int(number[1:]), name[1:]


def _table(lines: list[bytes]) -> NDArray[np.float64]:
    """Trailing zeros are left out of the file."""
    widths = np.array([line.count(b" ") + 1 for line in lines], np.int64)
    numbers = np.array(b" ".join(lines).split(), np.uint64)
    if widths.max(initial=0) > len(EVENTS) or widths.sum() != len(numbers):
        raise ValueError("a line has other events")
    table = np.zeros((len(lines), len(EVENTS)))
    table[np.arange(len(EVENTS)) < widths[:, None]] = numbers
    return table


def read_counts(path: Path) -> Counts:
    """Only whole parts are read: Valgrind may be writing one. Raises OSError, ValueError or OverflowError."""
    text = path.read_bytes()
    end = max(0, text.rfind(END_OF_PART))
    functions, binaries = {}, {}
    places, addresses, costs = [], [], []
    thread = context = binary = called = 0
    callee = OWN
    for line in text[:end].split(b"\n"):
        if line.startswith(b"0x"):
            address, _, cost = line.partition(b" ")
            places.append((thread, context, binary, callee))
            addresses.append(int(address, 16))
            costs.append(cost.strip() or b"0")
            callee = OWN
            continue
        key, _, value = line.partition(b"=")
        if key in (b"fn", b"cfn"):
            called, name = _named(value)
            context = called if key == b"fn" else context
            if name:
                functions[called] = name.partition(b"'")[0]
        elif key in (b"ob", b"cob"):
            number, name = _named(value)
            binary = number if key == b"ob" else binary
            if name:
                binaries[number] = os.fsdecode(name)
        elif key == b"calls":
            callee = called
        elif line.startswith(b"thread:"):
            thread = int(line[len(b"thread:") :])
        elif line.startswith(b"events:") and line.split()[1:] != EVENTS[: len(line.split()) - 1]:
            raise ValueError("it has other events")
    threads, contexts, in_binaries, callees = np.array(places, np.int64).reshape(-1, 4).T
    rows = Rows(threads, contexts, in_binaries, callees, np.array(addresses, np.uint64), _table(costs))
    return Counts(_summed(rows), functions, binaries, is_cut_short=b"\nfn=" in text[end:])


def _summed(rows: Rows) -> Rows:
    """One row for each place, sorted. A line's miss may be in one part, and its eviction in the next."""
    if not len(rows.thread):
        return rows
    order = np.lexsort(rows[-2::-1])
    keys = [column[order] for column in rows[:-1]]
    starts = np.flatnonzero(run_starts(*keys))
    return Rows._make([*(column[starts] for column in keys), np.add.reduceat(rows.counts[order], starts)])
