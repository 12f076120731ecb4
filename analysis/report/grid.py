"""A table of values, declared once for text, JSON and CSV."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from hpcscope.analysis.report.names import shorten
from hpcscope.analysis.report.screen import BOLD, DIM, Line, Screen, Span, cells
from hpcscope.analysis.report.units import brief_time
from hpcscope.errors import printable

GAP = "  "
LEAST_NAME_WIDTH = 20


class Column(NamedTuple):
    key: str  # in JSON and CSV, which leave out a column without one
    title: str = ""  # a column without one is not printed as text
    spell: Callable[[Any], str] = str
    is_time: bool = False  # nanoseconds, which programs get as seconds
    is_optional: bool = False  # left out where the terminal is narrow


def time_column(key: str, title: str = "", *, is_optional: bool = False) -> Column:
    return Column(key, title, brief_time, is_time=True, is_optional=is_optional)


def number_column(key: str, title: str = "", *, is_optional: bool = False) -> Column:
    return Column(key, title, lambda number: f"{number:,.0f}", is_optional=is_optional)


class Grid(NamedTuple):
    """The first column is the name. In text it comes last, since it may be long."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]

    @property
    def keys(self) -> list[str]:
        return [column.key for column in self.columns if column.key]

    def exported(self) -> Iterator[list[Any]]:
        for row in self.rows:
            pairs = (pair for pair in zip(self.columns, row, strict=True) if pair[0].key)
            yield [value / 1e9 if column.is_time and value is not None else value for column, value in pairs]

    def documents(self) -> list[dict[str, Any]]:
        return [dict(zip(self.keys, row, strict=True)) for row in self.exported()]

    def text(
        self,
        screen: Screen,
        limit: int,
        fit: Callable[[Any, int | None, Screen], str] = shorten,
        name_width: int = LEAST_NAME_WIDTH,
    ) -> Iterator[Line]:
        """A limit of 0 shows all rows. `fit` spells a name within a width, and columns give way to `name_width`."""
        rows = self.rows[: limit or None]
        printed = {
            column: [
                column.title,
                *("-" if row[index] is None else printable(column.spell(row[index])) for row in rows),
            ]
            for index, column in enumerate(self.columns)
            if index and column.title and any(row[index] is not None for row in rows)
        }
        widths = {column: max(map(cells, texts)) for column, texts in printed.items()}

        def room() -> int | None:
            return screen.width and screen.width - sum(width + len(GAP) for width in widths.values())

        for column in reversed(printed):
            if column.is_optional and (left := room()) is not None and left < name_width:
                del widths[column]
        for column in reversed(list(widths)[1:]):
            if (left := room()) is not None and left < LEAST_NAME_WIDTH // 2:
                del widths[column]
        left = room()
        width = None if left is None else max(left, LEAST_NAME_WIDTH // 2)
        for number, name in enumerate([self.columns[0].title, *(fit(row[0], width, screen) for row in rows)]):
            texts = (
                " " * (width - cells(printed[column][number])) + printed[column][number]
                for column, width in widths.items()
            )
            yield [Span(GAP.join([*texts, name]), "" if number else BOLD)]
        if hidden := len(self.rows) - len(rows):
            yield [Span(f"{hidden:,} more; -n 0 shows all", DIM)]
