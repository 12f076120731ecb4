"""How the rows of a view or a table vary across ranks. A rank without a cost counts as 0.

Ranks pass through in batches and only what they have measured is touched, so time follows the size of the values table,
and memory that of the tree.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.schema import Contexts, Values
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, follow, sum_by
from hpcscope.analysis.database.views import Costs

BATCH_VALUES = 1 << 15
ROUNDING = 1e-9  # relative differences under this are no differences


class Spread(NamedTuple):
    mean: float
    min: float
    max: float
    imbalance: float | None  # the maximum over the mean
    outlier: int | None  # the rank farthest from the mean; None if all are alike

    @property
    def outlier_is_high(self) -> bool:
        return self.max - self.mean >= self.mean - self.min - ROUNDING * self.max


class _Extremes:
    """Of each row, over the ranks added so far. Ranks are places in `Selection.ranks`."""

    def __init__(self, selection: Selection, rows: int) -> None:
        self._ranks = selection.ranks
        self._total, self._most, self._least = np.zeros(rows), np.zeros(rows), np.full(rows, np.inf)
        self._most_at, self._least_at, self._present, self._first_absent = np.zeros((4, rows), np.int64)

    def add(self, row: Ids, rank: Ids, amount: Amounts) -> None:
        """Each call has all the amounts of its ranks, which follow those of earlier calls."""
        if not len(row):
            return
        pairs, pair = np.unique(row * len(self._ranks) + rank, return_inverse=True)
        amount = sum_by(pair, amount, len(pairs))
        row, rank = np.divmod(pairs, len(self._ranks))
        starts = np.flatnonzero(np.diff(row, prepend=NONE))
        rows, counts = row[starts], np.diff(starts, append=len(row))

        # Until a row misses a rank, its n-th amount is that of the n-th rank.
        ordinal = np.arange(len(row)) + np.repeat(self._present[rows] - starts, counts)
        self._first_absent[rows] += np.add.reduceat(rank == ordinal, starts)
        self._present[rows] += counts
        self._total[rows] += np.add.reduceat(amount, starts)
        for pick, record, holder in (
            (np.maximum, self._most, self._most_at),
            (np.minimum, self._least, self._least_at),
        ):
            best = pick(record[rows], pick.reduceat(amount, starts))
            first = np.minimum.reduceat(np.where(amount == np.repeat(best, counts), rank, len(self._ranks)), starts)
            holder[rows] = np.where(best == record[rows], holder[rows], first)
            record[rows] = best

    def spreads(self) -> Iterator[Spread]:
        has_all = self._present == len(self._ranks)
        least, least_at = np.where(has_all, self._least, 0), np.where(has_all, self._least_at, self._first_absent)
        columns = self._total / len(self._ranks), least, self._most, least_at, self._most_at
        for mean, low, high, low_at, high_at in zip(*(column.tolist() for column in columns), strict=True):
            spread = Spread(mean, low, high, high / mean if mean else None, None)
            if high - low > ROUNDING * high:
                spread = spread._replace(outlier=self._ranks[high_at if spread.outlier_is_high else low_at])
            yield spread


def of_amounts(selection: Selection, rows: int, row: Ids, profile: Ids, amount: Ids | Amounts) -> list[Spread]:
    """For each row, of the sum of its amounts."""
    rank = selection.rank_of_profile[profile]
    extremes, ranked = _Extremes(selection, rows), rank != NONE
    extremes.add(row[ranked], rank[ranked], amount[ranked].astype(np.float64))
    return list(extremes.spreads())


def of_costs(selection: Selection, costs: Costs) -> Iterator[tuple[Spread, Spread]]:
    """For each row of a view, that of its exclusive and that of its inclusive cost."""
    contexts, makeup, rows = selection.database.contexts, costs.makeup, len(costs.group)
    row_of_group = np.full(int(makeup.group.max(initial=0)) + 1, NONE)
    row_of_group[costs.group] = np.arange(rows)
    row = row_of_group[makeup.group]
    owners = _Members(contexts, makeup.member, row, row != NONE)
    outermost = _Members(contexts, makeup.member, row, (row != NONE) & makeup.counted)

    exclusive, inclusive = _Extremes(selection, rows), _Extremes(selection, rows)
    for batch in _batches(selection) if rows else ():
        exclusive.add(*owners.rows_of(batch._replace(context=follow(makeup.owner, batch.context))))
        inclusive.add(*outermost.rows_of(_subtree_sums(contexts, batch, outermost.has_rows)))
    return zip(exclusive.spreads(), inclusive.spreads(), strict=True)


class _Batch(NamedTuple):
    rank: Ids
    context: Ids
    amount: Amounts


class _Members:
    """Finds the rows that a context is part of: one at most, except in a bottom-up view."""

    def __init__(self, contexts: Contexts, member: Ids, row: Ids, wanted: Mask) -> None:
        self._row = row[wanted][np.argsort(member[wanted], kind="stable")]
        self._count = np.bincount(member[wanted], minlength=len(contexts.parent) + 1)  # the last stands for NONE
        self._first = np.cumsum(self._count) - self._count
        self.has_rows: Mask = self._count > 0

    def rows_of(self, batch: _Batch) -> tuple[Ids, Ids, Amounts]:
        count = self._count[batch.context]
        source = np.repeat(np.arange(len(count)), count)
        shift = self._first[batch.context] - (np.cumsum(count) - count)
        return self._row[np.arange(len(source)) + shift[source]], batch.rank[source], batch.amount[source]


def _batches(selection: Selection) -> Iterator[_Batch]:
    """The chosen metric's values, some whole ranks at a time. Profiles are stored in the order of their ranks."""
    is_metric = np.array([row == selection.metric for row in selection.database.metrics], bool)
    left = _Batch(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    for piece in selection.database.pieces(Values, np.flatnonzero(selection.rank_of_profile != NONE)):
        rank = selection.rank_of_profile[piece.profile]
        wanted = (rank != NONE) & is_metric[piece.metric]
        columns = zip(left, (rank, piece.context, piece.value), strict=True)
        left = _Batch._make(np.append(old, new[wanted]) for old, new in columns)
        start = 0
        while start + BATCH_VALUES < len(left.rank) and (last := left.rank[start + BATCH_VALUES]) != left.rank[-1]:
            stop = int(np.searchsorted(left.rank, last, side="right"))
            yield _Batch._make(column[start:stop] for column in left)
            start = stop
        left = _Batch._make(column[start:] for column in left)
    if len(left.rank):
        yield left


def _subtree_sums(contexts: Contexts, batch: _Batch, wanted: Mask) -> _Batch:
    """Each rank's inclusive cost at the wanted contexts that have any."""
    base = batch.rank * len(contexts.parent)
    order = np.argsort(base + batch.context, kind="stable")
    rank, base, context = batch.rank[order], base[order], batch.context[order]
    running = np.append(0, np.cumsum(batch.amount[order]))

    # In depth-first order, an ancestor that is not after the previous value is on that one's path too. So each value
    # climbs only through the subtrees in which it is the first.
    previous = np.where(np.diff(rank, prepend=NONE) == 0, np.roll(context, 1), NONE)
    first, node = np.arange(len(context)), context
    found = []
    while len(first):
        is_new = node > previous[first]
        first, node = first[is_new], node[is_new]
        found.append((first[wanted[node]], node[wanted[node]]))
        node = contexts.parent[node]
    first, node = (np.concatenate(column) for column in zip(*found, strict=True))
    stop = np.searchsorted(base + context, base[first] + contexts.end[node])
    return _Batch(rank[first], node, running[stop] - running[first])
