"""The profile view. The page gets the tree and the values at its contexts, and groups them into rows itself."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.ready import Offer, offers
from hpcscope.analysis.database.schema import MetricRow, Values
from hpcscope.analysis.database.selection import Selection, select
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, sum_by
from hpcscope.analysis.spelling import parse_numbers
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.gpu.model import GPU_CALL
from hpcscope.runtime.mpi.model import MPI_CALL
from hpcscope.structure.model import describe_vectors
from hpcscope.viewer.session import Answer, Question, Session, Stored, View, whole_number
from hpcscope.viewer.views import profile_matrix, profile_source

MOST_STORED_VALUES = 1_000_000  # of single threads, in an HTML file

# How a context counts for a row: not at all, inclusively, or also exclusively.
LEVELS = 3
_STEPS = re.compile(r"[0-9]{1,10}(\.[0-9]{1,10})*")


def _narrow(column: Ids) -> np.ndarray[Any, Any]:
    """The tree may have to pass through a tunnel."""
    most = max(int(column.max(initial=0)), -int(column.min(initial=0)))
    return column.astype(np.int8 if most < 2**7 else np.int16 if most < 2**15 else np.int32)


def _sparse(values: Amounts) -> Answer:
    """Each step leads from the last context with a value to the next."""
    contexts = np.flatnonzero(values)
    return {"step": _narrow(np.diff(contexts, prepend=0)), "value": values[contexts]}


def _columns(rows: list[Any], *fields: str) -> Answer:
    return {field: [getattr(row, field) for row in rows] for field in fields}


def _kinds(database: Database) -> list[str]:
    """Samples find a wrapped call under its library's symbol, which is to be marked like the call."""
    wrapped = {row.name: row.kind for row in database.functions if row.kind in (MPI_CALL, GPU_CALL)}
    return [wrapped.get(row.name, row.kind) for row in database.functions]


def _ready(offer: Offer) -> Answer:
    ready = offer.ready
    return {"name": ready.name, "meaning": ready.meaning, "is_share": ready.is_share, "definition": offer.definition}


def _tree(session: Session, _: Question) -> Answer:
    database, whole = session.database, session.whole
    contexts = database.contexts._asdict()
    del contexts["parent"]
    end = contexts.pop("end")
    # It tells the same as those two, in an eighth of the room.
    contexts["depth"] = np.arange(len(end)) - np.cumsum(np.bincount(end))[: len(end)]
    metrics = database.metrics or [whole.metric]
    return {
        "contexts": {name: _narrow(column) for name, column in contexts.items()},
        "functions": _columns(database.functions, "name", "module") | {"kind": _kinds(database)},
        "loops": [{"name": row.name, "vectors": describe_vectors(row.vector_bits)} for row in database.loops],
        "files": [{"path": row.path, "state": row.state} for row in database.files],
        "modules": [{"path": row.path, "problem": row.problem} for row in database.modules],
        "profiles": _columns(database.profiles, "rank", "thread", "process", "node"),
        "metrics": [row._asdict() | {"total": whole.totals.get(row, 0)} for row in metrics],
        "ready": [_ready(offer) for offer in offers([row.name for row in metrics])],
        "default_metric": metrics.index(whole.metric),
        "default_values": _sparse(whole.value),
    }


def _metric(database: Database, question: Question) -> int:
    return whole_number(question, "metric", range(max(1, len(database.metrics))))


def _chosen(session: Session, question: Question, metric: MetricRow) -> Selection:
    try:
        ranks, threads = (parse_numbers(question[key]) if key in question else None for key in ("rank", "thread"))
    except ValueError as error:
        raise HpcscopeError(str(error)) from None
    if not ranks and not threads and metric == session.whole.metric:
        return session.whole
    return select(session.database, metric.name if session.database.metrics else None, ranks, threads)


def _values(session: Session, question: Question) -> Answer:
    """One metric, summed over the chosen ranks and threads."""
    metric = (session.database.metrics or [session.whole.metric])[_metric(session.database, question)]
    return _sparse(_chosen(session, question, metric).value)


def _pieces(database: Database) -> Iterator[Values]:
    return database.pieces(Values, np.arange(len(database.profiles)))


def _across(session: Session, question: Question) -> Answer:
    """Each profile's cost in one row.

    `steps` says how each context counts: each is the distance from the last change, times LEVELS, plus the new level.
    """
    database = session.database
    metric = _metric(database, question)
    if not _STEPS.fullmatch(question.get("steps", "")):
        raise HpcscopeError("steps must be whole numbers with dots between them")
    distances, levels = np.divmod(np.array(question["steps"].split("."), np.int64), LEVELS)
    size = len(database.contexts.end)
    lengths = np.diff(np.cumsum(distances).clip(max=size), prepend=0, append=size)
    level_of = np.repeat(np.append(0, levels).astype(np.int8), lengths)
    inclusive, exclusive = sums = np.zeros((2, len(database.profiles)))
    for piece in _pieces(database):
        level = level_of[piece.context] * (piece.metric == metric)
        for least, amounts in enumerate(sums, 1):
            rows = np.flatnonzero(level >= least)
            amounts += sum_by(piece.profile[rows], piece.value[rows], len(amounts))
    return {"inclusive": inclusive, "exclusive": exclusive}


def _stored_by_profile(database: Database, first: int) -> Iterator[Stored]:
    """What lets the file do without `_across`, and choose ranks. Metrics are kept whole, or not at all."""
    sizes = np.zeros(len(database.metrics), np.int64)
    for piece in _pieces(database):
        sizes += np.bincount(piece.metric, minlength=len(sizes))
    room, is_kept = MOST_STORED_VALUES, np.zeros(len(sizes), bool)
    for metric in sorted(range(len(sizes)), key=lambda metric: NONE if metric == first else sizes[metric]):
        if sizes[metric] <= room:
            room, is_kept[metric] = room - sizes[metric], True
    kept = [[column[is_kept[piece.metric]] for column in piece] for piece in _pieces(database)]
    nothing = np.empty((len(Values._fields), 0), np.int64)
    values = Values._make(np.concatenate(column) for column in zip(nothing, *kept, strict=True))
    answer: Answer = {name: _narrow(getattr(values, name)) for name in ("profile", "context", "metric")}
    yield Stored("profile-threads", {}, answer | {"value": values.value, "kept": is_kept, "most": MOST_STORED_VALUES})


def _store(session: Session) -> Iterator[Stored]:
    tree = _tree(session, {})
    yield Stored("profile-tree", {}, tree)
    others = (metric for metric in range(len(tree["metrics"])) if metric != tree["default_metric"])
    for question in ({"metric": str(metric)} for metric in others):
        yield Stored("profile-values", question, _values(session, question))
    yield from _stored_by_profile(session.database, tree["default_metric"])
    yield from profile_source.store(session.whole)
    yield Stored("profile-matrix", {}, _matrix(session, {}))


def _matrix(session: Session, question: Question) -> Answer:
    return profile_matrix.matrix(_chosen(session, question, session.whole.metric), session.whole.ranks)


def _source(session: Session, question: Question) -> Answer:
    return profile_source.source(session.database, whole_number(question, "file", range(len(session.database.files))))


VIEW = View(
    {
        "profile-tree": _tree,
        "profile-values": _values,
        "profile-across": _across,
        "profile-source": _source,
        "profile-matrix": _matrix,
    },
    _store,
)
