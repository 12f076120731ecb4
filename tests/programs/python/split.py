"""Spends known CPU times in Python and in C. Its argument is native.c as a library."""

import ctypes
import signal
import sys
import threading
import time
import types

UNIT_MS = 60
native = ctypes.CDLL(sys.argv[1])


def work(units):
    end = time.thread_time() + units * UNIT_MS / 1000
    while time.thread_time() < end:
        for _ in range(20000):  # hot
            pass


class Größe:
    @staticmethod
    def method():
        def nested():
            work(1)

        nested()


def two_lines():
    work(1)  # light
    work(3)  # heavy


def in_c():
    native.c_work(2 * UNIT_MS)


def called_back():
    work(1)
    native.c_work(UNIT_MS)


def through_c():
    native.c_calls_back(ctypes.CFUNCTYPE(None)(called_back))


def generator():
    yield
    yield work(1)


@types.coroutine
def suspend():
    yield


async def inner():
    await suspend()
    work(1)


async def outer():
    await inner()


def recursive(depth):
    return recursive(depth - 1) if depth else work(1)


def in_thread():
    work(1)


def on_alarm(*_):
    work(1)
    print("handled")


def main():
    Größe.method()
    two_lines()
    in_c()
    through_c()
    list(generator())
    list(outer().__await__())
    recursive(300)
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    signal.signal(signal.SIGALRM, on_alarm)
    signal.raise_signal(signal.SIGALRM)


main()
