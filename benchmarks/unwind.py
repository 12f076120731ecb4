"""Unwinding and recording a warm stack, against libunwind's unw_backtrace, which only unwinds."""

import os
import subprocess
import tempfile
from pathlib import Path

from support.machines import OPTIMISED, build_shim
from support.tools import PROGRAMS, build

HERE = Path(__file__).resolve().parent


def main(folder):
    shim = build_shim(folder / "libhpcscope.so", HERE / "record.c")
    flags = [*OPTIMISED, f"-I{PROGRAMS}/shim", "-lunwind", f"-Wl,-rpath,{folder}"]
    program = build(folder / "unwind", HERE / "unwind.c", shim, flags=flags)
    # No event is named, so nothing but the benchmark's own calls is recorded.
    environment = {**os.environ, "HPCSCOPE_DIRECTORY": str(folder)}
    output = subprocess.run([program], env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout

    print("Nanoseconds a frame, best of 150 rounds. Target for warm stacks (one, two): a ratio of at most 1.")
    print(f"  {'stack':9} {'depth':>5} {'libunwind':>10} {'hpcscope':>9} {'ratio':>6}")
    for line in output.splitlines():
        name, depth, theirs, ours = line.split()
        theirs, ours = float(theirs) / int(depth), float(ours) / int(depth)
        print(f"  {name:9} {depth:>5} {theirs:10.1f} {ours:9.1f} {ours / theirs:6.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
