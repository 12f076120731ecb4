"""The findings in words: in full, and in three lines each for the summary."""

import shlex
import string
import textwrap
from collections.abc import Sequence
from typing import Any

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.findings.evidence import LEAST_SHARE
from hpcscope.analysis.diagnosis.findings.finding import FUNCTION, Finding
from hpcscope.analysis.diagnosis.findings.rules import find
from hpcscope.analysis.report.costs import Place, place_at
from hpcscope.analysis.report.layout import WIDTH, height
from hpcscope.analysis.report.names import shorten, without_templates
from hpcscope.analysis.report.scope import scope_noun
from hpcscope.analysis.report.screen import BOLD, COMMAND, Line, Screen, Span, cells
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import brief_time, percent, spell_bytes
from hpcscope.errors import printable

KEYS = ("kind", "title", "text", "function", "file", "line", "gain", "gain_share", "command", "context", "rank")
INDENT = " " * len("1. ")
SHORTEST_NAME = 16
UNKNOWN = "unknown code"


class Speller(string.Formatter):
    def __init__(self, selection: Selection, screen: Screen | None = None, name_width: int | None = None) -> None:
        self._database = selection.database
        self._screen, self._name_width = screen, name_width

    def place(self, context: int) -> Place | None:
        if context == NONE:
            return None
        contexts = self._database.contexts
        return place_at(
            self._database, *(int(one[context]) for one in (contexts.function, contexts.file, contexts.line))
        )

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec not in ("name", "place"):
            spell = {"time": brief_time, "share": percent, "bytes": spell_bytes}.get(format_spec)
            return spell(value) if spell else format(value, format_spec)
        if (place := self.place(value)) is None:
            return UNKNOWN
        name = shorten(place.name, self._name_width, self._screen) if self._screen else place.name
        # An OpenMP region has its place in its name.
        has_place = format_spec == "place" and place.file and place.where not in place.name
        return f"{name} ({place.where})" if has_place else name

    def sentence(self, template: str, finding: Finding) -> str:
        return self.format(template, here=finding.context, **finding.figures)


class Findings:
    """`again` are the arguments that make another pyprof look at the same data."""

    def __init__(self, selection: Selection, again: Sequence[str], *, reads_trace: bool) -> None:
        self._selection = selection
        self._speller = Speller(selection)
        self.found = find(selection, reads_trace=reads_trace)
        # Findings are about time, whatever metric was asked for.
        at = again.index("--metric") if "--metric" in again else len(again)
        self._again = [*again[:at], *again[at + 2 :]]

    @property
    def name_a_waiter(self) -> bool:
        return any("waiter" in finding.figures for finding in self.found)

    def command(self, verb: str, *arguments: str) -> str:
        return shlex.join(["pyprof", verb, *self._again, *arguments])

    def _command_of(self, finding: Finding) -> str:
        name = without_templates(self._speller.format_field(finding.context, "name"))
        return self.command(*(name if word == FUNCTION else word for word in finding.command))

    def _text(self, finding: Finding) -> str:
        return self._speller.sentence(f"{finding.evidence}. {finding.advice}", finding)

    def _share(self, finding: Finding) -> float:
        return finding.gain / self._selection.elapsed_ns

    def _gain(self, finding: Finding) -> str:
        if finding.simulated:
            return f"about {finding.simulated.share:.0%} of the simulated cost"
        return f"up to {brief_time(finding.gain)} ({self._share(finding):.0%})"

    def rows(self) -> list[tuple[Any, ...]]:
        rows = []
        for one in self.found:
            title, place = self._speller.sentence(one.title, one), self._speller.place(one.context)
            words = one.kind, title, f"{title}. {self._text(one)}"
            gain = (None, one.simulated.share) if one.simulated else (one.gain / 1e9, self._share(one))
            where, context = (place[:3], one.context) if place else ((None,) * 3, None)
            rows.append((*words, *where, *gain, self._command_of(one), context, one.rank))
        return rows

    def lines(self, screen: Screen, *, in_full: bool) -> list[list[Line]]:
        """Those of each finding."""
        width = screen.width and screen.width - len(INDENT)
        blocks = []
        for number, one in enumerate(self.found, 1):
            if in_full:
                title = wrapped(self._speller.sentence(one.title, one), width)
                body = wrapped(self._text(one), width or WIDTH - len(INDENT))
            else:
                title, body = ([self._fitted(text, one, screen, width)] for text in (one.title, one.evidence))
            lines: list[Line] = [
                [Span(f"{number}. " * (not row) or INDENT, BOLD), Span(text, BOLD)] for row, text in enumerate(title)
            ]
            lines += [[Span(INDENT + text)] for text in body]
            gain = f"{INDENT}Gain: {self._gain(one)}"
            command = Span(self._command_of(one), COMMAND)
            last: list[Line] = [[Span(f"{gain}; see "), command]]
            blocks.append([*lines, *(last if height(screen, last) == 1 else [[Span(gain)], [Span(INDENT), command]])])
        return blocks

    def _fitted(self, template: str, finding: Finding, screen: Screen, width: int | None) -> str:
        """Names give way first."""
        text = self._speller.sentence(template, finding)
        for name_width in range(width or 0, SHORTEST_NAME, -2):
            if cells(printable(text)) > (width or 0):
                text = Speller(self._selection, screen, name_width).sentence(template, finding)
        return screen.clip(text, width)


def wrapped(text: str, width: int | None) -> list[str]:
    return textwrap.wrap(printable(text), width, break_on_hyphens=False) if width else [text]


def findings_report(selection: Selection, again: Sequence[str]) -> Report:
    findings = Findings(selection, again, reads_trace=True)

    def text(screen: Screen) -> list[Line]:
        lines = [line for block in findings.lines(screen, in_full=True) for line in ([], *block)][1:]
        whole = scope_noun(selection.database)
        return lines or [[Span(f"No rule found anything that could save {LEAST_SHARE:.0%} of {whole}.")]]

    return Report(KEYS, findings.rows, text)
