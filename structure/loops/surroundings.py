"""Finds the statement of a loop that has no code on that line, from the blocks before and after the loop."""

import functools
from collections.abc import Iterator
from itertools import islice

from hpcscope.structure.loops.graph import FlowGraph
from hpcscope.structure.loops.nesting import Nest
from hpcscope.structure.loops.sourcemap import NOWHERE, Place, SourceMap

MAX_BLOCKS_AWAY = 6


class Surroundings:
    def __init__(self, graph: FlowGraph, nest: Nest, source: SourceMap) -> None:
        self._graph = graph
        self._nest = nest
        self._source = source

    def tests_after(self, block: int, own: Place) -> Iterator[Place]:
        """The first branches from this block on that have another line than the loop's own test."""
        successors, pending = self._graph.successors, [block]
        for block in islice(pending, MAX_BLOCKS_AWAY):
            place = self._last_place(block)
            if place == own or not place.line or len(successors[block]) == 1:
                pending += successors[block][:2]
            elif len(successors[block]) == 2:
                yield place

    def counter_starts(self, loop: int, block: int) -> Iterator[Place]:
        """The lines of the blocks that only set the counter for the leftovers of a vector loop, which ends here."""
        graph, innermost, pending = self._graph, self._nest.innermost, [block]
        for block in islice(pending, MAX_BLOCKS_AWAY):
            if innermost[block] != self._nest.parents[loop]:
                continue
            pending += (one for one in graph.successors[block][:2] if one not in pending)
            for before in self._predecessors[block][:MAX_BLOCKS_AWAY]:
                is_beside = len(graph.successors[before]) == 1 and innermost[before] == innermost[block]
                if is_beside and len(places := self.places_in(before)) == 1:
                    yield from places

    def is_same_test(self, one: int, other: int) -> bool:
        """Whether two blocks end at the same line and column."""
        first, second = (self._source.column_at(self._graph.ends[block] - 1) for block in (one, other))
        return first == second and self._last_place(one) == self._last_place(other)

    def guard_before_copy(self, loop: int, test: int) -> Place:
        """If a copy of the test that ends this block comes just before the loop, then the branch before that copy."""
        guards = [*islice(self._guards(loop), 2)]
        return self._last_place(guards[1]) if len(guards) == 2 and self.is_same_test(guards[0], test) else NOWHERE

    def begins_statement(self, block: int) -> bool:
        """Whether a block has code from left of the test that ends it. All of a macro has one column."""
        start, end = self._graph.starts[block], self._graph.ends[block]
        return self._source.leftmost_column(self._last_place(block), start, end) < self._source.column_at(end - 1)

    def places_in(self, block: int) -> set[Place]:
        return {place for place, _ in self._source.pieces(self._graph.starts[block], self._graph.ends[block])}

    def _guards(self, loop: int) -> Iterator[int]:
        """The blocks that branch on the only way into a loop, nearest first."""
        nest = self._nest
        ways = [one for one in self._predecessors[nest.headers[loop]] if nest.innermost[one] < loop]
        for _ in range(MAX_BLOCKS_AWAY):
            if len(ways) != 1 or nest.innermost[ways[0]] != nest.parents[loop]:
                return
            if len(self._graph.successors[ways[0]]) == 2:
                yield ways[0]
            ways = self._predecessors[ways[0]]

    def _last_place(self, block: int) -> Place:
        return self._source.at(self._graph.ends[block] - 1)

    @functools.cached_property
    def _predecessors(self) -> list[list[int]]:
        predecessors: list[list[int]] = [[] for _ in self._graph.starts]
        for block, successors in enumerate(self._graph.successors):
            for successor in successors:
                predecessors[successor].append(block)
        return predecessors
