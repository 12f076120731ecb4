"""Sorting and grouping for tables of tens of millions of rows, where one key is far quicker than several."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.trees import Amounts, Ids, Mask, group_rows, sum_by

Column = NDArray[Any]

_MOST_KEYS = 2**62


def pack(*columns: Column) -> Ids:
    """One number for each row, in the order of the columns."""
    key, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns if len(key) else ():
        least = int(column.min())
        values = int(column.max()) - least + 1
        if size * values > _MOST_KEYS:
            key, column, least = group_rows(key)[0], group_rows(column)[0], 0
            size, values = int(key.max()) + 1, int(column.max()) + 1
        key *= values
        key += column
        key -= least
        size *= values
    return key


def run_starts(*columns: Column) -> Mask:
    """Which rows differ from the row before."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def places_in_runs(starts: Mask) -> Ids:
    """How far each row is from the start of its run."""
    rows = np.arange(len(starts))
    return rows - np.maximum.accumulate(np.where(starts, rows, 0))


def sorted_by(*columns: Column) -> Ids:
    """A stable order by the first column, then the second and so on. It is quick on columns that are nearly sorted."""
    order = np.argsort(columns[-1], kind="stable")
    for column in columns[-2::-1]:
        order = order[np.argsort(column[order], kind="stable")]
    return order


def largest_in_runs(starts: Mask, amounts: Column) -> Ids:
    """For each run, the first row that has its largest amount."""
    run = np.cumsum(starts) - 1
    rows = np.flatnonzero(amounts == np.maximum.reduceat(amounts, np.flatnonzero(starts))[run])
    return rows[run_starts(run[rows])]


def totals(amounts: Column, *columns: Column) -> tuple[list[Ids], Amounts]:
    """The distinct rows of the columns, and the sum for each."""
    number, first = group_rows(pack(*columns))
    return [column[first].astype(np.int64) for column in columns], sum_by(number, amounts, len(first))
