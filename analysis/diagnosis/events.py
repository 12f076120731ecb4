"""What pyrun was asked to measure, as far as that bears on reading the results."""

from hpcscope.runtime.events import CLOCKS, SWITCHES
from hpcscope.runtime.measurement import Manifest
from hpcscope.runtime.model import REALTIME


def clock_period_ns(run: Manifest) -> int:
    """The time between samples that was asked for, or 0 if it is unknown. The clocks share their samples."""
    return 1000 * min((int(event["period"]) for event in run.events if event["name"] in CLOCKS), default=0)


def wraps_calls(run: Manifest) -> bool:
    """Those of libc that may block. MPI and GPU calls are wrapped whenever they are measured."""
    return any(event["name"] in (REALTIME, *SWITCHES) for event in run.events)


def describe_part(run: Manifest) -> str:
    limits = [f"after {run.delay:g} s"] if run.delay else []
    if run.duration is not None:
        limits.append(f"for {run.duration:g} s")
    if run.start_paused:
        limits.append("when the program asked")
    return f"only part of the run was measured: {', '.join(limits)}"
