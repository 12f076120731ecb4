"""`pystruct BINARY --show FUNCTION`."""

import re

import pytest

from support.commands import error_line, run

from .binaries import SOURCES, compiled, place, symbols, tool
from .gpu_binaries import cubin, nvdisasm
from .nests import marks, shown


@pytest.fixture(scope="module")
def cpp(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("show") / "app", "loops.cpp", compiler="clang++")


def loop_lines(tree):
    return [int(line) for line in re.findall(r"loop at \S+:(\d+)", "\n".join(tree))]


def test_an_inlined_function_is_found_by_its_short_name(cpp):
    first, *rest = shown(cpp, "for_all")
    assert re.fullmatch(r"for_all<.*>  inlined at loops\.cpp:\d+ in advance", first)
    assert f"  loop at loops.cpp:{place('loops.cpp', 'loop steps/all')[1]}  scalar" in rest


def test_a_function_is_found_by_its_symbol_or_with_parameters(cpp):
    (symbol,) = (name for name in symbols(cpp) if name.startswith("_Z5drain"))
    assert shown(cpp, symbol) == shown(cpp, "drain(Countdown &)") == shown(cpp, "drain")


def test_fortran_names_may_be_in_capitals(tmp_path):
    binary = compiled(tmp_path / "app", "loops.f90", compiler="gfortran")
    assert shown(binary, "RELAX")[0].startswith("stencil::relax  defined")


def test_a_similar_name_is_suggested(cpp):
    message = error_line("pystruct", cpp, "--show", "draim")
    assert message == "pystruct: app has no function named 'draim'; did you mean 'drain'?"


def test_the_first_line_has_the_whole_path_and_follows_remaps(cpp):
    assert f"defined at {SOURCES}/loops.cpp:" in run("pystruct", cpp, "--show", "drain").stdout
    assert shown(cpp, "drain", "-R", f"{SOURCES}=/moved")[0].startswith("drain  defined at /moved/loops.cpp:")


def test_a_function_comes_with_its_openmp_regions(tmp_path):
    tree = shown(compiled(tmp_path / "app", "loops_unlined.c", flags="-O2 -g -fopenmp"), "parallel")
    assert loop_lines(tree) == [line for line, nest in marks("loops_unlined.c", "loop").items() if "shared" in nest]


def test_copies_that_look_alike_are_shown_once(tmp_path):
    (tmp_path / "clones.c").write_text("static int pick(int *p) { return *p; } int (*NAME)(int *) = pick;")
    units = [
        compiled(tmp_path / f"{name}.o", tmp_path / "clones.c", flags=f"-c -g -fPIC -DNAME={name}") for name in "ab"
    ]
    binary = compiled(tmp_path / "both.so", *units, flags="-shared")
    assert tool("nm", binary).count(" pick\n") == 2
    assert shown(binary, "pick") == [f"pick  defined at {tmp_path}/clones.c:1"]


def test_a_kernel_has_its_loops_unasked_and_they_claim_no_width():
    nvdisasm()
    first, loop = shown(cubin(), "relax")
    assert loop == f"  loop at nests.cu:{place('gpu/nests.cu', 'step loop')[1]}  on a GPU"
    assert shown(cubin(), "relax", "--gpucfg", "no") == [first]
