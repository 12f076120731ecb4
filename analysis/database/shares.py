"""Divides the merging of processes among workers."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from hpcscope.analysis.database.merge import Share
from hpcscope.analysis.database.team import Team
from hpcscope.progress import track
from hpcscope.workers import parallel_map, worker_count

MEMORY_PER_WORKER = 500 << 20
SHARES_PER_WORKER = 2

Part = TypeVar("Part")


def merge_in_shares(
    merge: Callable[[Iterable[Part]], Share], parts: Sequence[Part], seconds: float, jobs: int | None, team: Team | None
) -> Iterable[Share]:
    workers = team.size if team else worker_count(jobs, len(parts), seconds, MEMORY_PER_WORKER)
    count = min(len(parts), workers if team or workers == 1 else workers * SHARES_PER_WORKER)
    shares = [parts[len(parts) * index // count : len(parts) * (index + 1) // count] for index in range(count)]
    if team:
        return team.map(merge, shares)
    if count == 1:
        return [merge(track(parts, "Merging processes", len(parts)))]
    return track(parallel_map(merge, shares, workers), "Merging processes", count)
