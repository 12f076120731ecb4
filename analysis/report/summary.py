"""One screen: what ran, where the time went, how far to trust that, and what to type next."""

import math
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hpcscope.analysis.database import views
from hpcscope.analysis.database.schema import NANOSECONDS
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.diagnosis import trust
from hpcscope.analysis.diagnosis.trust import Trust
from hpcscope.analysis.report.costs import CostColumns, CostRow, cost_rows, cost_table
from hpcscope.analysis.report.names import shorten, without_templates
from hpcscope.analysis.report.screen import BOLD, COMMAND, DIM, WARNING, Line, Screen, Span, cells
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import count, exported, percent, spell
from hpcscope.errors import printable

HEIGHT = 23  # leaves a line of 24 for the prompt
WIDTH = 80
LABEL_WIDTH = len("Hot path  ")
FUNCTIONS = range(3, 11)
WARNING_LINES = 5
FEW_SAMPLES = 100


def summary_report(selection: Selection, again: Sequence[str]) -> Report:
    """`again` are the arguments that make another pyprof look at the same data."""
    verdict = trust.assess(selection)
    gaps = trust.missing_lines(selection)
    warnings = [*trust.warnings(selection), *(gap.warning for gap in gaps if not gap.from_system)]
    document: dict[str, Any] = {
        "processes": len(selection.processes),
        "ranks": len({process.rank for process in selection.processes} - {None}),
        "threads": len(selection.profiles),
        "complete": verdict.complete,
        "samples": verdict.samples,
        "partial_unwinds": verdict.partial_unwinds,
        "dropped": verdict.dropped_samples,
        "metrics": {metric.name: exported(total, metric) for metric, total in selection.totals.items()},
        "warnings": [warning.text for warning in warnings],
        "findings": [],
    }

    def rows() -> Iterator[tuple[str, Any]]:
        for key, value in document.items():
            if isinstance(value, dict):
                yield from ((f"{key}.{name}", item) for name, item in value.items())
            else:
                yield from ((key, item) for item in (value if isinstance(value, list) else [value]))

    def text(screen: Screen) -> list[Line]:
        functions = views.by_function(selection)
        busiest = np.flatnonzero(functions.exclusive)[: FUNCTIONS[-1]]
        top = list(cost_rows(selection, functions.take(busiest)))
        head = _what_ran(selection, screen, document)
        foot = [*_hot_path(selection, screen), *_trust(selection, screen, verdict)]
        for gap in [gap for gap in gaps if gap.from_system][:1]:
            foot += _paragraph(screen, "Lines", gap.advice)
        foot += _warnings(screen, trust.collapse(warnings), again)
        if not top:
            return [*head, [], *foot]
        foot += [[], *_next_steps(selection, top, again)]
        room = HEIGHT - _height(screen, [*head, [], [], [], *foot])
        columns = CostColumns(selection, screen, inclusive_first=False)
        table = cost_table(columns, screen, top[: max(room, FUNCTIONS[0])], ("Function", "Where"))
        lines = [*head, [], *table, [], *foot]
        return lines if _height(screen, lines) <= HEIGHT else [line for line in lines if line]

    return Report(("key", "value"), rows, text, document=document)


def _height(screen: Screen, lines: list[Line]) -> int:
    """A command is never cut, so a terminal may wrap it."""
    if screen.width is None:
        return len(lines)
    return sum(max(1, math.ceil(sum(cells(span.text) for span in line) / screen.width)) for line in lines)


def _what_ran(selection: Selection, screen: Screen, counts: dict[str, Any]) -> list[Line]:
    processes = selection.processes
    nodes = {process.node for process in processes}
    elapsed = max((row.end_ns for row in processes), default=0) - min((row.start_ns for row in processes), default=0)
    parts = [count(counts["ranks"], "rank")] if counts["ranks"] else []
    if counts["processes"] != counts["ranks"] or not parts:
        parts.append(count(counts["processes"], "process"))
    parts.append(count(counts["threads"], "thread"))
    where = next(iter(nodes)) if len(nodes) == 1 else count(len(nodes), "node")
    cost = f"{spell(selection.total, selection.metric.unit)} {selection.metric.name}"
    facts = f"{cost} in {spell(max(elapsed, 0), NANOSECONDS)} elapsed; {', '.join(parts)} on {where}"
    command = screen.clip(shlex.join(selection.database.manifest.run.command), screen.width)
    return [[Span(command, BOLD)], [Span(screen.clip(facts, screen.width))]]


def _label(label: str, style: str = BOLD) -> Span:
    return Span(label.ljust(LABEL_WIDTH), style)


def _paragraph(screen: Screen, label: str, text: str, style: str = "") -> list[Line]:
    width = (screen.width or WIDTH) - LABEL_WIDTH
    lines = textwrap.wrap(printable(text), width, break_long_words=screen.width is not None, break_on_hyphens=False)
    labels = [label, *[""] * (len(lines) - 1)]
    return [[_label(label, f"{BOLD} {style}"), Span(line, style)] for label, line in zip(labels, lines, strict=True)]


def _hot_path(selection: Selection, screen: Screen) -> list[Line]:
    """As much of the path's end as fits one line."""
    path = views.hot_path(views.top_down(selection)).costs
    room = (screen.width or WIDTH) - LABEL_WIDTH
    rows = list(cost_rows(selection, path.take(np.arange(len(path.context))[-room:])))
    if not rows:
        return []
    arrow = f" {screen.glyphs.calls} "
    share = f" ({percent(selection.share(rows[-1].inclusive))})"
    room -= len(share) + len(screen.glyphs.ellipsis + arrow)
    names = [shorten(row.name, screen.width and room // 2, screen) for row in rows[:-1]]
    text = shorten(rows[-1].name, screen.width and room // 2, screen)
    while names and cells(longer := names[-1] + arrow + text) <= room:
        text = longer
        names.pop()
    start = screen.glyphs.ellipsis + arrow if names else ""
    return [[_label("Hot path"), Span(start, DIM), Span(text), Span(share, DIM)]]


def _trust(selection: Selection, screen: Screen, verdict: Trust) -> list[Line]:
    lines = []
    if verdict.margin is not None:
        precision = f"shares are good to {screen.glyphs.plus_minus}{100 * verdict.margin:.1f} points at 95% confidence"
        few = selection.metric_samples < FEW_SAMPLES
        samples = f"{selection.metric_samples:,}: {'too few to trust; measure a longer run' if few else precision}"
        lines += _paragraph(screen, "Samples", samples, WARNING if few else "")

    quality = []
    if verdict.samples:
        quality.append(f"{percent(1 - verdict.partial_unwinds / verdict.samples)} unwound to the root")
        if verdict.cut_stacks:
            quality.append(f"{percent(verdict.cut_stacks / verdict.samples)} cut")
        quality.append(f"{verdict.dropped_samples:,} dropped" if verdict.dropped_samples else "none dropped")
    if verdict.unsampled:
        quality.append(f"{percent(selection.share(verdict.unsampled))} of time unsampled")
    if quality:
        lines += _paragraph(screen, "Stacks", ", ".join(quality))

    overhead = f"{spell(verdict.overhead_ns, NANOSECONDS)} in the profiler"
    if selection.metric.unit == NANOSECONDS and selection.total:
        overhead += f", {percent(min(1, selection.share(verdict.overhead_ns)))} of {selection.metric.name}"
    return lines + _paragraph(screen, "Overhead", overhead)


def _warnings(screen: Screen, warnings: list[str], again: Sequence[str]) -> list[Line]:
    lines = [line for warning in warnings for line in _paragraph(screen, "Warning", warning, WARNING)]
    if screen.width is None:
        # Whole lines can be searched for.
        lines = [[_label("Warning"), Span(warning)] for warning in warnings]
    if len(lines) > WARNING_LINES:
        more = f"the rest: {shlex.join(['pyprof', *again, '--json'])}"
        lines[WARNING_LINES - 1 :] = [
            [_label(""), Span(screen.clip(more, screen.width and screen.width - LABEL_WIDTH))]
        ]
    return lines


def _next_steps(selection: Selection, top: list[CostRow], again: Sequence[str]) -> list[Line]:
    steps = [["tree", "--hot", *again]]
    if hottest := next((row for row in top if row.module), None):
        steps.append(["callers", *again, without_templates(hottest.name)])
    copied = {file.path for file in selection.database.files if file.copy}
    readable = next((row for row in top if row.file in copied), None)
    steps.append(["source", *again, without_templates(readable.name)] if readable else ["top", *again])
    return [
        [_label("" if number else "Next"), Span(shlex.join(["pyprof", *step]), COMMAND)]
        for number, step in enumerate(steps)
    ]
