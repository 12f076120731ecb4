"""The steps of an exact trace from another tool, in which each record holds until the next."""

from collections.abc import Iterator

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import NONE, Ids, follow, nearest
from hpcscope.analysis.database.wrapped import CALL_KINDS
from hpcscope.analysis.formats.timeline.cursor import Cursor, window_ends
from hpcscope.analysis.formats.timeline.nesting import Frames, Steps, last_step
from hpcscope.analysis.formats.timeline.visits import NumberedCalls


class ImportedSteps:
    def __init__(self, database: Database, frames: Frames) -> None:
        self._database, self._frames = database, frames
        self._trace = database.lookup(schema.Trace, schema.Trace)
        self._calls = database.lookup(schema.Calls, NumberedCalls)
        contexts = database.contexts
        is_call = np.array([row.kind in CALL_KINDS for row in database.functions], bool)[contexts.function]
        is_call &= follow(nearest(contexts.parent, is_call), frames.outer[:-1]) == NONE
        self._call_frame = frames.frame[np.append(nearest(contexts.parent, is_call), NONE)]  # the outermost

    def of(self, profile: int) -> Iterator[Steps]:
        trace = Cursor(schema.Trace, self._trace.pieces(profile))
        calls = Cursor(NumberedCalls, self._calls.pieces(profile))
        open_frame = open_call = np.array([NONE])
        end_ns = self._database.profiles[profile].end_ns
        for stop in window_ends([trace]):
            _, time, context = trace.until(stop)
            end_ns = max(end_ns, int(time.max(initial=0)))
            if not len(time):
                continue
            frame = np.append(open_frame, self._call_frame[context])
            changes = np.flatnonzero(frame[1:] != frame[:-1])
            begins = np.zeros(len(time), bool)
            begins[changes] = frame[1:][changes] != NONE
            entered = np.append(open_call, self._match(calls, time[begins], frame[1:][begins]))
            visit, call = np.full((2, len(time)), NONE)
            visit[changes] = np.where(begins, frame[1:], frame[:-1])[changes]
            call[changes] = entered[np.cumsum(begins)[changes]]
            open_frame, open_call = frame[-1:], entered[-1:]
            yield Steps(time, context, visit, begins, call, np.zeros_like(begins))
        yield last_step(end_ns)._replace(visit=open_frame, call=open_call)

    def _match(self, cursor: Cursor[NumberedCalls], time_ns: Ids, frame: Ids) -> Ids:
        """Calls that begin in one tick of a coarse clock are stored a nanosecond apart, so they are taken in turn."""
        if not len(time_ns):
            return time_ns
        turn = np.arange(len(time_ns))
        calls = cursor.until(int((time_ns - turn).max()) + len(turn))
        row = (np.maximum.accumulate(calls.time_ns.searchsorted(time_ns) - turn) + turn).clip(max=len(calls.id))
        return np.where(self._frames.frame[follow(calls.context, row)] == frame, follow(calls.id, row), NONE)
