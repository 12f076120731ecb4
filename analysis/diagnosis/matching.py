"""Says which functions, loops and call paths of several runs are the same code, though it was rebuilt in between.

Each `match_` function numbers the code of all runs from 0, and gives each run's own rows those numbers. Several rows of
one run may share a number, as a loop's vector and scalar forms do.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import FunctionRow
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, follow, group_rows, merge_paths, nearest, sum_by
from hpcscope.analysis.diagnosis.matching_modules import module_roles, offset_of, pooled_modules
from hpcscope.analysis.diagnosis.matching_pairs import Piece, Run, Source, pair

# What compilers number or place in a name: OpenMP's regions, and lambdas.
_POSITION = re.compile(r"(?<=\[OpenMP region)[^\]]+|(?<=\{lambda)#\d+|(?<=\$_)\d+|(?<=\.omp_outlined\.)\.\d+")
# DWARF and the demangler spell these differently, and a Fortran symbol ends with an underscore.
_SPELLING = re.compile(r"(?:(?<=\blong)|(?<=\bshort)) int\b|(?<=\bunsigned) int\b| (?=>)|(?<=[a-z0-9])_$")
_UNSIGNED = re.compile(r"\b(long long|long|short) unsigned\b")
_NUMBER = re.compile(r"(?:0x[0-9a-f]+|\d+)(?=\W*$)")


class Label(NamedTuple):
    """As the last run that has the code names it."""

    name: str
    file: str | None
    line: int | None
    module: str | None


class Match(NamedTuple):
    numbers: list[Ids]  # for each run, the number of each row of its `functions` or `loops`
    labels: list[Label]  # of each number


class Paths(NamedTuple):
    """One tree of functions for all runs. Parents come before their children."""

    numbers: list[Ids]  # for each run, the node in which each of its contexts lies
    parent: Ids
    function: Ids  # a number of `match_functions`

    def exclusive(self, run: int, amounts: Amounts) -> Amounts:
        """For each node, the sum of an amount that each context of a run has, such as `Selection.value`."""
        return sum_by(self.numbers[run], amounts, len(self.parent))

    def functions_to(self, node: int) -> list[int]:
        """The outermost first."""
        found = []
        while node != NONE:
            found.append(int(self.function[node]))
            node = int(self.parent[node])
        return found[::-1]


def match_functions(databases: Sequence[Database]) -> Match:
    """Code without names that cannot be followed through a rebuild is one function for each module."""
    runs, piece_of_row, labels = [], [], []
    all_roles = module_roles(databases)
    surroundings = zip(_match_files(databases), all_roles, pooled_modules(databases), strict=True)
    # Where one run cannot tell namesakes apart, no run does.
    fileless = {
        (row.name, roles[row.module])
        for database, roles in zip(databases, all_roles, strict=True)
        for row in database.functions
        if row.file == NONE and row.module != NONE
    }
    for database, (files, roles, pools) in zip(databases, surroundings, strict=True):
        distinct = Numbering[Hashable]()
        pieces: list[Piece] = []
        own_labels, places = [], []
        for row in database.functions:
            role = None if row.module == NONE else roles[row.module]
            label = _label(database, row.name, row, row.file, row.line)
            pool, offset = pools.get(row.module), offset_of(row.name)
            key: Hashable
            if pool and row.name in pool.ranks:
                piece = key = _only_one(role, "rank", pool.ranks[row.name])
            elif pool and (pool.is_whole or offset is not None):
                piece = key = _only_one(role, "pool", 0)
                label = Label(pool.name, None, None, label.module)
            elif offset is not None:
                piece = key = _only_one(role, "offset", offset)
            else:
                piece = _piece(database, row, files, role)
                # A header's function is one function, in however many modules it lies.
                key = (row.name, role) if (row.name, role) in fileless else (row.name, row.kind, row.file, row.line)
            places.append(distinct[key])
            if len(distinct) > len(pieces):
                pieces.append(piece)
                own_labels.append(label)
        runs.append(Run(pieces, Source(database), frozenset(files)))
        piece_of_row.append(places)
        labels.append(own_labels)
    return _numbered(runs, piece_of_row, labels)


def match_loops(databases: Sequence[Database], functions: Match) -> Match:
    runs, piece_of_row, labels = [], [], []
    for database, files, numbers in zip(databases, _match_files(databases), functions.numbers, strict=True):
        callees = _callees_of_loops(database, numbers)
        rows_of_piece = defaultdict(list)
        for index, row in enumerate(database.loops):
            rows_of_piece[int(numbers[row.function]), row.file, row.line or row.name].append(index)
        pieces: list[Piece] = []
        own_labels, places = [], [NONE] * len(database.loops)
        for (family, *_), indices in rows_of_piece.items():
            row = database.loops[indices[0]]
            host = database.functions[row.function]
            position = row.line - host.line if row.line else _last_number(row.name)
            called = frozenset().union(*(callees[index] for index in indices))
            file, name = NONE if row.file == NONE else files[row.file], "" if row.line else str(position)
            for index in indices:
                places[index] = len(pieces)
            pieces.append(Piece(family, (), name, file, position, _build(database, host), row.line, row.file, called))
            own_labels.append(_label(database, row.name, host, row.file, row.line))
        runs.append(Run(pieces, Source(database), frozenset(files)))
        piece_of_row.append(places)
        labels.append(own_labels)
    return _numbered(runs, piece_of_row, labels)


def match_paths(databases: Sequence[Database], functions: Match) -> Paths:
    """A call is the same whether or not it was inlined, and from whichever line or loop it was made."""
    parents, labels, frames_of_contexts = [], [], []
    start = 0
    for database, numbers in zip(databases, functions.numbers, strict=True):
        contexts = database.contexts
        function = numbers[contexts.function]
        # How deep a recursion goes, or how many frames a pool has, is no part of a path.
        is_node = contexts.is_frame() & (function != follow(function, contexts.parent))
        frame = follow(start + np.cumsum(is_node) - 1, nearest(contexts.parent, is_node))
        parents.append(follow(frame, contexts.parent[is_node]))
        labels.append(function[is_node])
        frames_of_contexts.append(frame)
        start += int(is_node.sum())
    parent, label = np.concatenate(parents), np.concatenate(labels)
    node, first = merge_paths(parent, label)
    return Paths([follow(node, frame) for frame in frames_of_contexts], follow(node, parent[first]), label[first])


def _numbered(runs: list[Run], piece_of_row: list[list[int]], labels: list[list[Label]]) -> Match:
    paired = pair(runs)
    latest = {number: label for run in zip(paired, labels, strict=True) for number, label in zip(*run, strict=True)}
    numbers = [np.array(own, np.int64)[rows] for own, rows in zip(paired, piece_of_row, strict=True)]
    return Match(numbers, [latest[number] for number in range(len(latest))])


def _only_one(*family: Hashable) -> Piece:
    return Piece(family, (), "", NONE, 0, "", 0, NONE)


def _piece(database: Database, row: FunctionRow, files: list[int], role: str | None) -> Piece:
    stem = _POSITION.sub("", row.name)
    family = _SPELLING.sub("", _UNSIGNED.sub(r"unsigned \1", _SPELLING.sub("", stem)))
    position = row.line or sum(_last_number(text) for text in _POSITION.findall(row.name))
    file = NONE if row.file == NONE else files[row.file]
    traits = row.kind, stem, role if row.file == NONE else None
    return Piece(family, traits, row.name, file, position, _build(database, row), row.line, row.file)


def _label(database: Database, name: str, function: FunctionRow, file: int, line: int) -> Label:
    module = None if function.module == NONE else database.modules[function.module].path
    return Label(name, None if file == NONE else database.files[file].path, line or None, module)


def _build(database: Database, function: FunctionRow) -> str:
    return "" if function.module == NONE else database.modules[function.module].build_id


def _last_number(name: str) -> int:
    found = _NUMBER.search(name[-40:])
    return int(found.group(), 16 if "x" in found.group() else 10) if found else 0


def _callees_of_loops(database: Database, numbers: Ids) -> dict[int, set[int]]:
    contexts = database.contexts
    frames = np.flatnonzero(contexts.is_frame())
    loop = follow(contexts.loop, follow(contexts.parent, contexts.parent[frames]))
    callee = numbers[contexts.function[frames]]
    first = group_rows(loop, callee).first_row
    callees = defaultdict(set)
    for one, other in zip(loop[first].tolist(), callee[first].tolist(), strict=True):
        callees[one].add(other)
    return callees


def _match_files(databases: Sequence[Database]) -> list[list[int]]:
    """A file is known by the shortest end of its path that no other file of any one run has."""
    paths = [[tuple(row.path.split("/")) for row in database.files] for database in databases]
    shared: set[tuple[str, ...]] = set()
    for run in paths:
        ends: set[tuple[str, ...]] = set()
        for parts in run:
            for start in range(len(parts)):
                (shared if parts[start:] in ends else ends).add(parts[start:])
    numbers = Numbering[tuple[str, ...]]()

    def telling_end(parts: tuple[str, ...]) -> tuple[str, ...]:
        return next((parts[start:] for start in reversed(range(len(parts))) if parts[start:] not in shared), parts)

    return [[numbers[telling_end(parts)] for parts in run] for run in paths]
