"""The communicators and windows that one process used."""

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, group_rows, members
from hpcscope.analysis.formats.otf2.definitions import GLOBAL_MEMBERS, Definitions, Group, GroupType
from hpcscope.runtime.mpi.model import Communicator

WINDOW = 1 << 32  # added to a window's number, to tell it from a communicator's
ROOT_IS_SELF = 2**32 - 2  # in an intercommunicator


def _runs(ranks: list[int]) -> list[tuple[int, int, int]]:
    runs: list[tuple[int, int, int]] = []
    for rank in ranks:
        first, step, count = runs[-1] if runs else (0, 0, 0)
        if count == 1 or (count and rank == first + step * count):
            runs[-1] = first, rank - first if count == 1 else step, count + 1
        else:
            runs.append((rank, 1, 1))
    return runs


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
        sides = [[rank]] if is_self else [[min(member, 2**31) for member in group.members] for group in groups]
        others = np.array(sides[-1] if rank in sides[0] else sides[0], np.int64)
        if groups[0].flags & GLOBAL_MEMBERS and not is_self:
            ranks = np.where(np.isin(partners, others), partners, NONE)
        else:
            ranks = np.append(others, NONE)[partners.clip(NONE, len(others))]
        self.partner[rows] = np.where(partners == ROOT_IS_SELF, rank, ranks)
        self.index[rows], self.size[rows] = len(self.used), len(others)
        # One definition stands for the MPI_COMM_SELF of every rank.
        identity = number + 2 * WINDOW * (rank + 1) * is_self
        self.used.append(Communicator(identity, len(sides[0]), [run for side in sides for run in _runs(side)]))
