"""Places other events among some enters and leaves of a thread."""

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, follow
from hpcscope.analysis.formats import timeline

STRIDE = 1 << 32  # between the turns of two steps, which leaves room for other events


class Steps:
    def __init__(self, events: timeline.Events) -> None:
        self.time_ns, self.is_enter, self.function, _, self.call = events
        self.turn = STRIDE * np.arange(len(self.time_ns))
        self.last_call = int(self.call.max(initial=NONE))

    def entering(self, calls: Ids) -> Ids:
        """The step that enters each call, or NONE if it is not among these."""
        return self._find(np.flatnonzero(self.is_enter & (self.call != NONE)), calls)

    def leaving(self, calls: Ids) -> Ids:
        return self._find(np.flatnonzero(~self.is_enter & (self.call != NONE)), calls)

    def _find(self, steps: Ids, calls: Ids) -> Ids:
        steps = steps[np.argsort(self.call[steps], kind="stable")]
        found = follow(steps, self.call[steps].searchsorted(calls))
        return np.where(follow(self.call, found) == calls, found, NONE)
