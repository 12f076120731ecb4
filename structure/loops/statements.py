"""Decides which loop statement, in which function or inlined call, each loop of the machine code comes from."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from typing import NamedTuple

from hpcscope.structure.loops.graph import FlowGraph, widest
from hpcscope.structure.loops.nesting import MAX_DEPTH, NO_LOOP, Nest
from hpcscope.structure.model import UNKNOWN, Structure

MAX_BLOCKS_AFTER_EXIT = 6


class Place(NamedTuple):
    scope: int
    file: int
    line: int


NOWHERE = Place(UNKNOWN, UNKNOWN, 0)


@dataclass(eq=False)
class SourceLoop:
    """All the copies that the compiler made of one loop."""

    place: Place  # its line is 0 if the code has none
    header: int  # the address of the first copy
    parent: "SourceLoop | None" = None
    vector_bits: int = 0
    body: set[Place] = field(default_factory=set)  # the later lines of its scope that it runs outside inner loops

    def outwards(self) -> Iterator["SourceLoop"]:
        loop: SourceLoop | None = self
        while loop:
            yield loop
            loop = loop.parent


class SourceMap:
    """A loop-free Structure as lists, for one question at a time."""

    def __init__(self, structure: Structure) -> None:
        scopes = structure.scopes
        self._starts: list[int] = [0, *structure.starts.tolist()]
        self._spans = [[unknown, *column.tolist()] for unknown, column in zip(NOWHERE, structure.spans, strict=True)]
        self.parents: list[int] = scopes.parent.tolist()
        self.files: list[int] = scopes.file.tolist()
        self.lines: list[int] = scopes.line.tolist()
        self._call_files: list[int] = scopes.call_file.tolist()
        self._call_lines: list[int] = scopes.call_line.tolist()

    def at(self, address: int) -> Place:
        row = bisect_right(self._starts, address) - 1
        scopes, files, lines = self._spans
        return Place(scopes[row], files[row], lines[row])

    def pieces(self, start: int, end: int) -> Iterator[tuple[Place, int]]:
        """The places in a range of addresses, and how many bytes each has."""
        first, last = bisect_right(self._starts, start), bisect_left(self._starts, end)
        scopes, files, lines = self._spans
        for row, piece_end in enumerate([*self._starts[first:last], end], first - 1):
            yield Place(scopes[row], files[row], lines[row]), piece_end - start
            start = piece_end

    def call_of(self, scope: int) -> Place:
        return Place(self.parents[scope], self._call_files[scope], self._call_lines[scope])

    def seen_from(self, scope: int, place: Place) -> Place:
        """The place itself, or that of the call in this scope that leads to it."""
        while place.scope > scope:
            place = self.call_of(place.scope)
        return place if place.scope == scope else NOWHERE

    def holds(self, outer: int, inner: int) -> bool:
        while inner > outer:
            inner = self.parents[inner]
        return inner == outer

    def common_scope(self, scopes: Iterable[int]) -> int:
        """The innermost scope that holds them all. Those in another function than the first are ignored."""
        common = UNKNOWN
        for scope in scopes:
            one, other = common, scope
            while one != other:
                one, other = min(one, other), self.parents[max(one, other)]
            if one != UNKNOWN:
                common = one
            elif common == UNKNOWN:
                common = scope
        return common


@dataclass
class _Evidence:
    """The places of one machine loop's code, as far as they have lines."""

    exits: list[Place] = field(default_factory=list)
    latches: list[Place] = field(default_factory=list)
    own_bytes: Counter[Place] = field(default_factory=Counter)
    begun: set[Place] = field(default_factory=set)  # not just carried over from the code before a block
    later_tests: list[Place] = field(default_factory=list)  # branches soon after an exit from vector code
    inner_statements: list[Place] = field(default_factory=list)
    vector_blocks: list[int] = field(default_factory=list)
    inner_vector_places: set[Place] = field(default_factory=set)


def source_loops(graph: FlowGraph, nest: Nest, source: SourceMap) -> list[SourceLoop]:
    """The source loop of each loop of the nest. Copies share one."""
    evidence = _gather(graph, nest, source)
    places = [NOWHERE] * len(evidence)
    for index in reversed(range(len(evidence))):
        places[index] = _statement(evidence[index], source)
        if places[index].line and nest.parents[index] != NO_LOOP:
            evidence[nest.parents[index]].inner_statements.append(places[index])

    copies: list[SourceLoop] = []
    known: dict[Place, SourceLoop] = {}
    for found, place, block, parent in zip(evidence, places, nest.headers, nest.parents, strict=True):
        header = graph.starts[block]
        if place.line:
            place = _moved_up(place, NOWHERE if parent == NO_LOOP else copies[parent].place, found, source)
            loop = known.setdefault(place, SourceLoop(place, header))
            loop.body.update(_body(place, found, source))
        else:
            loop = SourceLoop(Place(source.at(header).scope, UNKNOWN, 0), header)
        copies.append(loop)
    _link(copies, nest)
    for loop, found, parent in reversed([*zip(copies, evidence, nest.parents, strict=True)]):
        loop.vector_bits = reduce(widest, _own_vector_bits(graph, found, source), loop.vector_bits)
        if found.vector_blocks and parent != NO_LOOP and copies[parent] is not loop:
            evidence[parent].inner_vector_places.update(found.own_bytes, [loop.place])
    return copies


def _gather(graph: FlowGraph, nest: Nest, source: SourceMap) -> list[_Evidence]:
    evidence = [_Evidence() for _ in nest.headers]
    for block, loop in enumerate(nest.innermost):
        start, end = graph.starts[block], graph.ends[block]
        if loop == NO_LOOP or start == end:
            continue
        found = evidence[loop]
        if graph.vector_bits[block]:
            found.vector_blocks.append(block)
        place = source.at(start - 1)
        for following, size in source.pieces(start, end):
            if following.line:
                found.own_bytes[following] += size
                if following != place:
                    found.begun.add(following)
            place = following
        if not place.line:
            continue
        for target in graph.successors[block]:
            if target == nest.headers[loop]:
                found.latches.append(place)
            for left in _loops_left(nest, loop, nest.innermost[target]):
                evidence[left].exits.append(place)
                if left == loop and graph.vector_bits[block]:
                    found.later_tests += _tests_after(graph, target, place, source)
    return evidence


def _loops_left(nest: Nest, source: int, target: int) -> Iterator[int]:
    while source != target:
        if source > target:
            yield source
            source = nest.parents[source]
        else:
            target = nest.parents[target]


def _statement(found: _Evidence, source: SourceMap) -> Place:
    """A loop's own test comes before any `break`, so the first line that can leave the loop is its statement's."""
    tests = found.exits or found.latches or list(found.own_bytes)
    scope = source.common_scope(place.scope for place in (*tests, *found.inner_statements))
    if scope == UNKNOWN:
        return NOWHERE
    # The test may lie in an inlined call, as in `while (!done())`. Stray instructions of callers are a minority.
    total = found.own_bytes.total()
    while source.parents[scope] != UNKNOWN and not found.inner_statements:
        if 2 * sum(size for place, size in found.own_bytes.items() if source.holds(scope, place.scope)) >= total:
            break
        scope = source.parents[scope]
    seen = (source.seen_from(scope, place) for place in tests)
    with_lines = (place for place in seen if place.line and place.file != UNKNOWN)
    return min(with_lines, key=lambda place: (place.file != source.files[scope], place.line), default=NOWHERE)


def _tests_after(graph: FlowGraph, block: int, own: Place, source: SourceMap) -> Iterator[Place]:
    """The first branches from this block on that have another line than the loop's own test."""
    pending = [block]
    for block in islice(pending, MAX_BLOCKS_AFTER_EXIT):
        place = source.at(graph.ends[block] - 1)
        if place == own or len(graph.successors[block]) == 1:
            pending += graph.successors[block][:2]
        elif len(graph.successors[block]) == 2:
            yield place


def _moved_up(place: Place, outer: Place, found: _Evidence, source: SourceMap) -> Place:
    """Two kinds of loop have no exit on the line of their statement.

    One is `for (;; step)`, whose back edge may have that line. The other is a loop that gfortran vectorised, whose
    test for leftover iterations has it.
    """
    candidates = [latch for latch in found.latches if latch in found.begun]
    candidates += (test for test in found.later_tests if test not in found.own_bytes)
    scope, file, line = place
    earliest = outer.line if (outer.scope, outer.file) == (scope, file) else source.lines[scope]
    lines = (one.line for one in candidates if (one.scope, one.file) == (scope, file) and earliest < one.line < line)
    return Place(scope, file, max(lines, default=line))


def _body(statement: Place, found: _Evidence, source: SourceMap) -> list[Place]:
    """An instruction without a line shows that of the one before it, which at a block's start may be any line."""
    total, last_line, body = found.own_bytes.total(), 0, []
    for place, size in found.own_bytes.items():
        seen = source.seen_from(statement.scope, place)
        if seen.file == statement.file and seen.line > statement.line:
            body.append(seen)
            if place in found.begun or 2 * size > total:
                last_line = max(last_line, seen.line)
    return [place for place in body if place.line <= last_line]


def _own_vector_bits(graph: FlowGraph, found: _Evidence, source: SourceMap) -> Iterator[int]:
    """The set-up, leftovers and final sum of an inner vector loop do not make this loop a vector loop."""
    for block in found.vector_blocks:
        places = (place for place, _ in source.pieces(graph.starts[block], graph.ends[block]))
        if found.inner_vector_places.isdisjoint(places):
            yield graph.vector_bits[block]


def _link(copies: list[SourceLoop], nest: Nest) -> None:
    """The deepest copy decides where a loop nests: peeling an outer loop leaves copies of inner ones outside it."""
    for index in sorted(range(len(copies)), key=lambda index: -nest.depths[index]):
        loop = copies[index]
        around = [copies[outer] for outer in _loops_left(nest, nest.parents[index], NO_LOOP)]
        if loop.parent is None and around and loop not in around:
            chain = list(islice(around[0].outwards(), MAX_DEPTH))
            if loop not in chain and len(chain) < MAX_DEPTH:
                loop.parent = around[0]
