"""Divides a run's time among call paths, with waiting charged to the work that it waited for.

Amounts are nanoseconds of the mean lane, so those of a run add up to its elapsed time.
"""

import math
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, group_rows, sum_by
from hpcscope.analysis.diagnosis.scaling.paths import Role, Times, Tree
from hpcscope.analysis.diagnosis.scaling.workers import Workers

# Real work may slow down by up to this factor, as when it shares a core with a thread that spins.
LEAST_SPIN_GROWTH = 2


class Charges(NamedTuple):
    """For each node, and last for the time in which lanes did nothing that was measured."""

    own: Amounts  # work, or the waiting that no work explains
    caused: Amounts  # the waiting of others
    longest: Amounts  # the most that any lane spent there
    spinning: Amounts  # what looked like work, but was taken for waiting


class _Spent(NamedTuple):
    lane: Ids
    node: Ids
    time: Amounts


def charge(tree: Tree, times: Times, workers: Workers, period_ns: float, usual: Amounts | None = None) -> Charges:
    """`period_ns` is what a sample stands for, and `usual` what each node would take if it scaled perfectly."""
    role = np.append(tree.role, Role.THREAD_WAIT)
    spent = _by_lane(tree, times, workers)
    lanes, is_work = len(workers.rank), role <= Role.OTHER
    own = sum_by(spent.node, spent.time, len(role)) / lanes
    _fit(own, is_work, workers.elapsed_ns)
    longest, least = _extremes(spent.node, spent.time, lanes, len(role))
    ahead = _ahead(spent, own * is_work, longest * is_work, lanes, period_ns)
    can_wait = ~is_work & (role != Role.START)

    filled = np.zeros(len(own))
    if usual is not None and lanes > workers.rank.max() + 1:
        # A loop that spins looks like work. It is new, uneven, and fills time in which the others had to wait.
        uneven = (own - least).clip(0) * (role == Role.OWN)
        spin = np.minimum(uneven, (own - usual) * (own > LEAST_SPIN_GROWTH * usual))
        is_spin = np.divide(spin, uneven, np.zeros(len(spin)), where=uneven > 0)
        filled = _drawn(spin, (ahead * (1 - is_spin)).sum() - max(0, own[can_wait].sum() - usual[-1]))
        ahead *= np.where(2 * filled > uneven, 0, 1 - filled / np.maximum(uneven, 1))
        own -= filled
        own[-1] += filled.sum()

    # What even the quickest rank or thread spends in a call is the call's own cost, and is the last to be explained.
    rank_longest, first = group_rows(workers.rank[spent.lane], spent.node)
    of_rank = np.zeros(len(first))
    np.maximum.at(of_rank, rank_longest, spent.time)
    ranks = int(workers.rank.max()) + 1
    by_all_ranks = _extremes(spent.node[first], of_rank, ranks, len(role))[1] * ranks / lanes
    floor = np.minimum(own, np.where(role == Role.THREAD_WAIT, least, by_all_ranks))
    explained = _drawn((own - floor) * can_wait, ahead.sum())
    explained += _drawn(floor * can_wait, ahead.sum() - explained.sum())
    caused = _drawn(ahead, explained.sum())
    own -= explained

    # While one thread of a rank communicates, the others have nothing to do.
    alone = np.divide(longest * ranks, (own + explained) * lanes, np.zeros(len(own)), where=own > 0).clip(max=1)
    held_up = own * (role > Role.THREAD_WAIT) * (lanes / ranks * alone - 1).clip(0)
    idle = _drawn((own - floor).clip(0) * (role == Role.THREAD_WAIT), held_up.sum())
    return Charges(own - idle, caused + _drawn(held_up, idle.sum()), longest, filled)


def _by_lane(tree: Tree, times: Times, workers: Workers) -> _Spent:
    lane = workers.lane[times.profile]
    # A manager waits while its lane is another thread's.
    rows = (lane != NONE) & ~(workers.is_manager[times.profile] & (tree.role[times.node] == Role.THREAD_WAIT))
    pair, first = group_rows(lane[rows], times.node[rows])
    return _Spent(lane[rows][first], times.node[rows][first], sum_by(pair, times.time[rows], len(first)))


def _fit(own: Amounts, is_work: Mask, elapsed_ns: float) -> None:
    """Makes the amounts add up to the elapsed time. Samples may overshoot it a little."""
    own[is_work] = _drawn(own[is_work], elapsed_ns)
    own[~is_work] = _drawn(own[~is_work], elapsed_ns - own[is_work].sum())
    own[-1] = max(0, elapsed_ns - own.sum())


def _extremes(node: Ids, time: Amounts, members: int, nodes: int) -> tuple[Amounts, Amounts]:
    """The most and the least of each node. A member without a row has 0."""
    most, least = np.zeros(nodes), np.full(nodes, np.inf)
    np.maximum.at(most, node, time)
    np.minimum.at(least, node, time)
    return most, np.where(np.bincount(node, minlength=nodes) == members, least, 0)


def _ahead(spent: _Spent, mean: Amounts, longest: Amounts, lanes: int, period_ns: float) -> Amounts:
    """How long the mean lane may have waited for each node's work."""
    # Chance alone puts the largest of many lanes this many standard errors above their mean.
    chance = math.sqrt(2 * math.log(lanes)) * np.sqrt(longest * period_ns)
    ahead = np.where(longest - mean > chance, longest - mean, 0)

    # Many small excesses of one lane are sure as a whole.
    totals = sum_by(spent.lane, spent.time * (longest[spent.node] > 0), lanes)
    rows = spent.lane == totals.argmax()
    excess = (sum_by(spent.node[rows], spent.time[rows], len(mean)) * (longest > 0) - mean) * (ahead == 0)
    is_sure = excess.sum() > math.sqrt(2 * math.log(lanes) * (mean + excess)[ahead == 0].sum() * period_ns)
    return ahead + _drawn(excess.clip(0), excess.sum() * is_sure)


def _drawn(amounts: Amounts, wanted: float) -> Amounts:
    """As much as is wanted, in proportion, or all that there is."""
    total = amounts.sum()
    return amounts * min(1, max(0, wanted) / total) if total > 0 else np.zeros(len(amounts))
