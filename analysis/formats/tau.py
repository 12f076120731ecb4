"""TAU's profiles, which ParaProf reads: a text file for each thread and metric."""

import math
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import numpy as np

from hpcscope import __version__
from hpcscope.analysis.database import trees
from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import NANOSECONDS, MetricRow
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, sum_by, sum_ranges
from hpcscope.analysis.formats.calltree import CallTree, Cells, distinct, first_spare_rank
from hpcscope.errors import printable
from hpcscope.progress import track
from hpcscope.runtime.gpu.model import GPU_CALL, GPU_KERNEL
from hpcscope.runtime.model import REGION
from hpcscope.runtime.mpi.model import MPI_CALL

TIME = "TIME"
# A row spells its whole path, so the size of a file grows with the square of the depth.
DEEPEST = 256
# Under pandas 3, Hatchet fails unless all threads have the same paths. ParaProf skips the rows that this adds.
MOST_PADDED_ROWS = 100_000
LONGEST_FOLDER = 100
GROUPS = {MPI_CALL: "MPI", GPU_CALL: "GPU_API", GPU_KERNEL: "GPU_KERNEL", REGION: "TAU_USER"}
DEFAULT_GROUP = "TAU_DEFAULT"
# The format has no escapes, and its readers take these for syntax.
SYNTAX = {'"': "'", "=>": "= >", "[{": "[ {", "[@]": "[ @]"}


class Timer(NamedTuple):
    name: str
    group: str


ROOT = Timer(".TAU application", DEFAULT_GROUP)


def export(selection: Selection, path: Path) -> Sequence[str]:
    database, tree = selection.database, CallTree(selection)
    numbering = Numbering[Timer]()
    functions, of_node = np.unique(tree.function, return_inverse=True)
    timer_of_node = numbering.of(_timer(database, function) for function in functions.tolist())[of_node]
    timers, depth = list(numbering), trees.depths(tree.parent)

    names = distinct([TIME, *(printable(row.name) for row in tree.metrics[1:])])
    words = distinct([re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:LONGEST_FOLDER] for name in names])
    folders = [path / f"MULTI__{word}" for word in words] if names[1:] else [path]
    for folder in folders:
        folder.mkdir(exist_ok=True)
    file_names, padded = _file_names(selection), len(depth) * len(selection.profiles) <= MOST_PADDED_ROWS
    for profile, cells in track(tree.cells(), "Writing the profiles", len(selection.profiles)):
        rows = _Rows(tree, depth, timer_of_node, cells, padded=padded)
        for number, (metric, name, word, folder) in enumerate(zip(tree.metrics, names, words, folders, strict=True)):
            with (folder / file_names[profile]).open("w", encoding="utf-8") as file:
                file.write(f"{len(rows)} templated_functions_MULTI_{word}\n")
                metadata = _metadata(database, profile, metric, name)
                file.write(f"# Name Calls Subrs Excl Incl ProfileCalls # <metadata>{metadata}</metadata>\n")
                file.writelines(rows.lines(timers, number, 1000 if metric.unit == NANOSECONDS else 1))
                file.write("0 aggregates\n0 userevents\n# eventname numevents max min mean sumsqr\n")
    if depth.max() > DEEPEST:
        return [f"call paths end at {DEEPEST} frames, which take the cost of deeper ones; the flat rows are exact"]
    return ()


def _plain(text: str) -> str:
    text = printable(text).strip()
    for syntax, harmless in SYNTAX.items():
        text = text.replace(syntax, harmless)
    return text


def _timer(database: Database, function: int) -> Timer:
    if function == NONE:
        return ROOT
    row = database.functions[function]
    # TAU may add a place in the source. Under pandas 3, Hatchet fails if some rows have one, and the root never has.
    name = _plain(row.name) or "<unnamed>"
    return Timer(f"{name} ()" if name == ROOT.name else name, GROUPS.get(row.kind, DEFAULT_GROUP))


def _file_names(selection: Selection) -> dict[int, str]:
    """A node is a rank, or all processes without one. Hatchet ignores the context, so they share its threads."""
    database = selection.database
    spare = first_spare_rank(database)
    node_of = [spare if row.rank is None else row.rank for row in database.processes]
    profiles_of = defaultdict(list)
    for profile, row in enumerate(database.profiles):
        profiles_of[row.process].append(profile)
    names, threads = {}, Counter[int]()
    for process in sorted(profiles_of, key=lambda process: -database.processes[process].busiest_thread_ns):
        node, first = node_of[process], threads[node_of[process]]
        for profile in profiles_of[process]:
            thread = first + database.profiles[profile].thread
            names[profile], threads[node] = f"profile.{node}.0.{thread}", thread + 1
    return names


def _metadata(database: Database, profile: int, metric: MetricRow, name: str) -> str:
    thread = database.profiles[profile]
    process = database.processes[thread.process]
    facts = {
        "Metric Name": name,
        "Metric Description": f"{metric.name}: {metric.description}",
        "Metric Unit": "microseconds" if metric.unit == NANOSECONDS else metric.unit,
        "Hostname": process.node,
        "Command Line": shlex.join(process.commands[-1] if process.commands else ()),
        "pid": process.pid,
        "tid": thread.tid,
        "Thread Name": thread.name,
        "Starting Timestamp": thread.start_ns // 1000,
        "Ending Timestamp": thread.end_ns // 1000,
        "Creator": f"hpcscope {__version__}",
    }
    # The line's columns end at its last "#".
    texts = {key: escape(printable(str(value)), {"#": "&#35;"}) for key, value in facts.items()}
    return "".join(f"<attribute><name>{key}</name><value>{text}</value></attribute>" for key, text in texts.items())


class _Rows:
    """One thread's: the root, a flat row for each function, and one for each path. All metrics have the same."""

    def __init__(self, tree: CallTree, depth: Ids, timer_of_node: Ids, cells: Cells, *, padded: bool) -> None:
        visited = np.union1d(tree.ancestry.of(cells.node), [0])
        nodes = np.arange(len(depth)) if padded else visited
        self._cells, self._row_of_cell = cells, np.searchsorted(nodes, cells.node)
        self._end, self._depth, self._timer = (
            np.searchsorted(nodes, tree.end[nodes]),
            depth[nodes],
            timer_of_node[nodes],
        )
        self._flat_timers, self._flat = np.unique(self._timer, return_inverse=True)
        self._is_outermost = trees.outermost(np.arange(len(nodes)), self._end, self._flat)
        self._paths = np.flatnonzero(self._depth <= DEEPEST)[1:]

        # ParaProf drops a row without calls. Where they were not counted, TAU's own sampler gives the samples.
        visits, samples = self._exclusive(tree.visits), sum_ranges(self._end, self._exclusive(tree.samples))
        calls = np.where(visits > 0, visits, samples).clip(min=1) * np.isin(nodes, visited)
        calls[0] = 1
        callees = sum_by(np.searchsorted(nodes, tree.parent[nodes[1:]]), calls[1:], len(nodes))
        self._calls, self._callees = self._by_row(calls, calls), self._by_row(callees, callees)

    def __len__(self) -> int:
        return len(self._flat_timers) + len(self._paths)

    def _exclusive(self, metric: int) -> Amounts:
        own = self._cells.metric == metric
        return sum_by(self._row_of_cell[own], self._cells.value[own], len(self._end))

    def _by_row(self, for_flat: Amounts, for_paths: Amounts) -> list[float]:
        return [*sum_by(self._flat, for_flat, len(self._flat_timers)).tolist(), *for_paths[self._paths].tolist()]

    def _timers(self, timers: list[Timer]) -> Iterator[tuple[str, str]]:
        yield from (timers[timer] for timer in self._flat_timers.tolist())
        path = [ROOT.name]
        for depth, timer in zip(self._depth[self._paths].tolist(), self._timer[self._paths].tolist(), strict=True):
            path[depth:] = [timers[timer].name]
            yield " => ".join(path), f"TAU_CALLPATH|{timers[timer].group}"

    def lines(self, timers: list[Timer], metric: int, per_unit: int) -> Iterator[str]:
        own = self._exclusive(metric)
        whole = np.maximum(sum_ranges(self._end, own), own)
        exclusive = self._by_row(own / per_unit, np.where(self._depth == DEEPEST, whole, own) / per_unit)
        inclusive = self._by_row(whole * self._is_outermost / per_unit, whole / per_unit)
        inclusive[0] = math.ceil(inclusive[0])  # Hatchet reads the first row as integers
        columns = self._timers(timers), self._calls, self._callees, exclusive, inclusive
        for (name, group), calls, callees, excl, incl in zip(*columns, strict=True):
            yield f'"{name}" {calls:.0f} {callees:.0f} {_number(excl)} {_number(incl)} 0 GROUP="{group}" \n'


def _number(amount: float) -> str:
    return f"{amount:.3f}".rstrip("0").rstrip(".")
