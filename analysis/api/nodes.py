"""The calling-context tree at a level of detail. Unlike a report's tree, it does not depend on any metric."""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.schema import ContextKind, Contexts
from hpcscope.analysis.database.trees import Ids, follow, group_rows


class Nodes(NamedTuple):
    """Parents come before their children."""

    parent: Ids
    context: Ids  # the first one of each node, which gives it its place in the code and its public id
    of_context: Ids  # the node whose exclusive cost each context's value is


def nodes_by(contexts: Contexts, by: str, names: Ids | None = None) -> Nodes:
    """Calls of a function from several lines of one caller are one node, unless lines are nodes too.

    `names` gives each function a number; functions with equal numbers count as one.
    """
    if by == "line":
        everything = np.arange(len(contexts.parent))
        return Nodes(contexts.parent, everything, everything)
    is_node = contexts.kind != ContextKind.LINE if by == "loop" else contexts.is_frame()
    members = np.flatnonzero(is_node)
    member_of_context = follow(np.cumsum(is_node) - 1, trees.nearest(contexts.parent, is_node))
    above = follow(member_of_context, contexts.parent[members])
    function = contexts.function[members] if names is None else names[contexts.function[members]]
    node, first = trees.merge_paths(above, group_rows(function, contexts.loop[members]).of_row)
    return Nodes(follow(node, above[first]), members[first], follow(node, member_of_context))
