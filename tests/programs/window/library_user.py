"""Spends its time in the standard library, on behalf of one line of its own."""

import difflib
import os
import time

import hpcscope


class Texts:
    def compare(self):
        end = time.process_time() + 0.3
        while time.process_time() < end:
            difflib.SequenceMatcher(None, "abcde" * 30, "badce" * 30).ratio()


def dribble():
    with open(os.devnull, "wb", buffering=0) as file:
        file.write(b"12345")


with hpcscope.region("work"):
    Texts().compare()
    dribble()
