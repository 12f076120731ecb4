"""Seeded damage to a process's file."""

import numpy as np


def damage(original, seed):
    chooser = np.random.default_rng(seed)
    data = np.frombuffer(original, np.uint8).copy()
    after_version, used = 12, len(original.rstrip(b"\0"))
    for start in chooser.integers(after_version, used, chooser.choice([1, 5, 50])):
        stretch = data[start : start + chooser.choice([1, 1, 8, 200])]
        stretch[:] = chooser.choice([0, 255, 1]) if chooser.random() < 0.5 else chooser.integers(0, 256, len(stretch))
    return data.tobytes()
