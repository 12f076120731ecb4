"""The ready metrics of a whole selection, for the summary."""

import math

from hpcscope.analysis.database.derived import unasked
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.report.costs import spell_derived
from hpcscope.analysis.report.layout import paragraph
from hpcscope.analysis.report.screen import Line, Screen

MOST_LINES = 2


def ratios_document(selection: Selection) -> dict[str, dict[str, float | None]]:
    totals = unasked(selection).of_totals(selection)
    return {"derived": {name: None if math.isnan(value) else value for name, value in totals.items()}} if totals else {}


def ratio_lines(selection: Selection, screen: Screen) -> list[Line]:
    derived = unasked(selection)
    totals = derived.of_totals(selection)
    parts = [f"{name}={spell_derived(value, is_share=name in derived.shares)}" for name, value in totals.items()]
    forms = (paragraph(screen, "Ratios", ", ".join(parts[:shown])) for shown in range(len(parts), 0, -1))
    return next((lines for lines in forms if len(lines) <= MOST_LINES), [])
