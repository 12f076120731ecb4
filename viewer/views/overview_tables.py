"""The overview's short tables of named regions, I/O and the heap. Times are nanoseconds."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.diagnosis.io import IoWork
from hpcscope.analysis.diagnosis.memory import HeapUse
from hpcscope.analysis.report.costs import place_at
from hpcscope.analysis.report.regions import regions_report
from hpcscope.analysis.report.units import spell_bytes
from hpcscope.runtime.io import IO_COUNT, IO_TIME
from hpcscope.runtime.memory import MEM_ALLOC
from hpcscope.runtime.model import Ending
from hpcscope.runtime.regions import REGION_TIME
from hpcscope.viewer.session import Answer, Session

MOST_ROWS = 6


class _Row(NamedTuple):
    name: str
    amounts: Sequence[float | None]
    link: dict[str, Any]  # the state of the profile that shows it
    depth: int = 0


class _Table(NamedTuple):
    title: str
    verb: str
    columns: dict[str, str]  # each with its unit
    rows: list[_Row]
    note: str = ""


def _regions(selection: Selection) -> _Table:
    report = regions_report(selection, 0)
    found = [dict(zip(report.columns, row, strict=True)) for row in report.rows()]
    # The longest, in the order of their nest. An outer region lasts as long as those in it.
    order = sorted(range(len(found)), key=lambda index: -found[index]["elapsed"])
    rows = [
        _Row(
            one["name"],
            (one["visits"], one["elapsed"] * 1e9, one["share"]),
            {"tab": "flat", "find": one["name"]},
            len(one["path"]) - 1,
        )
        for one in (found[index] for index in (*sorted(order[:MOST_ROWS]), *order[MOST_ROWS:]))
    ]
    columns = {"Visits": "count", "Elapsed": "nanoseconds", selection.metric.name: "share"}
    return _Table("Named regions", "regions", columns, rows)


def _files(selection: Selection) -> _Table:
    link = {"tab": "bottom-up", "metric": IO_TIME}
    files = IoWork(selection).files()
    rows = [_Row(path, (sums.time, sums.read, sums.written, sums.calls), link) for path, _, sums in files]
    columns = {"Time": "nanoseconds", "Read": "bytes", "Written": "bytes", "Calls": "count"}
    return _Table("I/O, by file", "io", columns, rows)


def _heap(selection: Selection) -> _Table:
    heap, database = HeapUse(selection), selection.database
    contexts = database.contexts
    rows = []
    for site, sums in heap.sites():
        place = place_at(database, *(int(one[site]) for one in (contexts.function, contexts.file, contexts.line)))
        link = {"tab": "top-down", "metric": MEM_ALLOC, "context": site}
        rows.append(_Row(str(place), (sums.allocated, sums.at_peak, sums.leaked), link))
    has_ended = all(Ending(process.ending).by_itself for process in selection.processes)
    columns = dict.fromkeys(("Allocated", "At peak", "Never freed" if has_ended else "Still live"), "bytes")
    gap = heap.bytes_per_sample
    note = f"Estimates, from one sample for every {spell_bytes(gap)} allocated." if gap else ""
    return _Table("The heap, by call path", "memory", columns, rows, note)


def tables(session: Session) -> Iterator[Answer]:
    for metric, make in ((REGION_TIME, _regions), (IO_COUNT, _files), (MEM_ALLOC, _heap)):
        if session.whole.total_of(metric) and (table := make(session.whole)).rows:
            yield {
                "title": table.title,
                "columns": list(table.columns),
                "units": list(table.columns.values()),
                "rows": [row._asdict() for row in table.rows[:MOST_ROWS]],
                "more": max(len(table.rows) - MOST_ROWS, 0),
                "note": table.note,
                "command": shlex.join(["pyprof", table.verb, *session.arguments]),
            }
