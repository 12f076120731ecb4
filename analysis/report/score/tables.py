"""The tables of a score: by class, by region and by rank."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hpcscope.analysis.database.trees import Mask
from hpcscope.analysis.diagnosis.score.ledger import ALL, FLT, Ledger, Sums
from hpcscope.analysis.report.grid import Column, Grid, time_column
from hpcscope.analysis.report.units import brief_time, percent, spell_bytes


def _count(number: int) -> str:
    return f"{number:,}" if number else "-"


def visit_time(nanoseconds: float) -> str:
    return f"{nanoseconds:.0f} ns" if nanoseconds < 999.5 else brief_time(nanoseconds)


def _columns(ledger: Ledger) -> list[Column]:
    has_visits, has_samples = ledger.entries.visits.any(), ledger.entries.samples.any()
    return [
        Column("bytes", "Trace", spell_bytes),
        Column("max_bytes", f"Largest {owner_noun(ledger)}" * (len(ledger.owners) > 1), spell_bytes, is_optional=True),
        Column("visits", "Visits" * bool(has_visits), _count),
        Column("samples", "Samples" * bool(has_samples), _count, is_optional=True),
        time_column("time", "Time"),
        Column("time_share", "Share", percent, is_optional=True),
        Column("time_per_visit", "Per visit", visit_time, is_time=True),
    ]


def owner_noun(ledger: Ledger) -> str:
    return "rank" if any(owner.rank is not None for owner in ledger.owners) else "process"


def _cells(ledger: Ledger, sums: Sums) -> list[list[Any]]:
    whole_ns = float(ledger.entries.time_ns.sum()) or 1.0
    return [
        [
            round(size),
            round(most),
            round(visits),
            round(samples),
            time,
            time / whole_ns,
            visited / visits if visits and visited else None,
        ]
        for visits, samples, time, size, most, visited in zip(*(column.tolist() for column in sums), strict=True)
    ]


def _largest_first(rows: Sequence[Sequence[Any]], at: int) -> list[Sequence[Any]]:
    """`at` is where `_cells` begin. As in scorep-score, the largest trace of one rank decides."""
    kept = (row for row in rows if any(row[at : at + 5]))
    return sorted(kept, key=lambda row: (-row[at + 1], -row[at], -row[at + 4], row[0]))


def classes(ledger: Ledger, removed: Mask | None = None) -> Grid:
    """What a filter has `removed` is the class FLT, and is not in ALL."""
    names = sorted({region.kind for region in ledger.regions} | {FLT})
    kind = np.array([names.index(region.kind) for region in ledger.regions], np.int64)[ledger.entries.region]
    sums = ledger.sums(kind if removed is None else np.where(removed, names.index(FLT), kind), len(names))
    rows = _largest_first([(name, *cells) for name, cells in zip(names, _cells(ledger, sums), strict=True)], 1)
    (total,) = _cells(ledger, ledger.total(None if removed is None else ~removed))
    title = "Class" if removed is None else "Class, with the filter"
    return Grid(
        [Column("class", title), *_columns(ledger)], [(ALL, *total), *sorted(rows, key=lambda row: row[0] == FLT)]
    )


def regions(ledger: Ledger, removed: Mask | None) -> Grid:
    is_excluded = np.zeros(len(ledger.regions), bool)
    if removed is not None:
        is_excluded[ledger.entries.region[removed]] = True
    rows = [
        (region.name, region.kind, excluded, *cells, region.file, region.mangled_name)
        for region, excluded, cells in zip(
            ledger.regions, is_excluded.tolist(), _cells(ledger, ledger.by_region), strict=True
        )
    ]
    mark = Column("excluded", "Filter" * (removed is not None), lambda excluded: "out" if excluded else "")
    columns = [Column("name", "Region"), Column("class", "Class"), mark, *_columns(ledger)]
    return Grid([*columns, Column("file"), Column("mangled_name")], _largest_first(rows, 3))


def ranks(ledger: Ledger, removed: Mask | None) -> Grid:
    owner, count = ledger.entries.owner, len(ledger.owners)
    whole = ledger.sums(owner, count)
    left = [None] * count if removed is None else list(map(round, ledger.sums(owner, count, ~removed).bytes.tolist()))
    rows = [
        (one.name, one.rank, round(size), kept, round(visits), time)
        for one, size, kept, visits, time in zip(
            ledger.owners, whole.bytes.tolist(), left, whole.visits.tolist(), whole.time_ns.tolist(), strict=True
        )
    ]
    columns = [
        Column("name", owner_noun(ledger).capitalize()),
        Column("rank"),
        Column("bytes", "Trace", spell_bytes),
        Column("filtered_bytes", "Filtered", spell_bytes),
        Column("visits", "Visits", _count),
        time_column("time", "Time"),
    ]
    return Grid(columns, sorted(rows, key=lambda row: -row[2]))
