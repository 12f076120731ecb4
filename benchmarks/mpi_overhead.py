"""What a measured MPI call costs, beside EZTrace; and how much LAMMPS and HPCC slow down on two ranks."""

import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.commands import BIN
from support.hpcc import hpcc_command
from support.lammps import LOCAL_MPI, lammps_command
from support.tools import build, need

HERE = Path(__file__).resolve().parent
ROUNDS = 7
PYRUN = [BIN / "pyrun", "-q", "-o", "out"]
TOOLS = {
    "alone": [],
    "hpcscope": PYRUN,
    "hpcscope -t": [*PYRUN, "-t"],
    "EZTrace": ["eztrace", "-t", "openmpi", "-o", "out"],
}
CALL_TARGETS = {"hpcscope": "0.6x", "hpcscope -t": "0.8x and 24 bytes"}
LOOPS = ("blocking", "non-blocking", "polling")


def launch(folder, ranks, tool, *command):
    shutil.rmtree(folder / "out", ignore_errors=True)
    launcher = [need("mpirun.openmpi"), "--oversubscribe", "-n", ranks]
    words = [*launcher, *TOOLS[tool], *command] if tool == "EZTrace" else [*TOOLS[tool], *launcher, *command]
    options = {"cwd": folder, "env": os.environ | LOCAL_MPI, "capture_output": True, "text": True}
    return subprocess.run(list(map(str, words)), check=True, **options).stdout


def calls(folder):
    program = build(folder / "calls", HERE / "mpi_calls.c", compiler="mpicc.openmpi")
    tools = dict(TOOLS)
    if not shutil.which("eztrace"):
        print("EZTrace is left out: it needs the system package eztrace")
        del tools["EZTrace"]
    times, sizes = {(loop, tool): [] for loop in LOOPS for tool in tools}, {}
    for _ in range(ROUNDS):
        for loop, tool in times:
            each, count = re.search(r"^result (\S+) (\d+)", launch(folder, 1, tool, program, loop), re.M).groups()
            times[loop, tool].append(float(each))
            sizes[loop, tool] = sum(path.stat().st_size for path in folder.glob("out/**/*")) / int(count)

    added = {(loop, tool): min(values) - min(times[loop, "alone"]) for (loop, tool), values in times.items()}
    print(f"What is added to a call at depth 8, and the ratio to what EZTrace adds. Best of {ROUNDS} runs.")
    for loop, tool in (key for key in added if key[1] != "alone"):
        line = f"  {loop:13} {tool:12} {added[loop, tool]:5.0f} ns {sizes[loop, tool]:5.1f} bytes"
        if "EZTrace" in tools and tool != "EZTrace":
            line += f" {added[loop, tool] / added[loop, 'EZTrace']:5.2f}x"
            if loop == "polling":
                per_call = statistics.mean(added[other, "EZTrace"] for other in LOOPS if other != loop)
                line += f", or {added[loop, tool] / per_call:.2f}x of its other calls (target: at most 0.2x)"
            else:
                line += f"  (target: at most {CALL_TARGETS[tool]})"
        print(line)


def lammps_seconds(folder, tool):
    return float(re.search(r"^Loop time of (\S+)", launch(folder, 2, tool, *lammps_command(500)), re.M)[1])


def hpcc_seconds(folder, tool):
    """The whole launch, with pyrun's start."""
    command, start = hpcc_command(folder, 2000), time.monotonic()
    launch(folder, 2, tool, *command)
    return time.monotonic() - start


def programs(folder):
    print(f"Seconds on two ranks. Best of {ROUNDS} runs.")
    for name, seconds, target in (("LAMMPS", lammps_seconds, 2), ("HPCC", hpcc_seconds, 5)):
        times = {tool: [] for tool in TOOLS if tool != "EZTrace"}
        for _ in range(ROUNDS):
            for tool, values in times.items():
                values.append(seconds(folder, tool))
        for tool, values in times.items():
            note = f" {min(values) / min(times['alone']) - 1:+6.1%}  (target: at most {target}%)"
            print(f"  {name:13} {tool:12} {min(values):6.2f}{note if tool != 'alone' else ''}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        calls(Path(temporary))
        programs(Path(temporary))
