"""Ties one process's GPU work to the calls that launched it and that waited for it."""

import enum
import re
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, group_rows, latest
from hpcscope.analysis.formats.otf2.definitions import Definitions
from hpcscope.analysis.formats.otf2.operations import Streams, Work, call_sites
from hpcscope.analysis.formats.otf2.protocol import Record
from hpcscope.analysis.formats.otf2.visits import ApiCalls, Visits, ordinals
from hpcscope.runtime.gpu.model import Kind, Link, Links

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
DIRECTIONS = {
    r"Hto[DA]|EnqueueWrite": Kind.COPY_H2D,
    r"[DA]toH|EnqueueRead": Kind.COPY_D2H,
    r"[DA]to[DA]": Kind.COPY_D2D,
}
COPIERS = (Does.COPY, Does.COPY_AND_WAIT, Does.COPY_AND_MAY_WAIT)


class Facts(NamedTuple):
    """Of each call. What the trace does not tell is NONE."""

    does: Ids
    kind: Ids
    direction: Ids  # the Kind of its copy
    stream: Ids
    event: Ids
    result: Ids
    site: Ids


def rule_of_call(name: str) -> tuple[Does, Kind, int]:
    stem = re.sub(r"^(cuda|cu|hip|cl)", "", name)
    direction = next((kind for pattern, kind in DIRECTIONS.items() if re.search(pattern, stem)), NONE)
    return next((does, kind, direction) for pattern, does, kind in RULES if re.fullmatch(pattern, stem))


def call_facts(visits: Visits, calls: ApiCalls, streams: Streams, definitions: Definitions) -> Facts:
    rules = np.array([rule_of_call(region.label.name) for region in visits.regions], np.int64).reshape(-1, 3)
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
    return Facts(*rules[calls.region].T, *told[:, :-1])


def _in_order(own_keys: list[Ids], launch_keys: list[Ids]) -> tuple[Ids, Ids]:
    """Pairs operations with launches wherever there are as many of each with equal keys. Also numbers the groups."""
    group, first = group_rows(*map(np.append, own_keys, launch_keys))
    own, theirs = np.split(group, [len(own_keys[0])])
    count, launches = (np.bincount(side, minlength=len(first)) for side in (own, theirs))
    place = np.where(count[own] == launches[own], (np.cumsum(launches) - launches)[own] + ordinals(own), NONE)
    return follow(np.argsort(theirs, kind="stable"), place), group


def match_launches(calls: ApiCalls, facts: Facts, work: Work, streams: Streams) -> tuple[Ids, int]:
    """The call that launched each operation, and how many of these are guesses."""
    # These return only once all earlier work is done.
    drains = (facts.does == Does.AWAIT_DEVICE) & (len(streams.devices) == 1)
    if len(streams.handle) == 1:
        drains |= facts.does == Does.AWAIT_STREAM
        drains |= (facts.does == Does.COPY_AND_WAIT) & (facts.direction == Kind.COPY_D2H)
    launch_epoch = np.searchsorted(np.sort(calls.start_ns[drains]), calls.start_ns)
    own_epoch = np.searchsorted(np.sort(calls.end_ns[drains]), work.start_ns, "right")

    launch, guesses = np.full(len(work.kind), NONE), 0
    is_kernel = work.kind == Kind.KERNEL
    for chosen, roles in ((is_kernel, (Does.LAUNCH, Does.LAUNCH_GRAPH)), (~is_kernel, COPIERS)):
        own = np.flatnonzero(chosen)
        theirs = np.flatnonzero(np.isin(facts.does, roles) & (facts.result <= 0))
        theirs = theirs[np.argsort(calls.start_ns[theirs], kind="stable")]
        pairs = (work.stream, facts.stream), (work.site, facts.site), (work.kind, facts.direction)
        told = [(ours[own], other[theirs]) for ours, other in pairs if NONE not in np.append(ours[own], other[theirs])]
        own_keys, launch_keys = map(list, zip((np.zeros_like(own), np.zeros_like(theirs)), *told, strict=True))
        found, group = _in_order(own_keys, launch_keys)
        # Score-P loses records, and a graph has many kernels. The numbers may still agree between two drains.
        nearby, _ = _in_order([*own_keys, own_epoch[own]], [*launch_keys, launch_epoch[theirs]])
        found = np.where(found == NONE, nearby, found)
        own_group, their_group = np.split(group, [len(own)])
        last = latest(their_group, calls.start_ns[theirs], own_group, work.start_ns[own])
        launch[own] = follow(theirs, np.where(found == NONE, last, found))

        # Only a stream keeps the order of its launches.
        streams_in = np.bincount(own_group[group_rows(own_group, work.stream[own]).first_row])
        is_sure = (found != NONE) & (streams_in[own_group] == 1)
        is_sure |= np.isin(follow(facts.does, launch[own]), (NONE, Does.COPY_AND_WAIT, Does.LAUNCH_GRAPH))
        guesses += int(np.count_nonzero(~is_sure))
    return launch, guesses


def find_links(calls: ApiCalls, facts: Facts, work: Work, launch: Ids, streams: Streams) -> Links:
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

    has_work, ended_inside = np.zeros((2, len(does)), bool)
    has_work[launch[launched]] = True
    ended_inside[launch[launched]] = work.end_ns[launched] <= calls.end_ns[launch[launched]]
    add((does == Does.COPY_AND_WAIT) & has_work, Link.AWAIT_OWN)
    add((does == Does.COPY_AND_MAY_WAIT) & ended_inside, Link.AWAIT_OWN)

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
