"""The pieces of the reports that fit one screen."""

import math
import shlex
import textwrap
from collections.abc import Sequence

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.report.screen import BOLD, Line, Screen, Span, cells
from hpcscope.analysis.report.units import count
from hpcscope.errors import printable

HEIGHT = 23  # leaves a line of 24 for the prompt
WIDTH = 80
LABEL_WIDTH = len("Hot path  ")


def height(screen: Screen, lines: Sequence[Line]) -> int:
    """A command is never cut, so a terminal may wrap it."""
    if screen.width is None:
        return len(lines)
    return sum(max(1, math.ceil(sum(cells(span.text) for span in line) / screen.width)) for line in lines)


def label(text: str, style: str = BOLD) -> Span:
    return Span(text.ljust(LABEL_WIDTH), style)


def paragraph(screen: Screen, title: str, text: str, style: str = "") -> list[Line]:
    width = (screen.width or WIDTH) - LABEL_WIDTH
    lines = textwrap.wrap(printable(text), width, break_long_words=screen.width is not None, break_on_hyphens=False)
    return [[label("" if row else title, f"{BOLD} {style}"), Span(line, style)] for row, line in enumerate(lines)]


def heading(selection: Selection, screen: Screen, lead: str) -> list[Line]:
    """The command, and a line that goes on to say who ran it and where."""
    processes = selection.processes
    ranks = len(selection.ranks)
    parts = [count(ranks, "rank")] if ranks else []
    if len(processes) != ranks or not parts:
        parts.append(count(len(processes), "process"))
    parts.append(count(len(selection.profiles), "thread"))
    nodes = {process.node for process in processes}
    facts = f"{lead}; {', '.join(parts)} on {next(iter(nodes)) if len(nodes) == 1 else count(len(nodes), 'node')}"
    command = shlex.join(selection.database.manifest.run.command)
    return [[Span(screen.clip(command, screen.width), BOLD)], [Span(screen.clip(facts, screen.width))]]
