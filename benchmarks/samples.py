"""What one sample costs the program, beside a bare timer signal, gperftools and perf."""

import ctypes.util
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from support.commands import BIN
from support.machines import OPTIMISED
from support.tools import PROGRAMS, build

HERE = Path(__file__).resolve().parent
ROUNDS, SECONDS, HERTZ = 9, 0.7, 200
TARGETS = {32: 1.3, 256: 1.6}


def contenders(folder):
    """The words to put before and after the program's command line."""
    found = {
        "bare signal": ([], ["bare"]),
        "hpcscope": ([BIN / "pyrun", "-t", "-o", folder / "m"], []),
    }
    if library := ctypes.util.find_library("profiler"):
        settings = [f"LD_PRELOAD={library}", f"CPUPROFILE={folder}/profile", f"CPUPROFILE_FREQUENCY={HERTZ}"]
        found["gperftools"] = (["env", *settings], [])
    else:
        print("gperftools is left out: it needs the system package libgoogle-perftools4")
    perf = ["perf", "record", "-q", "-N", "-B", "-F", str(HERTZ), "--call-graph", "dwarf", "-o", folder / "perf.data"]
    if shutil.which("perf") and subprocess.run([*perf, "true"], capture_output=True, check=False).returncode == 0:
        found["perf (recording)"] = (perf, [])
    else:
        print("perf is left out: it needs the system package linux-perf, and permission")
    return found


def main(folder):
    program = build(folder / "gaps", HERE / "gaps.c", flags=[*OPTIMISED, f"-I{PROGRAMS}/shim", "-lrt"])
    commands = contenders(folder)
    print(f"Microseconds a sample, and the ratio to the bare signal of the same round. Medians of {ROUNDS} rounds.")
    for depth, target in TARGETS.items():
        costs = {name: [] for name in commands}
        for _ in range(ROUNDS):
            for name, (before, after) in commands.items():
                shutil.rmtree(folder / "m", ignore_errors=True)
                command = [*before, program, str(depth), str(SECONDS), str(HERTZ), *after]
                costs[name].append(float(subprocess.run(command, capture_output=True, check=True).stdout))
        for name, values in costs.items():
            ratio = statistics.median(value / bare for value, bare in zip(values, costs["bare signal"], strict=True))
            note = f"  (target: at most {target})" if name == "hpcscope" else ""
            print(f"  depth {depth:3}  {name:17} {statistics.median(values):7.1f} {ratio:6.2f}x{note}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
