"""The steps that are read from machine code are those of the source, on both kinds of processor."""

import subprocess

import pytest

from hpcscope.structure.accesses.steps import STILL, Motion, Step
from hpcscope.structure.accesses.walks import Walks
from hpcscope.structure.elf import ElfFile
from support.tools import build, need

DOUBLE, EVEN, LOADED = Step(Motion.FIXED, 8), Step(Motion.EVEN), Step(Motion.LOADED)
# In each loop around the kernel's main access, the innermost first.
STEPS = {
    "dense": [DOUBLE],
    "one_field": [Step(Motion.FIXED, 64)],
    "one_column": [EVEN, STILL],
    "by_columns": [EVEN, DOUBLE],
    "by_rows": [DOUBLE, EVEN],
    "fixed_by_columns": [Step(Motion.FIXED, 320), DOUBLE],
    "pointers_by_columns": [LOADED, DOUBLE],
    "three_deep": [EVEN, EVEN, DOUBLE],
    "multiply_ijk": [EVEN, DOUBLE, STILL],
    "gather": [LOADED],
    "chase": [Step(Motion.CHASED)],
    "hash": [Step(Motion.COMPUTED)],
}


@pytest.mark.full
@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2"])
@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_steps_are_those_of_the_source(tmp_path, machine, level):
    program = build(tmp_path / "program", "patterns/patterns.c", compiler=f"{machine}-linux-gnu-gcc", flags=[level])
    symbols = subprocess.check_output([need("nm"), "--defined-only", program], text=True).splitlines()
    starts = {name: int(address, 16) for address, _, name in map(str.split, symbols)}
    walks = Walks(ElfFile.open(str(program)))
    for kernel, steps in STEPS.items():
        found = [[level.step for level in walk.levels[:-1]] for walk in walks.around(starts[kernel]).values()]
        assert steps in found, kernel
