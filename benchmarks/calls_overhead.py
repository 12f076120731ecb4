"""What a call of an instrumented function costs: its entry and its exit, with the function's own few instructions."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from support.commands import BIN
from support.machines import OPTIMISED
from support.tools import build

HERE = Path(__file__).resolve().parent
SHAPES = ("leaf", "inlined", "recursive", "200 sites", "callback", "in a thread")
MOST_FILTERED_NS, MOST_COUNTED_NS = 10, 50


def main(folder):
    program = build(folder / "calls", HERE / "calls.c", flags=[*OPTIMISED, "-finstrument-functions"])
    (folder / "filter").write_text("SCOREP_REGION_NAMES_BEGIN EXCLUDE tiny_* SCOREP_REGION_NAMES_END\n")
    pyrun = [BIN / "pyrun", "-e", "CALLS", "-o", folder / "m"]
    runs = {
        "alone": ([], None),
        "filtered out": ([*pyrun, "--filter", folder / "filter"], MOST_FILTERED_NS),
        "counted": (pyrun, MOST_COUNTED_NS),
        "traced": ([*pyrun, "-t"], None),
    }
    print("CPU nanoseconds for a call of an instrumented function. The least of 9 rounds.")
    print(f"  {'':14}" + "".join(f"{title:>13}" for title in (*SHAPES, "target")))
    for name, (before, most) in runs.items():
        shutil.rmtree(folder / "m", ignore_errors=True)
        costs = list(map(float, subprocess.run([*before, program], capture_output=True, check=True).stdout.split()))
        verdict = f"{most}: {'met' if max(costs) <= most else 'MISSED'}" if most else ""
        print(f"  {name:14}" + "".join(f"{cost:13.1f}" for cost in costs) + f"{verdict:>13}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
