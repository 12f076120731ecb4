"""The first stage of a build: merges the processes' trees of addresses, and parks their values and traces."""

import re
import tempfile
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.activity import Activity, park_activity
from hpcscope.analysis.database.launches import in_launch, number_launches
from hpcscope.analysis.database.schema import DAMAGE, MetricRow, ProcessRow, WarningRow
from hpcscope.analysis.database.spool import Spool, Ticket
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, group_rows, merge_paths
from hpcscope.runtime.model import Label, Module, Process, Thread, Unreadable

Key = TypeVar("Key", bound=Hashable)

# A merge costs as much as the batch and the tree so far, so a batch is also at least as large as that tree.
BATCH_CONTEXTS = 250_000


class Numbering(dict[Key, int], Generic[Key]):
    """Gives each key the next number when it is first looked up."""

    def __missing__(self, key: Key) -> int:
        self[key] = len(self)
        return self[key]

    def of(self, keys: Iterable[Key]) -> Ids:
        return np.array([self[key] for key in keys], np.int64)


class AddressTree(NamedTuple):
    parent: Ids
    origin: Ids  # an index into `Merged.origins`
    address: NDArray[np.uint64]
    seen: Mask  # whether a value, a trace record or a thread refers to it


class ParkedProcess(NamedTuple):
    row: ProcessRow
    threads: list[Thread]
    metrics: tuple[MetricRow, ...]
    values: Ticket  # thread, context, an index into `metrics`, total, samples
    trace: list[tuple[int, Ticket]]  # a thread with a piece of its trace: time, context
    activity: Activity | None


class Share(NamedTuple):
    """Some processes, merged."""

    tree: AddressTree
    origins: list[Module | Label]
    processes: list[tuple[ParkedProcess, Ticket]]  # each with the node of the tree for each of its contexts
    warnings: list[WarningRow]
    unreadable: int
    was_paused: bool


class Merged(NamedTuple):
    tree: AddressTree
    origins: list[Module | Label]
    metrics: list[MetricRow]
    processes: list[tuple[ParkedProcess, Ticket, Ticket]]  # each with its share's nodes, and the tree's for those
    warnings: list[WarningRow]
    unreadable: int
    was_paused: bool


def merge_share(processes: Iterable[Process | Unreadable], folder: Path) -> Share:
    parked, warnings = [], []
    unreadable = 0
    was_paused = False
    metric_lists: dict[tuple[MetricRow, ...], tuple[MetricRow, ...]] = {}
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        spool = Spool(file)
        merger = _Merger(spool)
        for process in processes:
            if isinstance(process, Unreadable):
                unreadable += 1
                warnings.append(WarningRow(f"{DAMAGE}: unreadable", process.warning))
                continue
            warnings += [WarningRow(_topic(warning, process), warning) for warning in process.warnings]
            was_paused |= process.was_paused
            one, seen = _park(process, spool)
            parked.append(one._replace(metrics=metric_lists.setdefault(one.metrics, one.metrics)))
            merger.add(AddressTree(*process.contexts, seen), process.origins)
        merger.merge_batch()
    processes_with_nodes = list(zip(parked, merger.nodes, strict=True))
    return Share(merger.tree, list(merger.origins), processes_with_nodes, warnings, unreadable, was_paused)


def join_shares(shares: Iterable[Share], folder: Path) -> Merged:
    """All is numbered by first appearance, so the result does not depend on how the processes were shared out."""
    rests: list[Share] = []
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        spool = Spool(file)
        merger = _Merger(spool)
        for share in shares:
            (merger.add if rests else merger.start_from)(share.tree, share.origins)
            rests.append(share._replace(tree=_NO_TREE, origins=[]))
        merger.merge_batch()
        processes = [(*one, nodes) for share, nodes in zip(rests, merger.nodes, strict=True) for one in share.processes]
        _separate_launches(processes, spool)
    metrics: dict[str, MetricRow] = {}
    for metric_list in dict.fromkeys(process.metrics for process, _, _ in processes):
        metrics |= {metric.name: metric for metric in metric_list if metric.name not in metrics}
    return Merged(
        merger.tree,
        list(merger.origins),
        list(metrics.values()),
        processes,
        [warning for share in rests for warning in share.warnings],
        sum(share.unreadable for share in rests),
        any(share.was_paused for share in rests),
    )


def _separate_launches(processes: list[tuple[ParkedProcess, Ticket, Ticket]], spool: Spool) -> None:
    traced = {
        index: one.activity
        for index, (one, _, _) in enumerate(processes)
        if one.activity and one.activity.communicators
    }
    launches = number_launches([processes[index][0].row for index in traced])
    for (index, activity), launch in zip(traced.items(), launches, strict=True):
        process, nodes, share_nodes = processes[index]
        processes[index] = process._replace(activity=in_launch(activity, launch, spool)), nodes, share_nodes


def _process_row(process: Process) -> ProcessRow:
    busy_threads, busiest_thread_ns = process.busy_threads()
    return ProcessRow(
        node=process.host,
        rank=process.rank,
        pid=process.pid,
        parent_pid=process.parent_pid,
        commands=process.commands,
        start_ns=process.start_ns,
        end_ns=process.end_ns,
        ending=process.ending.value,
        exit_status=process.exit_status,
        job_size=process.job_size,
        cpus=f"{process.cpus:x}" if process.cpus else None,
        busy_threads=busy_threads,
        busiest_thread_ns=busiest_thread_ns,
    )


def _topic(warning: str, process: Process) -> str:
    """A warning without what differs from process to process: its file, its numbers and its program."""
    return re.sub(r"\d+|\(.*?\)", "", warning.replace(str(process.path), f"{DAMAGE}:"))


def _park(process: Process, spool: Spool) -> tuple[ParkedProcess, Mask]:
    """Also says which contexts a value, a trace record or a thread refers to."""
    seen = np.zeros(len(process.contexts.parent), bool)
    places = [context for thread in process.threads for context in (thread.last_context, thread.call_context)]
    seen[[context for context in places if context is not None]] = True

    metrics = tuple(MetricRow(one.name, one.unit, one.description, one.sampled) for one in process.metrics)
    measured = (process.values.total != 0) | (process.values.samples != 0)
    thread, context, metric, total, samples = (column[measured] for column in process.values)
    seen[context] = True
    values = spool.put(thread, context.astype(np.int32), metric.astype(np.int32), total, samples)

    trace = []
    for piece in process.trace():
        seen[piece.context] = True
        trace.append((piece.thread, spool.put(piece.time_ns, piece.context.astype(np.int32))))
    activity = park_activity(process, seen, spool)
    return ParkedProcess(_process_row(process), process.threads, metrics, values, trace, activity), seen


_NO_TREE = AddressTree._make(np.empty(0, kind) for kind in (np.int64, np.int64, np.uint64, np.bool_))


class _Merger:
    def __init__(self, spool: Spool) -> None:
        self.tree = _NO_TREE
        self.origins = Numbering[Module | Label]()
        self.nodes: list[Ticket] = []  # for each tree that was added and merged, where its rows went
        self._spool = spool
        self._batch: list[AddressTree] = []
        self._batch_contexts = 0

    def start_from(self, tree: AddressTree, origins: list[Module | Label]) -> None:
        """In place of the first `add`, for the tree of another merger, which a merge would leave as it is."""
        self.tree = tree._replace(origin=self.origins.of(origins)[tree.origin])
        self.nodes.append(self._spool.put(np.arange(len(tree.parent), dtype=np.int32)))

    def add(self, tree: AddressTree, origins: list[Module | Label]) -> None:
        # Rows are counted from the start of the tree so far, which the batch is appended to.
        first_row = len(self.tree.parent) + self._batch_contexts
        parent = np.where(tree.parent == NONE, NONE, tree.parent + first_row)
        self._batch.append(AddressTree(parent, self.origins.of(origins)[tree.origin], tree.address.copy(), tree.seen))
        self._batch_contexts += len(parent)
        if self._batch_contexts >= max(BATCH_CONTEXTS, len(self.tree.parent)):
            self.merge_batch()

    def merge_batch(self) -> None:
        if not self._batch:
            return
        trees = [self.tree, *self._batch]
        forest = AddressTree._make(np.concatenate(column) for column in zip(*trees, strict=True))
        node, first = merge_paths(forest.parent, group_rows(forest.origin, forest.address).of_row)
        seen = np.zeros(len(first), bool)
        seen[node[forest.seen]] = True
        self.tree = AddressTree(follow(node, forest.parent[first]), forest.origin[first], forest.address[first], seen)

        nodes_by_tree = np.split(node.astype(np.int32), np.cumsum([len(tree.parent) for tree in trees[:-1]], dtype=int))
        self.nodes += map(self._spool.put, nodes_by_tree[1:])
        self._batch = []
        self._batch_contexts = 0
