"""What the formats without lines and traces share: one tree of functions, and each thread's values in it."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import NANOSECONDS, MetricRow, Values
from hpcscope.analysis.database.selection import DEFAULT_METRICS, Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, follow, group_rows, sum_by
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.regions import REGION_COUNT

# Each counts the calls of the function that it is at. An import has MPI's calls in two of them.
COUNTS = ("CALLS", "MPI:COUNT", "GAPI:COUNT", "GKER:COUNT", "GXCOPY:COUNT", "GICOPY:COUNT", "GMSET:COUNT", REGION_COUNT)


class Cells(NamedTuple):
    """One thread's exclusive values: at most one for a node and a metric."""

    node: Ids
    metric: Ids  # an index into `CallTree.metrics`, or one of the two numbers after those
    value: Amounts


class Ancestry:
    """Finds the paths to some nodes, at a cost that follows their number and not the size of the forest."""

    def __init__(self, parent: Ids) -> None:
        self._jumps: list[Ids] = []  # each twice as far up as the one before
        while (parent != NONE).any():
            self._jumps.append(parent)
            parent = follow(parent, parent)

    def of(self, nodes: Ids) -> Ids:
        """They and their ancestors, in ascending order."""
        nodes = np.unique(nodes)
        for jump in self._jumps:
            above = jump[nodes]
            nodes = np.union1d(nodes, above[above != NONE])
        return nodes


class CallTree:
    """The paths that have a value of any metric, in depth-first order, under a root that has no function.

    Readers know a path by its names, so callees of one name are one node.
    """

    def __init__(self, selection: Selection) -> None:
        if not selection.profiles:
            raise HpcscopeError("no thread of this run was measured, so there is no profile to export")
        self._selection, database = selection, selection.database
        clock = _clock(selection)
        # The first is what the other tool shows as its time.
        self.metrics = [clock, *(row for row, total in selection.totals.items() if total and row != clock)]
        self.visits, self.samples = len(self.metrics), len(self.metrics) + 1
        place = {row: index for index, row in enumerate(self.metrics)}
        self._place = np.array([place.get(row, NONE) for row in database.metrics], np.int64)
        self._is_count = np.array([row.name in COUNTS for row in self.metrics], bool)

        contexts = database.contexts
        frames = np.flatnonzero(contexts.is_frame())
        frame_of = follow(np.cumsum(contexts.is_frame()) - 1, trees.nearest(contexts.parent, contexts.is_frame())) + 1
        above = np.append(NONE, np.append(frame_of, 0)[contexts.parent[frames]])
        function = np.append(NONE, contexts.function[frames])
        name = follow(Numbering[str]().of(row.name for row in database.functions), function) + 1
        merged, first = trees.merge_paths(above, name)
        wanted = np.arange(len(first)) == 0
        for piece in database.pieces(Values, np.flatnonzero(selection.is_chosen)):
            wanted[merged[frame_of[piece.context[selection.is_chosen[piece.profile] & (piece.value != 0)]]]] = True
        parent = follow(merged, above[first])
        weight = trees.sum_subtrees(parent, sum_by(merged[frame_of], selection.value, len(first)))
        layout = trees.depth_first(parent, wanted, -weight)
        self.parent, self.end, self.function = layout.parent, layout.end, function[first[layout.old_row]]
        self.ancestry = Ancestry(self.parent)
        self._node_of_context = layout.new_row[merged[frame_of]]

    def cells(self) -> Iterator[tuple[int, Cells]]:
        """For each chosen profile in turn."""
        stored = self._selection.database.lookup(Values, Values)
        for profile in np.flatnonzero(self._selection.is_chosen).tolist():
            yield profile, self._summed(stored.rows(profile))

    def _summed(self, values: Values) -> Cells:
        node, metric = self._node_of_context[values.context], self._place[values.metric]
        rows = np.flatnonzero((node != NONE) & (metric != NONE))
        group, first = group_rows(node[rows], metric[rows])
        value, samples = (sum_by(group, column[rows], len(first)) for column in (values.value, values.samples))
        node, metric = node[rows[first]], metric[rows[first]]

        counted = np.flatnonzero(self._is_count[metric])
        visited, of_count = np.unique(node[counted], return_inverse=True)
        visits = np.zeros(len(visited))
        np.maximum.at(visits, of_count, value[counted].round())
        sampled = (metric == 0) & self.metrics[0].sampled
        node, value = np.concatenate([node, visited, node[sampled]]), np.concatenate([value, visits, samples[sampled]])
        metric = np.append(metric, np.repeat([self.visits, self.samples], [len(visited), sampled.sum()]))
        return Cells(node[value != 0], metric[value != 0], value[value != 0])


def _clock(selection: Selection) -> MetricRow:
    """The chosen metric, if it is a time."""
    usual = (row for name in DEFAULT_METRICS for row in selection.totals if row.name == name)
    times = (row for row in (selection.metric, *usual, *selection.totals) if row.unit == NANOSECONDS)
    return next(times, MetricRow(DEFAULT_METRICS[0], NANOSECONDS, "not measured", sampled=False))


def first_spare_rank(database: Database) -> int:
    """The formats need a number for processes without a rank too."""
    return 1 + max((row.rank for row in database.processes if row.rank is not None), default=-1)


def program_name(selection: Selection) -> str:
    """That of the busiest process, since the first may be a launcher or a script."""
    commands = max(selection.processes, key=lambda row: row.busiest_thread_ns).commands
    words = commands[-1] if commands else selection.database.manifest.run.command
    return os.path.basename(words[0] if words else "") or "program"


def distinct(names: list[str]) -> list[str]:
    """A name that repeats an earlier one, in any case, gains underscores."""
    taken: dict[str, str] = {}
    for name in names:
        free = name
        while free.lower() in taken:
            free += "_"
        taken[free.lower()] = free
    return list(taken.values())
