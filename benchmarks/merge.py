"""Time and memory to merge generated jobs of 5,000 contexts a rank, and to print their summary."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from support.commands import BIN
from support.generated import generate_job

CONTEXTS = 5000


def merge(folder):
    """Seconds, and the peak of the resident megabytes of pyprof and its workers together."""
    began, peak = time.monotonic(), 0
    process = psutil.Popen([BIN / "pyprof", folder], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
        time.sleep(0.05)
    assert process.returncode == 0
    return time.monotonic() - began, peak / 1e6


def main():
    first = None
    for ranks in map(int, sys.argv[1:] or (1024, 10240)):
        with tempfile.TemporaryDirectory() as folder:
            seconds, megabytes = merge(generate_job(Path(folder), ranks, CONTEXTS))
        target = "20 s and 1,500 MB for 1,024 ranks"
        if first:
            target = (
                f"12 and 2 times for ten times the ranks; now {seconds / first[0]:.1f} and {megabytes / first[1]:.2f}"
            )
        print(f"{ranks:6,} ranks {seconds:6.1f} s {megabytes:6.0f} MB  (target: at most {target})", flush=True)
        first = first or (seconds, megabytes)


if __name__ == "__main__":
    main()
