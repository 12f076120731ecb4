"""Reads the visits to named regions from a process's file. docs/regions.md explains them."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hpcscope.errors import printable
from hpcscope.runtime import records
from hpcscope.runtime.clock import Clock
from hpcscope.runtime.contents import Contents
from hpcscope.runtime.linking import DEVICE_SIDE, MISSING, Profile
from hpcscope.runtime.model import REGION, Label, Metric, Recorded, Regions, Thread, Values
from hpcscope.runtime.traces import amounts, take, unpack

REGION_TIME = "REGION:TIME"
REGION_COUNT = "REGION:COUNT"
METRICS = (
    Metric(REGION_TIME, "nanoseconds", "wall-clock time of threads, at the innermost named region", sampled=False),
    Metric(REGION_COUNT, "count", "visits to named regions", sampled=False),
)
OTHER_REGIONS = "<other regions>"
NAMES_IN_A_WARNING = 5

# shim/regions/visits.c keeps its accounts as values of these metrics.
_OPEN, _ENDED = "regions/open", "regions/ended"
_MISTAKES = {
    "regions/unopened": "ended regions that were not open",
    "regions/out of order": "ended regions while others inside them were open",
    "regions/too deep": f"had over {records.constant('MOST_OPEN_REGIONS')} regions open on a thread, and left out",
}
_ACCOUNTS = (_OPEN, _ENDED, *_MISTAKES)
_EVENT = records.struct("region_event")


def read(path: Path, contents: Contents, profile: Profile, clock: Clock, threads: list[Thread]) -> Recorded | None:
    """Takes the shim's accounts out of the profile's metrics."""
    values = profile.take_metrics(_ACCOUNTS)
    if values is None:
        return None
    is_named = np.array([isinstance(one, Label) and one.kind == REGION for one in profile.origins], bool)
    is_region = np.append(is_named[profile.contexts.origin], False)  # the last stands for MISSING
    values = take(values, is_region[values.context] & ((values.total > 0) | (values.samples > 0)))
    accounts = {name: take(values, values.metric == index) for index, name in enumerate(_ACCOUNTS)}
    unended = accounts[_OPEN]
    visits = Values.joined([accounts[_ENDED], unended])
    times = visits._replace(metric=np.zeros_like(visits.metric))
    counts = visits._replace(metric=np.ones_like(visits.metric), total=visits.samples)

    def tables() -> list[Regions]:
        return [_visits(path, contents, profile, clock, threads, is_region, unended)] if contents.region_events else []

    # A process that is killed or still running has had no chance to end its regions.
    never_ended = take(unended, np.isin(unended.thread, [thread.index for thread in threads if thread.ended]))
    mistakes = {"never ended regions": never_ended} | {text: accounts[name] for name, text in _MISTAKES.items()}
    return Recorded(METRICS, Values.joined([times, counts]), tables, losses=list(_losses(profile, mistakes)))


def _losses(profile: Profile, mistakes: dict[str, Values]) -> Iterator[str]:
    for text, values in mistakes.items():
        counts = Counter[str]()
        for origin, count in zip(profile.contexts.origin[values.context], values.samples.tolist(), strict=True):
            counts[profile.origins[origin].name] += count
        if counts := +counts:
            named = [f"'{printable(name)}' ({count:,})" for name, count in counts.most_common(NAMES_IN_A_WARNING)]
            more = len(counts) - len(named)
            yield f"{text}: {', '.join(named)}" + (f" and {more:,} more" if more else "")
    if any(origin.name == OTHER_REGIONS for origin in profile.origins):
        most = records.constant("MOST_REGION_NAMES")
        yield f"had over {most:,} names of regions, and the later ones are {OTHER_REGIONS}; leave numbers out of names"


def _visits(
    path: Path,
    contents: Contents,
    profile: Profile,
    clock: Clock,
    threads: list[Thread],
    is_region: NDArray[np.bool_],
    unended: Values,
) -> Regions:
    stored, thread = unpack(path, contents.region_events, _EVENT)
    duration, context = amounts(stored, "duration_ns"), profile.context_index.rows(stored["context"])
    events = Regions(thread, np.maximum(clock.at_each(stored["time_ns"]) - duration, clock.start), duration, context)
    events = take(events, is_region[context] & (thread != DEVICE_SIDE))

    # No two visits of a thread start at once, so a begin comes just before its end.
    events = take(events, np.lexsort((events.duration_ns, events.time_ns, events.thread)))
    is_last = (np.diff(events.thread, append=MISSING) != 0) | (np.diff(events.time_ns, append=MISSING) != 0)
    # A begin also lacks its end if the trace ran out of room.
    visits = take(events, is_last & ((events.duration_ns > 0) | np.isin(events.context, unended.context)))

    # An open one ends with its thread or at an exec. A killed thread's last sign of life may be an event.
    row = np.searchsorted([one.index for one in threads], visits.thread)
    thread_end = np.array([one.end_ns for one in threads], np.int64)
    np.maximum.at(thread_end, row, visits.time_ns + visits.duration_ns)
    execs = np.array([*sorted(clock.at(at) for at, _ in contents.programs), np.iinfo(np.int64).max])
    end = np.minimum(thread_end[row], execs[np.searchsorted(execs, visits.time_ns)])
    return visits._replace(duration_ns=np.where(visits.duration_ns > 0, visits.duration_ns, end - visits.time_ns))
