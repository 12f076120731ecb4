"""Algorithms on forests that are stored as arrays of parents. Parents come before their children.

Nothing here recurses or loops over nodes: trees may have millions of nodes and be thousands deep.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

NONE = -1  # as a parent, or as any other reference to a row

Ids = NDArray[np.int64]
Mask = NDArray[np.bool_]
Amounts = NDArray[np.float64]


class Groups(NamedTuple):
    of_row: Ids
    first_row: Ids  # of each group


def group_rows(*columns: NDArray[Any]) -> Groups:
    """Number the distinct rows of a table, in sorted order."""
    order = np.lexsort(columns[::-1])
    starts = np.zeros(len(order), bool)
    starts[:1] = True
    for column in columns:
        ordered = column[order]
        starts[1:] |= ordered[1:] != ordered[:-1]
    of_row = np.empty(len(order), np.int64)
    of_row[order] = np.cumsum(starts) - 1
    return Groups(of_row, order[starts])


def members(groups: Groups) -> list[Ids]:
    """The rows of each group."""
    order = np.argsort(groups.of_row, kind="stable")
    return np.split(order, np.cumsum(np.bincount(groups.of_row)))[:-1]


def sum_by(group: Ids, amounts: NDArray[Any], groups: int) -> Amounts:
    return np.bincount(group, amounts, groups).astype(np.float64, copy=False)


def follow(targets: Ids, rows: Ids) -> Ids:
    """`targets[rows]`, where the row NONE gives NONE."""
    return np.append(targets, NONE)[rows]


def latest(group: Ids, time: Ids, wanted_group: Ids, wanted_time: Ids) -> Ids:
    """For each wanted one, the last row of its group that is not after its time; or NONE."""
    order = np.lexsort((np.append(time, wanted_time), np.append(group, wanted_group)))
    is_row = order < len(group)
    before = follow(order, np.maximum.accumulate(np.where(is_row, np.arange(len(order)), NONE)))
    found = np.empty(len(wanted_group), np.int64)
    found[order[~is_row] - len(group)] = before[~is_row]
    return np.where((found != NONE) & (follow(group, found) == wanted_group), found, NONE)


def starting_at(group: Ids, time: Ids, wanted_group: Ids, wanted_time: Ids) -> Ids:
    """For each wanted one, the row of its group that has exactly its time; or NONE."""
    found = latest(group, time, wanted_group, wanted_time)
    return np.where(follow(time, found) == wanted_time, found, NONE)


def sum_along_paths(parent: Ids, amounts: Ids) -> Ids:
    """For each node, the sum over itself and its ancestors. Each round doubles the length that is covered."""
    total = np.append(amounts, 0)
    ancestor = np.append(parent, NONE)
    while (ancestor != NONE).any():
        total += total[ancestor]
        ancestor = ancestor[ancestor]
    return total[:-1]


def depths(parent: Ids) -> Ids:
    return sum_along_paths(parent, np.ones(len(parent), np.int64)) - 1


def nearest(parent: Ids, marked: Mask) -> Ids:
    """For each node, itself if it is marked, else its closest marked ancestor, else NONE."""
    found = np.append(np.where(marked, np.arange(len(parent)), parent), NONE)
    while not np.array_equal(further := found[found], found):
        found = further
    return found[:-1]


def sum_subtrees(parent: Ids, amounts: NDArray[Any]) -> Amounts:
    """For each node, the sum over itself and its descendants, whatever the order of the nodes."""
    total = amounts.astype(np.float64)
    ancestor = parent
    while (below := ancestor != NONE).any():
        total += sum_by(ancestor[below], total[below], len(parent))
        ancestor = follow(ancestor, ancestor)
    return total


def merge_paths(parent: Ids, label: Ids) -> Groups:
    """Group the nodes whose paths from the root have the same labels.

    Groups are numbered in order of first appearance, so appending nodes never changes earlier numbers.
    """
    depth = depths(parent)
    by_depth = np.argsort(depth, kind="stable")
    labels = int(label.max(initial=0)) + 1
    twin = np.full(len(parent) + 1, NONE)  # the first node with the same path
    for start, stop in pairwise([0, *np.cumsum(np.bincount(depth)).tolist()]):
        rows = by_depth[start:stop]
        _, first, group = np.unique(twin[parent[rows]] * labels + label[rows], return_index=True, return_inverse=True)
        twin[rows] = rows[first][group]
    is_first = twin[:-1] == np.arange(len(parent))
    return Groups((np.cumsum(is_first) - 1)[twin[:-1]], np.flatnonzero(is_first))


class Layout(NamedTuple):
    """A forest in depth-first order, where the subtree of node `i` is the range from `i` up to `end[i]`."""

    parent: Ids
    end: Ids
    old_row: Ids  # of each node
    new_row: Ids  # of each node of the original forest; NONE if it was left out


def depth_first(parent: Ids, wanted: Mask, *sibling_order: NDArray[Any]) -> Layout:
    """Lay out the wanted nodes and their ancestors, with siblings sorted by the given columns."""
    kept = sum_subtrees(parent, wanted) > 0
    size = sum_subtrees(parent, kept).astype(np.int64)
    order = np.lexsort((*sibling_order[::-1], parent))
    before = np.cumsum(size[order]) - size[order]
    eldest = np.searchsorted(parent[order], parent[order])
    offset = np.empty(len(parent), np.int64)  # from the parent
    offset[order] = before - before[eldest] + 1
    new_row = np.where(kept, sum_along_paths(parent, offset) - 1, NONE)
    old_row = np.empty(np.count_nonzero(kept), np.int64)
    old_row[new_row[kept]] = np.flatnonzero(kept)
    return Layout(follow(new_row, parent[old_row]), np.arange(len(old_row)) + size[old_row], old_row, new_row)


def sum_ranges(end: Ids, amounts: Amounts) -> Amounts:
    """`sum_subtrees` for a forest in depth-first order."""
    running = np.append(0, np.cumsum(amounts))
    return np.asarray(running[end] - running[:-1])


def outermost(nodes: Ids, end: Ids, group: Ids) -> Mask:
    """Which of some nodes of a depth-first forest have no ancestor among those of the same group."""
    # Shifting each group to a range of its own lets one running maximum serve them all.
    shift = group * (len(end) + 1)
    order = np.argsort(nodes + shift)
    covered_up_to = np.maximum.accumulate((end[nodes] + shift)[order])
    result = np.ones(len(nodes), bool)
    result[order[1:]] = (nodes + shift)[order[1:]] >= covered_up_to[:-1]
    return result
