"""Places a GPU's functions in calling contexts, from the static call graph. A sample says only where it was.

A function's cost is split among its call sites in proportion to the samples on those calls, or evenly if they have
none. Functions that call each other in a cycle count as one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

NO_CALLER = -1

# The paths through a graph can double with each level. Past this, a function keeps only its heaviest call sites.
MOST_PATHS_TO_A_FUNCTION = 256


class Edge(NamedTuple):
    caller: int
    site: int
    callee: int
    samples: float


class Placement(NamedTuple):
    """A function in one calling context. The shares of a function's placements add up to 1."""

    function: int
    caller: int  # an earlier placement, or NO_CALLER
    site: int
    share: float


Graph = Mapping[int, Sequence[Edge]]


def by_caller(edges: Iterable[Edge]) -> Graph:
    graph = defaultdict(list)
    for edge in edges:
        graph[edge.caller].append(edge)
    return graph


def reachable(graph: Graph, roots: Iterable[int]) -> list[int]:
    """Each function comes after all that it leads to, except within a cycle."""
    finished: list[int] = []
    seen: set[int] = set()
    stack: list[tuple[int, Iterator[int]]] = [(NO_CALLER, iter(roots))]
    while stack:
        callee = next((callee for callee in stack[-1][1] if callee not in seen), None)
        if callee is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(callee)
            stack.append((callee, (edge.callee for edge in graph.get(callee, ()))))
    return finished[:-1]


def _cycles(graph: Graph, roots: Sequence[int]) -> Iterator[tuple[set[int], list[Edge]]]:
    """The strongly connected parts, callers first, each with the calls that enter it (Kosaraju's method)."""
    order = reachable(graph, roots)
    calls_of = defaultdict(list)
    for edge in (edge for function in order for edge in graph.get(function, ())):
        calls_of[edge.callee].append(edge)
    done: set[int] = set()
    for first in reversed(order):
        members = [] if first in done else [first]
        done.update(members)
        for member in members:
            callers = {edge.caller for edge in calls_of[member]} - done
            members += sorted(callers)
            done |= callers
        if cycle := set(members):
            yield cycle, [edge for member in members for edge in calls_of[member] if edge.caller not in cycle]


def _shares(entries: list[Edge], paths_to: Mapping[int, Sequence[int]]) -> list[tuple[Edge, float]]:
    kept: list[Edge] = []
    paths = 0
    for edge in sorted(entries, key=lambda edge: -edge.samples):
        paths += len(paths_to[edge.caller])
        if kept and (paths > MOST_PATHS_TO_A_FUNCTION or (kept[0].samples and not edge.samples)):
            break
        kept.append(edge)
    total = sum(edge.samples for edge in kept)
    return [(edge, edge.samples / total if total else 1 / len(kept)) for edge in kept]


def place(graph: Graph, roots: Sequence[int]) -> list[Placement]:
    placements: list[Placement] = []
    paths_to: dict[int, list[int]] = defaultdict(list)

    def add_cycle(cycle: set[int], entry: Placement) -> None:
        """Each member goes once under the entry, by its shortest way there."""
        found, seen = [entry], {entry.function}
        for placement in found:
            paths_to[placement.function].append(len(placements))
            for edge in sorted(graph.get(placement.function, ()), key=lambda edge: -edge.samples):
                if edge.callee in cycle and edge.callee not in seen:
                    seen.add(edge.callee)
                    found.append(Placement(edge.callee, len(placements), edge.site, entry.share))
            placements.append(placement)

    for cycle, entries in _cycles(graph, roots):
        if not entries:
            add_cycle(cycle, Placement(next(root for root in roots if root in cycle), NO_CALLER, 0, 1.0))
        for edge, share in _shares(entries, paths_to):
            for caller in paths_to[edge.caller]:
                add_cycle(cycle, Placement(edge.callee, caller, edge.site, placements[caller].share * share))
    return placements
