"""What the selected threads did in MPI: calls, sizes and partners. Times are nanoseconds."""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import spread, trees
from hpcscope.analysis.database.schema import Bins, ContextKind
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.spread import Spread
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, follow, group_rows, sum_by
from hpcscope.analysis.diagnosis.libraries import in_python_libraries
from hpcscope.runtime.model import REGION
from hpcscope.runtime.mpi.model import MPI_CALL, Bin
from hpcscope.runtime.traces import take

TIMED = (Bin.CALLS, Bin.FAILED_POLLS)
SIZED = (Bin.SENT, Bin.RECEIVED, Bin.COLLECTIVE, Bin.ONE_SIDED, Bin.FILE_READ, Bin.FILE_WRITTEN)

# The Fortran, C++ and Python bindings only pass a call on, so the call site is that of their caller.
_BINDING = re.compile(r"/libmpi(ch)?(_?(fort|cxx)|_mpifh|_usempi\w*)?\.so[^/]*$|/mpi4py/")


class CallSums(NamedTuple):
    name: str
    site: int  # the context of the line that called; NONE if it is unknown, or if the sums are over all sites
    calls: int  # with the failed polls
    failed_polls: int
    time: float
    bytes: list[int]  # for each of SIZED
    spread: Spread | None  # of the time, given several ranks


class SizeBin(NamedTuple):
    kind: Bin
    least: int
    most: int
    messages: int
    bytes: int


class Traffic(NamedTuple):
    """Point to point, for each pair of ranks that had any; sorted by sender and receiver."""

    sender: Ids
    receiver: Ids
    messages: Amounts
    bytes: Amounts


class MpiWork:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._database = selection.database
        bins = selection.rows_of(Bins)
        self._bins = take(bins, bins.kind != Bin.SENT_TO)
        self._sent_to = take(bins, bins.kind == Bin.SENT_TO)

    def functions(self) -> list[CallSums]:
        """The most time first, as for `sites`."""
        return self._sum_calls(np.full(len(self._database.contexts.parent), NONE))

    def sites(self) -> list[CallSums]:
        database, contexts = self._database, self._database.contexts
        bindings = [index for index, row in enumerate(database.modules) if _BINDING.search(row.path)]
        is_code = [row.kind not in (MPI_CALL, REGION) and row.module not in bindings for row in database.functions]
        is_caller = np.array(is_code, bool) & ~in_python_libraries(database)
        is_site = is_caller[contexts.function] & (contexts.kind == ContextKind.LINE)
        return self._sum_calls(trees.nearest(contexts.parent, is_site))

    def _sum_calls(self, site_of: Ids) -> list[CallSums]:
        bins, contexts = self._bins, self._database.contexts
        used, use = np.unique(bins.context, return_inverse=True)
        places = (follow(column, site_of[used]) for column in (contexts.function, contexts.file, contexts.line))
        group, first = group_rows(contexts.function[used], *places)
        row, rows = group[use], len(first)
        counts, totals = (
            sum_by(row * len(Bin) + bins.kind, column, rows * len(Bin)).reshape(rows, len(Bin)).tolist()
            for column in (bins.calls, bins.total)
        )
        spreads: list[Spread] | list[None] = [None] * rows
        if self._selection.has_several_ranks:
            timed = np.isin(bins.kind, TIMED)
            spreads = spread.of_amounts(self._selection, rows, row[timed], bins.profile[timed], bins.total[timed])
        found = [
            CallSums(
                self._database.functions[contexts.function[context]].name,
                int(site_of[context]),
                int(sum(count[kind] for kind in TIMED)),
                int(count[Bin.FAILED_POLLS]),
                sum(total[kind] for kind in TIMED),
                [int(total[kind]) for kind in SIZED],
                across,
            )
            for context, count, total, across in zip(used[first].tolist(), counts, totals, spreads, strict=True)
        ]
        return sorted(found, key=lambda sums: -sums.time)

    def sizes(self) -> list[SizeBin]:
        """By kind, and then by size. A bin holds the sizes that take the same number of bits."""
        bins = take(self._bins, np.isin(self._bins.kind, SIZED) & (self._bins.calls > 0))
        group, first = group_rows(bins.kind, bins.key)
        sums = (sum_by(group, column, len(first)) for column in (bins.calls, bins.total))
        columns = (column.tolist() for column in (bins.kind[first], bins.key[first], *sums))
        return [
            SizeBin(Bin(kind), (1 << bits) >> 1, (1 << bits) - 1, int(messages), int(total))
            for kind, bits, messages, total in zip(*columns, strict=True)
        ]

    @cached_property
    def traffic(self) -> Traffic:
        bins = take(self._sent_to, self._selection.rank_of_profile[self._sent_to.profile] != NONE)
        sender = np.array(self._selection.ranks, np.int64)[self._selection.rank_of_profile[bins.profile]]
        pair, first = group_rows(sender, bins.key)
        sums = (sum_by(pair, column, len(first)) for column in (bins.calls, bins.total))
        return Traffic(sender[first], bins.key[first], *sums)

    def bytes_by_rank(self, kind: Bin) -> dict[int, int]:
        rank, ranks = self._selection.rank_of_profile[self._bins.profile], self._selection.ranks
        rows = (self._bins.kind == kind) & (rank != NONE)
        return dict(zip(ranks, map(int, sum_by(rank[rows], self._bins.total[rows], len(ranks))), strict=True))
