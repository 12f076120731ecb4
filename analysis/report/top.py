"""The flat report: functions or lines, by their own cost."""

from collections.abc import Iterator

import numpy as np

from hpcscope.analysis.database import views
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.diagnosis.trust import missing_lines
from hpcscope.analysis.report.costs import CostColumns, CostRow, cost_rows, cost_table
from hpcscope.analysis.report.screen import DIM, Line, Screen, Span
from hpcscope.analysis.report.table import Report


def top_report(selection: Selection, by: str, limit: int) -> Report:
    if by == "loop":
        note = "this database has no loops, since pystruct does not recover them; try --by line"
        return Report(CostRow.columns(selection), list, lambda _: [], [note])
    costs = views.by_line(selection) if by == "line" else views.by_function(selection)

    def text(screen: Screen) -> Iterator[Line]:
        rows = list(cost_rows(selection, costs.take(np.arange(len(costs.context))[: limit or None])))
        if rows:
            columns = CostColumns(selection, screen, inclusive_first=False)
            yield from cost_table(columns, screen, rows, ("Function", "Line" if by == "line" else "Where"))
        if hidden := len(costs.context) - len(rows):
            yield [Span(f"{hidden:,} more; -n 0 shows all", DIM)]

    notes = [gap.advice for gap in missing_lines(selection)] if by == "line" else []
    return Report(
        CostRow.columns(selection),
        lambda: (row.exported(selection) for row in cost_rows(selection, costs)),
        text,
        notes,
    )
