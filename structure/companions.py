"""Opens the files that hold a binary's DWARF when the binary does not: its debug file and dwz's supplement."""

import os
import zlib
from collections.abc import Callable, Iterable
from functools import partial

from hpcscope.errors import HpcscopeError
from hpcscope.structure import debuginfod
from hpcscope.structure.debugfiles import SEARCH_PATH_VARIABLE, places_by_build_id, places_by_link
from hpcscope.structure.elf import ElfFile, UnusableBinaryError

CRC_BYTES = 4
SUP_HEADER_BYTES = 3  # the version, and whether this is the supplement itself

Opener = Callable[[str], ElfFile]


def has_dwarf(elf: ElfFile) -> bool:
    return bool(elf.debug_sections("info"))


def open_debug_file(elf: ElfFile) -> ElfFile | None:
    """The separate debug file of a binary without DWARF. If only wrong ones are found, raises the first's error."""
    if has_dwarf(elf):
        return None
    by_build_id = partial(_open_build, elf.build_id)
    candidates: list[tuple[str, Opener]] = [(place, by_build_id) for place in places_by_build_id(elf.build_id)]
    if section := elf.section(".gnu_debuglink"):
        link = bytes(elf.contents(section))
        name = os.path.basename(os.fsdecode(link.partition(b"\0")[0]))
        by_link = partial(_open_linked, elf.build_id, int.from_bytes(link[-CRC_BYTES:], "little"))
        itself = os.path.realpath(elf.path)
        candidates += [(place, by_link) for place in places_by_link(elf.path, name) if place != itself]
    return _first_usable(candidates, elf.build_id, by_build_id)


def open_supplement(elf: ElfFile) -> ElfFile | None:
    """The file into which dwz moved the DWARF that this one shares with others. Raises if that is missing."""
    name, identity = _supplement_link(elf)
    if not name:
        return None
    recorded = os.path.normpath(os.path.join(os.path.dirname(os.path.realpath(elf.path)), name))
    places = [recorded, *places_by_build_id(identity), *places_by_link(elf.path, os.path.basename(name))]
    opener = partial(_open_supplement, identity)
    if supplement := _first_usable([(place, opener) for place in places], identity, opener):
        return supplement
    raise UnusableBinaryError(recorded, "is missing", f"install it, or name its folder in {SEARCH_PATH_VARIABLE}")


def _first_usable(candidates: Iterable[tuple[str, Opener]], build_id: str, open_download: Opener) -> ElfFile | None:
    failures: list[Exception] = []
    for place, opener in candidates:
        try:
            if os.path.isfile(place):
                return opener(place)
        except (HpcscopeError, OSError) as error:
            failures.append(error)
    downloaded = debuginfod.fetch(build_id, open_download)
    if failures and not downloaded:
        raise failures[0]
    return downloaded


def _checked(found: ElfFile, matches: bool) -> ElfFile:
    if not matches:
        raise UnusableBinaryError(found.path, "belongs to another build", "install the matching debug file")
    return found


def _open_build(build_id: str, path: str) -> ElfFile:
    found = ElfFile.open(path)
    return _checked(found, found.build_id == build_id)


def _open_linked(build_id: str, crc: int, path: str) -> ElfFile:
    found = ElfFile.open(path)
    # Build ids decide where both have one: compressing a debug file, or running dwz on it, changes its CRC.
    if build_id and found.build_id:
        return _checked(found, found.build_id == build_id)
    return _checked(found, zlib.crc32(found.image) == crc)


def _open_supplement(identity: str, path: str) -> ElfFile:
    found = ElfFile.open(path, linked=False)
    return _checked(found, found.build_id == identity or _supplement_link(found) == ("", identity))


def _supplement_link(elf: ElfFile) -> tuple[str, str]:
    """The supplement's path, and its build id or checksum. A DWARF 5 supplement has its checksum and no path."""
    if section := elf.section(".gnu_debugaltlink"):
        name, _, build_id = bytes(elf.contents(section)).partition(b"\0")
        return os.fsdecode(name), build_id.hex()
    name, _, sized_checksum = bytes(elf.debug_contents("sup")[SUP_HEADER_BYTES:]).partition(b"\0")
    return os.fsdecode(name), sized_checksum[1:].hex()
