"""One tree for all runs, of the program's own functions and of the calls in which it waits."""

import enum
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import Values
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import (
    NONE,
    Amounts,
    Ids,
    Mask,
    follow,
    group_rows,
    merge_paths,
    nearest,
    sum_by,
    sum_subtrees,
)
from hpcscope.analysis.diagnosis.balance import START_AND_END
from hpcscope.analysis.diagnosis.findings.code import MOST, Code
from hpcscope.analysis.diagnosis.matching import Label, match_functions
from hpcscope.runtime.mpi.model import MPI_TIME
from hpcscope.runtime.openmp import IDLE_FRAME, IMPORTED_WAIT, OMP_IDLE, RUNTIME_FRAME

_MPI = re.compile(r"P?MPI_[A-Z]\w+")
_THREAD_WAIT = re.compile(
    r"_*(new_)?(pthread_(barrier_wait|cond_\w*wait|\w*join\w*|(mutex|spin|rwlock)_\w*lock)|sem_\w*wait\w*|sched_yield"
    r"|(thrd_(join|yield)|mtx_\w*lock|cnd_\w*wait)|wait(pid|id|4)?|p?poll|p?select|epoll_p?wait|sig\w*wait\w*)(@.*|64)?"
    r"|std::.*(condition_variable::\w*wait|thread::join|__atomic_futex|__atomic_wait).*|PyThread_acquire_lock\w*"
    rf"|{re.escape(IDLE_FRAME)}|{re.escape(RUNTIME_FRAME)}|{IMPORTED_WAIT}"
)
_OPENMP_LIBRARY = re.compile(r"lib[gi]?omp5?[.-]")


class Role(enum.IntEnum):
    OWN = 0
    OTHER = 1  # work under no function of the program's, such as the loader's
    THREAD_WAIT = 2
    MPI = 3
    RUNTIME = 4  # of a GPU, mostly
    START = 5  # of MPI: no rank's work holds it up


class Times(NamedTuple):
    """Nanoseconds, by thread and node. A pair may have several rows."""

    profile: Ids
    node: Ids
    time: Amounts


class Tree(NamedTuple):
    parent: Ids
    function: Ids  # a place in `labels`
    role: Ids
    labels: list[Label]

    def path(self, node: int) -> list[Label]:
        """The outermost first."""
        found = []
        while node != NONE:
            found.append(self.labels[self.function[node]])
            node = int(self.parent[node])
        return found[::-1]

    def is_wrapped(self, time: Amounts) -> Mask:
        """The nodes that are about all that their callers do, and the only functions that these call."""
        under = sum_subtrees(self.parent, time)
        is_callee = (self.parent != NONE) & (self.role == Role.OWN) & (under > 0)
        callees = np.bincount(self.parent[is_callee], minlength=len(under))
        return np.asarray(is_callee & (callees[self.parent] == 1) & (under >= MOST * under[self.parent]))


def common_tree(selections: Sequence[Selection]) -> tuple[Tree, list[Times]]:
    functions = match_functions([selection.database for selection in selections])
    # A call may have a frame for its samples and one for its timing, and MPI has two names for each.
    first_named: dict[str, int] = {}
    names = [_MPI.sub(lambda call: call[0].removeprefix("P"), label.name) for label in functions.labels]
    as_wait = np.array([first_named.setdefault(name, number) for number, name in enumerate(names)], np.int64)
    pieces, times = [], []
    start = 0
    for selection, numbers in zip(selections, functions.numbers, strict=True):
        contexts = selection.database.contexts
        is_node, role = _nodes(selection.database)
        number = np.cumsum(is_node) - 1
        # Only the program's functions are callers. What starts a thread, or runs a task, differs with the size.
        callers = follow(number, nearest(contexts.parent, is_node & (role == Role.OWN)))
        parent, function, role = (
            follow(callers, contexts.parent[is_node]),
            numbers[contexts.function[is_node]],
            role[is_node],
        )
        function = np.where(role >= Role.THREAD_WAIT, as_wait[function], function)
        node, first = merge_paths(parent, function)
        pieces.append((follow(start + node, parent[first]), function[first], role[first]))
        times.append(_times(selection, start + node[number[nearest(contexts.parent, is_node)]]))
        start += len(first)
    parent, function, role = map(np.concatenate, zip(*pieces, strict=True))
    labels = [label._replace(name=name) for label, name in zip(functions.labels, names, strict=True)]
    tree, times = _merged(Tree(parent, function, role, labels), times)

    on_main, on_others = np.zeros((2, len(tree.parent)))
    for selection, rows in zip(selections, times, strict=True):
        is_main = np.array([profile.thread == 0 for profile in selection.database.profiles], bool)[rows.profile]
        on_main += sum_by(rows.node, rows.time * is_main, len(on_main))
        on_others += sum_by(rows.node, rows.time * ~is_main, len(on_main))
    return _merged(_grafted(tree, on_main, on_others), times)


def _nodes(database: Database) -> tuple[Mask, Ids]:
    """For each context. A library's time is its caller's, and of a wait only the outermost frame is kept."""
    contexts, code = database.contexts, Code(database)
    is_openmp = [*(bool(_OPENMP_LIBRARY.match(os.path.basename(row.path))) for row in database.modules), False]
    named = np.array([_role(row.name, is_openmp[row.module]) for row in database.functions], np.int64)
    role = np.where(code.in_runtime, Role.RUNTIME, np.where(code.is_own, Role.OWN, Role.OTHER))
    role = np.where(named[contexts.function] != NONE, named[contexts.function], role)
    role[code.under(np.isin(role, (Role.MPI, Role.START))) & (role == Role.OWN)] = Role.RUNTIME
    starts_program = np.array([row.name.startswith("__libc_start") for row in database.functions], bool)
    role[sum_subtrees(contexts.parent, starts_program[contexts.function]) > 0] = Role.OTHER
    innermost = nearest(contexts.parent, role != Role.OTHER)
    is_under_wait = follow(follow(role, innermost), contexts.parent) >= Role.THREAD_WAIT
    is_wait = (role >= Role.THREAD_WAIT) & ~is_under_wait
    return contexts.is_frame() & ((role == Role.OWN) | is_wait | (contexts.parent == NONE)), role


def _role(name: str, is_of_openmp: bool) -> int:
    if _MPI.fullmatch(name):
        return Role.START if name.removeprefix("P") in START_AND_END and "Init" in name else Role.MPI
    return Role.THREAD_WAIT if is_of_openmp or _THREAD_WAIT.fullmatch(name) else NONE


def _times(selection: Selection, node_of_context: Ids) -> Times:
    """Samples of CPU time miss a wait that sleeps, so those that were also timed count by that."""
    database = selection.database
    is_sampled = np.array([row == selection.metric for row in database.metrics], bool)
    is_timed = np.array([row.name in (MPI_TIME, OMP_IDLE) for row in database.metrics], bool)
    found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0))]
    for piece in database.pieces(Values, np.arange(len(database.profiles))):
        rows = np.flatnonzero((is_sampled | is_timed)[piece.metric] & (piece.value > 0))
        amounts = (piece.value[rows] * wanted[piece.metric[rows]] for wanted in (is_sampled, is_timed))
        found.append(_summed(piece.profile[rows].astype(np.int64), node_of_context[piece.context[rows]], *amounts))
    profile, node, sampled, timed = _summed(*map(np.concatenate, zip(*found, strict=True)))
    return Times(profile, node, np.maximum(sampled, timed))


def _summed(profile: Ids, node: Ids, one: Amounts, other: Amounts) -> tuple[Ids, Ids, Amounts, Amounts]:
    pair, first = group_rows(profile, node)
    return profile[first], node[first], sum_by(pair, one, len(first)), sum_by(pair, other, len(first))


def _grafted(tree: Tree, on_main: Amounts, on_others: Amounts) -> Tree:
    """Puts what threads were started to do where the main thread does the same, as it may when it is alone."""
    is_own = tree.role == Role.OWN
    main, others = (sum_subtrees(tree.parent, time) * is_own for time in (on_main, on_others))
    as_entry = _heaviest(tree.function, main, len(tree.labels))
    # A helper that is all that its caller does is more likely the body of a serial part.
    as_callee = _heaviest(tree.function, main * ~tree.is_wrapped(on_main), len(tree.labels))
    is_entry = (tree.parent == NONE) & (others > 0) & (main == 0)
    is_callee = np.append(is_entry & (as_entry[tree.function] == NONE), False)[tree.parent] & (others > 0)
    target = np.where(is_entry, as_entry[tree.function], np.where(is_callee, as_callee[tree.function], NONE))
    return tree._replace(parent=np.where(target != NONE, tree.parent[target], tree.parent))


def _heaviest(function: Ids, time: Amounts, functions: int) -> Ids:
    """For each function, its node with the most time; or NONE."""
    nodes = np.flatnonzero(time > 0)
    nodes = nodes[np.argsort(-time[nodes], kind="stable")]
    present, first = np.unique(function[nodes], return_index=True)
    found = np.full(functions, NONE)
    found[present] = nodes[first]
    return found


def _merged(tree: Tree, times: list[Times]) -> tuple[Tree, list[Times]]:
    node, first = merge_paths(tree.parent, tree.function)
    merged = Tree(follow(node, tree.parent[first]), tree.function[first], tree.role[first], tree.labels)
    return merged, [rows._replace(node=node[rows.node]) for rows in times]
