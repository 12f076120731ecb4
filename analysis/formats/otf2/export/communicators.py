"""MPI's ranks, communicators and windows."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from otf2 import Paradigm

from hpcscope.analysis.database.launches import number_launches
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import Messages
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, group_rows, members
from hpcscope.analysis.formats.otf2.communicators import ROOT_IS_SELF
from hpcscope.analysis.formats.otf2.export.catalog import Catalog
from hpcscope.analysis.formats.otf2.export.system import System


class Named(NamedTuple):
    """For each message, in OTF2's numbers."""

    communicator: Ids  # or window; NONE if it cannot be defined
    partner: Ids  # NONE if there is none, or it is no member
    own: Ids  # the rank of the process itself
    peers: Ids  # how many partners it could have


class _Group(NamedTuple):
    number: int
    ranks: Ids  # sorted
    places: Ids  # of those in the group

    def place_of(self, ranks: Ids) -> Ids:
        row = self.ranks.searchsorted(ranks)
        return np.where(follow(self.ranks, row) == ranks, follow(self.places, row), NONE)


class Communicators:
    """OTF2 has one list of ranks, so the launches of a job script follow each other in it."""

    def __init__(self, database: Database, catalog: Catalog, system: System) -> None:
        self._database, self._catalog = database, catalog
        self._groups: dict[tuple[int, bytes], _Group] = {}
        self._numbers: dict[tuple[int, bool], int] = {}
        profiles = database.whole.lookup(Messages, Messages).keys().tolist()
        processes = sorted({database.profiles[profile].process for profile in profiles})
        self.processes = [process for process in processes if database.processes[process].rank is not None]
        rows = [database.whole.processes[process] for process in self.processes]
        self.launch = dict(zip(self.processes, number_launches(rows), strict=True))

        ranks_of = defaultdict[int, dict[int, int]](dict)
        for process, row in zip(self.processes, rows, strict=True):
            ranks_of[self.launch[process]][row.rank or 0] = process
        self._places: dict[int, Ids] = {}  # by launch, of each rank
        for launch, known in ranks_of.items():
            if not system.profiles.keys() & known.values():
                continue
            size = max(max(rank + 1, database.processes[process].job_size or 0) for rank, process in known.items())
            places = []
            for rank in range(size):
                process = known.get(rank, NONE)
                if process in system.profiles:
                    location = system.add_thread(system.profiles[process][0])
                else:
                    host = "unknown" if process == NONE else database.processes[process].node
                    location = system.add_absent_rank(rank, host)
                places.append(system.place(Paradigm.MPI, location))
            self._places[launch] = np.array(places, np.int64)

    def name(self, process: int, communicator: Ids, partner: Ids, is_window: Mask, is_world: Mask) -> Named:
        """Defines those that are new."""
        named = Named._make(np.full((len(Named._fields), len(partner)), NONE))
        rank = self._database.processes[process].rank or 0
        for rows in members(group_rows(communicator, is_window)):
            stored = int(communicator[rows[0]])
            if stored == NONE or not (sides := self._sides(self.launch[process], stored)):
                continue
            facts = bool(is_window[rows[0]]), bool(is_world[rows].any())
            named.communicator[rows] = self._number(stored, sides, *facts)
            own, others = sides[0], sides[-1]
            if own.place_of(np.array([rank]))[0] == NONE:
                own, others = others, own
            named.own[rows], named.peers[rows] = own.place_of(np.array([rank])), len(others.ranks)
            is_self = (partner[rows] == rank) & (len(sides) > 1)
            named.partner[rows] = np.where(is_self, ROOT_IS_SELF, others.place_of(partner[rows]))
        return named

    def _sides(self, launch: int, communicator: int) -> list[_Group]:
        """One group, or two of an intercommunicator; none if a member is not of this launch."""
        size, runs = self._database.communicators[communicator]
        ranks = np.concatenate([np.empty(0, np.int64), *(first + step * np.arange(n) for first, step, n in runs)])
        if not len(ranks) or ranks.min() < 0 or ranks.max() >= len(self._places[launch]):
            return []
        return [self._group(launch, side) for side in np.split(ranks, [size]) if len(side)]

    def _group(self, launch: int, ranks: Ids) -> _Group:
        if (key := (launch, ranks.tobytes())) not in self._groups:
            number = self._catalog.group(Paradigm.MPI, self._places[launch][ranks].tolist())
            self._groups[key] = _Group(number, np.sort(ranks), np.argsort(ranks))
        return self._groups[key]

    def _number(self, stored: int, sides: list[_Group], is_window: bool, is_world: bool) -> int:
        if (stored, is_window) not in self._numbers:
            if is_window:
                fields = f"Window {stored}", self._number(stored, sides, False, False), 0
                number = self._catalog.new("RmaWin", *fields)
            else:
                name = "MPI_COMM_WORLD" if is_world else f"Communicator {stored}"
                kind = "InterComm" if sides[1:] else "Comm"
                number = self._catalog.new(kind, name, *(side.number for side in sides), NONE, 0)
            self._numbers[stored, is_window] = number
        return self._numbers[stored, is_window]
