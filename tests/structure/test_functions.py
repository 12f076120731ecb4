"""Which function an address belongs to, and what that function is called."""

import re

import pytest

from .binaries import CROSS_GCC, all_frames, code_of, compiled, lookup, outer_names, sections, symbols, tool


def library(folder, compiler, flags=""):
    (folder / "versions").write_text("NEW { global: versioned; local: versioned_implementation; };")
    flags = f"-O2 -shared -fPIC -Wl,--version-script=versions {flags}"
    return compiled(folder / "libodd.so", "symbols.c", compiler=compiler, flags=flags)


def names_in(binary):
    return {frame.function for frames in all_frames(binary) for frame in frames}


@pytest.fixture(scope="module", params=["gcc", CROSS_GCC])
def odd(request, tmp_path_factory):
    return library(tmp_path_factory.mktemp("odd"), request.param)


def test_aliases_versions_and_resolvers(odd):
    expected = {
        "__internal_allocate": "allocate",
        "PMPI_Send": "MPI_Send",
        "versioned_implementation": "versioned",
        "choose_scale": "choose_scale",
        "unexported": "unexported",
    }
    table = symbols(odd)
    assert outer_names(odd, [table[name][-1] for name in expected]) == list(expected.values())


def test_assembly_symbols_reach_no_further_than_is_known(odd):
    expected = {
        "unsized": "unsized",
        "inner_label": "unsized",
        "no_mans_land": None,
        "outer": "outer",
        "nested": "nested",
        "after_nested": "outer",
    }
    table = symbols(odd)
    assert outer_names(odd, [table[label].start for label in expected]) == list(expected.values())


def test_a_local_function_without_size_or_unwind_record_reaches_the_next(app):
    table = symbols(app)
    code = range(table["register_tm_clones"].start, table["register_tm_clones"].start + 16)
    assert set(outer_names(app, code)) == {"register_tm_clones"}


def test_a_stripped_function_is_not_charged_to_its_neighbour(tmp_path):
    binary = library(tmp_path, "gcc")
    table = symbols(binary)
    tool("strip", binary)
    assert set(outer_names(binary, table["exported"])) == {"exported"}
    assert set(outer_names(binary, table["unexported"])) == {f"libodd.so+{table['unexported'].start:#x}"}


@pytest.mark.parametrize(("source", "compiler"), [("templates.cpp", "g++"), ("inlining.c", CROSS_GCC)])
def test_a_stripped_program_has_the_bounds_that_readelf_finds(tmp_path, source, compiler):
    binary = compiled(tmp_path / "app", source, compiler=compiler, flags="-O2 -s -no-pie")
    records = re.findall(r"pc=(\w+)\.\.(\w+)", tool("readelf", "--debug-dump=frames", binary))
    bounds = [range(int(start, 16), int(end, 16)) for start, end in records]
    expected = {address: f"app+{code.start:#x}" for code in bounds for address in code}
    assert outer_names(binary, code_of(binary)) == [expected.get(address) for address in code_of(binary)]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        (compiler, flags)
        for compiler in ("gcc", CROSS_GCC)
        for flags in ("", "-Wl,-z,now", "-Wl,-z,ibtplt -Wl,-z,force-bti")
    ],
)
def test_plt_stubs_are_named_as_the_disassembler_names_them(tmp_path, compiler, flags):
    binary = library(tmp_path, compiler, flags)
    objdump = "objdump" if compiler == "gcc" else CROSS_GCC.replace("gcc", "objdump")
    labels = re.findall(r"^(\w+) <(\S+@plt)>:", tool(objdump, "-d", binary), re.MULTILINE)
    stubs = {int(start, 16): "scale@plt" if name.startswith("*ABS*") else name for start, name in labels}
    assert {"memcpy@plt", "scale@plt"} <= set(stubs.values())
    assert outer_names(binary, stubs) == outer_names(binary, [start + 7 for start in stubs]) == list(stubs.values())
    assert "@plt" not in str(outer_names(binary, [sections(binary)[".plt"].address]))


@pytest.mark.parametrize("flags", ["-O2", "-O2 -g"])
def test_clones_report_under_the_source_function(tmp_path, flags):
    binary = compiled(tmp_path / "app", "inlining.c", flags=f"{flags} -freorder-blocks-and-partition")
    clones = {name: code for name, code in symbols(binary).items() if re.match(r"\w+\.(cold|isra|constprop)", name)}
    assert clones
    assert outer_names(binary, [code.start for code in clones.values()]) == [name.split(".")[0] for name in clones]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names_are_qualified_and_bare(tmp_path, compiler):
    names = names_in(compiled(tmp_path / "app", "templates.cpp", compiler=compiler))
    assert {name.removeprefix("physics::") for name in names if str(name).startswith("physics::")} == {
        "(anonymous namespace)::hidden",
        "(anonymous namespace)::Helper::assist",
        "(anonymous namespace)::secluded",
        "local",
        "Grid<double, 4>::Grid",
        "Grid<double, 4>::operator[]",
        "Grid<double, 4>::operator<",
        "Grid<double, 4>::operator bool",
        "repeated<int>",
        "label",
        "compute",
        "compute::{lambda}::operator()",
    }
    assert not [name for name in names if str(name).startswith("_Z")]


def test_fortran_names(tmp_path):
    binary = compiled(tmp_path / "app", "modules.f90", compiler="gfortran")
    assert {"heat::relax", "heat::average", "show", "diffuse", "diffuse::warm"} <= names_in(binary)
    tool("strip", "--strip-debug", binary)
    assert {"heat::relax", "show_"} <= names_in(binary)


def test_addresses_outside_the_code_have_one_empty_frame(odd):
    assert lookup(odd, [0, 1 << 40, 2**64 - 1]) == [[(None, None, None)]] * 3
