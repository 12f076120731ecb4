"""The I/O report: bytes, calls, time and bandwidth by file and by call site, and the sizes of reads and writes."""

from collections.abc import Callable, Iterator
from typing import Any

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis import sampling
from hpcscope.analysis.diagnosis.io import IoWork, Sums
from hpcscope.analysis.report.costs import Place, place_at
from hpcscope.analysis.report.grid import Column, Grid, number_column, time_column
from hpcscope.analysis.report.mpi import SITE_WIDTH, fit_site
from hpcscope.analysis.report.screen import Line, Screen, Span, cells
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import brief_time, count, spell_bytes
from hpcscope.errors import HpcscopeError, printable
from hpcscope.runtime.events import IO

_SUMS = [
    time_column("time", "Time"),
    Column("read", "Read", spell_bytes),
    Column("written", "Written", spell_bytes),
    number_column("calls", "Calls"),
    Column("bandwidth", "Bandwidth", lambda rate: f"{spell_bytes(rate)}/s", is_optional=True),
    Column("reads"),
    Column("writes"),
    time_column("read_time"),
    time_column("write_time"),
    Column("read_bandwidth"),
    Column("write_bandwidth"),
]


def _cells(sums: Sums) -> list[Any]:
    return [getattr(sums, column.key) for column in _SUMS]


def _fit_path(path: str, width: int | None, screen: Screen) -> str:
    """The end of a path says the most."""
    path = printable(path)
    if width is None or cells(path) <= width:
        return path
    path = path[-width:]
    while path and cells(screen.glyphs.ellipsis + path) > width:
        path = path[1:]
    return screen.glyphs.ellipsis + path


def _files(selection: Selection, work: IoWork, limit: int) -> Report:
    processes = number_column("processes", "Processes" * (len(selection.processes) > 1), is_optional=True)
    rows = [(one.path, *_cells(one.sums), one.processes) for one in work.files()]
    grid = Grid([Column("path", "File"), *_SUMS, processes], rows)
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, limit, _fit_path))


def _sites(selection: Selection, work: IoWork, limit: int) -> Report:
    database = selection.database
    rows = []
    for one in work.sites():
        at = (int(getattr(database.contexts, column)[one.site]) for column in ("function", "file", "line"))
        caller = None if one.site == NONE else place_at(database, *at)
        place = caller or [None] * len(Place._fields)
        rows.append(((one.name, caller), one.name, *place, *_cells(one.sums), one.files, one.path))
    names = [Column(key) for key in ("name", "caller", *Place._fields[1:])]
    grid = Grid([Column("", "Call site"), *names, *_SUMS, Column("files"), Column("path")], rows)
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, limit, fit_site, SITE_WIDTH))


def _sizes(_selection: Selection, work: IoWork, limit: int) -> Report:
    def size(amount: int) -> str:
        return spell_bytes(amount).replace(".00", "").replace(".0", "")

    rows = []
    for kind, least, most, calls, moved, time in work.sizes():
        name = kind.name.lower()
        span = f"{size(least)} to <{size(most + 1)}" if most > 1 else "1 B" if most else "nothing"
        rows.append((f"{name.replace('_', ' ')}s of {span}", name, least, most, time, moved, calls))
    columns = [
        Column("", "Size"),
        *map(Column, ("kind", "min_bytes", "max_bytes")),
        time_column("time", "Time"),
        Column("bytes", "Bytes", spell_bytes),
        number_column("calls", "Calls"),
    ]
    grid = Grid(columns, rows)
    costliest = Grid(columns, sorted(rows, key=lambda row: -row[4]))
    return Report(grid.keys, grid.exported, lambda screen: costliest.text(screen, limit))


TABLES: dict[str, Callable[[Selection, IoWork, int], Report]] = {"files": _files, "sites": _sites, "sizes": _sizes}


def io_report(selection: Selection, table: str | None, limit: int, *, is_csv: bool) -> Report:
    if all(event["name"] != IO for event in selection.database.manifest.run.events):
        raise HpcscopeError("this run did not measure I/O; measure it with `pyrun -e IO`")
    table = table or ("files" if is_csv else None)
    work = IoWork(selection)
    parts = {name: TABLES[name](selection, work, limit) for name in ([table] if table else TABLES)}
    filled = [part for part in parts.values() if next(iter(part.rows()), None)]
    first, total = next(iter(parts.values())), work.total

    def text(screen: Screen) -> Iterator[Line]:
        if not table and filled:
            moved = f"{spell_bytes(total.read)} read and {spell_bytes(total.written)} written"
            yield [Span(f"{moved}; {count(total.calls, 'call')} took {brief_time(total.time)}")]
        for number, part in enumerate(filled):
            yield from [[]] * bool(number or not table)
            yield from part.text(screen)

    notes = [] if filled else [f"this selection has {f'nothing for the table of {table}' if table else 'no I/O calls'}"]
    totals = Grid(_SUMS, [_cells(total)]).documents()[0]
    return Report(first.columns, first.rows, text, notes, None if table else totals | parts, sampling.TOPICS)
