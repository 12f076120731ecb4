"""Which parts of the lanes belong to a named region or an interval."""

import numpy as np

from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.scope import Scope
from hpcscope.analysis.diagnosis.causes.places import Places
from hpcscope.analysis.diagnosis.causes.timeline import Timeline


def inside_of(scope: Scope, timeline: Timeline, places: Places) -> Intervals:
    """A thread that enters the region is in it during its visits. Workers and streams are by their call paths."""
    lanes = timeline.lanes
    everyone = np.arange(len(lanes))
    interval = [lanes.position(everyone, np.full(len(lanes), edge)) for edge in scope.interval]
    if scope.region is None:
        return Intervals.covered(*interval)
    contexts, entered = scope.is_inside[:-1], scope.visits or {}
    is_inside = np.append(contexts, scope.is_inside[places.parent[len(contexts) :]])
    pieces = np.flatnonzero(is_inside[timeline.place])
    pieces = pieces[~np.isin(lanes.of(timeline.edge[pieces]) - 1, list(entered))]
    visits = ([lanes.position(profile + 1, edge) for edge in own] for profile, own in entered.items())
    parts = [interval, (timeline.edge[pieces], timeline.edge[pieces + 1]), *visits]
    return Intervals.covered(*map(np.concatenate, zip(*parts, strict=True)), times=2)
