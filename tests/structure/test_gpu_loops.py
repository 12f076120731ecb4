"""Loops and calls in GPU binaries."""

import os

import numpy as np
import pytest

from hpcscope.structure import store
from support.commands import run
from support.tools import need

from .binaries import code_of, place
from .gpu_binaries import ask, code_object, code_sections, cubin, instructions, nvdisasm

X, Y, Z, ROW, STEP, ROUND = (place("gpu/nests.cu", f"{name} loop") for name in ("x", "y", "z", "row", "step", "round"))
COLUMN = place("gpu/helpers.cuh", "column loop")
NESTS = {
    "cube": {(), (X,), (Y, X), (Z, Y, X)},
    "relax": {(), (STEP,)},
    "grid::settle": {(), (ROUND,)},
    "grid::sweep<4>": {(), (ROW,), (COLUMN, ROW)},
}


def nests_of(answers):
    nests = {}
    for frames, loops in answers.values():
        nests.setdefault(frames[-1].function, set()).add(tuple(loops))
    return {function: found for function, found in nests.items() if function in NESTS}


def with_loops(binary, **options):
    nvdisasm()
    return ask(binary, instructions(binary), "--gpucfg", "yes", **options)


@pytest.mark.parametrize(
    ("architecture", "flags"),
    [
        ("sm_80", "-lineinfo"),
        pytest.param("sm_90", "-lineinfo", marks=pytest.mark.full),
        ("sm_100", "-lineinfo"),
        ("sm_90", "-G"),
        pytest.param("sm_90", "-lineinfo -rdc=true", marks=pytest.mark.full),
        *(pytest.param("sm_90", f"-lineinfo -Xptxas=-O{level}", marks=pytest.mark.full) for level in range(3)),
    ],
)
def test_known_nests_in_cubins(architecture, flags):
    assert nests_of(with_loops(cubin("nests.cu", architecture, flags))) == NESTS


@pytest.mark.parametrize("flags", ["-O2", *(pytest.param(f"-O{level}", marks=pytest.mark.full) for level in "013")])
def test_known_nests_in_amdgpu_code(flags):
    need("llvm-objdump")
    binary = code_object(flags)
    assert nests_of(ask(binary, list(map(hex, code_of(binary)[::4])))) == NESTS


def test_a_loop_is_named_by_a_test_that_was_moved_to_its_top():
    answers = with_loops(cubin("tiles.cu", "sm_100")).values()
    tile, term = (place("gpu/tiles.cu", f"{name} loop") for name in ("tile", "term"))
    assert {tuple(loops) for _, loops in answers} == {(), (tile,), (term, tile)}


def test_the_cases_of_a_jump_table_are_in_their_loop():
    answers = with_loops(cubin("branches.cu", "sm_80")).values()

    def loops_at(comment):
        return {tuple(loops) for frames, loops in answers if frames[0][1:] == place("gpu/branches.cu", comment)}

    loop = (place("gpu/branches.cu", "program loop"),)
    assert loops_at("in a case") == loops_at("calls a pointer") == {loop}
    assert loops_at("after the loop") == {()}
    assert {tuple(loops) for _, loops in answers} == {(), loop}


@pytest.mark.parametrize("options", [[], ["--gpucfg", "yes", "--no-loops"]])
def test_cubins_get_loops_only_on_request(options):
    assert not any(loops for _, loops in ask(cubin(), instructions(cubin()), *options).values())


@pytest.mark.parametrize(
    "build", [cubin, pytest.param(lambda: cubin(flags="-lineinfo -rdc=true"), marks=pytest.mark.full), code_object]
)
def test_kernels_and_the_call_graph_are_stored(build, tmp_path):
    nvdisasm()
    run("pystruct", build(), "--gpucfg", "yes", "-o", tmp_path / "out")
    _, structure = store.load(tmp_path / "out")

    def names_at(addresses):
        return {structure.names[structure.scopes.name[row]] for row in structure.locate(np.array(addresses)).scope}

    assert names_at(structure.kernels) == {"cube", "relax", "grid::sweep<4>"}
    assert {call.callee for call in structure.calls} == {"grid::settle"}
    assert names_at([call.target for call in structure.calls]) == {"grid::settle"}
    lines = structure.locate(np.array([call.site for call in structure.calls])).line
    assert set(lines) == {place("gpu/nests.cu", "calls settle")[1]}


@pytest.mark.full
def test_calls_are_printed_with_indirect_ones():
    nvdisasm()
    lines = run("pystruct", cubin("branches.cu", "sm_80"), "--calls").stdout.splitlines()
    assert "interpret -> <indirect> at {}:{}".format(*place("gpu/branches.cu", "calls a pointer")) in lines
    assert any(line.startswith("third -> __cuda_sm3x_div") for line in lines)
    assert not any(".L_x" in line for line in lines)


def test_a_function_that_nvdisasm_cannot_read_costs_only_itself(tmp_path):
    image = bytearray(cubin().read_bytes())
    start, _ = code_sections(cubin())[".text.cube"]
    image[start + 32 : start + 96] = b"\xff" * 64
    (tmp_path / "odd.cubin").write_bytes(image)
    answers = with_loops(tmp_path / "odd.cubin", warning="odd.cubin has no loops or calls in cube, which")
    assert nests_of(answers) == NESTS | {"cube": {()}}


@pytest.mark.full
def test_a_cubin_that_nvdisasm_rejects_keeps_its_lines(tmp_path):
    image = bytearray(cubin().read_bytes())
    image[49] = 70  # the architecture, one that CUDA 13 dropped
    (tmp_path / "old.cubin").write_bytes(image)
    answers = with_loops(tmp_path / "old.cubin", warning="old.cubin has no loops or calls, because nvdisasm rejects")
    assert answers == ask(cubin(), instructions(cubin()))


def test_a_missing_nvdisasm_gets_the_install_command(tmp_path):
    environment = os.environ | {"HPCSCOPE_NVDISASM": str(tmp_path / "absent")}
    answers = with_loops(cubin(), warning="pip install nvidia-cuda-nvdisasm", env=environment)
    assert all(frames[0].line and not loops for frames, loops in answers.values() if frames[0].function == "cube")


def test_a_missing_llvm_objdump_is_mentioned_only_if_loops_were_asked_for(tmp_path):
    environment = os.environ | {"HPCSCOPE_LLVM_OBJDUMP": str(tmp_path / "absent")}
    addresses = list(map(hex, code_of(code_object())[::4]))
    quiet = ask(code_object(), addresses, env=environment)
    assert nests_of(quiet) == {function: {()} for function in NESTS}
    assert ask(code_object(), addresses, "--gpucfg", "yes", warning="apt install llvm", env=environment) == quiet
