"""How a trial went. pyrun is gone by then, so this comes from the headers of the processes' files."""

import contextlib
import itertools
import os
import time
from typing import Any, BinaryIO, NamedTuple

from hpcscope.runtime import records
from hpcscope.runtime.blocks import STILL_GOING, BadHeaderError, BlockScan, read_header
from hpcscope.runtime.clock import Clock
from hpcscope.runtime.directory import PROCESS_SUFFIX, PROCESSES
from hpcscope.runtime.liveness import can_see, is_alive
from hpcscope.runtime.trials.history import Trial

EXITED, KILLED, RUNNING = "exited", "killed", "running"
UNFINISHED = "unfinished"  # killed or still running, on a host that we cannot see
UNKNOWN = "unknown"  # it left nothing readable, or went on as a program that was not measured
_WORST_FIRST = (RUNNING, UNFINISHED, KILLED, UNKNOWN, EXITED)

EXIT = records.constant("ENDING_EXIT")
THREAD_BLOCK = records.constant("BLOCK_THREAD")
# Most threads start early, and a long trace would take seconds to pass over.
BLOCKS_TO_SEARCH = 500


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
    files, size, is_partly_elsewhere = [], 0, False
    with contextlib.suppress(OSError), os.scandir(trial.path / PROCESSES) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if entry.name.endswith(PROCESS_SUFFIX) and entry.is_file():
                    size += entry.stat().st_size
                    files.append(entry)
                else:
                    is_partly_elsewhere |= entry.is_symlink()

    # A script may have started thousands of processes, but only the command's own ending counts.
    pid = trial.label.pid
    lives = _lives([file for file in files if pid is None or f"-{pid}-" in file.name])
    commands = _commands(lives, pid)
    states = {life.state for life in commands}
    if is_partly_elsewhere and (pid is None or not commands):
        states.add(UNFINISHED)
    if not commands:
        return Outcome(next(iter(states), UNKNOWN), None, None, size)

    state = min(states, key=_WORST_FIRST.index)
    statuses = [life.header["exit_status"] for life in commands if life.state == EXITED]
    failure = next((status for status in statuses if status > 0), None)
    if state == KILLED and failure:  # a launcher kills the other ranks when one fails
        state = EXITED
    # A killed command may have been waiting for its children, which showed life for longer.
    witnesses = _lives(files) if pid is not None and state in (KILLED, UNFINISHED) else commands
    elapsed_ns = max(life.end_ns for life in witnesses or commands) - min(life.start_ns for life in commands)
    status = (failure or (0 if 0 in statuses else None)) if state == EXITED else None
    return Outcome(state, status, max(0, elapsed_ns), size)


def _commands(lives: list[_Life], pid: int | None) -> list[_Life]:
    """The processes that pyrun became: one, or the first of each rank."""
    firsts: dict[int, _Life] = {}
    for life in sorted(lives, key=lambda life: life.start_ns):
        if pid in (None, life.header["pid"]):
            firsts.setdefault(life.header["rank"] if pid is None else 0, life)
    return list(firsts.values())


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
