"""The MPI report: calls by function and by call site, each rank's time, message sizes, and the rank-to-rank matrix."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.tracing import has_only_sums
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis import balance, sampling
from hpcscope.analysis.diagnosis.balance import Balance
from hpcscope.analysis.diagnosis.mpi import SIZED, CallSums, MpiWork, SizeBin
from hpcscope.analysis.report.balance import balance_document, balance_lines, culprit_lines
from hpcscope.analysis.report.costs import Place, place_at
from hpcscope.analysis.report.grid import Column, Grid, number_column, time_column
from hpcscope.analysis.report.matrix import MOST_IN_FIGURES, matrix_lines
from hpcscope.analysis.report.names import shorten
from hpcscope.analysis.report.screen import Line, Screen, cells
from hpcscope.analysis.report.spread import time_cells, time_columns
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import percent, spell_bytes
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.mpi.model import MPI_TIME, Bin

SITE_WIDTH = 36  # columns give way until a call site has this much room
BAR_WIDTH = 20
NARROWEST_WITH_BARS = 72
PAIRS_AT_ONCE = 1 << 16

_SIZE_TITLES = dict(zip(SIZED, ("Sent", "Received", "Collective", "One-sided", "Read", "Written"), strict=True))


class Request(NamedTuple):
    selection: Selection
    work: MpiWork
    balance: Balance | None
    limit: int


def _key(kind: Bin) -> str:
    return kind.name.lower()


def _sums(request: Request, found: list[CallSums]) -> tuple[list[Column], list[tuple[Any, ...]]]:
    """What the tables of functions and of sites have in common."""
    has_spread = request.selection.has_several_ranks
    whole = sum(one.time for one in found) or 1
    columns = [
        number_column("calls", "Calls"),
        Column("bytes", "Bytes", spell_bytes, is_optional=True),
        Column("share", "Share", percent, is_optional=has_spread),
        time_column("time", "Total", is_optional=has_spread),
        *(time_columns("time") if has_spread else ()),
        number_column("failed_polls", "Failed polls" * any(one.failed_polls for one in found), is_optional=True),
        *(Column(_key(kind)) for kind in SIZED),
    ]
    rows = [
        (
            *(one.calls, sum(one.bytes), one.time / whole, one.time, *(time_cells(one.spread) if one.spread else ())),
            *(one.failed_polls, *one.bytes),
        )
        for one in found
    ]
    return columns, rows


def _functions(request: Request) -> Report:
    found = request.work.functions()
    columns, sums = _sums(request, found)
    rows = [(one.name, *row) for one, row in zip(found, sums, strict=True)]
    grid = Grid([Column("name", "Function"), *columns], rows)
    width = max((len(one.name) for one in found[: request.limit or None]), default=0)
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, request.limit, name_width=width))


def _sites(request: Request) -> Report:
    database = request.selection.database
    found = request.work.sites()
    columns, sums = _sums(request, found)
    rows = []
    for one, row in zip(found, sums, strict=True):
        at = (int(getattr(database.contexts, column)[one.site]) for column in ("function", "file", "line"))
        caller = None if one.site == NONE else place_at(database, *at)
        rows.append(((one.name, caller), one.name, *(caller or [None] * len(Place._fields)), *row))
    names = [Column(key) for key in ("name", "caller", *Place._fields[1:])]
    grid = Grid([Column("", "Call site"), *names, *columns], rows)
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, request.limit, fit_site, SITE_WIDTH))


def fit_site(site: tuple[str, Place | None], width: int | None, screen: Screen) -> str:
    """The caller's name gives way before its line does, which alone tells some sites apart."""
    name, caller = site
    start = f"{name} {screen.glyphs.called_by} "
    if caller is None:
        return screen.clip(name, width)
    if width is None:
        return f"{start}{caller}"
    room = width - cells(start)
    for end in (f" ({caller.where})", f":{caller.line}") if caller.line else ("",):
        if cells(caller.name + end) <= room:
            break
    return screen.clip(start + shorten(caller.name, max(1, room - cells(end)), screen) + end, width)


def _ranks(request: Request) -> Report:
    sent, received = (request.work.bytes_by_rank(kind) for kind in (Bin.SENT, Bin.RECEIVED))
    ranks = sorted(request.balance.ranks if request.balance else (), key=lambda one: -one.compute)
    columns = [
        Column("node", "Node"),
        Column("rank", "Rank"),
        time_column("compute", "Compute"),
        time_column("mpi", "MPI"),
        Column("mpi_share", "In MPI", percent, is_optional=True),
        Column("sent", "Sent", spell_bytes, is_optional=True),
        Column("received", "Received", spell_bytes, is_optional=True),
    ]
    rows = [
        (node, rank, compute, mpi, mpi / (compute + mpi or 1), sent[rank], received[rank])
        for rank, node, compute, mpi in ranks
    ]
    grid = Grid(columns, rows)
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, request.limit))


def _sizes(request: Request) -> Report:
    by_kind = {kind: list(bins) for kind, bins in groupby(request.work.sizes(), lambda one: one.kind)}

    def text(screen: Screen) -> Iterator[Line]:
        shown = {_SIZE_TITLES[kind]: bins for kind, bins in by_kind.items()}
        sent, received = ([one[1:] for one in by_kind.get(kind, ())] for kind in (Bin.SENT, Bin.RECEIVED))
        if sent and sent == received:
            shown = {"Sent and received" if title == "Sent" else title: bins for title, bins in shown.items()}
            del shown["Received"]
        for number, (title, bins) in enumerate(shown.items()):
            yield from [[]] * bool(number)
            yield from _histogram(screen, title, bins)

    def rows() -> Iterator[tuple[Any, ...]]:
        return ((_key(kind), *one[1:]) for kind, bins in by_kind.items() for one in bins)

    return Report(("kind", "min_bytes", "max_bytes", "messages", "bytes"), rows, text)


def _histogram(screen: Screen, title: str, bins: list[SizeBin]) -> Iterator[Line]:
    def bar(messages: int) -> str:
        share = messages / max(1, *(one.messages for one in bins))
        return screen.bar(share, BAR_WIDTH) if screen.glyphs.bar else ("#" * round(share * BAR_WIDTH)).ljust(BAR_WIDTH)

    def size(amount: int) -> str:
        return spell_bytes(amount).replace(".00", "").replace(".0", "")

    has_bars = screen.width is None or screen.width >= NARROWEST_WITH_BARS
    columns = [
        Column("", f"{title}, by size"),
        number_column("", "Messages"),
        Column("", " " * has_bars, bar),
        Column("", "Bytes", spell_bytes),
    ]
    rows = [
        (f"{size(one.least)} to <{size(one.most + 1)}" if one.most else "empty", one.messages, one.messages, one.bytes)
        for one in bins
    ]
    return Grid(columns, rows).text(screen, 0)


def _matrix(request: Request) -> Report:
    traffic = request.work.traffic

    def rows() -> Iterator[tuple[int, ...]]:
        for start in range(0, len(traffic.sender), PAIRS_AT_ONCE):
            yield from zip(
                *(map(int, column[start : start + PAIRS_AT_ONCE].tolist()) for column in traffic), strict=True
            )

    def text(screen: Screen) -> Iterator[Line]:
        yield from matrix_lines(screen, traffic, request.selection.ranks)
        if len(np.union1d(request.selection.ranks, traffic.receiver)) > MOST_IN_FIGURES:
            heaviest = np.argsort(-traffic.bytes, kind="stable")[: request.limit or None]
            pairs = zip(*(column[heaviest].tolist() for column in traffic), strict=True)
            columns = [Column("", "Heaviest pairs"), number_column("", "Messages"), Column("", "Bytes", spell_bytes)]
            named = [(f"{sender} {screen.glyphs.calls} {receiver}", *sums) for sender, receiver, *sums in pairs]
            yield from [[], *Grid(columns, named).text(screen, 0)]

    return Report(traffic._fields, rows, text)


TABLES: dict[str, Callable[[Request], Report]] = {
    "sites": _sites,
    "functions": _functions,
    "ranks": _ranks,
    "sizes": _sizes,
    "matrix": _matrix,
}


def mpi_report(selection: Selection, table: str | None, limit: int, *, is_csv: bool) -> Report:
    if selection.total_of(MPI_TIME) is None:
        if selection.database.manifest.imported_from == "hpctoolkit":
            raise HpcscopeError(
                "HPCToolkit samples MPI like other code, so this database has no counts, sizes or partners; "
                "`pyprof top` shows the time in MPI's functions, and pyrun would record the rest"
            )
        cause = "they are counted without being asked for, given a shared library of an MPI that hpcscope knows"
        raise HpcscopeError(f"this run has no MPI calls; {cause}")
    table = table or ("sites" if is_csv else None)
    verdict = balance.assess(selection) if table in (None, "ranks") else None
    request = Request(selection, MpiWork(selection), verdict, limit)
    parts = {name: TABLES[name](request) for name in ([table] if table else TABLES)}
    filled = [part for part in parts.values() if next(iter(part.rows()), None)]
    first = next(iter(parts.values()))

    def text(screen: Screen) -> Iterator[Line]:
        head = [] if table else [*balance_lines(verdict, screen), *culprit_lines(selection, verdict, screen)]
        yield from head
        for number, part in enumerate(filled):
            yield from [[]] * bool(number or head)
            yield from part.text(screen)

    notes = []
    if table in (None, "ranks") and selection.database.manifest.run.measures_part:
        notes.append("each rank's compute time is known only if the whole run is measured")
    elif not filled:
        notes.append(f"this selection has {f'nothing for the table of {table}' if table else 'no MPI calls'}")
    if has_only_sums(selection.database):
        notes.append("a CUBE profile has no sizes or partners; Score-P counts collectives' bytes in bytes_sent")
    document = None if table else balance_document(verdict) | parts
    return Report(first.columns, first.rows, text, notes, document, sampling.TOPICS)
