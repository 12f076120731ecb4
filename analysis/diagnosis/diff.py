"""Compares runs row by row, tells changes from noise, and finds the regressions."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.selection import DEFAULT_METRICS, Selection
from hpcscope.analysis.database.trees import Amounts, Ids, Mask
from hpcscope.analysis.diagnosis.diff_noise import COMMON_PART_OF_DRIFT, Nature, drifts, margins, nature_of, period_of
from hpcscope.analysis.diagnosis.diff_rows import Rows, Study
from hpcscope.errors import HpcscopeError

KERNEL_TIME = "GKER"
ROUNDING = 1e-9  # of sums that were taken in different orders


class Verdict(enum.IntEnum):
    SAME = 0
    NOISE = 1
    DRIFT = 2  # beyond chance, but no more than the machine's speed may vary
    MOVED = 3  # to or from other rows
    CHANGED = 4


class Changes(NamedTuple):
    """Means over the repeats."""

    before: Amounts
    after: Amounts
    net: Amounts  # the change, without cost that only moved
    margin: Amounts
    verdict: Ids

    def above(self, growth: float) -> Mask:
        """Which grew by more than a share of their cost."""
        return np.asarray((self.net > 0) & (self.net > growth * (self.after - self.net) * (1 + ROUNDING)))


@dataclass(frozen=True)
class Comparison:
    study: Study
    selections: Sequence[Selection]
    by: str
    drift: float
    nature: Nature
    rows: Rows
    changes: Changes
    total: Changes  # of one row
    order: Ids  # of the rows with cost, the largest change first
    is_new: Mask
    is_gone: Mask

    @property
    def repeats(self) -> int:
        return len(self.selections) // 2

    def presence(self, row: int) -> str:
        return "new" if self.is_new[row] else "gone" if self.is_gone[row] else "both"

    def function(self, row: int) -> str:
        return self.study.functions.labels[int(self.rows.function[row])].name

    def path(self, row: int) -> list[str]:
        """The outermost first."""
        return [self.study.functions.labels[function].name for function in self.study.paths.functions_to(row)]

    def suspects(self, growth: float, least: float) -> Mask:
        """The rows that would be regressions, noise aside. `least` is a share of the run."""
        return self.changes.above(growth) & (self.changes.net >= least * float(self.total.before[0]))


def common_metrics(databases: Sequence[Database]) -> list[str]:
    """The default one first."""
    shared = set.intersection(*({row.name for row in database.metrics} for database in databases))
    names = [*DEFAULT_METRICS, *(row.name for row in databases[-1].metrics)]
    return [name for name in dict.fromkeys(names) if name in shared]


def on_one_metric(selections: Sequence[Selection], by: str) -> list[Selection]:
    """For when none was named. Times of different names are compared as they are, if there is nothing better."""
    shared = common_metrics([selection.database for selection in selections])
    names, units = ({getattr(one.metric, field) for one in selections} for field in ("name", "unit"))
    if by == "kernel" and KERNEL_TIME in shared:
        wanted = KERNEL_TIME
    elif len(names) == 1 or (len(units) == 1 and not set(shared) & {*names, *DEFAULT_METRICS}):
        return list(selections)
    elif shared:
        wanted = shared[0]
    else:
        raise HpcscopeError(f"{' and '.join(sorted(names))} cannot be compared; measure both runs with the same events")
    return [one if one.metric.name == wanted else one.with_metric(wanted) for one in selections]


def compare(study: Study, selections: Sequence[Selection], by: str, drift: float) -> Comparison:
    """`drift` is the share by which the machine's speed may differ between runs."""
    rows, nature = study.rows(by), nature_of(selections)
    totals = np.array([[selection.total] for selection in selections])
    amounts = np.array([rows.sums(run, selection.value) for run, selection in enumerate(selections)])
    total, plain = _judge(selections, None, totals, drift), _judge(selections, rows, amounts, drift)

    change = plain.net
    net = np.clip(change + study.change_of_kin(by, selections, change), np.minimum(change, 0), np.maximum(change, 0))
    moved = np.where(np.abs(change - net) > ROUNDING * np.abs(change), change - net, 0)
    # Judged as if the side that lacks the moved cost had it too.
    lacking = np.repeat([np.maximum(moved, 0), np.maximum(-moved, 0)], len(selections) // 2, axis=0)
    changes = _judge(selections, rows, amounts + lacking, drift) if moved.any() else plain
    if nature == Nature.SAMPLED and len(selections) == 2:
        _confirm_by_total(changes, total, drift * drifts(selections[-1].metric), max(map(period_of, selections)))
    only_moved = (changes.verdict != Verdict.CHANGED) & (np.abs(moved) > np.abs(net))
    changes.verdict[only_moved] = np.minimum(plain.verdict, Verdict.MOVED)[only_moved]
    changes = changes._replace(before=plain.before, after=plain.after)

    order = np.lexsort((-plain.after, -change, -np.abs(change)))
    seen_before, seen_after = rows.presence()
    order = order[np.abs(amounts).sum(axis=0)[order] > 0]
    return Comparison(study, selections, by, drift, nature, rows, changes, total, order, ~seen_before, ~seen_after)


def _judge(selections: Sequence[Selection], rows: Rows | None, amounts: Amounts, drift: float) -> Changes:
    before, after = (side.mean(axis=0) for side in np.split(amounts, 2))
    found = margins(selections, rows, amounts, drift)
    size = np.abs(after - before)
    verdict = np.select(
        [size <= ROUNDING * np.abs(before), size <= found.chance, size <= found.both],
        [Verdict.SAME, Verdict.NOISE, Verdict.DRIFT],
        Verdict.CHANGED,
    )
    return Changes(before, after, after - before, found.both, verdict)


def _confirm_by_total(changes: Changes, total: Changes, drift: float, period: float) -> None:
    """Sampling shifts cost between rows, but adds none. So a change is real if the total shows it, and no other."""
    is_open = changes.verdict != Verdict.CHANGED
    unexplained = float(total.net[0] - changes.net[~is_open].sum())
    base = float(total.before[0] - changes.before[~is_open].sum())
    change = changes.net * np.sign(unexplained) * is_open
    if not change.any() or abs(unexplained) <= max(COMMON_PART_OF_DRIFT * drift * total.before[0], 2 * period):
        return
    row = int(change.argmax())
    own, before = change[row], changes.before[row]
    # Drift would have moved the rest too.
    pace_of_rest = (abs(unexplained) - own) / (base - before) if base > before else 0
    margin = np.hypot((max(pace_of_rest, 0) + drift) * before, 3 * period)
    if own > margin and abs(unexplained) / 2 <= own <= 3 * abs(unexplained):
        changes.verdict[row], changes.margin[row] = Verdict.CHANGED, margin
