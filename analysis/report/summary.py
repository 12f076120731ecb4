"""One screen: what ran, where the time went, how far to trust that, and what to type next."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database import views
from hpcscope.analysis.database.schema import NANOSECONDS
from hpcscope.analysis.database.selection import CPUTIME, Selection
from hpcscope.analysis.database.trees import Mask
from hpcscope.analysis.diagnosis import balance, events, gpu, sampling, simulation, trust
from hpcscope.analysis.diagnosis.findings.evidence import has_longer_trace
from hpcscope.analysis.diagnosis.trust import Trust
from hpcscope.analysis.report.balance import balance_document, balance_lines, culprit_lines
from hpcscope.analysis.report.costs import CostColumns, Place, cost_rows, cost_table
from hpcscope.analysis.report.findings import KEYS, Findings
from hpcscope.analysis.report.gpu import headline
from hpcscope.analysis.report.headlines import TOLD_PREFIXES, Headlines
from hpcscope.analysis.report.layout import HEIGHT, LABEL_WIDTH, WIDTH, heading, height, label, paragraph
from hpcscope.analysis.report.names import path_end, without_templates
from hpcscope.analysis.report.ratios import ratio_lines, ratios_document
from hpcscope.analysis.report.scope import scope_lines
from hpcscope.analysis.report.screen import COMMAND, DIM, WARNING, Line, Screen, Span
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import count, exported, percent, spell
from hpcscope.runtime.cache.metrics import curve_size, simulation_of
from hpcscope.runtime.gpu.model import GPU_TIME, INSTRUCTION_SAMPLES
from hpcscope.runtime.model import REALTIME, REALTIME_OFF_CPU, REALTIME_ON_CPU, Ending
from hpcscope.runtime.mpi.model import MPI_TIME

FUNCTIONS = range(3, 11)
TOTALS_LINES = 2
HEADING_LINES = 2
MOST_FINDINGS = 5
MOST_TRACE_RECORDS = 1_000_000  # about two seconds' worth


class Allowance(NamedTuple):
    warning_lines: int
    next_steps: int
    has_extras: bool = True  # the lines that other reports show too
    needs_blank_lines: bool = False
    has_headlines: bool = True


# Tried in turn, until the summary fits.
ALLOWANCES = (
    Allowance(5, 3),
    Allowance(5, 1),
    Allowance(4, 1),
    Allowance(3, 1),
    Allowance(3, 1, has_extras=False),
    Allowance(2, 1, has_extras=False),
    Allowance(2, 1, has_extras=False, has_headlines=False),
)
# For as long as they let more findings in. Warnings keep their room.
BESIDE_FINDINGS = (Allowance(5, 3, needs_blank_lines=True), Allowance(5, 1), Allowance(5, 1, has_extras=False))


def summary_report(selection: Selection, again: Sequence[str]) -> Report:
    """`again` are the arguments that make another pyprof look at the same data."""
    verdict = trust.assess(selection)
    sampled = sampling.assess(selection)
    run = selection.database.manifest.run
    split = balance.assess(selection)
    # Where a rank spins inside the MPI library tells nothing, so the summary stops at the call.
    in_library = balance.under_mpi_calls(selection.database)
    gaps = trust.missing_lines_outside(selection, in_library)
    warnings = [*trust.warnings(selection), *(gap.warning for gap in gaps if not gap.from_system)]
    reads_trace = not has_longer_trace(selection.database.whole, MOST_TRACE_RECORDS)
    findings = Findings(selection, again, reads_trace=reads_trace)
    document: dict[str, Any] = {
        "processes": len(selection.processes),
        "ranks": len(selection.ranks),
        "threads": len(selection.profiles),
        "complete": verdict.complete,
        "samples": verdict.samples,
        "partial_unwinds": verdict.partial_unwinds,
        "dropped": verdict.dropped_samples,
        "sampling_rate": sampled.rate,
        "overhead": selection.overhead_ns / 1e9,
        "whole_run": not run.measures_part and selection.database.scope is None,
        "metrics": {metric.name: exported(total, metric) for metric, total in selection.totals.items()},
        **ratios_document(selection),
        **balance_document(split),
        "warnings": [warning.text for warning in warnings],
        "findings": [dict(zip(KEYS, row, strict=True)) for row in findings.rows()[:MOST_FINDINGS]],
    }

    def rows() -> Iterator[tuple[str, Any]]:
        for key, value in document.items():
            if isinstance(value, dict):
                yield from ((f"{key}.{name}", item) for name, item in value.items())
            elif key == "findings":
                for number, finding in enumerate(value, 1):
                    yield from ((f"{key}.{number}.{name}", item) for name, item in finding.items())
            else:
                yield from ((key, item) for item in (value if isinstance(value, list) else [value]))

    def text(screen: Screen) -> list[Line]:
        functions = views.by_function(selection, in_library)
        busiest = np.flatnonzero(functions.exclusive)[: FUNCTIONS[-1]]
        top = list(cost_rows(selection, functions.take(busiest)))
        columns = CostColumns(selection, screen, inclusive_first=False)
        steps = _next_steps(selection, [row.place for row in top], again)
        facts_of_run = [*_what_ran(selection, screen, is_split=split is not None), *balance_lines(split, screen)]
        only = scope_lines(selection.database, screen)
        headlines = Headlines(selection, screen, again)
        culprits = [] if findings.name_a_waiter else culprit_lines(selection, split, screen)
        hot_path = _hot_path(selection, screen, in_library)
        was_sampled = not (selection.database.manifest.imported_from or simulation_of(run))
        facts = [
            *_samples(selection, screen, verdict, sampled),
            *_stacks(selection, screen, verdict),
            *paragraph(screen, "Overhead", _overhead(selection) if was_sampled else ""),
        ]
        for gap in [gap for gap in gaps if gap.from_system][:1]:
            facts += paragraph(screen, "Lines", gap.advice)

        untold = [warning for warning in warnings if warning.topic != simulation.TOPIC]
        blocks = findings.lines(screen, in_full=False)[:MOST_FINDINGS]
        for listed, allowance in _attempts(len(blocks)):
            opening = [line for block in blocks[:listed] for line in block]
            opening += _other_findings(findings, listed, has_read_trace=reads_trace)
            head = [*facts_of_run[:HEADING_LINES], *only, *([[], *opening, []] if opening else [])]
            head += [*facts_of_run[HEADING_LINES:], *culprits * allowance.has_extras]
            head += headlines.lines(has_room=allowance.has_extras) * allowance.has_headlines
            foot = [*hot_path * (allowance.has_extras or (split is None and not blocks)), *facts]
            foot += [*_warnings(screen, trust.collapse(untold), again, allowance.warning_lines)]
            foot += [[], *steps[: allowance.next_steps]] if steps else []
            blank: list[Line] = [[]] if head[-1] else []
            shown = top[: max(FUNCTIONS[0], HEIGHT - height(screen, [*head, *blank, [], [], *foot]))]
            table = [*cost_table(columns, screen, shown, ("Function", "Where")), []] if shown else []
            lines = [*head, *blank, *table, *foot]
            if not allowance.needs_blank_lines:
                blanks = [row for row, line in enumerate(lines) if not line][::-1]
                spare = blanks[: max(0, height(screen, lines) - HEIGHT)]
                lines = [line for row, line in enumerate(lines) if row not in spare]
            if height(screen, lines) <= HEIGHT:
                break
        return lines

    return Report(("key", "value"), rows, text, document=document)


def _attempts(findings: int) -> Iterator[tuple[int, Allowance]]:
    """How many findings to list, and what else; the fullest first. The first finding is the last to go."""
    for listed in range(findings, 0, -1):
        yield from ((listed, allowance) for allowance in BESIDE_FINDINGS)
    for listed in range(min(findings, 1), -1, -1):
        yield from ((listed, allowance) for allowance in ALLOWANCES)


def _other_findings(findings: Findings, listed: int, *, has_read_trace: bool) -> list[Line]:
    rest = len(findings.found) - listed
    note = count(rest, "more finding" if listed else "finding") if rest else ""
    if not has_read_trace:
        note = f"{note}, and those in" if note else "Findings in"
        note += " the large trace"
    return [[Span(f"{note}: "), Span(findings.command("findings"), COMMAND)]] if note else []


def _what_ran(selection: Selection, screen: Screen, *, is_split: bool) -> list[Line]:
    cost = f"{spell(selection.total, selection.metric.unit)} {selection.metric.name}"
    lines = heading(selection, screen, f"{cost} in {spell(selection.elapsed_ns, NANOSECONDS)} elapsed")
    told = {selection.metric.name}
    if caches := simulation_of(selection.database.manifest.run):
        lines += paragraph(screen, "Simulated", simulation.describe(caches))
        told |= {row.name for row in selection.totals if curve_size(row.name)}
    if (wall_ns := selection.total_of(REALTIME)) and not selection.database.manifest.imported_from:
        told |= {REALTIME, REALTIME_ON_CPU, REALTIME_OFF_CPU}
        lines += paragraph(screen, "Wall time", _wall_time(selection, wall_ns))
    told |= {row.name for row in selection.totals if gpu.is_gpu_metric(row.name) or row.name.startswith(TOLD_PREFIXES)}
    told |= {row.name for row in selection.totals if is_split and row.name.startswith(("MPI:", "OMP:"))}
    lines += paragraph(screen, "GPU", headline(selection))
    others = [f"{spell(total, row.unit)} {row.name}" for row, total in selection.totals.items() if row.name not in told]
    lines += _totals(screen, others) + ratio_lines(selection, screen)
    if (run := selection.database.manifest.run).measures_part:
        lines += paragraph(screen, "Part", events.describe_part(run))
    if run.ranks or run.fraction:
        lines += paragraph(screen, "Subset", "only the ranks that pyrun's --ranks or -f chose were measured")
    return lines


def _wall_time(selection: Selection, wall_ns: float) -> str:
    off_ns = min(selection.total_of(REALTIME_OFF_CPU) or 0, wall_ns)
    on, off = (f"{spell(part, NANOSECONDS)} ({percent(part / wall_ns)})" for part in (wall_ns - off_ns, off_ns))
    threads = len(selection.profiles)
    return f"{on} on CPU, {off} off" + (f", summed over {count(threads, 'thread')}" if threads > 1 else " CPU")


def _totals(screen: Screen, totals: list[str]) -> list[Line]:
    """As many as fit."""
    lines: list[Line] = []
    for shown in range(len(totals) + 1):
        rest = [f"{len(totals) - shown:,} more in --json"] if shown < len(totals) else []
        longer = paragraph(screen, "Also", ", ".join([*totals[:shown], *rest]))
        if len(longer) > TOTALS_LINES:
            break
        lines = longer
    return lines


def _hot_path(selection: Selection, screen: Screen, hidden: Mask) -> list[Line]:
    """As much of the path's end as fits one line."""
    path = views.hot_path(views.top_down(selection)).costs
    path = path.take(np.flatnonzero(~hidden[path.context]))
    room = (screen.width or WIDTH) - LABEL_WIDTH
    database = selection.database
    names = [database.functions[function].name for function in database.contexts.function[path.context[-room:]]]
    if not names:
        return []
    share = f" ({percent(selection.share(path.inclusive[-1]))})"
    start, text = path_end(names, room - len(share), screen)
    return [[label("Hot path"), Span(start, DIM), Span(text), Span(share, DIM)]]


def _samples(selection: Selection, screen: Screen, verdict: Trust, sampled: sampling.Sampling) -> list[Line]:
    has_waits = selection.off_cpu.any()
    if sampled.too_few:
        precision = f"too few to trust; {'take a longer part' if selection.database.scope else 'measure a longer run'}"
    elif sampled.margin is not None:
        margin = f"{screen.glyphs.plus_minus}{max(0.1, 100 * sampled.margin):.1f} points at 95% confidence"
        precision = f"waits exact, the rest {margin}" if has_waits else f"shares are good to {margin}"
    elif has_waits:
        precision = "waits are timed exactly"
    else:
        return []
    rate = f" at {sampled.rate:,.0f} Hz" if sampled.rate else ""
    return paragraph(screen, "Samples", f"{verdict.samples:,}{rate}: {precision}", WARNING if sampled.too_few else "")


def _stacks(selection: Selection, screen: Screen, verdict: Trust) -> list[Line]:
    quality = []
    if verdict.samples:
        quality.append(f"{percent(1 - verdict.partial_unwinds / verdict.samples)} unwound to the root")
        if verdict.cut_stacks:
            quality.append(f"{percent(verdict.cut_stacks / verdict.samples)} cut")
        quality.append(f"{verdict.dropped_samples:,} dropped" if verdict.dropped_samples else "none dropped")
    if verdict.unsampled:
        of_what = " of time" if selection.metric.unit == NANOSECONDS else ""
        quality.append(f"{percent(selection.share(verdict.unsampled))}{of_what} unsampled")
    return paragraph(screen, "Stacks", ", ".join(quality))


def _overhead(selection: Selection) -> str:
    """Whatever the metric, the profiler's time is compared with time."""
    bases = {
        "CPU time": selection.total_of(CPUTIME) or selection.total_of(REALTIME_ON_CPU),
        "wall time": selection.total_of(REALTIME),
    }
    shares = [f"{percent(min(1, selection.overhead_ns / base))} of {name}" for name, base in bases.items() if base]
    spent = ", ".join([f"{spell(selection.overhead_ns, NANOSECONDS)} in the profiler", *shares])
    return f"{spent}, plus signals" if selection.samples.any() else spent


def _warnings(screen: Screen, warnings: list[str], again: Sequence[str], most_lines: int) -> list[Line]:
    lines = [line for warning in warnings for line in paragraph(screen, "Warning", warning, WARNING)]
    if screen.width is None:
        # Whole lines can be searched for.
        lines = [[label("Warning"), Span(warning)] for warning in warnings]
    if len(lines) > most_lines:
        more = f"the rest: {shlex.join(['pyprof', *again, '--json'])}"
        lines[most_lines - 1 :] = [[label(""), Span(screen.clip(more, screen.width and screen.width - LABEL_WIDTH))]]
    return lines


def _next_steps(selection: Selection, top: list[Place], again: Sequence[str]) -> list[Line]:
    over = all(Ending(process.ending).by_itself for process in selection.processes)
    steps = [] if over or selection.database.scope else [["where", *again]]
    if simulation_of(selection.database.manifest.run):
        steps = [["cache", *again]]
    if selection.total_of(MPI_TIME):
        steps.append(["mpi", *again])
    if selection.total_of(GPU_TIME) and not gpu.is_gpu_metric(selection.metric.name):
        deepest = INSTRUCTION_SAMPLES if selection.total_of(INSTRUCTION_SAMPLES) else GPU_TIME
        steps += [["gpu", *again], ["tree", "--hot", *again, "--metric", deepest]]
    elif selection.total_of(GPU_TIME):
        steps.append(["gpu", *again])
    if top:
        steps.append(["tree", "--hot", *again])
        if hottest := next((place for place in top if place.module or place.file), None):
            steps.append(["callers", *again, without_templates(hottest.name)])
        copied = {file.path for file in selection.database.files if file.copy}
        readable = next((place for place in top if place.file in copied), None)
        steps.append(["source", *again, without_templates(readable.name)] if readable else ["top", *again])
    return [
        [label("" if number else "Next"), Span(shlex.join(["pyprof", *step]), COMMAND)]
        for number, step in enumerate(steps)
    ]
