"""Makes wrapped calls from lines that share one native stack, and from code that reuses freed code's memory."""

import time


def waits():
    for _ in range(3):
        time.sleep(0.02)  # short
        time.sleep(0.06)  # long


def short_lived():
    for number in range(100, 130):
        names = {"time": time}
        exec(compile(f"def made_{number}(): time.sleep(0.005)", "<made>", "exec"), names)
        names[f"made_{number}"]()
        names.clear()


waits()
short_lived()
