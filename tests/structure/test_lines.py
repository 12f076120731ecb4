"""Inline chains and lines, from real compilers."""

import os
import shutil

import pytest

from support.commands import pyprof_json, run
from support.tools import missing

from .binaries import (
    CROSS_GCC,
    SOURCES,
    Frame,
    all_frames,
    as_input,
    code_of,
    compiled,
    llvm_frames,
    lookup,
    place,
    symbols,
    tool,
)

C_BUILDS = [
    ("gcc", "-O2 -gdwarf-5"),
    ("gcc", "-O2 -gdwarf-4 -no-pie"),
    ("gcc", "-O2 -gdwarf-3 -shared -fPIC"),
    ("gcc", "-O0 -gdwarf-2"),
    ("gcc", "-O3 -g -gdwarf64 -ffunction-sections"),
    ("gcc", "-O2 -g -gz=zlib"),
    ("clang", "-O2 -gdwarf-5 -ffunction-sections"),
    ("clang", "-O2 -gdwarf-4 -shared -fPIC"),
    ("clang", "-O2 -gdwarf-3"),
    ("clang", "-O2 -gdwarf-2"),
    ("clang", "-O2 -gline-tables-only"),
    (CROSS_GCC, "-O2 -g"),
]
OTHER_BUILDS = [
    ("templates.cpp", "g++", "-O2 -gdwarf-5 -fdebug-types-section"),
    ("templates.cpp", "g++", "-O2 -gdwarf-4"),
    ("templates.cpp", "clang++", "-O2 -gdwarf-5"),
    ("templates.cpp", "clang++", "-O2 -gdwarf-4"),
    ("modules.f90", "gfortran", "-O2 -gdwarf-5"),
    ("modules.f90", "gfortran", "-O2 -gdwarf-4"),
    ("modules.f90", "gfortran", "-O2 -gdwarf-2"),
]
PLANTED_CHAIN = [
    Frame("mix", *place("mix.h", "inside mix")),
    Frame("step", *place("inlining.c", "calls mix")),
    Frame("churn", *place("inlining.c", "calls step")),
]


def places(frames):
    return [(os.path.normpath(frame.file), frame.line) if frame.line else None for frame in frames]


def assert_agrees_with_llvm(binary):
    addresses = code_of(binary)
    found = list(map(places, lookup(binary, addresses)))
    assert found == list(map(places, llvm_frames(binary, addresses)))
    assert any(len(chain) > 1 for chain in found)


@pytest.mark.parametrize(("compiler", "flags"), C_BUILDS)
def test_c_gives_the_planted_chain_and_agrees_with_llvm(tmp_path, compiler, flags):
    binary = compiled(tmp_path / "app", "inlining.c", compiler=compiler, flags=flags)
    assert PLANTED_CHAIN in lookup(binary, symbols(binary)["churn"])
    assert_agrees_with_llvm(binary)


@pytest.mark.parametrize(("source", "compiler", "flags"), OTHER_BUILDS)
@pytest.mark.full
def test_cxx_and_fortran_agree_with_llvm(tmp_path, source, compiler, flags):
    assert_agrees_with_llvm(compiled(tmp_path / "app", source, compiler=compiler, flags=flags))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_link_time_optimisation_refers_across_units(tmp_path, compiler):
    binary = compiled(tmp_path / "app", "caller.c", "callee.c", compiler=compiler, flags="-O2 -g -flto")
    assert [
        Frame("mix", *place("mix.h", "inside mix")),
        Frame("scramble", *place("callee.c", "calls mix")),
        Frame("main", *place("caller.c", "calls scramble")),
    ] in all_frames(binary)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_a_discarded_function_shadows_nothing(tmp_path, compiler, version):
    flags = f"-O1 -gdwarf-{version} -ffunction-sections -Wl,--gc-sections -fPIE -pie"
    binary = compiled(tmp_path / "app", "discarded.c", "inlining.c", compiler=compiler, flags=flags)
    assert "discarded" not in symbols(binary)
    chains = lookup(binary, range(code_of(binary).stop))
    assert PLANTED_CHAIN in chains
    assert not [frames for frames in chains if "discarded" in str(frames)]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_relative_paths_become_absolute(tmp_path, compiler, version):
    folder = tmp_path / "é d\udcff"
    shutil.copytree(SOURCES, folder / "structure")
    (folder / "build").mkdir()
    tool(compiler, "-O2", f"-gdwarf-{version}", "../structure/inlining.c", "-o", "app", cwd=folder / "build")
    binary = shutil.copy(folder / "build" / "app", tmp_path)
    files = {frame.file for frames in lookup(binary, symbols(binary)["churn"]) for frame in frames}
    assert files == {str(folder / "structure" / name) for name in ("inlining.c", "mix.h")}


class TestSeparateDebugFile:
    @pytest.fixture
    def parted(self, tmp_path, monkeypatch):
        binary = compiled(tmp_path / "app", "inlining.c", flags="-O2 -g -Wl,--build-id=0xabcdef0123456789")
        churn = symbols(binary)["churn"]
        debug_file = tmp_path / "debug" / ".build-id" / "ab" / "cdef0123456789.debug"
        debug_file.parent.mkdir(parents=True)
        tool("objcopy", "--only-keep-debug", "--compress-debug-sections=zlib", binary, debug_file)
        tool("strip", binary)
        monkeypatch.setenv("HPCSCOPE_DEBUG_PATH", str(tmp_path / "debug"))
        return binary, debug_file, churn

    def test_is_found_by_build_id(self, parted):
        binary, _, churn = parted
        assert PLANTED_CHAIN in lookup(binary, churn)

    def test_of_another_build_is_refused(self, parted):
        binary, debug_file, churn = parted
        compiled(debug_file, "inlining.c")
        result = run("pystruct", binary, "--lookup", input=as_input(churn))
        assert f"{debug_file} belongs to another build" in result.stderr
        assert "churn" not in result.stdout

    def test_of_the_c_library_gives_public_names_and_lines(self):
        libc = os.path.realpath(tool("gcc", "-print-file-name=libc.so.6").strip())
        build_id = tool("readelf", "-n", libc).split("Build ID: ")[1].split()[0]
        if not os.path.exists(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"):
            missing("libc6-dbg")
        malloc = next(code for name, code in symbols(libc).items() if name.startswith("malloc@"))
        outermost = {frames[-1][:2] for frames in lookup(libc, malloc)}
        assert {function for function, _ in outermost} == {"malloc"}
        assert "malloc.c" in {os.path.basename(file) for _, file in outermost}


def test_an_openmp_body_has_a_place_in_the_source(tmp_path):
    source = tmp_path / "region.c"
    source.write_text("int main(void) {\n#pragma omp parallel\n    for (volatile long i = 0; i < 1e8; i++);\n}\n")
    run(
        "pyrun",
        "-o",
        tmp_path / "m",
        compiled(tmp_path / "region", source, flags="-O2 -g -fopenmp"),
        env=os.environ | {"OMP_NUM_THREADS": "2"},
    )
    body = next(
        row for row in pyprof_json("top", tmp_path / "m") if row["name"] == "main [OpenMP region at region.c:2]"
    )
    assert (body["file"], body["line"]) == (str(source), 2)
