"""The communicators and windows that one process used."""

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, follow, group_rows, members
from hpcscope.analysis.formats.otf2.definitions import GLOBAL_MEMBERS, Definitions, Group, GroupType, Paradigm
from hpcscope.runtime.mpi.model import Communicator

WINDOW = 1 << 32  # added to a window's number, to tell it from a communicator's
ROOT_IS_SELF = 2**32 - 2  # in an intercommunicator


class Communicators:
    def __init__(self, definitions: Definitions, rank: int, numbers: Ids, partners: Ids) -> None:
        """Takes the communicator of each record, and a rank in it."""
        self.used: list[Communicator] = []
        self.index, self.partner, self.size = np.full((3, len(numbers)), NONE)
        for rows in members(group_rows(numbers)):
            number = int(numbers[rows[0]])
            groups = (
                definitions.windows.get(number - WINDOW) if number >= WINDOW else definitions.communicators.get(number)
            )
            if groups:
                self._add(number, groups, rank, rows, partners[rows])

    def _add(self, number: int, groups: list[Group], rank: int, rows: Ids, partners: Ids) -> None:
        is_self = groups[0].type == GroupType.SELF
        sides = [Group(GroupType.RANKS, Paradigm.MPI, 0, [rank])] if is_self else groups
        others = (sides[1] if sides[1:] and rank in sides[0].ranks else sides[0]).ranks
        if sides[0].flags & GLOBAL_MEMBERS:
            ranks = np.where(np.isin(partners, others), partners, NONE)
        else:
            ranks = follow(others, partners.clip(NONE, len(others)))
        self.partner[rows] = np.where(partners == ROOT_IS_SELF, rank, ranks)
        self.index[rows], self.size[rows] = len(self.used), len(others)
        # One definition stands for the MPI_COMM_SELF of every rank.
        identity = number + 2 * WINDOW * (rank + 1) * is_self
        self.used.append(Communicator(identity, len(sides[0].members), [run for side in sides for run in side.runs]))
