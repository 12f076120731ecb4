"""Writes a selection as one of HPCToolkit's databases, for hpcviewer and Hatchet."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.schema import NANOSECONDS, Operations, Trace, Values
from hpcscope.analysis.database.selection import DEFAULT_METRICS, Selection
from hpcscope.analysis.database.trees import NONE, Ids, Mask
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.writing.extras import copy_sources, write_columns
from hpcscope.analysis.formats.hpctoolkit.writing.identities import id_tuples
from hpcscope.analysis.formats.hpctoolkit.writing.meta import write_meta
from hpcscope.analysis.formats.hpctoolkit.writing.traces import write_traces
from hpcscope.analysis.formats.hpctoolkit.writing.tree import Nodes, make_nodes
from hpcscope.analysis.formats.hpctoolkit.writing.values import MOST_METRICS, Own, write_values
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.gpu.metrics import FAMILIES
from hpcscope.runtime.traces import take

# hpcviewer's YAML reader stops at 1,000 aliases, and a metric takes three.
MOST_COLUMNS = 333


class _Use(NamedTuple):
    """Of the contexts, by the chosen profiles."""

    in_code: Mask
    by_operations: Mask
    streams: list[int]
    is_traced: bool


def export(selection: Selection, folder: Path) -> Sequence[str]:
    database = selection.database
    if len(database.metrics) > MOST_METRICS:
        raise HpcscopeError(f"HPCToolkit's database holds at most {MOST_METRICS:,} metrics; choose another --format")
    # hpcviewer sorts by the first column.
    metrics = sorted(database.metrics or [selection.metric], key=lambda row: row.name not in DEFAULT_METRICS)
    names = [row.name + layout.UNIT_SUFFIXES.get(row.unit, "") for row in metrics]
    of_operations = np.array([row.name.partition(":")[0] in FAMILIES for row in database.metrics], bool)
    use = _find_use(selection, of_operations)
    nodes = make_nodes(database, use.in_code, use.by_operations)

    files = np.unique(database.contexts.file[nodes.context[nodes.context != NONE]])
    write_meta(folder, database, nodes, names, copy_sources(folder, database, files[files != NONE].tolist()))
    empty = {name for name, row in zip(names, metrics, strict=True) if not selection.totals.get(row)}
    write_columns(folder, {name: row.description for name, row in zip(names, metrics, strict=True)}, empty)
    profiles = np.flatnonzero(selection.is_chosen).tolist()
    position = {row: number for number, row in enumerate(metrics)}
    numbers = np.array([position[row] for row in database.metrics], np.int64)
    values = _own_values(selection, nodes, numbers, of_operations, len(use.streams))
    write_values(folder, nodes, id_tuples(database, profiles, use.streams), values)
    if use.is_traced:
        of_profile = {profile: place for place, profile in enumerate(profiles, 1)}
        of_stream = {stream: place for place, stream in enumerate(use.streams, 1 + len(profiles))}
        write_traces(folder, selection, nodes, of_profile, of_stream)
    if len(metrics) > MOST_COLUMNS:
        return [f"for {len(metrics):,} metrics, start hpcviewer with HPCVIEWER_MAX_ALIASES={3 * len(metrics)}"]
    return ()


def _find_use(selection: Selection, of_operations: Mask) -> _Use:
    database, is_chosen = selection.database, selection.is_chosen
    profiles = np.flatnonzero(is_chosen)
    in_code, by_operations = np.zeros((2, len(database.contexts.parent) + 1), bool)  # the last is for NONE
    has_work, is_traced = np.zeros(len(database.streams), bool), False
    for values in database.pieces(Values, profiles):
        rows = is_chosen[values.profile] & (values.value > 0)
        in_code[values.context[rows & ~of_operations[values.metric]]] = True
        by_operations[values.context[rows & of_operations[values.metric]]] = True
    for samples in database.pieces(Trace, profiles):
        rows = is_chosen[samples.profile]
        in_code[samples.context[rows]] = True
        is_traced |= bool(rows.any())
    for operations in database.pieces(Operations, profiles):
        rows = is_chosen[operations.profile]
        by_operations[operations.context[rows]] = has_work[operations.stream[rows]] = True
    return _Use(in_code[:-1], by_operations[:-1], np.flatnonzero(has_work).tolist(), is_traced or bool(has_work.any()))


def _own_values(selection: Selection, nodes: Nodes, numbers: Ids, of_operations: Mask, streams: int) -> Iterator[Own]:
    """Those of each thread, and none for each stream: its work counts under the thread that launched it."""
    database = selection.database
    lookup = database.lookup(Values, Values)
    divisor = np.array([1e9 if row.unit == NANOSECONDS else 1 for row in database.metrics])
    for profile in [*np.flatnonzero(selection.is_chosen).tolist(), *[NONE] * streams]:
        values = lookup.rows(profile)
        _, context, metric, value, _ = take(values, values.value > 0)
        node = np.where(of_operations[metric], nodes.of_operation[context], nodes.of_context[context])
        yield Own(node, numbers[metric], value / divisor[metric])
