"""The bands over the rows: which named regions a thread is in, from their exact visits."""

import threading
from functools import lru_cache

import numpy as np

from hpcscope.analysis.database import schema, trees
from hpcscope.analysis.database.nests import of_named_regions, region_nest
from hpcscope.analysis.database.trees import NONE, follow
from hpcscope.runtime.traces import take
from hpcscope.viewer.session import Answer, Session
from hpcscope.viewer.views.trace.pictures import Trace
from hpcscope.viewer.views.trace.tracks import Steps, with_ends

MOST_ROWS_KEPT = 1024


class Bands:
    """A band is a region's name with those around it. They are numbered from 1."""

    def __init__(self, session: Session) -> None:
        database = session.database
        self._rows = session.shared(Trace).rows
        self._visits = database.lookup(schema.Regions, schema.Regions)
        self._is_named = of_named_regions(database)
        self._outer, functions, self._of_context = region_nest(database)
        self._depth = trees.depths(self._outer)
        self._names = [database.functions[function].name for function in functions.tolist()]
        self._lock = threading.Lock()
        self.track = lru_cache(MOST_ROWS_KEPT)(self._track)

    def described(self) -> Answer:
        return {"names": self._names, "outer": self._outer + 1}

    def _track(self, row: int) -> Steps:
        """The innermost band at each moment; 0 for none."""
        with self._lock:
            visits = self._visits.rows(int(self._rows.source[row]))
        _, begin, duration, context = take(visits, self._is_named[visits.context])
        begin, band = begin - self._rows.start_ns, self._of_context[context]
        edge = np.unique(np.append(begin, begin + duration))
        value = np.zeros(len(edge) + 1, np.uint32)
        depth = follow(self._depth, band)
        for level in np.unique(depth[depth != NONE]):
            own = np.flatnonzero(depth == level)
            last = begin[own].searchsorted(edge, "right") - 1
            # Under recursion, a later visit may end before an earlier one.
            end = (begin + duration)[own]
            reach = np.maximum.accumulate(end)
            is_inside = (last >= 0) & (edge < reach[last])
            visit = np.where(edge < end[last], last, reach.searchsorted(reach[last]))
            value[1:][is_inside] = 1 + band[own[visit[is_inside]]]
        return Steps(with_ends(edge), value)


def has_bands(session: Session) -> bool:
    database = session.database
    return len(database.lookup(schema.Regions, schema.Regions)) > 0 and bool(of_named_regions(database).any())
