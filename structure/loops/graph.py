"""The control flow of one function, for any processor.

`placement.place_loops(structure, graphs, module_name)` adds the loops of such graphs to a Structure.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hpcscope.structure.model import SCALABLE


class FlowGraph(NamedTuple):
    """Basic blocks, one a row. They do not overlap. Code that belongs to no block is in no loop."""

    starts: Sequence[int]
    ends: Sequence[int]  # just after the block's last instruction
    successors: Sequence[Sequence[int]]  # rows
    vector_bits: Sequence[int]  # the width of the block's widest packed work: 0 for none, or SCALABLE
    entry: int = 0  # a row. Blocks that it does not reach, such as exception handlers, are searched too.


def widest(one: int, other: int) -> int:
    return SCALABLE if SCALABLE in (one, other) else max(one, other)
