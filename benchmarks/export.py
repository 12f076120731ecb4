"""Every export of a generated trace, and of one that is ten times as long. Arguments choose among the formats."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from causes.simulator import EPOCH_NS, PERIOD_NS, Job
from hpcscope.analysis.formats.exporters import EXPORTERS
from hpcscope.runtime import model
from hpcscope.runtime.mpi.model import Message, Messages
from support.commands import BIN

RANKS = 4
STEPS = 12_500  # on each rank of the shorter run
SAMPLES_PER_STEP = 2
FUNCTIONS = 500
STEP_NS = SAMPLES_PER_STEP * PERIOD_NS
CALL_NS = 50_000
MOST_TIME, MOST_MEMORY = 12, 2


class Ring(Job):
    """In each step a rank computes, sends to the next rank, and receives from the one before."""

    def __init__(self, steps):
        super().__init__(RANKS)
        self._steps, first = steps, self.ranks[0]
        self._leaves = np.array([first.context("solve", f"phase_{n % 8}", f"function_{n}") for n in range(FUNCTIONS)])
        self._calls = [first.context("solve", name) for name in ("MPI_Send", "MPI_Recv")]
        for rank in self.ranks:
            rank.paths, rank.now = first.paths, steps * STEP_NS

    def _process(self, number, start_ns):
        times = EPOCH_NS + PERIOD_NS // 2 + PERIOD_NS * np.arange(self._steps * SAMPLES_PER_STEP)
        leaves = np.random.default_rng(number).choice(self._leaves, len(times))
        contexts, counts = np.unique(leaves, return_counts=True)
        begin = EPOCH_NS + (STEP_NS * np.arange(1, self._steps + 1)[:, None] - [4 * CALL_NS, 2 * CALL_NS]).ravel()
        zeros = np.zeros_like(begin)

        def each_step(send, receive):
            return np.tile([send, receive], self._steps)

        kind, partner = each_step(Message.SEND, Message.RECEIVE), each_step(number + 1, number - 1) % RANKS
        process = super()._process(number, start_ns)
        return replace(
            process,
            metrics=[model.Metric("CPUTIME", "nanoseconds", "CPU time", True)],
            values=model.Values(0 * contexts, contexts, 0 * contexts, counts * float(PERIOD_NS), counts * 1.0),
            trace=lambda: iter([model.TracePiece(0, times, leaves)]),
            calls=lambda: model.Calls(zeros, begin, zeros + CALL_NS, each_step(*self._calls)),
            mpi=replace(
                process.mpi, messages=lambda: Messages(zeros, begin, kind, zeros, partner, zeros, zeros + 8, zeros)
            ),
        )


def generate(steps, folder):
    Ring(steps).save(folder)


def cost(database, name):
    """Seconds of CPU time, and the peak of resident memory in megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen([BIN / "pyprof", "export", "--format", name, database, "-o", Path(folder, "out")])
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main():
    with tempfile.TemporaryDirectory() as folder:
        databases = {steps: Path(folder, str(steps)) for steps in (STEPS, 10 * STEPS)}
        # In another process, because a child starts with its parent's peak of memory.
        with multiprocessing.Pool(1) as pool:
            pool.starmap(generate, databases.items())
        records = RANKS * STEPS * (SAMPLES_PER_STEP + 4)
        print(f"{records:,} and {10 * records:,} samples, calls and halves of messages on {RANKS} ranks")
        print(f"targets: at most {MOST_TIME} times the CPU time and {MOST_MEMORY} times the memory")
        for name in sys.argv[1:] or EXPORTERS:
            (seconds, megabytes), (more_seconds, more_megabytes) = (cost(one, name) for one in databases.values())
            time, memory = more_seconds / seconds, more_megabytes / megabytes
            print(
                f"{name:11}{seconds:6.2f} s to {more_seconds:6.2f} s ({time:4.1f} times)"
                f"{megabytes:6.0f} MB to {more_megabytes:4.0f} MB ({memory:4.2f} times)"
                f"{'  MISSED' * (time > MOST_TIME or memory > MOST_MEMORY)}"
            )


if __name__ == "__main__":
    main()
