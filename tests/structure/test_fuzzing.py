"""The C decoder under libFuzzer, AddressSanitizer and UBSan, starting from what real compilers write."""

import os
import shlex
import shutil
import struct
import subprocess

import pytest

from hpcscope.structure.decoder import SECTIONS
from hpcscope.structure.elf import ElfFile
from support.tools import ROOT, build

from .binaries import SOURCES, code_of, compiled, tool

SEPARATOR = b"<=CUT==>"
LONG_RUN_SECONDS = 600


@pytest.fixture(scope="module")
def fuzzer(tmp_path_factory):
    native = ROOT / "structure" / "native"
    flags = shlex.split((ROOT / "compile.flags").read_text(), comments=True)
    flags += ["-O1", f"-I{native}", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", "-no-pie"]
    output = tmp_path_factory.mktemp("fuzzer") / "fuzz_decoder"
    return build(output, SOURCES / "fuzz_decoder.c", *native.glob("*.c"), compiler="clang", flags=flags)


def sections_of(path, suffix=""):
    elf = path and ElfFile.open(str(path), linked=False)
    return [elf.debug_contents(name + suffix) or elf.debug_contents(name) if elf else b"" for name in SECTIONS]


def seed(binary, supplement=None, split=None):
    elf, code = ElfFile.open(str(binary)), code_of(binary)
    pieces = [struct.pack("<QQ", code.start, code.stop), elf.contents(elf.section(".eh_frame"))]
    return SEPARATOR.join([*pieces, *sections_of(binary), *sections_of(supplement), *sections_of(split, ".dwo")])


def seeds(folder):
    app = folder / "app"
    for source, compiler, flags in [
        ("inlining.c", "gcc", "-gdwarf-4"),
        ("inlining.c", "gcc", "-g -gdwarf64"),
        ("inlining.c", "clang", "-gdwarf-5 -ffunction-sections"),
        ("modules.f90", "gfortran", "-gdwarf-5"),
    ]:
        yield "plain", seed(compiled(app, source, compiler=compiler, flags=f"-O2 {flags}"))
    for compiler, version, packager in [("gcc", 4, "dwp"), ("clang", 5, "llvm-dwp")]:
        compiled(folder / "app.o", "inlining.c", compiler=compiler, flags=f"-c -O2 -gdwarf-{version} -gsplit-dwarf")
        compiled(app, folder / "app.o")
        tool(packager, folder / "app.dwo", "-o", folder / "app.dwp")
        yield from (("split", seed(app, split=folder / name)) for name in ("app.dwo", "app.dwp"))
    twin = shutil.copy(compiled(app, "inlining.c"), folder / "twin")
    tool("dwz", "-m", folder / "shared", app, twin)
    yield "dwz", seed(app, supplement=folder / "shared")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for number, (kind, data) in enumerate(seeds(tmp_path_factory.mktemp("seeds"))):
        (folder / f"{kind}-{number}").write_bytes(data)
    return folder


def fuzz(fuzzer, folder, *arguments, **variables):
    command = [fuzzer, "-timeout=30", "-rss_limit_mb=2048", *arguments]
    result = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode(errors="replace")[-4000:]
    return result


def test_the_seeds_reach_every_kind_of_input(fuzzer, corpus, tmp_path):
    for path in corpus.iterdir():
        tally = fuzz(fuzzer, tmp_path, path, PRINT_TALLY="1").stdout.splitlines()[0]
        *found, attached, damaged = map(int, tally.split())
        assert all(found) and not damaged, path.name
        assert attached == path.name.startswith("split")


def test_a_short_seeded_run_is_clean(fuzzer, corpus, tmp_path):
    assert b"Done 8000 runs" in fuzz(fuzzer, tmp_path, "-seed=1", "-runs=8000", tmp_path, corpus).stderr


@pytest.mark.full
@pytest.mark.timeout(2 * LONG_RUN_SECONDS)
def test_a_long_run_is_clean(fuzzer, corpus, tmp_path):
    assert b"Done " in fuzz(fuzzer, tmp_path, f"-max_total_time={LONG_RUN_SECONDS}", tmp_path, corpus).stderr
