"""Gives a simulated process the contexts and values that Valgrind counted."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime import directory
from hpcscope.runtime.cache import files, metrics
from hpcscope.runtime.cache.callgrind import COLUMN, Rows, read_counts
from hpcscope.runtime.cache.logs import trouble_in
from hpcscope.runtime.cache.paths import LOST_CALLERS, Tree, is_shims_thread, thread_tree
from hpcscope.runtime.cache.repeats import counterparts, is_first_of_its_pid
from hpcscope.runtime.measurement import read_manifest
from hpcscope.runtime.model import NO_PARENT, PARTIAL, Contexts, Label, Metric, Module, Process, Thread, Values

UNKNOWN_CODE = Label("<unknown code>")

Table = NDArray[np.float64]


class Executed(NamedTuple):
    """How often each instruction ran, on each of its call paths."""

    thread: NDArray[np.int64]
    context: NDArray[np.int64]  # a row of `Process.contexts`
    origin: NDArray[np.int64]  # an index into `Process.origins`, of a Module
    address: NDArray[np.uint64]  # link-time, of the instruction's first byte
    executions: NDArray[np.float64]


def executed_instructions(process: Process) -> Executed:
    """Empty unless the process was simulated."""
    is_count = np.array([metric.name == metrics.CACHE_INSTRUCTIONS for metric in process.metrics], bool)
    in_module = np.array([isinstance(origin, Module) for origin in process.origins], bool)[process.contexts.origin]
    values = process.values
    rows = is_count[values.metric] & in_module[values.context]
    context = values.context[rows]
    _, origin, address = (column[context] for column in process.contexts)
    return Executed(values.thread[rows], context, origin, address, values.total[rows].astype(np.float64))


def _events(counts: Table, *names: str) -> Table:
    return np.asarray(counts[:, [COLUMN[name] for name in names]].sum(axis=1))


def _level(counts: Table, line_bytes: int, data: str, code: str, loss: str) -> list[Table]:
    """Misses, and bytes fetched and used. The loss includes that of code, which is taken out in proportion."""
    misses = _events(counts, f"{data}mr", f"{data}mw")
    lines = misses + _events(counts, code)
    unused = np.divide(_events(counts, loss) * misses, lines, out=np.zeros(len(lines)), where=lines > 0)
    return [misses, misses * line_bytes, np.maximum(misses * line_bytes - unused, 0)]


class _Builder:
    def __init__(self, process: Process) -> None:
        self._modules = [origin for origin in process.origins if isinstance(origin, Module)]
        self._by_path = {os.path.realpath(module.path): module for module in self._modules}
        self.origins: dict[Module | Label, int] = {}
        self.metrics: list[Metric] = []
        self.contexts = [Contexts._make(column[:0] for column in process.contexts)]
        self.values = [Values._make(column[:0] for column in process.values)]
        self.problems: list[str] = []
        self.is_whole: dict[Path, bool] = {}  # for each process's file: whether its last program's last counts are in

    def _origin(self, path: str) -> Module | Label:
        """Valgrind follows links, and the loader does not. They may have changed since."""
        name = os.path.basename(path)
        alike = (module for module in self._modules if module.name == name or name.startswith(f"{module.name}."))
        if module := self._by_path.get(path) or next(alike, None):
            return module
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return UNKNOWN_CODE
        return Module(path, "", status.st_size, status.st_mtime_ns)

    def _trees(self, process_file: Path, only_chosen: bool) -> Iterator[tuple[int, Tree, dict[int, str]]]:
        for path in files.valgrind_files(process_file, files.COUNTS) if is_first_of_its_pid(process_file) else ():
            try:
                counts = read_counts(path)
                self.is_whole[process_file] = counts.is_whole
            except (OSError, ValueError, OverflowError):
                self.problems.append(f"{path} is damaged, so its counts are missing")
                continue
            if counts.is_cut_short:
                self.problems.append(f"{path} is cut short; what could be read is shown")
            for thread in np.unique(counts.rows.thread).tolist():
                rows = Rows._make(column[counts.rows.thread == thread] for column in counts.rows)
                if not is_shims_thread(counts, rows):
                    yield thread, thread_tree(counts, rows, only_chosen=only_chosen), counts.binaries

    def add(
        self, runs: list[Path], added: list[Metric], measure: Callable[[Table], list[Table]], *, only_chosen: bool
    ) -> None:
        for thread, tree, binaries in (found for path in runs for found in self._trees(path, only_chosen)):
            keys, of_row = np.unique(tree.binary, return_inverse=True)
            origins = [
                Label(PARTIAL) if key == LOST_CALLERS else self._origin(binaries.get(key, "")) for key in keys.tolist()
            ]
            origin = np.array([self.origins.setdefault(one, len(self.origins)) for one in origins], np.int64)
            is_code = np.array([isinstance(one, Module) for one in origins], bool)[of_row]
            first = sum(len(piece.parent) for piece in self.contexts)
            parent = np.where(tree.parent == NO_PARENT, NO_PARENT, tree.parent + first)
            self.contexts.append(Contexts(parent, origin[of_row], tree.address * is_code))
            table = np.array(measure(tree.counts))
            metric, context = np.nonzero(table)
            totals = table[metric, context]
            threads = np.full(len(totals), thread)
            self.values.append(Values(threads, context + first, metric + len(self.metrics), totals, totals * 0))
        self.metrics += added


def _program(process: Process) -> str:
    return os.path.basename(process.commands[-1][0]) if process.commands else "?"


def _threads(process: Process, count: int) -> list[Thread]:
    """Valgrind gives a new thread the number of one that has ended, so only the main thread is known by name."""
    start, end, ended = process.start_ns, process.end_ns, process.ending.by_itself
    name = _program(process)
    return [
        Thread(index, 0 if index else process.pid, "" if index else name, start, end, ended, None, start, 0, 0, 0)
        for index in range(count)
    ]


def _losses(process: Process, is_whole: bool) -> list[str]:
    if troubles := list(filter(None, map(trouble_in, files.valgrind_files(process.path, files.LOG)))):
        return troubles
    if is_whole:
        return []
    if process.ending.by_itself:
        return ["Valgrind's counts are missing or end early; see whether the disk was full"]
    return ["Valgrind has not saved its latest counts; it does so every minute or two, and at any end but SIGKILL"]


def with_simulation(process: Process) -> Process:
    measurement = process.path.parent.parent
    simulation = metrics.simulation_of(read_manifest(measurement / directory.MANIFEST))
    if simulation is None:
        return process

    def measure(counts: Table) -> list[Table]:
        first = _level(counts, simulation.line_bytes, "D1", "I1mr", "SpLoss1")
        last = _level(counts, simulation.line_bytes, "DL", "ILmr", "SpLoss2")
        return [_events(counts, "Dr", "Dw"), *first, *last, _events(counts, "Ir")]

    builder, only_chosen = _Builder(process), bool(simulation.function)
    builder.add([process.path], list(metrics.METRICS), measure, only_chosen=only_chosen)
    for size, folder in files.finished_sizes(measurement).items():
        runs, added = counterparts(process.path, folder), [metrics.curve_metric(size)]
        builder.add(runs, added, lambda counts: [_events(counts, "D1mr", "D1mw")], only_chosen=only_chosen)

    values = Values.joined(builder.values)
    # Valgrind's main thread is 1. The shim's own thread has no values, and so gets no number.
    numbers = np.union1d([1], values.thread)
    who = f"process {process.pid}" if process.rank is None else f"rank {process.rank}"
    is_told = bool(builder.problems or process.warnings) or not is_first_of_its_pid(process.path)
    is_whole = builder.is_whole.get(process.path, False) or (is_told and process.ending.by_itself)
    losses = [f"{who} ({_program(process)}): {loss}" for loss in _losses(process, is_whole)]
    return replace(
        process,
        threads=_threads(process, len(numbers)),
        origins=list(builder.origins),
        metrics=builder.metrics,
        contexts=Contexts._make(np.concatenate(columns) for columns in zip(*builder.contexts, strict=True)),
        values=values._replace(thread=numbers.searchsorted(values.thread)),
        warnings=[*process.warnings, *losses, *builder.problems],
        others=(),
    )
