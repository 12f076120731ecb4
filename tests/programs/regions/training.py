"""Regions among Python's frames."""

import time

import hpcscope


def work():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        sum(range(20_000))


@hpcscope.region("decorated")
def forward():
    work()


def backward():
    work()


def train():
    with hpcscope.region("step"):
        forward()
        backward()


train()
