"""Finds how many threads of a run worked at once. Threads that take turns share a lane."""

import heapq
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import Values
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, sum_by
from hpcscope.analysis.diagnosis.scaling.paths import Role, Times, Tree
from hpcscope.runtime.mpi.model import MPI_TIME
from hpcscope.runtime.openmp import OMP_TIME

# Lanes are left out if each has under this share of the mean work in its rank, and all together under the next.
SMALL_LANE = 0.1
SMALL_LANES = 0.02
LEAST_SHARED = 0.1  # of a team's mean work, for the thread that started it to be one of it
PROOF_OF_OVERLAP = 1.25  # two threads with this many times the elapsed time cannot have taken turns


class Workers(NamedTuple):
    lane: Ids  # of each profile; NONE for helpers and launchers
    is_manager: Mask  # for each profile: whether it leaves the work to those that it started
    rank: Ids  # of each lane, counted from 0 among those measured
    ranks: int  # of the job, measured or not; 0 without any
    elapsed_ns: float

    @property
    def size(self) -> int:
        return round(len(self.rank) * max(1, self.ranks / (int(self.rank.max(initial=0)) + 1)))


def find_workers(selection: Selection, tree: Tree, times: Times) -> Workers:
    database = selection.database
    processes = [row for row in database.processes if row.rank is not None] or database.processes
    elapsed = float(database.elapsed_ns(processes))
    own = Times._make(column[tree.role[times.node] == Role.OWN] for column in times)
    work = sum_by(own.profile, own.time, len(database.profiles))
    in_team, calls_mpi = _having(database, OMP_TIME, MPI_TIME)
    threads_of = defaultdict(list)
    for index, profile in enumerate(database.profiles):
        if (profile.rank is not None) == bool(selection.ranks):
            threads_of[profile.rank].append(index)

    is_sure = in_team | calls_mpi
    is_active = is_sure | (work > 0)
    is_manager = _managers(database, own, work, is_active, elapsed) & ~in_team
    lane = np.full(len(work), NONE)
    rank_of_lane: list[int] = []
    for rank, listed in enumerate(threads_of.values()):
        threads = np.array(listed, np.int64)
        members = threads[(is_active & ~is_manager)[threads]]
        members = members if len(members) else threads[:1]
        places = _without_small(_lanes(database, members), work[members], is_sure[members])
        lane[threads[is_manager[threads]]] = len(rank_of_lane)
        lane[members] = np.where(places == NONE, NONE, len(rank_of_lane) + places)
        rank_of_lane += [rank] * (int(places.max()) + 1)
    ranks = max([len(selection.ranks), *(row.job_size or 0 for row in processes if row.rank is not None)])
    return Workers(lane, is_manager, np.array(rank_of_lane, np.int64), ranks, elapsed)


def _having(database: Database, *metrics: str) -> list[Mask]:
    found = [np.zeros(len(database.profiles), bool) for _ in metrics]
    wanted = [np.array([row.name == name for row in database.metrics], bool) for name in metrics]
    for piece in database.pieces(Values, np.arange(len(database.profiles))) if np.any(wanted) else ():
        for has, is_metric in zip(found, wanted, strict=True):
            has[piece.profile[is_metric[piece.metric] & (piece.value > 0)]] = True
    return found


def _managers(database: Database, own: Times, work: Amounts, is_active: Mask, elapsed: float) -> Mask:
    """Main threads that run none of what their threads, or else their child processes, run."""
    mains, threads, children = {}, defaultdict(list), defaultdict(list)
    for index in np.flatnonzero(is_active).tolist():
        profile = database.profiles[index]
        process = database.processes[profile.process]
        children[process.node, process.rank, process.parent_pid].append(index)
        if profile.thread:
            threads[profile.process].append(index)
        else:
            mains[profile.process] = index
    order = np.argsort(own.profile, kind="stable")
    rows_of = np.split(order, np.searchsorted(own.profile[order], np.arange(1, len(work))))

    is_manager = np.zeros(len(work), bool)
    for number, main in mains.items():
        process = database.processes[number]
        team = threads[number] or (children[process.node, process.rank, process.pid] if process.pid else [])
        if work[team].sum() <= SMALL_LANES * work[main] or work[main] + work[team].max() > PROOF_OF_OVERLAP * elapsed:
            continue
        rows = np.concatenate([rows_of[index] for index in (main, *team)])
        nodes, node = np.unique(own.node[rows], return_inverse=True)
        is_main = own.profile[rows] == main
        mine, theirs = (sum_by(node, own.time[rows] * chosen, len(nodes)) for chosen in (is_main, ~is_main))
        at_once = int(_lanes(database, np.array(team)).max()) + 1
        is_manager[main] = np.minimum(mine, theirs / at_once).sum() < LEAST_SHARED * theirs.sum() / at_once
    return is_manager


def _lanes(database: Database, threads: Ids) -> Ids:
    """Each thread takes the first lane that is free at its start."""
    profiles = [database.profiles[index] for index in threads.tolist()]
    lanes = np.zeros(len(threads), np.int64)
    taken: list[tuple[int, int]] = []
    free: list[int] = []
    for place, profile in sorted(enumerate(profiles), key=lambda pair: pair[1].start_ns):
        while taken and taken[0][0] < profile.start_ns:
            heapq.heappush(free, heapq.heappop(taken)[1])
        lanes[place] = lane = heapq.heappop(free) if free else len(taken)
        heapq.heappush(taken, (profile.end_ns if profile.ended else database.processes[profile.process].end_ns, lane))
    return lanes


def _without_small(lanes: Ids, work: Amounts, is_sure: Mask) -> Ids:
    totals = sum_by(lanes, work, 0)
    order = np.argsort(totals, kind="stable")
    is_kept = np.ones(len(totals), bool)
    is_kept[order] = (totals[order] >= SMALL_LANE * totals.mean()) | (
        totals[order].cumsum() >= SMALL_LANES * totals.sum()
    )
    is_kept[lanes[is_sure]] = True
    return np.where(is_kept, np.cumsum(is_kept) - 1, NONE)[lanes]
