"""Samples rows at the resolution of the screen."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from hpcscope.analysis.diagnosis.causes.keys import Column
from hpcscope.analysis.diagnosis.causes.places import Places
from hpcscope.errors import HpcscopeError
from hpcscope.viewer.session import Question, Session, whole_number
from hpcscope.viewer.views.trace.frames import Frames
from hpcscope.viewer.views.trace.loading import Loader
from hpcscope.viewer.views.trace.rows import Rows
from hpcscope.viewer.views.trace.tracks import Track

MOST_CELLS = 1 << 23
MOST_COLUMNS = 1 << 17
SURVEYED_ROWS = 24
SURVEYED_COLUMNS = 4096

_GOLDEN = (math.sqrt(5) - 1) / 2


class Window(NamedTuple):
    """Times are nanoseconds from the start of the run."""

    rows: list[int]
    start: int
    end: int
    columns: int

    @classmethod
    def asked(cls, question: Question, all_rows: Rows) -> Self:
        listed = question.get("rows", "").split(",")
        rows = [whole_number({"each row": row}, "each row", range(len(all_rows))) for row in listed]
        start = whole_number(question, "start", range(all_rows.span_ns + 1))
        end = whole_number(question, "end", range(start, all_rows.span_ns + 1))
        most = min(MOST_COLUMNS, MOST_CELLS // len(rows))
        return cls(rows, start, end, whole_number(question, "columns", range(1, most + 1)))

    def cells(self, track_of: Callable[[int], Track]) -> Column:
        """Each shows one instant, whose place in the cell varies so as to follow no rhythm. As in source.js."""
        scatter = np.arange(self.columns + max(self.rows)) * _GOLDEN % 1
        column, width = np.arange(self.columns, dtype=np.float64), (self.end - self.start) / self.columns
        offsets = ((column + scatter[row : row + self.columns]) * width for row in self.rows)
        lines = zip(self.rows, offsets, strict=True)
        return np.concatenate([track_of(row).at(self.start + offset.astype(np.int64)) for row, offset in lines])


class Trace:
    def __init__(self, session: Session) -> None:
        database = session.database
        if not has_trace(session):
            raise HpcscopeError("this run has no trace")
        self.rows, places = Rows(database), Places(database)
        self.loader = Loader(database, self.rows, places)
        active = np.flatnonzero(~self.rows.is_helper)
        chosen = (np.arange(SURVEYED_ROWS) * _GOLDEN % 1 * len(active)).astype(np.int64)
        # Which decide the phases and their colours.
        self.surveyed: list[int] = (active if len(active) <= SURVEYED_ROWS else np.unique(active[chosen])).tolist()
        survey = Window(self.surveyed, self.rows.first_ns, self.rows.span_ns, SURVEYED_COLUMNS)
        profiles = [source for source in self.rows.source[self.surveyed].tolist() if source < len(database.profiles)]
        self.frames = Frames(database, places, profiles, survey.cells(self.loader.track))


def has_trace(session: Session) -> bool:
    database = session.database
    return bool(database.manifest.run.trace and database.profiles and len(database.contexts.parent))
