"""The call stacks of the trace, and which frame of each best tells the program's phases apart."""

import os

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, follow
from hpcscope.analysis.diagnosis.causes.keys import Column, places_in_runs, run_starts
from hpcscope.analysis.diagnosis.causes.places import Places
from hpcscope.runtime.gpu.model import GPU_CALL, GPU_KERNEL
from hpcscope.runtime.model import OFF_CPU, REALTIME_OFF_CPU, REALTIME_ON_CPU, UNSAMPLED
from hpcscope.runtime.mpi.model import MPI_CALL
from hpcscope.runtime.openmp import IDLE_FRAME
from hpcscope.viewer.session import Answer
from hpcscope.viewer.views.trace.rows import values_of

LEAST_SHARE_OF_A_PHASE = 0.02
FAMILIES = ("compute", "mpi", "idle", "gpu call", "gpu")  # each has its own colours


class Frames:
    def __init__(self, database: Database, places: Places, profiles: list[int], seen: Column) -> None:
        """`seen` are the contexts at points that are spread evenly over the run, on these profiles and some streams."""
        self._database, self._places = database, places
        self._frame = np.append(trees.nearest(places.parent, places.is_frame), NONE)
        self._caller = self._frame[places.parent]
        self._answers = places.frame == np.arange(len(places))
        self._function = np.where(self._answers, places.answering_function, places.function)
        self._family = self._families()
        is_blocking = self._blocking(profiles)
        self._family[self._function[is_blocking]] = FAMILIES.index("idle")
        self._always = is_blocking | (self._answers & (self._family[self._function] != 0))
        weight = np.bincount(self._frame[seen[seen != NONE]], minlength=len(places)).astype(np.float64)
        self._phase = self._phases(weight)
        self._shade = self._shades(weight)

    def numbered(self, contexts: Column) -> tuple[Column, Answer]:
        """Numbers the frames of some contexts from 1, with 0 for none; and describes those frames and their callers."""
        is_needed = np.zeros(len(self._frame), bool)
        is_needed[contexts] = True
        news = np.unique(self._frame[is_needed])
        is_needed[:-1], is_needed[NONE] = False, True
        while len(news := news[~is_needed[news]]):
            is_needed[news] = True
            news = np.unique(self._caller[news])
        frames = np.flatnonzero(is_needed[:-1])
        number = np.zeros(len(is_needed), np.uint16 if len(frames) < 2**16 else np.uint32)
        number[frames] = 1 + np.arange(len(frames))

        database = self._database
        functions, function = np.unique(self._function[frames], return_inverse=True)
        site = self._places.parent[frames]
        files, file = np.unique(follow(database.contexts.file, site), return_inverse=True)
        described = {
            "context": frames,
            "caller": number[self._caller[frames]],
            "phase": number[self._phase[frames]],
            "function": function,
            "is_inlined": self._places.kind[frames] == ContextKind.INLINED,
            "file": file,
            "line": database.contexts.line[site],
            "files": ["" if one == NONE else os.path.basename(database.files[one].path) for one in files.tolist()],
            "names": [database.functions[one].name for one in functions.tolist()],
            "family": self._family[functions],
            "shade": self._shade[functions],
        }
        return number[self._frame].take(contexts), described

    def _families(self) -> Ids:
        """Of the functions."""
        places, by_kind = self._places, {MPI_CALL: "mpi", GPU_CALL: "gpu call", GPU_KERNEL: "gpu"}
        idle = (OFF_CPU, IDLE_FRAME, UNSAMPLED)
        names = ["idle" if one.name in idle else by_kind.get(one.kind, "compute") for one in places.functions]
        family = np.array([FAMILIES.index(name) for name in names], np.int64)
        family[self._function[places.in_mpi & self._answers & (family[self._function] == 0)]] = FAMILIES.index("mpi")
        # Copies and the like.
        is_launched = follow(family[self._function], self._caller) == FAMILIES.index("gpu call")
        is_launched &= places.of_kind("placeholder") & places.is_frame & (family[self._function] == 0)
        family[self._function[is_launched]] = FAMILIES.index("gpu")
        return family

    def _blocking(self, profiles: list[int]) -> Mask:
        """The frames of libc's functions that are mostly off the CPU, where the program calls them."""
        places, excess = self._places, np.zeros(len(self._family))
        for name, sign in ((REALTIME_OFF_CPU, 1), (REALTIME_ON_CPU, -1)):
            for context, ns in values_of(self._database, name, profiles):
                excess += sign * trees.sum_by(self._function[context], ns, len(excess))
        is_called_by_program = self._family[self._function[places.frame]] == 0
        return np.asarray(places.is_frame & ~self._answers & is_called_by_program & (excess > 0)[self._function])

    def _phases(self, weight: Amounts) -> Ids:
        """Goes down each call path for as long as large parts of the time still go different ways below. Wrapped calls,
        work on GPUs and idleness always show."""
        places, end = self._places, self._database.contexts.end
        weight = np.where(trees.nearest(places.parent, self._always) == NONE, weight, 0)
        weight = trees.sum_by(places.frame, weight, len(places))
        inclusive = trees.sum_ranges(end, weight)
        # Each outermost frame is judged alone, so that many workers do not hide what a main thread does.
        roots = np.flatnonzero(places.parent == NONE)
        least = np.repeat(np.maximum(LEAST_SHARE_OF_A_PHASE * inclusive[roots], 1), end[roots] - roots)
        above = follow(places.frame, places.parent)
        large = np.flatnonzero(self._answers & (above != NONE) & (inclusive >= least))
        distinct = large[trees.group_rows(above[large], self._function[large]).first_row]
        callees = np.bincount(above[distinct], minlength=len(places))
        forks: Mask = callees + (weight >= least) > 1
        leads_to_fork = trees.sum_ranges(end, forks.astype(np.float64)) > 0
        is_trunk = (callees > 0) & (trees.nearest(places.parent, forks) == NONE)
        is_opened = np.append(leads_to_fork | is_trunk, True)
        return trees.nearest(places.parent, self._always | (self._answers & is_opened[above]))

    def _shades(self, weight: Amounts) -> Ids:
        """Each function's place in its family: the largest phases get the first colours, which differ most."""
        functions, rows = len(self._family), np.flatnonzero(weight)
        as_phase = trees.sum_by(self._function[self._phase[rows]], weight[rows], functions)
        inclusive = trees.sum_ranges(self._database.contexts.end, weight) * self._places.is_frame
        order = np.lexsort((-trees.sum_by(self._function, inclusive, functions), -as_phase, self._family))
        shade = np.empty(functions, np.int64)
        shade[order] = places_in_runs(run_starts(self._family[order]))
        return shade
