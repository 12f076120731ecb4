"""How named regions lie in a database's tree: which are inside which, and who calls whom across them."""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import Ids, Mask, follow, merge_paths, nearest
from hpcscope.runtime.model import REGION


class Nest(NamedTuple):
    """A row for each distinct path of regions. One that is directly inside its namesake has no row of its own."""

    parent: Ids
    function: Ids
    of_context: Ids  # the innermost that each context is in, or NONE


def of_named_regions(database: Database) -> Mask:
    """Their frames, and the one line of each."""
    return np.array([row.kind == REGION for row in database.functions], bool)[database.contexts.function]


def region_nest(database: Database, among: Mask | bool = True) -> Nest:
    contexts = database.contexts
    is_region = of_named_regions(database) & contexts.is_frame() & among
    around = follow(nearest(contexts.parent, is_region), contexts.parent)
    is_region &= follow(contexts.function, around) != contexts.function
    regions = np.flatnonzero(is_region)
    innermost = follow(np.cumsum(is_region) - 1, nearest(contexts.parent, is_region))
    parent, function = follow(innermost, contexts.parent[regions]), contexts.function[regions]
    row, first = merge_paths(parent, function)
    return Nest(follow(row, parent[first]), function[first], follow(row, innermost))


def repeated_frames(database: Database) -> Mask:
    """The frames that stand, inside a region, for the function that opened it. Nothing called them."""
    contexts, is_region = database.contexts, of_named_regions(database)
    opening = follow(nearest(contexts.parent, ~is_region), contexts.parent)
    is_repeat = (opening != contexts.parent) & (follow(contexts.function, opening) == contexts.function)
    return np.asarray(is_repeat & contexts.is_frame())


def calling_lines(database: Database) -> Ids:
    """For each context, the line that called its function, as it would be without regions; or NONE."""
    contexts = database.contexts
    is_region = of_named_regions(database)
    is_frame = contexts.is_frame()
    called = nearest(contexts.parent, is_frame & ~is_region & ~repeated_frames(database))
    frame = np.where(is_region, nearest(contexts.parent, is_frame), called)
    return follow(nearest(contexts.parent, ~is_region), follow(contexts.parent, frame))
