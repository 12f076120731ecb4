"""Programs with known loop nests give those nests."""

import functools
import os
import re

import pytest

from support.commands import run

from .binaries import CROSS_GCC, SOURCES, code_of, compiled, place, symbols, tool
from .nests import AARCH64_GCC, X86_64_GCC, answers, depths, marks, nests_by_line, shown

LEVELS = ["-O0", "-O1", "-O2", "-O3"]
COMPILERS = [
    ("loops.c", "gcc"),
    ("loops.c", "clang"),
    ("loops.c", CROSS_GCC),
    ("loops.cpp", "g++"),
    ("loops.cpp", "clang++"),
    ("loops.f90", "gfortran"),
]
AVX2 = "-O3 -mavx2"
AVX512 = "-O3 -march=skylake-avx512 -mprefer-vector-width=512 -funroll-loops"
SVE = "-O3 -march=armv8.2-a+sve"
OTHER_BUILDS = [
    ("loops.c", "gcc", "-O2 -fno-pie -no-pie"),
    ("loops.c", "clang", "-O0 --target=aarch64-linux-gnu"),
    ("loops.c", "clang", "-O2 --target=aarch64-linux-gnu"),
    ("loops.c", X86_64_GCC, AVX512),
    ("loops.c", AARCH64_GCC, SVE),
    ("loops_unlined.c", "gcc", "-O0 -fopenmp"),
    ("loops_unlined.c", "gcc", "-O3 -fopenmp"),
    *(("loops_triangular.c", gcc, level) for gcc in (X86_64_GCC, AARCH64_GCC) for level in ("-O1", "-O2", "-O3")),
    ("loops_triangular.c", "clang", "-Ofast"),
    *(("loops_unlined.f90", "gfortran", level) for level in ("-O2", "-O3")),
    ("loops.f90", "gfortran", AVX512 if X86_64_GCC == "gcc" else SVE),
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build(source, compiler, flags):
        return compiled(tmp_path_factory.mktemp("loops") / "app", source, compiler=compiler, flags=f"{flags} -g")

    return build


def line_of(source, comment):
    return place(source, comment)[1]


@pytest.mark.parametrize(
    ("source", "compiler", "flags"), [*((*pair, level) for pair in COMPILERS for level in LEVELS), *OTHER_BUILDS]
)
def test_nests_are_those_of_the_source(built, source, compiler, flags):
    nests = nests_by_line(answers(built(source, compiler, flags)), source)
    assert set().union(*nests.values()) == {"", *marks(source, "loop").values()}
    # A compiler may merge a statement's code with another's, but all that is left of it is in the right loop.
    statements = {line: {nest} for line, nest in marks(source, "in").items() if line in nests}
    assert {line: nests[line] for line in statements} == statements


@pytest.mark.parametrize("level", ["-O1", "-O2"])
@pytest.mark.parametrize("function", ["by_macro", "square", "triangle"])
def test_a_nest_on_one_line_is_not_named_after_the_branch_before_it(built, function, level):
    line = line_of("loops_one_line.c", f"both of {function}")
    assert shown(built("loops_one_line.c", "gcc", level), function)[1:] == [
        f"  loop at loops_one_line.c:{line}  scalar",
        f"    loop at loops_one_line.c:{line}  scalar",
    ]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_loop_lies_between_the_inlined_calls_around_it_and_in_it(built, compiler):
    line = functools.partial(line_of, "loops.c")
    assert shown(built("loops.c", compiler, "-O2"), "sweeps") == [
        f"sweeps  defined at loops.c:{line('loop sweeps') - 1}",
        f"  loop at loops.c:{line('loop sweeps')}  scalar",
        f"    sweep  inlined at loops.c:{line('calls sweep')}",
        f"      loop at loops.c:{line('loop sweeps/sweep')}  scalar",
        f"        twice  inlined at loops.c:{line('calls twice')}",
    ]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_loop_whose_test_is_inlined_stays_in_the_caller(built, compiler):
    tree = shown(built("loops.cpp", compiler, "-O2"), "drain")
    line = line_of("loops.cpp", "loop drain")
    assert tree[-2:] == [f"  loop at loops.cpp:{line}  scalar", f"    Countdown::done  inlined at loops.cpp:{line}"]


@pytest.mark.parametrize(
    ("compiler", "flags", "width"),
    [
        (X86_64_GCC, "-O1", "scalar"),
        (X86_64_GCC, "-O3", "128-bit vectors"),
        (X86_64_GCC, AVX2, "256-bit vectors"),
        (X86_64_GCC, AVX512, "512-bit vectors"),
        ("clang", "-O3", "128-bit vectors"),
        (AARCH64_GCC, "-O1", "scalar"),
        (AARCH64_GCC, "-O3", "128-bit vectors"),
        (AARCH64_GCC, SVE, "scalable vectors"),
    ],
)
def test_the_copies_of_a_loop_are_one_loop_with_the_widest_vectors(built, compiler, flags, width):
    line = functools.partial(line_of, "loops.c")
    assert shown(built("loops.c", compiler, flags), "multiply")[1:] == [
        f"  loop at loops.c:{line('loop rows')}  scalar",
        f"    loop at loops.c:{line('loop rows/terms')}  scalar",
        f"      loop at loops.c:{line('loop rows/terms/columns')}  {width}",
    ]


def test_clangs_vector_loop_joins_its_scalar_remainder(built):
    line = line_of("loops_unlined.c", "loop total")
    tree = shown(built("loops_unlined.c", "clang", "-O3"), "total")
    assert tree[1:] == [f"  loop at loops_unlined.c:{line}  128-bit vectors"]


@pytest.mark.parametrize("compiler", [X86_64_GCC, AARCH64_GCC])
def test_scalar_work_in_vector_registers_is_scalar(built, compiler):
    (loop,) = shown(built("loops.c", compiler, "-O3"), "recurrence")[1:]
    assert loop.endswith("  scalar")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_stripped_binary_has_the_same_nests_named_by_offset(built, compiler, tmp_path):
    original, stripped = built("loops.c", compiler, "-O1"), tmp_path / "bare"
    tool("strip", original, "-o", stripped)
    extents = symbols(original)
    found = answers(stripped)
    assert {(loop["file"], loop["line"]) for answer in found for loop in answer["loops"]} == {(None, None)}
    expected = {"touch": 0, "scale": 1, "multiply": 3, "siblings": 2, "sweeps": 2, "interpret": 2, "checks": 0}
    assert {name: depths(found)[f"bare+{extents[name].start:#x}"] for name in expected} == expected

    _, *loops = shown(stripped, f"bare+{extents['multiply'].start:#x}")
    headers = [int(re.fullmatch(r" +loop at bare\+(\w+)  scalar", loop)[1], 16) for loop in loops]
    assert len(set(headers)) == 3 and all(header in extents["multiply"] for header in headers)


@pytest.mark.parametrize("compiler", ["gcc", CROSS_GCC])
def test_an_irreducible_loop_is_one_loop(built, compiler):
    source = "loops_irreducible.c"
    nests = nests_by_line(answers(built(source, compiler, "-O0")), source)
    statements = {line: {nest} for line, nest in marks(source, "in").items()}
    assert {line: nests[line] for line in statements} == statements


@pytest.mark.parametrize("compiler", ["gcc", "clang", CROSS_GCC])
def test_computed_gotos_make_a_loop_and_tail_calls_make_none(built, compiler):
    found = depths(answers(built("loops_irreducible.c", compiler, "-O2")))
    assert (found["threaded"], found["ping"], found["pong"]) == (1, 0, 0)


def test_calls_tables_and_cold_parts_give_the_right_edges(tmp_path):
    binary = compiled(tmp_path / "layouts.so", "loops_x86_64.s", compiler=X86_64_GCC, flags="-shared -nostdlib")
    found = depths(answers(binary))
    functions = re.findall(r"^(?:function|calling) (\w+)", (SOURCES / "loops_x86_64.s").read_text(), re.MULTILINE)
    assert set(functions) <= set(found)
    assert {name: found[name] for name in functions} == {name: name.endswith("_loop") for name in functions}


def test_an_answer_does_not_depend_on_the_other_addresses(built):
    binary = built("loops.c", X86_64_GCC, "-O3")
    everything = dict(zip(code_of(binary), answers(binary), strict=True))
    some = [symbols(binary)["interpret.cold"][-1], symbols(binary)["multiply"][200]]
    assert all(everything[address]["loops"] for address in some)
    assert answers(binary, some) == [everything[address] for address in some]


def test_loops_change_no_frame_and_can_be_left_out(built):
    binary = built("loops.cpp", "g++", "-O2")
    assert answers(binary, None, "--no-loops") == [answer | {"loops": []} for answer in answers(binary)]


def test_without_loops_no_disassembler_is_imported(built):
    binary = built("loops.c", "gcc", "-O2")

    def imports(*options):
        address, environment = f"{symbols(binary)['scale'].start:x}", os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
        result = run("pystruct", binary, "--lookup", "--nocache", *options, input=address, env=environment)
        return set(re.findall("iced_x86|capstone", result.stderr))

    assert len(imports()) == 1
    assert imports("--no-loops") == set()
