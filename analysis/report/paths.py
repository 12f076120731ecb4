"""Spells one call path, the innermost frame first."""

import os
from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.diagnosis.libraries import INSTALLED
from hpcscope.analysis.diagnosis.trust import SYSTEM_FOLDERS
from hpcscope.analysis.diagnosis.whereabouts import CallPath
from hpcscope.analysis.report.costs import Place, place_at
from hpcscope.analysis.report.layout import WIDTH
from hpcscope.analysis.report.names import shorten
from hpcscope.analysis.report.screen import DIM, Line, Screen, Span, cells

INDENT = "  "
_THREAD_STARTERS = ("libc.so", "libc-", "libpthread")


def frames_of(database: Database, path: CallPath) -> list[Place]:
    """The outermost first. A path that stops at a function, short of its line, gives that frame no line."""
    contexts = database.contexts
    rows = [*path[1::2], *path[-1:][: len(path) % 2]]
    columns = (column[rows].tolist() for column in (contexts.function, contexts.file, contexts.line))
    frames = [place_at(database, *place) for place in zip(*columns, strict=True)]
    if len(path) % 2:
        frames[-1] = frames[-1]._replace(line=None)
    return frames


def is_own(frame: Place) -> bool:
    """Whether the user is likely to have its source."""
    if not frame.file:
        return False
    return not (frame.module.startswith(SYSTEM_FOLDERS) if frame.module else INSTALLED.search(frame.file))


def path_lines(screen: Screen, frames: Sequence[Place], most_lines: int) -> list[Line]:
    """A terminal gets a frame a line if there is room, and else what tells most. Piped text has every frame."""
    frames = _without_start_up(frames)[::-1]
    if screen.width is None or len(frames) <= most_lines:
        return [[Span(INDENT), *_spans(screen, frame, row)] for row, frame in enumerate(frames)]

    outline = _without_library_insides(frames)
    for shown in (frames, outline):
        if len(lines := _flow(screen, shown)) <= most_lines:
            return lines

    def innermost(kept: int) -> list[Line]:
        return _flow(screen, [*outline[:kept], None])

    fitting = bisect_right(range(1, len(outline)), most_lines, key=lambda kept: len(innermost(kept)))
    return innermost(max(1, fitting))[:most_lines]


def _without_start_up(frames: Sequence[Place]) -> Sequence[Place]:
    for index, frame in enumerate(frames):
        in_libc = os.path.basename(frame.module or "").startswith(_THREAD_STARTERS)
        # The program's entry point, which may have no name, only calls libc.
        is_entry = index == 0 and any(callee.name.startswith("__libc_start") for callee in frames[1:2])
        if not (in_libc or is_entry):
            return frames[index:]
    return frames


def _without_library_insides(frames: Sequence[Place]) -> list[Place | None]:
    """Of a run of library frames, keep the ends. None stands for those in between."""
    kept: list[Place | None] = []
    for own, group in groupby(frames, is_own):
        run = list(group)
        is_outermost = run[-1] is frames[-1]
        kept += run if own or is_outermost or len(run) <= 2 else [run[0], None, run[-1]]
    return kept


def _flow(screen: Screen, frames: Sequence[Place | None]) -> list[Line]:
    lines: list[list[Span]] = []
    room = 0
    for index, frame in enumerate(frames):
        spans = _spans(screen, frame, index, brief=True)
        needed = sum(cells(span.text) for span in spans)
        if needed < room:
            lines[-1] += [Span(" "), *spans]
            room -= needed + 1
        else:
            lines.append([Span(INDENT), *spans])
            room = (screen.width or WIDTH) - len(INDENT) - needed
    return list(lines)


def _spans(screen: Screen, frame: Place | None, index: int, *, brief: bool = False) -> list[Span]:
    arrow = Span(f"{screen.glyphs.called_by} " if index else "", DIM)
    if frame is None:
        return [arrow, Span(screen.glyphs.ellipsis, DIM)]
    where = "" if brief and not is_own(frame) else screen.clip_start(frame.where, screen.width and screen.width // 3)
    where = where and f" ({where})"
    name = shorten(frame.name, screen.width and screen.width - cells(INDENT + arrow.text + where), screen)
    return [arrow, Span(name), Span(where, DIM)]
