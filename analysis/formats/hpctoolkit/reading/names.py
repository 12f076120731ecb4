"""The modules, files and functions of meta.db, spelled as ours are."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.naming import NATIVE
from hpcscope.analysis.database.schema import FunctionRow
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.reading.files import InputFile, inside
from hpcscope.runtime.gpu.model import GPU_CODE
from hpcscope.runtime.model import Label
from hpcscope.structure.gpu.files import source_name
from hpcscope.structure.names import bare_name
from hpcscope.structure.remap import Remap

UNKNOWN_FUNCTION = "<unknown function>"
GPU_BINARIES = (".gpubin", ".cubin")

_NO_FILE = re.compile(r"(\[[^/]*\])?")  # a module's name stands in for a file that is unknown
_UNNAMED = re.compile(r"<unknown procedure> (0x[0-9a-f]+)")
_ENDS_OF_SIGNATURES = (")", " const", " volatile", "&")

Item = TypeVar("Item")


class Names:
    """Is asked by the position of a record."""

    def __init__(self, meta: InputFile, remaps: Sequence[Remap]) -> None:
        self._meta = meta
        self.modules, self.files, self.functions = Numbering[str](), Numbering[str](), Numbering[FunctionRow]()
        self.sources: dict[str, Path] = {}  # where a file may be read
        self._module_at = {0: NONE} | {at: self.modules[path] for at, _, path in self._paths("modules")}
        self._module_names = [os.path.basename(path) for path in self.modules]
        self._file_at = {0: NONE} | {
            at: self._add_file(flags, path, remaps) for at, flags, path in self._paths("files")
        }
        self._function_at = {0: self.placeholder(UNKNOWN_FUNCTION)}
        array = meta.record(layout.NAMES, meta.section("functions"))
        for at, (name, module, address, file, line) in meta.records(layout.FUNCTION, *array):
            self._function_at[at] = self._function(meta.text(name), module, address, file, line)

    def file(self, position: int) -> int:
        return self._found(self._file_at, position)

    def function(self, position: int) -> FunctionRow:
        return self._found(self._function_at, position)

    def instruction(self, module: int, address: int) -> FunctionRow:
        return self._function("", module, address, 0, 0)

    @staticmethod
    def placeholder(name: str) -> FunctionRow:
        return FunctionRow(name, Label.kind, NONE, NONE, 0)

    def _found(self, known: dict[int, Item], position: int) -> Item:
        if position not in known:
            raise self._meta.damaged("it refers to a name that it lacks")
        return known[position]

    def _paths(self, section: str) -> list[tuple[int, int, str]]:
        array = self._meta.record(layout.NAMES, self._meta.section(section))
        return [(at, flags, self._meta.text(path)) for at, (flags, path) in self._meta.records(layout.PATH, *array)]

    def _add_file(self, flags: int, stored: str, remaps: Sequence[Remap]) -> int:
        """A database may come from anyone, so only its own copies are read, and the folders that the user names."""
        if _NO_FILE.fullmatch(stored):
            return NONE
        is_copy = flags & layout.IS_COPIED and stored.startswith(f"{layout.SOURCES}/")
        path = os.path.normpath(stored.removeprefix(layout.SOURCES) if is_copy else stored)
        source = inside(self._meta.path.parent, stored) if is_copy else None
        for remap in () if source and os.path.isfile(source) else remaps:
            if (moved := remap.apply(path)) and Path(moved).is_relative_to(remap.new):
                path, source = moved, Path(moved)
                break
        if source:
            self.sources[path] = source
        return self.files[path]

    def _function(self, name: str, module_at: int, address: int, file_at: int, line: int) -> FunctionRow:
        module, file = self._found(self._module_at, module_at), self.file(file_at)
        if module == NONE:
            return FunctionRow(name or UNKNOWN_FUNCTION, Label.kind if file == NONE else NATIVE, NONE, file, line)
        module_name = self._module_names[module]
        name = name.removesuffix(f" [{module_name}]")
        if not name or (unnamed := _UNNAMED.fullmatch(name)):
            name = f"{module_name}+{unnamed[1] if name and unnamed else hex(address)}"
        elif name.endswith(_ENDS_OF_SIGNATURES) and not name.endswith("operator()"):
            name = bare_name(name) or name
        if module_name.endswith(GPU_BINARIES):
            return FunctionRow(source_name(name), GPU_CODE, module, file, line)
        return FunctionRow(name, NATIVE, module, file, line)
