"""The regions report: each named region under those that were open around it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database.nests import Nest, region_nest
from hpcscope.analysis.database.schema import Values
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.spread import of_amounts
from hpcscope.analysis.database.trees import (
    NONE,
    Amounts,
    Ids,
    depth_first,
    depths,
    follow,
    group_rows,
    sum_by,
    sum_subtrees,
)
from hpcscope.analysis.report.grid import Column, Grid, number_column, time_column
from hpcscope.analysis.report.screen import Line, Screen, Span
from hpcscope.analysis.report.spread import time_cells, time_columns
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import exported, percent
from hpcscope.errors import printable
from hpcscope.runtime.regions import REGION_COUNT, REGION_TIME

MOST_INDENTS = 10
HOW_TO_MARK = "mark them with hpcscope_region_begin (pyrun --include-dir), hpcscope.region, NVTX or ROCTX"


class _Amounts(NamedTuple):
    row: Ids
    profile: Ids
    amount: Amounts


def _measured(selection: Selection, nest: Nest) -> list[_Amounts]:
    """The visits, and the time at exactly each row."""
    names = np.array([row.name for row in selection.database.metrics])
    pieces = [Values._make(np.empty((len(Values._fields), 0), np.int64))]
    is_wanted = np.isin(names, (REGION_COUNT, REGION_TIME))
    for piece in selection.database.pieces(Values, np.flatnonzero(selection.is_chosen)):
        rows = selection.is_chosen[piece.profile] & is_wanted[piece.metric] & (nest.of_context[piece.context] != NONE)
        pieces.append(Values._make(column[rows] for column in piece))
    values = Values._make(np.concatenate(column) for column in zip(*pieces, strict=True))
    found = _Amounts(nest.of_context[values.context], values.profile, values.value)
    masks = ((names == name)[values.metric] for name in (REGION_COUNT, REGION_TIME))
    return [_Amounts._make(column[mask] for column in found) for mask in masks]


def _elapsed(nest: Nest, times: _Amounts) -> _Amounts:
    """With the time of nested regions, but only on threads that were in the outer one themselves: an OpenMP worker's
    regions lie inside those of its team's opener, and add nothing to how long they took."""
    pairs, first = group_rows(times.profile, times.row)
    row, profile = times.row[first], times.profile[first]
    keys = profile * len(nest.parent) + row
    above, outer = np.full(len(keys), NONE), nest.parent[row]
    while (unplaced := (above == NONE) & (outer != NONE)).any():
        wanted = profile * len(nest.parent) + outer
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        above = np.where(unplaced & (keys[found] == wanted), found, above)
        outer = follow(nest.parent, outer)
    return _Amounts(row, profile, sum_subtrees(above, sum_by(pairs, times.amount, len(keys))))


def _fit(name: tuple[int, str], width: int | None, screen: Screen) -> str:
    depth, text = name
    return screen.clip("  " * min(depth, MOST_INDENTS) + printable(text), width)


def _grid(selection: Selection, limit: int) -> tuple[Grid, Grid]:
    """All rows, and the same with the `limit` longest first, which the text shows."""
    nest = region_nest(selection.database)
    count = len(nest.parent)
    counts, times = _measured(selection, nest)
    spans = _elapsed(nest, times)
    visits, elapsed = (sum_by(one.row, one.amount, count) for one in (counts, spans))
    is_inside = nest.of_context != NONE
    cost = sum_subtrees(nest.parent, sum_by(nest.of_context[is_inside], selection.value[is_inside], count))
    spreads = of_amounts(selection, count, *spans) if selection.has_several_ranks else None
    order = depth_first(nest.parent, (visits > 0) | (elapsed > 0) | (cost > 0), -elapsed).old_row

    paths: dict[int, list[str]] = {NONE: []}
    rows: list[tuple[Any, ...]] = []
    for row in order.tolist():
        name = selection.database.functions[nest.function[row]].name
        path = paths[row] = [*paths[nest.parent[row]], name]
        mean = elapsed[row] / visits[row] if visits[row] else None
        sums = round(visits[row]), elapsed[row], mean, exported(cost[row], selection.metric), selection.share(cost[row])
        rows.append(((len(path) - 1, name), name, path, *sums, *(time_cells(spreads[row]) if spreads else ())))
    columns = [
        Column("", "Region"),
        Column("name"),
        Column("path"),
        number_column("visits", "Visits"),
        time_column("elapsed", "Elapsed", is_optional=bool(spreads)),
        time_column("per_visit", "Per visit"),
        Column("inclusive"),
        Column("share", selection.metric.name, percent),
        *(time_columns("elapsed") if spreads else ()),
    ]
    # A region ranks as the longest one in it, so that none is shown without those around it.
    longest = elapsed.copy()
    for row in order[::-1][nest.parent[order[::-1]] != NONE].tolist():
        longest[nest.parent[row]] = max(longest[nest.parent[row]], longest[row])
    is_hidden = np.zeros(len(rows), bool)
    is_hidden[np.lexsort((depths(nest.parent)[order], -longest[order]))[limit or len(rows) :]] = True
    return Grid(columns, rows), Grid(columns, [rows[index] for index in np.argsort(is_hidden, kind="stable")])


def regions_report(selection: Selection, limit: int) -> Report:
    grid, shown = _grid(selection, limit)

    def text(screen: Screen) -> Iterator[Line]:
        if grid.rows:
            yield from shown.text(screen, limit, _fit)
        elif selection.total_of(REGION_TIME) is None:
            yield [Span(f"This run has no named regions; {HOW_TO_MARK}.")]
        else:
            yield [Span("This selection has no named regions.")]

    return Report(grid.keys, grid.exported, text)
