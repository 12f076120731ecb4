"""Builds the tables of a database from the records of processes."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.activity import ActivityWriter
from hpcscope.analysis.database.clocks import Correction, Meetings, corrections
from hpcscope.analysis.database.manifest import Manifest, Origin, Seal, write_manifest
from hpcscope.analysis.database.merge import Merged, ParkedProcess, Share, join_shares
from hpcscope.analysis.database.naming import Named, StructureFinder, TreeNamer, name_contexts
from hpcscope.analysis.database.parquet import ColumnWriter, write_rows
from hpcscope.analysis.database.reader import map_file
from hpcscope.analysis.database.schema import FileRow, ProcessRow, ProfileRow, SourceState, Trace, Values, file_name
from hpcscope.analysis.database.sources import copy_source
from hpcscope.analysis.database.trees import NONE, Ids, group_rows, sum_by
from hpcscope.progress import track
from hpcscope.runtime import measurement
from hpcscope.runtime.model import Thread

INSTANTS = ("start_ns", "end_ns", "last_ns", "call_start_ns")

Row = TypeVar("Row", ProcessRow, ProfileRow)


class Built(NamedTuple):
    """What a build found, with paths still as the file system spells them."""

    processes: list[ProcessRow]
    modules: list[schema.ModuleRow]
    files: list[FileRow]


def build_database(
    directory: Path,
    run: measurement.Manifest,
    merge_shares: Callable[[Path], Iterable[Share]],
    find_structures: StructureFinder,
    describe_origin: Callable[[Built], Origin],
    imported_from: str | None = None,
    *,
    name_tree: TreeNamer | None = None,
    sources: Mapping[str, Path] | None = None,
    is_aligned: bool = False,
) -> None:
    """`merge_shares` is given a folder for what it parks. `Imported` explains the last three."""
    name_tree = name_tree or partial(name_contexts, find_structures=find_structures, keep_recursion=run.keep_recursion)
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        merged = join_shares(merge_shares(Path(scratch)), Path(scratch))
        run = replace(run, start_paused=run.start_paused or merged.was_paused)
        named = name_tree(merged.tree, merged.origins)
        process_rows = _write_processes(directory, merged, named.context_of_node, run, is_aligned)

    start_ns = min((row.start_ns for row in process_rows), default=0)

    def copy(path: str) -> FileRow:
        if sources is None:
            return copy_source(directory, path, Path(run.working_directory, path), start_ns)
        return copy_source(directory, path, sources.get(path), None)

    files = _copy_sources(named, copy)
    with ColumnWriter(directory, schema.Contexts, numbered=True) as contexts:
        contexts.append(named.contexts)
    write_rows(directory, schema.MetricRow, merged.metrics)
    write_rows(directory, schema.ModuleRow, named.modules)
    write_rows(directory, schema.FunctionRow, named.functions)
    write_rows(directory, schema.LoopRow, named.loops)
    write_rows(directory, schema.FileRow, files)
    write_rows(directory, schema.WarningRow, merged.warnings)

    seals = {
        file_name(table): Seal.of(map_file(directory / file_name(table)), checksum=table not in schema.TRACES)
        for table in schema.TABLE_NAMES
    }
    origin = describe_origin(Built(process_rows, named.modules, files))
    write_manifest(directory, Manifest(run, merged.unreadable, origin, seals, imported_from))


def _process_order(row: ProcessRow) -> tuple[bool, int, int, str, int]:
    return row.rank is None, row.rank or 0, row.start_ns, row.node, row.pid


def _clock_corrections(processes: list[ParkedProcess], run: measurement.Manifest) -> dict[str, Correction]:
    """By host. Where only a part was traced, messages can't be matched by their order."""
    by_host = defaultdict(list)
    for process in processes:
        if process.activity and process.activity.meetings and not run.measures_part:
            by_host[process.row.node].append(process.activity.meetings)
    if len(by_host) < 2:
        return {}
    meetings = [
        Meetings._make(map(np.concatenate, zip(*(ticket.get() for ticket in tickets), strict=True)))
        for tickets in by_host.values()
    ]
    return dict(zip(by_host, corrections(meetings), strict=True))


def _write_processes(
    directory: Path, merged: Merged, context_of_node: Ids, run: measurement.Manifest, is_aligned: bool
) -> list[ProcessRow]:
    ordered = sorted(merged.processes, key=lambda parked: _process_order(parked[0].row))
    clocks = {} if is_aligned else _clock_corrections([process for process, _, _ in ordered], run)
    metric_ids = {metric.name: index for index, metric in enumerate(merged.metrics)}
    contexts_of_share = lru_cache(maxsize=8)(lambda ticket: context_of_node[ticket.get()[0]])
    rows: list[ProcessRow] = []
    profiles: list[ProfileRow] = []
    with (
        ColumnWriter(directory, Values) as values,
        ColumnWriter(directory, Trace) as trace,
        ActivityWriter(directory) as activities,
    ):
        for process, nodes, share_nodes in track(ordered, "Writing the database", len(ordered)):
            context_ids = contexts_of_share(share_nodes)[nodes.get()[0]]
            clock = clocks.get(process.row.node, Correction())
            threads = sorted(process.threads, key=lambda thread: thread.index)
            indices = np.array([thread.index for thread in threads], np.int64)
            metrics = np.array([metric_ids[metric.name] for metric in process.metrics], np.int64)
            values.append(_merged_values(process, context_ids, metrics, indices, len(profiles)))
            if process.activity:
                activities.add(process.activity, len(rows), context_ids, indices, len(profiles), clock)

            trace_records = Counter[int]()
            for index, ticket in process.trace:
                time_ns, context = ticket.get()
                profile = len(profiles) + np.searchsorted(indices, index)
                context = np.where(context == NONE, NONE, context_ids[context])
                trace.append(Trace(np.full(ticket.rows, profile), clock.applied(time_ns), context))
                trace_records[index] += ticket.rows
            profiles += [
                _aligned(_profile_row(len(rows), process.row, thread, context_ids, trace_records[thread.index]), clock)
                for thread in threads
            ]
            shift_ns = clock.at(process.row.start_ns) - process.row.start_ns
            rows.append(_aligned(process.row, clock)._replace(clock_offset_ns=shift_ns, clock_drift=clock.drift))

    activities.write_rows()
    write_rows(directory, ProcessRow, rows)
    write_rows(directory, ProfileRow, profiles)
    return rows


def _aligned(row: Row, clock: Correction) -> Row:
    instants: dict[str, Any] = {name: clock.at(getattr(row, name)) for name in INSTANTS if name in row._fields}
    return row._replace(**instants)


def _merged_values(process: ParkedProcess, context_ids: Ids, metrics: Ids, threads: Ids, first_profile: int) -> Values:
    thread, context, metric, total, samples = process.values.get()
    profile, context, metric = first_profile + np.searchsorted(threads, thread), context_ids[context], metrics[metric]
    group, first = group_rows(profile, context, metric)
    counts = sum_by(group, samples, len(first)).clip(max=2.0**62).astype(np.int64)
    return Values(profile[first], context[first], metric[first], sum_by(group, total, len(first)), counts)


def _profile_row(process_id: int, process: ProcessRow, thread: Thread, context_ids: Ids, records: int) -> ProfileRow:
    return ProfileRow(
        node=process.node,
        rank=process.rank,
        process=process_id,
        kind="thread",
        thread=thread.index,
        tid=thread.tid,
        name=thread.name,
        start_ns=thread.start_ns,
        end_ns=thread.end_ns,
        ended=thread.ended,
        last_context=NONE if thread.last_context is None else int(context_ids[thread.last_context]),
        last_ns=thread.last_ns,
        call_context=NONE if thread.call_context is None else int(context_ids[thread.call_context]),
        call_start_ns=thread.call_start_ns,
        overhead_ns=thread.overhead_ns,
        dropped_samples=thread.dropped_samples,
        dropped_trace_records=thread.dropped_trace_records,
        trace_records=records,
    )


def _copy_sources(named: Named, copy: Callable[[str], FileRow]) -> list[FileRow]:
    with_cost = set(np.unique(named.contexts.file).tolist())
    return [
        copy(path) if file in with_cost else FileRow(path, SourceState.UNUSED.value, None)
        for file, path in enumerate(track(named.files, "Copying sources", len(named.files)))
    ]
