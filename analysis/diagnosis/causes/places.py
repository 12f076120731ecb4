"""What time can be charged to: the database's contexts, and placeholders for what no sample or call shows."""

import os
import re
from functools import cached_property

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ContextKind, FunctionRow
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow
from hpcscope.analysis.database.wrapped import CALL_KINDS
from hpcscope.analysis.diagnosis.balance import in_mpi_calls
from hpcscope.analysis.diagnosis.causes.keys import Column
from hpcscope.analysis.diagnosis.libraries import in_python_libraries
from hpcscope.runtime.model import REGION
from hpcscope.runtime.mpi.model import MPI_CALL

NOT_STARTED = "<not started>"
NOT_MEASURED = "<not measured>"

# Their time is their caller's to fix.
_LANGUAGE_RUNTIMES = re.compile(
    r"(lib(c|m|mvec|pthread|rt|dl|gcc_s|stdc\+\+|c\+\+|c\+\+abi|gfortran)|ld-linux[-\w]*|ld)(-[\d.]+)?\.so|.*vdso"
)


class Places:
    """The first ones are the contexts, with the same ids. Parents come before their children."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.functions = list(database.functions)
        contexts = database.contexts
        self.parent, self.kind, self.function, self.loop = (
            contexts.parent,
            contexts.kind,
            contexts.function,
            contexts.loop,
        )

    def __len__(self) -> int:
        return len(self.parent)

    def add(self, name: str, parents: Column) -> Ids:
        """A placeholder under each of some contexts. All must be added before the properties below are used."""
        distinct, which = np.unique(parents, return_inverse=True)
        first, news = len(self), np.ones(len(distinct), np.int64)
        known = (index for index, row in enumerate(self.functions) if row.name == name)
        if (function := next(known, len(self.functions))) == len(self.functions):
            self.functions.append(FunctionRow(name, "placeholder", NONE, NONE, 0))
        self.parent = np.append(self.parent, distinct)
        self.kind = np.append(self.kind, news * ContextKind.FUNCTION)
        self.function = np.append(self.function, news * function)
        self.loop = np.append(self.loop, news * NONE)
        return np.asarray(first + which)

    def common_ancestor(self, one: Ids, other: Ids) -> Ids:
        """Of two contexts; NONE if they have none."""
        end = self._database.contexts.end
        found = np.where(other == NONE, NONE, one)
        rows = np.flatnonzero(found != NONE)
        while len(rows := rows[(other[rows] < found[rows]) | (other[rows] >= end[found[rows]])]):
            found[rows] = self.parent[found[rows]]
            rows = rows[found[rows] != NONE]
        return found

    def callers(self, contexts: Column) -> Ids:
        """The line that called each context's function."""
        known = self._database.contexts
        return follow(known.parent, follow(trees.nearest(known.parent, known.is_frame()), contexts))

    @cached_property
    def is_frame(self) -> Mask:
        return np.isin(self.kind, (ContextKind.FUNCTION, ContextKind.INLINED))

    @cached_property
    def in_mpi(self) -> Mask:
        """MPI's calls, and all inside them."""
        return np.asarray(trees.nearest(self.parent, self._is_mpi_call) != NONE)

    @cached_property
    def shown(self) -> Ids:
        """For each place, the one that answers for it. The insides of wrapped calls, and of C's, C++'s, Fortran's and
        Python's libraries, are part of their callers, and so are named regions."""
        is_runtime = [bool(_LANGUAGE_RUNTIMES.match(os.path.basename(row.path))) for row in self._database.modules]
        in_runtime = np.array([*is_runtime, False])[[row.module for row in self.functions]][self.function]
        is_call = self._is_mpi_call | self.of_kind(*CALL_KINDS)
        in_python = in_python_libraries(self._database)
        in_runtime |= np.pad(in_python, (0, len(self.functions) - len(in_python)))[self.function] & ~is_call
        in_call = follow(trees.nearest(self.parent, is_call), self.parent) != NONE
        found = trees.nearest(self.parent, ~(in_runtime | (in_call & self.of_kind("native")) | self.of_kind(REGION)))
        return np.where(found == NONE, np.arange(len(self)), found)

    @cached_property
    def frame(self) -> Ids:
        """For each place, the frame of the one that answers for it."""
        return trees.nearest(self.parent, self.is_frame)[self.shown]

    @cached_property
    def answering_function(self) -> Ids:
        """An MPI call is one function, whether it was traced or sampled."""
        calls = {row.name: index for index, row in enumerate(self.functions) if row.kind == MPI_CALL}
        same = np.array([calls.get(row.name.removeprefix("P"), index) for index, row in enumerate(self.functions)])
        return np.asarray(same[self.function[self.frame]])

    @cached_property
    def call_path(self) -> Ids:
        """Equal for places that are reached through the same functions, from whatever lines."""
        frames = np.unique(self.frame)
        above = follow(self.frame, self.parent[frames])
        parent = np.where((above == NONE) | (above == frames), NONE, np.searchsorted(frames, above))
        paths = trees.merge_paths(parent, self.answering_function[frames]).of_row
        return paths[np.searchsorted(frames, self.frame)]

    def names_along(self, place: int, most: int | None = None) -> list[str]:
        """Its call path, or the end of that; outermost first."""
        names: list[str] = []
        while place != NONE and len(names) != most:
            names.append(self.functions[self.answering_function[place]].name)
            place = int(self.parent[self.frame[place]])
        return names[::-1]

    def of_kind(self, *kinds: str) -> Mask:
        return np.array([row.kind in kinds for row in self.functions], bool)[self.function]

    @cached_property
    def _is_mpi_call(self) -> Mask:
        known = in_mpi_calls(self._database)
        return np.append(known, np.zeros(len(self) - len(known), bool))
