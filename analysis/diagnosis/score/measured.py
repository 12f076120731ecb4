"""The ledger of a run of pyrun: what `-t` would record."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ContextKind, ProcessRow
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, follow, group_rows, nearest, sum_by
from hpcscope.analysis.diagnosis.score.batch import Batch, Counted
from hpcscope.analysis.diagnosis.score.judging import Judge
from hpcscope.analysis.diagnosis.score.ledger import (
    GPU,
    MEMORY,
    MPI,
    OMP,
    USR,
    Entries,
    Ledger,
    Owner,
    Region,
    with_communicators,
)
from hpcscope.analysis.diagnosis.score.packing import mean
from hpcscope.analysis.diagnosis.score.sources import heap_changes, other_sources, sample_bytes
from hpcscope.analysis.diagnosis.score.wrapped import wrapped_calls
from hpcscope.runtime.gpu.model import GPU_CALL, GPU_CODE, GPU_KERNEL
from hpcscope.runtime.model import OVERHEAD
from hpcscope.runtime.mpi.model import MPI_CALL

PROCESSES_AT_ONCE = 128  # bounds the memory for a large job
HEAP = Region("<heap>", MEMORY)  # allocations have no frame of their own

_KINDS = {MPI_CALL: MPI, GPU_CALL: GPU, GPU_KERNEL: GPU, GPU_CODE: GPU}


def measured_ledger(selection: Selection) -> Ledger:
    database = selection.database
    contexts = database.contexts
    owners, owner = owners_of(selection)
    kinds = [OMP if row.name.startswith("<omp ") else _KINDS.get(row.kind, USR) for row in database.functions]
    parts = []
    for batch in batches(selection):
        counted = [*wrapped_calls(batch), *other_sources(batch)]
        for table in counted:
            for function in np.unique(contexts.function[table.context]).tolist():
                kinds[function] = table.kind if kinds[function] == USR else kinds[function]
        parts.append(Entries.summed(_entries(batch, counted, owner)))

    regions = [
        Region(row.name, kind, file_of(database, row.file)) for row, kind in zip(database.functions, kinds, strict=True)
    ]
    regions = with_communicators(regions, contexts.parent, contexts.function)
    judge = Judge(database)
    return Ledger([*regions, HEAP], owners, Entries.summed(parts), judge, filter_notes=judge.notes)


def owners_of(selection: Selection) -> tuple[list[Owner], Ids]:
    """And each profile's place among them."""
    owners = Numbering[Owner]()
    owner = np.full(len(selection.is_chosen), NONE)
    owner[selection.is_chosen] = owners.of(
        _owner(selection.database.processes[row.process]) for row in selection.profiles
    )
    return list(owners), owner


def _owner(process: ProcessRow) -> Owner:
    if process.rank is not None:
        return Owner(process.rank, f"rank {process.rank}")
    return Owner(None, f"process {process.pid} on {process.node}")


def file_of(database: Database, file: int) -> str | None:
    return None if file == NONE else database.files[file].path


def batches(selection: Selection) -> Iterator[Batch]:
    contexts = selection.database.contexts
    frame, loop = (nearest(contexts.parent, mark) for mark in (contexts.is_frame(), contexts.kind == ContextKind.LOOP))
    process = np.array([row.process for row in selection.database.profiles], np.int64)
    processes = np.unique(process[selection.is_chosen])
    for start in range(0, len(processes), PROCESSES_AT_ONCE):
        is_chosen = selection.is_chosen & np.isin(process, processes[start : start + PROCESSES_AT_ONCE])
        yield Batch(replace(selection, is_chosen=is_chosen), frame, loop)


class _Visited:
    """The frames whose visits each thread counted. As in Score-P, what lies between them belongs to the one above."""

    def __init__(self, batch: Batch, counted: Sequence[Counted]) -> None:
        self._batch = batch
        self._parent = batch.selection.database.contexts.parent
        profile = np.concatenate([table.profile for table in counted])
        frame = batch.frame[np.concatenate([table.context for table in counted])]
        self.place, first = group_rows(profile, frame)
        self.profile, self.frame = profile[first], frame[first]
        self._keys = batch.key(self.profile, self.frame)
        is_visited = np.zeros(len(self._parent), bool)
        is_visited[frame] = True
        self._nearest = nearest(self._parent, is_visited)

    def around(self, profile: Ids, context: Ids) -> Ids:
        """For each context, the place that is it or holds it; or NONE. A worker has only some of its path's frames."""
        found = np.full(len(context), NONE)
        rows, frame = np.arange(len(context)), follow(self._nearest, context)
        while len(rows := rows[frame[rows] != NONE]):
            keys = self._batch.key(profile[rows], frame[rows])
            place = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
            is_found = self._keys[place] == keys
            found[rows[is_found]] = place[is_found]
            frame[rows] = np.where(is_found, NONE, follow(self._nearest, self._parent[frame[rows]]))
        return found

    def own_times(self, counted: Sequence[Counted]) -> Amounts:
        """For each place. Each table's times leave out its own kind beneath it, but take in the other tables'."""
        batch, whole_ns = self._batch, np.zeros(len(self.frame))
        ends = np.cumsum([len(table.profile) for table in counted])
        for table, place in zip(counted, np.split(self.place, ends[:-1]), strict=True):
            keys = batch.key(table.profile, table.context)
            np.maximum.at(whole_ns, place, batch.beneath(table.profile, self.frame[place], keys, table.time_ns))
        caller = self.around(self.profile, self._parent[self.frame])
        inner_ns = sum_by(caller[caller != NONE], whole_ns[caller != NONE], len(whole_ns))
        return np.maximum(whole_ns - inner_ns, 0)


def _entries(batch: Batch, counted: Sequence[Counted], owner: Ids) -> Iterator[Entries]:
    """`owner` has a number for each profile."""
    function = batch.selection.database.contexts.function

    def entries(profile: Ids, context: Ids, is_removable: bool | Mask = False, **amounts: Amounts) -> Entries:
        columns = (amounts.get(name, np.zeros(len(profile))) for name in Entries._fields[3:])
        return Entries(function[context], owner[profile], np.zeros(len(profile), bool) | is_removable, *columns)

    for table in counted:
        time_ns = table.time_ns * table.is_on_device
        yield entries(
            table.profile, table.context, table.is_removable, visits=table.visits, time_ns=time_ns, bytes=table.bytes
        )

    heap = heap_changes(batch)
    changes = entries(heap.profile, heap.context, visits=heap.visits, bytes=heap.bytes)
    yield changes._replace(region=np.full_like(changes.region, len(batch.selection.database.functions)))

    timed = [table for table in counted if not table.is_on_device]
    visited = _Visited(batch, timed)
    is_removable = np.concatenate([np.full(len(table.profile), table.is_removable) for table in timed])
    is_removable = sum_by(visited.place, is_removable, len(visited.frame)) > 0
    yield entries(visited.profile, visited.frame, is_removable, time_ns=visited.own_times(timed))

    values, size = sample_bytes(batch)
    # Samples in the hooks go with the visits, so a filter takes them away.
    in_hooks = np.array([row.name == OVERHEAD for row in batch.selection.database.functions], bool)[
        function[values.context]
    ]
    hook_bytes = batch.by_profile(values.profile, size * in_hooks)
    for table in (table for table in counted if table.is_removable):
        share = mean(table.visits, batch.by_profile(table.profile, table.visits)[table.profile])
        yield entries(table.profile, table.context, True, bytes=share * hook_bytes[table.profile])

    frame = follow(visited.frame, visited.around(values.profile, values.context))
    time_ns = values.value * ((frame == NONE) & np.isin(values.metric, batch.clock.metric[:1]))
    context, samples = np.where(frame == NONE, values.context, frame), values.samples.astype(np.float64)
    yield entries(values.profile, context, samples=samples, time_ns=time_ns, bytes=size * ~in_hooks)
