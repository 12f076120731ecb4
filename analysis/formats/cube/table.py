"""The values of one process of a profile, on their way to the database."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.spool import Ticket
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, group_rows, sum_by
from hpcscope.analysis.formats.calltree import Ancestry
from hpcscope.analysis.formats.otf2.definitions import Region
from hpcscope.runtime.model import REALTIME, Metric, Values

SHORTEST, LONGEST = "min_time", "max_time"
CALLS = "CALLS"


@dataclass
class Owner:
    """A process."""

    host: str
    rank: int | None
    elapsed_ns: int  # 0 if it is not told
    threads: dict[int, str] = field(default_factory=dict)
    streams: list[str] = field(default_factory=list)  # the first is thread -1
    values: list[tuple[int, Ticket]] = field(default_factory=list)  # a metric, with threads, nodes and values
    warnings: list[str] = field(default_factory=list)


class Program(NamedTuple):
    """What all processes share."""

    path: Path
    command: list[str]
    start_ns: int
    job_size: int | None
    is_ours: bool  # then it has the metrics of MPI, OpenMP and GPUs already
    vendor: str
    metrics: list[Metric]
    regions: list[Region]
    region: Ids  # of each node
    parent: Ids
    ancestry: Ancestry


class Table:
    """A row for each thread or stream and context that has a value."""

    def __init__(self, owner: Owner, program: Program) -> None:
        nothing = [np.empty(0, np.int64)] * 3
        stored = (ticket.get() for _, ticket in owner.values)
        thread, node, self._value = map(np.concatenate, zip(nothing, *stored, strict=True))
        numbers = np.array([number for number, _ in owner.values], np.int64)
        self._metric = np.repeat(numbers, [ticket.rows for _, ticket in owner.values])
        self._names = [metric.name for metric in program.metrics]
        self._row, first = group_rows(thread, node)

        nodes = program.ancestry.of(node)
        above = program.parent[nodes]
        self.parent = np.where(above == NONE, NONE, np.searchsorted(nodes, above))
        used, self.region = np.unique(program.region[nodes], return_inverse=True)
        self.regions = [program.regions[region] for region in used.tolist()]
        self.context, self.stream = np.searchsorted(nodes, node[first]), -1 - thread[first]
        self.on_gpu = self.stream >= 0
        self.thread = np.where(
            np.isin(thread[first], list(owner.threads)), thread[first], min(owner.threads, default=0)
        )

        self.metrics: list[Metric] = []
        self.values = [Values._make(np.empty((len(Values._fields), 0), np.int64))]

    def column(self, *names: str) -> Amounts:
        own = np.array([name in names for name in self._names], bool)[self._metric]
        return sum_by(self._row[own], self._value[own], len(self.context))

    def where(self, test: Callable[[Region], object]) -> Mask:
        """Of the contexts."""
        return np.array([bool(test(region)) for region in self.regions], bool)[self.region]

    def add_stored(self, metrics: Sequence[Metric]) -> None:
        """A stream's time and visits are left to the GPU's metrics."""
        is_summed = np.array([metric.name not in (SHORTEST, LONGEST) for metric in metrics], bool)
        is_for_host = np.array([metric.name in (REALTIME, CALLS) for metric in metrics], bool)
        kept = is_summed[self._metric] & ~(is_for_host[self._metric] & self.on_gpu[self._row])
        row, metric = self._row[kept], (np.cumsum(is_summed) - 1)[self._metric[kept]]
        values = Values(self.thread[row], self.context[row], metric, self._value[kept], self.column(CALLS)[row])
        self.add([one for one in metrics if one.name not in (SHORTEST, LONGEST)], values)

    def add(self, metrics: Sequence[Metric], values: Values) -> None:
        """The values number these metrics from 0."""
        self.values.append(values._replace(metric=values.metric + len(self.metrics)))
        self.metrics += metrics
