"""What is wrong with a parallel job as a whole: missing ranks, uncounted calls, and CPUs with too much to do."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ProcessRow, WarningRow
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Ids, Mask
from hpcscope.analysis.spelling import spell_ranges
from hpcscope.runtime.cache.metrics import simulation_of
from hpcscope.runtime.measurement import Manifest
from hpcscope.runtime.model import BUSY_SHARE
from hpcscope.runtime.mpi.model import MPI_CALL

NAMED_SPANS = 8
LARGEST_JOB = 1 << 22  # a larger size is damage
UNCOUNTED = "MPI calls are sampled but not counted or traced"  # shim/mpi/attach.c says this of a library

_MPI_FUNCTION = re.compile(r"P?MPI_[A-Z][a-z_]+")


def warnings(selection: Selection) -> list[WarningRow]:
    database = selection.database
    nodes = {process.node for process in selection.processes}
    neighbours = [row for row in database.processes if row.node in nodes]
    if database.manifest.imported_from == "hpctoolkit":  # it wraps no calls, and may keep only some ranks
        return []
    return [*_missing(database), *_uncounted(database), *_oversubscribed(neighbours)]


def _spell(noun: str, numbers: Ids) -> str:
    """They are sorted, and may be millions."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1)[:NAMED_SPANS] + 1)
    named = spell_ranges(range(run[0], run[-1] + 1) for run in runs[:NAMED_SPANS])
    more = f",... ({len(numbers):,} in all)" if runs[NAMED_SPANS:] else ""
    return f"{noun}{'s' * (len(numbers) > 1)} {named}{more}"


def _chosen(size: int, run: Manifest) -> Mask:
    """The ranks that --ranks or -f left to be measured. A fraction is spread evenly, and starts with rank 0."""
    if run.fraction:
        part, whole = run.fraction
        return np.arange(size) * part % whole < part
    chosen = np.full(size, not run.ranks)
    for first, last in run.ranks or ():
        chosen[first : last + 1] = True
    return chosen


def _missing(database: Database) -> Iterator[WarningRow]:
    # Where the launcher does not tell the size, gaps still show.
    sizes = [(row.rank, row.job_size or row.rank + 1) for row in database.processes if row.rank is not None]
    size = max((size for _, size in sizes if size <= LARGEST_JOB), default=0)
    is_missing = _chosen(size, database.manifest.run)
    is_missing[[rank for rank, _ in sizes if rank < size]] = False
    if is_missing.any():
        yield WarningRow(
            "missing ranks",
            f"{_spell('rank', np.flatnonzero(is_missing))} of {size:,} left no data; "
            "check that every rank starts under pyrun, and that every node sees this directory",
        )


def _uncounted(database: Database) -> Iterator[WarningRow]:
    """The shim sees only what shared libraries export. A partial run may lie within a call that began before it."""
    if simulation_of(database.manifest.run):  # which wraps nothing
        return
    is_told = any(UNCOUNTED in warning.text for warning in database.warnings)
    if is_told or database.manifest.run.measures_part or any(row.kind == MPI_CALL for row in database.functions):
        return
    if modules := [
        row.module for row in database.functions if row.module != NONE and _MPI_FUNCTION.fullmatch(row.name)
    ]:
        name = os.path.basename(database.modules[modules[0]].path)
        yield WarningRow(
            "uncounted MPI", f"the MPI in {name} could not be wrapped, so {UNCOUNTED}; link with MPI's shared library"
        )


def _busy(processes: list[ProcessRow]) -> list[ProcessRow]:
    """Without the scripts that wrap a rank and wait for it."""
    working = [row for row in processes if row.rank is not None and row.cpus and row.busy_threads]
    most = defaultdict[int | None, float](float)
    for row in working:
        most[row.rank] = max(most[row.rank], row.busiest_thread_ns)
    return [row for row in working if row.busiest_thread_ns >= BUSY_SHARE * most[row.rank]]


def _most_at_once(processes: list[ProcessRow]) -> int:
    changes = [change for row in processes for change in ((row.start_ns, 1, row), (row.end_ns, -1, row))]
    changes.sort(key=lambda change: change[:2])
    return max(accumulate(sign * row.busy_threads for _, sign, row in changes), default=0)


def _oversubscribed(processes: list[ProcessRow]) -> Iterator[WarningRow]:
    by_node = defaultdict[str, defaultdict[int, list[ProcessRow]]](lambda: defaultdict(list))
    for row in _busy(processes):
        by_node[row.node][int(row.cpus or "0", 16)].append(row)
    for node, by_mask in by_node.items():
        everything = 0
        for mask in by_mask:
            everything |= mask
        # A set of CPUs must carry every process that can run nowhere else. The widest that is short tells most.
        for mask in sorted({everything, *by_mask}, key=lambda mask: (-mask.bit_count(), mask)):
            confined = [row for inner, rows in by_mask.items() if not inner & ~mask for row in rows]
            if (threads := _most_at_once(confined)) > mask.bit_count():
                ranks = _spell("rank", np.unique([row.rank or 0 for row in confined]))
                cpus = _spell("CPU", np.array([cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1]))
                yield WarningRow(
                    "oversubscribed",
                    f"cores are oversubscribed: {threads:,} busy threads of {ranks} shared {cpus} on {node}; "
                    "start fewer ranks or threads, or bind each rank to more cores",
                )
                break
