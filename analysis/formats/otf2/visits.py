"""The visits to regions of one process's threads or streams, and the call paths that they make."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.trees import NONE, Ids, Mask, depths, follow, group_rows, merge_paths, nearest, sum_by
from hpcscope.analysis.formats.otf2.definitions import Definitions, Region
from hpcscope.analysis.formats.otf2.events import Events, Records, nest
from hpcscope.analysis.formats.otf2.protocol import RECORD_FIELDS, Record
from hpcscope.runtime.model import Contexts, Label, Metric, Values


def joined(pieces: Sequence[Ids], *shape: int) -> Ids:
    return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty((0, *shape), np.int64), *pieces])


def ordinals(*columns: Ids) -> Ids:
    """For each row, how many equal ones come before it."""
    group = group_rows(*columns).of_row
    order = np.argsort(group, kind="stable")
    found = np.empty(len(group), np.int64)
    found[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return found


class Visits:
    """The locations' steps lie end to end, so a position names a location too. Visits are in order of their enters."""

    def __init__(self, locations: Sequence[Events], definitions: Definitions) -> None:
        self.bounds = np.cumsum([0, *(len(one.steps.region) for one in locations)])
        self.time_ns = joined([one.steps.time_ns for one in locations])
        self.enter, self.leave, self.parent, self.current = nest(
            np.concatenate([np.empty(0, bool), *(one.steps.is_enter for one in locations)])
        )
        self.location = np.searchsorted(self.bounds, self.enter, "right") - 1
        numbers = joined([one.steps.region[one.steps.is_enter] for one in locations])
        used = np.unique(numbers)
        self.region = np.searchsorted(used, numbers)
        self.regions = [definitions.regions[number] for number in used.tolist()]

        records = [one.records for one in locations]
        self._records = Records(
            joined([one.kind for one in records]),
            joined([one.position + first for one, first in zip(records, self.bounds, strict=False)]),
            joined([one.time_ns for one in records]),
            joined([one.fields for one in records], RECORD_FIELDS),
        )
        self._record_location = np.repeat(np.arange(len(records)), [len(one.kind) for one in records])

    @property
    def start_ns(self) -> Ids:
        return self.time_ns[self.enter]

    @property
    def end_ns(self) -> Ids:
        return self.time_ns[self.leave]

    def records(self, *kinds: Record) -> Records:
        return self._records.of(*kinds)

    def locations_of(self, *kinds: Record) -> Ids:
        return self._record_location[np.isin(self._records.kind, kinds)]

    def at(self, position: Ids) -> Ids:
        """The innermost visit around each record."""
        return follow(self.current, position - 1)

    def which_regions(self, test: Callable[[Region], object]) -> Mask:
        return np.array([bool(test(region)) for region in self.regions], bool)


class Profile:
    """A process's contexts and values. Each context belongs to one thread, though its parent may be another's."""

    def __init__(self, visits: Visits, parent: Ids) -> None:
        self.labels = Numbering[Label]()
        label = self.labels.of(region.label for region in visits.regions)[visits.region]
        of_visit, first = merge_paths(parent, label * len(visits.bounds) + visits.location)
        parents = follow(of_visit, parent[first])
        order = np.argsort(depths(parents), kind="stable")
        place = np.argsort(order)
        self.of_visit: Ids = place[of_visit]
        self.parent, self.label = follow(place, parents[order]), label[first[order]]
        self.thread = visits.location[first[order]]
        self.metrics: list[Metric] = []
        self._values = [Values._make(np.empty((len(Values._fields), 0), np.int64))]

    def add_contexts(self, parent: Ids, label: Ids, thread: Ids) -> Ids:
        group, first = group_rows(parent, label, thread)
        known = len(self.parent)
        self.parent, self.label = np.append(self.parent, parent[first]), np.append(self.label, label[first])
        self.thread = np.append(self.thread, thread[first])
        return known + group

    def add_root(self, label: Label, thread: int) -> int:
        return int(self.add_contexts(np.array([NONE]), self.labels.of([label]), np.array([thread]))[0])

    def add(self, metric: Metric, context: Ids, amounts: NDArray[Any], counted: Ids | None = None) -> None:
        """`counted` has a context for each call."""
        size = len(self.parent) + 1
        totals = sum_by(context + 1, amounts, size)[1:]
        counts = np.bincount((context if counted is None else counted) + 1, minlength=size)[1:]
        rows = np.flatnonzero((totals > 0) | (counts > 0))
        values = Values(self.thread[rows], rows, np.zeros_like(rows), totals[rows], counts[rows].astype(np.float64))
        self.add_values([metric], values)

    def add_values(self, metrics: Sequence[Metric], values: Values) -> None:
        """The values number these metrics from 0."""
        self._values.append(values._replace(metric=values.metric + len(self.metrics)))
        self.metrics += metrics

    def values(self) -> Values:
        return Values.joined(self._values)

    def contexts(self) -> Contexts:
        return Contexts(self.parent, self.label, np.array([label.line for label in self.labels], np.uint64)[self.label])

    def outermost(self, kind: str) -> Mask:
        """The contexts with this kind of label, except those inside another."""
        marked = np.array([label.kind == kind for label in self.labels], bool)[self.label]
        return np.asarray(marked & (follow(nearest(self.parent, marked), self.parent) == NONE))


class ApiCalls(NamedTuple):
    """Visits to MPI or to a GPU's API."""

    thread: Ids
    start_ns: Ids
    duration_ns: Ids
    context: Ids
    region: Ids
    enter: Ids
    leave: Ids

    @classmethod
    def among(cls, visits: Visits, profile: Profile, chosen: Mask) -> "ApiCalls":
        rows = np.flatnonzero(chosen[profile.of_visit])
        thread, enter, leave = visits.location[rows], visits.enter[rows], visits.leave[rows]
        start_ns = visits.time_ns[enter]
        # A call is known by its start, so those in one tick of a coarse clock are set a nanosecond apart.
        for own in np.split(start_ns, np.flatnonzero(np.diff(thread)) + 1):
            own[:] = np.maximum.accumulate(own - np.arange(len(own))) + np.arange(len(own))
        duration_ns = np.maximum(visits.time_ns[leave] - start_ns, 0)
        return cls(thread, start_ns, duration_ns, profile.of_visit[rows], visits.region[rows], enter, leave)

    @property
    def end_ns(self) -> Ids:
        return self.start_ns + self.duration_ns

    def at(self, position: Ids) -> Ids:
        """The call around each record, or NONE. Calls must not nest."""
        call = np.searchsorted(self.enter, position) - 1
        return np.where(position <= follow(self.leave, call), call, NONE)
