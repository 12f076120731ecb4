"""The shim charges a wait when it ends. This adds the ones that were in progress when a process was last seen."""

from typing import Any

import numpy as np

from hpcscope.runtime.linking import LARGEST_TOTAL, MISSING, Profile
from hpcscope.runtime.model import REALTIME, REALTIME_OFF_CPU, Values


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
    contexts = profile.context_index.rows(np.array([record["call_context"] for record in threads.values()]))
    now = _measured_clock(header, end_monotonic)
    rows = [
        (index, context, metric, now - record["call_charged_ns"], 0)
        for (index, record), context in zip(threads.items(), contexts.tolist(), strict=True)
        for metric in metrics
        if context != MISSING and 0 < now - record["call_charged_ns"] <= LARGEST_TOTAL
    ]
    added = np.array(rows, np.int64).reshape(-1, len(Values._fields)).T
    return Values(*(np.append(old, new.astype(old.dtype)) for old, new in zip(profile.values, added, strict=True)))
