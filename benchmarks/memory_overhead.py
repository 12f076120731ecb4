"""What -e MEMLEAK costs an allocation-heavy program, beside heaptrack. Arguments are the numbers of threads to try."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.commands import BIN
from support.machines import OPTIMISED
from support.tools import build

HERE = Path(__file__).resolve().parent
ROUNDS = 3
STEPS = 400_000
WORKLOADS = {"containers": "C++ containers", "bare": "only malloc and free"}
EVENTS = (
    [],
    ["-e", "MEMLEAK@1048576"],
    ["-e", "MEMLEAK@65536"],
    ["-e", "MEMLEAK"],
    ["-t", "-e", "MEMLEAK"],
)


def slowdowns(folder, *command):
    """For each way to run it, the least time of the work itself, over that of the program alone."""
    ways = {"alone": []} | {" ".join(["pyrun", *one]): [BIN / "pyrun", *one, "-o", folder / "m"] for one in EVENTS}
    if shutil.which("heaptrack"):
        ways["heaptrack"] = ["heaptrack", "-o", folder / "m" / "heaptrack"]
    seconds = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, before in ways.items():
            shutil.rmtree(folder / "m", ignore_errors=True)
            result = subprocess.run([*before, *command], capture_output=True, text=True, check=True)
            seconds[name].append(float(re.search(r"seconds (\S+)", result.stdout)[1]))
    return {name: min(times) / min(seconds["alone"]) for name, times in seconds.items() if name != "alone"}


def main(folder, teams):
    program = build(folder / "memory", HERE / "memory.cpp", compiler="g++", flags=OPTIMISED)
    print(f"Time over that of the program alone. Best of {ROUNDS} rounds.")
    if not shutil.which("heaptrack"):
        print("heaptrack is left out: it needs the system package heaptrack")
    for workload, title in WORKLOADS.items():
        found = [slowdowns(folder, program, str(team), str(STEPS), workload) for team in teams]
        print(f"  {title:30}" + "".join(f"{f'threads: {team}':>13}" for team in teams))
        for name in found[0]:
            print(f"    {name:28}" + "".join(f"{one[name]:13.2f}" for one in found))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), [int(word) for word in sys.argv[1:]] or [1, 2])
