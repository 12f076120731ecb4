"""Damaged binaries cost what is damaged, and never crash or hang the decoder."""

import random
import struct

import numpy as np
import pytest

from hpcscope.structure import store
from hpcscope.structure.decoder import Decoder
from hpcscope.structure.elf import ElfFile, UnusableBinaryError
from hpcscope.structure.measured import fingerprint_of
from hpcscope.structure.recover import recover
from support.commands import run

from .binaries import as_input, compiled, sections, symbols


def overwrite(binary, offset, data):
    with binary.open("r+b") as stream:
        stream.seek(offset)
        stream.write(data)


@pytest.mark.parametrize(
    ("flags", "section", "offset", "data", "message"),
    [
        ("-g", ".debug_info", 0, b"\xf0\xff\xff\x7f", "a unit is cut short"),
        ("-g", ".debug_info", 4, b"\x09", "not DWARF 2 to 5"),
        ("-g", ".debug_line", 4, b"\x09", "a line table's header is malformed"),
        ("-g -gz", ".debug_info", 40, b"\xff" * 8, ".debug_info does not decompress"),
        ("-g -gz", ".debug_info", 0, b"\x02", ".debug_info does not decompress"),
        ("-g -gz", ".debug_info", 8, b"\xff" * 6, ".debug_info claims to hold"),
        ("-g -gz", ".debug_info", 0, b"\x07", "objcopy --compress-debug-sections=zlib"),
    ],
)
def test_unreadable_debug_information_leaves_the_functions(tmp_path, flags, section, offset, data, message):
    binary = compiled(tmp_path / "app", "inlining.c", flags=f"-O2 {flags}")
    addresses = as_input(symbols(binary)["churn"])
    overwrite(binary, sections(binary)[section].offset + offset, data)
    result = run("pystruct", binary, "--lookup", input=addresses)
    (warning,) = result.stderr.splitlines()
    assert str(binary) in warning and message in warning
    assert all('"function": "churn"' in answer for answer in result.stdout.splitlines())


def test_mutated_binaries_give_a_sound_structure_or_a_message(app, tmp_path):
    original = app.read_bytes()
    (section_headers,) = struct.unpack_from("<Q", original, 40)
    regions = [(0, 64), *[(section_headers, len(original) - section_headers)] * 15]
    regions += [(offset, size) for _, offset, size in sections(app).values() if size]
    chooser = random.Random(1)
    refused = warned = 0
    for _ in range(300):
        image = bytearray(original)
        for offset, size in chooser.sample(regions, 3):
            for _ in range(6):
                image[offset + chooser.randrange(size)] = chooser.choice([0, 0xFF, chooser.randrange(256)])
        try:
            elf = ElfFile("mutant", bytes(image))
            structure = recover(elf, None)
        except UnusableBinaryError:
            refused += 1
            continue
        warned += structure.warning is not None
        store.save(tmp_path / "out", fingerprint_of(elf), structure)
        assert store.load(tmp_path / "out")[1].names == structure.names
    assert refused > 0 and warned > 0


def decoder_of(abbreviations, entries, **others):
    """A DWARF 4 unit that covers 0x1000 to 0x2000, around these entries, whose abbreviations count from 2."""
    root_abbreviation = bytes([1, 0x11, 1, 0x11, 0x01, 0x12, 0x06, 0, 0])
    unit = struct.pack("<HIBBQI", 4, 0, 8, 1, 0x1000, 0x1000) + entries
    contents = {"abbrev": root_abbreviation + abbreviations + b"\0", "info": struct.pack("<I", len(unit)) + unit}
    return Decoder({name: memoryview(data) for name, data in (contents | others).items()}, 0x1000, 0x2000)


FIRST_ENTRY = 24
ONE_ADDRESS = np.array([0x1000], np.uint64)


@pytest.mark.parametrize(("depth", "damage"), [(1000, ""), (5000, "its entries nest too deeply")])
def test_nesting_is_limited(depth, damage):
    function_with_children = bytes([2, 0x2E, 1, 0, 0])
    decoder = decoder_of(function_with_children, b"\2" * depth + b"\0" * (depth + 1))
    decoder.locate(ONE_ADDRESS)
    assert decoder.damage == damage


def test_a_declaration_that_refers_to_itself_ends():
    function_with_origin = bytes([2, 0x2E, 0, 0x31, 0x13, 0, 0])
    decoder = decoder_of(function_with_origin, struct.pack("<BI", 2, FIRST_ENTRY))
    assert decoder.describe(FIRST_ENTRY).name == b""
    assert decoder.damage == "a reference leads to no declaration"


def test_work_is_limited_when_every_entry_shares_one_long_list():
    function_with_ranges = bytes([2, 0x2E, 0, 0x55, 0x17, 0, 0])
    count = 20_000
    decoder = decoder_of(
        function_with_ranges, b"\2\0\0\0\0" * count, ranges=struct.pack("<QQ", 8, 16) * count + bytes(16)
    )
    decoder.locate(ONE_ADDRESS)
    assert "far more work" in decoder.damage
