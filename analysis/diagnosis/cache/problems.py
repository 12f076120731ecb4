"""Finds the loops that use the cache badly, and what each could save."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.patterns import Kind, Pattern
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, follow
from hpcscope.analysis.diagnosis.cache.counts import Cache, Counts, Figures, Part, cost_of, loop_or_function
from hpcscope.analysis.diagnosis.findings.code import Code
from hpcscope.runtime.cache import metrics

LEAST_SAVED_MISSES = 5000  # the start of any program has fewer at one place
JUST_BEYOND = 2  # times a cache's size
LEAST_FALL = 0.5  # of the misses, between a cache's size and just beyond it


class Overflow(NamedTuple):
    """The misses fall steeply between two sizes, the first of which the cache holds."""

    cache: Cache
    size: int
    misses: float
    fitting_size: int
    fitting_misses: float


class Problem(NamedTuple):
    cause: Pattern | Overflow
    context: int  # the line of the program's own that has most of it
    part: Part  # the loop around that line, or else its function
    outer: int  # the loop that should be the innermost; or NONE
    saved_misses: float
    saved_share: float  # of the simulated cost

    @property
    def figures(self) -> Figures:
        return self.part.figures


def find_problems(counts: Counts, least_share: float) -> list[Problem]:
    """The largest saving first. What system libraries and headers do counts for the program's line that called them."""
    contexts, code = counts.database.contexts, Code(counts.database)
    around = loop_or_function(contexts)
    owner = np.where(code.is_work, follow(around, code.site), NONE)
    found: list[Problem] = []
    for part, members in counts.grouped(owner, contexts.function, contexts.loop):
        if max([part.figures.misses, *part.curve]) >= LEAST_SAVED_MISSES:
            # Of two patterns in one line, the lesser mostly follows from the greater, as the rows' pointers do.
            wasteful = sorted(_wasteful(counts, code, around, part, members), key=lambda one: one.saved_share)
            found += {(contexts.file[one.context], contexts.line[one.context]): one for one in wasteful}.values()
            found += _overflowing(counts, code, part, members)
    worth = [one for one in found if one.saved_misses >= LEAST_SAVED_MISSES and one.saved_share >= least_share]
    return sorted(worth, key=lambda one: -one.saved_share)


def _wasteful(counts: Counts, code: Code, around: Ids, part: Part, members: Ids) -> Iterator[Problem]:
    """If all of each line were used, the lines that the unused bytes would fill need not be fetched."""
    fetched, used, last_fetched, last_used = (
        counts.of(name)[members]
        for name in (metrics.CACHE_FETCHED, metrics.CACHE_USED, metrics.CACHE_LL_FETCHED, metrics.CACHE_LL_USED)
    )
    # A line's waste at the last level is shared among its patterns as that at the first is.
    last_per_first = np.minimum((last_fetched - last_used) / np.maximum(fetched - used, 1), 1).clip(0)
    alike: dict[Kind, dict[Pattern, Amounts]] = defaultdict(dict)
    for pattern, unused in counts.unused.items():
        alike[pattern.kind][pattern] = unused[members] / counts.simulation.line_bytes
    for savings in alike.values():
        pattern = max(savings, key=lambda one: savings[one].sum())
        saved = np.sum(list(savings.values()), axis=0)
        if misses := float(saved.sum()):
            outer = _outer_loop(counts, around, int(members[savings[pattern].argmax()]), pattern.outer)
            share = cost_of(misses, float(saved @ last_per_first)) / counts.whole.figures.cost
            yield Problem(pattern, code.heaviest_site(members, saved), part, outer, misses, share)


def _outer_loop(counts: Counts, around: Ids, line: int, levels: int) -> int:
    contexts, found = counts.database.contexts, int(around[line])
    for _ in range(levels):
        if contexts.loop[found] == NONE:
            break
        found = int(around[contexts.parent[found]])
    return found if levels and contexts.loop[found] != NONE else NONE


def _overflowing(counts: Counts, code: Code, part: Part, members: Ids) -> Iterator[Problem]:
    curve = dict(zip(counts.sizes, part.curve, strict=True))
    for cache in counts.caches:
        held = [size for size in curve if cache.size / JUST_BEYOND < size <= cache.size]
        beyond = sorted(size for size in curve if cache.size < size <= JUST_BEYOND * cache.size)
        before = curve[max(held)] if held else 0
        fitting = next((size for size in beyond if curve[size] < (1 - LEAST_FALL) * before), None)
        if fitting:
            saved = before - curve[fitting]
            cost = cost_of(0, saved) if cache == counts.caches[-1] else cost_of(saved, 0)
            line = code.heaviest_site(members, counts.of(metrics.CACHE_MISSES)[members])
            cause = Overflow(cache, max(held), before, fitting, curve[fitting])
            yield Problem(cause, line, part, NONE, saved, cost / counts.whole.figures.cost)
