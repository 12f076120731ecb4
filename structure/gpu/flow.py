"""Flow graphs and calls from a disassembler's account of a GPU binary."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from hpcscope.structure.gpu.files import Function
from hpcscope.structure.loops.graph import FlowGraph
from hpcscope.structure.model import Call


class Jump(NamedTuple):
    """An instruction after which control can go elsewhere than to the next."""

    address: int
    end: int
    targets: list[int]  # none for a return
    is_conditional: bool
    tests: tuple[int, ...] = ()  # the ends of the instructions that decide it: the comparison and the counter's step


class Disassembly(NamedTuple):
    functions: list[Function]  # those that were read
    jumps: list[Jump]
    calls: list[Call]
    warning: str | None = None


class DisassemblerError(Exception):
    """Nothing was read. The message gives the cause, then the remedy."""


def flow_graphs(disassembly: Disassembly) -> Iterator[FlowGraph]:
    jumps = sorted(disassembly.jumps)
    addresses = [jump.address for jump in jumps]
    for function in disassembly.functions:
        yield _graph(function, jumps[bisect_left(addresses, function.start) : bisect_left(addresses, function.end)])


def _is_in_own_loop(end: int, closing: Jump, between: list[Jump]) -> bool:
    """Whether the instruction that ends here is in the loop that a jump closes, and in no inner one."""
    first, *others = (any(target < end for target in jump.targets) for jump in (closing, *between))
    return first and not any(others)


def _graph(function: Function, jumps: list[Jump]) -> FlowGraph:
    edges = {function.start, *(address for jump in jumps for address in (jump.end, *jump.targets))}
    exits = {jump.end: [*jump.targets, jump.end] if jump.is_conditional else jump.targets for jump in jumps}
    # A loop is named after the line that leaves it, but GPU compilers often give a branch the line of whatever was
    # scheduled before it. So the tests in its block get its edges too, which changes no cycle.
    leaders = sorted(edges)
    addresses = [jump.address for jump in jumps]
    for number, jump in enumerate(jumps):
        leader = leaders[bisect_right(leaders, jump.address) - 1]
        exits |= {end: [*exits[jump.end], end] for end in jump.tests if leader < end <= jump.address}
        # A test that was moved to an earlier block of the loop gets only the way out.
        for end in jump.tests:
            if end <= leader and _is_in_own_loop(end, jump, jumps[bisect_left(addresses, end) : number]):
                exits.setdefault(end, [jump.end, end])
    edges.update(exits)
    starts = sorted(address for address in edges if function.start <= address < function.end)
    end_of = dict(zip(starts, [*starts[1:], function.end], strict=True))

    # Only what the entry reaches is kept: the branch to itself that ptxas puts after each function is no loop.
    successors: dict[int, list[int]] = {}
    pending = [function.start]
    while pending:
        if (start := pending.pop()) not in successors:
            end = end_of[start]
            successors[start] = [target for target in dict.fromkeys(exits.get(end, [end])) if target in end_of]
            pending += successors[start]
    rows = {start: row for row, start in enumerate(sorted(successors))}
    return FlowGraph(
        starts=list(rows),
        ends=[end_of[start] for start in rows],
        successors=[[rows[target] for target in successors[start]] for start in rows],
        vector_bits=[0] * len(rows),
    )
