"""How often `pyprof diff --fail-above 5` fails on this machine: for identical runs, and for a planted slowdown."""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np

from hpcscope.analysis.database.selection import select
from hpcscope.analysis.database.store import open_source
from hpcscope.analysis.diagnosis.diff import Verdict, compare
from hpcscope.analysis.diagnosis.diff_rows import Study
from support.commands import run
from support.tools import build

# Rounds, and the work of the functions besides `smooth`, which is a third of each run.
PROGRAMS = {
    "bound by latency, long calls": (5, 400, 0, 0),
    "bound by latency, calls under 1 ms": (1000, 400, 0, 0),
    "bound by throughput and caches too": (5, 0, 330, 4),
}
SMOOTH, SLOWER = 200, 240
LIMIT, LEAST, DRIFT = 0.05, 0.01, 0.1
REPEATS = 3


def failures(selections):
    """The names of the rows that fail, with None for the total; and that of the first row."""
    found = compare(Study([one.database for one in selections]), selections, "function", DRIFT)
    rows = np.flatnonzero(found.suspects(LIMIT, LEAST) & (found.changes.verdict == Verdict.CHANGED))
    total = [None] * bool(found.total.above(LIMIT)[0] and found.total.verdict[0] == Verdict.CHANGED)
    return [*map(found.function, rows), *total], found.function(found.order[0])


def describe(title, same, slower):
    totals = np.array([one.total for one in same]) / 1e9
    print(f"{title}: {len(same)} runs of {totals.min():.2f} to {totals.max():.2f} s")
    random = np.random.default_rng(0)
    for repeats in (1, REPEATS):

        def some(runs, count):
            return [runs[index] for index in random.choice(len(runs), count, replace=False)]

        alarms = [bool(failures(some(same, 2 * repeats))[0]) for _ in range(200)]
        planted = [failures(some(same, repeats) + some(slower, repeats)) for _ in range(200)]
        print(
            f"  --repeats {repeats}: identical runs fail {np.mean(alarms):.0%}; the slowdown is first "
            f"{np.mean([first == 'smooth' for _, first in planted]):.0%} and fails "
            f"{np.mean(['smooth' in failed for failed, _ in planted]):.0%}"
        )


def measure(program, output, rounds, *work):
    run("pyrun", "-o", output, program, rounds, *work)
    with open_source(output, tell=print) as database:
        return select(database)


def main(turns):
    with tempfile.TemporaryDirectory() as folder:
        program = build(Path(folder) / "drifting", "studies/drifting.c")
        outputs = (Path(folder) / f"m{number}" for number in itertools.count())
        for title, (rounds, *others) in PROGRAMS.items():
            work = [SMOOTH, SLOWER, SMOOTH] * turns
            runs = [measure(program, next(outputs), rounds, smooth, *others) for smooth in work]
            describe(title, runs[0::3] + runs[2::3], runs[1::3])


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else REPEATS)
