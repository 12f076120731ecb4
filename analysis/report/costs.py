"""The rows that top, tree and callers share: a place in the code, with its exclusive and inclusive cost."""

import math
import os
from collections.abc import Iterator, Sequence
from itertools import accumulate, repeat
from typing import Any, NamedTuple

from hpcscope.analysis.database import spread
from hpcscope.analysis.database.derived import NOTHING_DERIVED, Derived
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.spread import Spread
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.database.views import Costs
from hpcscope.analysis.report.names import shorten
from hpcscope.analysis.report.screen import BOLD, DIM, Line, Screen, Span, cells, heat
from hpcscope.analysis.report.spread import TITLES, aligned, exported_spread, keys, spell_spread
from hpcscope.analysis.report.units import exported, percent, spell
from hpcscope.errors import printable

GAP = "  "
SHARE_WIDTH = len("100.0%")
BAR_WIDTH = 10
OFF_CPU_TITLE = "Off-CPU"
WIDE = 110  # columns from which there is room for a bar and for both amounts
NARROW = 64  # columns, besides those that compare ranks, under which one share has to do
NARROWEST_WITH_RANKS = 60
DERIVED_WIDTH = len("-1.234e-05")
LEAST_BESIDE_READY = 54
LEAST_ROOM_AFTER_DERIVED = 20  # lines may wrap rather than lose their names


class Place(NamedTuple):
    name: str
    file: str | None
    line: int | None
    module: str | None

    @property
    def where(self) -> str:
        if self.file is None:
            return os.path.basename(self.module or "")
        return os.path.basename(self.file) + (f":{self.line}" if self.line else "")

    def __str__(self) -> str:
        return f"{self.name} ({self.where})" if self.where else self.name


class Cost(NamedTuple):
    exclusive: float = 0
    inclusive: float = 0
    exclusive_off_cpu: float = 0
    inclusive_off_cpu: float = 0
    exclusive_spread: Spread | None = None  # given several ranks
    inclusive_spread: Spread | None = None
    derived: Sequence[Sequence[float]] = ()  # each formula's exclusive and inclusive value; NaN for none

    @classmethod
    def columns(cls, selection: Selection, derived: Derived = NOTHING_DERIVED) -> tuple[str, ...]:
        spreads = [*keys("exclusive"), *keys("inclusive")] if selection.has_several_ranks else []
        formulas = (f"{name}_{cost}" for name in derived.names for cost in cls._fields[:2])
        return *cls._fields[: 4 if selection.shows_off_cpu else 2], *spreads, *formulas

    def exported(self, selection: Selection) -> list[Any]:
        amounts = self[:4] if selection.shows_off_cpu else self[:2]
        spreads = (value for one in self[4:6] if one for value in exported_spread(one, selection.metric))
        derived = (None if math.isnan(value) else value for pair in self.derived for value in pair)
        return [*(exported(amount, selection.metric) for amount in amounts), *spreads, *derived]


class CostRow(NamedTuple):
    place: Place
    cost: Cost

    @classmethod
    def columns(cls, selection: Selection, derived: Derived = NOTHING_DERIVED) -> tuple[str, ...]:
        return *Place._fields, *Cost.columns(selection, derived)

    def exported(self, selection: Selection) -> tuple[Any, ...]:
        return *self.place, *self.cost.exported(selection)


def place_at(database: Database, function_id: int, file: int, line: int) -> Place:
    function = database.functions[function_id]
    path = None if file == NONE else database.files[file].path
    module = None if function.module == NONE else database.modules[function.module].path
    return Place(function.name, path, line or None, module)


def each_cost(selection: Selection, costs: Costs, derived: Derived = NOTHING_DERIVED) -> Iterator[Cost]:
    """With several ranks this reads the values again, so take only the rows that are needed."""
    spreads = (
        spread.of_costs(selection, costs) if selection.has_several_ranks else repeat((None, None), len(costs.context))
    )
    amounts = zip(*(column.tolist() for column in costs.amounts), strict=True)
    formulas = derived.of_costs(costs).tolist() if derived.formulas else repeat((), len(costs.context))
    return (Cost._make([*own, *across, more]) for own, across, more in zip(amounts, spreads, formulas, strict=True))


def cost_rows(selection: Selection, costs: Costs, derived: Derived = NOTHING_DERIVED) -> Iterator[CostRow]:
    database = selection.database
    contexts = database.contexts
    places = (column[costs.context] for column in (contexts.function, contexts.file, contexts.line, contexts.loop))
    for function, file, line, loop, cost in zip(
        *(column.tolist() for column in places), each_cost(selection, costs, derived), strict=True
    ):
        place = place_at(database, function, file, line)
        yield CostRow(place if loop == NONE else place._replace(name=database.loops[loop].name), cost)


class CostColumns:
    """The numbers at the start of a line. The leading cost gets the bar, and its amount even where room is short."""

    def __init__(
        self,
        selection: Selection,
        screen: Screen,
        derived: Derived = NOTHING_DERIVED,
        *,
        inclusive_first: bool,
        compares_ranks: bool = True,
    ) -> None:
        self._selection = selection
        self._screen = screen
        self._order = -1 if inclusive_first else 1
        self._amount_width = max(len(self._spell(selection.total)), len("Exclusive") - 1 - SHARE_WIDTH)
        self._shares = derived.shares
        self._derived_titles = _derived_titles(selection, screen, derived)
        width = screen.width and screen.width - sum(len(title + GAP) for title in self._derived_titles)
        ranks_width = len(aligned(TITLES) + GAP)
        fits_ranks = width is None or width >= (NARROW + ranks_width if self._derived_titles else NARROWEST_WITH_RANKS)
        self.compares_ranks = compares_ranks and fits_ranks and selection.has_several_ranks
        room = None if width is None else width - self.compares_ranks * ranks_width
        self.least_room = LEAST_ROOM_AFTER_DERIVED if self._derived_titles else 0
        self._wide = room is None or room >= WIDE
        self._narrow = self.compares_ranks and room is not None and room < NARROW
        self._has_bar = self._wide and bool(screen.glyphs.bar)
        self.width = sum(cells(span.text) for span in self.spans(Cost()))

    def header(self) -> list[Span]:
        first, second = ("Exclusive", "Inclusive")[:: self._order]
        full = self._amount_width + 1 + SHARE_WIDTH
        second = second.rjust(full) if self._wide else f"{second[:4]}.".rjust(SHARE_WIDTH)
        titles = [f"{first[:4]}.".rjust(SHARE_WIDTH)] if self._narrow else [first.rjust(full), second]
        titles[1:1] = [aligned(TITLES)] * self.compares_ranks
        titles += [OFF_CPU_TITLE] * self._selection.shows_off_cpu + self._derived_titles
        return [Span(GAP.join(titles).ljust(self.width), BOLD)]

    def spans(self, cost: Cost) -> list[Span]:
        first, second = (cost.exclusive, cost.inclusive)[:: self._order]
        share = self._selection.share(first)
        spans = [Span(self._pair(first, not self._narrow) + GAP, heat(share))]
        if self.compares_ranks:
            across, _ = (cost.exclusive_spread, cost.inclusive_spread)[:: self._order]
            spans.append(Span(aligned(spell_spread(across, self._selection.metric.unit)) + GAP))
        if not self._narrow:
            spans.append(Span(self._pair(second, self._wide) + GAP, DIM))
        if self._selection.shows_off_cpu:
            waiting, _ = (cost.exclusive_off_cpu, cost.inclusive_off_cpu)[:: self._order]
            part = percent(waiting / first) if waiting > 0 and first > 0 else ""
            spans.append(Span(part.rjust(len(OFF_CPU_TITLE)) + GAP, "blue"))
        for index, title in enumerate(self._derived_titles):
            is_share = title.lstrip() in self._shares
            text = spell_derived(cost.derived[index][:: self._order][0], is_share=is_share) if cost.derived else ""
            spans.append(Span(text.rjust(len(title)) + GAP))
        if self._has_bar:
            spans.append(Span(self._screen.bar(share, BAR_WIDTH) + GAP, heat(share)))
        return spans

    def _pair(self, amount: float, with_amount: bool) -> str:
        spelled, share = (self._spell(amount), percent(self._selection.share(amount))) if amount else ("", "")
        return (spelled.rjust(self._amount_width) + " " if with_amount else "") + share.rjust(SHARE_WIDTH)

    def _spell(self, amount: float) -> str:
        return spell(amount, self._selection.metric.unit, self._selection.total)


def _derived_titles(selection: Selection, screen: Screen, derived: Derived) -> list[str]:
    """Columns that no one asked for take only the room that is to spare."""
    titles = [name.rjust(DERIVED_WIDTH) for name in derived.names]
    if derived.is_asked_for or screen.width is None:
        return titles
    spare = screen.width - (NARROW + len(aligned(TITLES) + GAP) if selection.has_several_ranks else LEAST_BESIDE_READY)
    return titles[: sum(end <= spare for end in accumulate(len(title + GAP) for title in titles))]


def spell_derived(value: float, *, is_share: bool) -> str:
    if is_share and value < 10:  # sampling can put a share above 1
        return percent(value) if value <= 1 else f"{value:.1%}"
    return "-" if math.isnan(value) else f"{value:,.0f}" if 1000 <= abs(value) < 9_999_999 else f"{value:.4g}"


def cost_table(
    columns: CostColumns,
    screen: Screen,
    rows: Sequence[CostRow],
    titles: tuple[str, str],
    guides: Sequence[str] = (),
    *,
    needs_places: bool = False,
) -> Iterator[Line]:
    """A header and one line a row. `guides` draw a tree before the names.

    Where ranks are compared, places show only if names leave them room, or if their lines tell rows apart.
    """
    guides = guides or [""] * len(rows)
    needed = [cells(guide + printable(row.place.name)) for guide, row in zip(guides, rows, strict=True)]
    name_width, place_width = _share_room(columns, screen, needed, rows, titles, needs_places)

    def line(start: list[Span], guide: str, name: str, style: str, place: Span) -> Line:
        padding = " " * (name_width - cells(guide + name)) + GAP
        end = [] if place_width == 0 else [Span(padding), place]
        return [*start, Span(guide, DIM), Span(name, style), *end]

    yield line(columns.header(), "", titles[0], BOLD, Span(screen.clip(titles[1], place_width), BOLD))
    for guide, row in zip(guides, rows, strict=True):
        name = shorten(row.place.name, None if screen.width is None else name_width - cells(guide), screen)
        place = (screen.clip_start if row.place.line else screen.clip)(row.place.where, place_width)
        style = "italic" if row.place.module is None and row.place.file is None else ""
        yield line(columns.spans(row.cost), guide, name, style, Span(place, DIM))


def _share_room(
    columns: CostColumns,
    screen: Screen,
    needed: list[int],
    rows: Sequence[CostRow],
    titles: tuple[str, str],
    needs_places: bool,
) -> tuple[int, int | None]:
    names = max([len(titles[0]), *needed])
    if screen.width is None:
        # One very long name should not push every other row's place far to the right.
        return max([len(titles[0]), *(width for width in needed if width <= WIDE)]), None
    room = max(screen.width - columns.width - len(GAP), columns.least_room)
    places = max([len(titles[1]), *(cells(printable(row.place.where)) for row in rows)])
    if columns.compares_ranks and names + places > room and not (needs_places and any(row.place.line for row in rows)):
        return min(names, room + len(GAP)), 0
    places = min(places, max(room * 3 // 10, room - names))
    return min(names, room - places), places
