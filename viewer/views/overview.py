"""The overview. Times are nanoseconds."""

from typing import Any

import numpy as np

from hpcscope.analysis.database import views
from hpcscope.analysis.database.schema import Values
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import Mask, sum_by
from hpcscope.analysis.diagnosis import balance, events, gpu, sampling, trust
from hpcscope.analysis.diagnosis.findings.evidence import LEAST_SHARE, has_longer_trace
from hpcscope.analysis.report.costs import cost_rows
from hpcscope.analysis.report.findings import KEYS, Findings
from hpcscope.analysis.report.gpu import headline
from hpcscope.analysis.report.summary import MOST_TRACE_RECORDS
from hpcscope.viewer.session import Answer, Question, Session, Stored, View
from hpcscope.viewer.views.overview_tables import tables

MOST_FUNCTIONS = 8


def _overview(session: Session, _: Question) -> Answer:
    selection = session.whole
    manifest = session.database.manifest
    split, in_library = balance.assess(selection), balance.under_mpi_calls(session.database)
    return {
        "elapsed": selection.elapsed_ns,
        "started": "" if manifest.imported_from else manifest.run.started,
        "ranks": len(selection.ranks),
        "processes": len(selection.processes),
        "threads": len(selection.profiles),
        "nodes": sorted({process.node for process in selection.processes}),
        "metric": {"name": selection.metric.name, "unit": selection.metric.unit, "total": selection.total},
        "totals": {metric.name: total for metric, total in selection.totals.items()},
        "split": split and split.split._asdict(),
        "efficiency": split and split.efficiency and split.efficiency._asdict(),
        "gpu": {"headline": headline(selection), "uses": [use._asdict() for use in gpu.GpuWork(selection).uses]},
        "balance": _by_rank(split) if split and len(split.ranks) > 1 else _by_thread(selection),
        "functions": _functions(selection, in_library),
        "tables": list(tables(session)),
        "trust": _trust(selection, in_library),
    }


def _by_rank(split: balance.Balance) -> dict[str, Any]:
    ranks = sorted(split.ranks)
    return {
        "of": "rank",
        "numbers": [one.rank for one in ranks],
        "compute": np.array([one.compute for one in ranks], np.float64),
        "mpi": np.array([one.mpi for one in ranks], np.float64),
    }


def _by_thread(selection: Selection) -> dict[str, Any]:
    database = selection.database
    is_metric = np.array([metric == selection.metric for metric in database.metrics], bool)
    totals = np.zeros(len(database.profiles))
    for piece in database.pieces(Values, np.arange(len(totals))):
        totals += sum_by(piece.profile, piece.value * is_metric[piece.metric], len(totals))
    used = np.flatnonzero(totals)
    profiles = [database.profiles[index] for index in used.tolist()]
    names = [f"{one.thread} ({one.name})" if one.name else str(one.thread) for one in profiles]
    if len({one.process for one in profiles}) > 1:
        names = [
            f"{name} of pid {database.processes[one.process].pid}" for name, one in zip(names, profiles, strict=True)
        ]
    return {"of": "thread", "numbers": names, "compute": totals[used], "mpi": None}


def _functions(selection: Selection, in_library: Mask) -> list[dict[str, Any]]:
    """As in the summary, which stops at MPI's calls."""
    costs = views.by_function(selection, in_library)
    costs = costs.take(np.flatnonzero(costs.exclusive)[:MOST_FUNCTIONS])
    in_mpi = balance.in_mpi_calls(selection.database)
    return [
        {"name": row.place.name, "where": row.place.where, "exclusive": row.cost.exclusive}
        | {"context": context, "is_mpi": in_mpi[context]}
        for row, context in zip(cost_rows(selection, costs), costs.context.tolist(), strict=True)
    ]


def _trust(selection: Selection, in_library: Mask) -> dict[str, Any]:
    manifest = selection.database.manifest
    verdict, sampled = trust.assess(selection), sampling.assess(selection)
    gaps = trust.missing_lines_outside(selection, in_library)
    warnings = trust.collapse([*trust.warnings(selection), *(gap.warning for gap in gaps)])
    return {
        "imported_from": manifest.imported_from,
        "complete": verdict.complete,
        "part": events.describe_part(manifest.run) if manifest.run.measures_part else None,
        "samples": verdict.samples,
        "rate": sampled.rate,
        "margin": sampled.margin,
        "too_few": sampled.too_few,
        "partial_unwinds": verdict.partial_unwinds,
        "dropped": verdict.dropped_samples,
        "overhead": selection.overhead_ns,
        "warnings": [*warnings, *selection.database.caveats()],
    }


def _findings(session: Session, _: Question) -> Answer:
    return session.shared(_find)


def _find(session: Session) -> Answer:
    reads_trace = not has_longer_trace(session.database, MOST_TRACE_RECORDS)
    rows = Findings(session.whole, session.arguments, reads_trace=reads_trace).rows()
    return {
        "findings": [dict(zip(KEYS, row, strict=True)) for row in rows],
        "least_share": LEAST_SHARE,
        "has_read_trace": reads_trace,
    }


_ROUTES = {"overview": _overview, "overview-findings": _findings}
VIEW = View(_ROUTES, lambda session: (Stored(name, {}, route(session, {})) for name, route in _ROUTES.items()))
