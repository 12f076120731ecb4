"""The shim charges a wait when it ends. This adds the ones that were in progress when a process was last seen."""

from typing import Any

import numpy as np

from hpcscope.runtime.linking import LARGEST_TOTAL, MISSING, Profile
from hpcscope.runtime.model import OFF_CPU, REALTIME, REALTIME_OFF_CPU, Label, Values

QUIET_PERIODS = 3
SHORTEST_QUIET_NS = 30_000_000


def _measured_clock(header: dict[str, Any], monotonic: int) -> int:
    """As measured_ns in shim/core/pause.c."""
    value, is_paused = divmod(header["pause_state"], 2)
    in_window = max(min(monotonic, header["window_end_ns"]) - header["window_start_ns"], 0)
    return int(value if is_paused else max(in_window - value, 0))


def with_waits_in_progress(
    profile: Profile, threads: dict[int, dict[str, Any]], header: dict[str, Any], end_monotonic: int
) -> Values:
    """`threads` has the records of the threads that had not ended, by index."""
    metrics = [row for row, metric in enumerate(profile.metrics) if metric.name in (REALTIME, REALTIME_OFF_CPU)]
    calls = profile.context_index.rows(np.array([record["call_context"] for record in threads.values()]))
    is_off_cpu = np.array([origin == Label(OFF_CPU) for origin in profile.origins], bool)[profile.contexts.origin]
    off_cpu = int(is_off_cpu.argmax()) if is_off_cpu.any() else MISSING
    now = _measured_clock(header, end_monotonic)

    rows = []
    for (index, record), call in zip(threads.items(), calls.tolist(), strict=True):
        # Outside a call, only a silence that is too long for a running thread shows that it waits.
        quiet_ns = max(SHORTEST_QUIET_NS, QUIET_PERIODS * record["period_us"] * 1000)
        context, least_ns = (off_cpu, quiet_ns) if call == MISSING else (call, 0)
        if context != MISSING and least_ns < (wait_ns := now - record["call_charged_ns"]) <= LARGEST_TOTAL:
            rows += [(index, context, metric, wait_ns, 0) for metric in metrics]
    added = np.array(rows, np.int64).reshape(-1, len(Values._fields)).T
    return Values(*(np.append(old, new.astype(old.dtype)) for old, new in zip(profile.values, added, strict=True)))
