"""Pairs the processes of a run with those of its repetitions: by rank, and then in order of their start."""

import functools
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from hpcscope.runtime import directory
from hpcscope.runtime.blocks import BadHeaderError, read_header


class _Roster(NamedTuple):
    by_rank: dict[int, list[Path]]
    place: dict[Path, tuple[int, int]]  # a rank, and an index among its processes


@functools.lru_cache(64)
def _listing(processes: Path, _changed_ns: int) -> list[Path]:
    return sorted(processes.glob(f"*{directory.PROCESS_SUFFIX}"))


@functools.lru_cache(64)
def _roster(processes: Path, changed_ns: int) -> _Roster:
    starts = []
    for path in filter(Path.is_file, _listing(processes, changed_ns)):
        try:
            with path.open("rb") as file:
                header = read_header(file)
        except (OSError, BadHeaderError):
            continue
        starts.append((header["birth_ticks"], header["pid"], header["rank"], path))
    roster = _Roster(defaultdict(list), {})
    for _, _, rank, path in sorted(starts):
        roster.place[path] = rank, len(roster.by_rank[rank])
        roster.by_rank[rank].append(path)
    return roster


def _changed_ns(processes: Path) -> int:
    return processes.stat().st_mtime_ns if processes.is_dir() else 0


def counterparts(process_file: Path, repetition: Path) -> list[Path]:
    """If the repetition had more processes, the last one stands for the rest."""
    folders = process_file.parent, repetition / directory.PROCESSES
    own, other = (_roster(folder, _changed_ns(folder)) for folder in folders)
    if process_file not in own.place:
        return []
    rank, index = own.place[process_file]
    return other.by_rank[rank][index : None if index + 1 == len(own.by_rank[rank]) else index + 1]


@functools.lru_cache(64)
def _firsts(processes: Path, changed_ns: int) -> set[Path]:
    return set({path.name.rpartition("-")[0]: path for path in reversed(_listing(processes, changed_ns))}.values())


def is_first_of_its_pid(process_file: Path) -> bool:
    """Valgrind's files go by pid, so where one was used twice, the first process gets them all."""
    return process_file in _firsts(process_file.parent, _changed_ns(process_file.parent))
