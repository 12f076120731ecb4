"""Reads several sorted tables side by side, a window of time at once, so that memory does not follow their length."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic

import numpy as np

from hpcscope.analysis.database.parquet import Table
from hpcscope.analysis.database.scope import FOREVER_NS

ROWS_AT_ONCE = 1 << 15


def empty(table: type[Table]) -> Table:
    return table._make(np.empty((len(table._fields), 0), np.int64))


def chained(*pieces: Table) -> Table:
    return pieces[0]._make(map(np.concatenate, zip(*pieces, strict=True)))


def cut(piece: Table, start: int | None, stop: int | None) -> Table:
    return piece._make(column[start:stop] for column in piece)


def portions(pieces: Iterable[Table]) -> Iterator[Table]:
    for piece in pieces:
        yield from (cut(piece, first, first + ROWS_AT_ONCE) for first in range(0, len(piece[0]), ROWS_AT_ONCE))


class Cursor(Generic[Table]):
    """Over pieces that are sorted by the column `key`."""

    def __init__(self, table: type[Table], pieces: Iterable[Table], key: str = "time_ns") -> None:
        self._pieces, self._key = portions(pieces), table._fields.index(key)
        self._ahead = self._behind = empty(table)

    def peek(self, row: int) -> int:
        """The key of a row ahead; FOREVER_NS if there are not so many."""
        while len(self._ahead[0]) <= row:
            if not self._read():
                return FOREVER_NS
        return int(self._ahead[self._key][row])

    def until(self, stop: int) -> Table:
        """Moves past the rows whose keys are less."""
        while (count := int(self._ahead[self._key].searchsorted(stop))) == len(self._ahead[0]) and self._read():
            pass
        passed, self._ahead = cut(self._ahead, 0, count), cut(self._ahead, count, None)
        return passed

    def with_neighbours(self, stop: int) -> Table:
        """`until`, with one more row on each side where there is one."""
        passed = chained(self._behind, self.until(stop))
        self._behind = cut(passed, -1, None)
        return chained(passed, cut(self._ahead, 0, 1))

    def _read(self) -> bool:
        if (piece := next(self._pieces, None)) is not None:
            self._ahead = chained(self._ahead, piece)
        return piece is not None


def window_ends(cursors: Sequence[Cursor[Any]]) -> Iterator[int]:
    """The caller moves every cursor up to each. The last is FOREVER_NS."""
    stop = 0
    while stop < FOREVER_NS:
        stop = max(stop + 1, min(cursor.peek(ROWS_AT_ONCE) for cursor in cursors))
        yield stop
