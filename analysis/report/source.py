"""Source files, with the cost of each line."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from hpcscope.analysis.database import views
from hpcscope.analysis.database.derived import Derived
from hpcscope.analysis.database.schema import SourceState
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import Mask
from hpcscope.analysis.diagnosis.trust import missing_lines
from hpcscope.analysis.report.costs import GAP, Cost, CostColumns, each_cost
from hpcscope.analysis.report.names import matching_files, matching_functions, not_found
from hpcscope.analysis.report.screen import BOLD, DIM, Line, Screen, Span, cells
from hpcscope.analysis.report.spread import describe_spread
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import count, percent
from hpcscope.errors import printable
from hpcscope.structure.model import describe_vectors

if TYPE_CHECKING:
    from pygments.lexer import Lexer

TAB_WIDTH = 4
LEAST_SHARE_TO_COMPARE = 0.01

# The terminal's own palette suits both light and dark backgrounds.
_TOKEN_STYLES = {
    "Comment": DIM,
    "Comment.Preproc": "magenta",
    "Keyword": "blue",
    "Keyword.Type": "cyan",
    "Literal.Number": "magenta",
    "Literal.String": "green",
    "Name.Function": BOLD,
}


@dataclass(frozen=True)
class Listing:
    path: str
    text: list[str] | None  # None without a copy
    changed: bool
    costs: dict[int, Cost]  # by line
    loops: dict[int, list[tuple[str, Cost]]]  # a description and the cost of those that start at each line

    @property
    def exclusive(self) -> float:
        return sum(cost.exclusive for cost in self.costs.values())

    def text_of(self, line: int) -> str | None:
        return self.text[line - 1] if self.text and line <= len(self.text) else None

    def excerpt(self, least: float, context: int) -> set[int]:
        """The lines with at least so much cost of their own, and their surroundings."""
        hot = [line for line, cost in self.costs.items() if cost.exclusive >= least]
        hot += [line for line, loops in self.loops.items() if any(cost.exclusive >= least for _, cost in loops)]
        last = len(self.text or ())
        return set(hot).union(*(range(max(1, line - context), min(last, line + context) + 1) for line in hot))


def source_report(
    selection: Selection, derived: Derived, target: str | None, *, context: int, least_percent: float
) -> Report:
    listings = _listings(selection, derived, _contexts_of(selection, target))
    # Whoever names a file or a function wants all of it.
    least = 0 if target else selection.total * least_percent / 100

    def rows() -> Iterator[tuple[Any, ...]]:
        for listing in listings:
            for line, cost in listing.costs.items():
                yield listing.path, line, *cost.exported(selection), listing.text_of(line)

    def text(screen: Screen) -> Iterator[Line]:
        hidden = 0
        separator: list[Line] = []
        for listing in listings:
            lines = listing.excerpt(least, context)
            hidden += len(listing.costs.keys() - lines)
            if lines:
                yield from [*separator, *_show_listing(selection, derived, screen, listing, lines)]
                separator = [[]]
        if hidden:
            yield [Span(f"{count(hidden, 'more line')} under {least_percent:g}%; --min 0 shows all", DIM)]

    notes = _notes(listings, least)
    if selection.total and not listings:
        notes.append(f"no source line of {target or 'this run'} has cost; code has lines only if it is built with -g")
    if not (target and listings):
        notes += [gap.advice for gap in missing_lines(selection)]
    return Report(("file", "line", *Cost.columns(selection, derived), "text"), rows, text, notes)


def _contexts_of(selection: Selection, target: str | None) -> Mask:
    database = selection.database
    contexts = database.contexts
    if target is None:
        return np.ones(len(contexts.parent), bool)
    if len(files := matching_files(database, target)):
        return np.isin(contexts.file, files)
    if len(functions := matching_functions(database, target)):
        return np.isin(contexts.function, functions)
    if len(files := matching_files(database, os.path.abspath(target))):
        return np.isin(contexts.file, files)
    raise not_found(database, "file or function", target, [os.path.basename(row.path) for row in database.files])


def _listings(selection: Selection, derived: Derived, among: Mask) -> list[Listing]:
    database = selection.database
    costs = derived.whole_rows(selection, lambda chosen: views.by_source_line(chosen, among))
    places = (column[costs.context].tolist() for column in (database.contexts.file, database.contexts.line))
    loops = _loops(selection, derived, among)
    listings = []
    for file, lines in groupby(zip(*places, each_cost(selection, costs, derived), strict=True), lambda row: row[0]):
        row, text = database.files[file], database.source_text(file)
        by_line = {line: cost for _, line, cost in lines}
        listings.append(
            Listing(
                row.path,
                None if text is None else split_lines(text),
                row.state == SourceState.CHANGED,
                by_line,
                loops[file],
            )
        )
    return sorted(listings, key=lambda listing: -listing.exclusive)


def _loops(selection: Selection, derived: Derived, among: Mask) -> defaultdict[int, dict[int, list[tuple[str, Cost]]]]:
    """By file and line."""
    database = selection.database
    costs = views.by_loop(selection)
    found: defaultdict[int, dict[int, list[tuple[str, Cost]]]] = defaultdict(dict)
    for context, cost in zip(costs.context.tolist(), each_cost(selection, costs, derived), strict=True):
        loop = database.loops[database.contexts.loop[context]]
        if loop.line and among[context]:
            entry = f"loop, {describe_vectors(loop.vector_bits)}", cost
            found[loop.file].setdefault(loop.line, []).append(entry)
    return found


def split_lines(text: str) -> list[str]:
    # Compilers count newlines only, whereas `splitlines` also breaks at form feeds and the like.
    return [line.rstrip("\r").expandtabs(TAB_WIDTH) for line in text.removesuffix("\n").split("\n")]


def _notes(listings: list[Listing], least: float) -> list[str]:
    relevant = [listing for listing in listings if listing.exclusive >= least]
    missing = [listing.path for listing in relevant if listing.text is None]
    changed = [listing.path for listing in relevant if listing.text is not None and listing.changed]
    return [
        f"{paths[0]} {trouble}" + (f" (and {len(paths) - 1:,} more like it)" if paths[1:] else "")
        for paths, trouble in (
            (missing, "was not found, so its lines have no text"),
            (changed, "has changed since the run, so its text may not match the costs"),
        )
        if paths
    ]


def _show_listing(
    selection: Selection, derived: Derived, screen: Screen, listing: Listing, lines: set[int]
) -> Iterator[Line]:
    code = _colour(listing, max(lines)) if screen.width else [[Span(text)] for text in listing.text or ()]

    columns = CostColumns(selection, screen, derived, inclusive_first=False, compares_ranks=False)
    digits = max(len("Line"), len(str(max(lines))))
    room = screen.width and max(screen.width - columns.width - digits - len(GAP), columns.least_room or 1)

    def across_ranks(cost: Cost) -> Iterator[Line]:
        """On a line of its own, which leaves the code its room."""
        spread = cost.inclusive_spread
        if spread and spread.max and selection.share(cost.inclusive) >= LEAST_SHARE_TO_COMPARE:
            text = f"{GAP}^ {describe_spread(spread, selection.metric.unit)}"
            yield [Span(screen.clip(text, screen.width), "cyan")]

    share = f"{GAP}{percent(selection.share(listing.exclusive))} exclusive"
    yield [Span(screen.clip_start(listing.path, screen.width and screen.width - len(share)), BOLD), Span(share, DIM)]
    yield [*columns.header(), Span("Line".rjust(digits), BOLD)]
    for index, line in enumerate(sorted(lines)):
        if listing.text and index and line - 1 not in lines:
            yield [Span(" " * columns.width + screen.glyphs.ellipsis.rjust(digits), DIM)]
        for description, cost in listing.loops.get(line, ()):
            yield [*columns.spans(cost), Span(" " * digits + GAP), Span(screen.clip(description, room), "italic")]
            yield from across_ranks(cost)
        number = Span(str(line).rjust(digits) + GAP, "" if line in listing.costs else DIM)
        spans = code[line - 1] if line <= len(code) else []
        yield [*columns.spans(listing.costs.get(line, Cost())), number, *_fit(screen, spans, room)]
        yield from across_ranks(listing.costs.get(line, Cost()))


def _fit(screen: Screen, spans: Line, room: int | None) -> Line:
    if room is None or cells(printable("".join(span.text for span in spans))) <= room:
        return spans
    fitted = []
    for span in spans:
        width = cells(printable(span.text))
        if width > room - len(screen.glyphs.ellipsis):
            fitted.append(Span(screen.clip(span.text + " " * room, room), span.style))
            break
        fitted.append(span)
        room -= width
    return fitted


def lexer_for(path: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
    from pygments.util import ClassNotFound

    try:
        return get_lexer_for_filename(path)
    except ClassNotFound:
        return get_lexer_by_name("c++")  # the standard library's headers have no known suffix


def _colour(listing: Listing, last_line: int) -> list[list[Span]]:
    if listing.text is None:
        return []
    lexer = lexer_for(listing.path)
    lines: list[list[Span]] = [[]]
    for _, token, text in lexer.get_tokens_unprocessed("\n".join(listing.text[:last_line]) + "\n"):
        kinds = (".".join(token[:length]) for length in range(len(token), 0, -1))
        style = next((_TOKEN_STYLES[kind] for kind in kinds if kind in _TOKEN_STYLES), "")
        first, *others = text.split("\n")
        lines[-1].append(Span(first, style))
        lines += [[Span(other, style)] for other in others]
    return lines
