"""The C library of structure/native, with numpy arrays on this side."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope._native import library_path
from hpcscope._native.dwarf_ffi import ffi
from hpcscope.structure.model import Addresses

_library = ffi.dlopen(library_path("libhpcscope_dwarf"))

SECTIONS = [name for name, _ in ffi.typeof("struct hs_dwarf_sections").fields]
SMALLEST_FRAME_RECORD_BYTES = 10


def _dtype_of(struct: str) -> np.dtype[np.void]:
    formats = {"uint16_t": "u2", "int32_t": "i4", "uint64_t": "u8"}
    return np.dtype([(name, formats[field.type.cname]) for name, field in ffi.typeof(struct).fields], align=True)


RANGE = _dtype_of("struct hs_range")
SCOPE = _dtype_of("struct hs_scope")
LOCATION = _dtype_of("struct hs_location")


class Declaration(NamedTuple):
    name: bytes
    linkage_name: bytes
    container: int
    file: int
    line: int
    is_type: bool
    is_namespace: bool
    is_fortran: bool


class Skeleton(NamedTuple):
    compile_directory: str
    name: str


Sections = Mapping[str, memoryview]
# Offers sections to its second argument until that accepts them, and else returns why none would do.
SplitFinder = Callable[[Skeleton, Callable[[Sections], bool]], str | None]


def _as_bytes(view: memoryview) -> tuple[Any, int]:
    return ffi.from_buffer("uint8_t[]", view), len(view)


def _described(sections: Sections) -> Any:
    return ffi.new("struct hs_dwarf_sections *", {name: _as_bytes(view) for name, view in sections.items()})


def _items(array: Any, struct: str) -> Any:
    return ffi.cast(f"{struct} *", array.data)[0 : array.size // ffi.sizeof(struct)]


def _string(pointer: Any) -> bytes:
    return bytes(ffi.string(pointer)) if pointer else b""


def _parts_of(file: Any) -> tuple[bytes, bytes, bytes]:
    return _string(file.compile_directory), _string(file.directory), _string(file.name)


def _path(*parts: bytes) -> str:
    return os.fsdecode(os.path.normpath(os.path.join(*parts)))


def _copy(array: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(ffi.buffer(array.data, array.size)[:], dtype)


def frame_ranges(eh_frame: memoryview, address: int) -> NDArray[np.void]:
    ranges = np.empty(len(eh_frame) // SMALLEST_FRAME_RECORD_BYTES, RANGE)
    section = ffi.new("struct hs_bytes *", _as_bytes(eh_frame))
    count = _library.hs_frame_ranges(section, address, ffi.from_buffer("struct hs_range[]", ranges), len(ranges))
    return ranges[:count]


class Decoder:
    """One binary's DWARF. structure/native/api.h describes the calls and their records."""

    def __init__(
        self,
        sections: Sections,
        code_start: int,
        code_end: int,
        supplement: Sections | None = None,
        find_split: SplitFinder | None = None,
    ) -> None:
        self.absences: list[str] = []  # why other files, which hold some of the entries, could not be used
        self._inputs = [sections, supplement]  # C points into them
        self._find_split = find_split
        shared = _described(supplement) if supplement else ffi.NULL
        handle = _library.hs_dwarf_open(_described(sections), shared, code_start, code_end)
        if not handle:
            raise MemoryError
        self._handle = ffi.gc(handle, _library.hs_dwarf_close)

    def _results(self) -> Any:
        return _library.hs_dwarf_results(self._handle)

    def _attach_split_units(self, addresses: Any, count: int) -> None:
        if not self._find_split:
            return
        _library.hs_dwarf_find_skeletons(self._handle, addresses, count)
        results = self._results()
        for found in _items(results.skeletons, "struct hs_skeleton"):
            skeleton = Skeleton(os.fsdecode(_string(found.compile_directory)), os.fsdecode(_string(found.name)))
            if absence := self._find_split(skeleton, partial(self._attach, found.unit)):
                self.absences.append(absence)

    def _attach(self, unit: int, sections: Sections) -> bool:
        self._inputs.append(sections)
        return bool(_library.hs_dwarf_attach(self._handle, unit, _described(sections)))

    @property
    def has_lines(self) -> bool:
        return bool(self._results().has_lines)

    @property
    def damage(self) -> str:
        return _string(self._results().damage).decode()

    def boundaries(self) -> Addresses:
        self._attach_split_units(ffi.NULL, 0)
        _library.hs_dwarf_find_boundaries(self._handle)
        results = self._results()
        return _copy(results.boundaries, np.dtype(np.uint64))

    def locate(self, addresses: Addresses) -> tuple[NDArray[np.void], NDArray[np.void]]:
        """A location for each of the sorted addresses, and the scopes that the locations refer to."""
        locations = np.empty(len(addresses), LOCATION)
        wanted = ffi.from_buffer("uint64_t[]", np.ascontiguousarray(addresses, np.uint64))
        if len(wanted):
            self._attach_split_units(wanted, len(wanted))
        _library.hs_dwarf_locate(self._handle, wanted, len(wanted), ffi.from_buffer("struct hs_location[]", locations))
        results = self._results()
        return locations, _copy(results.scopes, SCOPE)

    def describe(self, offset: int) -> Declaration:
        found = _library.hs_dwarf_describe(self._handle, offset)
        return Declaration(
            name=_string(found.name),
            linkage_name=_string(found.linkage_name),
            container=found.container,
            file=found.file,
            line=found.line,
            is_type=found.kind == _library.HS_TYPE,
            is_namespace=found.kind == _library.HS_NAMESPACE,
            is_fortran=bool(found.is_fortran),
        )

    def functions_beside(self, offset: int) -> list[int]:
        """The functions that are defined in the unit of this declaration."""
        _library.hs_dwarf_find_functions(self._handle, offset)
        results = self._results()
        return list(_items(results.functions, "uint64_t"))

    def path_of(self, file: int) -> str | None:
        results = self._results()
        return _path(*_parts_of(_items(results.files, "struct hs_file")[file])) if file >= 0 else None

    def files(self) -> list[str]:
        """The paths of the files referred to so far. Each unit has its own entries, so paths repeat."""
        results = self._results()
        files = _items(results.files, "struct hs_file")
        parts = [_parts_of(file) for file in files]
        paths = {part: _path(*part) for part in set(parts)}
        return [paths[part] for part in parts]
