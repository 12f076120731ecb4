"""What pyrun was asked to measure, as far as that bears on reading the results."""

from hpcscope.analysis.database.selection import CLOCKS
from hpcscope.runtime.measurement import Manifest
from hpcscope.runtime.model import REALTIME

_WRAPPING_EVENTS = (REALTIME, "context-switches")


def period_ns(run: Manifest, metric_name: str) -> int | None:
    """The time between samples that was asked for, if the metric is a clock."""
    periods = (event["period"] for event in run.events if event["name"] == metric_name and event["period"] > 0)
    return next((1000 * period for period in periods), None) if metric_name in CLOCKS else None


def shortest_period_ns(run: Manifest) -> int:
    return min(filter(None, (period_ns(run, clock) for clock in CLOCKS)), default=0)


def wraps_calls(run: Manifest) -> bool:
    return any(event["name"] in _WRAPPING_EVENTS for event in run.events)


def measures_part(run: Manifest) -> bool:
    return bool(run.delay or run.duration is not None or run.start_paused)


def describe_part(run: Manifest) -> str:
    limits = [f"after {run.delay:g} s"] if run.delay else []
    if run.duration is not None:
        limits.append(f"for {run.duration:g} s")
    if run.start_paused:
        limits.append("when the program asked")
    return f"only part of the run was measured: {', '.join(limits)}"
