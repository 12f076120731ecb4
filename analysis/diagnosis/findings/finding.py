"""What a rule reports."""

from typing import NamedTuple

FUNCTION = "{function}"  # in a command, stands for the name of the finding's function


class Simulated(NamedTuple):
    """What a change could save in a run whose cache was simulated, and whose times therefore mean nothing."""

    misses: float
    share: float  # of the simulated cost


class Finding(NamedTuple):
    """The sentences are templates, so that each report can spell the figures and shorten the names in its own way.

    Their fields are `figures`, and `here` for the context. A field's format is `time` for nanoseconds, `share`,
    `bytes`, `name` or `place` for a context, or one of Python's.
    """

    kind: str
    title: str  # what is wrong, and where
    evidence: str  # the title and this each fit a line
    advice: str
    figures: dict[str, float | str]
    gain: float  # nanoseconds of elapsed time
    context: int  # a line or a loop; NONE if no code could be named
    rank: int | None
    command: tuple[str, ...]  # a verb of pyprof, and its arguments other than the source
    simulated: Simulated | None = None  # in place of the gain
