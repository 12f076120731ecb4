"""Finds the `.dwo` files, or the `.dwp` package, that hold the entries of a binary built with -gsplit-dwarf."""

import os
from collections.abc import Callable, Sequence

from hpcscope.structure.debugfiles import SEARCH_PATH_VARIABLE, search_folders
from hpcscope.structure.decoder import Sections, Skeleton
from hpcscope.structure.elf import ElfFile, UnusableBinaryError

SPLIT_SECTIONS = "info", "abbrev", "str", "str_offsets", "rnglists"
DWARF_4_INDEX, DWARF_5_UNIT = b"\2\0", b"\5\0"  # their version fields


class SplitUnits:
    def __init__(self, binaries: Sequence[str]) -> None:
        """`binaries` are the paths of the binary and of its debug file."""
        paths = [*binaries, *map(os.path.realpath, binaries)]
        self._folders = list(dict.fromkeys([*map(os.path.dirname, paths), *search_folders()]))
        names = dict.fromkeys(f"{os.path.basename(path)}.dwp" for path in paths)
        self._unopened_packages = [os.path.join(folder, name) for folder in self._folders for name in names]
        self._packages: dict[str, Sections] = {}
        self._package_problem: str | None = None

    def __call__(self, skeleton: Skeleton, attach: Callable[[Sections], bool]) -> str | None:
        """Offer candidates until one is accepted. Returns what went wrong, if none is."""
        if any(map(attach, self._open_packages().values())):
            return None
        problems = []
        recorded = os.path.join(skeleton.compile_directory, skeleton.name)
        names = skeleton.name, os.path.basename(skeleton.name)
        places = [recorded, *(os.path.join(folder, name) for folder in self._folders for name in names)]
        for place in filter(os.path.isfile, places):
            try:
                # Copied, because each mapping holds a descriptor, and a binary can have thousands of units.
                if attach({name: memoryview(bytes(view)) for name, view in _read(place).items()}):
                    return None
                problems.append(_stale(place))
            except UnusableBinaryError as error:
                problems.append(str(error))
        missing = f"{recorded} is missing; put it beside the binary, or name its folder in {SEARCH_PATH_VARIABLE}"
        return next(filter(None, [*problems, self._package_problem, *map(_stale, self._packages)]), missing)

    def _open_packages(self) -> dict[str, Sections]:
        places, self._unopened_packages = self._unopened_packages, []
        for place in dict.fromkeys(map(os.path.realpath, filter(os.path.isfile, places))):
            try:
                self._packages[place] = _read(place)
            except UnusableBinaryError as error:
                self._package_problem = str(error)
        return self._packages


def _stale(path: str) -> str:
    return str(UnusableBinaryError(path, "belongs to another build or is damaged", "rebuild the binary"))


def _read(path: str) -> Sections:
    try:
        elf = ElfFile.open(path, linked=False)
    except OSError as error:
        raise UnusableBinaryError(path, f"cannot be read ({error.strerror})", "make it readable") from None
    sections = {name: elf.debug_contents(f"{name}.dwo") for name in SPLIT_SECTIONS}
    index = elf.debug_contents("cu_index")
    # GNU's dwp drops such units, or files them under wrong ids.
    if index[:2] == DWARF_4_INDEX and bytes(sections["info"][4:6]) in (b"", DWARF_5_UNIT):
        raise UnusableBinaryError(path, "was packed by a dwp that cannot read DWARF 5", "pack it with llvm-dwp")
    return sections | {"cu_index": index}
