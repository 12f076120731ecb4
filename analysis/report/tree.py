"""The top-down and bottom-up reports."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database import views
from hpcscope.analysis.database.derived import Derived
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.database.views import CostTree
from hpcscope.analysis.report.costs import CostColumns, CostRow, cost_rows, cost_table
from hpcscope.analysis.report.names import matching_functions, not_found
from hpcscope.analysis.report.screen import DIM, Glyphs, Line, Screen, Span
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import count

# The callers of every function, all the way up, would grow with the square of the tree's depth.
LEVELS_OF_ALL_CALLERS = 3

PIPED_INDENT = 120
INDENT_SHARE = 0.45  # of the room after the numbers
NAME_SHARE = 0.7  # likewise, for a name with its indent
HARMLESS_INDENT = 9


class Direction(NamedTuple):
    title: str
    upwards: bool
    inclusive_first: bool


CALLEES = Direction("Function", upwards=False, inclusive_first=True)
CALLERS_OF_ONE = Direction("Function and its callers", upwards=True, inclusive_first=True)
CALLERS_OF_ALL = CALLERS_OF_ONE._replace(inclusive_first=False)


def tree_report(
    selection: Selection, derived: Derived, *, hot: bool, levels: int | None, least_percent: float
) -> Report:
    tree = views.top_down(selection, loops=True, gpu_lines=hot)
    if hot:
        tree, least_percent = views.hot_path(tree), 0
    return _report(selection, derived, tree, CALLEES, levels, least_percent, selection.total)


def callers_report(
    selection: Selection, derived: Derived, function: str | None, *, levels: int | None, least_percent: float
) -> Report:
    if function is None:
        view = partial(views.bottom_up, functions=None, levels=LEVELS_OF_ALL_CALLERS if levels is None else levels)
        tree = derived.whole_tree(selection, view, by_own=True)
        return _report(selection, derived, tree, CALLERS_OF_ALL, None, least_percent, selection.total)
    functions = matching_functions(selection.database, function)
    if len(functions) == 0:
        raise not_found(selection.database, "function", function)
    tree = derived.whole_tree(selection, partial(views.bottom_up, functions=functions, levels=levels), by_own=False)
    return _report(selection, derived, tree, CALLERS_OF_ONE, None, least_percent, tree.weight.max(initial=0))


def _report(
    selection: Selection,
    derived: Derived,
    tree: CostTree,
    direction: Direction,
    levels: int | None,
    least_percent: float,
    whole: float,
) -> Report:
    wanted = np.arange(len(tree.depth)) if levels is None else np.flatnonzero(tree.depth <= levels)

    def rows() -> Iterator[tuple[Any, ...]]:
        for depth, row in zip(
            tree.depth[wanted].tolist(), _rows(selection, derived, tree, wanted, direction), strict=True
        ):
            yield depth, *row.exported(selection)

    def text(screen: Screen) -> Iterator[Line]:
        shown = wanted[tree.weight[wanted] >= whole * least_percent / 100]
        if len(shown):
            yield from _draw(selection, derived, screen, tree, shown, direction)
        if hidden := len(wanted) - len(shown):
            yield [Span(f"{count(hidden, 'more row')} under {least_percent:g}%; --min 0 shows all", DIM)]

    notes = [] if len(wanted) or not selection.total else ["that function has no cost in this selection"]
    return Report(("depth", *CostRow.columns(selection, derived)), rows, text, notes)


def _rows(
    selection: Selection, derived: Derived, tree: CostTree, nodes: Ids, direction: Direction
) -> Iterator[CostRow]:
    """Upwards, a line stands for the function that made a call there."""
    is_line = selection.database.contexts.kind[tree.costs.context[nodes]] == ContextKind.LINE
    for row, named_as_line in zip(
        cost_rows(selection, tree.costs.take(nodes), derived), is_line & (not direction.upwards), strict=True
    ):
        yield row._replace(place=row.place._replace(name=f"line {row.place.where}")) if named_as_line else row


def _draw(
    selection: Selection, derived: Derived, screen: Screen, tree: CostTree, shown: Ids, direction: Direction
) -> Iterator[Line]:
    rows = list(_rows(selection, derived, tree, shown, direction))
    columns = CostColumns(selection, screen, derived, inclusive_first=direction.inclusive_first)
    indent = tree.depth[shown] * len(screen.glyphs.stem)
    if screen.width is None:
        room, crowded = PIPED_INDENT, indent > PIPED_INDENT
    else:
        free = screen.width - columns.width
        room = max(HARMLESS_INDENT, int(free * INDENT_SHARE))
        ends = indent + np.array([len(row.place.name) for row in rows])
        crowded = (indent > room) | ((indent > HARMLESS_INDENT) & (ends > free * NAME_SHARE))
    arrow = screen.glyphs.called_by if direction.upwards else screen.glyphs.calls
    parent = np.where(tree.parent[shown] == NONE, NONE, np.searchsorted(shown, tree.parent[shown]))
    guides = _guides(parent, screen.glyphs, room, arrow if crowded.any() else None)
    return cost_table(columns, screen, rows, (direction.title, "Where"), guides, needs_places=direction.upwards)


def _guides(parent: Ids, glyphs: Glyphs, room: int, arrow: str | None) -> list[str]:
    """The lines to the left of each name of a depth-first forest.

    Given an arrow, an only child is not indented but stands under its parent, behind the arrow.
    """
    youngest = np.full(len(parent) + 1, NONE)
    np.maximum.at(youngest, parent, np.arange(len(parent)))
    is_last = youngest[parent] == np.arange(len(parent))
    is_only = is_last & (parent == np.arange(len(parent)) - 1)
    step = len(glyphs.stem)

    guides: list[str] = []
    indents: list[str] = []  # what each node hands to its children
    for above, last, only in zip(parent.tolist(), is_last.tolist(), is_only.tolist(), strict=True):
        if above == NONE:
            guide = indent = ""
        elif arrow and only:
            guide, indent = f"{indents[above]}{arrow} ", indents[above]
        else:
            guide = indents[above] + (glyphs.last_branch if last else glyphs.branch)
            indent = indents[above] + (" " * step if last else glyphs.stem)
        guides.append(guide if len(guide) <= room else glyphs.ellipsis + guide[len(glyphs.ellipsis) - room :])
        indents.append(indent[-room - step :])
    return guides
