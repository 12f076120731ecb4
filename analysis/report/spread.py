"""Spells how a cost varies across ranks."""

from collections.abc import Sequence
from typing import Any

from hpcscope.analysis.database.schema import NANOSECONDS, MetricRow
from hpcscope.analysis.database.spread import Spread
from hpcscope.analysis.report.grid import Column
from hpcscope.analysis.report.units import exported, terse

TITLES = ("Mean", "Min", "Max", "Imb.", "Outlier")
_WIDTHS = (5, 5, 5, 5, len(TITLES[-1]))


def keys(cost: str) -> list[str]:
    return [f"{cost}_{field}" for field in Spread._fields]


def exported_spread(spread: Spread, metric: MetricRow) -> list[Any]:
    return [*(exported(amount, metric) for amount in spread[:3]), *spread[3:]]


def _imbalance(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 9.995 else 1 if ratio < 99.95 else 0}f}x"


def _outlier(spread: Spread) -> str | None:
    return None if spread.outlier is None else f"{spread.outlier} {'hi' if spread.outlier_is_high else 'lo'}"


def aligned(texts: Sequence[str]) -> str:
    return " ".join(text.rjust(width) for text, width in zip(texts, _WIDTHS, strict=True))


def spell_spread(spread: Spread | None, unit: str) -> list[str]:
    """One text for each of TITLES."""
    if spread is None or spread.imbalance is None:
        return [""] * len(TITLES)
    return [*(terse(amount, unit) for amount in spread[:3]), _imbalance(spread.imbalance), _outlier(spread) or ""]


def describe_spread(spread: Spread, unit: str) -> str:
    mean, least, most, imbalance, outlier = spell_spread(spread, unit)
    if not outlier:
        return f"{mean} on every rank"
    return f"mean {mean}, min {least}, max {most} ({imbalance}); rank {outlier}"


def time_columns(cost: str) -> list[Column]:
    """For a grid, whose rows then hold `time_cells`."""
    *times, (imbalance, ratio_title), (outlier, outlier_title) = zip(keys(cost), TITLES, strict=True)
    return [
        *(Column(key, title, lambda time: terse(time, NANOSECONDS), is_time=True) for key, title in times),
        Column(imbalance, ratio_title, _imbalance),
        Column(outlier),
        Column("", outlier_title),
    ]


def time_cells(spread: Spread) -> tuple[Any, ...]:
    return *spread, _outlier(spread)
