"""What is wrong with a parallel job as a whole: ranks that left no data, and CPUs with too much to do."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ProcessRow, WarningRow
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.spelling import spell_numbers
from hpcscope.runtime.launchers.subset import includes
from hpcscope.runtime.model import BUSY_SHARE

NAMED_SPANS = 8
LARGEST_JOB = 1 << 22  # a larger size is damage


def warnings(selection: Selection) -> list[WarningRow]:
    database = selection.database
    nodes = {process.node for process in selection.processes}
    return [*_missing(database), *_oversubscribed([row for row in database.processes if row.node in nodes])]


def _spell(noun: str, numbers: set[int]) -> str:
    spans = spell_numbers(numbers).split(",")
    if len(spans) > NAMED_SPANS:
        spans[NAMED_SPANS:] = [f"... ({len(numbers):,} in all)"]
    return f"{noun}{'s' * (len(numbers) > 1)} {','.join(spans)}"


def _missing(database: Database) -> Iterator[WarningRow]:
    run = database.manifest.run
    present = {process.rank for process in database.processes if process.rank is not None}
    # Where the launcher does not tell the size, gaps still show.
    size = max((max(row.job_size or 0, row.rank + 1) for row in database.processes if row.rank is not None), default=0)
    expected = range(size if size <= LARGEST_JOB else 0)
    if missing := {rank for rank in expected if rank not in present and includes(rank, run.ranks, run.fraction)}:
        yield WarningRow(
            "missing ranks",
            f"{_spell('rank', missing)} of {size:,} left no data; "
            "check that every rank starts under pyrun, and that every node sees this directory",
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
                ranks = _spell("rank", {row.rank or 0 for row in confined})
                cpus = _spell("CPU", {cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1})
                yield WarningRow(
                    "oversubscribed",
                    f"cores are oversubscribed: {threads:,} busy threads of {ranks} shared {cpus} on {node}; "
                    "start fewer ranks or threads, or bind each rank to more cores",
                )
                break
