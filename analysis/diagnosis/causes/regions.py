"""The optimisation order: functions, loops, kernels or call paths, by their shares of the path and of the blame."""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, group_rows, sum_by
from hpcscope.analysis.diagnosis.causes.analysis import Causes
from hpcscope.analysis.diagnosis.causes.places import Places
from hpcscope.runtime.gpu.model import GPU_KERNEL


class Region(NamedTuple):
    place: int  # one of its frames, or of its loop's contexts
    path_ns: float
    blame_ns: float
    critical_path: float
    blame: float

    @property
    def rating(self) -> float:
        return self.critical_path + self.blame


def _members(places: Places, by: str) -> tuple[Ids, Ids]:
    """For each place, the one that stands for it, and the key of its region; NONE if it is in none."""
    if by == "loop":
        is_scope = np.isin(places.kind, (ContextKind.LOOP, ContextKind.FUNCTION))
        scope = trees.nearest(places.parent, is_scope)[places.shown]
        return scope, follow(places.loop, scope)
    if by == "kernel":
        return places.frame, np.where(places.of_kind(GPU_KERNEL)[places.frame], places.answering_function, NONE)
    return places.frame, places.call_path if by == "path" else places.answering_function


def rate_regions(causes: Causes, by: str, is_chosen: Mask) -> list[Region]:
    """Best first. Only the time on the chosen lanes counts, but the shares are of the whole run."""
    member, key = _members(causes.places, by)
    number, first = group_rows(key)
    path_ns, blame_ns = (
        sum_by(number[rows.place], rows.ns * is_chosen[rows.lane], len(first))
        for rows in (causes.on_path, causes.blame)
    )
    shares = path_ns / (causes.span_ns or 1), blame_ns / (causes.blame.ns.sum() or 1)
    rows = np.flatnonzero((key[first] != NONE) & (path_ns + blame_ns > 0))
    rows = rows[np.argsort(-(shares[0] + shares[1])[rows], kind="stable")]
    columns = member[first], path_ns, blame_ns, *shares
    return list(map(Region._make, zip(*(column[rows].tolist() for column in columns), strict=True)))
