"""How a trial went. pyrun is gone by then, so this comes from the headers of the processes' files."""

import contextlib
import itertools
import os
import time
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from hpcscope.runtime import records
from hpcscope.runtime.blocks import STILL_GOING, BadHeaderError, BlockScan, read_header
from hpcscope.runtime.cache import files as cache_files
from hpcscope.runtime.clock import Clock
from hpcscope.runtime.directory import PROCESS_SUFFIX, PROCESSES
from hpcscope.runtime.liveness import can_see, host_name, is_alive
from hpcscope.runtime.trials.history import Trial

EXITED, KILLED, RUNNING = "exited", "killed", "running"
UNFINISHED = "unfinished"  # killed or still running, on a host that we cannot see
UNKNOWN = "unknown"  # it left nothing readable, or went on as a program that was not measured
_WORST_FIRST = (RUNNING, UNFINISHED, KILLED, UNKNOWN, EXITED)

EXIT = records.constant("ENDING_EXIT")
THREAD_BLOCK = records.constant("BLOCK_THREAD")
# Most threads start early, and a long trace would take seconds to pass over.
BLOCKS_TO_SEARCH = 500
# The output may be a folder with other things in it, so only these count beside the processes' files.
OTHER_RECORDINGS = (cache_files.FOLDER, cache_files.SIZES, "gpubins")


class Outcome(NamedTuple):
    state: str
    exit_status: int | None
    elapsed_ns: int | None  # up to now, or to the last sign of life, if it has not ended by itself
    recorded_bytes: int


class _Life(NamedTuple):
    header: dict[str, Any]
    state: str
    start_ns: int
    end_ns: int


def outcome_of(trial: Trial) -> Outcome:
    files, is_partly_elsewhere = [], False
    size = sum(_bytes_below(trial.path / name) for name in OTHER_RECORDINGS)
    with contextlib.suppress(OSError), os.scandir(trial.path / PROCESSES) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if entry.name.endswith(PROCESS_SUFFIX) and entry.is_file():
                    size += entry.stat().st_size
                    files.append(entry)
                else:
                    is_partly_elsewhere |= entry.is_symlink()

    # A script may have started thousands of processes, but only the command's own ending counts.
    own = _own_process(trial, files)
    commands = own or _outermost(_lives(files))
    states = {life.state for life in commands}
    if is_partly_elsewhere and not own:
        states.add(UNFINISHED)
    if not commands:
        return Outcome(next(iter(states), UNKNOWN), None, None, size)

    state = min(states, key=_WORST_FIRST.index)
    statuses = [life.header["exit_status"] for life in commands if life.state == EXITED]
    failure = next((status for status in statuses if status > 0), None)
    if state == KILLED and failure:  # a launcher kills the other ranks when one fails
        state = EXITED
    # A killed command may have been waiting for its children, which showed life for longer.
    witnesses = _lives(files) if own and state in (KILLED, UNFINISHED) else commands
    elapsed_ns = max(life.end_ns for life in witnesses or commands) - min(life.start_ns for life in commands)
    status = (failure or (0 if 0 in statuses else None)) if state == EXITED else None
    return Outcome(state, status, max(0, elapsed_ns), size)


def _bytes_below(top: Path) -> int:
    total = 0
    for folder, _, names in os.walk(top):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total


def _own_process(trial: Trial, files: list[os.DirEntry[str]]) -> list[_Life]:
    """The one that pyrun became. There is none for ranks, or for a launcher, which is not measured."""
    pid, host = trial.label.pid, str(trial.manifest.host.get("name"))
    lives = _lives([file for file in files if f"-{pid}-" in file.name])
    lives = [life for life in lives if life.header["pid"] == pid and host.startswith(host_name(life.header))]
    return sorted(lives, key=lambda life: life.start_ns)[:1]


def _outermost(lives: list[_Life]) -> list[_Life]:
    """Each rank's first process, and those that the same unmeasured parent started later."""
    starters: dict[int, int] = {}
    for life in sorted(lives, key=lambda life: life.start_ns):
        starters.setdefault(life.header["rank"], life.header["parent_pid"])
    firsts = (life for life in lives if life.header["parent_pid"] == starters[life.header["rank"]])
    return sorted(firsts, key=lambda life: life.start_ns)


def _lives(files: list[os.DirEntry[str]]) -> list[_Life]:
    lives = []
    for path in files:
        with contextlib.suppress(OSError, BadHeaderError), open(path, "rb", buffering=0) as file:
            lives.append(_life(file))
    return lives


def _life(file: BinaryIO) -> _Life:
    header = read_header(file)
    clock = Clock(header)
    if header["ending"] != STILL_GOING:
        return _Life(header, EXITED if header["ending"] == EXIT else UNKNOWN, clock.start, clock.at(header["end_ns"]))
    if is_alive(header):
        return _Life(header, RUNNING, clock.start, clock.at(time.monotonic_ns()))
    threads = (
        records.split_record(block.data, records.THREAD)[0]
        for block in itertools.islice(BlockScan(file, header), BLOCKS_TO_SEARCH)
        if block.kind == THREAD_BLOCK and len(block.data) >= records.THREAD.itemsize
    )
    signs = (clock.at(thread[name]) for thread in threads for name in ("last_ns", "call_start_ns", "end_ns"))
    return _Life(header, KILLED if can_see(header) else UNFINISHED, clock.start, max(signs, default=clock.start))
