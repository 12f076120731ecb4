"""Links one process's GPU trace: each operation to its launch and its stream, and each wait to what it awaited."""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.schema import Calls, Dependencies, DependencyKind, Operations
from hpcscope.analysis.database.trees import NONE, Ids, follow, group_rows, latest, starting_at
from hpcscope.runtime.gpu import model
from hpcscope.runtime.gpu.model import GpuTrace, Link
from hpcscope.runtime.traces import take

WITH_STREAM = (Link.AWAIT_STREAM, Link.POLL_STREAM, Link.MARK, Link.STREAM_WAIT, Link.SUBMIT)
KINDS = {
    Link.AWAIT_DEVICE: DependencyKind.HOST_WAITS,
    Link.AWAIT_STREAM: DependencyKind.HOST_WAITS,
    Link.AWAIT_EVENT: DependencyKind.HOST_WAITS,
    Link.AWAIT_OWN: DependencyKind.HOST_WAITS,
    Link.POLL_STREAM: DependencyKind.HOST_POLLS,
    Link.POLL_EVENT: DependencyKind.HOST_POLLS,
    Link.STREAM_WAIT: DependencyKind.STREAM_WAITS,
}


class Timeline(NamedTuple):
    """As the database has them, but with the process's own threads, contexts, devices and rows."""

    stream_device: Ids
    stream_handle: Ids
    operations: Operations
    dependencies: Dependencies


def link_trace(trace: GpuTrace, calls: Calls, parent_context: Ids) -> Timeline:
    link_call = starting_at(calls.profile, calls.time_ns, trace.links.thread, trace.links.call_start_ns)
    # A call that has not returned has no record yet.
    links, link_call = take(trace.links, link_call != NONE), link_call[link_call != NONE]

    stream_device, stream_handle, stream, link_stream = _number_streams(trace.operations, links)
    order = np.lexsort((trace.operations.start_ns, stream))
    stored, stream = take(trace.operations, order), stream[order]
    launch_ns = stored.start_ns - stored.latency_ns
    call = starting_at(calls.context, calls.time_ns, parent_context[stored.context], launch_ns)
    operations = Operations(
        stored.thread, stream, stored.start_ns, stored.duration_ns, stored.context, stored.kind, stored.bytes, call
    )

    awaited = _awaited(links, link_call, link_stream, operations, launch_ns, stored.device)
    rows = np.flatnonzero(np.isin(links.kind, list(KINDS)))
    rows = rows[np.argsort(link_call[rows], kind="stable")]
    kind = np.array([KINDS.get(link, NONE) for link in Link])[links.kind[rows]]
    waiter = np.where(kind == DependencyKind.STREAM_WAITS, link_stream[rows], NONE)
    dependencies = Dependencies(links.thread[rows], link_call[rows], kind, waiter, awaited[rows])
    return Timeline(stream_device, stream_handle, operations, dependencies)


def _number_streams(operations: model.Operations, links: model.Links) -> tuple[Ids, Ids, Ids, Ids]:
    """Each stream's device and handle, by device and first use; and the stream of each operation and link."""
    named = np.isin(links.kind, WITH_STREAM) & (links.device != NONE)
    device, handle = (
        np.append(operations.device, links.device[named]),
        np.append(operations.stream, links.stream[named]),
    )
    group, first = group_rows(device, handle)
    first_use = np.full(len(first), np.iinfo(np.int64).max)
    np.minimum.at(first_use, group, np.append(operations.start_ns - operations.latency_ns, links.call_start_ns[named]))
    order = np.lexsort((first_use, device[first]))
    stream = np.argsort(order)[group]
    link_stream = np.full(len(named), NONE)
    link_stream[named] = stream[len(operations.device) :]
    return device[first[order]], handle[first[order]], stream[: len(operations.device)], link_stream


def _last_to_end(group: Ids, launch_ns: Ids, end_ns: Ids, wanted_group: Ids, wanted_ns: Ids) -> Ids:
    """For each wanted one, the row that ends last among those of its group that were launched by its time."""
    if not len(wanted_group):
        return wanted_group
    order = np.lexsort((launch_ns, group))
    by_end = np.argsort(end_ns[order], kind="stable")
    # Shifting each group to a range of its own lets one running maximum serve them all.
    shift = group[order] * len(order)
    best = order[by_end[np.maximum.accumulate(np.argsort(by_end) + shift) - shift]]
    found = follow(best, latest(group[order], launch_ns[order], wanted_group, wanted_ns))
    return np.where(wanted_group == NONE, NONE, found)


def _awaited(links: model.Links, call: Ids, stream: Ids, operations: Operations, launch_ns: Ids, device: Ids) -> Ids:
    """For each link, the operation whose end completes what it names."""
    end_ns = operations.time_ns + operations.duration_ns
    awaited = np.full(len(links.kind), NONE)
    time_ns = links.call_start_ns

    rows = np.isin(links.kind, (Link.AWAIT_OWN, Link.MARK_OWN, Link.SUBMIT))
    awaited[rows] = _last_to_end(operations.call, launch_ns, end_ns, call[rows], time_ns[rows])
    rows = links.kind == Link.AWAIT_DEVICE
    awaited[rows] = _last_to_end(device, launch_ns, end_ns, links.device[rows], time_ns[rows])

    # A graph's nodes may run on other streams, but its last one also belongs to the stream that it was launched into.
    graphs = np.flatnonzero((links.kind == Link.SUBMIT) & (awaited != NONE))
    members = np.append(np.arange(len(end_ns)), awaited[graphs])
    rows = np.isin(links.kind, (Link.AWAIT_STREAM, Link.POLL_STREAM, Link.MARK))
    streams = np.append(operations.stream, stream[graphs])
    found = _last_to_end(streams, launch_ns[members], end_ns[members], stream[rows], time_ns[rows])
    awaited[rows] = follow(members, found)

    # A handle may be used again, even by the call that waits for its earlier meaning.
    marks = np.isin(links.kind, (Link.MARK, Link.MARK_OWN))
    rows = np.isin(links.kind, (Link.AWAIT_EVENT, Link.POLL_EVENT, Link.STREAM_WAIT))
    mark = latest(links.event[marks], time_ns[marks], links.event[rows], time_ns[rows] - 1)
    awaited[rows] = follow(awaited[marks], mark)
    return awaited
