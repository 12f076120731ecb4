"""Time and memory to merge generated jobs of 5,000 contexts a rank, and to print their summary."""

import sys
import tempfile
from pathlib import Path

from support.commands import BIN
from support.generated import generate_job
from support.usage import seconds_and_megabytes

CONTEXTS = 5000


def main():
    first = None
    for ranks in map(int, sys.argv[1:] or (1024, 10240)):
        with tempfile.TemporaryDirectory() as folder:
            seconds, megabytes = seconds_and_megabytes(BIN / "pyprof", generate_job(Path(folder), ranks, CONTEXTS))
        target = "20 s and 1,500 MB for 1,024 ranks"
        if first:
            target = (
                f"12 and 2 times for ten times the ranks; now {seconds / first[0]:.1f} and {megabytes / first[1]:.2f}"
            )
        print(f"{ranks:6,} ranks {seconds:6.1f} s {megabytes:6.0f} MB  (target: at most {target})", flush=True)
        first = first or (seconds, megabytes)


if __name__ == "__main__":
    main()
