"""Time and memory of pyprof path with a prediction, from the measurement of a real job and again from its database."""

import sys
import tempfile
from pathlib import Path

from mpi.libraries import Mpi
from support.commands import BIN
from support.usage import seconds_and_megabytes

HERE = Path(__file__).resolve().parent


def main(folder, sizes):
    mpi = Mpi("openmpi", folder)
    program = mpi.build(f"../../../{HERE.name}/waits.c")
    print("Targets: at most 60 s and 4,000 MB for ten million calls, and time in proportion to the calls.")
    for calls in sizes:
        with tempfile.TemporaryDirectory() as run:
            mpi.measure(Path(run), program, str(calls), ranks=2)
            for start in ("measurement", "database"):
                seconds, megabytes = seconds_and_megabytes(BIN / "pyprof", "path", f"{run}/m", "--what-if", "main=0.5")
                each = f"{seconds / calls * 1e6:4.1f} us a call"
                print(f"{calls:11,} calls, from the {start:12}{seconds:6.1f} s {megabytes:6.0f} MB  {each}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), [int(word) for word in sys.argv[1:]] or [10**6, 10**7])
