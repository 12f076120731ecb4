"""The profiles of some processes, and what the estimates of their traces have in common."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.schema import ContextKind, Values
from hpcscope.analysis.database.selection import DEFAULT_METRICS, Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, group_rows, sum_by
from hpcscope.analysis.diagnosis.score import packing
from hpcscope.runtime.traces import take


class Counted(NamedTuple):
    """Visits of one class that a trace would record, by thread and context."""

    kind: str
    profile: Ids
    context: Ids
    visits: Amounts
    time_ns: Amounts  # without that of the others in this table beneath it
    bytes: Amounts
    is_removable: bool = False
    is_on_device: bool = False  # so its time is no part of its caller's


@dataclass(frozen=True)
class Batch:
    selection: Selection
    frame: Ids  # for each context, the function that it is or is in
    loop: Ids  # and the innermost loop around it, or NONE

    @cached_property
    def values(self) -> Values:
        return self.selection.rows_of(Values)

    def metric(self, *names: str) -> Values:
        is_named = np.array([row.name in names for row in self.selection.database.metrics], bool)
        return take(self.values, is_named[self.values.metric])

    @cached_property
    def clock(self) -> Values:
        """Sampled time: by the wall clock if that was measured."""
        names = {row.name for row in self.selection.database.metrics}
        return self.metric(*[name for name in DEFAULT_METRICS if name in names][-1:])

    @cached_property
    def process(self) -> Ids:
        """For each profile."""
        return np.array([row.process for row in self.selection.database.profiles], np.int64)

    @cached_property
    def life_ns(self) -> Amounts:
        return np.array([row.end_ns - row.start_ns for row in self.selection.database.profiles], np.float64)

    def by_profile(self, profile: Ids, amounts: packing.Numbers) -> Amounts:
        return sum_by(profile, amounts, len(self.process))

    def key(self, profile: Ids, context: Ids) -> Ids:
        """Sorts by both."""
        return profile * (len(self.selection.database.contexts.end) + 1) + context

    def beneath(self, profile: Ids, context: Ids, keys: Ids, amounts: Amounts) -> Amounts:
        """For each context, the sum of the amounts that its thread has at it and under it."""
        order = np.argsort(keys)
        bounds = context, self.selection.database.contexts.end[context]
        first, end = (np.searchsorted(keys[order], self.key(profile, bound)) for bound in bounds)
        running = np.append(0, np.cumsum(amounts[order]))
        return np.asarray(running[end] - running[first])

    def matching(self, rows: Values, profile: Ids, context: Ids) -> Amounts:
        """The values at exactly these places."""
        keys = np.append(self.key(profile, context), self.key(rows.profile, rows.context))
        group, first = group_rows(keys)
        return sum_by(group[len(profile) :], rows.value, len(first))[group[: len(profile)]]

    def looping_ns(self, profile: Ids, context: Ids) -> Amounts:
        """For how long each context was being visited again and again: the time in the loop around it."""
        clock, loop = self.clock, self.loop[context]
        keys = self.key(clock.profile, clock.context)
        inside = self.beneath(profile, np.maximum(loop, 0), keys, clock.samples.astype(np.float64))
        # A thread that mostly sleeps has too few samples to rule a loop out.
        share = (inside + 1) / (self.by_profile(clock.profile, clock.samples)[profile] + 1)
        return np.asarray(np.where(loop == NONE, 1, share) * self.life_ns[profile])

    @cached_property
    def context_bytes(self) -> Amounts:
        """For each profile. A process numbers the frames of all its threads as it meets them, one for each address."""
        contexts, values = self.selection.database.contexts, self.values
        leaves = int(np.count_nonzero(contexts.end == np.arange(len(contexts.end)) + 1))
        callers_per_leaf = np.count_nonzero(contexts.kind == ContextKind.FUNCTION) / max(leaves, 1)
        places = values.profile[group_rows(values.profile, values.context).first_row]
        addresses = self.by_profile(self.clock.profile, np.log2(np.maximum(self.clock.samples, 1)))
        frames = self.by_profile(places, np.full(len(places), 1 + callers_per_leaf)) + addresses
        return packing.counting_to(sum_by(self.process, frames, 0)[self.process])
