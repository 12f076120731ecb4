"""Puts loops among the functions and inlined calls of a Structure. No address changes its frames or its line."""

import os
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hpcscope.runtime.arrays import run_starts, sorted_unique
from hpcscope.structure.loops.graph import FlowGraph
from hpcscope.structure.loops.nesting import NO_LOOP, find_loops
from hpcscope.structure.loops.sourcemap import NO_DETAILS, LineDetails, SourceMap
from hpcscope.structure.loops.statements import SourceLoop, source_loops
from hpcscope.structure.model import UNKNOWN, Column, Located, ScopeKind, Scopes, Structure, pick

_Context = tuple[int, SourceLoop | None]  # a loop-free scope, and the innermost loop that the code is in


def place_loops(
    structure: Structure, graphs: Iterable[FlowGraph], module_name: str, details: LineDetails = NO_DETAILS
) -> Structure:
    """`structure` has no loops and locates every address of the graphs, which do not overlap."""
    source = SourceMap(structure, details)
    numbers: dict[SourceLoop, int] = {}
    blocks: list[tuple[int, int, int]] = []
    for graph in graphs:
        nest = find_loops(graph)
        copies = [numbers.setdefault(loop, len(numbers)) for loop in source_loops(graph, nest, source)]
        rows = zip(graph.starts, graph.ends, nest.innermost, strict=True)
        blocks += [(start, end, copies[loop]) for start, end, loop in rows if loop != NO_LOOP and start < end]
    if not blocks:
        return replace(structure, has_loops=True)

    block_starts, block_ends, block_loops = np.array(sorted(blocks), np.uint64).T
    starts = sorted_unique(structure.starts, block_starts, block_ends)
    block = block_starts.searchsorted(starts, "right") - 1
    in_cycle = pick(block_loops.astype(np.int32), np.where(starts < block_ends[block], block, UNKNOWN), NO_LOOP)
    located = structure.locate(starts)

    loops = [*numbers]
    tree = _Tree(source, loops)
    scope = located.scope.copy()
    known = np.flatnonzero(located.scope != UNKNOWN)
    by_number = [*loops, None]
    places = (column[known].tolist() for column in located)
    scope[known] = [*map(tree.row_of, *places, (by_number[number] for number in in_cycle[known].tolist()))]

    spans = Located(scope, located.file, located.line)
    changes = np.flatnonzero(run_starts(*spans))
    names, scopes = _tabulate(structure, tree, module_name)
    return replace(
        structure, names=names, scopes=scopes, starts=starts[changes], spans=spans.pick(changes), has_loops=True
    )


class _Tree:
    """The new scopes. An inlined call gets a row in each loop that has some of its code."""

    def __init__(self, source: SourceMap, loops: list[SourceLoop]) -> None:
        self._source = source
        self._rows: dict[_Context, int] = {}
        outer_first = sorted(loops, key=lambda loop: len([*loop.outwards()]))
        self._by_body_line: dict[tuple[int, int, int], SourceLoop] = {
            place: loop for loop in outer_first for place in loop.body
        }
        self._around_calls: list[tuple[SourceLoop, ...]] = []  # by scope: the loops whose bodies have its calls
        for scope, parent in enumerate(source.parents):
            outer = () if parent == UNKNOWN else self._around_calls[parent]
            own = self._by_body_line.get(source.call_of(scope))
            self._around_calls.append((*outer, own) if own else outer)
        self.parents: list[int] = []
        self.originals: list[int] = []  # by row: the loop-free scope that it copies, or UNKNOWN for a loop
        self.loops: dict[int, SourceLoop] = {}

    def row_of(self, scope: int, file: int, line: int, loop: SourceLoop | None) -> int:
        """A peeled or unrolled iteration lies on no cycle of its loop, but has the lines of that loop's body."""
        for inner in (*self._around_calls[scope], self._by_body_line.get((scope, file, line))):
            if inner and inner is not loop and (loop is None or loop in inner.outwards()):
                loop = inner
        row = self._rows.get((scope, loop))
        return self._row((scope, loop)) if row is None else row

    def _row(self, context: _Context) -> int:
        missing: list[tuple[_Context, SourceLoop | None, bool]] = []
        while context[0] != UNKNOWN and context not in self._rows:
            scope, loop = context
            parent = self._source.parents[scope]
            owner = self._owner(loop, scope) if loop else UNKNOWN
            if loop and owner == scope:
                missing.append((context, loop, True))
                context = scope, loop.parent
            elif loop and not self._source.holds(owner, scope):
                # A caller's instruction that was scheduled into an inlined loop stays with the caller.
                missing.append((context, loop, False))
                context = scope, loop.parent
            else:
                missing.append((context, None, True))
                context = parent, loop
        row = self._rows.get(context, UNKNOWN)
        for context, loop, is_new in reversed(missing):
            if is_new:
                self.parents.append(row)
                self.originals.append(UNKNOWN if loop else context[0])
                row = len(self.parents) - 1
                if loop:
                    self.loops[row] = loop
            self._rows[context] = row
        return row

    def _owner(self, loop: SourceLoop, scope: int) -> int:
        """Without DWARF a cold part is a function of its own, which then shows the loop too."""
        parents, owner = self._source.parents, loop.place.scope
        are_functions = parents[scope] == UNKNOWN and (owner == UNKNOWN or parents[owner] == UNKNOWN)
        return scope if are_functions or owner == UNKNOWN else owner


def _tabulate(structure: Structure, tree: _Tree, module_name: str) -> tuple[list[str], Scopes]:
    originals, old = np.array(tree.originals, np.intp), structure.scopes
    added: dict[str, int] = {}

    def name_of(loop: SourceLoop) -> int:
        _, file, line = loop.place
        where = f"{os.path.basename(structure.files[file])}:{line}" if line else f"{module_name}+{loop.header:#x}"
        return added.setdefault(f"loop at {where}", len(structure.names) + len(added))

    def column(copied: Column, of_loops: Iterable[int] | int) -> Column:
        values = pick(copied, originals)
        values[list(tree.loops)] = of_loops if isinstance(of_loops, int) else list(of_loops)
        return values

    loops = tree.loops.values()
    scopes = Scopes(
        parent=np.array(tree.parents, np.int32),
        kind=column(old.kind, ScopeKind.LOOP),
        name=column(old.name, map(name_of, loops)),
        file=column(old.file, (loop.place.file for loop in loops)),
        line=column(old.line, (loop.place.line for loop in loops)),
        call_file=column(old.call_file, UNKNOWN),
        call_line=column(old.call_line, 0),
        vector_bits=column(old.vector_bits, (loop.vector_bits for loop in loops)),
    )
    return [*structure.names, *added], scopes
