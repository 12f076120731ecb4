"""The memory report: bytes allocated, live at the peak and never freed, by call path and process; the heap in time."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.diagnosis import sampling
from hpcscope.analysis.diagnosis.memory import HeapUse
from hpcscope.analysis.report.costs import Place, place_at
from hpcscope.analysis.report.grid import Column, Grid, number_column
from hpcscope.analysis.report.names import shorten
from hpcscope.analysis.report.screen import BOLD, DIM, Line, Screen, Span, cells
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import brief_time, count, spell_bytes
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.events import MEMLEAK
from hpcscope.runtime.memory import MEM_ALLOC
from hpcscope.runtime.model import Ending

SITE_WIDTH = 36  # columns give way until a call path has this much room
CALLERS_SHOWN = 2
CHART_HEIGHT = 6
CHART_WIDTH = 60
RISING_BLOCKS = " ▁▂▃▄▅▆▇█"
RISING_ASCII = " .:#"


class Request(NamedTuple):
    selection: Selection
    heap: HeapUse
    limit: int

    @property
    def unfinished(self) -> int:
        return sum(not Ending(process.ending).by_itself for process in self.selection.processes)


def _sum_columns(request: Request) -> list[Column]:
    return [
        Column("allocated", "Allocated", spell_bytes),
        number_column("calls", "Calls", is_optional=True),
        Column("at_peak", "At peak", spell_bytes),
        Column("leaked", "Still live" if request.unfinished else "Never freed", spell_bytes),
        number_column("leaked_blocks", "Blocks", is_optional=True),
        Column("kept"),
        Column(
            "leaked_in_startup",
            "In start-up" * bool(request.heap.total.leaked_in_startup),
            spell_bytes,
            is_optional=True,
        ),
    ]


def fit_path(path: list[Place], width: int | None, screen: Screen) -> str:
    """Callers give way first, and then the site's name, but not its line."""
    for shown in range(1 + CALLERS_SHOWN, 0, -1):
        text = f" {screen.glyphs.called_by} ".join(map(str, path[:shown]))
        if width is None or cells(text) <= width:
            return text
    end = f":{path[0].line}" if path[0].line else ""
    return screen.clip(shorten(path[0].name, max(1, (width or 0) - cells(end)), screen) + end, width)


def _sites(request: Request) -> Report:
    heap, database = request.heap, request.selection.database
    found = heap.sites()

    @cache
    def place(context: int) -> Place:
        contexts = database.contexts
        return place_at(database, *(int(one[context]) for one in (contexts.function, contexts.file, contexts.line)))

    def fit(site: int, width: int | None, screen: Screen) -> str:
        return fit_path([place(context) for context in (site, *heap.callers(site))], width, screen)

    def rows() -> Iterator[tuple[Any, ...]]:
        return ((*place(site), *sums, list(map(place, heap.callers(site)))) for site, sums in found)

    grid = Grid([Column("", "Call path"), *_sum_columns(request)], [(site, *sums) for site, sums in found])
    keys = (*Place._fields, *grid.keys, "callers")
    return Report(keys, rows, lambda screen: grid.text(screen, request.limit, fit, SITE_WIDTH))


def _processes(request: Request) -> Report:
    rows = []
    for process, sums in request.heap.processes():
        program = os.path.basename(process.commands[-1][0]) if process.commands and process.commands[-1] else "?"
        who = f"process {process.pid}" if process.rank is None else f"rank {process.rank}"
        rows.append((f"{who} ({program})", process.node, process.rank, process.pid, program, process.ending, *sums))
    names = map(Column, ("node", "rank", "pid", "program", "ending"))
    grid = Grid([Column("", "Process"), *names, *_sum_columns(request)], rows)
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, request.limit))


def _heap(request: Request) -> Report:
    curve = request.heap.curve
    origin_ns = min((process.start_ns for process in request.selection.database.processes), default=0)
    is_growth = request.heap.total.at_peak is None

    def rows() -> Iterator[tuple[float, int]]:
        return zip(((curve.time_ns - origin_ns) / 1e9).tolist(), curve.live.tolist(), strict=True)

    def text(screen: Screen) -> Iterator[Line]:
        if not len(curve.live):
            return
        least, most = min(0, int(curve.live.min())), max(1, int(curve.live.max()))
        labels = [spell_bytes(most), *[""] * (CHART_HEIGHT - 2), "-" * (least < 0) + spell_bytes(-least)]
        margin = max(map(len, labels))
        width = min(CHART_WIDTH, (screen.width or CHART_WIDTH + margin + 2) - margin - 2)
        first_ns, last_ns = int(curve.time_ns[0]), int(curve.time_ns[-1]) + 1
        edges = first_ns + np.linspace(0, last_ns - first_ns, width + 1).round().astype(np.int64)
        glyphs = RISING_BLOCKS if screen.glyphs.bar else RISING_ASCII
        steps = len(glyphs) - 1
        heights = np.ceil((curve.highest(edges) - least) / (most - least) * CHART_HEIGHT * steps).astype(np.int64)
        yield [Span("Growth of the heap in this interval" if is_growth else "Heap over time", BOLD)]
        for row, label in enumerate(labels):
            filled = np.clip(heights - (CHART_HEIGHT - 1 - row) * steps, 0, steps)
            yield [Span(f"{label:>{margin}} |", DIM), Span("".join(glyphs[level] for level in filled.tolist()))]
        start, end = (brief_time(time_ns - origin_ns) for time_ns in (first_ns, last_ns))
        yield [Span(" " * (margin + 2) + start + end.rjust(width - len(start)), DIM)]

    return Report(("time", "live"), rows, text)


TABLES: dict[str, Callable[[Request], Report]] = {"sites": _sites, "processes": _processes, "heap": _heap}


def _head(request: Request) -> Iterator[Line]:
    total = request.heap.total
    yield [
        Span("Allocated    ", BOLD),
        Span(f"{spell_bytes(total.allocated or 0)} in {count(total.calls or 0, 'call')}"),
    ]
    if total.at_peak is not None:
        several = ", the sum of each process's own peak" * (len(request.selection.processes) > 1)
        yield [Span("At the peak  ", BOLD), Span(spell_bytes(total.at_peak) + several)]
    if total.leaked is not None:
        leaked = f"{spell_bytes(total.leaked)} in {count(total.leaked_blocks or 0, 'block')}"
        kept = f"; the system's libraries keep {spell_bytes(total.kept)} for themselves" if total.kept else ""
        title = "Still live   " if request.unfinished else "Never freed  "
        yield [Span(title, BOLD), Span(leaked if total.leaked or total.leaked_blocks else "nothing"), Span(kept, DIM)]
    if total.leaked and total.leaked_in_startup:
        own, rest = map(spell_bytes, (total.leaked - total.leaked_in_startup, total.leaked_in_startup))
        startup = f"; the other {rest} is from the start-up of MPI, a GPU or Python"
        yield [Span("  of that    ", BOLD), Span(f"{own} is the program's"), Span(startup, DIM)]


def _notes(request: Request, table: str | None) -> Iterator[str]:
    if gap := request.heap.bytes_per_sample:
        yield f"these are estimates, from one sample for every {spell_bytes(gap)} allocated"
    if request.unfinished and request.heap.total.leaked is not None:
        who = count(request.unfinished, "process")
        yield f"{who} did not finish, so what was never freed there is what was live, and need not be a leak"
    if table == "heap" and not len(request.heap.curve.live):
        yield "this selection has no changes of the heap"


def memory_report(selection: Selection, table: str | None, limit: int, *, is_csv: bool) -> Report:
    run = selection.database.manifest.run
    if selection.total_of(MEM_ALLOC) is None:
        if any(event["name"] == MEMLEAK for event in run.events):
            raise HpcscopeError("no process of this run has recorded its heap")
        raise HpcscopeError("this run did not measure the heap; run it with `pyrun -e MEMLEAK`")
    if table == "heap" and not run.trace:
        raise HpcscopeError("the heap over time needs a trace; run it with `pyrun -t -e MEMLEAK`")
    table = table or ("sites" if is_csv else None)
    request = Request(selection, HeapUse(selection), limit)
    parts = {name: TABLES[name](request) for name in ([table] if table else TABLES)}
    first = next(iter(parts.values()))

    def text(screen: Screen) -> Iterator[Line]:
        if table:
            yield from first.text(screen)
            return
        yield from _head(request)
        for name, part in parts.items():
            if next(iter(part.rows()), None) and (name != "processes" or len(selection.processes) > 1):
                yield from [[], *part.text(screen)]

    facts = {"bytes_per_sample": request.heap.bytes_per_sample, "complete": not request.unfinished}
    document = None if table else request.heap.total._asdict() | facts | parts
    return Report(first.columns, first.rows, text, list(_notes(request, table)), document, sampling.TOPICS)
