"""Regions, their classes, and what each would add to the trace of each rank."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.trees import Amounts, Ids, Mask, group_rows, sum_by, sum_subtrees
from hpcscope.runtime.filters import Filter

# Classes have scorep-score's names, but for GPU, which it splits by vendor.
ALL, FLT, USR, COM, SCOREP = "ALL", "FLT", "USR", "COM", "SCOREP"
MPI, OMP, GPU, IO, MEMORY = "MPI", "OMP", "GPU", "IO", "MEMORY"


class Region(NamedTuple):
    name: str
    kind: str  # its class
    file: str | None = None
    mangled_name: str | None = None


class Owner(NamedTuple):
    """What writes a trace: a rank, or a process that has none."""

    rank: int | None
    name: str


class Entries(NamedTuple):
    region: Ids
    owner: Ids
    is_removable: Mask  # by a filter that excludes the region; its samples, for one, are not
    visits: Amounts
    samples: Amounts
    time_ns: Amounts  # exclusive
    bytes: Amounts

    @classmethod
    def summed(cls, parts: Iterable["Entries"]) -> "Entries":
        """With one entry for each region, owner and removability."""
        nothing = [np.empty(0, kind) for kind in (np.int64, np.int64, bool, float, float, float, float)]
        columns = [np.concatenate(column) for column in zip(nothing, *parts, strict=True)]
        group, first = group_rows(*columns[:3])
        keys, amounts = columns[:3], columns[3:]
        return cls._make([*(key[first] for key in keys), *(sum_by(group, one, len(first)) for one in amounts)])


class Sums(NamedTuple):
    """For each of some groups of entries."""

    visits: Amounts
    samples: Amounts
    time_ns: Amounts
    bytes: Amounts
    max_bytes: Amounts  # of one owner
    visited_ns: Amounts  # the time of those regions whose visits are counted


@dataclass(frozen=True)
class Ledger:
    regions: Sequence[Region]
    owners: Sequence[Owner]
    entries: Entries
    # Which of some regions a filter excludes, as the tool that would record the trace decides it.
    judge: Callable[[Filter, Sequence[int]], list[bool]]
    most_threads: int | None = None  # of one process; only if the trace would be Score-P's
    filter_notes: Sequence[str] = ()  # on how far to trust what a filter does here

    def sums(self, group: Ids, groups: int, among: Mask | None = None) -> Sums:
        """`group` has a number for each entry."""
        entries = self.entries
        group = group if among is None else np.where(among, group, groups)  # one more, for the others
        pairs = (groups + 1) * len(self.owners)
        pair = group * len(self.owners) + entries.owner
        # There are millions of entries in a large job, and sorting them is the slow way.
        distinct, pair = (np.arange(pairs), pair) if pairs <= len(pair) else np.unique(pair, return_inverse=True)
        largest = np.zeros(groups + 1)
        np.maximum.at(largest, distinct // max(len(self.owners), 1), sum_by(pair, entries.bytes, len(distinct)))
        visited_ns = sum_by(group, entries.time_ns * self._has_visits[entries.region], groups + 1)
        columns = *(sum_by(group, amounts, groups + 1) for amounts in entries[3:]), largest, visited_ns
        return Sums._make(column[:groups] for column in columns)

    @cached_property
    def _has_visits(self) -> Mask:
        return sum_by(self.entries.region, self.entries.visits, len(self.regions)) > 0

    def total(self, among: Mask | None = None) -> Sums:
        return self.sums(np.zeros_like(self.entries.region), 1, among)

    @cached_property
    def by_region(self) -> Sums:
        return self.sums(self.entries.region, len(self.regions))

    @cached_property
    def removable_regions(self) -> Ids:
        return np.unique(self.entries.region[self.entries.is_removable])

    def removed_by(self, rules: Filter) -> Mask:
        """For each entry."""
        excluded = np.zeros(len(self.regions), bool)
        excluded[self.removable_regions] = self.judge(rules, self.removable_regions.tolist())
        return np.asarray(excluded[self.entries.region] & self.entries.is_removable)


def with_communicators(regions: Sequence[Region], parent: Ids, region_of_node: Ids) -> list[Region]:
    """Makes a USR region COM if, anywhere in the call tree, MPI or another paradigm is beneath it."""
    is_paradigm = np.array([region.kind not in (USR, SCOREP) for region in regions], bool)
    leads_there = set(region_of_node[sum_subtrees(parent, is_paradigm[region_of_node]) > 0].tolist())
    return [
        region._replace(kind=COM) if region.kind == USR and number in leads_there else region
        for number, region in enumerate(regions)
    ]
