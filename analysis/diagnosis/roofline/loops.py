"""Each loop's time, operations and bytes, from one run or two."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ContextKind, Values
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, follow, group_rows, nearest, sum_by
from hpcscope.analysis.diagnosis.matching import match_functions, match_loops
from hpcscope.analysis.diagnosis.roofline.quantities import Quantity, Weights, is_simulated, metric_names, recipes

LEAST_PART = 0.25  # of the busiest thread's time in a loop, for another thread to count as running it too


class Run(NamedTuple):
    name: str  # as the user knows it
    selection: Selection

    @property
    def database(self) -> Database:
        return self.selection.database

    @property
    def is_simulated(self) -> bool:
        return is_simulated(metric_names(self.selection))

    @property
    def recipes(self) -> dict[Quantity, Weights]:
        return recipes(metric_names(self.selection))


class Loops(NamedTuple):
    """The arrays have a row for each loop of the source, in which its vector and scalar forms are one."""

    origins: dict[Quantity, Run]
    amounts: dict[Quantity, Amounts]  # its own: with the calls inlined there, but without others and inner loops
    total_ns: float  # also outside loops
    samples: Amounts
    threads: Ids  # how many ran it at once on a node; 1 if that is not known
    places: list[tuple[Run, int]]  # a context of it, in the timed run if that has one


def origins_of(runs: Sequence[Run]) -> dict[Quantity, Run]:
    """Counters come before the simulation, and time is best taken from the run that counted."""
    ordered = sorted(runs, key=lambda run: (not run.is_simulated, Quantity.OPERATIONS in run.recipes))
    origins = {quantity: run for run in ordered for quantity in run.recipes}
    for detail in (Quantity.SINGLE_OPERATIONS, Quantity.ARITHMETIC_INSTRUCTIONS):
        if origins.get(detail) is not origins.get(Quantity.OPERATIONS):
            origins.pop(detail, None)
    return origins


def tally(runs: Sequence[Run]) -> Loops:
    origins = origins_of(runs)
    timed = origins.get(Quantity.TIME)
    databases = [run.database for run in runs]
    match = match_loops(databases, match_functions(databases))
    count = len(match.labels)
    amounts = {}
    total_ns, samples, threads = 0.0, np.zeros(count), np.ones(count, np.int64)
    places: dict[int, tuple[Run, int]] = {}
    for run, numbers in sorted(zip(runs, match.numbers, strict=True), key=lambda pair: pair[0] is timed):
        contexts = run.database.contexts
        owner = nearest(contexts.parent, np.isin(contexts.kind, (ContextKind.LOOP, ContextKind.FUNCTION)))
        loop = follow(numbers, follow(contexts.loop, owner))
        inside = loop != NONE
        for quantity, weights in run.recipes.items():
            if origins.get(quantity) is run:
                parts = (weight * run.selection.with_metric(name).value for name, weight in weights.items())
                amounts[quantity] = sum_by(loop[inside], sum(parts, np.zeros(len(loop)))[inside], count)
        weight = run.selection.value
        if run is timed:
            clock = run.selection.with_metric(*run.recipes[Quantity.TIME])
            total_ns, samples = clock.total, sum_by(loop[inside], clock.samples[inside], count)
            threads, weight = _threads(clock, loop, count), clock.value
        own = sum_by(owner[inside], weight[inside], len(loop))
        candidates = np.flatnonzero(contexts.kind == ContextKind.LOOP)
        candidates = candidates[np.argsort(-own[candidates], kind="stable")]
        heaviest = candidates[group_rows(loop[candidates]).first_row]
        places |= {number: (run, one) for number, one in zip(loop[heaviest].tolist(), heaviest.tolist(), strict=True)}
    known = np.array(sorted(places), np.int64)
    amounts = {quantity: column[known] for quantity, column in amounts.items()}
    return Loops(origins, amounts, total_ns, samples[known], threads[known], [places[one] for one in known.tolist()])


def _threads(clock: Selection, loop_of_context: Ids, count: int) -> Ids:
    """Those that were not selected count too, since they took their share of the caches and the memory."""
    database = clock.database
    metric = database.metrics.index(clock.metric)
    pieces = [np.empty((3, 0))]
    for piece in database.pieces(Values, np.arange(len(database.profiles))):
        rows = (piece.metric == metric) & (loop_of_context[piece.context] != NONE)
        pieces.append(np.array([piece.profile[rows], loop_of_context[piece.context[rows]], piece.value[rows]]))
    profile, loop, time = np.concatenate(pieces, axis=1)
    pair, first = group_rows(profile, loop)
    profile, loop, time = profile[first].astype(np.int64), loop[first].astype(np.int64), sum_by(pair, time, len(first))
    longest = np.zeros(count)
    np.maximum.at(longest, loop, time)
    takes_part = time >= LEAST_PART * longest[loop]
    profile, loop = profile[takes_part], loop[takes_part]

    node = np.unique([row.node for row in database.profiles], return_inverse=True)[1][profile]
    lives = np.array([(row.start_ns, row.end_ns) for row in database.profiles], np.int64).reshape(-1, 2)[profile]
    # Each group's steps add up to nothing, so one running sum serves them all.
    group, step = np.repeat(group_rows(loop, node).of_row, 2), np.tile([1, -1], len(loop))
    order = np.lexsort((step, lives.ravel(), group))
    threads = np.ones(count, np.int64)
    np.maximum.at(threads, np.repeat(loop, 2)[order], np.cumsum(step[order]))
    cpus = database.manifest.run.host.get("cpus")
    return np.minimum(threads, cpus) if isinstance(cpus, int) and 0 < cpus < 2**31 else threads
