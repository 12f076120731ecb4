"""The tables that have a column for each metric: the flat profile, the tree and the profiles."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hpcscope.analysis.api.labels import Labels, Texts, optional
from hpcscope.analysis.api.nodes import nodes_by
from hpcscope.analysis.api.table import Columns
from hpcscope.analysis.database import trees, views
from hpcscope.analysis.database.schema import NANOSECONDS, ContextKind, MetricRow, Values
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, follow, sum_by, sum_ranges
from hpcscope.runtime.traces import take

TIME = "time"
INCLUSIVE = " (inc)"  # as Hatchet spells it
FLAT_VIEWS: dict[str, Callable[[Selection], views.Costs]] = {
    "function": views.by_function,
    "loop": views.by_loop,
    "line": views.by_line,
}
# Another tool's metric may have any name, but cannot take these from their columns.
_OTHER_COLUMNS = {
    *("name", "file", "line", "module", "function", "node", "parent", "depth", "kind"),
    *("profile", "rank", "thread", "host", "pid", "start", "end", TIME),
}


def divisor(metric: MetricRow) -> float:
    return 1e9 if metric.unit == NANOSECONDS else 1.0


def have_cost(sums: Amounts) -> Mask:
    """In any metric."""
    return np.asarray(sums.any(axis=0))


class Measures:
    """Sums several metrics of a selection at once. An array of sums has a row for each metric, in the stored unit."""

    def __init__(self, selection: Selection, metrics: list[MetricRow]) -> None:
        self.selection, self.metrics = selection, metrics
        rows = {metric: row for row, metric in enumerate(metrics)}
        self._row_of_metric = np.array([rows.get(metric, NONE) for metric in selection.database.metrics], np.int64)
        times = [row for row, metric in enumerate(metrics) if metric.unit == NANOSECONDS]
        self.row_of_column = {TIME: times[0]} if times else {}
        for metric, row in rows.items():
            is_taken = metric.name in _OTHER_COLUMNS or metric.name.endswith(INCLUSIVE)
            self.row_of_column[f"{metric.name} (metric)" if is_taken else metric.name] = row

    def values(self) -> Iterator[Values]:
        """The selected ones, with `metric` as a place in `metrics`."""
        is_chosen = self.selection.is_chosen
        for piece in self.selection.database.pieces(Values, np.flatnonzero(is_chosen)):
            row = self._row_of_metric[piece.metric]
            yield take(piece._replace(metric=row), is_chosen[piece.profile] & (row != NONE))

    def sums(self, groups: int, group_of: Callable[[Values], Ids]) -> Amounts:
        sums = np.zeros(len(self.metrics) * groups)
        for piece in self.values():
            np.add.at(sums, piece.metric * groups + group_of(piece), piece.value)
        return sums.reshape(len(self.metrics), groups)

    def columns(self, exclusive: Amounts, inclusive: Amounts | None = None) -> dict[str, Any]:
        costs = {"": exclusive} if inclusive is None else {"": exclusive, INCLUSIVE: inclusive}
        return {
            name + suffix: sums[row] / divisor(self.metrics[row])
            for name, row in self.row_of_column.items()
            for suffix, sums in costs.items()
        }


def flat(measures: Measures, labels: Labels, by: str) -> Columns:
    contexts = labels.database.contexts
    owner, member, group, counted = FLAT_VIEWS[by](measures.selection).makeup
    context = member[np.unique(group, return_index=True)[1]]
    values = measures.sums(len(owner), lambda piece: piece.context)
    exclusive = np.array([sum_by(group, sum_by(owner, one, len(owner))[member], len(context)) for one in values])
    inclusive = np.array(
        [sum_by(group, sum_ranges(contexts.end, one)[member] * counted, len(context)) for one in values]
    )
    rows = np.lexsort((context, -inclusive[0], -exclusive[0]))
    rows = rows[have_cost(inclusive)[rows]]
    holder = {"function": labels.names.plain(contexts.function[context[rows]])} if by == "loop" else {}
    return labels.places(context[rows]) | holder | measures.columns(exclusive[:, rows], inclusive[:, rows])


def tree(measures: Measures, labels: Labels, by: str) -> Columns:
    contexts = labels.database.contexts
    nodes = labels.call_paths if by == "function" else nodes_by(contexts, by)
    exclusive = measures.sums(len(nodes.parent), lambda piece: nodes.of_context[piece.context])
    layout = trees.depth_first(nodes.parent, have_cost(exclusive), -trees.sum_subtrees(nodes.parent, exclusive[0]))
    context, exclusive = nodes.context[layout.old_row], exclusive[:, layout.old_row]
    return {
        "node": context,
        "parent": optional(follow(context, layout.parent)),
        "depth": trees.depths(layout.parent),
        "kind": Texts([kind.name.lower() for kind in ContextKind]).plain(contexts.kind[context]),
        **labels.places(context),
        **measures.columns(exclusive, np.array([sum_ranges(layout.end, one) for one in exclusive])),
    }


def profiles(measures: Measures, labels: Labels) -> Columns:
    database, rows = measures.selection.database, measures.selection.profiles
    chosen = np.flatnonzero(measures.selection.is_chosen)
    return {
        **labels.who(chosen),
        "host": pa.array([row.node for row in rows], pa.large_string()),
        "pid": pa.array([database.processes[row.process].pid for row in rows], pa.int64()),
        "name": pa.array([row.name for row in rows], pa.large_string()),
        "start": np.array([(row.start_ns - database.origin_ns) / 1e9 for row in rows]),
        "end": np.array([(row.end_ns - database.origin_ns) / 1e9 for row in rows]),
        **measures.columns(measures.sums(len(database.profiles), lambda piece: piece.profile)[:, chosen]),
    }


def metrics(measures: Measures) -> Columns:
    rows = measures.metrics
    return {
        "name": pa.array([row.name for row in rows], pa.large_string()),
        "unit": pa.array(["seconds" if row.unit == NANOSECONDS else row.unit for row in rows], pa.large_string()),
        "total": np.array([measures.selection.totals.get(row, 0) / divisor(row) for row in rows]),
        "description": pa.array([row.description for row in rows], pa.large_string()),
    }
