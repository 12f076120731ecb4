"""Chooses profiles and a metric, and sums their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import NANOSECONDS, MetricRow, ProcessRow, ProfileRow
from hpcscope.analysis.database.trees import Amounts, Ids, sum_ranges
from hpcscope.analysis.spelling import spell_numbers, suggestion
from hpcscope.errors import HpcscopeError

DEFAULT_METRICS = ("CPUTIME", "REALTIME")

Numbers = Sequence[range]


@dataclass(frozen=True)
class Selection:
    """One metric, summed over some profiles."""

    database: Database
    processes: list[ProcessRow]
    profiles: list[ProfileRow]
    metric: MetricRow
    value: Amounts  # measured at exactly each context
    samples: Ids  # at each context, of all sampled metrics
    metric_samples: int
    totals: dict[MetricRow, float]  # of every metric

    @cached_property
    def total(self) -> float:
        return float(self.value.sum())

    @cached_property
    def inclusive(self) -> Amounts:
        return sum_ranges(self.database.contexts.end, self.value)

    def share(self, amount: float) -> float:
        return amount / self.total if self.total else 0.0


def select(
    database: Database, metric_name: str | None = None, ranks: Numbers | None = None, threads: Numbers | None = None
) -> Selection:
    metric = _choose_metric(database.metrics, metric_name)
    profile_ids = _choose_profiles(database.profiles, ranks, threads)
    chosen = np.zeros(len(database.profiles), bool)
    chosen[profile_ids] = True
    is_metric = np.array([row == metric for row in database.metrics], bool)
    is_sampled = np.array([row.sampled for row in database.metrics], bool)

    value = np.zeros(len(database.contexts.parent))
    samples = np.zeros(len(value), np.int64)
    totals = np.zeros(len(database.metrics))
    metric_samples = 0
    for piece in database.values(np.flatnonzero(chosen)):
        rows = chosen[piece.profile]
        np.add.at(totals, piece.metric[rows], piece.value[rows])
        sampled, wanted = rows & is_sampled[piece.metric], rows & is_metric[piece.metric]
        np.add.at(samples, piece.context[sampled], piece.samples[sampled])
        np.add.at(value, piece.context[wanted], piece.value[wanted])
        metric_samples += int(piece.samples[sampled & wanted].sum())

    profiles = [database.profiles[profile] for profile in profile_ids]
    processes = database.processes
    if ranks or threads:
        processes = [processes[process] for process in sorted({profile.process for profile in profiles})]
    by_metric = dict(zip(database.metrics, totals.tolist(), strict=True))
    return Selection(database, processes, profiles, metric, value, samples, metric_samples, by_metric)


def _choose_metric(metrics: list[MetricRow], name: str | None) -> MetricRow:
    by_name = {metric.name.upper(): metric for metric in metrics}
    if name is None:
        candidates = [*(by_name[default] for default in DEFAULT_METRICS if default in by_name), *metrics]
        # A run that recorded nothing at all still has reports, with nothing in them.
        return candidates[0] if candidates else MetricRow(DEFAULT_METRICS[0], NANOSECONDS, "", sampled=True)
    if name.upper() not in by_name:
        names = [metric.name for metric in metrics]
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
