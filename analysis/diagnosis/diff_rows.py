"""The rows of a comparison: which one each context's cost belongs to, in every run."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, follow, nearest, sum_by
from hpcscope.analysis.diagnosis import matching
from hpcscope.analysis.diagnosis.matching import Label
from hpcscope.analysis.diagnosis.matching_modules import Pool, pooled_modules
from hpcscope.runtime.gpu.model import GPU_KERNEL


def sum_known(group: Ids, amounts: Amounts, groups: int) -> Amounts:
    """Leaves out what is in no group."""
    return sum_by(group + 1, amounts, groups + 1)[1:]


class Rows(NamedTuple):
    of_context: list[Ids]  # for each run; NONE for cost that is in no row
    size: int
    label: Callable[[int], Label]
    function: Ids  # that each is, holds it or ends it

    def sums(self, run: int, amounts: Amounts) -> Amounts:
        return sum_known(self.of_context[run], amounts, self.size)

    def presence(self) -> tuple[Mask, Mask]:
        """Which were seen before and which after, if only as callers."""
        seen = np.array([self.sums(run, np.ones(len(rows))) > 0 for run, rows in enumerate(self.of_context)])
        before, after = np.split(seen, 2)
        return before.any(axis=0), after.any(axis=0)


class Study:
    """The runs before, and then as many after."""

    def __init__(self, databases: Sequence[Database]) -> None:
        self.databases = databases
        self.functions = matching.match_functions(databases)

    @cached_property
    def paths(self) -> matching.Paths:
        return matching.match_paths(self.databases, self.functions)

    @cached_property
    def pools(self) -> list[Pool]:
        return [pool for of_run in pooled_modules(self.databases) for pool in of_run.values()]

    @cached_property
    def has_kernels(self) -> bool:
        return any(row.kind == GPU_KERNEL for database in self.databases for row in database.functions)

    def rows(self, by: str) -> Rows:
        if by == "loop":
            return self._loops
        labels, paths = self.functions.labels, self.paths
        if by == "path":
            return Rows(paths.numbers, len(paths.parent), lambda node: labels[paths.function[node]], paths.function)
        owners = self._kernels() if by == "kernel" else [paths.function[nodes] for nodes in paths.numbers]
        return Rows(owners, len(labels), labels.__getitem__, np.arange(len(labels)))

    def _kernels(self) -> list[Ids]:
        """A kernel's cost takes in the code that was sampled inside it."""
        owners = []
        for database, numbers in zip(self.databases, self.functions.numbers, strict=True):
            contexts = database.contexts
            is_kernel = np.array([row.kind == GPU_KERNEL for row in database.functions], bool)
            owners.append(follow(numbers[contexts.function], nearest(contexts.parent, is_kernel[contexts.function])))
        return owners

    @cached_property
    def _loops(self) -> Rows:
        loops = matching.match_loops(self.databases, self.functions)
        function = np.zeros(len(loops.labels), np.int64)
        owners = []
        for database, numbers, functions in zip(self.databases, loops.numbers, self.functions.numbers, strict=True):
            contexts = database.contexts
            owner = nearest(contexts.parent, np.isin(contexts.kind, (ContextKind.LOOP, ContextKind.FUNCTION)))
            owners.append(follow(numbers, follow(contexts.loop, owner)))
            function[numbers] = functions[[row.function for row in database.loops]]
        return Rows(owners, len(function), loops.labels.__getitem__, function)

    def change_of_kin(self, by: str, selections: Sequence[Selection], change: Amounts) -> Amounts:
        """For each row, the change in the others that its cost may have gone to or come from.

        Code that is seen on one side only may have been renamed, split off, or inlined where there is no debug
        information. So it is kin to its caller, and to what else came or went there. A loop is kin to its siblings.
        """
        rows = self.rows(by)
        is_lasting = np.logical_and(*rows.presence())
        if by == "kernel":
            return np.where(is_lasting, 0, change[~is_lasting].sum() - change)
        if by == "loop":
            of_all, of_passing = (
                sum_by(rows.function, amounts, len(self.functions.labels))[rows.function]
                for amounts in (change, change * ~is_lasting)
            )
            return np.where(is_lasting, of_passing, of_all - change)

        paths = self.paths
        row = paths.function if by == "function" else np.arange(rows.size)
        signs = np.repeat([-2, 2], len(selections) // 2) / len(selections)
        of_node = np.zeros(len(row))
        for run, selection in enumerate(selections):
            of_node += signs[run] * paths.exclusive(run, selection.value)
        host = follow(row, nearest(paths.parent, is_lasting[row]))
        # Of several callers, the last one to be assigned is the one with the largest change.
        order = np.argsort(np.abs(of_node))
        main_host = np.full(rows.size, NONE)
        main_host[row[order]] = host[order]
        return np.where(main_host == NONE, 0, sum_known(host, of_node, rows.size)[main_host] - change)
