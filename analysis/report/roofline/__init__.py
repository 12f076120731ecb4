"""The roofline report: what bounds each hot loop, and how far below that it is."""

import textwrap
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.diagnosis import simulation
from hpcscope.analysis.diagnosis.roofline.loops import Run
from hpcscope.analysis.diagnosis.roofline.model import Roofline, roofline
from hpcscope.analysis.diagnosis.roofline.quantities import Quantity
from hpcscope.analysis.report.grid import Grid
from hpcscope.analysis.report.layout import WIDTH, paragraph
from hpcscope.analysis.report.names import shorten
from hpcscope.analysis.report.roofline.notes import gaps, provenance, roof_lines, warnings
from hpcscope.analysis.report.roofline.partner import with_partner
from hpcscope.analysis.report.roofline.rows import loop_grid, place_of
from hpcscope.analysis.report.roofline.words import verdict
from hpcscope.analysis.report.screen import BOLD, DIM, Line, Screen, Span
from hpcscope.analysis.report.table import Report
from hpcscope.command import say

LEAST_SHARE = 0.01  # of the first loop's time, or else of its work, for a loop to get a paragraph
LEGEND = (
    "FLOP/B is operations for each byte that instructions load or store, and Memory for each byte fetched from "
    "memory. A store that misses fetches its line; writing it back is not counted. Rates are for one thread."
)


def report(selections: Sequence[Selection], options: Namespace) -> Report:
    runs = [Run(str(source), selection) for source, selection in zip(options.sources, selections, strict=True)]
    completed = with_partner(runs, partial(say, "pyprof"), options.rank, options.thread)
    found = roofline(completed, options.peaks, afresh=options.remeasure)
    grid = loop_grid(found)
    warned = list(warnings(found))
    origins = {"time": Quantity.TIME, "operations": Quantity.OPERATIONS, "fetched_bytes": Quantity.FETCHED}
    document = {
        "sources": {key: run.name if (run := found.origins.get(one)) else None for key, one in origins.items()},
        "simulated": any(run.is_simulated for run in found.origins.values()),
        "peaks": found.peaks and found.peaks.document(),
        "warnings": warned,
        "loops": Report(grid.keys, grid.exported, lambda _: ()),
    }
    notes = [*(f"warning: {text}" for text in warned), *gaps(found)]
    text = partial(_text, found, grid, limit=options.limit)
    return Report(grid.keys, grid.exported, text, notes, document, needless_warnings=[simulation.TOPIC])


def _text(found: Roofline, grid: Grid, screen: Screen, limit: int) -> Iterator[Line]:
    yield from paragraph(screen, "Sources", provenance(found))
    for number, line in enumerate(roof_lines(found)):
        yield from paragraph(screen, "" if number else "Roofs", line)
    yield []
    if not found.points:
        yield [Span("No loops have cost in this selection.")]
        return
    yield from grid.text(screen, limit)
    if Quantity.OPERATIONS not in found.origins:
        return
    yield []
    yield from _wrapped(screen, LEGEND, style=DIM)
    points = found.points[: limit or None]
    weights = [point.share or point.amounts.get(Quantity.MOVED, 0) + (point.operations or 0) for point in points]
    for point, weight in zip(points, weights, strict=True):
        if weight >= LEAST_SHARE * max(weights):
            yield []
            yield [Span(shorten(place_of(point).title, screen.width, screen), BOLD)]
            yield from _wrapped(screen, verdict(point, found.peaks), indent="  ")


def _wrapped(screen: Screen, text: str, indent: str = "", style: str = "") -> Iterator[Line]:
    for line in textwrap.wrap(text, (screen.width or WIDTH) - len(indent), break_on_hyphens=False):
        yield [Span(indent + line, style)]
