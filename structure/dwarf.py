"""A binary's DWARF: where it is, and the source names of what it declares."""

import os
import re

from hpcscope.errors import HpcscopeError
from hpcscope.structure.companions import has_dwarf, open_supplement
from hpcscope.structure.decoder import SECTIONS, Declaration, Decoder, Sections
from hpcscope.structure.elf import ElfFile, UnusableBinaryError
from hpcscope.structure.names import ANONYMOUS_NAMESPACE, LAMBDA, as_text, readable
from hpcscope.structure.regions import region_of
from hpcscope.structure.splitdwarf import SplitUnits

MAX_QUALIFIERS = 64
UNNAMED_TYPE = "{unnamed type}"

# gcc names the functions that it makes, such as OpenMP's `solve._omp_fn.0`, by their symbols.
_SYMBOL = re.compile(r"_Z\w+|[\w$]*\.[\w.]+")
_SPACED_ANGLES = re.compile(r"(?<=>) (?=>)")


def open_decoder(elf: ElfFile, debug_file: ElfFile | None = None) -> Decoder:
    holder = debug_file or elf
    supplement, absences = None, []
    try:
        # Stripping leaves the link to a supplement behind, with no DWARF that needs it.
        shared = open_supplement(holder) if has_dwarf(holder) else None
        supplement = _sections_of(shared) if shared else None
    except (HpcscopeError, OSError) as error:
        absences.append(cause_of(error))
    code = [section for section in holder.sections if section.is_code]
    start = min((section.address for section in code), default=0)
    end = max((section.end for section in code), default=0)
    decoder = Decoder(_sections_of(holder), start, end, supplement, SplitUnits([elf.path, holder.path]))
    decoder.absences += absences
    return decoder


def cause_of(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)


def shortfall(elf: ElfFile, decoder: Decoder) -> str | None:
    """Why the decoder's answers so far are incomplete, if they are."""
    if decoder.absences:
        others = f" (and {len(decoder.absences) - 1} more files)" if decoder.absences[1:] else ""
        return f"{os.path.basename(elf.path)} lacks some inlined calls or their names: {decoder.absences[0]}{others}"
    if decoder.damage:
        cause = f"has damaged debug information ({decoder.damage}), so some lines and inlined calls are missing"
        return str(UnusableBinaryError(elf.path, cause))
    return None


def _sections_of(elf: ElfFile) -> Sections:
    return {name: elf.debug_contents(name) for name in SECTIONS}


class Declarations:
    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._known: dict[int, Declaration] = {}
        self._functions_by_file: dict[int, list[int]] = {}

    def __getitem__(self, offset: int) -> Declaration:
        if offset not in self._known:
            self._known[offset] = self._decoder.describe(offset)
        return self._known[offset]

    def name_of(self, declaration: Declaration) -> str | None:
        """Demangled if it has a mangled name, and else qualified by the declarations around it."""
        parts: list[str] = []
        while len(parts) < MAX_QUALIFIERS:
            if symbol := _symbol_of(declaration):
                name = readable(symbol)
                # What is declared inside a region belongs to the function around that.
                parts.append(region.host if parts and (region := region_of(name)) else name)
                break
            part = _unqualified_name(declaration, parts[-1] if parts else "")
            if not part:
                break
            parts.append(part)
            if not declaration.container:
                break
            declaration = self[declaration.container]
        return "::".join(filter(None, reversed(parts))) or None

    def hosted(self, offset: int, name: str) -> tuple[str, int]:
        """The name and line of a function. An OpenMP region gets its host's source name, and its directive's line."""
        declaration, region = self[offset], region_of(name)
        if not region:
            return name, declaration.line
        line = declaration.line
        if region.is_inner_body:
            line = max((self[one].line for one in self._defined_above(offset) if self._is_region(one)), default=line)
        # A Fortran symbol, such as `MAIN__`, is not the source name.
        host = self._host_around(offset) if declaration.is_fortran else 0 if region.host else self._host_above(offset)
        return ((host and self.name_of(self[host])) or region.host) + region.suffix, line

    def _is_region(self, offset: int) -> bool:
        return region_of(as_text(self[offset].name or self[offset].linkage_name)) is not None

    def _host_around(self, offset: int) -> int:
        for _ in range(MAX_QUALIFIERS):
            offset = self[offset].container
            if not offset or not self._is_region(offset):
                break
        return offset if offset and not self[offset].is_namespace else 0

    def _host_above(self, offset: int) -> int:
        """clang does not record the host, so it is the last one above the region that is no lambda or helper."""
        names = {one: self.name_of(self[one]) for one in self._defined_above(offset) if not self._is_region(one)}
        hosts = [one for one, name in names.items() if name and "{lambda" not in name and not name.startswith(".omp")]
        # The instances of a template share a line. Each is followed by its own regions.
        return max(hosts, key=lambda one: (self[one].line, one < offset, one), default=0)

    def _defined_above(self, offset: int) -> list[int]:
        file, line = self[offset].file, self[offset].line
        if file < 0:
            return []
        if file not in self._functions_by_file:
            # A unit can list one file twice.
            functions, path_of = self._decoder.functions_beside(offset), self._decoder.path_of
            self._functions_by_file[file] = [one for one in functions if path_of(self[one].file) == path_of(file)]
        return [one for one in self._functions_by_file[file] if 0 < self[one].line < line]


def _symbol_of(declaration: Declaration) -> str | None:
    # In C a linkage name is an assembler label, such as glibc's `__GI_memcpy`.
    if declaration.linkage_name.startswith((b"_Z", b"_R")):
        return as_text(declaration.linkage_name)
    name = as_text(declaration.name or declaration.linkage_name)
    return name if _SYMBOL.fullmatch(name) or not declaration.name else None


def _unqualified_name(declaration: Declaration, member: str) -> str:
    name = as_text(declaration.name)
    if declaration.is_type and (not name or name.startswith("<lambda")):
        return LAMBDA if name or member.startswith("operator()") else UNNAMED_TYPE
    if declaration.is_namespace and not name:
        return ANONYMOUS_NAMESPACE
    return _SPACED_ANGLES.sub("", name)
