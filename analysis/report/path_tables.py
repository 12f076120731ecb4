"""The tables of pyprof path: regions, the places that wait, and threads and streams."""

import os
from collections import Counter
from typing import Any

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ProcessRow
from hpcscope.analysis.database.trees import NONE, Mask, follow, group_rows, sum_by
from hpcscope.analysis.diagnosis.causes.analysis import Causes
from hpcscope.analysis.diagnosis.causes.graph import WAIT_STATES, Wait
from hpcscope.analysis.diagnosis.causes.keys import largest_in_runs, pack, run_starts, totals
from hpcscope.analysis.diagnosis.causes.places import NOT_STARTED
from hpcscope.analysis.diagnosis.causes.regions import rate_regions
from hpcscope.analysis.report.costs import Place, place_at
from hpcscope.analysis.report.grid import Column, Grid, time_column
from hpcscope.analysis.report.mpi import SITE_WIDTH, fit_site
from hpcscope.analysis.report.names import path_end, shorten
from hpcscope.analysis.report.screen import Screen, cells
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import percent
from hpcscope.runtime.traces import take

LONGEST_PROGRAM_NAME = 15

_TITLES = {
    Wait.ALL_TO_ALL: "all-to-all",
    Wait.INIT_AND_FINALIZE: "init/finalize",
    Wait.OPENMP_BARRIER: "OpenMP barrier",
    Wait.OPENMP_TASKS: "OpenMP tasks",
    Wait.GPU_BLOCKING: "GPU blocking",
    Wait.GPU_POLLING: "GPU polling",
    Wait.GPU_NEEDLESS: "needless GPU sync",
}


def wait_title(kind: Wait) -> str:
    return _TITLES.get(kind, kind.name.lower().replace("_", " "))


def _place(database: Database, causes: Causes, place: int, *, of_line: bool = False) -> Place:
    """A function where it is defined, or else a loop or a line."""
    places, contexts = causes.places, database.contexts
    function = int(places.answering_function[place])
    if function >= len(database.functions):
        return Place(places.functions[function].name, None, None, None)
    if of_line or places.loop[place] != NONE:
        found = place_at(database, function, int(contexts.file[place]), int(contexts.line[place]))
        return found if of_line else found._replace(name=database.loops[places.loop[place]].name)
    return place_at(database, function, database.functions[function].file, database.functions[function].line)


def regions_table(database: Database, causes: Causes, is_chosen: Mask, by: str, limit: int) -> Report:
    def fit(region: tuple[Place, list[str]], width: int | None, screen: Screen) -> str:
        place, names = region
        if by == "path":
            return "".join(path_end(names, width or 10**6, screen))
        name = f"{names[-1]}: {place.name}" if by == "loop" else place.name
        end = f" ({place.where})" if place.line and by != "loop" else ""
        return name + end if width is None or cells(name + end) <= width else shorten(name, width, screen)

    rows = []
    for region in rate_regions(causes, by, is_chosen):
        place = _place(database, causes, region.place)
        names = causes.places.names_along(region.place, most=None if by == "path" else 1)
        exported = place._replace(name=";".join(names)) if by == "path" else place
        rows.append(
            (
                (place, names),
                *exported,
                region.rating,
                region.critical_path,
                region.path_ns,
                region.blame,
                region.blame_ns,
            )
        )
    columns = [
        Column("", {"path": "Call path"}.get(by, by.capitalize())),
        *map(Column, Place._fields),
        Column("rating", "Rating", lambda rating: f"{rating:.3f}"),
        Column("critical_path", "On path", percent),
        time_column("critical_path_time", "Path time", is_optional=True),
        Column("blame", "Blame", percent),
        time_column("blame_time", "Waits caused", is_optional=True),
    ]
    grid = Grid(columns, rows)
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, limit, fit, SITE_WIDTH))


def lane_names(database: Database, causes: Causes) -> list[str]:
    """As short as tells them apart."""
    lanes, processes = causes.lanes, database.processes
    with_rank = Counter(process.rank for process in processes)

    def name_process(process: ProcessRow) -> str:
        if process.rank is not None:
            return f"rank {process.rank}" + f" pid {process.pid}" * (with_rank[process.rank] > 1)
        program = os.path.basename(next((words[0] for words in process.commands[::-1] if words), ""))
        return f"{program[:LONGEST_PROGRAM_NAME]} pid {process.pid}".lstrip()

    owners = [name_process(process) for process in processes] if len(processes) > 1 else [""]
    own = [f"thread {one.thread}" if one.thread or len(processes) == 1 else "" for one in database.profiles]
    own += [f"GPU {database.devices[one.device].number} stream {one.number}" for one in database.streams]
    names = (f"{owners[process]} {name}" for process, name in zip(lanes.process[1:].tolist(), own, strict=True))
    return [NOT_STARTED, *map(str.strip, names)]


def wait_sites_table(database: Database, causes: Causes, names: list[str], is_chosen: Mask, limit: int) -> Report:
    places, waits, contexts = causes.places, causes.waits, database.contexts
    waits = take(waits, np.isin(waits.kind, WAIT_STATES) & is_chosen[waits.lane])
    call = places.frame[waits.place]
    line = np.where(places.parent[call] == NONE, NONE, places.shown[places.parent[call]])
    where = (follow(column, line) for column in (contexts.function, contexts.file, contexts.line))
    site, first = group_rows(pack(waits.kind, places.answering_function[call], *where))

    def foremost(lane: Any) -> list[str]:
        (of_site, lanes), ns = totals(waits.ns, site, lane)
        return [names[one] for one in lanes[largest_in_runs(run_starts(of_site), ns)].tolist()]

    rows: list[tuple[Any, ...]] = []
    sums = sum_by(site, waits.ns, len(first)).tolist()
    for row, ns, waiter, cause in zip(
        first.tolist(), sums, foremost(waits.lane), foremost(waits.cause_lane), strict=True
    ):
        name, kind = _place(database, causes, int(call[row])).name, Wait(waits.kind[row])
        caller = None if line[row] == NONE else _place(database, causes, int(line[row]), of_line=True)
        rows.append(
            ((name, caller), ns, kind.name.lower(), wait_title(kind), name, *(caller or [None] * 4), waiter, cause)
        )
    columns = [
        Column("", "Waits in"),
        time_column("time", "Waited"),
        Column("kind"),
        Column("", "Kind"),
        *map(Column, ("name", "caller", *Place._fields[1:])),
        Column("waiter", "Mostly by", is_optional=True),
        Column("cause", "Mostly for", is_optional=True),
    ]
    grid = Grid(columns, sorted(rows, key=lambda row: -row[1]))
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, limit, fit_site, SITE_WIDTH - 6))


def lanes_table(causes: Causes, names: list[str], is_chosen: Mask, limit: int) -> Report:
    lanes, waits = causes.lanes, causes.waits
    path_ns, blame_ns, waited_ns = (
        sum_by(rows.lane, rows.ns, len(lanes)) * is_chosen
        for rows in (causes.on_path, causes.blame, take(waits, np.isin(waits.kind, WAIT_STATES)))
    )
    shares = path_ns / (causes.span_ns or 1), blame_ns / (causes.blame.ns.sum() or 1)
    shown = 1 + np.flatnonzero((path_ns + blame_ns + waited_ns)[1:])
    order = shown[np.argsort(-(shares[0] + shares[1])[shown], kind="stable")]
    facts = zip(order.tolist(), *(column[order].tolist() for column in (lanes.rank, *shares, waited_ns)), strict=True)
    rows = [(names[lane], None if rank == NONE else rank, *rest) for lane, rank, *rest in facts]
    columns = [
        Column("name", "Thread/stream"),
        Column("rank"),
        Column("critical_path", "On path", percent),
        Column("blame", "Blame", percent),
        time_column("waiting", "Waited"),
    ]
    grid = Grid(columns, rows)
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, limit))
