"""Cuts the listings of a function's parts into basic blocks, and joins those into its flow graph."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from hpcscope.structure.loops.graph import FlowGraph, widest
from hpcscope.structure.loops.listing import Flow, JumpTable, Listing


def flow_graph(
    parts: Sequence[Listing], cases: Mapping[JumpTable, Sequence[int]], may_return: Callable[[int], bool]
) -> FlowGraph:
    """The first part holds the entry. `cases` has the targets of the tables that could be read."""
    transfers = {transfer.end: transfer for part in parts for transfer in part.transfers}
    tables = {end: table for part in parts for end, table in part.tables.items() if table in cases}
    labels = {target for _, flow, target in transfers.values() if flow in (Flow.BRANCH, Flow.JUMP)}.union(
        *cases.values()
    )
    # Code after a call that never returns is there because something else leads to it. Other calls need no check.
    calls = {end for part in parts for end, flow, _ in part.transfers if _is_suspect(part, end, flow, labels)}
    cuts = labels | calls | {end for end, flow, _ in transfers.values() if flow is not Flow.CALL}

    starts: list[int] = []
    ends: list[int] = []
    vector_bits: list[int] = []
    fillers = set()
    for part in parts:
        for start, end, bits in _blocks(part, cuts):
            if start in part.padding and start not in labels and _is_padding(part, start, end):
                fillers.add(len(starts))
            starts.append(start)
            ends.append(end)
            vector_bits.append(bits)

    rows = {start: row for row, start in enumerate(starts)}
    successors: list[list[int]] = []
    dispatchers: dict[JumpTable | None, list[int]] = defaultdict(list)
    falls_through = True
    for row, end in enumerate(ends):
        _, flow, target = transfers.get(end, (end, None, 0))
        if row not in fillers:
            falls_through = may_return(target) if flow is Flow.CALL else flow in (None, Flow.BRANCH)
        following = [row + 1] if falls_through and end in rows and rows[end] == row + 1 else []
        if flow in (Flow.BRANCH, Flow.JUMP) and target in rows:
            following.append(rows[target])
        elif flow is Flow.DISPATCH:
            dispatchers[tables.get(end)].append(row)
        successors.append(following)

    # The jumps that share a table meet in an empty block, which keeps the edges few and the loop reducible.
    for table in sorted(dispatchers, key=lambda table: table is None):
        targets = [rows[case] for case in cases[table] if case in rows] if table else _orphans(successors, fillers)
        for row in dispatchers[table]:
            successors[row].append(len(successors))
        successors.append(targets)
        starts.append(starts[dispatchers[table][0]])
        ends.append(starts[-1])
        vector_bits.append(0)
        fillers.add(len(starts) - 1)
    return FlowGraph(starts, ends, successors, vector_bits)


def _is_suspect(part: Listing, end: int, flow: Flow, labels: set[int]) -> bool:
    return flow is Flow.CALL and (end in labels or end in part.padding)


def _blocks(part: Listing, cuts: set[int]) -> Iterator[tuple[int, int, int]]:
    starts = sorted(cuts.intersection(part.instructions) | {part.start})
    widths = [0] * len(starts)
    for address, bits in part.vector_bits.items():
        row = bisect_right(starts, address) - 1
        widths[row] = widest(widths[row], bits)
    return zip(starts, [*starts[1:], part.end], widths, strict=True)


def _is_padding(part: Listing, start: int, end: int) -> bool:
    rows = range(bisect_left(part.instructions, start), bisect_left(part.instructions, end))
    return all(part.instructions[row] in part.padding for row in rows)


def _orphans(successors: list[list[int]], fillers: set[int]) -> list[int]:
    """The blocks that nothing leads to: the best guess at where a jump without a readable table goes."""
    return sorted(set(range(1, len(successors))).difference(fillers, *successors))
