"""The simulated counts of a selection, by context and by part of the program."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.patterns import Pattern
from hpcscope.analysis.database.schema import ContextKind, Contexts, Values
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, follow, group_rows, sum_by
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.cache import metrics

# The usual rule of thumb: in instructions, what a miss costs at the first level, and then at the last.
MISS_COST = 10
LAST_MISS_COST = 100

GROUPINGS = ("loops", "lines", "functions", "paths")


class Cache(NamedTuple):
    name: str
    size: int


class Figures(NamedTuple):
    accesses: float
    misses: float
    fetched: float
    used: float
    last_misses: float
    last_fetched: float
    last_used: float
    instructions: float

    @property
    def miss_ratio(self) -> float | None:
        return ratio(self.misses, self.accesses)

    @property
    def utilisation(self) -> float | None:
        return ratio(self.used, self.fetched)

    @property
    def last_utilisation(self) -> float | None:
        return ratio(self.last_used, self.last_fetched)

    @property
    def cost(self) -> float:
        return self.instructions + cost_of(self.misses, self.last_misses)


_NAMES = (
    metrics.CACHE_ACCESSES,
    metrics.CACHE_MISSES,
    metrics.CACHE_FETCHED,
    metrics.CACHE_USED,
    metrics.CACHE_LL_MISSES,
    metrics.CACHE_LL_FETCHED,
    metrics.CACHE_LL_USED,
    metrics.CACHE_INSTRUCTIONS,
)


class Part(NamedTuple):
    context: int  # one of its own, which gives it a function, a file and a line; NONE for the whole
    figures: Figures
    curve: list[float]  # its misses at each of `Counts.sizes`


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def cost_of(misses: float, last_misses: float) -> float:
    return MISS_COST * misses + LAST_MISS_COST * last_misses


def is_simulated(selection: Selection) -> bool:
    return metrics.simulation_of(selection.database.manifest.run) is not None


def loop_or_function(contexts: Contexts) -> Ids:
    """For each context, the innermost loop of the called function that it is in, or else that function."""
    return trees.nearest(contexts.parent, np.isin(contexts.kind, (ContextKind.LOOP, ContextKind.FUNCTION)))


class Counts:
    def __init__(self, selection: Selection) -> None:
        self.database = selection.database
        if (simulation := metrics.simulation_of(self.database.manifest.run)) is None:
            raise HpcscopeError("this run did not simulate the cache; run it with `pyrun -e CACHE`, on a small input")
        self.simulation = simulation
        self.caches = _levels(simulation)
        names = [row.name for row in self.database.metrics]
        patterns = {pattern: name for name in names if (pattern := Pattern.of_metric(name))}
        curve = {size: name for name in names if (size := metrics.curve_size(name))}
        if curve:
            curve |= {simulation.first_bytes: metrics.CACHE_MISSES, simulation.last_bytes: metrics.CACHE_LL_MISSES}
        curve = dict(sorted(curve.items()))
        table = _by_context(selection, [*_NAMES, *curve.values(), *patterns.values()])
        self._table = table[: len(_NAMES) + len(curve)]
        self.sizes = list(curve)
        self.unused = dict(zip(patterns, table[len(self._table) :], strict=True))
        self.whole = _part(NONE, self._table.sum(axis=1).tolist())

    def of(self, metric: str) -> Amounts:
        """For each context."""
        return np.asarray(self._table[_NAMES.index(metric)])

    def parts(self, grouping: str) -> list[Part]:
        """Each has its own counts, without those of calls or of inner loops. The most misses first."""
        contexts = self.database.contexts
        if grouping == "loops":
            owner = loop_or_function(contexts)
            owner, keys = np.where(follow(contexts.loop, owner) == NONE, NONE, owner), [contexts.loop]
        elif grouping == "lines":
            owner, keys = np.arange(len(contexts.parent)), [contexts.function, contexts.file, contexts.line]
        else:
            owner = trees.nearest(contexts.parent, contexts.is_frame())
            keys = [contexts.function if grouping == "functions" else owner]
        parts = [part for part, _ in self.grouped(owner, *keys)]
        return sorted(parts, key=lambda part: (-part.figures.misses, -part.figures.accesses))

    def grouped(self, owner: Ids, *keys: Ids) -> Iterator[tuple[Part, Ids]]:
        """Sums the contexts whose owners agree in the keys, and gives those contexts too."""
        rows = np.flatnonzero((owner != NONE) & (self.of(metrics.CACHE_ACCESSES) + self.of(metrics.CACHE_MISSES) > 0))
        rows = rows[np.argsort(-self.of(metrics.CACHE_MISSES)[rows], kind="stable")]
        groups = group_rows(*(key[owner[rows]] for key in keys))
        sums = np.array([sum_by(groups.of_row, amounts[rows], len(groups.first_row)) for amounts in self._table])
        for members, amounts in zip(trees.members(groups) if len(rows) else (), sums.T.tolist(), strict=True):
            yield _part(int(owner[rows[members[0]]]), amounts), rows[members]


def _levels(simulation: metrics.Simulation) -> list[Cache]:
    """The first and the last as they were simulated, and the machine's own between them."""
    sizes = [simulation.first_bytes, *simulation.levels[1:-1], simulation.last_bytes]
    return [Cache(f"L{level}", size) for level, size in enumerate(sizes, 1)]


def _part(context: int, amounts: list[float]) -> Part:
    return Part(context, Figures._make(amounts[: len(_NAMES)]), amounts[len(_NAMES) :])


def _by_context(selection: Selection, names: list[str]) -> Amounts:
    """A row for each of these metrics, from one pass over the values. A name may come twice."""
    database = selection.database
    row_of = np.array([names.index(row.name) if row.name in names else NONE for row in database.metrics], np.int64)
    table = np.zeros((len(names), len(database.contexts.parent)))
    for piece in database.pieces(Values, np.flatnonzero(selection.is_chosen)):
        wanted = selection.is_chosen[piece.profile] & (row_of[piece.metric] != NONE)
        np.add.at(table, (row_of[piece.metric[wanted]], piece.context[wanted]), piece.value[wanted])
    return table[[names.index(name) for name in names]]
