"""Turns one process's GPU work into operations, tallies and metrics."""

import numpy as np

from hpcscope.analysis.database.gpu.idle import IDLE
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.trees import NONE, Ids, follow, group_rows, members, sum_by
from hpcscope.analysis.formats.otf2.definitions import VENDORS, Definitions, Owner
from hpcscope.analysis.formats.otf2.launches import Does, call_facts, find_links, match_launches
from hpcscope.analysis.formats.otf2.operations import Streams, find_work
from hpcscope.analysis.formats.otf2.references import is_our_export
from hpcscope.analysis.formats.otf2.told import told_launches, told_links
from hpcscope.analysis.formats.otf2.visits import ApiCalls, Profile, Visits
from hpcscope.runtime.gpu.metrics import METRICS, tally_values
from hpcscope.runtime.gpu.model import UNKNOWN_LAUNCH, GpuTrace, GpuWork, Operations, Tallies
from hpcscope.runtime.model import OUTSIDE_REGIONS, Label

OUTSIDE = Label(OUTSIDE_REGIONS)


def _tallies(
    thread: Ids, context: Ids, kind: Ids, device: Ids, duration_ns: Ids, latency_ns: Ids, size: Ids
) -> Tallies:
    group, first = group_rows(context, device)
    shortest, longest = duration_ns[first], duration_ns[first]
    np.minimum.at(shortest, group, duration_ns)
    np.maximum.at(longest, group, duration_ns)
    total, latency, size = (
        sum_by(group, column, len(first)).clip(max=2.0**62).astype(np.int64)
        for column in (duration_ns, latency_ns, size)
    )
    calls = np.bincount(group)
    known = [
        *(column[first] for column in (thread, context, kind, device)),
        calls,
        calls,
        total,
        shortest,
        longest,
        latency,
        size,
    ]
    return Tallies._make([*known, *np.zeros((len(Tallies._fields) - len(known), len(first)), np.int64)])


def _add_idle_time(visits: Visits, profile: Profile, operations: Operations, span: tuple[int, int]) -> None:
    """A device's idle time goes to wherever the thread was that launched most of its work."""
    contexts, amounts = [], []
    for rows in members(group_rows(operations.device)):
        start_ns = operations.start_ns[rows]
        idle = Intervals.covered(start_ns, start_ns + operations.duration_ns[rows]).gaps(*span)
        thread = int(np.bincount(operations.thread[rows]).argmax())
        steps = slice(*visits.bounds[thread : thread + 2])
        context = np.append(NONE, follow(profile.of_visit, visits.current[steps]))
        contexts.append(np.where(context == NONE, profile.add_root(OUTSIDE, thread), context))
        amounts.append(np.diff(idle.length_before(np.concatenate([span[:1], visits.time_ns[steps], span[1:]]))))
    profile.add(IDLE, np.concatenate(contexts), np.concatenate(amounts), np.empty(0, np.int64))


def read_gpu(
    host: Visits,
    gpu: Visits,
    profile: Profile,
    calls: ApiCalls,
    owner: Owner,
    definitions: Definitions,
    span: tuple[int, int] | None,
) -> tuple[GpuWork | None, list[str]]:
    """Adds the metrics, and also returns warnings. `span` is the time for which the trace has all of the work."""
    paradigms = [region.paradigm for region in (*gpu.regions, *host.regions) if region.paradigm in VENDORS]
    streams = Streams(owner, VENDORS[paradigms[0]] if paradigms else "unknown")
    work = find_work(host, gpu, streams, profile, definitions)
    if not len(work.kind) and not len(calls.thread):
        return None, []
    facts = call_facts(host, calls, streams, definitions)
    if is_told := is_our_export(definitions):
        launch, guesses = told_launches(host, calls, work.launch_id, definitions), 0
    else:
        launch, guesses = match_launches(calls, facts, work, streams)

    is_lost = launch == NONE
    launch_ns = np.where(is_lost, work.start_ns, follow(calls.start_ns, launch))
    start_ns, duration_ns = np.maximum(work.start_ns, launch_ns), work.end_ns - work.start_ns
    work = work._replace(start_ns=start_ns, end_ns=start_ns + duration_ns)
    thread, above = follow(calls.thread, launch).clip(min=0), follow(calls.context, launch)
    if is_lost.any():
        above[is_lost] = profile.add_root(Label(UNKNOWN_LAUNCH), 0)
    context = profile.add_contexts(above, work.label, thread)
    device, latency_ns = streams.device[work.stream], start_ns - launch_ns
    operations = Operations(
        thread, start_ns, duration_ns, context, work.kind, latency_ns, device, streams.handle[work.stream], work.bytes
    )

    nothing = np.zeros_like(calls.thread)
    on_host = calls.thread, calls.context, facts.kind, nothing + NONE, calls.duration_ns, nothing, nothing
    on_device = thread, context, work.kind, device, duration_ns, latency_ns, work.bytes
    tallies = _tallies(*map(np.append, on_host, on_device))
    profile.add_values(METRICS, tally_values(tallies, 0))
    if span and len(start_ns):
        span = span[0], max(span[1], int(work.end_ns.max()))
        _add_idle_time(host, profile, operations, span)

    if is_told:
        links = told_links(host, calls, work.id, launch, streams, definitions)
    else:
        links = find_links(calls, facts, work, launch, streams)
    trace = GpuTrace(links, operations)
    is_unanswered = (facts.does == Does.LAUNCH) & (facts.result <= 0) & ~np.isin(np.arange(len(facts.does)), launch)
    counts = {
        "launched kernels that are not in the trace: {:,}": int(is_unanswered.sum()),
        f"had GPU operations whose launch was not seen: {{:,}}; they are under {UNKNOWN_LAUNCH}": int(is_lost.sum()),
        "had GPU operations whose launch is a guess: {:,}": guesses,
    }
    warnings = [text.format(count) for text, count in counts.items() if count]
    return GpuWork(streams.devices, tallies, lambda: trace, span if span and len(start_ns) else (0, 0)), warnings
