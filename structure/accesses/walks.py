"""The memory accesses of a binary's functions, each with its steps in the loops around it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hpcscope.structure.accesses.operations import Operation, Sum
from hpcscope.structure.accesses.steps import Step, Steps
from hpcscope.structure.accesses.values import Values
from hpcscope.structure.elf import X86_64, ElfFile
from hpcscope.structure.functions import Functions
from hpcscope.structure.loops.graph import FlowGraph
from hpcscope.structure.loops.machine import MachineCode
from hpcscope.structure.loops.nesting import NO_LOOP, find_loops

MOST_FUNCTION_BYTES = 128 << 10


class Level(NamedTuple):
    header: int  # the address at which each iteration, or each call, begins
    step: Step


class Walk(NamedTuple):
    """How one instruction goes through memory."""

    address: Sum
    levels: list[Level]  # the innermost loop first; the last is the function itself


def _lifter(machine: int) -> Callable[[bytes, int], Iterator[Operation]]:
    # Imported late: a binary needs only one of them.
    if machine == X86_64:
        from hpcscope.structure.accesses.x86_64 import lift
    else:
        from hpcscope.structure.accesses.aarch64 import lift
    return lift


class Walks:
    def __init__(self, elf: ElfFile) -> None:
        self._code = MachineCode(elf, Functions(elf, ()))
        self._lift = _lifter(elf.machine)
        self._functions: list[tuple[FlowGraph, dict[int, Walk]]] = []

    def around(self, address: int) -> dict[int, Walk]:
        """Those of the function that holds an address, by instruction. Empty if it could not be followed."""
        for graph, walks in self._functions:
            if any(start <= address < end for start, end in zip(graph.starts, graph.ends, strict=True)):
                return walks
        if (found := self._code.graph_at(address)) is None:
            return {}
        self._functions.append((found, dict(self._follow(found))))
        return self._functions[-1][1]

    def _follow(self, graph: FlowGraph) -> Iterator[tuple[int, Walk]]:
        spans = list(zip(graph.starts, graph.ends, strict=True))
        if sum(end - start for start, end in spans) > MOST_FUNCTION_BYTES:
            return
        blocks = [list(self._lift(self._code.read(start, end - start), start)) for start, end in spans]
        nest = find_loops(graph)
        values = Values(graph, nest, blocks)
        if not values.is_settled:
            return
        steps = Steps(values)
        headers = [*(graph.starts[block] for block in nest.headers), graph.starts[graph.entry]]
        for block, operations in enumerate(blocks):
            loops = [nest.innermost[block]]
            while loops[-1] != NO_LOOP:
                loops.append(nest.parents[loops[-1]])
            for instruction in sorted({one.address for one in operations} & values.addresses.keys()):
                address = values.addresses[instruction]
                # An address at the end of hundreds of dependent operations stays unknown.
                with contextlib.suppress(RecursionError):
                    yield instruction, Walk(address, [Level(headers[one], steps.of(address, one)) for one in loops])
