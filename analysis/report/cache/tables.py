"""The cache's counts by loop, line, function and call path, and its misses over its size."""

from collections.abc import Iterator
from typing import Any

from hpcscope.analysis.database.nests import calling_lines
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.diagnosis.cache.counts import Counts, Figures, ratio
from hpcscope.analysis.report.costs import Place, place_at
from hpcscope.analysis.report.grid import Column, Grid, number_column
from hpcscope.analysis.report.memory import fit_path
from hpcscope.analysis.report.screen import BOLD, DIM, Line, Screen, Span
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import percent, spell_bytes

TITLES = {"loops": "Loop in", "lines": "Line in", "functions": "Function", "paths": "Call path"}
NAME_WIDTH = 30
MOST_CURVES = 6

_COLUMNS = (
    number_column("accesses", "Accesses", is_optional=True),
    number_column("misses", "Misses"),
    Column("miss_ratio", "Ratio", percent),
    Column("utilisation", "Used", percent),
    Column("fetched"),
    Column("used"),
    number_column("last_misses", "LL misses", is_optional=True),
    Column("last_utilisation", "LL used", percent, is_optional=True),
)


def exported_figures(figures: Figures) -> dict[str, Any]:
    """Counts are whole numbers, and a ratio of nothing is None."""
    values = {column.key: getattr(figures, column.key) for column in _COLUMNS}
    return {key: round(value) if key in Figures._fields else value for key, value in values.items()}


def place_of(database: Database, context: int) -> Place:
    contexts = database.contexts
    return place_at(database, *(int(one[context]) for one in (contexts.function, contexts.file, contexts.line)))


def callers_of(database: Database, calling: Ids, context: int) -> Iterator[Place]:
    """The innermost first. `calling` has each context's calling line."""
    while (context := int(calling[context])) != NONE:
        yield place_of(database, context)


def parts_report(counts: Counts, grouping: str, limit: int) -> Report:
    database, parts = counts.database, counts.parts(grouping)
    calling = calling_lines(database) if grouping == "paths" else None
    grid = Grid(
        [Column("", TITLES[grouping]), *_COLUMNS],
        [(part.context, *exported_figures(part.figures).values()) for part in parts],
    )

    def callers(context: int) -> list[Place]:
        return [] if calling is None else list(callers_of(database, calling, context))

    def fit(context: int, width: int | None, screen: Screen) -> str:
        return fit_path([place_of(database, context), *callers(context)], width, screen)

    def rows() -> Iterator[tuple[Any, ...]]:
        for context, *figures in grid.rows:
            yield *place_of(database, context), *figures, *[callers(context)] * (calling is not None)

    keys = (*Place._fields, *grid.keys, *["callers"] * (calling is not None))
    return Report(keys, rows, lambda screen: grid.text(screen, limit, fit, NAME_WIDTH))


def curve_report(counts: Counts, limit: int) -> Report:
    database = counts.database
    loops = counts.parts("loops") if counts.sizes else []

    def rows() -> Iterator[tuple[Any, ...]]:
        for part in (counts.whole, *loops):
            place = (None,) * len(Place._fields) if part.context == NONE else place_of(database, part.context)
            for size, misses in zip(counts.sizes, part.curve, strict=True):
                yield *place, size, round(misses), ratio(misses, part.figures.accesses)

    def text(screen: Screen) -> Iterator[Line]:
        shown = loops[: min(limit or MOST_CURVES, MOST_CURVES)]
        titles = ["Run", *(f"Loop {number}" for number in range(1, len(shown) + 1))]
        columns = [Column("", "Cache"), Column("size", "Size", spell_bytes)]
        columns += [Column(title, title, percent, is_optional=title != "Run") for title in titles]
        levels = {cache.size: cache.name for cache in counts.caches}
        ratios = [[ratio(misses, part.figures.accesses) for misses in part.curve] for part in (counts.whole, *shown)]
        table = [(levels.get(size, ""), size, *row) for size, *row in zip(counts.sizes, *ratios, strict=True)]
        yield [Span("Miss ratio over cache size", BOLD)]
        yield from Grid(columns, table).text(screen, 0, name_width=len("Cache"))
        for title, part in zip(titles[1:], shown, strict=True):
            room = screen.width and screen.width - len(f"{title}: ")
            yield [Span(f"{title}: ", DIM), Span(fit_path([place_of(database, part.context)], room, screen))]

    return Report((*Place._fields, "size", "misses", "miss_ratio"), rows, text)
