"""Decides which loop statement, in which function or inlined call, each loop of the machine code comes from."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from hpcscope.structure.loops.graph import FlowGraph, widest
from hpcscope.structure.loops.nesting import MAX_DEPTH, NO_LOOP, Nest
from hpcscope.structure.loops.sourcemap import NOWHERE, Place, SourceMap
from hpcscope.structure.loops.surroundings import Surroundings
from hpcscope.structure.model import UNKNOWN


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


@dataclass
class _Evidence:
    """The places of one machine loop's code, as far as they have lines."""

    exits: dict[Place, int] = field(default_factory=dict)  # with a block that ends there
    latches: list[Place] = field(default_factory=list)
    own_bytes: Counter[Place] = field(default_factory=Counter)
    begun: set[Place] = field(default_factory=set)  # not just carried over from the code before a block
    codeless: set[Place] = field(default_factory=set)  # in vector code
    later_tests: list[Place] = field(default_factory=list)  # branches soon after an exit from vector code
    counter_starts: list[Place] = field(default_factory=list)  # for what Fortran's vector code leaves over
    long_exits: set[Place] = field(default_factory=set)  # those that leave the next outer loop too
    levels_below: Counter[Place] = field(default_factory=Counter)  # how deep each inner loop's line nests in itself
    vector_bits: int = 0


def source_loops(graph: FlowGraph, nest: Nest, source: SourceMap) -> list[SourceLoop]:
    """The source loop of each loop of the nest. Copies share one."""
    around = Surroundings(graph, nest, source)
    evidence = _gather(graph, nest, source, around)
    places = _by_directive(_statements(evidence, nest, source, around), evidence, nest, source)
    certain = {place for place, found in zip(places, evidence, strict=True) if found.vector_bits == 0 and found.exits}
    for index, (found, place, parent) in enumerate(zip(evidence, places, nest.parents, strict=True)):
        if place.line and not (found.vector_bits and place in certain):
            places[index] = _moved_up(place, NOWHERE if parent == NO_LOOP else places[parent], found, source)
    places = _like_other_copies(places, evidence, source)

    copies: list[SourceLoop] = []
    known: dict[tuple[Place, int], SourceLoop] = {}
    for found, place, block in zip(evidence, places, nest.headers, strict=True):
        header = graph.starts[block]
        if place.line:
            loop = known.setdefault((place, found.levels_below[place]), SourceLoop(place, header))
            loop.body.update(_body(place, found, source))
        else:
            loop = SourceLoop(Place(source.at(header).scope, UNKNOWN, 0), header)
        loop.vector_bits = widest(loop.vector_bits, found.vector_bits)
        copies.append(loop)
    _link(copies, nest)
    # Vector code around a vector loop is its set-up, its leftovers or its final sum.
    for outer in {outer for loop in copies if loop.vector_bits and loop.parent for outer in loop.parent.outwards()}:
        outer.vector_bits = 0
    return copies


def _gather(graph: FlowGraph, nest: Nest, source: SourceMap, around: Surroundings) -> list[_Evidence]:
    evidence = [_Evidence() for _ in nest.headers]
    for block, loop in enumerate(nest.innermost):
        start, end = graph.starts[block], graph.ends[block]
        if loop == NO_LOOP or start == end:
            continue
        found = evidence[loop]
        found.vector_bits = widest(found.vector_bits, graph.vector_bits[block])
        place = source.at(start - 1)
        for following, size in source.pieces(start, end):
            if following.line:
                found.own_bytes[following] += size
                if following != place:
                    found.begun.add(following)
            place = following
        if graph.vector_bits[block]:
            found.codeless.update(source.codeless_within(start, end))
        if not place.line:
            continue
        for target in graph.successors[block]:
            if target == nest.headers[loop]:
                found.latches.append(place)
            left = list(_loops_left(nest, loop, nest.innermost[target]))
            for one in left:
                evidence[one].exits[place] = block
            for one in left[:-1]:
                evidence[one].long_exits.add(place)
            if left and graph.vector_bits[block]:
                found.later_tests += around.tests_after(target, place)
                if source.is_fortran(place):
                    found.counter_starts += around.counter_starts(loop, target)
    return evidence


def _loops_left(nest: Nest, source: int, target: int) -> Iterator[int]:
    while source != target:
        if source > target:
            yield source
            source = nest.parents[source]
        else:
            target = nest.parents[target]


def _statements(evidence: list[_Evidence], nest: Nest, source: SourceMap, around: Surroundings) -> list[Place]:
    places = [NOWHERE] * len(evidence)
    inner: dict[tuple[int, Place], _Evidence] = {}  # by the loop around it, and its statement
    for index in reversed(range(len(evidence))):
        found, parent = evidence[index], nest.parents[index]
        place = _statement(found, source)
        if (twin := inner.get((index, place))) and _shares_test(found, twin, place, source, around):
            outer_tests = set() if parent == NO_LOOP else evidence[parent].exits.keys()
            if steps := {one for one in around.places_in(found.exits[place]) if one in outer_tests and one < place}:
                # A short cut from one run of the inner loop to the next is a copy of the loop around them.
                place = min(steps)
                found.long_exits.add(place)
            else:
                place = _by_guard(index, place, found.exits[place], source, around)
        places[index] = place
        if place.line and parent != NO_LOOP:
            inner[parent, place] = found
            # Loops that share a line are one, split by the compiler, only if the inner one's test can end both.
            is_separate = place not in found.long_exits
            levels = evidence[parent].levels_below
            levels[place] = max(levels[place], found.levels_below[place] + is_separate)
    return places


def _shares_test(outer: _Evidence, inner: _Evidence, test: Place, source: SourceMap, around: Surroundings) -> bool:
    """Where an inner loop's bound follows the outer counter, gcc tests only whether the inner loop would run again."""
    if test not in outer.exits or test not in inner.exits or test in inner.long_exits:
        return False
    # The loops of a Fortran array statement have one column too, but no further lines.
    if source.is_fortran(test) and not (inner.levels_below.keys() - {test} or _body(test, inner, source)):
        return False
    return around.is_same_test(outer.exits[test], inner.exits[test])


def _by_guard(loop: int, test: Place, block: int, source: SourceMap, around: Surroundings) -> Place:
    """All that is left of such an outer loop's own test is the one before its first iteration."""
    if source.is_fortran(test) or around.begins_statement(block):
        guard = around.guard_before_copy(loop, block)
        if (guard.scope, guard.file) == (test.scope, test.file) and 0 < guard.line < test.line:
            return guard
    return test


def _statement(found: _Evidence, source: SourceMap) -> Place:
    """A loop's own test comes before any `break`, so the first line that can leave the loop is its statement's."""
    tests = list(found.exits) or found.latches or list(found.own_bytes)
    scope = source.common_scope(place.scope for place in (*tests, *found.levels_below))
    if scope == UNKNOWN:
        return NOWHERE
    # The test may lie in an inlined call, as in `while (!done())`. Stray instructions of callers are a minority.
    total = found.own_bytes.total()
    while source.parents[scope] != UNKNOWN and not found.levels_below:
        if 2 * sum(size for place, size in found.own_bytes.items() if source.holds(scope, place.scope)) >= total:
            break
        scope = source.parents[scope]
    seen = (source.seen_from(scope, place) for place in tests)
    with_lines = (place for place in seen if place.line and place.file != UNKNOWN)
    return min(with_lines, key=lambda place: (place.file != source.files[scope], place.line), default=NOWHERE)


def _by_directive(places: list[Place], evidence: list[_Evidence], nest: Nest, source: SourceMap) -> list[Place]:
    """gcc gives the test of a `parallel for` no line, so that it shows one of the body. The region's line is better."""
    outermost = [index for index, parent in enumerate(nest.parents) if parent == NO_LOOP and places[index].line]
    scope = places[outermost[0]].scope if outermost else UNKNOWN
    if scope == UNKNOWN or not source.is_openmp_region(scope):
        return places
    directive = Place(scope, source.files[scope], source.lines[scope])
    tests = {places[index] for index in outermost} - {directive}
    if len(tests) != 1 or (test := tests.pop()) < directive or test.scope != scope:
        return places
    others = {
        source.seen_from(scope, place)
        for index in outermost
        for place in (*(evidence[index].own_bytes.keys() - {test}), *evidence[index].levels_below)
    }
    if all(test < other for other in others if other > directive) and any(other > directive for other in others):
        return places
    return [directive if parent == NO_LOOP else place for place, parent in zip(places, nest.parents, strict=True)]


def _like_other_copies(places: list[Place], evidence: list[_Evidence], source: SourceMap) -> list[Place]:
    """A vector loop that has only lines of the body of another innermost loop is a copy of that."""
    if not any(found.vector_bits for found in evidence):
        return places
    outer = {place for place, found in zip(places, evidence, strict=True) if found.levels_below}
    innermost = (index for index, place in enumerate(places) if place.line and place not in outer)
    bodies = {index: _body(places[index], evidence[index], source) for index in innermost}
    statements = {line: places[index] for index, body in bodies.items() for line in body}
    unlined = {index for index, body in bodies.items() if evidence[index].vector_bits and not body}
    return [statements.get(place, place) if index in unlined else place for index, place in enumerate(places)]


def _moved_up(place: Place, outer: Place, found: _Evidence, source: SourceMap) -> Place:
    """Two kinds of loop have no exit on the line of their statement.

    One is `for (;; step)`, whose back edge may have that line. The other is a vectorised loop, whose test often shows
    the line of the instruction before it. The test for leftover iterations knows better, or else its earliest line.
    """

    def is_plausible(candidate: Place) -> bool:
        seen, around = source.seen_from(candidate.scope, place), source.seen_from(candidate.scope, outer)
        earliest = around.line if around.file == candidate.file else source.lines[candidate.scope]
        is_inside_outer = not outer.line or source.holds(outer.scope, candidate.scope)
        return is_inside_outer and candidate.file == seen.file and earliest < candidate.line < seen.line

    if tests := [*filter(is_plausible, found.later_tests)] or [*filter(is_plausible, found.counter_starts)]:
        return max(tests)
    own = found.begun | found.codeless if found.vector_bits else found.begun.intersection(found.latches)
    return min((one for one in own if one.scope == place.scope and is_plausible(one)), default=place)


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


def _link(copies: list[SourceLoop], nest: Nest) -> None:
    """The deepest copy decides where a loop nests: peeling an outer loop leaves copies of inner ones outside it."""
    for index in sorted(range(len(copies)), key=lambda index: -nest.depths[index]):
        loop = copies[index]
        around = [copies[outer] for outer in _loops_left(nest, nest.parents[index], NO_LOOP)]
        if loop.parent is None and around and loop not in around:
            chain = list(islice(around[0].outwards(), MAX_DEPTH))
            if loop not in chain and len(chain) < MAX_DEPTH:
                loop.parent = around[0]
