"""DWARF that is compressed, or lies in other files. The answers must be those of the plain build."""

import os
import resource
import shutil
import struct
import zlib

import pytest

from hpcscope.structure.compression import inflate_zlib, inflate_zstd
from support.commands import run

from .binaries import (
    SOURCES,
    Frame,
    as_input,
    chains_of,
    compiled,
    lookup,
    place,
    sections,
    structure_of,
    symbols,
    tool,
)


def names_inlined(binary):
    return {frames[0].function for frames in chains_of(binary) if len(frames) > 1}


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(app, method):
    expected, size = chains_of(app), app.stat().st_size
    tool("objcopy", f"--compress-debug-sections={method}", app)
    assert app.stat().st_size < size
    assert chains_of(app) == expected


def zstd_frame(data):
    """One uncompressed block."""
    return struct.pack("<IBB", 0xFD2FB528, 0x20, len(data)) + (len(data) << 3 | 1).to_bytes(3, "little") + data


def test_decompression_joins_frames_and_stops_at_its_limit():
    stream = memoryview(zstd_frame(b"first") + zstd_frame(b"second"))
    assert inflate_zstd(stream, 100) == b"firstsecond"
    assert inflate_zstd(stream, 7) == b"firstse"
    assert inflate_zlib(memoryview(zlib.compress(bytes(1 << 20))), 7) == bytes(7)


class TestDebugLink:
    @pytest.fixture(params=["sha1", "none"])
    def linked(self, request, tmp_path):
        binary = compiled(tmp_path / "app", "inlining.c", flags=f"-O2 -g -Wl,--build-id={request.param}")
        expected, debug_file = chains_of(binary), tmp_path / "app.dbg"
        tool("objcopy", "--only-keep-debug", binary, debug_file)
        tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", binary)
        return binary, debug_file, expected

    def test_is_followed_to_each_usual_place(self, linked, tmp_path, monkeypatch):
        binary, debug_file, expected = linked
        monkeypatch.setenv("HPCSCOPE_DEBUG_PATH", str(tmp_path / "global"))
        for folder in tmp_path, tmp_path / ".debug", tmp_path / "global" / tmp_path.relative_to("/"):
            folder.mkdir(parents=True, exist_ok=True)
            debug_file = debug_file.rename(folder / debug_file.name)
            assert chains_of(binary) == expected

    def test_to_another_build_is_refused_unless_the_right_one_follows(self, linked, tmp_path):
        binary, debug_file, expected = linked
        (tmp_path / ".debug").mkdir()
        right = debug_file.rename(tmp_path / "right")
        compiled(debug_file, "inlining.c", flags="-O1 -g")
        structure = structure_of(binary)
        assert f"{debug_file} belongs to another build" in structure.warning and not structure.has_lines
        right.rename(tmp_path / ".debug" / debug_file.name)
        assert chains_of(binary) == expected


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    binary = compiled(tmp_path_factory.mktemp("dwz") / "app", "templates.cpp", compiler="g++")
    return binary, chains_of(binary)


class TestSupplement:
    @pytest.fixture(params=[[], ["--dwarf-5"]], ids=["gnu", "standard"])
    def shrunk(self, request, original, tmp_path):
        binary, twin = (shutil.copy(original[0], tmp_path / name) for name in ("app", "twin"))
        tool("dwz", *request.param, "--relative", "-m", tmp_path / "shared", binary, twin)
        assert sections(binary)[".debug_info"].size < sections(original[0])[".debug_info"].size
        return binary, tmp_path / "shared"

    def test_gives_names_and_files(self, original, shrunk):
        assert chains_of(shrunk[0]) == original[1]

    def test_that_is_missing_or_wrong_is_named(self, shrunk):
        binary, shared = shrunk
        shared.unlink()
        assert f"{shared} is missing" in structure_of(binary).warning
        shutil.copy(binary, shared)
        structure = structure_of(binary)
        assert f"{shared} belongs to another build" in structure.warning and structure.has_lines


def split_build(folder, compiler, flags, sources=("inlining.c", "callee.c")):
    units = [folder / f"{number}.o" for number in range(len(sources))]
    for unit, source in zip(units, sources, strict=True):
        compiled(unit, source, compiler=compiler, flags=f"-c -O2 {flags}")
    return compiled(folder / "app", *reversed(units), compiler=compiler), [unit.with_suffix(".dwo") for unit in units]


class TestSplitDwarf:
    @pytest.mark.parametrize(
        ("compiler", "flags", "packager"),
        [
            ("gcc", "-gdwarf-4", "dwp"),
            ("gcc", "-gdwarf-5", None),
            ("gcc", "-gdwarf-5 -gdwarf64 -gz", None),
            ("clang", "-gdwarf-4 -ffunction-sections", "llvm-dwp"),
            ("clang", "-gdwarf-5 -ffunction-sections", "llvm-dwp"),
        ],
    )
    def test_loose_and_packaged(self, tmp_path, compiler, flags, packager):
        expected = chains_of(split_build(tmp_path, compiler, flags)[0])
        binary, parts = split_build(tmp_path, compiler, f"{flags} -gsplit-dwarf")
        assert chains_of(binary) == expected
        if packager:
            tool(packager, *parts, "-o", f"{binary}.dwp")
            for part in parts:
                part.unlink()
            assert chains_of(binary) == expected

    @pytest.mark.parametrize(
        ("compiler", "source", "flags"),
        [
            pytest.param("g++", "templates.cpp", "-gdwarf-5 -fdebug-types-section", marks=pytest.mark.full),
            pytest.param("g++", "templates.cpp", "-gdwarf-4", marks=pytest.mark.full),
            pytest.param("clang++", "templates.cpp", "-gdwarf-5", marks=pytest.mark.full),
            ("gfortran", "modules.f90", "-gdwarf-5"),
        ],
    )
    def test_keeps_qualified_names(self, tmp_path, compiler, source, flags):
        expected = chains_of(split_build(tmp_path, compiler, flags, [source])[0])
        assert chains_of(split_build(tmp_path, compiler, f"{flags} -gsplit-dwarf", [source])[0]) == expected

    def test_gccs_dwarf_5_in_a_package(self, tmp_path):
        # Not inlining.c: llvm-dwp never ends on gcc's DWARF 5 for that.
        binary, parts = split_build(tmp_path, "g++", "-gdwarf-5 -gsplit-dwarf", ["loops.cpp", "callee.c"])
        expected = chains_of(binary)
        assert any(len(chain) > 1 for chain in expected)
        tool("llvm-dwp", *reversed(parts), "-o", f"{binary}.dwp", timeout=60)
        for part in parts:
            part.unlink()
        assert chains_of(binary) == expected

    def test_a_package_that_gnu_dwp_made_of_dwarf_5_is_explained(self, tmp_path):
        binary, parts = split_build(tmp_path, "gcc", "-gdwarf-5 -gsplit-dwarf")
        tool("dwp", *parts, "-o", f"{binary}.dwp")
        assert "mix" in names_inlined(binary)
        for part in parts:
            part.unlink()
        assert "app.dwp was packed by a dwp that cannot read DWARF 5; pack it with" in structure_of(binary).warning

    def test_follows_a_moved_build(self, tmp_path):
        (tmp_path / "build").mkdir()
        split_build(tmp_path / "build", "gcc", "-g -gsplit-dwarf")
        assert "mix" in names_inlined((tmp_path / "build").rename(tmp_path / "moved") / "app")

    @pytest.mark.parametrize(
        ("change", "cause"),
        [
            (lambda part, other: part.unlink(), "is missing"),
            (lambda part, other: os.truncate(part, 500), "is damaged"),
            (lambda part, other: shutil.copy(other, part), "belongs to another build"),
        ],
    )
    def test_a_bad_file_is_named_and_costs_only_its_inlined_calls(self, tmp_path, change, cause):
        binary, parts = split_build(tmp_path, "gcc", "-g -gsplit-dwarf")
        change(*parts)
        structure = structure_of(binary)
        assert f"{parts[0]} {cause}" in structure.warning
        assert [Frame("churn", *place("mix.h", "inside mix"))] in chains_of(binary, structure)
        assert lookup(binary, symbols(binary)["scramble"])[0][0].function == "mix"

    @pytest.mark.full
    def test_more_units_than_descriptors(self, tmp_path):
        sources = [tmp_path / f"unit{number}.c" for number in range(40)]
        for source in sources:
            source.write_text(f'#define scramble {source.stem}\n#include "{SOURCES / "callee.c"}"\n')
        binary, _ = split_build(tmp_path, "gcc", "-g -gsplit-dwarf", ["inlining.c", *sources])
        table = symbols(binary)
        starts = as_input(table[source.stem].start for source in sources)
        result = run(
            "pystruct",
            binary,
            "--lookup",
            input=starts,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20)),
        )
        assert result.stderr == "" and result.stdout.count('"mix"') == len(sources)


@pytest.mark.full
@pytest.mark.parametrize(
    "options", ["", "-Csymbol-mangling-version=v0", "-Csplit-debuginfo=packed", "-Csplit-debuginfo=unpacked"]
)
def test_rust(tmp_path, options):
    binary = compiled(tmp_path / "app", "inlining.rs", compiler="rustc", flags=f"-O -g {options}")
    (churn,) = (code for name, code in symbols(binary).items() if "churn" in name)
    assert [
        Frame("inlining::physics::mix", *place("inlining.rs", "inside mix")),
        Frame("inlining::physics::churn", *place("inlining.rs", "calls mix")),
    ] in lookup(binary, churn)
