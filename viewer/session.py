"""An open database, and what has been worked out from it so far."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.selection import Selection, select
from hpcscope.errors import HpcscopeError

Result = TypeVar("Result")
Question = Mapping[str, str]
Answer = dict[str, Any]  # JSON's values, and numpy arrays
Route = Callable[["Session", Question], Answer]


class Session:
    def __init__(self, database: Database, arguments: Sequence[str], before: "Session | None" = None) -> None:
        self.database = database
        self.before = before  # the first of two sources
        self.arguments = arguments  # that give pyprof the same data
        self._results: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = defaultdict(threading.Lock)

    def shared(self, make: Callable[["Session"], Result]) -> Result:
        """Makes it once, however many requests want it at the same time."""
        with self._locks[make]:
            if make not in self._results:
                self._results[make] = make(self)
            result: Result = self._results[make]
            return result

    @property
    def whole(self) -> Selection:
        """The default metric on all ranks and threads."""
        return self.shared(_select_all)


def having(session: Session, metric: str) -> Session | None:
    """The source that has a metric; the second if both do."""
    sessions = (one for one in (session, session.before) if one)
    return next((one for one in sessions if any(row.name == metric for row in one.database.metrics)), None)


def _select_all(session: Session) -> Selection:
    return select(session.database)


class Stored(NamedTuple):
    """An answer that goes into an HTML file."""

    route: str
    question: Question
    answer: Answer


class View(NamedTuple):
    routes: Mapping[str, Route]
    store: Callable[[Session], Iterable[Stored]]  # all that the view needs without a server


def whole_number(question: Question, key: str, allowed: range) -> int:
    try:
        if (number := int(question[key])) in allowed:
            return number
    except (KeyError, ValueError):
        pass
    raise HpcscopeError(f"{key} must be a whole number from {allowed.start} to {allowed.stop - 1}")
