"""Tells the program's own code from what it runs on, and finds the part of it that answers for some time."""

import os
import re
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, follow, sum_by
from hpcscope.analysis.diagnosis.libraries import in_python_libraries
from hpcscope.runtime.gpu.model import GPU_CALL, GPU_CODE, GPU_KERNEL
from hpcscope.runtime.model import REGION
from hpcscope.runtime.mpi.model import MPI_CALL
from hpcscope.runtime.openmp import IDLE_FRAME, IMPORTED_WAIT, RUNTIME_FRAME

# All that runs under these is theirs, on their own threads too.
_RUNTIMES = re.compile(
    r"lib(p?mpi(ch)?(_\w+|fort|cxx)?|open-(pal|rte)|pmix|prrte|uc[mpst]|fabric|hwloc|cuda(rt)?|cupti|nvidia-[\w-]+"
    r"|amdhip64|hsa-runtime64|OpenCL|pocl[\w-]*)[.-]|mca_\w+\.so|mpiexec|mpirun|orte|hydra_"
)
# These may call the program back, and their time counts for the code that called them.
_SYSTEM = re.compile(
    r"lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|gfortran|[gi]?omp5?)[.-]|ld-|linux-|(lib)?python\d"
)
_OPENMP = re.compile(f"{re.escape(IDLE_FRAME)}|{re.escape(RUNTIME_FRAME)}|{IMPORTED_WAIT}")
# With those of cross compilers, and of compilers that bring a sysroot, as conda's do.
_SYSTEM_HEADERS = re.compile(
    r"(.*/sysroot)?/usr/(([\w.]+-linux-gnu/)?include|lib/gcc(-cross)?)/|.*/include/(cuda_runtime\.h$|hip/)"
)

# A caller is named in its callee's place if it has most of the time in question, and far less harmless time.
MOST = 0.8
FAR_LESS = 0.25
LEAST_HARMLESS = 0.1


class Culprit(NamedTuple):
    context: int  # a line
    amount: float


class Code:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._contexts = database.contexts

    def under(self, marked: Mask) -> Mask:
        return np.asarray(trees.nearest(self._contexts.parent, marked) != NONE)

    def of_kind(self, *kinds: str) -> Mask:
        return np.array([row.kind in kinds for row in self._database.functions], bool)[self._contexts.function]

    def _in_modules(self, pattern: re.Pattern[str]) -> Mask:
        matches = [bool(pattern.match(os.path.basename(row.path))) for row in self._database.modules]
        module = np.array([row.module for row in self._database.functions], np.int64)
        return np.array([*matches, False])[module[self._contexts.function]]

    @cached_property
    def in_runtime(self) -> Mask:
        """In or under MPI, a GPU's API, or OpenMP's runtime. A task is the program's, though it runs under a wait."""
        functions = self._database.functions
        is_openmp = np.array([bool(_OPENMP.fullmatch(row.name)) for row in functions], bool)
        is_openmp = is_openmp[self._contexts.function]
        innermost = trees.nearest(self._contexts.parent, is_openmp | self._is_programs)
        is_runtime = self.of_kind(MPI_CALL, GPU_CALL, GPU_KERNEL, GPU_CODE) | self._in_modules(_RUNTIMES)
        return np.asarray(self.under(is_runtime) | np.append(is_openmp, False)[innermost])

    @cached_property
    def _is_programs(self) -> Mask:
        headers = [index for index, row in enumerate(self._database.files) if _SYSTEM_HEADERS.match(row.path)]
        is_label = [row.kind in ("placeholder", REGION) or row.file in headers for row in self._database.functions]
        is_other = np.array(is_label, bool) | in_python_libraries(self._database)
        return np.asarray(~is_other[self._contexts.function] & ~self._in_modules(_SYSTEM))

    @cached_property
    def is_own(self) -> Mask:
        return self._is_programs & ~self.in_runtime

    @cached_property
    def site(self) -> Ids:
        """For each context, the innermost line of the program's own on its path; or NONE."""
        return trees.nearest(self._contexts.parent, self.is_own & (self._contexts.kind == ContextKind.LINE))

    @cached_property
    def source_site(self) -> Ids:
        """As `site`, but past libraries without line information if the path has a line with it."""
        contexts = self._contexts
        line = trees.nearest(contexts.parent, self.is_own & (contexts.kind == ContextKind.LINE) & (contexts.line > 0))
        return np.where(line != NONE, line, self.site)

    @cached_property
    def is_work(self) -> Mask:
        """The program's own code, with the system libraries that it calls."""
        return np.asarray(~self.in_runtime & (self.site != NONE))

    @cached_property
    def frame(self) -> Ids:
        return trees.nearest(self._contexts.parent, self._contexts.is_frame())

    def caller(self, context: int) -> int:
        return int(follow(self.site, self._contexts.parent[self.frame[[context]]])[0])

    def heaviest_site(self, contexts: Ids, amounts: Amounts | Ids) -> int:
        """A site with the most of these amounts, counting all of a line's call paths together."""
        site = self.site[contexts]
        columns = (self._contexts.function, self._contexts.file, self._contexts.line)
        line, first = trees.group_rows(*(follow(column, site) for column in columns))
        rows = np.flatnonzero(line == sum_by(line, amounts, len(first)).argmax())
        return int(site[rows[amounts[rows].argmax()]])

    def culprit(self, amounts: Amounts, spent: Amounts) -> Culprit | None:
        """The function with the most of `amounts`, which are a part of the time `spent` at each context.

        A helper that is harmless in most of its calls gives way to the caller that makes the others.
        """
        contexts, work = self._contexts, np.flatnonzero(self.is_work)
        amounts, spent = (sum_by(self.site[work], one[work], len(self.site)) for one in (amounts, spent))
        own = sum_by(contexts.function, amounts, len(self._database.functions))
        if own.max(initial=0) <= 0:
            return None
        function = int(own.argmax())
        line = int(np.where(contexts.function == function, amounts, 0).argmax())
        best = Culprit(line, float(own[function]))
        harmless = 1 - best.amount / max(spent[contexts.function == function].sum(), best.amount)

        amount_under, spent_under = self._inclusive(amounts), self._inclusive(spent)
        while (line := self.caller(line)) != NONE:
            amount, whole = (float(one[contexts.function[line]]) for one in (amount_under, spent_under))
            if harmless >= LEAST_HARMLESS and amount >= max(MOST * own[function], (1 - FAR_LESS * harmless) * whole):
                best, harmless = Culprit(line, amount), 1 - amount / max(whole, amount)
        return best

    def _inclusive(self, amounts: Amounts) -> Amounts:
        """For each function."""
        contexts = self._contexts
        frames = np.flatnonzero(contexts.is_frame())
        frames = frames[trees.outermost(frames, contexts.end, contexts.function[frames])]
        under = trees.sum_ranges(contexts.end, amounts)[frames]
        return sum_by(contexts.function[frames], under, len(self._database.functions))
