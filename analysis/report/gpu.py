"""The GPU report: kernels, copies, API calls, each device's use, stalls by line, and who kept the GPUs idle."""

from collections.abc import Callable, Iterator
from typing import Any

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.diagnosis import gpu, sampling
from hpcscope.analysis.diagnosis.gpu import STALL_PREFIX, GpuWork
from hpcscope.analysis.report.costs import place_at
from hpcscope.analysis.report.grid import Column, Grid, number_column, time_column
from hpcscope.analysis.report.layout import paragraph
from hpcscope.analysis.report.names import path_end, shorten
from hpcscope.analysis.report.screen import Line, Screen
from hpcscope.analysis.report.spread import time_cells, time_columns
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import brief_time, count, percent, spell_bytes
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.gpu.model import GPU_IDLE

NOT_STALLED = "NONE"
PIPED_PATH_WIDTH = 100
ROCPROF_COLUMNS = ("Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage")


def _timings(title: str, rows: list[tuple[Any, ...]], *more: Column) -> Grid:
    """Each row is a Timing, and then the other columns."""
    whole = sum(timing.total for timing, *_ in rows)
    columns = [
        Column("name", title),
        number_column("calls", "Calls"),
        time_column("total", "Total"),
        Column("share", "Share", percent),
        time_column("mean", "Mean"),
        time_column("min", "Min", is_optional=True),
        time_column("max", "Max", is_optional=True),
    ]
    return Grid(
        [*columns, *more],
        [(*timing[:3], timing.total / whole if whole else 0.0, *timing[3:], *rest) for timing, *rest in rows],
    )


def _kernels(work: GpuWork, _: Selection) -> Grid:
    return _timings(
        "Kernel",
        list(work.kernels()),
        time_column("latency", "Latency", is_optional=True),
        number_column("blocks", "Blocks", is_optional=True),
        number_column("threads", "Threads", is_optional=True),
        number_column("registers", "Regs", is_optional=True),
        Column("shared_bytes", "Shared", spell_bytes, is_optional=True),
        Column("occupancy", "Occup.", percent),
    )


def _like_rocprof(kernels: Grid) -> Grid:
    """Puts the columns of rocprof's statistics file first. Its times are whole nanoseconds, and it rounds down."""
    whole = sum(total for _, _, total, *_ in kernels.rows) or 1
    rows = []
    for row in kernels.rows:
        name, calls, total, _, mean, *_ = row
        rows.append((name, calls, int(total), int(mean or 0), total * 100 / whole, *row))
    return Grid([*map(Column, ROCPROF_COLUMNS), *kernels.columns], rows)


def _kernels_by_rank(work: GpuWork, _: Selection) -> Grid:
    columns = [Column("name", "Kernel, total of each rank"), *time_columns("total")]
    return Grid(columns, [(name, *time_cells(spread)) for name, spread in work.kernel_spreads()])


def _copies(work: GpuWork, _: Selection) -> Grid:
    rows = [(one.timing._replace(name=one.timing.name.strip("<>")), *one[1:]) for one in work.transfers()]
    return _timings(
        "Copy",
        rows,
        time_column("latency", "Latency", is_optional=True),
        Column("bytes", "Bytes", spell_bytes),
        Column("bandwidth", "GB/s", lambda rate: f"{rate / 1e9:,.2f}"),
    )


def _api(work: GpuWork, _: Selection) -> Grid:
    return _timings("Call on the host", [(timing,) for timing in work.calls()])


def _devices(work: GpuWork, _: Selection) -> Grid:
    columns = [
        Column("name", "Device"),
        Column("node", "Node" * (len({use.node for use in work.uses}) > 1)),
        Column("device", "Id"),
        number_column("processes", "Processes" * any(use.processes > 1 for use in work.uses), is_optional=True),
        time_column("kernel_time", "Kernels"),
        time_column("copy_time", "Copies"),
        number_column("streams", "Streams", is_optional=True),
        time_column("span", "Span", is_optional=True),
        time_column("busy"),
        Column("utilisation", "Busy", percent),
        time_column("copy_overlap", "Copy+kernel"),
        time_column("kernel_overlap", "Kernel+kernel", is_optional=True),
    ]
    return Grid(columns, [(use.name, use.node, use.device, *use[3:]) for use in work.uses])


def _stalls(work: GpuWork, selection: Selection) -> Grid:
    database, lines = selection.database, work.stalls()
    contexts = database.contexts
    reasons = sorted({reason for line in lines for reason in line.by_reason})
    whole = sum(line.samples for line in lines)
    rows = []
    for context, samples, by_reason in lines:
        place = place_at(
            database, *(int(column[context]) for column in (contexts.function, contexts.file, contexts.line))
        )
        stalled = {reason: amount for reason, amount in by_reason.items() if reason != NOT_STALLED}
        main = max(stalled, key=stalled.__getitem__, default=None)
        shares = samples / (whole or 1), sum(stalled.values()) / (samples or 1)
        counts = (by_reason.get(reason, 0.0) for reason in reasons)
        rows.append((*place[:3], samples, *shares, main, place.where or None, *counts))
    columns = [
        Column("name", "Function"),
        Column("file"),
        Column("line"),
        number_column("samples", "Samples"),
        Column("share", "Share", percent),
        Column("stalled", "Stalled", percent),
        Column("reason", "Mostly"),
        Column("where", "Line"),
    ]
    return Grid([*columns, *(Column(f"{STALL_PREFIX}{reason}") for reason in reasons)], rows)


def _idle(work: GpuWork, selection: Selection) -> Grid:
    whole = selection.total_of(GPU_IDLE) or 1
    columns = [
        Column("path", "What the CPU did while a GPU was idle"),
        time_column("idle", "Idle"),
        Column("share", "Share", percent),
    ]
    return Grid(columns, [(path, idle, idle / whole) for path, idle in work.idleness()])


TABLES: dict[str, Callable[[GpuWork, Selection], Grid]] = {
    "kernels": _kernels,
    "ranks": _kernels_by_rank,
    "copies": _copies,
    "api": _api,
    "devices": _devices,
    "stalls": _stalls,
    "idle": _idle,
}


def gpu_report(selection: Selection, table: str | None, limit: int, *, is_csv: bool) -> Report:
    if not gpu.requested(selection):
        raise HpcscopeError("this run did not measure GPUs; run it with `pyrun -e gpu=nvidia`, gpu=amd or gpu=opencl")
    work = GpuWork(selection)
    table = table or ("kernels" if is_csv else None)
    names = [table] if table else [name for name in TABLES if name != "ranks" or selection.has_several_ranks]
    grids = {name: TABLES[name](work, selection) for name in names}
    first = _like_rocprof(grids["kernels"]) if is_csv and table == "kernels" else next(iter(grids.values()))

    def text(screen: Screen) -> Iterator[Line]:
        parts = [list(_section(name, grid, selection, screen, limit)) for name, grid in grids.items() if grid.rows]
        for number, part in enumerate(parts):
            yield from [[], *part] if number else part

    document = {name: grid.documents() for name, grid in grids.items()} | {"overhead": selection.overhead_ns / 1e9}
    notes = []
    if table in (None, "devices", "idle") and work.uses and any(use.span is None for use in work.uses):
        notes.append("utilisation, overlap and idle time need a whole trace: `pyrun -t`")
    if table == "ranks" and not selection.has_several_ranks:
        notes.append("comparing ranks takes a selection with several")
    if table == "stalls" and not first.rows:
        notes.append("there are no samples of GPU instructions; they need `pyrun -e gpu=nvidia,pc`")
    return Report(first.keys, first.exported, text, notes, None if table else document, sampling.TOPICS)


def _section(name: str, grid: Grid, selection: Selection, screen: Screen, limit: int) -> Iterator[Line]:
    def fit_path(path: list[str], width: int | None, screen: Screen) -> str:
        return "".join(path_end(path, width or PIPED_PATH_WIDTH, screen))

    yield from grid.text(screen, limit, fit_path if name == "idle" else shorten)
    if name == "stalls":
        meanings = {row.name: row.description.partition(": ")[2] for row in selection.database.metrics}
        for reason in dict.fromkeys(row[grid.keys.index("reason")] for row in grid.rows[: limit or None]):
            yield from paragraph(screen, reason, meanings[STALL_PREFIX + reason]) if reason else ()
    if name == "idle":
        idle, own = (brief_time(amount) for amount in (selection.total_of(GPU_IDLE) or 0, selection.overhead_ns))
        remark = f"{idle} in all. Measuring adds to it: {own} in the profiler, and more in the vendor's library."
        yield from paragraph(screen, "Idle", f"{idle} in all" if selection.database.manifest.imported_from else remark)


def headline(selection: Selection) -> str:
    """For the summary. Empty if there was no GPU work."""
    parts = []
    for metric, noun in (("GKER", "kernel"), ("GXCOPY", "copy")):
        if calls := int(selection.total_of(f"{metric}:COUNT") or 0):
            parts.append(f"{brief_time(selection.total_of(metric) or 0)} in {count(calls, noun)}")
        elif uncounted := selection.total_of(metric):
            parts.append(f"{brief_time(uncounted)} of {noun} time")
    if idle := selection.total_of(GPU_IDLE):
        parts.append(f"idle {brief_time(idle)}")
    if on_host := selection.total_of("GAPI"):
        parts.append(f"host {brief_time(on_host)} in its API")
    return ", ".join(parts)
