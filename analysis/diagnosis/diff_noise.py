"""How far a row's cost may differ between runs of the same program. docs/diff.md gives the reasoning."""

import enum
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.schema import NANOSECONDS, MetricRow, Trace
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import Amounts, Ids
from hpcscope.analysis.diagnosis import sampling
from hpcscope.analysis.diagnosis.diff_rows import Rows, sum_known
from hpcscope.runtime.events import CLOCKS

FALSE_ALARMS = 0.02  # the chance that noise makes any row of a comparison look changed
# Drift that slows all code alike is this part of what single functions suffer.
COMMON_PART_OF_DRIFT = 0.25
MOST_TRACE_RECORDS = 20_000_000

# In squared periods. Gaps between samples are uniform from half a period to one and a half.
_VARIANCE_OF_SAMPLE = 13 / 12
_VARIANCE_OF_SHARP_EDGE = 0.15
_SHARP = 3  # samples on each side of an edge
_NORMAL = 1000  # degrees of freedom

_WAITS = re.compile(r"(MPI:TIME|GSYNC|GIDLE|OMP:IDLE)$")
_COUNTS_WORK = re.compile(r"instructions|_INS$|_OPS$|^branches$", re.IGNORECASE)
_FOLLOWS_SPEED = re.compile(r"^MPI:(COUNT|POLLS)$|^PAPI_|cycles", re.IGNORECASE)


class Nature(enum.StrEnum):
    SAMPLED = "sampled"
    TIMED = "timed"
    EXACT = "exact"


def drifts(metric: MetricRow) -> bool:
    """Whether it depends on the machine's speed."""
    if _COUNTS_WORK.search(metric.name):
        return False
    return metric.unit == NANOSECONDS or metric.sampled or bool(_FOLLOWS_SPEED.search(metric.name))


def period_of(selection: Selection) -> float:
    """What a sample stands for, or 0 without samples."""
    drawn = sampling.assess(selection)
    return drawn.covered / drawn.samples if drawn.samples else 0.0


def nature_of(selections: Sequence[Selection]) -> Nature:
    if any(map(period_of, selections)):
        return Nature.SAMPLED
    return Nature.TIMED if drifts(selections[-1].metric) else Nature.EXACT


class Margins(NamedTuple):
    chance: Amounts  # of sampling; with repeats, of all that differs between them
    drift: Amounts

    @property
    def both(self) -> Amounts:
        return np.hypot(self.chance, self.drift)


def margins(selections: Sequence[Selection], rows: Rows | None, amounts: Amounts, drift: float) -> Margins:
    """`amounts` has a line for each run. Without `rows`, it has the totals, which sampling does not blur."""
    before, after = np.split(amounts, 2)
    repeats, period = len(before), max(map(period_of, selections))
    # Costly rows get more of the risk, so that thousands of small ones do not blind the test.
    size = np.abs(amounts).sum(axis=0)
    risk = FALSE_ALARMS * size / (size.sum() or 1)
    drift *= drifts(selections[-1].metric)
    if repeats > 1:
        spread = np.sqrt((before.var(axis=0, ddof=1) + after.var(axis=0, ddof=1)) / repeats)
        chance = _quantile(risk, 2 * repeats - 2) * spread + period
        return Margins(chance, COMMON_PART_OF_DRIFT * drift * before.mean(axis=0))

    chance = np.full(len(size), period)
    if rows and period:
        chance = np.maximum(chance, _quantile(risk, _NORMAL) * np.sqrt(_sampling_variance(selections, rows)))
    # A wait is the difference between two others' times, so it drifts by a share of those.
    lifetimes = float(sum(row.end_ns - row.start_ns for row in selections[0].processes))
    awaited = COMMON_PART_OF_DRIFT * lifetimes * _waiting_share(selections, rows)
    return Margins(chance, drift * np.hypot(before[0], awaited))


def _waiting_share(selections: Sequence[Selection], rows: Rows | None) -> Amounts | float:
    if rows is None or not selections[-1].shows_off_cpu:
        return float(_WAITS.match(selections[-1].metric.name) is not None)
    waiting = np.sum([rows.sums(run, one.off_cpu) for run, one in enumerate(selections)], axis=0)
    whole = np.sum([rows.sums(run, one.value) for run, one in enumerate(selections)], axis=0)
    return np.asarray(waiting / np.maximum(whole, 1))


def _quantile(risk: Amounts, freedom: int) -> Amounts:
    """Of Student's distribution, both tails together. Over the angle whose tangent it is, its density is bounded."""
    angle = np.linspace(np.pi / 2, 0, 20_001)[1:]
    density = np.cos(angle) ** (freedom - 1)
    tails = np.cumsum(density) - density / 2
    return np.asarray(np.sqrt(freedom) * np.tan(np.interp(risk, tails / tails[-1], angle)))


def _sampling_variance(selections: Sequence[Selection], rows: Rows) -> Amounts:
    """Of the difference between two runs, if the row's cost were the same in both."""
    periods = [period_of(selection) for selection in selections]
    drawn = [rows.sums(run, one.value - one.off_cpu) for run, one in enumerate(selections)]
    rates = [1 / period if period else 0.0 for period in periods]
    pooled = np.average(drawn, axis=0, weights=rates)
    variance = np.zeros(rows.size)
    for run, (selection, period) in enumerate(zip(selections, periods, strict=True)):
        share = drawn[run] / (selection.total or 1)
        # At worst the program changes rows faster than it is sampled, and each sample is a draw of its own.
        worst = _VARIANCE_OF_SAMPLE * period * pooled * np.clip(1 - share, 0, 1)
        edges = _edge_variance(selection, rows.of_context[run], rows.size)
        # A row with few samples shows too few edges to go by.
        is_known = drawn[run] >= 2 * _SHARP * period
        variance += worst if edges is None else np.where(is_known, np.minimum(worst, edges * period**2), worst)
    return variance


def _edge_variance(selection: Selection, row_of_context: Ids, rows: int) -> Amounts | None:
    """In squared periods. A clock's samples err only where the program enters or leaves a row, which a trace shows."""
    database = selection.database
    records = sum(profile.trace_records for profile in selection.profiles)
    if database.manifest.imported_from or selection.metric.name not in CLOCKS or not 0 < records <= MOST_TRACE_RECORDS:
        return None
    # It must hold each sample, and little else.
    if not 0.9 * records <= selection.samples.sum() <= 1.1 * records:
        return None
    variance = np.zeros(rows)
    for piece in database.pieces(Trace, np.flatnonzero(selection.is_chosen)):
        row = row_of_context[piece.context[selection.is_chosen[piece.profile]]]
        if not len(row):
            continue
        edge = np.flatnonzero(row[1:] != row[:-1])
        near = row[np.clip(edge[:, None] + np.arange(1 - _SHARP, _SHARP + 1), 0, len(row) - 1)]
        for side, is_inside in ((edge, np.arange(2 * _SHARP) < _SHARP), (edge + 1, np.arange(2 * _SHARP) >= _SHARP)):
            is_sharp = ((near == row[side, None]) == is_inside).all(axis=1)
            weight = np.where(is_sharp, _VARIANCE_OF_SHARP_EDGE, _VARIANCE_OF_SAMPLE / 2)
            variance += sum_known(row[side], weight, rows)
    return variance
