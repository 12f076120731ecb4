"""Runs a function on symbols, so that each address becomes a sum of things whose origin is known.

Memory is followed only at addresses that no loop changes, such as those of spilled registers and global counters.
Pointers are taken not to alias them.
"""

import enum
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from hpcscope.structure.accesses.operations import Action, Operation, Sum
from hpcscope.structure.loops.graph import FlowGraph
from hpcscope.structure.loops.nesting import NO_LOOP, Nest

MOST_PASSES = 24
ELEMENT_BYTES = (1, 2, 4, 8, 16)

Location = str | Sum  # a register, or an address
State = dict[Location, Sum]


class Origin(enum.Enum):
    ENTRY = enum.auto()  # it was there when the function was called
    CARRIED = enum.auto()  # from one iteration to the next; the sources are its first value and its next ones


class Definition(NamedTuple):
    origin: Action | Origin
    loop: int  # the innermost around it
    sources: tuple[Sum, ...] = ()


class Values:
    """`addresses` has the address that each instruction accesses, and `definitions` the symbols in those."""

    def __init__(self, graph: FlowGraph, nest: Nest, blocks: Sequence[Sequence[Operation]]) -> None:
        self._graph, self._nest, self._blocks = graph, nest, blocks
        self.definitions: dict[Hashable, Definition] = {}
        self.addresses: dict[int, Sum] = {}
        self._order = _forward_order(graph)
        self._loop_of_header = {header: loop for loop, header in enumerate(nest.headers)}
        # What each loop changes is found by trial: a pass takes all else to stay as it is, and checks that.
        self._changed: dict[int, set[Location]] = defaultdict(set)
        self.is_settled = any(self._pass() for _ in range(MOST_PASSES))

    def is_inside(self, inner: int, outer: int) -> bool:
        while inner > outer:
            inner = self._nest.parents[inner]
        return inner == outer

    def _pass(self) -> bool:
        arriving: dict[int, list[State]] = defaultdict(list)
        at_header: dict[int, State] = {}
        for block in self._order:
            state = self._merged(block, arriving.pop(block, [{}]))
            if (loop := self._loop_of_header.get(block)) is not None:
                for location in self._changed[loop]:
                    first = self._read(state, location)
                    state[location] = self._define((Origin.CARRIED, loop, location), Origin.CARRIED, loop, first)
                at_header[block] = dict(state)
            for successor, leaving in self._run(block, state):
                arriving[successor].append(leaving)
        # All that is left came by the edges that lead back.
        return all([self._close(block, start, arriving[block]) for block, start in at_header.items()])  # noqa: C419

    def _close(self, header: int, start: State, ends: list[State]) -> bool:
        loop = self._loop_of_header[header]
        for location in self._changed[loop]:
            symbol = Origin.CARRIED, loop, location
            following = dict.fromkeys(self._read(end, location) for end in ends)
            self._define(symbol, Origin.CARRIED, loop, self.definitions[symbol].sources[0], *following)
        changed = {where for end in ends for where, value in end.items() if value != self._read(start, where)}
        is_settled = changed <= self._changed[loop]
        self._changed[loop] |= changed
        return is_settled

    def _define(self, symbol: Hashable, origin: Action | Origin, loop: int, *sources: Sum) -> Sum:
        self.definitions[symbol] = Definition(origin, loop, sources)
        return Sum.of(symbol)

    def _read(self, state: State, location: Location) -> Sum:
        if location in state:
            return state[location]
        address = (location,) if isinstance(location, Sum) else ()
        return self._define((Origin.ENTRY, location), Origin.ENTRY, NO_LOOP, *address)

    def _merged(self, block: int, states: list[State]) -> State:
        if len(states) == 1:
            return dict(states[0])
        loop = self._nest.innermost[block]
        loop = self._nest.parents[loop] if block in self._loop_of_header else loop
        return {
            location: self._choice((block, location), loop, [self._read(state, location) for state in states])
            for location in set().union(*states)
        }

    def _choice(self, symbol: Hashable, loop: int, values: Sequence[Sum]) -> Sum:
        distinct = list(dict.fromkeys(values))
        if len(distinct) == 1:
            return distinct[0]
        if len(distinct) == 2 and loop == NO_LOOP:
            # gfortran reads the stride of an assumed-shape array's first dimension as "this, or else 1". It mostly is.
            unit, other = sorted(distinct, key=lambda value: len(value.terms))
            is_multiple = not other.constant and [factor for _, factor in other.terms] == [unit.constant]
            if not unit.terms and unit.constant in ELEMENT_BYTES and is_multiple:
                return unit
        return self._define(symbol, Action.CHOOSE, loop, *distinct)

    def _is_fixed(self, address: Sum, loop: int = NO_LOOP) -> bool:
        """Whether it was worked out outside that loop, or outside all."""
        homes = (self.definitions[symbol].loop for symbol, _ in address.terms)
        return not any(home != NO_LOOP and self.is_inside(home, loop) for home in homes)

    def _evaluated(self, state: State, source: Sum) -> Sum:
        value = Sum(source.constant)
        for register, factor in source.terms:
            value = value.plus(self._read(state, str(register)), factor)
        return value

    def _run(self, block: int, state: State) -> list[tuple[int, State]]:
        loop, compared, last = self._nest.innermost[block], list[Sum](), None
        for row, (address, last, target, operands) in enumerate(self._blocks[block]):
            sources = [self._evaluated(state, operand) for operand in operands]
            if last in (Action.LOAD, Action.STORE):
                self.addresses[address] = sources[0]
            if last is Action.COMPARE:
                compared = sources
            elif last is Action.STORE:
                if self._is_fixed(sources[0]):
                    state[sources[0]] = sources[1]
            elif target:
                state[target] = self._result(state, (block, row), last, loop, sources)

        successors = self._graph.successors[block]
        leaving = [(successor, state) for successor in successors]
        if last in (Action.BRANCH_IF_EQUAL, Action.BRANCH_IF_UNEQUAL) and len(compared) == len(successors) == 2:
            row = int(last is Action.BRANCH_IF_EQUAL)
            if loop != NO_LOOP and not self.is_inside(self._nest.innermost[successors[row]], loop):
                leaving[row] = successors[row], self._at_exit(state, loop, *compared)
        return leaving

    def _result(self, state: State, symbol: Hashable, action: Action, loop: int, sources: list[Sum]) -> Sum:
        if action is Action.SET:
            return sources[0]
        if action is Action.LOAD and self._is_fixed(sources[0]):
            return self._read(state, sources[0])
        if action is Action.CHOOSE:
            return self._choice(symbol, loop, sources)
        if action is Action.MULTIPLY:
            factor, other = sorted(sources, key=lambda value: len(value.terms))
            if not factor.terms:
                return other.times(factor.constant)
        return self._define(symbol, action, loop, *sources)

    def _at_exit(self, state: State, loop: int, one: Sum, other: Sum) -> State:
        """A loop ends when its counter equals its limit, and compilers go on from the counter as if it were that."""
        difference = one.plus(other, -1)
        moving = [term for term in difference.terms if not self._is_fixed(Sum.of(term[0]), loop)]
        if len(moving) != 1 or abs(moving[0][1]) != 1:
            return state
        counter, sign = moving[0]
        factors = {location: dict(value.terms).get(counter) for location, value in state.items()}
        return state | {
            where: state[where].plus(difference, -sign * times) for where, times in factors.items() if times
        }


def _forward_order(graph: FlowGraph) -> list[int]:
    """Each block after those that lead to it, except by the edges that close loops."""
    finished, seen = [], {graph.entry}
    path = [(graph.entry, iter(graph.successors[graph.entry]))]
    while path:
        following = next((block for block in path[-1][1] if block not in seen), None)
        if following is None:
            finished.append(path.pop()[0])
        else:
            seen.add(following)
            path.append((following, iter(graph.successors[following])))
    return finished[::-1]
