"""Splits wall-clock time into compute, MPI and OpenMP idleness, and rates the ranks' balance as POP defines it.

docs/mpi-reports.md has the definitions. Times are nanoseconds.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import Values
from hpcscope.analysis.database.selection import DEFAULT_METRICS, Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Mask, sum_by
from hpcscope.runtime.mpi.model import MPI_CALL, MPI_TIME
from hpcscope.runtime.openmp import OMP_IDLE, OMP_TIME

START_AND_END = ("MPI_Init", "MPI_Init_thread", "MPI_Finalize")
GOOD_BALANCE = 0.9


class Split(NamedTuple):
    """Summed over threads."""

    compute: float
    mpi: float | None
    openmp_idle: float | None

    @property
    def total(self) -> float:
        return sum(part or 0 for part in self)


class RankTime(NamedTuple):
    """Of the rank's lead thread: the one that spent the longest in MPI."""

    rank: int
    node: str
    compute: float
    mpi: float


class Efficiency(NamedTuple):
    load_balance: float
    communication: float
    parallel: float


class Balance(NamedTuple):
    split: Split
    ranks: list[RankTime]  # those that called MPI

    @property
    def mean_compute(self) -> float:
        return sum(one.compute for one in self.ranks) / len(self.ranks)

    @property
    def efficiency(self) -> Efficiency | None:
        longest = max((one.compute for one in self.ranks), default=0)
        if len(self.ranks) < 2 or not longest:
            return None
        runtime = max(one.compute + one.mpi for one in self.ranks)
        return Efficiency(self.mean_compute / longest, longest / runtime, self.mean_compute / runtime)


class _ThreadTimes(NamedTuple):
    """For each profile of the database."""

    mpi: Amounts
    start_and_end: Amounts
    in_regions: Amounts
    idle: Amounts


def in_mpi_calls(database: Database, names: tuple[str, ...] | None = None) -> Mask:
    """The contexts that are MPI calls themselves. Samples pass through the library's function of the same name."""
    calls = names or {row.name for row in database.functions if row.kind == MPI_CALL}
    wanted = [row.name.removeprefix("P") in calls for row in database.functions]
    return np.array(wanted, bool)[database.contexts.function]


def under_mpi_calls(database: Database) -> Mask:
    """The contexts below a call's own frame: the insides of the MPI library."""
    parent = database.contexts.parent
    return np.asarray(trees.follow(trees.nearest(parent, in_mpi_calls(database)), parent) != NONE)


def assess(selection: Selection) -> Balance | None:
    """None without MPI and OpenMP, and where only part of the run was measured, since its length is then unknown."""
    database = selection.database
    names = {metric.name for metric in database.metrics}
    if database.manifest.run.measures_part or not names & {MPI_TIME, OMP_TIME}:
        return None
    times = _thread_times(selection)
    # A rank is one also in a phase without any call.
    ever = _thread_times(replace(selection, database=database.whole)) if database.scope else times
    threads_of = defaultdict(list)
    for profile in np.flatnonzero(sum(ever)).tolist():
        threads_of[database.profiles[profile].process].append(profile)

    total = 0.0
    ranks: dict[int, RankTime] = {}
    for process_id, threads in threads_of.items():
        process = database.processes[process_id]
        lead = max(threads, key=times.mpi.__getitem__)
        others = [thread for thread in threads if thread != lead]
        start_and_end = float(times.start_and_end[threads].sum())
        mpi = float(times.mpi[lead])
        span = max(float(database.process_ns[process_id]) - start_and_end, mpi)
        total += span + float(np.maximum(times.in_regions[others], times.mpi[others] + times.idle[others]).sum())
        if process.rank is not None and (ever.mpi[threads].any() or ever.start_and_end[threads].any()):
            # A script may run several MPI programs as one rank.
            known = ranks.get(process.rank, RankTime(process.rank, process.node, 0, 0))
            ranks[process.rank] = known._replace(compute=known.compute + span - mpi, mpi=known.mpi + mpi)
    if not total:
        return None
    mpi, idle = float(times.mpi.sum()), float(times.idle.sum())
    split = Split(max(0, total - mpi - idle), mpi if MPI_TIME in names else None, idle if OMP_TIME in names else None)
    return Balance(split, list(ranks.values()))


def _thread_times(selection: Selection) -> _ThreadTimes:
    database = selection.database
    times = _ThreadTimes._make(np.zeros((len(_ThreadTimes._fields), len(database.profiles))))
    is_call, is_start_or_end = in_mpi_calls(database), in_mpi_calls(database, START_AND_END)
    ids = {metric.name: index for index, metric in enumerate(database.metrics)}
    for piece in database.pieces(Values, np.flatnonzero(selection.is_chosen)):
        in_mpi, in_regions, idle = (piece.metric == ids.get(name, NONE) for name in (MPI_TIME, OMP_TIME, OMP_IDLE))
        apart = is_start_or_end[piece.context]
        for sums, rows in zip(times, (in_mpi & ~apart, in_mpi & apart, in_regions, idle), strict=True):
            sums[:] += sum_by(piece.profile[rows], piece.value[rows], len(sums)) * selection.is_chosen

    # A call is counted when it returns, but a rank that is stuck in one is not computing.
    for index in np.flatnonzero(selection.is_chosen).tolist():
        profile = database.profiles[index]
        if profile.call_context != NONE and is_call[profile.call_context]:
            end_ns = profile.end_ns if profile.ended else database.processes[profile.process].end_ns
            sums = times.start_and_end if is_start_or_end[profile.call_context] else times.mpi
            sums[index] += max(0, end_ns - profile.call_start_ns)
    return times


def extra_work(selection: Selection, rank: int) -> str | None:
    """The function outside MPI in which a rank is farthest above the mean, if the metric is a clock."""
    if selection.metric.name not in DEFAULT_METRICS:
        return None
    database = selection.database
    excess = (selection.of_rank(rank).value - selection.value / len(selection.ranks)) * ~under_mpi_calls(database)
    by_function = sum_by(database.contexts.function, excess, len(database.functions))
    return database.functions[int(by_function.argmax())].name if by_function.max(initial=0) > 0 else None
