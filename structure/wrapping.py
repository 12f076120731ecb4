"""For `pyrun --cache-function`, which runs this as a program: a copy of the shim that Valgrind sends a function to.

Valgrind wraps a function if a loaded library has a symbol named after it, so the copy only has more symbols.
"""

import contextlib
import difflib
import io
import os
import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from hpcscope.errors import HpcscopeError
from hpcscope.structure.companions import open_debug_file
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.names import readable
from hpcscope.structure.symbols import FUNCTION, GLOBAL, SYMBOL, Symbols

WRAPPER = "function_wrapper"  # in shim/cache/function.c
NO_SONAME = "NONE"
SECTION_PLACE = struct.Struct("<QQ")  # a section header's offset and size
SECTION_PLACE_OFFSET = 24

_OPENMP_BODY = re.compile(r"\.(?:_omp_fn|omp_outlined).*")
_LIBRARY = re.compile(r"=> (/.*) \(0x")


def _with_libraries(paths: list[str]) -> Iterator[ElfFile]:
    seen: set[str] = set()
    for path in filter(os.path.isfile, paths):
        try:
            yield ElfFile.open(path)
            listing = subprocess.run(["ldd", os.path.abspath(path)], capture_output=True, check=False).stdout
            for library in sorted(set(_LIBRARY.findall(os.fsdecode(listing))) - seen):
                seen.add(library)
                yield ElfFile.open(library)
        except (HpcscopeError, OSError):
            continue  # most arguments are no binaries


def _functions(elf: ElfFile) -> Iterator[str]:
    """A function's cold part is jumped into, and so must not be wrapped."""
    files = [elf]
    with contextlib.suppress(HpcscopeError, OSError):
        files += filter(None, [open_debug_file(elf)])
    symbols = Symbols(files)
    for (_, symbol), kind in zip(symbols.spellings(), symbols.type.tolist(), strict=True):
        if kind == FUNCTION and ".cold" not in symbol:
            yield symbol


def _soname_pattern(path: str) -> str:
    """In Valgrind's encoding, where `Za` matches anything."""
    with open(path, "rb") as file:
        sections = [section for section in ELFFile(file).iter_sections() if isinstance(section, DynamicSection)]
        sonames = [getattr(tag, "soname", "") for section in sections for tag in section.iter_tags("DT_SONAME")]
    return re.sub(r"[^a-zA-Y0-9]", "Za", sonames[0]) if sonames else NO_SONAME


def _is_called(name: str, shown: str) -> bool:
    """Templates may be named without their arguments, and Fortran's procedures without their underscore."""
    return shown in (name, f"{name}_") or (shown.startswith(f"{name}<") and shown.endswith(">"))


def wrapper_names(name: str, paths: list[str]) -> list[str]:
    """The bodies of a function's OpenMP regions count as the function, since other threads start in them."""
    last_word = max(re.findall(r"\w+", name.partition("<")[0].rpartition("::")[2]) or [""], key=len)
    # Demangling is slow, so only symbols that have the word are looked at. Operators have none.
    word = "" if last_word == "operator" else last_word
    found: set[str] = set()
    others: set[str] = set()
    for elf in _with_libraries(paths):
        symbols = set(_functions(elf))
        others = others or symbols
        matches = {one for one in symbols if word in one and _is_called(name, readable(_OPENMP_BODY.sub("", one)))}
        if matches:
            soname = _soname_pattern(elf.path)
            found |= {f"_vgw00000ZU_{soname}_{symbol}" for symbol in matches}
    if not found:
        names = sorted(set(map(readable, others)))
        nearest = [one for one in names if one.endswith(f"::{name}")] or difflib.get_close_matches(name, names, n=1)
        raise HpcscopeError(
            f"the command and its libraries have no function {name}; "
            + (f"did you mean {nearest[0]}? " if nearest else "")
            + "if it was inlined, name its caller; if a script or dlopen brings it, write NAME@BINARY"
        )
    return sorted(found)


def with_aliases(shim: bytes, names: list[str]) -> bytes:
    """The symbol table and its strings move to the end of the file, where they can grow."""
    elf = ELFFile(io.BytesIO(shim))
    table = next(elf.iter_sections("SHT_SYMTAB"), None)
    if not isinstance(table, SymbolTableSection):
        raise HpcscopeError("hpcscope's library was stripped, so --cache-function cannot work; install it with pip")
    symbols, strings = np.frombuffer(table.data(), SYMBOL), table.stringtable.data()
    row = next(row for row, symbol in enumerate(table.iter_symbols()) if symbol.name == WRAPPER)
    aliases = np.repeat(symbols[row : row + 1], len(names))
    aliases["info"] = GLOBAL << 4 | FUNCTION
    encoded = [name.encode() + b"\0" for name in names]
    aliases["name"] = np.cumsum([len(strings), *map(len, encoded[:-1])])

    copy = bytearray(shim)
    for index, contents in (
        (elf.get_section_index(table.name), symbols.tobytes() + aliases.tobytes()),
        (table["sh_link"], strings + b"".join(encoded)),
    ):
        copy += bytes(-len(copy) % SYMBOL["address"].itemsize)
        header = elf["e_shoff"] + index * elf["e_shentsize"]
        SECTION_PLACE.pack_into(copy, header + SECTION_PLACE_OFFSET, len(copy), len(contents))
        copy += contents
    return bytes(copy)


def main() -> None:
    """Writes the copy to stdout."""
    shim, name, *paths = sys.argv[1:]
    try:
        sys.stdout.buffer.write(with_aliases(Path(shim).read_bytes(), wrapper_names(name, paths)))
    except HpcscopeError as error:
        sys.exit(str(error))
