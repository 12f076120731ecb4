"""Spreads work over as many processes as the cores, the memory and the amount of work justify."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from hpcscope.errors import HpcscopeError

Item = TypeVar("Item")
Result = TypeVar("Result")

# A worker starts an interpreter and imports numpy, so it must save more time than that takes.
SECONDS_WORTH_A_WORKER = 0.5
IDLE_WORKER_BYTES = 100 << 20
QUEUED_PER_WORKER = 2


def _cgroup_limits(name: str) -> Iterator[list[int]]:
    """The numbers in a cgroup v2 limit file, for each enclosing group that sets it. Batch jobs and containers do."""
    try:
        memberships = Path("/proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return
    for group in (Path(line.removeprefix("0::/")) for line in memberships if line.startswith("0::/")):
        for enclosing in (group, *group.parents):
            try:
                yield [int(word) for word in Path("/sys/fs/cgroup", enclosing, name).read_text().split()]
            except (OSError, ValueError):
                continue


def available_cores() -> int:
    quotas = [-(-quota // period) for quota, period in _cgroup_limits("cpu.max")]
    return min([len(os.sched_getaffinity(0)), *quotas])


def available_memory() -> int:
    import psutil

    return min([int(psutil.virtual_memory().available), *(limit for (limit,) in _cgroup_limits("memory.max"))])


def worker_count(jobs: int | None, tasks: int, seconds: float, task_bytes: int = 0) -> int:
    """How many processes to use for `tasks` that one process would finish in about `seconds`.

    `jobs` is the user's `-j`, which replaces the limits set by cores and memory. `task_bytes` is the memory that the
    largest task needs.
    """
    useful = min(tasks, int(seconds / SECONDS_WORTH_A_WORKER))
    if useful <= 1:
        return 1
    if jobs is None:
        jobs = min(available_cores(), available_memory() // (IDLE_WORKER_BYTES + task_bytes))
    return max(1, min(useful, jobs))


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """Like `map`, in order, with only a few results held at a time. One worker means this process.

    With more, the function, the items and the results must be picklable.
    """
    if workers <= 1:
        yield from map(function, items)
        return

    import multiprocessing
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

    # Forking would copy locks that the threads of pyarrow and of the progress bar may hold.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), initializer=_follow_parent)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= workers * QUEUED_PER_WORKER:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise HpcscopeError("a worker process was killed, perhaps for want of memory; try again with -j 1") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Make a worker end quietly on Ctrl-C, and when its parent is killed."""
    import multiprocessing

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=exit_with_parent, daemon=True).start()
