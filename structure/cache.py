"""Shares what was recovered from a binary between measurements, by its build id."""

import contextlib
import functools
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from hpcscope import __version__
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.arrays import sorted_unique
from hpcscope.runtime.cachefolder import create_cache_folder, mark_used, trim
from hpcscope.structure import store
from hpcscope.structure.companions import open_debug_file
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.measured import fingerprint_of
from hpcscope.structure.model import Addresses, Structure
from hpcscope.structure.narrow import narrowed

MAX_BUILD_ID_DIGITS = 128


class Recovered(NamedTuple):
    structure: Structure
    was_cached: bool = False


def recover_cached(elf: ElfFile, addresses: Addresses | None, *, loops: bool, use_cache: bool) -> Recovered:
    """What `recover` gives. Trouble with the cache only makes that slower."""
    entry = _entry_for(elf, loops) if use_cache else None
    cached = _load(entry) if entry else None
    if cached and cached.covers(addresses):
        return Recovered(_only(cached, addresses), was_cached=True)

    # Imported late: the disassemblers are slow to load.
    from hpcscope.structure.recover import recover

    widened = cached.widened(addresses) if cached else addresses
    structure = recover(elf, widened, loops=loops)
    # A warning tells of something that the user may put right, and names this copy's path.
    if entry and not structure.warning:
        with contextlib.suppress(OSError):
            store.save(entry, fingerprint_of(elf), structure)
        trim()
    return Recovered(_only(structure, addresses) if cached else structure)


def _only(structure: Structure, addresses: Addresses | None) -> Structure:
    return structure if addresses is None else narrowed(structure, sorted_unique(addresses))


def _entry_for(elf: ElfFile, loops: bool) -> Path | None:
    if not 0 < len(elf.build_id) <= MAX_BUILD_ID_DIGITS:
        return None
    try:
        folder, debug_file = create_cache_folder(), open_debug_file(elf)
    except (OSError, HpcscopeError):
        return None
    # Stripping keeps the build id but not the size. Functions without a symbol are named after the file.
    variant = _installation(), elf.size, debug_file and debug_file.size, os.path.basename(elf.path), loops
    return folder / f"{elf.build_id}-{hashlib.sha256(ascii(variant).encode()).hexdigest()[:16]}{store.SUFFIX}"


@functools.cache
def _installation() -> tuple[str, int]:
    """Changes with the code that recovers structure, also between two installs of one version."""
    return __version__, max((path.stat().st_mtime_ns for path in Path(__file__).parent.rglob("*.py")), default=0)


def _load(entry: Path) -> Structure | None:
    try:
        _, structure = store.load(entry)
    except (OSError, HpcscopeError):
        return None
    mark_used(entry)
    return structure
