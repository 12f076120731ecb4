"""The report of pyprof path: wait states, the optimisation order, and predictions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import NANOSECONDS
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.tracing import refuse_sums
from hpcscope.analysis.database.trees import Mask, sum_by
from hpcscope.analysis.diagnosis import sampling
from hpcscope.analysis.diagnosis.causes.analysis import Causes, Change, analyse
from hpcscope.analysis.diagnosis.causes.caveats import caveats
from hpcscope.analysis.diagnosis.causes.graph import COLLECTIVE_WAITS, WAIT_STATES, Wait
from hpcscope.analysis.report.layout import heading, paragraph
from hpcscope.analysis.report.names import matching_functions, not_found
from hpcscope.analysis.report.path_tables import lane_names, lanes_table, regions_table, wait_sites_table, wait_title
from hpcscope.analysis.report.rerun import how_to_trace
from hpcscope.analysis.report.screen import DIM, Line, Screen
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import brief_time, spell
from hpcscope.errors import HpcscopeError

SLIGHT_WAITING = 0.05  # of the span
KEY = (
    "The critical path is the work that set the run's length. Blame is the share of all waiting that the code caused. "
    "The rating is the sum of both shares: fix the top row first."
)


class Question(NamedTuple):
    by: str
    what_if: Sequence[tuple[str, float]]
    balanced: bool

    @property
    def has_changes(self) -> bool:
        return bool(self.what_if or self.balanced)


def path_report(selection: Selection, question: Question, table: str | None, limit: int, *, is_csv: bool) -> Report:
    database = selection.database
    refuse_sums(database, "it has no critical path")
    causes = analyse(database)
    if causes is None:
        if database.manifest.run.trace:
            raise HpcscopeError("no thread of this run was measured, so it has no critical path")
        raise HpcscopeError(f"this run has no trace; measure it again with {how_to_trace(database)}")
    changes = [Change(_named(database, causes, name), factor) for name, factor in question.what_if]
    predicted_ns = float(causes.span_ns)
    if question.has_changes:
        predicted_ns = causes.predict(changes, balance_threads=question.balanced, balance_ranks=question.balanced)

    is_chosen = _chosen_lanes(selection, causes)
    waits, names = causes.waits, lane_names(database, causes)
    by_kind = sum_by(waits.kind, waits.ns * is_chosen[waits.lane], len(Wait)).tolist()
    parts = {
        "regions": regions_table(database, causes, is_chosen, question.by, limit),
        "wait_sites": wait_sites_table(database, causes, names, is_chosen, limit),
        "lanes": lanes_table(causes, names, is_chosen, limit),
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
    prediction = _prediction(database, question, causes.span_ns, predicted_ns) if question.has_changes else ""

    def text(screen: Screen) -> Iterator[Line]:
        if not table:
            yield from heading(selection, screen, f"{spell(causes.span_ns, NANOSECONDS)} critical path")
            yield from paragraph(screen, "Waiting", _waiting(by_kind, causes))
        yield from paragraph(screen, "What if", prediction)
        filled = (part for name, part in parts.items() if table in (None, name) and next(iter(part.rows()), None))
        for part in filled:
            yield from [[]] * bool(prediction or not table)
            yield from part.text(screen)
        if not table:
            yield []
            yield from paragraph(screen, "Key", KEY, DIM)

    first = parts[table or "regions"]
    notes = [f"warning: {warning}" for warning in warnings]
    if question.by in ("loop", "kernel") and not next(iter(parts["regions"].rows()), None):
        notes.append(f"no {question.by} is on the critical path or to blame; try --by function")
    if prediction and is_csv:
        notes.append(f"what if {prediction}")
    return Report(first.columns, first.rows, text, notes, None if table else document, sampling.TOPICS)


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
    kinds = ", ".join(f"{wait_title(kind)} {brief_time(by_kind[kind])}" for kind in largest)
    is_slight = causes.waiting_ns < SLIGHT_WAITING * causes.span_ns
    return f"{brief_time(total)} in all: {kinds}" + "; so little that the path matters more than the blame" * is_slight


def _prediction(database: Database, question: Question, span_ns: int, predicted_ns: float) -> str:
    changes = [
        f"{name} took {f'{factor:g} times as long' if factor else 'no time'}" for name, factor in question.what_if
    ]
    changes += ["work were shared evenly"] * question.balanced
    gain = 1 - predicted_ns / (span_ns or 1)
    effect = f"{abs(gain):.1%} {'less' if gain > 0 else 'more'}" if abs(gain) >= 0.0005 else "no change"
    subject = "the run" if database.scope is None else "this part of the path"
    return f"{' and '.join(changes)}: {subject} would take {spell(predicted_ns, NANOSECONDS, span_ns)}, {effect}"
