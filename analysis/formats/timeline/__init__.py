"""A thread's trace as properly nested events that enter and leave functions, for the formats that want slices.

Calls of MPI and of GPUs' APIs, I/O, named regions and imported traces keep their exact times. Samples fill the rest.
"""

from collections.abc import Iterator

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.tracing import tracer
from hpcscope.analysis.formats.timeline.imported import ImportedSteps
from hpcscope.analysis.formats.timeline.nesting import Events, Frames
from hpcscope.analysis.formats.timeline.sampled import SampledSteps
from hpcscope.errors import HpcscopeError

__all__ = ["Events", "Timeline"]


class Timeline:
    def __init__(self, database: Database) -> None:
        if not database.manifest.run.trace:
            remedy = f"measure again with `{tracer(database)}`, or export a profile format"
            raise HpcscopeError(f"this format needs a trace, and the run has none; {remedy}")
        self.frames = Frames(database.contexts)
        self._steps = (ImportedSteps if database.manifest.has_exact_trace else SampledSteps)(database, self.frames)

    def events(self, profile: int) -> Iterator[Events]:
        """In order of time, in pieces of bounded size, none empty. It is quickest to take the threads in order."""
        return self.frames.events(self._steps.of(profile))
