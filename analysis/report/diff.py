"""`pyprof diff`: what changed between runs, and the regression gate."""

import shlex
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import Mask
from hpcscope.analysis.diagnosis.diff import Comparison, Verdict, compare, on_one_metric
from hpcscope.analysis.diagnosis.diff_rows import Study
from hpcscope.analysis.report import diff_words as words
from hpcscope.analysis.report.costs import Place
from hpcscope.analysis.report.grid import Column, Grid
from hpcscope.analysis.report.layout import LABEL_WIDTH, WIDTH, label, paragraph
from hpcscope.analysis.report.names import path_end, shorten
from hpcscope.analysis.report.screen import DIM, Line, Screen, Span, cells
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import brief_time, count, exported, spell
from hpcscope.command import say
from hpcscope.errors import HpcscopeError

KEYS = (
    "name",
    "before",
    "after",
    "change",
    "margin",
    "significant",
    "verdict",
    "presence",
    "fails",
    *Place._fields[1:],
)
NAME_WIDTH = 24  # below which the margins give way
MOST_FAILURES = 10  # that are named on stderr


class Gate(NamedTuple):
    fails: Mask
    messages: list[str]
    status: int


def report(selections: Sequence[Selection], options: Namespace) -> Report:
    if len(selections) != 2 * options.repeats:
        wanted = f"--repeats {options.repeats} takes {2 * options.repeats}" if options.repeats > 1 else "diff takes 2"
        say("pyprof", f"{wanted} runs, not {len(selections)}; with --repeats N, name N before and then N after")
        raise SystemExit(2)
    study = Study([selection.database for selection in selections])
    if options.by == "kernel" and not study.has_kernels:
        raise HpcscopeError("neither run has GPU kernels; measure with `pyrun -e gpu=...`, or leave out --by kernel")
    if options.metric is None:
        selections = on_one_metric(selections, options.by)
    comparison = compare(study, selections, options.by, options.drift / 100)
    gate = _gate(comparison, options)
    return Report(
        (*KEYS, *["function"] * (options.by in ("loop", "path"))),
        lambda: (_exported(comparison, row, gate) for row in comparison.order.tolist()),
        lambda screen: _text(comparison, options, gate, screen),
        [*(words.caveats(comparison) if options.json or options.csv else ()), *gate.messages],
        status=gate.status,
    )


def _gate(comparison: Comparison, options: Namespace) -> Gate:
    changes, total, limit = comparison.changes, comparison.total, options.fail_above
    if limit is None:
        return Gate(np.zeros(comparison.rows.size, bool), [], 0)
    for name, selection in zip(options.run_names, comparison.selections, strict=True):
        # A gate that passed would hide a measurement that went wrong.
        if selection.metric.sampled and not selection.total:
            raise HpcscopeError(f"{name} has no {selection.metric.name} to judge by; measure a longer run")
    suspects = comparison.suspects(limit / 100, options.min / 100)
    fails = suspects & (changes.verdict == Verdict.CHANGED)
    failed = comparison.order[fails[comparison.order]].tolist()
    causes = [
        f"{words.row_change(comparison, row)}, which is {words.share_of_run(comparison, changes.net[row])} of the run"
        for row in failed[:MOST_FAILURES]
    ]
    causes += [count(len(failed) - MOST_FAILURES, f"other {comparison.by}")] if failed[MOST_FAILURES:] else []
    is_total_above = bool(total.above(limit / 100)[0])
    if is_total_above and total.verdict[0] == Verdict.CHANGED:
        causes.append(f"the total of {words.total_change(comparison)}")
    if causes:
        return Gate(fails, [f"regression above {limit:g}%: {cause}" for cause in causes], 1)
    doubts = [count(int(suspects.sum()), comparison.by)] * bool(suspects.any()) + ["the total"] * is_total_above
    doubt = f"; {' and '.join(doubts)} grew by more, but within noise, which --repeats would narrow" if doubts else ""
    return Gate(fails, [f"no regression above {limit:g}%{doubt}"], 0)


def _exported(comparison: Comparison, row: int, gate: Gate) -> list[Any]:
    before, after, _, margin, verdict = (column[row].item() for column in comparison.changes)
    name, *place = comparison.rows.label(row)
    return [
        ";".join(comparison.path(row)) if comparison.by == "path" else name,
        *(exported(value, comparison.selections[-1].metric) for value in (before, after, after - before, margin)),
        verdict == Verdict.CHANGED,
        Verdict(verdict).name.lower(),
        comparison.presence(row),
        bool(gate.fails[row]),
        *place,
        *[comparison.function(row)] * (comparison.by in ("loop", "path")),
    ]


def _text(comparison: Comparison, options: Namespace, gate: Gate, screen: Screen) -> Iterator[Line]:
    repeats = comparison.repeats
    for title, start in (("Before", 0), ("After", repeats)):
        side, names = comparison.selections[start : start + repeats], options.run_names[start : start + repeats]
        elapsed = brief_time(sum(selection.elapsed_ns for selection in side) / repeats)
        facts = f"{names[0]}{f' and {repeats - 1} more' if repeats > 1 else ''}: {elapsed}, {words.who(side[0])}"
        text = f"{facts}; {shlex.join(side[0].database.manifest.run.command)}"
        yield [label(title), Span(screen.clip(text, screen.width and screen.width - LABEL_WIDTH))]
    yield from paragraph(screen, "Change", words.overall(comparison))
    for caveat in words.caveats(comparison):
        yield from paragraph(screen, "Note", caveat)
    if len(comparison.order):
        yield []
        yield from _table(comparison, options.limit, gate, screen)
        yield []
        yield from paragraph(screen, "Noise", words.noise(comparison), DIM)


def _table(comparison: Comparison, limit: int, gate: Gate, screen: Screen) -> Iterator[Line]:
    changes, unit = comparison.changes, comparison.selections[-1].metric.unit
    shown = comparison.order[: limit or None]
    largest = float(max(changes.before[shown].max(), changes.after[shown].max()))

    def amount(value: float) -> str:
        return spell(value, unit, largest)

    def cells_of(row: int) -> tuple[Any, ...]:
        before, after, _, margin, verdict = (column[row].item() for column in changes)
        marks = [comparison.presence(row), "FAILS" if gate.fails[row] else Verdict(verdict).name.lower()]
        mark = ", ".join(mark for mark in marks if mark != "both").removesuffix(", changed")
        relative = after / before - 1 if before and before != after else None
        return row, before, after, after - before, relative, margin or None, mark

    def name(row: int, width: int | None, screen: Screen) -> str:
        if comparison.by == "path":
            return "".join(path_end(comparison.path(row), width or WIDTH, screen))
        where = words.where(comparison, row)
        where = where and f" ({screen.clip_start(where, width and width // 2 - 3)})"
        return shorten(comparison.function(row), width and width - cells(where), screen) + where

    columns = (
        Column("", {"loop": "Loop in", "path": "Call path"}.get(comparison.by, comparison.by.title())),
        Column("", "Before", amount),
        Column("", "After", amount),
        Column("", "Change", lambda value: f"{'+' * (value > 0)}{'-' * (value < 0)}{amount(abs(value))}"),
        Column("", "Percent", lambda share: words.relative(share, "+")),
        Column("", "Margin", amount, is_optional=True),
        Column("", "Verdict"),
    )
    head, *lines = Grid(columns, [cells_of(row) for row in shown.tolist()]).text(screen, 0, name, NAME_WIDTH)
    yield head
    for row, (span,) in zip(shown, lines, strict=True):
        style = DIM if changes.verdict[row] != Verdict.CHANGED else "red" if changes.net[row] > 0 else "green"
        yield [Span(span.text, style)]
    if hidden := len(comparison.order) - len(shown):
        changed = int((changes.verdict[comparison.order[len(shown) :]] == Verdict.CHANGED).sum())
        yield [Span(f"{hidden:,} more{f', {changed:,} of them beyond noise' if changed else ''}; -n 0 shows all", DIM)]
