"""Works in a child of each kind."""

import multiprocessing
import subprocess
import sys
import time


def work():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        sum(range(10000))


def forked():
    work()


def spawned():
    work()


if __name__ == "__main__":
    for method, target in ("fork", forked), ("spawn", spawned):
        child = multiprocessing.get_context(method).Process(target=target)
        child.start()
        child.join()
    subprocess.run([sys.executable, "-c", "import family; family.work()"], cwd=sys.path[0], check=True)
