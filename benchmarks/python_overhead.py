"""What measuring adds to pure Python, beside py-spy. The argument is the number of rounds.

A machine's speed drifts by more than pyrun costs. So its CPU time is also compared with that of an unmeasured run at
the same time on the same core. py-spy stops the program from outside, which only elapsed time shows.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from support.commands import BIN, run

RATE = "200"

PROGRAM = """
import sys, time
def leaf(value): return value * value % 7
def work():
    start, cpu = time.perf_counter(), time.process_time()
    sum(leaf(value) for value in range(8_000_000))
    print("seconds", time.perf_counter() - start, time.process_time() - cpu)
for level in range(int(sys.argv[1])):
    exec(f"def level_{level}(): level_{level + 1}()")
globals()[f"level_{sys.argv[1]}"] = work
level_0()
"""


def find_py_spy(folder):
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder / "spy", "py-spy"]
    is_installed = subprocess.run(command, capture_output=True, check=False).returncode == 0
    return folder / "spy/bin/py-spy" if is_installed else None


def seconds(before, depth):
    result = subprocess.run([*before, sys.executable, "-c", PROGRAM, str(depth)], capture_output=True, check=False)
    words = result.stdout.split()
    return float(words[words.index(b"seconds") + 1]) if b"seconds" in words else float("nan")


def cpu_ratio(before, depth):
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    commands = ([*pinned, *start, sys.executable, "-c", PROGRAM, str(depth)] for start in (before, []))
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    measured, alone = (float(process.communicate()[0].split()[-1]) for process in both)
    return measured / alone


def main(folder, rounds):
    commands = {"alone, again": [], "pyrun": [BIN / "pyrun", "-q", "-o", folder / "m"]}
    if py_spy := find_py_spy(folder):
        record = [py_spy, "record", "--rate", RATE, "--format", "raw", "--output", folder / "spy.txt"]
        commands |= {"py-spy": [*record, "--"], "py-spy --native": [*record, "--native", "--"]}
    else:
        print("py-spy is left out: pip could not install it")
    print(f"Python {sys.version.split()[0]} at {RATE} Hz. Time as a ratio to that alone.")
    print(f"Medians and quartiles of {rounds} rounds.")
    for depth in 1, 100:
        ratios = defaultdict(list)
        for _ in range(rounds):
            for name in "alone, again", "pyrun":
                shutil.rmtree(folder / "m", ignore_errors=True)
                ratios[f"{name}: CPU"].append(cpu_ratio(commands[name], depth))
            shutil.rmtree(folder / "m", ignore_errors=True)
            alone = seconds([], depth)
            for name, before in commands.items():
                ratios[name].append(seconds(before, depth) / alone)
        for name, values in ratios.items():
            low, median, high = statistics.quantiles(values)
            print(f"  {depth:3} frames deep  {name:18}{median:7.3f}  ({low:.3f} to {high:.3f})")
        summary = run("pyprof", folder / "m").stdout.splitlines()
        print("  pyrun's own account:", *(line for line in summary if line.startswith("Overhead")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 11)
