"""The report of pyprof path: wait states, the optimisation order, and predictions."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import NANOSECONDS
from hpcscope.analysis.database.selection import CPUTIME, DEFAULT_METRICS, Selection
from hpcscope.analysis.database.trees import NONE, Mask, sum_by
from hpcscope.analysis.diagnosis import sampling
from hpcscope.analysis.diagnosis.causes.analysis import Causes, Change, analyse
from hpcscope.analysis.diagnosis.causes.caveats import caveats
from hpcscope.analysis.diagnosis.causes.graph import COLLECTIVE_WAITS, WAIT_STATES, Wait
from hpcscope.analysis.diagnosis.causes.keys import dense, largest_in_runs, pack, run_starts, totals
from hpcscope.analysis.diagnosis.causes.regions import rate_regions
from hpcscope.analysis.report.costs import Place, place_at
from hpcscope.analysis.report.grid import Column, Grid, time_column
from hpcscope.analysis.report.layout import heading, paragraph
from hpcscope.analysis.report.mpi import SITE_WIDTH, fit_site
from hpcscope.analysis.report.names import matching_functions, not_found, path_end, shorten
from hpcscope.analysis.report.screen import Line, Screen, cells
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import brief_time, percent, spell
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.events import DEFAULT_PERIOD_US
from hpcscope.runtime.traces import take

SLIGHT_WAITING = 0.05  # of the span

_TITLES = {
    Wait.ALL_TO_ALL: "all-to-all",
    Wait.INIT_AND_FINALIZE: "start and end",
    Wait.OPENMP_BARRIER: "OpenMP barrier",
    Wait.OPENMP_TASKS: "OpenMP tasks",
    Wait.GPU_BLOCKING: "GPU blocking",
    Wait.GPU_POLLING: "GPU polling",
    Wait.GPU_NEEDLESS: "GPU needless",
}


class Question(NamedTuple):
    by: str
    what_if: Sequence[tuple[str, float]]
    balanced: bool

    @property
    def has_changes(self) -> bool:
        return bool(self.what_if or self.balanced)


def _title(kind: Wait) -> str:
    return _TITLES.get(kind, kind.name.lower().replace("_", " "))


def path_report(selection: Selection, question: Question, table: str | None, limit: int, *, is_csv: bool) -> Report:
    database = selection.database
    causes = analyse(database)
    if causes is None:
        raise HpcscopeError(f"this run has no trace; measure it again with `{_with_trace(database)}`")
    changes = [Change(_named(database, causes, name), factor) for name, factor in question.what_if]
    predicted_ns = float(causes.span_ns)
    if question.has_changes:
        predicted_ns = causes.predict(changes, balance_threads=question.balanced, balance_ranks=question.balanced)

    is_chosen = _chosen_lanes(selection, causes)
    waits = causes.waits
    by_kind = sum_by(waits.kind, waits.ns * is_chosen[waits.lane], len(Wait)).tolist()
    parts = {
        "regions": _regions(database, causes, is_chosen, question.by, limit),
        "wait_sites": _wait_sites(database, causes, is_chosen, limit),
        "lanes": _lanes(database, causes, is_chosen, limit),
    }
    warnings = list(caveats(database, causes))
    document = {
        "span": causes.span_ns / 1e9,
        "predicted_span": predicted_ns / 1e9,
        "waits": {kind.name.lower(): by_kind[kind] / 1e9 for kind in WAIT_STATES if kind not in COLLECTIVE_WAITS}
        | {"collective": sum(by_kind[kind] for kind in COLLECTIVE_WAITS) / 1e9},
        "collective_waits": {kind.name.lower(): by_kind[kind] / 1e9 for kind in COLLECTIVE_WAITS},
        **parts,
        "warnings": warnings,
    }
    prediction = _prediction(question, causes.span_ns, predicted_ns) if question.has_changes else ""

    def text(screen: Screen) -> Iterator[Line]:
        if not table:
            yield from heading(selection, screen, f"{spell(causes.span_ns, NANOSECONDS)} critical path")
            yield from paragraph(screen, "Waiting", _waiting(by_kind, causes))
        yield from paragraph(screen, "What if", prediction)
        filled = (part for name, part in parts.items() if table in (None, name) and next(iter(part.rows()), None))
        for part in filled:
            yield from [[]] * bool(prediction or not table)
            yield from part.text(screen)

    first = parts[table or "regions"]
    notes = [f"warning: {warning}" for warning in warnings]
    if question.by in ("loop", "kernel") and not next(iter(parts["regions"].rows()), None):
        notes.append(f"no {question.by} is on the critical path or to blame; try --by function")
    if prediction and is_csv:
        notes.append(f"what if {prediction}")
    return Report(first.columns, first.rows, text, notes, None if table else document, sampling.TOPICS)


def _with_trace(database: Database) -> str:
    run = database.manifest.run
    words = [_spell_event(event) for event in run.events]
    words = [] if words == [CPUTIME] else [word for event in words for word in ("-e", event)]
    return shlex.join(["pyrun", "-t", *words, *run.command])


def _spell_event(event: dict[str, Any]) -> str:
    name, period = event["name"], event["period"]
    if event.get("frequency"):
        return f"{name}@f{event['frequency']}"
    is_usual = not period or (name in DEFAULT_METRICS and period == DEFAULT_PERIOD_US)
    return str(name) if is_usual else f"{name}@{period}"


def _named(database: Database, causes: Causes, name: str) -> Mask:
    places = causes.places
    loops = [
        index for index, loop in enumerate(database.loops) if name in (loop.name, loop.name.removeprefix("loop at "))
    ]
    functions = [index for index, row in enumerate(places.functions) if row.name == name]
    if not loops and not functions and not (functions := matching_functions(database, name).tolist()):
        raise not_found(database, "function, loop or kernel", name, [loop.name for loop in database.loops])
    return np.asarray(np.isin(places.loop, loops) | (np.isin(places.function, functions) & places.is_frame))


def _chosen_lanes(selection: Selection, causes: Causes) -> Mask:
    """A stream goes with its process, and the time before any start only with the whole run."""
    lanes, threads = causes.lanes, selection.is_chosen
    streams = np.isin(lanes.process[lanes.first_stream :], lanes.process[1 : lanes.first_stream][threads])
    return np.concatenate([[threads.all()], threads, streams])


def _waiting(by_kind: list[float], causes: Causes) -> str:
    total = sum(by_kind[kind] for kind in WAIT_STATES)
    if not total:
        return "none"
    largest = sorted((kind for kind in WAIT_STATES if by_kind[kind] >= total / 100), key=lambda kind: -by_kind[kind])
    kinds = ", ".join(f"{_title(kind)} {brief_time(by_kind[kind])}" for kind in largest)
    is_slight = causes.waiting_ns < SLIGHT_WAITING * causes.span_ns
    return f"{brief_time(total)} in all: {kinds}" + "; so little that the path matters more than the blame" * is_slight


def _prediction(question: Question, span_ns: int, predicted_ns: float) -> str:
    changes = [f"{name} took {factor:g} times as long" for name, factor in question.what_if]
    changes += ["work were shared evenly"] * question.balanced
    gain = 1 - predicted_ns / (span_ns or 1)
    effect = f"{abs(gain):.1%} {'less' if gain > 0 else 'more'}" if abs(gain) >= 0.0005 else "no change"
    return f"{' and '.join(changes)}: {spell(predicted_ns, NANOSECONDS, span_ns)}, {effect}"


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


def _regions(database: Database, causes: Causes, is_chosen: Mask, by: str, limit: int) -> Report:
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
        time_column("critical_path_time", "Time", is_optional=True),
        Column("blame", "Blame", percent),
        time_column("blame_time", "Time ", is_optional=True),
    ]
    grid = Grid(columns, rows)
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, limit, fit, SITE_WIDTH))


def lane_name(database: Database, causes: Causes, lane: int) -> str:
    lanes = causes.lanes
    process = database.processes[lanes.process[lane]]
    owner = [f"rank {process.rank}" if process.rank is not None else f"pid {process.pid}"]
    if lane >= lanes.first_stream:
        stream = database.streams[lane - lanes.first_stream]
        own = [f"GPU {database.devices[stream.device].number} stream {stream.number}"]
    else:
        own = (
            [f"thread {thread}"]
            if (thread := database.profiles[lane - 1].thread) or len(database.processes) == 1
            else []
        )
    return " ".join(owner * (len(database.processes) > 1) + own)


def _wait_sites(database: Database, causes: Causes, is_chosen: Mask, limit: int) -> Report:
    places, waits = causes.places, causes.waits
    waits = take(waits, np.isin(waits.kind, WAIT_STATES) & is_chosen[waits.lane])
    call = places.frame[waits.place]
    line = np.where(places.parent[call] == NONE, NONE, places.shown[places.parent[call]])
    where = (np.append(column, NONE)[line] for column in database.contexts[3:6])
    site, first = dense(pack(waits.kind, places.answering_function[call], *where))

    def foremost(lane: Any) -> list[str]:
        (of_site, lanes), ns = totals(waits.ns, site, lane)
        return [lane_name(database, causes, one) for one in lanes[largest_in_runs(run_starts(of_site), ns)].tolist()]

    rows: list[tuple[Any, ...]] = []
    sums = sum_by(site, waits.ns, len(first)).tolist()
    for row, ns, waiter, cause in zip(
        first.tolist(), sums, foremost(waits.lane), foremost(waits.cause_lane), strict=True
    ):
        name, kind = _place(database, causes, int(call[row])).name, Wait(waits.kind[row])
        caller = None if line[row] == NONE else _place(database, causes, int(line[row]), of_line=True)
        rows.append(((name, caller), ns, kind.name.lower(), _title(kind), name, *(caller or [None] * 4), waiter, cause))
    columns = [
        Column("", "Waits in"),
        time_column("time", "Waited"),
        Column("kind"),
        Column("", "Kind"),
        *map(Column, ("name", "caller", *Place._fields[1:])),
        Column("waiter", "Mostly", is_optional=True),
        Column("cause", "For", is_optional=True),
    ]
    grid = Grid(columns, sorted(rows, key=lambda row: -row[1]))
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, limit, fit_site, SITE_WIDTH - 6))


def _lanes(database: Database, causes: Causes, is_chosen: Mask, limit: int) -> Report:
    lanes, waits = causes.lanes, causes.waits
    path_ns, blame_ns, waited_ns = (
        sum_by(rows.lane, rows.ns, len(lanes)) * is_chosen
        for rows in (causes.on_path, causes.blame, take(waits, np.isin(waits.kind, WAIT_STATES)))
    )
    shares = path_ns / (causes.span_ns or 1), blame_ns / (causes.blame.ns.sum() or 1)
    shown = 1 + np.flatnonzero((path_ns + blame_ns + waited_ns)[1:])
    order = shown[np.argsort(-(shares[0] + shares[1])[shown], kind="stable")]
    facts = zip(order.tolist(), *(column[order].tolist() for column in (lanes.rank, *shares, waited_ns)), strict=True)
    rows = [(lane_name(database, causes, lane), None if rank == NONE else rank, *rest) for lane, rank, *rest in facts]
    columns = [
        Column("name", "Thread or stream"),
        Column("rank"),
        Column("critical_path", "On path", percent),
        Column("blame", "Blame", percent),
        time_column("waiting", "Waited"),
    ]
    grid = Grid(columns, rows)
    return Report(grid.keys, grid.exported, lambda screen: grid.text(screen, limit))
