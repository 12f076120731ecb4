"""Who sent how much to whom."""

import math

import numpy as np

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import sum_by
from hpcscope.analysis.diagnosis.mpi import MpiWork
from hpcscope.viewer.session import Answer

MOST_CELLS = 512  # along each side; with more ranks, a cell holds several
MOST_PAIRS = 100


def matrix(selection: Selection, all_ranks: list[int]) -> Answer:
    """What the selected threads sent."""
    traffic = MpiWork(selection).traffic
    ranks = np.union1d(np.array(all_ranks, np.int64), traffic.receiver)
    step = max(1, math.ceil(len(ranks) / MOST_CELLS))
    side = math.ceil(len(ranks) / step)
    cell = np.searchsorted(ranks, traffic.sender) // step * side + np.searchsorted(ranks, traffic.receiver) // step

    def measure(name: str) -> Answer:
        amounts = getattr(traffic, name)
        heaviest = np.argsort(-amounts, kind="stable")[:MOST_PAIRS]
        pairs = {field: column[heaviest] for field, column in traffic._asdict().items()}
        return {"cells": sum_by(cell, amounts, side * side), "heaviest": pairs | {"cell": cell[heaviest]}}

    shape = {"ranks": ranks, "step": step, "side": side, "pairs": len(cell)}
    return shape | {name: measure(name) for name in ("bytes", "messages")}
