"""Functions, inlined calls and lines in cubins and AMDGPU code objects."""

import os

import pytest

from hpcscope.structure.gpu.files import source_name
from support.commands import error_line, run

from .binaries import Frame, code_of, llvm_frames, lookup, place
from .gpu_binaries import ask, code_object, cubin, cupti_lines, instructions, nvcc, nvdisasm_chains

NOTHING = [Frame(None, None, None)]
THROUGH_TWO_CALLS = [
    Frame("wave", *place("gpu/helpers.cuh", "in wave")),
    Frame("row_sum", *place("gpu/helpers.cuh", "calls wave")),
    Frame("grid::sweep<4>", *place("gpu/nests.cu", "calls row_sum")),
]
IN_SETTLE = [Frame("grid::settle", *place("gpu/nests.cu", "in settle"))]


def chains_of(binary):
    return [answer.frames for answer in ask(binary, instructions(binary)).values()]


def nvdisasm_lines(binary):
    return {address: chain[0] for address, chain in nvdisasm_chains(binary).items()}


def assert_same_innermost_lines(binary, oracles=(cupti_lines, nvdisasm_lines)):
    ours = {address: answer.frames[0][1:] for address, answer in ask(binary, instructions(binary)).items()}
    for theirs in (oracle(binary) for oracle in oracles):
        assert len(theirs) > 0.8 * len(ours)
        different = {address: (ours[address], line) for address, line in theirs.items() if ours[address] != line}
        assert len(different) <= 0.001 * len(theirs), different


@pytest.mark.parametrize(
    ("architecture", "flags"),
    [("sm_80", "-lineinfo"), ("sm_90", "-lineinfo"), ("sm_100", "-lineinfo"), ("sm_90", "-G")],
)
def test_lines_agree_with_cupti_and_nvdisasm(architecture, flags):
    assert_same_innermost_lines(cubin("nests.cu", architecture, flags))


@pytest.mark.full
@pytest.mark.parametrize("flags", ["-lineinfo", "-G"])
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90", "sm_100"])
def test_lines_of_templates_agree_with_cupti_and_nvdisasm(architecture, flags):
    assert_same_innermost_lines(cubin("templates.cu", architecture, flags))


@pytest.mark.full
def test_lines_of_unlinked_templates_agree_with_nvdisasm():
    # CUPTI has no line for any instruction of this cubin.
    assert_same_innermost_lines(cubin("templates.cu", "sm_90", "-lineinfo -rdc=true"), [nvdisasm_lines])


@pytest.mark.full
def test_deep_chains_agree_with_nvdisasm_wherever_it_prints_one():
    binary = cubin("templates.cu", "sm_80")
    ours, theirs = ask(binary, instructions(binary)), nvdisasm_chains(binary)
    # nvdisasm prints a chain only when the innermost line changes, so between those the callers can be stale.
    printed = {id(chain): address for address, chain in reversed(theirs.items())}.values()
    assert max(len(theirs[address]) for address in printed) > 4
    for address in printed:
        assert [frame[1:] for frame in ours[address].frames] == theirs[address]


@pytest.mark.parametrize("flags", ["-lineinfo", "-G"])
def test_inlined_calls_and_device_functions_are_named(flags):
    chains = chains_of(cubin(flags=flags))
    assert THROUGH_TWO_CALLS in chains
    assert IN_SETTLE in chains
    assert {chain[-1].function for chain in chains} - {"__sinf"} == {"cube", "relax", "grid::sweep<4>", "grid::settle"}


@pytest.mark.parametrize("flags", ["-lineinfo", pytest.param("-G", marks=pytest.mark.full)])
def test_units_that_the_device_linker_joined_keep_their_own_names(flags):
    units = [str(cubin(source, flags=f"{flags} -rdc=true")) for source in ("nests.cu", "plain.cu", "caller.cu")]
    chains = chains_of(nvcc("linked.cubin", f"-dlink -cubin -arch=sm_90 {flags} {' '.join(units)}"))
    shifted = Frame("shifted", *place("gpu/caller.cu", "in shifted"))
    assert [shifted, Frame("visit", *place("gpu/caller.cu", "calls shifted"))] in chains
    assert THROUGH_TWO_CALLS in chains
    assert {chain[-1].function for chain in chains} >= {"clear", "visit", "cube"}
    assert all(chain[0].file.endswith("nests.cu") for chain in chains if chain[0].function == "cube" and chain[0].file)


def test_a_function_without_rows_of_its_own_continues_the_last_line():
    assert_same_innermost_lines(cubin("branches.cu", "sm_80"))


def test_a_cubin_without_lines_has_its_functions():
    assert {tuple(chain) for chain in chains_of(cubin(flags="-O3"))} == {
        (Frame(name, None, None),) for name in ("cube", "relax", "grid::sweep<4>", "grid::settle")
    }


def test_addresses_are_echoed_and_unknown_ones_are_null():
    answers = ask(cubin(), [".text.cube+0x10", "cube+10", ".text.cube+0x100000", ".text.absent+0x0"])
    first, short, beyond, absent = (answer.frames for answer in answers.values())
    assert first == short
    assert first[0].function == "cube"
    assert beyond == absent == NOTHING


@pytest.mark.parametrize("address", ["0x10", '"+0x10'])
def test_a_malformed_address_is_explained(address):
    assert "SECTION+OFFSET" in error_line("pystruct", cubin(), "--lookup", input=address)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("$relax$_ZN4grid6settleEfi", "grid::settle"),
        ("$__internal_0_$__cuda_sm3x_div_rn_noftz_f32_slowpath", "__cuda_sm3x_div_rn_noftz_f32_slowpath"),
        ("_ZN25_INTERNAL_1a2b_4_x_cu_abc4stepEv", "step"),
    ],
)
def test_decorations_of_nvcc_are_dropped(symbol, name):
    assert source_name(symbol) == name


@pytest.mark.parametrize("flags", [pytest.param("-O0", marks=pytest.mark.full), "-O2"])
def test_amdgpu_chains_agree_with_llvm_symbolizer(flags):
    binary = code_object(flags)
    addresses = code_of(binary)[::4]
    ours = lookup(binary, addresses)
    assert THROUGH_TWO_CALLS in ours
    assert IN_SETTLE in ours
    for mine, theirs in zip(ours, llvm_frames(binary, addresses), strict=True):
        if theirs[0].line:
            assert [frame[1:] for frame in mine] == [(os.path.normpath(file), line) for _, file, line in theirs]


def test_looking_up_cpu_code_imports_nothing_for_gpus(app):
    result = run("pystruct", app, "--lookup", input="0x1000", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "hpcscope.structure.lookup" in result.stderr
    assert "hpcscope.structure.gpu" not in result.stderr
