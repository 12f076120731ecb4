"""Builds the test programs, and asks pystruct and the independent tools about them."""

import json
import platform
import re
import subprocess
from typing import NamedTuple

import numpy as np

from hpcscope.structure.elf import ElfFile
from hpcscope.structure.lookup import answers
from hpcscope.structure.recover import recover
from support.commands import run
from support.tools import PROGRAMS, build, need

SOURCES = PROGRAMS / "structure"
CROSS_GCC = "aarch64-linux-gnu-gcc" if platform.machine() == "x86_64" else "x86_64-linux-gnu-gcc"


class Frame(NamedTuple):
    function: str | None
    file: str | None
    line: int | None


class Section(NamedTuple):
    address: int
    offset: int
    size: int


def compiled(output, *sources, compiler="gcc", flags="-O2 -g"):
    return build(output, *(SOURCES / source for source in sources), compiler=compiler, flags=flags.split())


def tool(name, *arguments, **options):
    return subprocess.run([need(name), *arguments], capture_output=True, text=True, check=True, **options).stdout


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def lookup(binary, addresses, **options):
    """The frames at each address, innermost first."""
    result = run("pystruct", binary, "--lookup", input=as_input(addresses), **options)
    assert result.stderr == ""
    return [[Frame(**frame) for frame in json.loads(line)["frames"]] for line in result.stdout.splitlines()]


def structure_of(binary):
    return recover(ElfFile.open(str(binary)), None, loops=False)


def chains_of(binary, structure=None):
    """Like `all_frames`, without the cost of a process."""
    if structure is None:
        structure = structure_of(binary)
        assert structure.warning is None
    addresses = code_of(binary)
    lines = answers(structure, as_input(addresses).split(), np.array(addresses, np.uint64))
    return [[Frame(**frame) for frame in json.loads(line)["frames"]] for line in lines]


def outer_names(binary, addresses):
    return [frames[-1].function for frames in lookup(binary, addresses)]


def all_frames(binary):
    return lookup(binary, code_of(binary))


def llvm_frames(binary, addresses):
    output = tool("llvm-symbolizer", f"--obj={binary}", "--output-style=JSON", input=as_input(addresses))
    return [
        [Frame(frame["FunctionName"], frame["FileName"], frame["Line"] or None) for frame in answer["Symbol"]]
        for answer in map(json.loads, output.splitlines())
    ]


def sections(binary):
    rows = re.findall(r"\] (\.\S+) +\S+ +(\w{16}) (\w+) (\w+)", tool("readelf", "-SW", binary))
    return {name: Section(*(int(number, 16) for number in numbers)) for name, *numbers in rows}


def code_of(binary, section=".text"):
    address, _, size = sections(binary)[section]
    return range(address, address + size)


def symbols(binary):
    """The addresses that each defined symbol covers."""
    rows = re.findall(r"\d+: (\w{16}) +(\w+) \w+ +\w+ +\w+ +\d+ (\S+)", tool("readelf", "-sW", binary))
    return {name: range(int(start, 16), int(start, 16) + int(size, 0)) for start, size, name in rows}


def place(source, comment):
    """The file and line that end with this comment."""
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return str(SOURCES / source), number
