"""The first stage of a build: merges the processes' trees of addresses, and parks their values and traces."""

import re
from collections.abc import Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.gpu.tables import ParkedGpuWork, park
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
    values: Ticket  # thread, context, metric, total, samples
    trace: list[tuple[int, Ticket]]  # a thread with a piece of its trace: time, context
    gpu: ParkedGpuWork | None


class Merged(NamedTuple):
    tree: AddressTree
    origins: list[Module | Label]
    metrics: list[MetricRow]
    processes: list[tuple[ParkedProcess, Ticket]]  # each with the node of the merged tree for each of its contexts
    warnings: list[WarningRow]
    unreadable: int
    was_paused: bool


def merge_processes(processes: Iterable[Process | Unreadable], spool: Spool) -> Merged:
    merger = _Merger(spool)
    unreadable = 0
    was_paused = False
    for process in processes:
        if isinstance(process, Unreadable):
            unreadable += 1
            merger.warnings.append(WarningRow(f"{DAMAGE}: unreadable", process.warning))
        else:
            merger.add(process)
            was_paused |= process.was_paused
    merger.merge_batch()
    metrics = list(merger.metrics.values())
    return Merged(merger.tree, list(merger.origins), metrics, merger.parked, merger.warnings, unreadable, was_paused)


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


class _Merger:
    def __init__(self, spool: Spool) -> None:
        self.tree = AddressTree._make(np.empty(0, kind) for kind in (np.int64, np.int64, np.uint64, np.bool_))
        self.origins = Numbering[Module | Label]()
        self.metrics: dict[str, MetricRow] = {}
        self.parked: list[tuple[ParkedProcess, Ticket]] = []
        self.warnings: list[WarningRow] = []
        self._metric_ids = Numbering[str]()
        self._spool = spool
        self._batch: list[tuple[ParkedProcess, AddressTree]] = []
        self._batch_contexts = 0

    def add(self, process: Process) -> None:
        self.warnings += [WarningRow(_topic(warning, process), warning) for warning in process.warnings]
        contexts = process.contexts
        seen = np.zeros(len(contexts.parent), bool)
        places = [context for thread in process.threads for context in (thread.last_context, thread.call_context)]
        seen[[context for context in places if context is not None]] = True
        values = self._park_values(process, seen)
        trace = self._park_trace(process, seen)
        gpu = park(process.gpu, contexts.parent, self._spool) if process.gpu else None

        # Rows are counted from the start of the tree so far, which the batch is appended to.
        first_row = len(self.tree.parent) + self._batch_contexts
        parent = np.where(contexts.parent == NONE, NONE, contexts.parent + first_row)
        tree = AddressTree(parent, self.origins.of(process.origins)[contexts.origin], contexts.address.copy(), seen)
        self._batch.append((ParkedProcess(_process_row(process), process.threads, values, trace, gpu), tree))
        self._batch_contexts += len(parent)
        if self._batch_contexts >= max(BATCH_CONTEXTS, len(self.tree.parent)):
            self.merge_batch()

    def merge_batch(self) -> None:
        trees = [self.tree, *(tree for _, tree in self._batch)]
        forest = AddressTree._make(np.concatenate(column) for column in zip(*trees, strict=True))
        node, first = merge_paths(forest.parent, group_rows(forest.origin, forest.address).of_row)
        seen = np.zeros(len(first), bool)
        seen[node[forest.seen]] = True
        self.tree = AddressTree(follow(node, forest.parent[first]), forest.origin[first], forest.address[first], seen)

        nodes_by_tree = np.split(node.astype(np.int32), np.cumsum([len(tree.parent) for tree in trees[:-1]], dtype=int))
        for (process, _), nodes in zip(self._batch, nodes_by_tree[1:], strict=True):
            self.parked.append((process, self._spool.put(nodes)))
        self._batch = []
        self._batch_contexts = 0

    def _park_values(self, process: Process, seen: Mask) -> Ticket:
        for metric in process.metrics:
            self.metrics.setdefault(
                metric.name, MetricRow(metric.name, metric.unit, metric.description, metric.sampled)
            )
        metric_ids = self._metric_ids.of(metric.name for metric in process.metrics)
        measured = (process.values.total != 0) | (process.values.samples != 0)
        thread, context, metric_index, total, samples = (column[measured] for column in process.values)
        seen[context] = True
        return self._spool.put(
            thread, context.astype(np.int32), metric_ids[metric_index].astype(np.int32), total, samples
        )

    def _park_trace(self, process: Process, seen: Mask) -> list[tuple[int, Ticket]]:
        pieces = []
        for piece in process.trace():
            seen[piece.context] = True
            pieces.append((piece.thread, self._spool.put(piece.time_ns, piece.context.astype(np.int32))))
        return pieces
