"""The flat, top-down and bottom-up views of a selection.

Under recursion a call path passes a function or a line several times. It counts once, at the outermost.
"""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.nests import calling_lines
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, follow, group_rows, sum_by
from hpcscope.runtime.gpu.model import GPU_CODE


class Makeup(NamedTuple):
    """Which contexts a view's groups consist of, so that their costs can be summed again, rank by rank."""

    owner: Ids  # for each context, the one whose exclusive cost its value is; or NONE
    member: Ids
    group: Ids  # of each member
    counted: Mask  # whether a member adds to its group's inclusive cost


class Costs(NamedTuple):
    """Groups of contexts that have cost."""

    context: Ids  # a member of each group, which gives it its function, file and line
    exclusive: Amounts
    inclusive: Amounts
    exclusive_off_cpu: Amounts
    inclusive_off_cpu: Amounts
    group: Ids  # each row's number in `makeup`
    makeup: Makeup

    @property
    def amounts(self) -> tuple[Amounts, Amounts, Amounts, Amounts]:
        return self[1:5]

    def take(self, rows: Ids) -> "Costs":
        return Costs._make([*(column[rows] for column in self[:-1]), self.makeup])


class _OwnCost(NamedTuple):
    """What counts as each context's exclusive cost."""

    owner: Ids
    whole: Amounts
    off_cpu: Amounts


class CostTree(NamedTuple):
    """In depth-first order, with the heaviest sibling first."""

    costs: Costs
    parent: Ids
    depth: Ids
    weight: Amounts  # what siblings are sorted by; a child never has more than its parent


def by_function(selection: Selection, hidden: Mask | None = None) -> Costs:
    """The cost of `hidden` contexts goes to the nearest function above them that is not."""
    contexts = selection.database.contexts
    is_row = contexts.is_frame() if hidden is None else contexts.is_frame() & ~hidden
    frames = np.flatnonzero(is_row)
    return _largest_first(_sum_groups(selection, _cost_within(selection, is_row), frames, contexts.function[frames]))


def by_line(selection: Selection) -> Costs:
    """One row for each line of each function. The code of a function that has no lines makes one row."""
    contexts = selection.database.contexts
    lines = np.flatnonzero(contexts.kind == ContextKind.LINE)
    keys = contexts.function[lines], contexts.file[lines], contexts.line[lines]
    return _largest_first(_sum_groups(selection, _line_cost(selection), lines, *keys))


def by_loop(selection: Selection) -> Costs:
    """One row for each loop of each function. Its own cost takes in the calls inlined there, but not inner loops."""
    contexts = selection.database.contexts
    loops = np.flatnonzero(contexts.kind == ContextKind.LOOP)
    own_cost = _cost_within(selection, np.isin(contexts.kind, (ContextKind.LOOP, ContextKind.FUNCTION)))
    return _largest_first(_sum_groups(selection, own_cost, loops, contexts.loop[loops]))


def by_source_line(selection: Selection, among: Mask) -> Costs:
    """One row for each known line among some contexts, whichever functions share it; sorted by file and line."""
    contexts = selection.database.contexts
    known = (contexts.kind == ContextKind.LINE) & (contexts.file != NONE) & (contexts.line > 0)
    lines = np.flatnonzero(among & known & (selection.inclusive > 0))
    return _sum_groups(selection, _line_cost(selection), lines, contexts.file[lines], contexts.line[lines])


def top_down(
    selection: Selection, names: Ids | None = None, *, loops: bool = False, gpu_lines: bool = False
) -> CostTree:
    """The tree of functions, and of loops if asked. Calls of a function from several lines of one caller are one node.

    `names` gives each function a number; functions with equal numbers count as one. With `gpu_lines`, the lines of
    GPU code that call nothing are nodes too.
    """
    contexts = selection.database.contexts
    is_node = contexts.kind != ContextKind.LINE if loops else contexts.is_frame()
    on_gpu = np.array([gpu_lines and row.kind == GPU_CODE for row in selection.database.functions], bool)
    is_line = on_gpu[contexts.function] & (contexts.end == np.arange(len(is_node)) + 1) & (contexts.line > 0)
    is_node |= is_line
    members = np.flatnonzero(is_node)
    member_number = follow(np.cumsum(is_node) - 1, trees.nearest(contexts.parent, is_node))
    above = follow(member_number, contexts.parent[members])
    function = contexts.function[members] if names is None else names[contexts.function[members]]
    place = ((column * is_line)[members] for column in (contexts.file, contexts.line))
    node, first = trees.merge_paths(above, group_rows(function, contexts.loop[members], *place).of_row)
    costs = _sums(selection, _cost_within(selection, is_node), members, node, members[first])
    return _arrange(costs, follow(node, above[first]), costs.inclusive)


def hot_path(tree: CostTree) -> CostTree:
    """Follow the heaviest callee for as long as it costs more than its caller's own code."""
    costs = tree.costs
    # A node's heaviest child is the row after it.
    goes_on = (tree.depth[1:] > tree.depth[:-1]) & (costs.inclusive[1:] >= costs.exclusive[:-1])
    rows = np.arange(min(len(tree.depth), int(np.append(goes_on, False).argmin()) + 1))
    return CostTree(costs.take(rows), tree.parent[rows], tree.depth[rows], tree.weight[rows])


def bottom_up(selection: Selection, functions: Ids | None, levels: int | None) -> CostTree:
    """Functions, and under each the lines that called it, level by level. None stands for all of them.

    A row holds the cost of the function at the top when reached through that chain of calls. A chain
    stops where it comes back to that function, since the callers from there on are already listed.
    """
    contexts = selection.database.contexts
    is_frame = contexts.is_frame()
    calling_line = calling_lines(selection.database)
    own_cost = _frame_cost(selection)
    wanted = is_frame if functions is None else is_frame & np.isin(contexts.function, functions)
    calls = np.flatnonzero(wanted & (selection.inclusive > 0))

    # Each call of a wanted function walks up its own path; calls that have seen the same callers share a node.
    place, node = calls, np.full(len(calls), NONE)
    found: list[tuple[Ids, Costs]] = []
    nodes = 0
    while True:
        group, first = group_rows(node, contexts.function[place], contexts.file[place], contexts.line[place])
        found.append((node[first], _sums(selection, own_cost, calls, group, place[first], nodes)))
        above = calling_line[place]
        recursed = (place != calls) & (contexts.function[place] == contexts.function[calls])
        goes_on = (above != NONE) & ~recursed
        calls, place, node = calls[goes_on], above[goes_on], nodes + group[goes_on]
        nodes += len(first)
        if len(calls) == 0 or (levels is not None and len(found) > levels):
            break

    members = map(np.concatenate, zip(*(costs.makeup[1:] for _, costs in found), strict=True))
    columns = map(np.concatenate, zip(*(costs[:-1] for _, costs in found), strict=True))
    costs = Costs._make([*columns, Makeup(own_cost.owner, *members)])
    parent = np.concatenate([parent for parent, _ in found])
    return _arrange(costs, parent, costs.exclusive if functions is None else costs.inclusive)


def _line_cost(selection: Selection) -> _OwnCost:
    return _OwnCost(np.arange(len(selection.value)), selection.value, selection.off_cpu)


def _cost_within(selection: Selection, marked: Mask) -> _OwnCost:
    """For each marked context, what was measured in it and under it, down to the next marked ones."""
    owner = trees.nearest(selection.database.contexts.parent, marked)
    return _OwnCost(owner, *(sum_by(owner, amounts, len(owner)) for amounts in (selection.value, selection.off_cpu)))


def _frame_cost(selection: Selection) -> _OwnCost:
    return _cost_within(selection, selection.database.contexts.is_frame())


def _sums(selection: Selection, own_cost: _OwnCost, members: Ids, group: Ids, context: Ids, start: int = 0) -> Costs:
    """`context` stands for each group, and the makeup numbers the groups from `start`."""
    counted = trees.outermost(members, selection.database.contexts.end, group)
    columns = (
        own_cost.whole[members],
        selection.inclusive[members] * counted,
        own_cost.off_cpu[members],
        selection.inclusive_off_cpu[members] * counted,
    )
    sums = (sum_by(group, amounts, len(context)) for amounts in columns)
    makeup = Makeup(own_cost.owner, members, start + group, counted)
    return Costs._make([context, *sums, start + np.arange(len(context)), makeup])


def _sum_groups(selection: Selection, own_cost: _OwnCost, members: Ids, *keys: Ids) -> Costs:
    group, first = group_rows(*keys)
    return _sums(selection, own_cost, members, group, members[first])


def _largest_first(costs: Costs) -> Costs:
    order = np.lexsort((costs.context, -costs.inclusive, -costs.exclusive))
    return costs.take(order[costs.inclusive[order] > 0])


def _arrange(costs: Costs, parent: Ids, weight: Amounts) -> CostTree:
    layout = trees.depth_first(parent, costs.inclusive > 0, -weight, -costs.inclusive)
    return CostTree(costs.take(layout.old_row), layout.parent, trees.depths(layout.parent), weight[layout.old_row])
