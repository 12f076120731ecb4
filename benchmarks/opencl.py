"""What gpu=opencl adds to a kernel launch on PoCL, beyond what the program's own profiling events would cost."""

import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from support.commands import BIN, pyprof_json
from support.tools import build

HERE = Path(__file__).resolve().parent
ROUNDS, TARGET = 11, 2.0
DEVICES = {"pthread": "asynchronous", "basic": "runs each command in the calling thread"}


def main(folder):
    program = build(folder / "opencl", HERE / "opencl.c", flags=["-O2", "-g", "-lOpenCL"])
    pyrun = [BIN / "pyrun", "-e", "gpu=opencl", "-o", folder / "m"]
    commands = {
        "alone": [program],
        "own events": [program, "events"],
        "pyrun": [*pyrun, program],
        "pyrun -t": [*pyrun, "-t", program],
    }
    print(f"Microseconds a launch, and how many more than with own events in that round. Medians of {ROUNDS} rounds.")
    print(f"PoCL runs on the CPU, so these are no GPU figures. Target: at most {TARGET} more.")
    for device, description in DEVICES.items():
        environment = {**os.environ, "POCL_DEVICES": device, "POCL_CACHE_DIR": str(folder / "cache")}
        costs = {name: [] for name in commands}
        for _ in range(ROUNDS):
            for name, command in commands.items():
                shutil.rmtree(folder / "m", ignore_errors=True)
                output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
                costs[name].append([float(word) for word in output.split()])
        (kernel,) = pyprof_json("gpu", folder / "m")["kernels"]
        print(f"Device {device} ({description}); the last run recorded {kernel['calls']:,} launches")
        print(f"  {'':10} {'elapsed':>8} {'more':>6} {'CPU':>8} {'more':>6}")
        for name, rounds in costs.items():
            cells = []
            for column in range(2):
                more = (ours[column] - own[column] for ours, own in zip(rounds, costs["own events"], strict=True))
                cells.append(f"{statistics.median(row[column] for row in rounds):8.2f} {statistics.median(more):+6.2f}")
            print(f"  {name:10}", *cells)


if __name__ == "__main__":
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        print("left out: it needs the system packages pocl-opencl-icd and ocl-icd-opencl-dev")
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
