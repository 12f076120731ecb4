"""Fits tracks into an HTML file."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.diagnosis.causes.keys import Column, run_starts
from hpcscope.viewer.session import Answer
from hpcscope.viewer.views.trace.pictures import Window
from hpcscope.viewer.views.trace.rows import Rows
from hpcscope.viewer.views.trace.tracks import Track

# A track with more records than so many times its allowance is not worth trying whole.
MOST_RECORDS_FOR_A_STEP = 30


class _Steps(NamedTuple):
    edge: Column  # where each begins
    value: Column
    resolution_ns: int  # 0 if nothing is lost


def _whole(track: Track, span_ns: int, allowance: int) -> _Steps | None:
    if track.records > MOST_RECORDS_FOR_A_STEP * allowance:
        return None
    edge = np.unique(np.append(track.changes(), 0).clip(0, span_ns))
    is_new = run_starts(value := track.at(edge))
    return _Steps(edge[is_new], value[is_new], 0) if is_new.sum() <= allowance else None


def _sampled(row: int, track: Track, span_ns: int, allowance: int) -> _Steps:
    is_new = run_starts(value := Window([row], 0, span_ns, allowance).cells(lambda _: track))
    edge = (np.flatnonzero(is_new) * (span_ns / allowance)).astype(np.int64)
    return _Steps(edge, value[is_new], -(-span_ns // allowance))


def _all_whole(rows: Rows, track_of: Callable[[int], Track], left: int) -> list[_Steps] | None:
    found = []
    for row in range(len(rows)):
        if (steps := _whole(track_of(row), rows.span_ns, left)) is None:
            return None
        found.append(steps)
        left -= len(steps.edge)
    return found


def _shared_evenly(rows: Rows, track_of: Callable[[int], Track], left: int) -> list[_Steps]:
    """Later rows get what earlier ones leave, so the helpers go first."""
    found: dict[int, _Steps] = {}
    for row in np.argsort(~rows.is_helper, kind="stable").tolist():
        track, allowance = track_of(row), max(left // (len(rows) - len(found)), 1)
        found[row] = _whole(track, rows.span_ns, allowance) or _sampled(row, track, rows.span_ns, allowance)
        left -= len(found[row].edge)
    return [found[row] for row in range(len(rows))]


def reduced(rows: Rows, track_of: Callable[[int], Track], most_records: int) -> Answer:
    found = _all_whole(rows, track_of, most_records) or _shared_evenly(rows, track_of, most_records)
    return {
        "first": np.cumsum([0, *(len(steps.edge) for steps in found)]),
        "edge": np.concatenate([steps.edge for steps in found]),
        "value": np.concatenate([steps.value for steps in found]),
        "coarsest_ns": max(steps.resolution_ns for steps in found),
    }
