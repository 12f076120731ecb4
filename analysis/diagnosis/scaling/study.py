"""The efficiency at each size, and the call paths that lose it at the largest."""

import enum
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, follow, nearest, sum_by, sum_subtrees
from hpcscope.analysis.diagnosis import sampling
from hpcscope.analysis.diagnosis.findings.code import MOST
from hpcscope.analysis.diagnosis.scaling.charges import Charges, charge
from hpcscope.analysis.diagnosis.scaling.paths import Role, Tree, common_tree
from hpcscope.analysis.diagnosis.scaling.workers import Workers, find_workers
from hpcscope.errors import HpcscopeError

NEARLY = 0.85
ALL_BUT_NOISE = 0.95
LARGEST_PART = 0.5  # of the smallest run, for a function to be named in place of its callees
LEAST_LOSS = 1e-12
STANDARD_ERRORS = 2


class Cause(enum.StrEnum):
    SERIAL = "serial"
    REPLICATED = "replicated"
    IMBALANCE = "imbalance"
    GROWTH = "growth"
    COMMUNICATION = "communication"
    START_UP = "start-up"
    SYNCHRONISATION = "synchronisation"
    RUNTIME = "runtime"
    IDLE = "idle"
    GAIN = "gain"


_CAUSE_OF_ROLE = {
    Role.THREAD_WAIT: Cause.SYNCHRONISATION,
    Role.MPI: Cause.COMMUNICATION,
    Role.RUNTIME: Cause.RUNTIME,
    Role.START: Cause.START_UP,
}


class Step(NamedTuple):
    size: int
    runs: list[int]  # places among the selections
    time: float  # their mean, in nanoseconds
    speedup: float
    efficiency: float


class Loss(NamedTuple):
    node: int  # NONE for idle time
    cause: Cause
    share: float  # of the largest run's time
    of_waiting: float  # the part of that which others spent waiting for it
    before: float  # nanoseconds of the mean lane at the smallest size, with the waiting caused
    after: float
    mean: float  # at the largest size, without it
    longest: float
    is_noise: bool  # whether sampling alone could have made this difference


class Study(NamedTuple):
    tree: Tree
    workers: list[Workers]  # of each run
    steps: list[Step]
    losses: list[Loss]  # the largest first
    idle: dict[int, float]  # for the smallest and the largest size, the share of time that nothing explains


def study(selections: Sequence[Selection], sizes: Sequence[int] | None, *, is_weak: bool) -> Study:
    tree, times = common_tree(selections)
    workers = [find_workers(one, tree, rows) for one, rows in zip(selections, times, strict=True)]
    runs_of = defaultdict(list)
    for run, size in enumerate(sizes or [one.size for one in workers]):
        runs_of[size].append(run)
    if len(runs_of) < 2:
        remedy = "give two that differ" if sizes else "measure at another size, or state the sizes, as in --sizes 1,2"
        raise HpcscopeError(f"all of these runs have size {min(runs_of):,}; {remedy}")

    steps: list[Step] = []
    for size, runs in sorted(runs_of.items()):
        time = fmean(workers[run].elapsed_ns for run in runs)
        ratio, growth = (steps[0].time / time, size / steps[0].size) if steps else (1.0, 1.0)
        steps.append(Step(size, runs, time, *((ratio * growth, ratio) if is_weak else (ratio, ratio / growth))))

    periods = [drawn.covered / drawn.samples if drawn.samples else 0 for drawn in map(sampling.assess, selections)]

    def charges(step: Step, usual: Amounts | None = None) -> Charges:
        each = (charge(tree, times[run], workers[run], periods[run], usual) for run in step.runs)
        return Charges._make(np.mean(list(each), axis=0))

    first, last = steps[0], steps[-1]
    ideal = 1 if is_weak else first.size / last.size
    before = charges(first)
    after = charges(last, before.own * ideal)
    variance = sum(
        (one.own + one.caused)
        * factor**2
        * fmean(periods[run] / len(workers[run].rank) for run in step.runs)
        / len(step.runs)
        for one, step, factor in ((before, first, ideal), (after, last, 1))
    )
    change = _Change(before, after, ideal, first.size / last.size, last.time, np.asarray(variance))
    idle = {step.size: float(one.own[-1] / step.time) for step, one in ((first, before), (last, after))}
    return Study(tree, workers, steps, _losses(tree, change, workers[last.runs[0]]), idle)


class _Change(NamedTuple):
    before: Charges
    after: Charges
    ideal: float  # what a time would be multiplied by, if it scaled perfectly
    shrinkage: float  # the smallest size over the largest
    time: float
    variance: Amounts  # of each node's loss, from sampling


def _losses(tree: Tree, change: _Change, workers: Workers) -> list[Loss]:
    row = np.append(_rows(tree, change), len(tree.parent))
    before, after = (Charges._make(sum_by(row, one, len(row)) for one in charges) for charges in change[:2])
    own, caused = after.own - change.ideal * before.own, after.caused - change.ideal * before.caused
    shares = (own + caused) / change.time
    threads = len(workers.rank) / (workers.rank.max() + 1)

    def cause(node: int) -> Cause:
        if shares[node] < 0:
            return Cause.GAIN
        if node == len(tree.parent):
            return Cause.IDLE
        if tree.role[node] > Role.OTHER:
            return _CAUSE_OF_ROLE[Role(tree.role[node])]
        if after.spinning[node] > after.own[node]:
            return Cause.SYNCHRONISATION
        # One lane of the job has it all, or one of each rank.
        spread = after.own[node] / max(after.longest[node], 1)
        if caused[node] > shares[node] * change.time / 4:
            is_serial = ALL_BUT_NOISE * spread <= 1 / (threads if threads > 1 else len(workers.rank))
            return Cause.SERIAL if is_serial else Cause.IMBALANCE if caused[node] > own[node] else Cause.GROWTH
        is_level = NEARLY * before.own[node] <= after.own[node] <= before.own[node] / NEARLY
        return Cause.REPLICATED if is_level and change.ideal < 1 else Cause.GROWTH

    nodes = np.flatnonzero(np.abs(shares) > LEAST_LOSS)
    is_noise = (own + caused) ** 2 < STANDARD_ERRORS**2 * sum_by(row, change.variance, len(row))
    columns = (
        shares,
        caused / change.time,
        before.own + before.caused,
        after.own + after.caused,
        after.own,
        after.longest,
        is_noise,
    )
    return [
        Loss(NONE if node == len(tree.parent) else node, cause(node), *(column[node].item() for column in columns))
        for node in nodes[np.argsort(-shares[nodes], kind="stable")].tolist()
    ]


def _rows(tree: Tree, change: _Change) -> Ids:
    """For each node, the one that is named for it. A function speaks for its callees where they would tell less."""
    before, after = (one.own[:-1] + one.caused[:-1] for one in change[:2])
    is_own, has_caller = tree.role == Role.OWN, tree.parent != NONE
    both = before + after
    # A helper that serves other callers too.
    is_shared = np.bincount(tree.function[both > 0], minlength=len(tree.labels))[tree.function] > 1
    is_helper = tree.is_wrapped(both) & is_shared & (follow(tree.parent, tree.parent) != NONE)

    # A part that does not scale at all, and has its time in many places.
    loss = (after - change.ideal * before) * is_own
    lost, spent, was = (sum_subtrees(tree.parent, one * is_own) for one in (loss, after, before))
    heaviest = loss.copy()
    np.maximum.at(heaviest, tree.parent[has_caller], lost[has_caller])
    is_whole = is_own & has_caller & (lost > 0) & (lost >= NEARLY * spent * (1 - change.shrinkage))
    is_whole &= (heaviest < MOST * lost) & (was < LARGEST_PART * before.sum())
    is_inside = follow(nearest(tree.parent, is_whole), tree.parent) != NONE
    return np.where(is_own, nearest(tree.parent, ~(is_helper | is_inside)), np.arange(len(is_own)))
