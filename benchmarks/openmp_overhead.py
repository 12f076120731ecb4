"""What measuring adds to an OpenMP region, a barrier and a task. Arguments are the sizes of the teams to try."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.commands import BIN
from support.machines import OPTIMISED
from support.tools import PROGRAMS, build

HERE = Path(__file__).resolve().parent
ROUNDS = 5
RUNTIMES = {"libgomp": "gcc", "libomp": "clang"}
OPTIONS = {"pyrun": [], "pyrun -t": ["-t"], "pyrun -e REALTIME": ["-e", "REALTIME"]}


def costs(folder, program, team):
    """For each way to run it, the median nanoseconds of the three constructs."""
    commands = {"alone": []} | {name: [BIN / "pyrun", *words, "-o", folder / "m"] for name, words in OPTIONS.items()}
    rounds = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, before in commands.items():
            shutil.rmtree(folder / "m", ignore_errors=True)
            result = subprocess.run([*before, program, str(team)], capture_output=True, check=True)
            rounds[name].append([float(word) for word in result.stdout.split()])
    return {name: [statistics.median(column) for column in zip(*rows, strict=True)] for name, rows in rounds.items()}


def main(folder, teams):
    print(f"Nanoseconds alone, and what measuring adds. Medians of {ROUNDS} rounds.")
    print(f"  {'':38}{'region':>9}{'barrier':>9}{'task and its wait':>19}")
    for runtime, compiler in RUNTIMES.items():
        try:
            flags = [*OPTIMISED, "-fopenmp", f"-I{PROGRAMS}/shim"]
            program = build(folder / runtime, HERE / "openmp.c", compiler=compiler, flags=flags)
        except (AssertionError, pytest.skip.Exception):
            print(f"{runtime} is left out: it needs the system packages {compiler} and {runtime}-dev")
            continue
        for team in teams:
            found = costs(folder, program, team)
            for name, values in found.items():
                pairs = zip(values, found["alone"], strict=True)
                region, barrier, task = (
                    f"{own:.0f}" if name == "alone" else f"{own - base:+.0f}" for own, base in pairs
                )
                print(f"  {runtime:8}team of {team:<4}{name:18}{region:>9}{barrier:>9}{task:>19}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), [int(word) for word in sys.argv[1:]] or [1, 2])
