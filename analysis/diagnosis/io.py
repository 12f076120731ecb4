"""What the selected threads read and wrote: by file, by call site and by size. Times are nanoseconds."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.schema import IoSums
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import Ids, follow, group_rows, sum_by
from hpcscope.analysis.diagnosis.findings.code import Code
from hpcscope.runtime.io import READS, WRITES, Kind
from hpcscope.runtime.traces import take


class Sums(NamedTuple):
    calls: int  # with those that move no bytes
    time: int
    reads: int
    read: int  # bytes
    read_time: int
    writes: int
    written: int
    write_time: int  # with flushes

    @property
    def bandwidth(self) -> float | None:
        """Bytes in a second of one thread's calls."""
        return _rate(self.read + self.written, self.time)

    @property
    def read_bandwidth(self) -> float | None:
        return _rate(self.read, self.read_time)

    @property
    def write_bandwidth(self) -> float | None:
        return _rate(self.written, self.write_time)


def _rate(moved: int, time: int) -> float | None:
    return moved * 1e9 / time if moved and time else None


class FileSums(NamedTuple):
    path: str
    processes: int
    sums: Sums


class SiteSums(NamedTuple):
    name: str  # of the call
    site: int  # the context of the program's own line that led to it, or NONE
    files: int
    path: str  # the one that took the most time
    sums: Sums


class SizeBin(NamedTuple):
    kind: Kind
    least: int
    most: int
    calls: int
    bytes: int
    time: int


class IoWork:
    def __init__(self, selection: Selection) -> None:
        self._database = selection.database
        self._rows = selection.rows_of(IoSums)

    @cached_property
    def total(self) -> Sums:
        return self._sums(np.zeros(len(self._rows.kind), np.int64), 1)[0]

    def _sums(self, group: Ids, groups: int) -> list[Sums]:
        rows = self._rows
        reads, writes = np.isin(rows.kind, READS), np.isin(rows.kind, WRITES)
        columns = (
            *(rows.calls, rows.total_ns),
            *(rows.calls * reads, rows.bytes * reads, rows.total_ns * reads),
            *(rows.calls * writes, rows.bytes * writes, rows.total_ns * (writes | (rows.kind == Kind.FLUSH))),
        )
        sums = (map(round, sum_by(group, column, groups).tolist()) for column in columns)
        return list(map(Sums._make, zip(*sums, strict=True)))

    def files(self) -> list[FileSums]:
        """The most time first, as for `sites`."""
        rows, database = self._rows, self._database
        group, first = group_rows(rows.path)
        process = np.array([profile.process for profile in database.profiles], np.int64)[rows.profile]
        users = np.bincount(group[group_rows(group, process).first_row], minlength=len(first))
        paths = (database.io_paths[path].path for path in rows.path[first].tolist())
        found = map(FileSums, paths, users.tolist(), self._sums(group, len(first)))
        return sorted(found, key=lambda one: -one.sums.time)

    def sites(self) -> list[SiteSums]:
        rows, database, contexts = self._rows, self._database, self._database.contexts
        site, call = Code(database).source_site[rows.context], contexts.function[rows.context]
        places = (follow(column, site) for column in (contexts.function, contexts.file, contexts.line))
        group, first = group_rows(call, *places)
        pair, first_of_pair = group_rows(group, rows.path)
        by_time = first_of_pair[np.lexsort((sum_by(pair, rows.total_ns, len(first_of_pair)), group[first_of_pair]))]
        files = np.bincount(group[first_of_pair], minlength=len(first))
        found = map(
            SiteSums,
            (database.functions[function].name for function in call[first].tolist()),
            site[first].tolist(),
            files.tolist(),
            (database.io_paths[path].path for path in rows.path[by_time[np.cumsum(files) - 1]].tolist()),
            self._sums(group, len(first)),
        )
        return sorted(found, key=lambda one: -one.sums.time)

    def sizes(self) -> list[SizeBin]:
        """By kind, and then by size. A bin holds the sizes that take the same number of bits."""
        rows = take(self._rows, np.isin(self._rows.kind, (*READS, *WRITES)))
        group, first = group_rows(rows.kind, rows.size_bits)
        sums = (sum_by(group, column, len(first)) for column in (rows.calls, rows.bytes, rows.total_ns))
        columns = (column.tolist() for column in (rows.kind[first], rows.size_bits[first], *sums))
        return [
            SizeBin(Kind(kind), (1 << bits) >> 1, (1 << bits) - 1, *map(round, amounts))
            for kind, bits, *amounts in zip(*columns, strict=True)
        ]
