"""Tidies the call paths around named regions.

The shim puts a region between two frames of one function: where it was opened, and where the thread is now. Each may
stand for a chain of inlined calls and loops, so what shim/regions/levels.h does with frames is done here with those.
"""

from collections.abc import Sequence

import numpy as np

from hpcscope.analysis.database.schema import FunctionRow
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, nearest
from hpcscope.runtime.model import REGION

# Never shown as callers: the decorator of hpcscope/regions.py, and inlined functions of hpcscope.h, in which compilers
# leave calls that have no line of their own.
OWN_FRAMES = ("hpcscope_in_region", "hpcscope_region_begin", "hpcscope_region_end")


def around_regions(caller: Ids, function: Ids, loop: Ids, length: Ids, functions: Sequence[FunctionRow]) -> Ids:
    """The first three are those of each step of a tree. `length` is how many steps each frame has, in order."""
    is_region = np.array([row.kind == REGION for row in functions], bool)[function]
    if not is_region.any():
        return caller
    end = np.repeat(np.cumsum(length), length)
    start = end - np.repeat(length, length)
    regions = np.flatnonzero(is_region & (caller != NONE))
    inner = np.flatnonzero(np.isin(caller, regions))
    opening = caller[caller[inner]]

    # How many steps the opening frame has in common with all the frames inside its region.
    shared = np.zeros(len(caller), np.int64)
    shared[regions] = caller[regions] + 1 - start[caller[regions]]
    np.minimum.at(shared, caller[inner], _shared_steps(function, loop, end, start[opening], inner))

    tidied = caller.copy()
    first = start[caller[regions]]
    tidied[regions] = np.where(shared[regions] > 0, first + shared[regions] - 1, caller[first])
    # Of those steps, only the last function is repeated inside, to hold its own lines and loops.
    last_function = np.maximum.accumulate(np.where(loop == NONE, np.arange(len(caller)), 0))
    repeated = last_function[inner + np.maximum(shared[caller[inner]] - 1, 0)]
    tidied[repeated] = caller[inner]

    is_repeat = np.zeros(len(caller), bool)
    is_repeat[repeated[shared[caller[inner]] > 0]] = True
    tidied = np.where(is_region, _past(tidied, is_repeat), tidied)
    is_own = np.array([row.name.endswith(OWN_FRAMES) for row in functions], bool)[function]
    return _past(tidied, is_own)


def _shared_steps(function: Ids, loop: Ids, end: Ids, one: Ids, other: Ids) -> Ids:
    count = np.zeros(len(one), np.int64)
    most = np.minimum(end[one] - one, end[other] - other)
    pairs = np.arange(len(one))
    while len(pairs := pairs[count[pairs] < most[pairs]]):
        left, right = one[pairs] + count[pairs], other[pairs] + count[pairs]
        pairs = pairs[(function[left] == function[right]) & (loop[left] == loop[right])]
        count[pairs] += 1
    return count


def _past(caller: Ids, is_hidden: Mask) -> Ids:
    return follow(nearest(caller, ~is_hidden), caller)
