"""What it costs to begin and end a named region."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from support.commands import BIN
from support.machines import OPTIMISED
from support.tools import PROGRAMS, ROOT, build

HERE = Path(__file__).resolve().parent
ROUNDS = 3
IN_PYTHON = """
import time, hpcscope
start = time.thread_time_ns()
for _ in range(100_000):
    with hpcscope.region("exchange"):
        pass
print((time.thread_time_ns() - start) / 100_000)
"""


def costs(output, before, command):
    rounds = []
    for _ in range(ROUNDS):
        shutil.rmtree(output, ignore_errors=True)
        rounds.append(map(float, subprocess.run([*before, *command], capture_output=True, check=True).stdout.split()))
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def main(folder):
    flags = [*OPTIMISED, f"-I{PROGRAMS}/shim", f"-I{ROOT}/src/hpcscope/include"]
    commands = [build(folder / "regions", HERE / "regions.c", flags=flags)], [sys.executable, "-c", IN_PYTHON]
    pyrun = [BIN / "pyrun", "-o", folder / "m"]
    print(f"CPU nanoseconds for a begin and its end. Medians of {ROUNDS} rounds.")
    print(f"  {'':10}" + "".join(f"{title:>12}" for title in ("C", "nested", "100 names", "Python")))
    for name, before in {"alone": [], "pyrun": pyrun, "pyrun -t": [*pyrun, "-t"]}.items():
        found = [cost for command in commands for cost in costs(folder / "m", before, command)]
        print(f"  {name:10}" + "".join(f"{cost:12.0f}" for cost in found))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
