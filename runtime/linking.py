"""Turns the ids in a process's file into row numbers. What refers to something lost goes under <damaged>."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime import records
from hpcscope.runtime.contents import Contents, join_records
from hpcscope.runtime.model import DAMAGED, NO_PARENT, Contexts, Label, Metric, Module, Values

MISSING = -1
DEVICE_SIDE = records.constant("DEVICE_SIDE")

# A year of nanoseconds, or 36 petabytes, on one context of one thread. Larger totals are damage, and would overflow.
LARGEST_TOTAL = 2**55

Definition = TypeVar("Definition", bound=Hashable)


class IdIndex:
    """Finds rows by id, however large and sparse the ids are."""

    def __init__(self, ascending_ids: NDArray[np.int64], rows: NDArray[np.int64]) -> None:
        self._ids = ascending_ids
        self._rows = rows

    def rows(self, ids: NDArray[Any]) -> NDArray[np.int64]:
        if not len(self._ids):
            return np.full(len(ids), MISSING, np.int64)
        wanted = ids.astype(np.int64)
        found = np.minimum(np.searchsorted(self._ids, wanted), len(self._ids) - 1)
        return np.where(self._ids[found] == wanted, self._rows[found], MISSING)


class Definitions(Generic[Definition]):
    """The distinct modules, labels or metrics. The shim may define one several times."""

    def __init__(self, by_id: Mapping[int, Definition]) -> None:
        rows: dict[Definition, int] = {}
        ids = sorted(by_id)
        row_of_id = [rows.setdefault(by_id[number], len(rows)) for number in ids]
        self.distinct = list(rows)
        self.index = IdIndex(np.array(ids, np.int64), np.array(row_of_id, np.int64))


class Profile:
    """The contexts and values of one process."""

    def __init__(self, contents: Contents) -> None:
        origins, metrics = Definitions(contents.origins), Definitions(contents.metrics)
        self.origins: list[Module | Label] = origins.distinct
        self.metrics: list[Metric] = metrics.distinct

        stored, counts = join_records(contents.contexts, records.CONTEXT)
        first_ids = np.array([block.base for block in contents.contexts], np.int64)
        all_ids = np.repeat(first_ids - (np.cumsum(counts) - counts), counts) + np.arange(len(stored))
        ids, first_uses = np.unique(all_ids, return_index=True)
        stored = stored[first_uses]
        self.context_index = IdIndex(ids, np.arange(len(ids)))
        parent, origin = self.context_index.rows(stored["parent"]), origins.index.rows(stored["origin"])
        is_orphan = (stored["parent"] != 0) & ((parent == MISSING) | (stored["parent"] >= ids))
        parent[stored["parent"] == 0] = NO_PARENT
        self.contexts = Contexts(parent, origin, stored["address"].copy())
        writer = np.repeat(np.array([block.thread for block in contents.contexts], np.int64), counts)[first_uses]
        # The thread whose work each context is. Work on a device belongs to the thread that launched it.
        owner = np.where((writer == DEVICE_SIDE) & (parent != NO_PARENT), writer[parent], writer)
        self.owner = np.where(owner == DEVICE_SIDE, 0, owner)

        values, counts = join_records(contents.values, records.VALUE)
        thread = np.repeat(np.array([block.thread for block in contents.values], np.int64), counts)
        context, metric = self.context_index.rows(values["context"]), metrics.index.rows(values["metric"])
        thread = np.where(thread == DEVICE_SIDE, np.append(self.owner, 0)[context], thread)
        usable = (metric != MISSING) & (np.maximum(values["total"], values["count"]) <= LARGEST_TOTAL)
        self.values = Values(
            *(column[usable] for column in (thread, context, metric, values["total"], values["count"]))
        )

        lacks_contexts = (self.values.context == MISSING).any()
        has_loose_ends = is_orphan.any() or (origin == MISSING).any() or lacks_contexts
        # In a growing file, contexts that are too new for anything to refer to them may lack what they refer to.
        is_broken = lacks_contexts if contents.may_be_growing else has_loose_ends
        self.is_damaged = bool(is_broken or len(ids) < len(all_ids) or not usable.all())
        if has_loose_ends:
            self._gather_loose_ends(ids, is_orphan)

    def take_metrics(self, names: Sequence[str]) -> Values | None:
        """Removes these metrics, and gives their values, numbered by their place in `names`. None if it has none."""
        number = np.array([names.index(one.name) if one.name in names else MISSING for one in self.metrics], np.int64)
        is_kept = number == MISSING
        if is_kept.all():
            return None
        rows = is_kept[self.values.metric]
        kept, taken = (Values._make(column[which] for column in self.values) for which in (rows, ~rows))
        self.values = kept._replace(metric=(np.cumsum(is_kept) - 1)[kept.metric])
        self.metrics = [metric for metric in self.metrics if metric.name not in names]
        return taken._replace(metric=number[taken.metric])

    def _gather_loose_ends(self, ids: NDArray[np.int64], is_orphan: NDArray[np.bool_]) -> None:
        """Put a <damaged> context in row 0, which is where MISSING ends up when all rows move down by one."""
        parent, origin, address = self.contexts
        label = len(self.origins)
        self.origins.append(Label(DAMAGED))
        self.contexts = Contexts(
            np.append(NO_PARENT, np.where(is_orphan, 0, np.where(parent == NO_PARENT, NO_PARENT, parent + 1))),
            np.append(label, np.where(origin == MISSING, label, origin)),
            np.append(np.uint64(0), np.where(origin == MISSING, np.uint64(0), address)),
        )
        self.owner = np.append(0, self.owner)
        self.values = self.values._replace(context=self.values.context + 1)
        self.context_index = IdIndex(ids, np.arange(1, len(ids) + 1))
