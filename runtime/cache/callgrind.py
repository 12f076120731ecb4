"""Parses callgrind's output, as written with the options in plan.py."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hpcscope.runtime.arrays import run_starts

EVENTS = b"Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw AcCost1 SpLoss1 AcCost2 SpLoss2".split()
COLUMN = {name.decode(): column for column, name in enumerate(EVENTS)}
OWN = -1
TRIGGER = b"\ndesc: Trigger: "
END_OF_PART = b"\ntotals:"
LINES_AT_ONCE = 1 << 18
_NAME_LINE = "^(?:c?fn=|c?ob=|calls=|thread:|events:)"

# What has less than this share of each of these sums is minor.
LEAST_SHARE = 1e-4
TELLING = (("Ir",), ("D1mr", "D1mw"), ("DLmr", "DLmw"))
DETAILED_LINES = 100_000  # up to here, minor contexts keep each instruction too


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
    is_whole: bool = True  # its last part is that of an end or an exec, and not one of those in between


def _named(text: bytes) -> tuple[int, bytes]:
    """`(7) name` defines a number, and `(7)` uses it."""
    number, _, name = text.partition(b")")
    return int(number[1:]), name[1:]


class _Names:
    """Follows the lines that say whose costs come next."""

    def __init__(self) -> None:
        self.functions: dict[int, bytes] = {}
        self.binaries: dict[int, str] = {}
        self._thread = self._context = self._binary = self._called = 0

    def place_after(self, line: bytes) -> tuple[int, int, int, int]:
        key, _, value = line.partition(b"=")
        if key in (b"fn", b"cfn"):
            self._called, name = _named(value)
            self._context = self._called if key == b"fn" else self._context
            if name:
                self.functions[self._called] = name.partition(b"'")[0]
        elif key in (b"ob", b"cob"):
            number, name = _named(value)
            self._binary = number if key == b"ob" else self._binary
            if name:
                self.binaries[number] = os.fsdecode(name)
        elif line.startswith(b"thread:"):
            self._thread = int(line[len(b"thread:") :])
        elif line.startswith(b"events:") and line.split()[1:] != EVENTS[: len(line.split()) - 1]:
            raise ValueError("it has other events")
        return self._thread, self._context, self._binary, self._called if key == b"calls" else OWN


class _Costs:
    """Lines of an address and its counts, of which trailing zeros are left out."""

    def __init__(self, lines: pa.Array) -> None:
        numbers, widths = [np.empty(0, np.uint64)], [np.empty(0, np.int32)]
        for start in range(0, len(lines), LINES_AT_ONCE):
            words = pc.split_pattern(lines.slice(start, LINES_AT_ONCE), b" ")
            numbers.append(words.flatten().cast(pa.string()).cast(pa.uint64()).to_numpy())
            widths.append(pc.list_value_length(words).to_numpy())
        self._numbers, self._widths = np.concatenate(numbers), np.concatenate(widths)
        self._starts = np.cumsum(self._widths) - self._widths
        self.address = self._numbers[self._starts]

    def summed(self, column: int, group: NDArray[np.intp], groups: int) -> NDArray[np.float64]:
        present = np.flatnonzero(self._widths > column + 1)
        amounts = self._numbers[self._starts[present] + column + 1].astype(np.float64)
        return np.bincount(group[present], amounts, groups).astype(np.float64)


def _minor_contexts(context: NDArray[np.int64], is_own: NDArray[np.bool_], costs: _Costs) -> NDArray[np.bool_]:
    """For each line. MPI_Init alone can take millions, of which hardly any matter."""
    of_line = np.unique(context, return_inverse=True)[1] * is_own + is_own
    groups = int(of_line.max(initial=0)) + 1
    amounts = np.array([sum(costs.summed(COLUMN[one], of_line, groups) for one in kind) for kind in TELLING])[:, 1:]
    share = (amounts / np.maximum(amounts.sum(axis=1, keepdims=True), 1)).max(axis=0)
    order = np.argsort(-share, kind="stable")
    late = order[np.cumsum(np.bincount(of_line, minlength=groups)[1:][order]) > DETAILED_LINES]
    is_minor = np.zeros(groups, bool)
    is_minor[late + 1] = share[late] < LEAST_SHARE
    return is_minor[of_line]


def _rows(text: memoryview, names: _Names) -> Rows:
    offsets = pa.py_buffer(np.array([0, len(text)], np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(text)])
    lines = pc.split_pattern(whole, b"\n").flatten()
    is_cost, is_name = pc.starts_with(lines, "0x"), pc.match_substring_regex(lines, _NAME_LINE)
    places = [(0, 0, 0, OWN), *map(names.place_after, lines.filter(is_name).to_pylist())]
    costs = _Costs(lines.filter(is_cost))

    # A call's cost is on the one line after it.
    place = np.cumsum(is_name.to_numpy(zero_copy_only=False))[is_cost.to_numpy(zero_copy_only=False)]
    thread, context, binary, callee = (column[place] for column in np.array(places, np.int64).T)
    callee[~run_starts(place)] = OWN
    is_minor = _minor_contexts(context, callee == OWN, costs)
    # The costs of a minor context stay with its function, but go to one instruction between each two calls.
    is_first = run_starts(thread, context, binary, callee, costs.address * ~is_minor)
    group, count = np.cumsum(is_first) - 1, int(is_first.sum())
    counts = np.array([costs.summed(column, group, count) for column in range(len(EVENTS))]).T
    return Rows._make([*(column[is_first] for column in (thread, context, binary, callee, costs.address)), counts])


def read_counts(path: Path) -> Counts:
    """Only whole parts are read: Valgrind may be writing one. Raises OSError, ValueError or OverflowError."""
    text, names = path.read_bytes(), _Names()
    end = max(0, text.rfind(END_OF_PART))
    rows = _summed(_rows(memoryview(text)[:end], names))
    trigger = text.rfind(TRIGGER, 0, end)
    is_whole = trigger >= 0 and not text.startswith(b"--dump-every-bb", trigger + len(TRIGGER))
    return Counts(rows, names.functions, names.binaries, is_cut_short=b"\nfn=" in text[end:], is_whole=is_whole)


def _summed(rows: Rows) -> Rows:
    """One row for each place, sorted. A line's miss may be in one part, and its eviction in the next."""
    if not len(rows.thread):
        return rows
    order = np.lexsort(rows[-2::-1])
    keys = [column[order] for column in rows[:-1]]
    starts = np.flatnonzero(run_starts(*keys))
    return Rows._make([*(column[starts] for column in keys), np.add.reduceat(rows.counts[order], starts)])
