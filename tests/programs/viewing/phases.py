"""Three phases of equal length: one fills the heap, one computes, and one writes a file."""

import time

import hpcscope


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(10_000))


with hpcscope.region("<b>load</b>"):
    data = bytearray(64 << 20)
    spin(0.3)
with hpcscope.region("solve"):
    with hpcscope.region("sweep"):
        spin(0.3)
    del data
with hpcscope.region("save"), open("result.bin", "wb") as file:
    file.write(bytes(3 << 20))
    spin(0.3)
