"""Times `pystruct --lookup` against llvm-symbolizer as whole processes, and compares their answers.

Usage: python benchmarks/lookup.py [BINARY...]. The defaults are this interpreter's libpython, libc's debug file,
and programs that it builds: C++ from gcc and clang, Fortran, and two with over 7 and 70 MB of DWARF, whose times it
also compares.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from hpcscope.structure.debugfiles import separate_debug_file
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.names import readable

SOURCES = Path(__file__).resolve().parents[1] / "tests" / "programs" / "structure"
TIMED_ADDRESSES = 2_000
COMPARED_ADDRESSES = 20_000
REPEATS = 5
LARGE_DWARF_BYTES = 75e6
GROWTH, ALLOWED_GROWTH = 10, 12


class Frame(NamedTuple):
    function: str | None
    file: str | None
    line: int | None


def output(*command: object, stdin: str = "") -> str:
    return subprocess.run(list(map(str, command)), input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def libpython() -> Path:
    library = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
    return library if sysconfig.get_config_var("Py_ENABLE_SHARED") else Path(sys.executable)


def libc_debug_file() -> Path:
    libc = ElfFile.open(output("gcc", "-print-file-name=libc.so.6").strip())
    return separate_debug_file(libc.build_id) or sys.exit("this benchmark needs the system package libc6-dbg")


def built(binary: Path, compiler: str, source: str, *flags: str) -> Path:
    output(compiler, "-O2", "-g", *flags, SOURCES / source, "-o", binary)
    return binary


def dwarf_bytes(binary: Path) -> int:
    with binary.open("rb") as stream:
        return sum(one.data_size for one in ELFFile(stream).iter_sections() if one.name.startswith(".debug_"))


def small_and_large_library(folder: Path) -> list[Path]:
    """Many private copies of one unit of template-heavy C++, which are far quicker to link than to compile."""
    binary, large, unit = folder / "small.so", folder / "large.so", folder / "unit.o"
    output(
        "ld",
        "-r",
        "--force-group-allocation",
        built(binary, "g++", "templates.cpp", "-c", "-fPIC", "-fno-gnu-unique"),
        "-o",
        unit,
    )
    output("objcopy", "--wildcard", "--localize-symbol=*", unit)
    copies = 1
    while (size := dwarf_bytes(binary)) < LARGE_DWARF_BYTES / GROWTH:
        copies = int(copies * LARGE_DWARF_BYTES / GROWTH / size) + 1
        output("g++", "-shared", *[unit] * copies, "-o", binary)
    output("g++", "-shared", *[unit] * copies * GROWTH, "-o", large)
    return [binary, large]


def default_binaries(folder: Path) -> list[Path]:
    return [
        libpython(),
        libc_debug_file(),
        built(folder / "templates-gcc", "g++", "templates.cpp"),
        built(folder / "templates-clang", "clang++", "templates.cpp"),
        built(folder / "fortran", "gfortran", "modules.f90", "-O3", f"-J{folder}"),
    ]


def random_addresses(binary: Path, count: int) -> str:
    with binary.open("rb") as stream:
        text = ELFFile(stream).get_section_by_name(".text")
    chooser = random.Random(1)
    return "".join(f"{text['sh_addr'] + chooser.randrange(text['sh_size']):#x}\n" for _ in range(count))


def cost(command: list[str], addresses: str) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of one run. A child's peak starts from its parent's, so that is a new one."""
    probe = (
        "import os, sys; null = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0); "
        "_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[null]), 0); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024); sys.exit(status != 0)"
    )
    seconds, megabytes = output(sys.executable, "-S", "-c", probe, *command, stdin=addresses).split()
    return float(seconds), float(megabytes)


def commands(binary: Path) -> tuple[list[str], list[str]]:
    ours = [str(Path(sys.executable).parent / "pystruct"), str(binary), "--lookup", "--no-loops", "--nocache"]
    return ours, ["llvm-symbolizer", f"--obj={binary}", "--output-style=JSON"]


def compare_costs(binary: Path) -> None:
    timed = random_addresses(binary, TIMED_ADDRESSES)
    runs = [[cost(command, timed) for command in commands(binary)] for _ in range(REPEATS)]
    ours, theirs = (min(costs) for costs in zip(*runs, strict=True))
    for name, (seconds, megabytes) in ("pystruct", ours), ("llvm-symbolizer", theirs):
        print(f"  {name:16} {seconds:5.2f} s of CPU  {megabytes:4.0f} MB")
    print(f"  {'ratio':16} {ours[0] / theirs[0]:5.2f}           {ours[1] / theirs[1]:4.2f}")


def compare_growth(small: Path, large: Path) -> None:
    """The addresses grow with the binary, so that a cost for each pair of an address and a unit would show."""
    print(f"{small.name} and {large.name}, with {GROWTH} times the code and the addresses")
    for name, lookups in ("--lookup", TIMED_ADDRESSES), ("whole", 0):
        times = []
        for binary, count in (small, lookups), (large, lookups * GROWTH):
            command, addresses = commands(binary)[0], random_addresses(binary, count)
            if not lookups:
                command[command.index("--lookup")] = f"--output={binary}.pystruct"
            times.append(min(cost(command, addresses)[0] for _ in range(REPEATS)))
        ratio = times[1] / times[0]
        verdict = f"{'within' if ratio <= ALLOWED_GROWTH else 'OVER'} the target of {ALLOWED_GROWTH}"
        print(f"  {name:16} {times[0]:5.2f} and {times[1]:.2f} s of CPU: {ratio:.1f} times, {verdict}")


def llvm_chains(command: list[str], addresses: str, names: str) -> list[list[Frame]]:
    answers = map(json.loads, output(*command, "--no-demangle", f"--functions={names}", stdin=addresses).splitlines())
    return [[Frame(one["FunctionName"], one["FileName"], one["Line"]) for one in each["Symbol"]] for each in answers]


def aliases_in(binary: Path) -> dict[str, set[str]]:
    """For each function, the names of all the symbols at its address."""
    holder = separate_debug_file(ElfFile.open(str(binary)).build_id) or binary
    by_address, aliases = defaultdict(set), defaultdict(set)
    for address, symbol in re.findall(r"^(\w+) [tTwWi] (\S+)$", output("nm", holder), re.MULTILINE):
        by_address[address].add(readable(symbol))
    for names in by_address.values():
        for name in names:
            aliases[name] |= names
    return aliases


def same_place(ours: Frame, theirs: Frame) -> bool:
    if not (ours.line and theirs.line):
        return not (ours.line or theirs.line)
    # LLVM joins a relative compile directory with itself.
    spelling = os.path.normpath if os.path.isabs(theirs.file) else os.path.basename
    return (spelling(ours.file), ours.line) == (spelling(theirs.file), theirs.line)


def same_function(ours: str | None, linkage: str, short: str, aliases: dict[str, set[str]]) -> bool:
    """pystruct qualifies names and prefers public aliases, where LLVM gives what the DWARF or a symbol says."""
    if ours is None or "+0x" in ours:
        return not linkage
    if ours == readable(linkage) or ours in aliases[readable(linkage)]:
        return True
    is_mangled = linkage.startswith("_Z")
    return not is_mangled and bool(short) and f"::{ours}".replace(" ", "").endswith(f"::{short}".replace(" ", ""))


def compare_answers(binary: Path) -> None:
    ours, theirs = commands(binary)
    addresses, aliases = random_addresses(binary, COMPARED_ADDRESSES), aliases_in(binary)
    answers = map(json.loads, output(*ours, stdin=addresses).splitlines())
    found = [[Frame(**frame) for frame in answer["frames"]] for answer in answers]
    expected = [llvm_chains(theirs, addresses, names) for names in ("linkage", "short")]
    places = functions = 0
    for chain, linkage, short in zip(found, *expected, strict=True):
        if len(chain) == len(linkage) and all(map(same_place, chain, linkage)):
            places += 1
            names = ([frame.function for frame in frames] for frames in (chain, linkage, short))
            functions += all(same_function(*three, aliases) for three in zip(*names, strict=True))
    print(f"  of {COMPARED_ADDRESSES:,} chains, {places:,} have the same files and lines, {functions:,} functions too")


if __name__ == "__main__":
    if not shutil.which("llvm-symbolizer"):
        sys.exit("this benchmark needs llvm-symbolizer, from the system package llvm")
    with tempfile.TemporaryDirectory() as scratch:
        named = [*map(Path, sys.argv[1:])]
        libraries = [] if named else small_and_large_library(Path(scratch))
        for path in named or [*default_binaries(Path(scratch)), libraries[-1]]:
            print(f"{path.name}, with {dwarf_bytes(path) / 1e6:.1f} MB of DWARF: {TIMED_ADDRESSES:,} addresses")
            compare_costs(path)
            compare_answers(path)
        if libraries:
            compare_growth(*libraries)
