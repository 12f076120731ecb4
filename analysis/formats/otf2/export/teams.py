"""OpenMP's forks, joins and teams. Its waits are regions like any other."""

from collections.abc import Sequence

import numpy as np
from otf2 import Paradigm

from hpcscope.analysis.database.schema import OpenmpEvents
from hpcscope.analysis.database.trees import group_rows
from hpcscope.analysis.diagnosis.causes.keys import run_starts
from hpcscope.analysis.diagnosis.causes.openmp import BOUNDS_OF_REGIONS
from hpcscope.analysis.formats.otf2.export.archive import Archive
from hpcscope.analysis.formats.otf2.export.encoding import Events
from hpcscope.analysis.formats.otf2.export.steps import STRIDE, Steps
from hpcscope.analysis.formats.timeline.cursor import Cursor
from hpcscope.runtime.openmp import Event
from hpcscope.runtime.traces import take


class Teams:
    """Of one process. A team is a communicator of the threads that took part, with the one that forked it first."""

    def __init__(self, archive: Archive, profiles: Sequence[int]) -> None:
        self._lookup = archive.openmp_events
        pieces = [np.empty((3, 0), np.int64)]
        for profile in profiles:
            for piece in self._lookup.pieces(profile):
                rows = np.isin(piece.kind, (Event.FORK, Event.BEGIN))
                pieces.append(np.stack([piece.region[rows], piece.kind[rows] != Event.FORK, piece.profile[rows]]))
        parts = np.hstack(pieces)
        region, is_worker, member = parts[:, group_rows(*parts).first_row]
        starts = np.flatnonzero(run_starts(region))
        self._region, self._size = region[starts], np.diff(starts, append=len(region))
        # Teams are told apart by a sum of random numbers, one for each thread in each role.
        marks = np.random.default_rng(0).integers(2**63, size=2 * (profiles[-1] - profiles[0] + 1))
        kind, first = group_rows(np.add.reduceat(marks[2 * (member - profiles[0]) + is_worker], starts))
        system, numbers = archive.system, []
        for start, size in zip(starts[first].tolist(), self._size[first].tolist(), strict=True):
            threads = dict.fromkeys(member[start : start + size].tolist())
            places = [system.place(Paradigm.OPENMP, system.of_profile[one]) for one in threads]
            numbers.append(archive.catalog.communicator("Thread team", Paradigm.OPENMP, places))
        self._team = np.array(numbers, np.int64)[kind]

    def bounds(self, profile: int) -> Cursor[OpenmpEvents]:
        """Where the thread enters and leaves teams."""
        kept = (
            take(piece, np.isin(piece.kind, BOUNDS_OF_REGIONS) & np.isin(piece.region, self._region))
            for piece in self._lookup.pieces(profile)
        )
        return Cursor(OpenmpEvents, kept)

    def events(self, bounds: OpenmpEvents, steps: Steps) -> list[Events]:
        time, kind, row = bounds.time_ns, bounds.kind, self._region.searchsorted(bounds.region)
        opens = np.isin(kind, (Event.FORK, Event.BEGIN))
        following = np.where(opens, steps.time_ns.searchsorted(time), steps.time_ns.searchsorted(time, "right"))
        turn = STRIDE * np.maximum.accumulate(following) - STRIDE // 2 + 3 * np.arange(len(time))
        forks, joins, model = kind == Event.FORK, kind == Event.JOIN, Paradigm.OPENMP.value
        return [
            Events("ThreadFork", turn[forks], time[forks], (model, self._size[row[forks]])),
            Events("ThreadTeamBegin", turn[opens] + 1, time[opens], [self._team[row[opens]]]),
            Events("ThreadTeamEnd", turn[~opens] + 1, time[~opens], [self._team[row[~opens]]]),
            Events("ThreadJoin", turn[joins] + 2, time[joins], [model]),
        ]
