"""Chooses profiles and a metric, and sums their values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpcscope.analysis.database.parquet import Table
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.ready import refuse_as_cost
from hpcscope.analysis.database.schema import NANOSECONDS, MetricRow, ProcessRow, ProfileRow, Values
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, sum_ranges
from hpcscope.analysis.spelling import spell_numbers, suggestion
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.cache.metrics import CACHE_MISSES
from hpcscope.runtime.model import REALTIME, REALTIME_OFF_CPU, REALTIME_ON_CPU

CPUTIME = "CPUTIME"
DEFAULT_METRICS = (CPUTIME, REALTIME)

Numbers = Sequence[range]


@dataclass(frozen=True)
class Selection:
    """One metric, summed over some profiles."""

    database: Database
    processes: list[ProcessRow]
    profiles: list[ProfileRow]
    is_chosen: Mask  # for each profile of the database
    metric: MetricRow
    value: Amounts  # measured at exactly each context
    off_cpu: Amounts  # the part of `value` that was spent waiting; 0 unless the metric is wall-clock time
    samples: Amounts  # of the metric, at each context; floats, since damaged counts could overflow integers
    totals: dict[MetricRow, float]  # of every metric

    @cached_property
    def total(self) -> float:
        return float(self.value.sum())

    @cached_property
    def inclusive(self) -> Amounts:
        return sum_ranges(self.database.contexts.end, self.value)

    @cached_property
    def inclusive_off_cpu(self) -> Amounts:
        return sum_ranges(self.database.contexts.end, self.off_cpu)

    @cached_property
    def ranks(self) -> list[int]:
        return sorted({process.rank for process in self.processes if process.rank is not None})

    @cached_property
    def rank_of_profile(self) -> Ids:
        """For each profile of the database, a place in `ranks`; NONE if it is not chosen or has no rank."""
        place: dict[int | None, int] = {rank: index for index, rank in enumerate(self.ranks)}
        places = np.array([place.get(profile.rank, NONE) for profile in self.database.profiles], np.int64)
        return np.where(self.is_chosen, places, NONE)

    @property
    def has_several_ranks(self) -> bool:
        return len(self.ranks) > 1

    @property
    def shows_off_cpu(self) -> bool:
        return self.metric.name == REALTIME and not self.database.manifest.imported_from

    @property
    def sampled_name(self) -> str:
        return _sampled_name(self.metric)

    @cached_property
    def elapsed_ns(self) -> int:
        return self.database.elapsed_ns(self.processes)

    @property
    def overhead_ns(self) -> int:
        return sum(profile.overhead_ns for profile in self.profiles)

    def with_metric(self, name: str) -> "Selection":
        return _sum_values(self.database, self.processes, self.is_chosen, _choose_metric(self.database, name))

    def of_rank(self, rank: int) -> "Selection":
        processes = [process for process in self.processes if process.rank == rank]
        return _sum_values(self.database, processes, self.rank_of_profile == self.ranks.index(rank), self.metric)

    def rows_of(self, table: type[Table]) -> Table:
        """The rows of the chosen profiles, from a table whose first column is `profile`."""
        pieces = self.database.pieces(table, np.flatnonzero(self.is_chosen))
        chosen = [[column[self.is_chosen[piece[0]]] for column in piece] for piece in pieces]
        nothing = np.empty((len(table._fields), 0), np.int64)
        return table._make(np.concatenate(column) for column in zip(nothing, *chosen, strict=True))

    def share(self, amount: float) -> float:
        return amount / self.total if self.total else 0.0

    def total_of(self, metric_name: str) -> float | None:
        return next((total for metric, total in self.totals.items() if metric.name == metric_name), None)


def _sampled_name(metric: MetricRow) -> str:
    """The parts of wall-clock time have no samples of their own."""
    return REALTIME if metric.name in (REALTIME_ON_CPU, REALTIME_OFF_CPU) else metric.name


def select(
    database: Database, metric_name: str | None = None, ranks: Numbers | None = None, threads: Numbers | None = None
) -> Selection:
    metric = _choose_metric(database, metric_name)
    profile_ids = _choose_profiles(database.profiles, ranks, threads)
    chosen = np.zeros(len(database.profiles), bool)
    chosen[profile_ids] = True
    processes = database.processes
    if ranks or threads:
        processes = [processes[index] for index in sorted({database.profiles[one].process for one in profile_ids})]
    return _sum_values(database, processes, chosen, metric)


def _sum_values(database: Database, processes: list[ProcessRow], chosen: Mask, metric: MetricRow) -> Selection:
    has_waits = metric.name in (REALTIME, REALTIME_OFF_CPU)
    is_metric = np.array([row == metric for row in database.metrics], bool)
    is_off_cpu = np.array([has_waits and row.name == REALTIME_OFF_CPU for row in database.metrics], bool)
    has_samples = np.array([row.sampled and row.name == _sampled_name(metric) for row in database.metrics], bool)

    value, off_cpu, samples = np.zeros((3, len(database.contexts.parent)))
    totals = np.zeros(len(database.metrics))
    for piece in database.pieces(Values, np.flatnonzero(chosen)):
        rows = chosen[piece.profile]
        np.add.at(totals, piece.metric[rows], piece.value[rows])
        for sums, metrics, amounts in (
            (value, is_metric, piece.value),
            (off_cpu, is_off_cpu, piece.value),
            (samples, has_samples, piece.samples),
        ):
            wanted = rows & metrics[piece.metric]
            np.add.at(sums, piece.context[wanted], amounts[wanted].astype(np.float64, copy=False))
    # A live or killed process may be caught between the stores to a whole and to its part.
    np.minimum(off_cpu, value, out=off_cpu)

    profiles = [database.profiles[profile] for profile in np.flatnonzero(chosen).tolist()]
    by_metric = dict(zip(database.metrics, totals.tolist(), strict=True))
    return Selection(database, processes, profiles, chosen, metric, value, off_cpu, samples, by_metric)


def refuse_left_out(database: Database, text: str) -> None:
    """`text` is a metric's name, or a formula."""
    for name in database.left_out:
        if re.search(rf"(?<![\w:]){re.escape(name)}(?![\w:])", text, re.IGNORECASE):
            raise HpcscopeError(f"{name} cannot be placed in time; leave out --from and --to, or use --region")


def _choose_metric(database: Database, name: str | None) -> MetricRow:
    refuse_left_out(database, name or "")
    metrics = database.metrics
    by_name = {metric.name.upper(): metric for metric in metrics}
    if name is None:
        candidates = [
            *(by_name[default] for default in (*DEFAULT_METRICS, CACHE_MISSES) if default in by_name),
            *metrics,
        ]
        # A run that recorded nothing at all still has reports, with nothing in them.
        return candidates[0] if candidates else MetricRow(CPUTIME, NANOSECONDS, "", sampled=True)
    if name.upper() not in by_name:
        names = [metric.name for metric in metrics]
        refuse_as_cost(name, names)
        remedy = suggestion(name, names, f"it has {', '.join(names) or 'none'}")
        raise HpcscopeError(f"this run has no metric {name}; {remedy}")
    return by_name[name.upper()]


def _choose_profiles(profiles: list[ProfileRow], ranks: Numbers | None, threads: Numbers | None) -> list[int]:
    chosen = list(range(len(profiles)))
    for noun, wanted, numbers in (
        ("rank", ranks, [profile.rank for profile in profiles]),
        ("thread", threads, [profile.thread for profile in profiles]),
    ):
        if not wanted:
            continue
        present = {number for profile in chosen if (number := numbers[profile]) is not None}
        matching = {number for number in present if any(number in span for span in wanted)}
        if not present:
            raise HpcscopeError(f"this run has no {noun}s; leave out --{noun}")
        if not matching:
            raise HpcscopeError(f"--{noun} selects nothing; choose among {noun}s {spell_numbers(present)}")
        chosen = [profile for profile in chosen if numbers[profile] in matching]
    return chosen
