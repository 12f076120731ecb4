"""Pushes and pops frames in every way for some seconds. Each `x_1` is called only by `x_0`, and so on."""

import asyncio
import contextlib
import gc
import os
import signal
import sys
import threading
import time


def plain_2(value):
    return value


def plain_1(value):
    return plain_2(value)


def plain_0():
    for value in range(3000):
        plain_1(value)


def mapped_1(value):
    return value


def mapped_0():
    list(map(mapped_1, range(5000)))


def yielding_2():
    yield from range(30)


def yielding_1():
    yield from yielding_2()


def yielding_0():
    for _ in range(50):
        sum(yielding_1())
        for _ in yielding_1():
            pass
        thrown = yielding_1()
        next(thrown)
        with contextlib.suppress(KeyError):
            thrown.throw(KeyError)


def raising_2():
    raise ValueError


def raising_1():
    raising_2()


def raising_0():
    for _ in range(500):
        with contextlib.suppress(ValueError):
            raising_1()


class Made:
    def __init__(self):
        self.value = 1


def making_0():
    for _ in range(2000):
        Made()


def deep(depth):
    return deep(depth - 1) if depth else 0


def deep_0():
    for _ in range(5):
        deep(800)


async def awaiting_1():
    await asyncio.sleep(0)


async def awaiting_0():
    for _ in range(50):
        await awaiting_1()


def fleeting():
    """Each `made_N` is called only by `maker_N`, and takes the memory of one that was freed."""
    for number in range(100, 110):
        names = {}
        exec(f"def made_{number}(): sum(range(2000))\ndef maker_{number}(): made_{number}()", names)
        names[f"maker_{number}"]()
        names.clear()


def churn(end):
    while time.monotonic() < end:
        for part in plain_0, mapped_0, yielding_0, raising_0, making_0, deep_0, fleeting:
            part()
        asyncio.run(awaiting_0())


def in_daemon():
    while True:
        time.sleep(0.0001)
        plain_0()


def main(seconds):
    # The C handler then makes a wrapped call, at any instruction.
    signal.set_wakeup_fd(os.open(os.devnull, os.O_WRONLY | os.O_NONBLOCK))
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
    for _ in range(4):
        if not (child := os.fork()):
            churn(time.monotonic() + seconds / 16)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    threading.Thread(target=in_daemon, daemon=True).start()
    for _ in range(12):
        end = time.monotonic() + seconds / 16
        thread = threading.Thread(target=churn, args=[end])
        thread.start()
        churn(end)
        thread.join()
        gc.collect()
    signal.setitimer(signal.ITIMER_REAL, 0)
    print("done")


main(float(sys.argv[1]))
