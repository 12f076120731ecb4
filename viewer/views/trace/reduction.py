"""Fits tracks into an HTML file."""

from collections.abc import Callable

import numpy as np

from hpcscope.analysis.diagnosis.causes.keys import Column, run_starts
from hpcscope.viewer.session import Answer
from hpcscope.viewer.views.trace.pictures import Window
from hpcscope.viewer.views.trace.rows import Rows
from hpcscope.viewer.views.trace.tracks import Track

# A track with more records than so many times its allowance is not worth trying whole.
MOST_RECORDS_FOR_A_STEP = 30


def _steps(row: int, track: Track, span_ns: int, allowance: int) -> tuple[Column, Column, bool]:
    """When each begins, its value, and whether they are all of the track."""
    if track.records <= MOST_RECORDS_FOR_A_STEP * allowance:
        edge = np.unique(np.append(track.changes(), 0).clip(0, span_ns))
        value = track.at(edge)
        if (is_new := run_starts(value)).sum() <= allowance:
            return edge[is_new], value[is_new], True
    value = Window([row], 0, span_ns, allowance).cells(lambda _: track)
    is_new = run_starts(value)
    return (np.flatnonzero(is_new) * (span_ns / allowance)).astype(np.int64), value[is_new], False


def reduced(rows: Rows, track_of: Callable[[int], Track], most_records: int) -> Answer:
    """Rows share the records evenly, and later ones get what earlier ones leave. So the helpers go first."""
    edges, values, coarsest_ns = {}, {}, 0
    for done, row in enumerate(np.argsort(~rows.is_helper, kind="stable").tolist()):
        allowance = max(most_records // (len(rows) - done), 1)
        edges[row], values[row], is_whole = _steps(row, track_of(row), rows.span_ns, allowance)
        most_records -= len(edges[row])
        coarsest_ns = max(coarsest_ns, 0 if is_whole else -(-rows.span_ns // allowance))
    order = range(len(rows))
    return {
        "first": np.cumsum([0, *(len(edges[row]) for row in order)]),
        "edge": np.concatenate([edges[row] for row in order]),
        "value": np.concatenate([values[row] for row in order]),
        "coarsest_ns": coarsest_ns,
    }
