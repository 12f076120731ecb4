"""What the rules share. Each part is worked out when a rule first asks for it. Times are nanoseconds."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import Calls, OpenmpEvents, Operations, Trace, Values
from hpcscope.analysis.database.selection import DEFAULT_METRICS, Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, sum_by
from hpcscope.analysis.diagnosis.balance import Balance, RankTime, assess
from hpcscope.analysis.diagnosis.findings.code import Code, Culprit
from hpcscope.analysis.diagnosis.findings.waits import RankWaits
from hpcscope.runtime.mpi.model import MPI_TIME
from hpcscope.runtime.traces import take

LEAST_SHARE = 0.05
LEAST_GAIN_NS = 20_000_000
STANDARD_ERRORS = 3


def has_longer_trace(database: Database, records: int) -> bool:
    """Of a kind that rules read. This reads little more than so many records."""
    if not database.devices and all(metric.name != MPI_TIME for metric in database.metrics):
        return False
    everyone = np.arange(len(database.profiles))
    for table in (Calls, OpenmpEvents, Operations, Trace):
        for piece in database.pieces(table, everyone):
            if (records := records - len(piece[0])) < 0:
                return True
    return False


class Evidence:
    def __init__(self, selection: Selection, *, reads_trace: bool) -> None:
        self.selection = selection
        self.database = selection.database
        self.reads_trace = reads_trace
        self.least_gain = max(LEAST_SHARE * selection.elapsed_ns, LEAST_GAIN_NS)
        self.clock_name = next((name for name in DEFAULT_METRICS if selection.total_of(name)), None)

    @cached_property
    def code(self) -> Code:
        return Code(self.database)

    @cached_property
    def process_of(self) -> Ids:
        """For each profile."""
        return np.array([profile.process for profile in self.database.profiles], np.int64)

    @cached_property
    def lifetimes(self) -> Amounts:
        """For each process."""
        return self.database.process_ns

    @cached_property
    def balance(self) -> Balance | None:
        return assess(self.selection)

    @cached_property
    def ranks(self) -> list[RankTime]:
        """Empty unless there are several to compare."""
        return self.balance.ranks if self.balance and self.balance.efficiency else []

    @property
    def mean_compute(self) -> float:
        return sum(one.compute for one in self.ranks) / len(self.ranks)

    @property
    def is_whole_job(self) -> bool:
        return all(
            self.selection.is_chosen[index] for index, one in enumerate(self.database.profiles) if one.rank is not None
        )

    @cached_property
    def waits(self) -> RankWaits | None:
        has_mpi = self.reads_trace and (self.selection.total_of(MPI_TIME) or 0) >= self.least_gain
        return RankWaits.of(self.selection) if has_mpi else None

    @cached_property
    def gain_of_balance(self) -> float:
        """A replay has all of the job in it, so a part of the job is judged by its totals."""
        if self.is_whole_job and self.waits:
            return self.waits.gain_of_balance
        return max(one.compute for one in self.ranks) - self.mean_compute

    def threads_of_rank(self, rank: int | None) -> Mask:
        """Or of all ranks."""
        places = self.selection.rank_of_profile
        return np.asarray(places != NONE if rank is None else places == self.selection.ranks.index(rank))

    def values(self, metric: str | None, threads: Mask | None = None) -> Iterator[Values]:
        """Piece by piece, since a large job's need not fit in memory."""
        chosen = self.selection.is_chosen if threads is None else self.selection.is_chosen & threads
        is_metric = np.array([row.name == metric for row in self.database.metrics], bool)
        for piece in self.database.pieces(Values, np.flatnonzero(chosen)) if is_metric.any() else ():
            yield take(piece, chosen[piece.profile] & is_metric[piece.metric])

    def by_context(self, metric: str | None, threads: Mask | None = None) -> Amounts:
        sums = np.zeros(len(self.database.contexts.parent))
        for piece in self.values(metric, threads):
            sums += sum_by(piece.context, piece.value, len(sums))
        return sums

    def by_thread(self, metric: str | None, contexts: Mask | None = None) -> Amounts:
        sums = np.zeros(len(self.database.profiles))
        for piece in self.values(metric):
            sums += sum_by(piece.profile, piece.value * (contexts is None or contexts[piece.context]), len(sums))
        return sums

    def by_process(self, threads: Ids, amounts: Amounts | Ids) -> Amounts:
        return sum_by(self.process_of[threads], amounts, len(self.database.processes))

    def longest_thread(self, times: Amounts) -> Amounts:
        """For each process, given a time for each profile."""
        longest = np.zeros(len(self.database.processes))
        np.maximum.at(longest, self.process_of, times)
        return longest

    @cached_property
    def clock(self) -> Selection:
        """CPU time or else wall-clock time, whatever metric the report shows."""
        is_shown = self.clock_name in (None, self.selection.metric.name)
        return self.selection if is_shown else self.selection.with_metric(str(self.clock_name))

    @cached_property
    def _period(self) -> float:
        """0 if the clock is exact, as in an imported trace."""
        drawn = (self.clock.samples > 0) & (self.clock.off_cpu == 0)
        return float(self.clock.value[drawn].sum() / self.clock.samples[drawn].sum()) if drawn.any() else 0.0

    def is_beyond_noise(self, amount: float, sampled: float = 0) -> bool:
        """`sampled` is all the time that went into an amount which is a difference."""
        return amount > STANDARD_ERRORS * math.sqrt(max(amount, sampled, 0) * self._period)

    def culprit(self, amounts: Amounts, spent: Amounts) -> Culprit | None:
        culprit = self.code.culprit(amounts, spent)
        return culprit if culprit and self.is_beyond_noise(culprit.amount) else None

    def excess(self, own: Amounts, whole: Amounts, members: int) -> Culprit | None:
        """Where one member of a group works longer than the others."""
        others = (whole - own) / (members - 1)
        if (culprit := self.code.culprit(own - others, own)) is None:
            return None
        sampled = self.under(culprit, own) + self.under(culprit, others) / (members - 1)
        return culprit if self.is_beyond_noise(culprit.amount, sampled) else None

    def under(self, culprit: Culprit, amounts: Amounts) -> float:
        """The part of some amounts that is work in a culprit's function, or in what that calls."""
        function = self.database.contexts.function
        return float(amounts[self.code.under(function == function[culprit.context]) & self.code.is_work].sum())

    def saving(self, by_process: Amounts) -> float:
        """The most that the run gains if processes compute for so much less. No rank ends before its work is done."""
        gain = float(by_process.max(initial=0))
        if not self.ranks:
            return gain
        saved = dict.fromkeys((process.rank for process in self.database.processes), 0.0)
        for process, amount in zip(self.database.processes, by_process.tolist(), strict=True):
            saved[process.rank] += amount
        return min(gain, self.longest_rank - max(one.compute - saved[one.rank] for one in self.ranks))

    @property
    def longest_rank(self) -> float:
        return max(one.compute + one.mpi for one in self.ranks)
