"""Ties one process's GPU work to the calls that launched it and that waited for it."""

import enum
import re
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.gpu.idle import IDLE
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, group_rows, latest, members, sum_by
from hpcscope.analysis.formats.otf2.definitions import VENDORS, Definitions, Owner
from hpcscope.analysis.formats.otf2.operations import Streams, Work, call_sites, find_work
from hpcscope.analysis.formats.otf2.protocol import Record
from hpcscope.analysis.formats.otf2.visits import ApiCalls, Profile, Visits
from hpcscope.runtime.gpu.metrics import METRICS, tally_values
from hpcscope.runtime.gpu.model import UNKNOWN_LAUNCH, GpuTrace, GpuWork, Kind, Link, Links, Operations, Tallies
from hpcscope.runtime.model import Label

OUTSIDE = Label("<outside regions>")
NOT_READY = 600  # CUDA's and HIP's result of a query


class Does(enum.IntEnum):
    NOTHING = 0
    LAUNCH = enum.auto()
    LAUNCH_GRAPH = enum.auto()
    COPY = enum.auto()
    COPY_AND_WAIT = enum.auto()
    COPY_AND_MAY_WAIT = enum.auto()
    MARK = enum.auto()
    STREAM_WAIT = enum.auto()
    AWAIT_DEVICE = enum.auto()
    AWAIT_STREAM = enum.auto()
    AWAIT_EVENT = enum.auto()
    POLL_STREAM = enum.auto()
    POLL_EVENT = enum.auto()


# The first that matches a name without its `cuda`, `cu`, `hip` or `cl` applies.
RULES = [
    (r"GraphLaunch", Does.LAUNCH_GRAPH, Kind.CALL),
    (r"(Ext)?(Module)?Launch(?!HostFunc).*|Enqueue(NDRangeKernel|Task)", Does.LAUNCH, Kind.CALL),
    (r"Memcpy(.*Async|.*Peer|.*ArrayToArray|[DA]to[DA])|EnqueueCopy.*", Does.COPY, Kind.CALL),
    (r"Memcpy.*", Does.COPY_AND_WAIT, Kind.CALL),
    (r"Enqueue(Read|Write).*", Does.COPY_AND_MAY_WAIT, Kind.CALL),
    (
        r"(Host)?Malloc.*|(Mem|Host|MemHost|SVM)Alloc.*|MemCreate|Array(3D)?Create|CreateBuffer",
        Does.NOTHING,
        Kind.ALLOCATE,
    ),
    (r"(Mem|Host|SVM)?Free.*|MemRelease|ArrayDestroy|ReleaseMemObject", Does.NOTHING, Kind.FREE),
    (r"EventRecord.*", Does.MARK, Kind.CALL),
    (r"StreamWaitEvent", Does.STREAM_WAIT, Kind.STREAM_WAIT),
    (r"(Device|Thread|Ctx)Synchronize", Does.AWAIT_DEVICE, Kind.SYNC_DEVICE),
    (r"StreamSynchronize|Finish", Does.AWAIT_STREAM, Kind.SYNC_STREAM),
    (r"EventSynchronize|WaitForEvents", Does.AWAIT_EVENT, Kind.SYNC_EVENT),
    (r"StreamQuery", Does.POLL_STREAM, Kind.CALL),
    (r"EventQuery", Does.POLL_EVENT, Kind.CALL),
    (r"(?s).*", Does.NOTHING, Kind.CALL),
]
COPIERS = (Does.COPY, Does.COPY_AND_WAIT, Does.COPY_AND_MAY_WAIT)


class _Facts(NamedTuple):
    """Of each call. What the trace does not tell is NONE."""

    does: Ids
    kind: Ids
    stream: Ids
    event: Ids
    result: Ids
    site: Ids


def _rule(name: str) -> tuple[Does, Kind]:
    stem = re.sub(r"^(cuda|cu|hip|cl)", "", name)
    return next((does, kind) for pattern, does, kind in RULES if re.fullmatch(pattern, stem))


def _facts(visits: Visits, calls: ApiCalls, streams: Streams, definitions: Definitions) -> _Facts:
    rules = np.array([_rule(region.label.name) for region in visits.regions], np.int64).reshape(-1, 2)
    records = visits.records(Record.Attribute)
    call, (attribute, value) = calls.at(records.position), records.fields[:, :2].T

    def having(*endings: str) -> Mask:
        return np.isin(attribute, [key for key, name in definitions.attributes.items() if name.endswith(endings)])

    # The last place takes what lies in no call.
    stream, event, result, site = told = np.full((4, len(calls.thread) + 1), NONE)
    rows = having("_STREAM_REF", "_QUEUE_REF")
    stream[call[rows]] = streams.at_locations(value[rows])
    rows = having("_EVENT_REF")
    event[call[rows]] = np.unique(value[rows], return_inverse=True)[1]
    rows = having("_API_RESULT")
    result[call[rows]] = value[rows]
    position, number = call_sites(visits, definitions)
    site[calls.at(position)] = number
    return _Facts(*rules[calls.region].T, *told[:, :-1])


def _match(calls: ApiCalls, facts: _Facts, work: Work) -> tuple[Ids, int]:
    """The call that launched each operation, and how many of these are guesses."""
    launch, guesses = np.full(len(work.kind), NONE), 0
    is_kernel = work.kind == Kind.KERNEL
    for chosen, roles in ((is_kernel, (Does.LAUNCH, Does.LAUNCH_GRAPH)), (~is_kernel, COPIERS)):
        operations = np.flatnonzero(chosen)
        launches = np.flatnonzero(np.isin(facts.does, roles) & (facts.result <= 0))
        launches = launches[np.argsort(calls.start_ns[launches], kind="stable")]
        keys = [
            np.append(ours[operations], theirs[launches])
            for ours, theirs in ((work.stream, facts.stream), (work.site, facts.site))
        ]
        known = [key for key in keys if NONE not in key]
        for rows in members(group_rows(np.zeros_like(keys[0]), *known)):
            own, candidates = (
                operations[rows[rows < len(operations)]],
                launches[rows[rows >= len(operations)] - len(operations)],
            )
            if len(own) == len(candidates) and Does.LAUNCH_GRAPH not in facts.does[candidates]:
                launch[own] = candidates
                # Only a stream keeps the order of its launches.
                is_sure = np.ptp(work.stream[own]) == 0 or (facts.does[candidates] == Does.COPY_AND_WAIT).all()
            else:
                before = np.searchsorted(calls.start_ns[candidates], work.start_ns[own], "right") - 1
                launch[own], is_sure = follow(candidates, before), False
            guesses += 0 if is_sure else int(np.count_nonzero(launch[own] != NONE))
    return launch, guesses


def _links(calls: ApiCalls, facts: _Facts, work: Work, launch: Ids, streams: Streams) -> Links:
    pieces = []

    def add(chosen: Mask | Ids, kind: Ids | int, stream: Ids | None = None, event: Ids | int = 0) -> None:
        stream = np.full(len(calls.thread), NONE) if stream is None else stream
        where = follow(streams.device, stream), follow(streams.handle, stream)
        pieces.append(
            [column[chosen] for column in np.broadcast_arrays(calls.thread, calls.start_ns, kind, *where, event)]
        )

    does = np.where((facts.result > 0) & (facts.result != NOT_READY), Does.NOTHING, facts.does)
    launched = np.flatnonzero(launch != NONE)
    launch_ns = calls.start_ns[launch[launched]]
    stream = facts.stream
    if len(streams.handle) == 1:
        stream = np.zeros_like(stream)
    has_stream, has_event = stream != NONE, facts.event != NONE

    ended_inside = np.zeros(len(does), bool)
    ended_inside[launch[launched]] = work.end_ns[launched] <= calls.end_ns[launch[launched]]
    add((does == Does.COPY_AND_WAIT) | ((does == Does.COPY_AND_MAY_WAIT) & ended_inside), Link.AWAIT_OWN)

    # A thread's device is the one that it last gave work to.
    previous = follow(launched, latest(calls.thread[launch[launched]], launch_ns, calls.thread, calls.start_ns))
    add(
        does == Does.AWAIT_DEVICE,
        Link.AWAIT_DEVICE,
        follow(work.stream, previous).clip(min=0 if len(streams.devices) else NONE),
    )

    add((does == Does.AWAIT_STREAM) & has_stream, Link.AWAIT_STREAM, stream)
    add((does == Does.MARK) & has_stream & has_event, Link.MARK, stream, facts.event)
    add((does == Does.STREAM_WAIT) & has_stream & has_event, Link.STREAM_WAIT, stream, facts.event)
    add((does == Does.AWAIT_EVENT) & has_event, Link.AWAIT_EVENT, event=facts.event)
    kind = np.where(facts.result == NOT_READY, Link.POLL_EVENT, Link.AWAIT_EVENT)
    add((does == Does.POLL_EVENT) & has_event & (facts.result != NONE), kind, event=facts.event)
    newest = follow(launched, latest(work.stream[launched], launch_ns, stream, calls.start_ns))
    is_busy = np.where(facts.result == NONE, follow(work.end_ns, newest) > calls.end_ns, facts.result == NOT_READY)
    add((does == Does.POLL_STREAM) & has_stream, np.where(is_busy, Link.POLL_STREAM, Link.AWAIT_STREAM), stream)

    # A wait that does not say for what is taken to be for the last operation that ended before it returned. An event
    # is made up for that operation's launch.
    by_end = launched[np.argsort(work.end_ns[launched], kind="stable")]
    awaited = follow(launch[by_end], np.searchsorted(work.end_ns[by_end], calls.end_ns, "right") - 1)
    is_vague = ((does == Does.AWAIT_STREAM) & ~has_stream) | ((does == Does.AWAIT_EVENT) & ~has_event)
    first_free = int(facts.event.max(initial=0)) + 2
    add(np.unique(awaited[is_vague & (awaited != NONE)]), Link.MARK_OWN, event=first_free + np.arange(len(does)))
    add(is_vague, Link.AWAIT_EVENT, event=first_free + awaited)
    return Links._make(map(np.concatenate, zip(*pieces, strict=True)))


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
    facts = _facts(host, calls, streams, definitions)
    launch, guesses = _match(calls, facts, work)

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

    trace = GpuTrace(_links(calls, facts, work, launch, streams), operations)
    counts = {
        f"had GPU operations whose launch was not seen: {{:,}}; they are under {UNKNOWN_LAUNCH}": int(is_lost.sum()),
        "had GPU operations whose launch is a guess: {:,}; add `references` to SCOREP_CUDA_ENABLE": guesses,
    }
    warnings = [text.format(count) for text, count in counts.items() if count]
    return GpuWork(streams.devices, tallies, lambda: trace, span if span and len(start_ns) else (0, 0)), warnings
