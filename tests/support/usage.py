"""What a command costs."""

import contextlib
import subprocess
import time

import psutil


def seconds_and_megabytes(*command):
    """The elapsed time, and the peak of the resident memory of the command and its children together."""
    began, peak = time.monotonic(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
        time.sleep(0.05)
    assert process.returncode == 0
    return time.monotonic() - began, peak / 1e6
