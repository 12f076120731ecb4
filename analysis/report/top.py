"""The flat report: functions, loops or lines, by their own cost."""

from collections.abc import Iterator
from itertools import starmap

import numpy as np

from hpcscope.analysis.database import views
from hpcscope.analysis.database.derived import Derived, unasked
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.views import Costs
from hpcscope.analysis.diagnosis.trust import missing_lines
from hpcscope.analysis.report.costs import CostColumns, CostRow, cost_rows, cost_table
from hpcscope.analysis.report.screen import DIM, Line, Screen, Span
from hpcscope.analysis.report.table import Report
from hpcscope.structure.model import describe_vectors


def top_report(selection: Selection, derived: Derived, by: str, limit: int) -> Report:
    if not derived.formulas:
        derived = unasked(selection).with_operands(selection)
    if by == "loop":
        return _loop_report(selection, derived, limit)
    costs = derived.in_order(views.by_line(selection) if by == "line" else views.by_function(selection))
    titles = "Function", "Line" if by == "line" else "Where"
    return Report(
        CostRow.columns(selection, derived),
        lambda: (row.exported(selection) for row in cost_rows(selection, costs, derived)),
        lambda screen: _table(
            selection, derived, screen, cost_rows(selection, _first(costs, limit), derived), costs, titles, by
        ),
        [gap.advice for gap in missing_lines(selection)] if by == "line" else [],
    )


def _loop_report(selection: Selection, derived: Derived, limit: int) -> Report:
    database = selection.database
    costs = derived.in_order(views.by_loop(selection))

    def rows(costs: Costs) -> Iterator[tuple[CostRow, str, int]]:
        loops = [database.loops[loop] for loop in database.contexts.loop[costs.context].tolist()]
        for row, loop in zip(cost_rows(selection, costs, derived), loops, strict=True):
            yield row, database.functions[loop.function].name, loop.vector_bits

    def shown(row: CostRow, function: str, bits: int) -> CostRow:
        # The last column has the line. A loop without one is told apart by its offset.
        offset = "" if row.place.line or "+" not in row.place.name else f" at +{row.place.name.rpartition('+')[2]}"
        return row._replace(place=row.place._replace(name=f"{function}{offset} ({describe_vectors(bits)})"))

    notes = [gap.advice for gap in missing_lines(selection)]
    return Report(
        (*CostRow.columns(selection, derived), "function", "vector_bits"),
        lambda: ((*row.exported(selection), function, bits) for row, function, bits in rows(costs)),
        lambda screen: _table(
            selection, derived, screen, starmap(shown, rows(_first(costs, limit))), costs, ("Loop in", "Where"), "loop"
        ),
        notes if len(costs.context) else ["no loops have cost in this selection; try --by line"],
    )


def _first(costs: Costs, limit: int) -> Costs:
    return costs.take(np.arange(len(costs.context))[: limit or None])


def _table(
    selection: Selection,
    derived: Derived,
    screen: Screen,
    rows: Iterator[CostRow],
    costs: Costs,
    titles: tuple[str, str],
    by: str,
) -> Iterator[Line]:
    shown = list(rows)
    if shown:
        columns = CostColumns(selection, screen, derived, inclusive_first=False)
        yield from cost_table(columns, screen, shown, titles, needs_places=by != "function")
    if hidden := len(costs.context) - len(shown):
        yield [Span(f"{hidden:,} more; -n 0 shows all", DIM)]
