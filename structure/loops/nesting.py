"""Finds the loops of a flow graph and how they nest, in almost linear time.

A loop is the set of blocks that lie on cycles through a header, among the header's descendants in a depth-first
search. That holds for irreducible loops too, whose header is the first entry that the search meets.
"""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from hpcscope.structure.loops.graph import FlowGraph

NO_LOOP = -1
MAX_DEPTH = 256


class Nest(NamedTuple):
    """Loops are numbered so that outer ones come first."""

    headers: list[int]  # by loop: a block
    parents: list[int]  # by loop: the loop around it, or NO_LOOP
    depths: list[int]  # by loop: 1 for an outermost one
    innermost: list[int]  # by block: a loop, or NO_LOOP


class _Search(NamedTuple):
    order: list[int]
    latches: dict[int, list[int]]  # the sources of the back edges to each header
    edges_below: dict[int, list[tuple[int, int]]]  # the other edges, by the nearest common ancestor of their ends


def find_loops(graph: FlowGraph) -> Nest:
    search = _search(graph)
    nest = Nest([], [], [], [NO_LOOP] * len(graph.starts))
    if not search.latches:
        return nest
    enclosing = _enclosing_headers(search)
    for block in search.order:
        loop = nest.innermost[enclosing[block]] if block in enclosing else NO_LOOP
        depth = 0 if loop == NO_LOOP else nest.depths[loop]
        if block in search.latches and depth < MAX_DEPTH:
            nest.headers.append(block)
            nest.parents.append(loop)
            nest.depths.append(depth + 1)
            loop = len(nest.headers) - 1
        nest.innermost[block] = loop
    return nest


def _search(graph: FlowGraph) -> _Search:
    search = _Search([], defaultdict(list), defaultdict(list))
    order, successors = search.order, graph.successors
    numbers = [-1] * len(successors)
    for root in (graph.entry, *range(len(successors))) if successors else ():
        if numbers[root] >= 0:
            continue
        numbers[root] = len(order)
        order.append(root)
        path, unvisited = [numbers[root]], [iter(successors[root])]
        while path:
            source = order[path[-1]]
            for target in unvisited[-1]:
                number = numbers[target]
                if number < 0:
                    search.edges_below[source].append((source, target))
                    numbers[target] = len(order)
                    path.append(len(order))
                    order.append(target)
                    unvisited.append(iter(successors[target]))
                    break
                # An edge into an earlier root's blocks lies on no cycle.
                if number >= path[0]:
                    ancestor = order[path[bisect_right(path, number) - 1]]
                    if ancestor == target:
                        search.latches[target].append(source)
                    else:
                        search.edges_below[ancestor].append((source, target))
            else:
                path.pop()
                unvisited.pop()
    return search


def _enclosing_headers(search: _Search) -> dict[int, int]:
    """For each block in a loop other than its own, that loop's header. Inner loops are collapsed first.

    An edge is held back until both its ends lie below the header in hand, so a side entry into an irreducible loop is
    walked once, and not once for each loop around it.
    """
    enclosing: dict[int, int] = {}
    collapsed_into = list(range(len(search.order)))
    predecessors: dict[int, list[int]] = defaultdict(list)

    def outermost(block: int) -> int:
        while collapsed_into[block] != block:
            collapsed_into[block] = collapsed_into[collapsed_into[block]]
            block = collapsed_into[block]
        return block

    for header in reversed(search.order):
        for source, target in search.edges_below.get(header, ()):
            predecessors[outermost(target)].append(source)
        pending = list(search.latches.get(header, ()))
        while pending:
            block = outermost(pending.pop())
            if block != header:
                enclosing[block] = collapsed_into[block] = header
                pending += predecessors.pop(block, ())
    return enclosing
