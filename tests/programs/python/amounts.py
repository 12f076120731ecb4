"""Writes and allocates from lines that share one native stack."""

import os

sink = os.open("written", os.O_WRONLY | os.O_CREAT)
for _ in range(50):
    os.write(sink, b"ab")  # two bytes
    os.write(sink, b"abcde")  # five bytes
    bytes(10**5)  # small block
    bytes(10**6)  # large block
