"""Truncated and damaged GPU binaries give a message that names them, and never a crash."""

import random
import struct

import pytest

from hpcscope.errors import HpcscopeError
from hpcscope.structure import store
from hpcscope.structure.gpu import tools
from hpcscope.structure.gpu.containers import binaries_in
from hpcscope.structure.gpu.files import Cubin
from hpcscope.structure.gpu.recover import recover
from support.commands import error_line, run

from .gpu_binaries import ask, bundle, code_object, cubin, fatbin, instructions, nvdisasm

FIRST_ENTRY = 16
UNPACKED_SIZE = FIRST_ENTRY + 56
BUILDS = {
    "lineinfo": cubin,
    "debug": lambda: cubin(flags="-G"),
    "lz4": lambda: fatbin("speed"),
    "zstd": lambda: fatbin("size"),
    "amdgpu": code_object,
    "bundle": bundle,
}


def tables_of(image):
    """The parts that are parsed. Most of a file is code and PTX text, where a mutation tests nothing."""
    parts = [range(256), range(len(image) - 2048, len(image)), range(len(image))]
    if image.startswith(b"\x7fELF"):
        (binary,) = binaries_in("", image).binaries
        tables = (one for one in binary.open().sections if "debug_" in one.name or "tab" in one.name)
        parts += [range(one.offset, one.offset + one.size) for one in tables if one.size and "nv_" not in one.name]
    return parts


def mutations(image, count):
    generator, tables = random.Random(1), tables_of(image)
    for _ in range(count):
        mutated = bytearray(image)
        for _ in range(generator.choice([1, 2, 8])):
            start, size = generator.choice(generator.choice(tables)), generator.choice([1, 1, 4, 8])
            mutated[start : start + size] = generator.choice([generator.randbytes(size), b"\xff" * size, bytes(size)])
        yield bytes(mutated[: generator.randrange(len(image))] if generator.random() < 0.1 else mutated)


def survive(image, count, gpucfg, folder):
    usable, messages = 0, []
    for mutated in mutations(image, count):
        try:
            binaries, damage = binaries_in("mutant", mutated)
            messages.append(damage)
            for binary in binaries:
                opened = binary.open()
                structure = recover(opened, gpucfg)
                messages.append(structure.warning)
                store.save(folder / "out", opened.fingerprint(), structure)
                assert store.load(folder / "out")[1].names == structure.names
                usable += 1
        except HpcscopeError as error:
            messages.append(str(error))
    assert usable
    assert any(messages)
    assert all("mutant" in message for message in messages if message)


@pytest.mark.parametrize("count", [40, pytest.param(2000, marks=pytest.mark.full)])
@pytest.mark.parametrize("build", BUILDS)
def test_seeded_mutations(build, count, tmp_path):
    survive(BUILDS[build]().read_bytes(), count, False, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize(("build", "count"), [("lineinfo", 20), ("amdgpu", 300)])
def test_seeded_mutations_with_loops(build, count, tmp_path, monkeypatch):
    nvdisasm()
    monkeypatch.setattr(tools, "BASE_SECONDS", 5)
    survive(BUILDS[build]().read_bytes(), count, True, tmp_path)


def test_a_disassembler_that_hangs_costs_only_the_loops(tmp_path, monkeypatch):
    stuck = tmp_path / "nvdisasm"
    stuck.write_text("#!/bin/sh\nexec sleep 100\n")
    stuck.chmod(0o755)
    monkeypatch.setenv("HPCSCOPE_NVDISASM", str(stuck))
    monkeypatch.setattr(tools, "BASE_SECONDS", 0.1)
    monkeypatch.setattr(tools, "SECONDS_PER_BYTE", 0)
    structure = recover(Cubin("slow.cubin", cubin().read_bytes()), gpucfg=True)
    assert structure.warning.startswith("slow.cubin has no loops or calls, because nvdisasm gave no answer")
    assert structure.has_lines
    assert not structure.has_loops


def test_a_truncated_cubin_is_named(tmp_path):
    (tmp_path / "short.cubin").write_bytes(cubin().read_bytes()[:5000])
    assert "short.cubin is damaged" in error_line("pystruct", tmp_path / "short.cubin")


def test_a_truncated_fatbin_keeps_its_whole_entries(tmp_path):
    image = fatbin().read_bytes()
    (tmp_path / "short.fatbin").write_bytes(image[: image.rindex(b"\x7fELF") + 100])
    result = run("pystruct", tmp_path / "short.fatbin", "--list-gpu")
    assert "short.fatbin is damaged" in result.stderr
    assert [line.split()[1] for line in result.stdout.splitlines()[1:]] == ["sm_80"]


def test_containers_after_a_damaged_one_are_found():
    image = fatbin().read_bytes()
    binaries, damage = binaries_in("two", image[:FIRST_ENTRY] + bytes(64) + image)
    assert damage.startswith("two is damaged")
    assert [binary.architecture for binary in binaries] == ["sm_80", "sm_90a"]


@pytest.mark.parametrize(
    ("mode", "size", "cause"),
    [("speed", 1 << 30, "claims to hold"), ("speed", 100, "does not decompress"), ("size", 100, "does not decompress")],
)
def test_a_false_size_costs_only_its_binary(mode, size, cause, tmp_path):
    image = bytearray(fatbin(mode).read_bytes())
    struct.pack_into("<Q", image, UNPACKED_SIZE, size)
    (tmp_path / "false.fatbin").write_bytes(image)
    result = run("pystruct", "false.fatbin", cwd=tmp_path)
    assert "false.fatbin[0] is damaged" in result.stderr
    assert cause in result.stderr
    assert "2 GPU binaries: 1 analysed" in result.stdout


def test_a_damaged_line_table_costs_the_lines_but_not_the_functions(tmp_path):
    image = bytearray(cubin().read_bytes())
    image[Cubin("", bytes(image)).section(".debug_line").offset + 4] = 99  # its version
    (tmp_path / "odd.cubin").write_bytes(image)
    answers = ask(tmp_path / "odd.cubin", instructions(cubin()), warning="odd.cubin has damaged debug information")
    assert answers[".text.cube+0x0"].frames == [("cube", None, None)]
