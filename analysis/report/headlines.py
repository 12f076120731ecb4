"""The summary's lines about named regions, I/O and the heap."""

import shlex
from collections.abc import Sequence

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.nests import region_nest
from hpcscope.analysis.database.schema import Values
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, follow, group_rows, sum_by
from hpcscope.analysis.report.layout import LABEL_WIDTH, WIDTH, height, label
from hpcscope.analysis.report.screen import COMMAND, Line, Screen, Span, cells
from hpcscope.analysis.report.units import brief_time, count, spell_bytes
from hpcscope.runtime.io import IO_COUNT, IO_READ, IO_TIME, IO_WRITE
from hpcscope.runtime.memory import MEM_ALLOC, MEM_LEAK, MEM_PEAK
from hpcscope.runtime.model import Ending
from hpcscope.runtime.regions import REGION_TIME

TOLD_PREFIXES = ("REGION:", "IO:", "MEM:")
NAMED_REGIONS = 3
LONGEST_NAME = 24


class Headlines:
    def __init__(self, selection: Selection, screen: Screen, again: Sequence[str]) -> None:
        self._screen, self._again = screen, again
        self._found = [
            ("Regions", "regions", _regions(selection, screen)),
            ("I/O", "io", _io(selection)),
            ("Memory", "memory", _memory(selection)),
        ]

    def lines(self, *, has_room: bool) -> list[Line]:
        """Without room, a command shows only if it needs no line of its own."""
        screen = self._screen
        lines: list[Line] = []
        for title, verb, text in self._found:
            if not text:
                continue
            start = [label(title), Span(screen.clip(text, screen.width and screen.width - LABEL_WIDTH))]
            command = Span(shlex.join(["pyprof", verb, *self._again]), COMMAND)
            joined: list[Line] = [[*start, Span("; see "), command]]
            lines += joined if height(screen, joined) == 1 else [start, *[[label(""), command]] * has_room]
        return lines


def _io(selection: Selection) -> str:
    if selection.total_of(IO_COUNT) is None:
        return ""
    read, written, calls, time = (selection.total_of(name) or 0 for name in (IO_READ, IO_WRITE, IO_COUNT, IO_TIME))
    return (
        f"{spell_bytes(read)} read, {spell_bytes(written)} written; {brief_time(time)} in {count(round(calls), 'call')}"
    )


def _memory(selection: Selection) -> str:
    has_ended = all(Ending(process.ending).by_itself for process in selection.processes)
    words = {MEM_ALLOC: "allocated", MEM_PEAK: "at the peak", MEM_LEAK: "never freed" if has_ended else "still live"}
    totals = ((selection.total_of(name), text) for name, text in words.items())
    return ", ".join(f"{spell_bytes(total)} {text}" for total, text in totals if total is not None)


def _regions(selection: Selection, screen: Screen) -> str:
    """The outermost ones, each with the longest that a thread was in it."""
    if not selection.total_of(REGION_TIME):
        return ""
    database = selection.database
    nest = region_nest(database, database.scope is None or database.scope.is_inside[:-1])
    region_of = follow(nest.function[trees.nearest(nest.parent, nest.parent == NONE)], nest.of_context)
    is_time = np.array([row.name == REGION_TIME for row in database.metrics], bool)
    pieces = []
    for piece in database.pieces(Values, np.flatnonzero(selection.is_chosen)):
        rows = is_time[piece.metric] & selection.is_chosen[piece.profile] & (region_of[piece.context] != NONE)
        pieces.append((region_of[piece.context[rows]], piece.profile[rows], piece.value[rows]))
    region, profile, time = map(np.concatenate, zip(*pieces, strict=True))
    pair, first = group_rows(region, profile)
    longest = dict.fromkeys(region[first].tolist(), 0.0)
    for function, total in zip(region[first].tolist(), sum_by(pair, time, len(first)).tolist(), strict=True):
        longest[function] = max(longest[function], total)

    parts = [
        f"{screen.clip(database.functions[function].name, screen.width and LONGEST_NAME)} {brief_time(total)}"
        for function, total in sorted(longest.items(), key=lambda item: -item[1])[:NAMED_REGIONS]
    ]
    texts = [
        ", ".join(parts[:shown]) + f" and {len(longest) - shown:,} more" * (shown < len(longest))
        for shown in range(len(parts), 0, -1)
    ]
    return next((text for text in texts if cells(text) <= (screen.width or WIDTH) - LABEL_WIDTH), "".join(texts[-1:]))
