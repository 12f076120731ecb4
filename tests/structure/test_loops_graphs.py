"""Loop nesting on arbitrary graphs, and on code that is huge or damaged."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpcscope.structure import store
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.loops.graph import FlowGraph
from hpcscope.structure.loops.nesting import MAX_DEPTH, NO_LOOP, find_loops
from hpcscope.structure.model import ScopeKind
from hpcscope.structure.recover import recover
from support.tools import build

from .binaries import code_of, compiled, sections
from .nests import AARCH64_GCC, X86_64_GCC, answers

BLOCKS = 10
DAMAGED_COPIES = 40


def graph_of(successors):
    count = len(successors)
    return FlowGraph(range(count), range(1, count + 1), successors, [0] * count)


def cycles_among(blocks, successors):
    """The strongly connected sets, by brute force."""
    reach = {block: blocks.intersection(successors[block]) for block in blocks}
    for middle in blocks:
        reach = {block: seen | reach[middle] if middle in seen else seen for block, seen in reach.items()}
    return {frozenset(other for other in reach[block] if block in reach[other]) for block in blocks} - {frozenset()}


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.integers(0, BLOCKS - 1), max_size=3), min_size=BLOCKS, max_size=BLOCKS))
def test_the_loops_in_a_loop_are_the_cycles_that_avoid_its_header(successors):
    nest = find_loops(graph_of(successors))
    members = {loop: set() for loop in range(len(nest.headers))}
    for block, loop in enumerate(nest.innermost):
        while loop != NO_LOOP:
            members[loop].add(block)
            loop = nest.parents[loop]
    insides = {loop: blocks - {nest.headers[loop]} for loop, blocks in members.items()} | {NO_LOOP: set(range(BLOCKS))}
    for outer, inside in insides.items():
        children = {frozenset(members[loop]) for loop in members if nest.parents[loop] == outer}
        assert children == cycles_among(inside, successors)


def test_a_deep_nest_with_side_entries_into_every_level_is_cut_at_the_limit():
    levels = 30_000
    # Headers lead inwards and latches outwards. The entry also jumps to every latch.
    headers = [[block + 1] for block in range(1, levels + 1)]
    latches = [[levels - level, levels + level + 2] for level in range(levels)]
    nest = find_loops(graph_of([[1, *range(levels + 1, 2 * levels + 1)], *headers, *latches, []]))
    assert nest.depths == list(range(1, MAX_DEPTH + 1))
    assert nest.innermost[levels] == MAX_DEPTH - 1


def test_a_nest_deeper_than_pythons_stack(tmp_path):
    levels = 1500
    loops = "".join(f"for (sink = 0; sink < {level + 1}; sink++)\n" for level in range(levels))
    (tmp_path / "deep.c").write_text(f"volatile int sink;\nint main(void) {{\n{loops}sink++;\n}}\n")
    binary = build(tmp_path / "deep", tmp_path / "deep.c", flags=["-O0", "-g"])
    deepest = max((answer["loops"] for answer in answers(binary, code_of(binary)[::500])), key=len)
    assert [loop["line"] for loop in reversed(deepest)] == list(range(3, 3 + MAX_DEPTH))


@pytest.mark.parametrize("compiler", [X86_64_GCC, AARCH64_GCC])
def test_damaged_code_and_tables_change_no_frame(tmp_path, compiler):
    binary = compiled(tmp_path / "app", "loops.c", compiler=compiler, flags="-O2 -g")
    intact, addresses = binary.read_bytes(), np.array(code_of(binary), np.uint64)
    expected = recover(ElfFile("app", intact), None, loops=False).locate(addresses).line
    chooser, parts, loop_counts = random.Random(1), sections(binary), set()
    for _ in range(DAMAGED_COPIES):
        damaged = bytearray(intact)
        for _, offset, size in (parts[".text"], parts[".rodata"]):
            for at in chooser.choices(range(offset, offset + size), k=size // chooser.choice([1, 5, 20, 100])):
                damaged[at] = chooser.randrange(256)
        structure = recover(ElfFile("app", bytes(damaged)), None)
        store.save(tmp_path / "file", store.Fingerprint("app", "", 0, 0), structure)
        assert (store.load(tmp_path / "file")[1].locate(addresses).line == expected).all()
        loop_counts.add(np.count_nonzero(structure.scopes.kind == ScopeKind.LOOP))
    assert len(loop_counts) > 1
