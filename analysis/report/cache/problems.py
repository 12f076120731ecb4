"""The cache's problems in words, each above the lines of source that it is about."""

from collections.abc import Iterator
from typing import NamedTuple

from hpcscope.analysis.database.patterns import Pattern
from hpcscope.analysis.database.schema import Contexts
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.cache.counts import Counts
from hpcscope.analysis.diagnosis.cache.problems import Problem, find_problems
from hpcscope.analysis.diagnosis.findings.cache import as_finding
from hpcscope.analysis.report.cache.tables import place_of
from hpcscope.analysis.report.findings import INDENT, Speller, wrapped
from hpcscope.analysis.report.layout import WIDTH
from hpcscope.analysis.report.screen import BOLD, DIM, Line, Screen, Span
from hpcscope.analysis.report.source import TAB_WIDTH, split_lines
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import percent

LONGEST_SOURCE_LINE = 200


class Described(NamedTuple):
    kind: str
    pattern: str | None
    inferred: bool
    title: str
    evidence: str
    advice: str
    function: str
    file: str | None
    line: int | None
    loop_line: int | None
    outer_loop_line: int | None
    accesses: int
    miss_ratio: float | None
    utilisation: float | None
    saved_misses: int
    gain_share: float
    context: int


def describe(selection: Selection, problem: Problem) -> Described:
    contexts, finding, figures = selection.database.contexts, as_finding(problem), problem.figures
    words = (Speller(selection).sentence(one, finding) for one in (finding.title, finding.evidence, finding.advice))
    pattern = problem.cause.kind.name.lower() if isinstance(problem.cause, Pattern) else None
    loops = (_loop_line(contexts, one, problem.context) for one in (problem.part.context, problem.outer))
    return Described._make(
        [
            *(finding.kind, pattern, pattern not in (None, "other"), *words),
            *(*place_of(selection.database, problem.context)[:3], *loops),
            *(round(figures.accesses), figures.miss_ratio, figures.utilisation),
            *(round(problem.saved_misses), problem.saved_share, problem.context),
        ]
    )


def _loop_line(contexts: Contexts, loop: int, line: int) -> int | None:
    """None unless it is a loop in that line's file."""
    is_beside = loop != NONE and contexts.loop[loop] != NONE and contexts.file[loop] == contexts.file[line]
    return int(contexts.line[loop]) or None if is_beside else None


def _excerpt(selection: Selection, problem: Described, screen: Screen) -> Iterator[Line]:
    file = int(selection.database.contexts.file[problem.context])
    lines = split_lines((file != NONE and selection.database.source_text(file)) or "")
    wanted = (problem.outer_loop_line, problem.loop_line, problem.line)
    texts = {one: lines[one - 1].expandtabs(TAB_WIDTH) for one in wanted if one and one <= len(lines)}
    margin = min((len(text) - len(text.lstrip()) for text in texts.values()), default=0)
    for number, text in sorted(texts.items()):
        start = f"{INDENT}{'>' if number == problem.line else ' '} {number:>{len(str(max(texts)))}}  "
        room = screen.width - len(start) if screen.width else LONGEST_SOURCE_LINE
        yield [Span(start, DIM), Span(screen.clip(text[margin:], room), "" if number == problem.line else DIM)]


def problems_report(selection: Selection, counts: Counts, least_share: float, limit: int) -> Report:
    problems = [describe(selection, problem) for problem in find_problems(counts, least_share)]

    def text(screen: Screen) -> Iterator[Line]:
        width = (screen.width or WIDTH) - len(INDENT)
        shown = problems[: limit or None]
        for number, one in enumerate(shown, 1):
            yield from [[]] * (number > 1)
            for row, words in enumerate(wrapped(one.title, screen.width and width - 1)):
                yield [Span((INDENT if row else f"{number}. ") + words, BOLD)]
            yield from _excerpt(selection, one, screen)
            gain = f"Gain: about {one.saved_misses:,} misses, {percent(one.gain_share)} of the simulated cost"
            for words in (*wrapped(f"{one.evidence}. {one.advice}", width), *wrapped(gain, width)):
                yield [Span(INDENT + words)]
        if hidden := len(problems) - len(shown):
            yield [Span(f"{hidden:,} more; -n 0 shows all", DIM)]
        if not problems:
            yield [Span(f"No problem was found that could save {100 * least_share:g}% of the simulated cost.")]

    return Report(Described._fields, lambda: problems, text)
