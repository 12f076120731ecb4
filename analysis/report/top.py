"""The flat report: functions, loops or lines, by their own cost."""

from collections.abc import Iterator
from itertools import islice, starmap

from hpcscope.analysis.database import views
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.diagnosis.trust import missing_lines
from hpcscope.analysis.report.costs import CostColumns, CostRow, cost_rows, cost_table
from hpcscope.analysis.report.screen import DIM, Line, Screen, Span
from hpcscope.analysis.report.table import Report
from hpcscope.structure.model import describe_vectors


def top_report(selection: Selection, by: str, limit: int) -> Report:
    if by == "loop":
        return _loop_report(selection, limit)
    costs = views.by_line(selection) if by == "line" else views.by_function(selection)
    titles = "Function", "Line" if by == "line" else "Where"
    return Report(
        CostRow.columns(selection),
        lambda: (row.exported(selection) for row in cost_rows(selection, costs)),
        lambda screen: _table(selection, screen, cost_rows(selection, costs), len(costs.context), limit, titles),
        [gap.advice for gap in missing_lines(selection)] if by == "line" else [],
    )


def _loop_report(selection: Selection, limit: int) -> Report:
    database = selection.database
    costs = views.by_loop(selection)
    loops = [database.loops[loop] for loop in database.contexts.loop[costs.context].tolist()]

    def rows() -> Iterator[tuple[CostRow, str, int]]:
        for row, loop in zip(cost_rows(selection, costs), loops, strict=True):
            yield row, database.functions[loop.function].name, loop.vector_bits

    def shown(row: CostRow, function: str, bits: int) -> CostRow:
        # The last column has the line. A loop without one is told apart by its offset.
        offset = "" if row.place.line else f" at +{row.place.name.rpartition('+')[2]}"
        return row._replace(place=row.place._replace(name=f"{function}{offset} ({describe_vectors(bits)})"))

    notes = [gap.advice for gap in missing_lines(selection)]
    return Report(
        (*CostRow.columns(selection), "function", "vector_bits"),
        lambda: ((*row.exported(selection), function, bits) for row, function, bits in rows()),
        lambda screen: _table(selection, screen, starmap(shown, rows()), len(loops), limit, ("Loop in", "Where")),
        notes if loops else ["no loops have cost in this selection; try --by line"],
    )


def _table(
    selection: Selection, screen: Screen, rows: Iterator[CostRow], count: int, limit: int, titles: tuple[str, str]
) -> Iterator[Line]:
    shown = list(islice(rows, limit or None))
    if shown:
        yield from cost_table(CostColumns(selection, screen, inclusive_first=False), screen, shown, titles)
    if hidden := count - len(shown):
        yield [Span(f"{hidden:,} more; -n 0 shows all", DIM)]
