"""Tries a filter on a ledger, proposes one, and puts the score together."""

import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.diagnosis import sampling
from hpcscope.analysis.diagnosis.score.imported import imported_ledger
from hpcscope.analysis.diagnosis.score.ledger import Ledger, Region
from hpcscope.analysis.diagnosis.score.measured import measured_ledger
from hpcscope.analysis.diagnosis.score.proposal import extended, filter_lines, short_regions
from hpcscope.analysis.formats.output import STDOUT, file_output
from hpcscope.analysis.report.layout import label, paragraph
from hpcscope.analysis.report.rerun import how_to_trace
from hpcscope.analysis.report.score import tables
from hpcscope.analysis.report.score.advice import HOW_TO_INSTRUMENT, TO_TRACE, Score, advice, verdict
from hpcscope.analysis.report.screen import Line, Screen, Span
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import count
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.directory import FILTER, FILTER_RULES
from hpcscope.runtime.filters import Filter, read_filter


class Question(NamedTuple):
    rules: Filter
    filter: Path | None
    run_filter: Path | None  # the one that the run was measured with
    proposal: Path | None
    force: bool
    longest_ns: float
    table: str | None  # the only one that is wanted
    lists_regions: bool
    limit: int

    @classmethod
    def of(cls, options: Namespace) -> "Question":
        if options.propose == STDOUT:
            raise HpcscopeError("the report takes stdout; give --propose the name of a file")
        has_filter = options.filter or options.propose
        first = "regions" if options.regions else "filtered" if has_filter else "classes"
        kept = options.source / FILTER / FILTER_RULES
        run_filter = kept if os.path.isfile(kept) else None
        # A proposal must not let back in what the run has left out.
        path = options.filter or run_filter
        return cls(
            read_filter(path) if path else Filter(),
            options.filter,
            run_filter,
            options.propose,
            options.force,
            options.shorter_than,
            options.table or (first if options.csv else None),
            options.regions,
            options.limit,
        )


def database_score(selection: Selection, question: Question) -> Report:
    if selection.database.manifest.imported_from:
        return score_report(imported_ledger(selection), question)
    ledger, path = measured_ledger(selection), question.proposal or question.filter or question.run_filter
    options = ["--filter", os.path.abspath(path)] if path and len(ledger.removable_regions) else []
    has_this_trace = selection.database.manifest.run.trace and (not options or path == question.run_filter)
    return score_report(ledger, question, "" if has_this_trace else how_to_trace(selection.database, *options))


def score_report(ledger: Ledger, question: Question, command: str = "") -> Report:
    score, notes = _score(ledger, question)
    grids = {"classes": tables.classes(ledger)}
    if score.removed is not None:
        grids["filtered"] = tables.classes(ledger, score.removed)
    grids |= {"regions": tables.regions(ledger, score.removed), "ranks": tables.ranks(ledger, score.removed)}
    steps = list(advice(score, command))

    def text(screen: Screen) -> Iterator[Line]:
        if question.table:
            yield from grids[question.table].text(screen, question.limit)
            return
        yield from paragraph(screen, "Size", verdict(score))
        for number, step in enumerate(steps):
            title = "" if number else "Next"
            # A command is left whole, to be copied.
            yield from [[label(title), Span(step)]] if step.startswith(TO_TRACE) else paragraph(screen, title, step)
        for name, grid in grids.items():
            if name != "ranks" and (name != "regions" or question.lists_regions):
                yield []
                yield from grid.text(screen, question.limit * (name == "regions"))

    total = ledger.total(score.kept)
    document = {
        "bytes": round(total.bytes[0]),
        "max_bytes": round(total.max_bytes[0]),
        "scorep_total_memory": score.scorep_memory,
        "filtered": None,
    } | {name: Report(grid.keys, grid.exported, text) for name, grid in grids.items()}
    first = grids[question.table or "classes"]
    return Report(first.keys, first.exported, text, notes, None if question.table else document, sampling.TOPICS)


def _score(ledger: Ledger, question: Question) -> tuple[Score, list[str]]:
    """And what belongs on stderr."""
    removed = ledger.removed_by(question.rules) if question.filter else np.zeros(len(ledger.entries.region), bool)
    short = short_regions(ledger, removed, question.longest_ns)
    proposed = extended(question.rules, short)
    without_short = ledger.removed_by(proposed) if short else removed
    notes = list(ledger.filter_notes) if question.filter or question.proposal else []
    if question.filter and question.run_filter:
        notes.append(f"what this run's own filter excluded is not counted, so {question.filter} has to exclude it too")
    if not question.proposal:
        tried = removed if question.filter else None
        return Score(ledger, question.filter, tried, len(short), without_short, question.longest_ns), notes
    if not len(ledger.removable_regions):
        raise HpcscopeError(f"this run counted no functions that a filter could exclude; {HOW_TO_INSTRUMENT}")
    _write(question.proposal, proposed, short, force=question.force)
    verb = "adds" if question.rules.rules else "excludes"
    notes.append(f"wrote {question.proposal}, which {verb} {count(len(short), 'function')}")
    return Score(ledger, question.proposal, without_short, 0, without_short, question.longest_ns), notes


def _write(path: Path, rules: Filter, short: list[Region], *, force: bool) -> None:
    lines = ["# Proposed by pyprof score.", *filter_lines(rules, short)]
    with file_output(path, force=force, option="--propose") as draft:
        draft.write_text("\n".join(lines) + "\n", "utf-8", "surrogateescape")
