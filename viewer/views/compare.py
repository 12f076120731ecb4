"""What changed between two sources. Times are nanoseconds."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np

from hpcscope.analysis.arguments.diff import DRIFT_PERCENT, KINDS
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.diagnosis import trust
from hpcscope.analysis.diagnosis.diff import Comparison, Verdict, common_metrics, compare, on_one_metric
from hpcscope.analysis.diagnosis.diff_rows import Study
from hpcscope.analysis.report import diff_words as words
from hpcscope.errors import HpcscopeError
from hpcscope.viewer.session import Answer, Question, Session, Stored, View

MOST_ROWS = 500
MOST_CALLERS = 12


def _both(session: Session) -> tuple[Session, Session]:
    if session.before is None:
        raise HpcscopeError("there is nothing to compare with; run `pyviewer BEFORE AFTER`")
    return session.before, session


def _study(session: Session) -> Study:
    return Study([one.database for one in _both(session)])


def _runs(session: Session, _: Question) -> Answer:
    """The page's heading waits for this, so it reads no costs."""
    before, after = (
        {"name": one.arguments[0], "command": shlex.join(one.database.manifest.run.command)} for one in _both(session)
    )
    return {"before": before, "after": after}


def _choices(session: Session, _: Question) -> Answer:
    sessions, study = _both(session), session.shared(_study)
    metrics = [name for name in common_metrics(study.databases) if any(one.whole.total_of(name) for one in sessions)]
    return {
        "kinds": [kind for kind in KINDS if kind != "kernel" or study.has_kernels],
        "metrics": metrics,
        "runs": [{"elapsed": one.whole.elapsed_ns, "who": words.who(one.whole)} for one in sessions],
        "warnings": [
            f"{one.arguments[0]}: {text}" for one in sessions for text in trust.collapse(trust.warnings(one.whole))
        ],
    }


def _table(session: Session, question: Question) -> Answer:
    """An empty metric stands for the default one."""
    sessions, by, metric = _both(session), question.get("by", ""), question.get("metric")
    if by not in KINDS:
        raise HpcscopeError(f"by must be one of {', '.join(KINDS)}")
    selections: list[Selection] = [one.whole.with_metric(metric) if metric else one.whole for one in sessions]
    try:
        selections = selections if metric else on_one_metric(selections, by)
    except HpcscopeError as error:
        return {"problem": str(error)}
    comparison = compare(session.shared(_study), selections, by, DRIFT_PERCENT / 100)
    # Real changes are kept before larger ones that are noise.
    is_changed = comparison.changes.verdict[comparison.order] == Verdict.CHANGED
    kept = comparison.order[np.sort(np.argsort(~is_changed, kind="stable")[:MOST_ROWS])]
    contexts = _first_contexts(comparison)
    runs = [one.arguments[0] for one in sessions]
    options = [*["--by", by] * (by != KINDS[0]), *(["--metric", metric] if metric else []), *session.arguments[1:]]
    return {
        "metric": selections[-1].metric.name,
        "unit": selections[-1].metric.unit,
        "totals": [selection.total for selection in selections],
        "total_verdict": Verdict(comparison.total.verdict[0]).name.lower(),
        "overall": words.overall(comparison),
        "noise": words.noise(comparison),
        "caveats": list(words.caveats(comparison)),
        "rows": [_row(comparison, row, int(contexts[row])) for row in kept.tolist()],
        "more": len(comparison.order) - len(kept),
        "command": shlex.join(["pyprof", "diff", *runs, *options]),
    }


def _first_contexts(comparison: Comparison) -> Ids:
    """For each row, where it starts in the later run; or NONE."""
    rows, first = np.unique(comparison.rows.of_context[-1], return_index=True)
    contexts = np.full(comparison.rows.size + 1, NONE)
    contexts[rows] = first
    return contexts


def _row(comparison: Comparison, row: int, context: int) -> dict[str, Any]:
    before, after, _, margin, verdict = (column[row].item() for column in comparison.changes)
    callers = comparison.path(row)[-2::-1] if comparison.by == "path" else []
    return {
        "name": comparison.function(row),
        "callers": callers[:MOST_CALLERS],
        "where": words.where(comparison, row),
        "before": before,
        "after": after,
        "margin": margin,
        "verdict": Verdict(verdict).name.lower(),
        "presence": comparison.presence(row),
        "context": None if context == NONE else context,
    }


def _store(session: Session) -> Iterator[Stored]:
    if session.before is None:
        return
    choices = _choices(session, {})
    yield Stored("compare-runs", {}, _runs(session, {}))
    yield Stored("compare-choices", {}, choices)
    for question in ({"by": by, "metric": metric} for by in choices["kinds"] for metric in ("", *choices["metrics"])):
        yield Stored("compare", question, _table(session, question))


VIEW = View({"compare": _table, "compare-runs": _runs, "compare-choices": _choices}, _store)
