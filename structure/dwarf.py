"""A binary's DWARF: where it is, and the source names of what it declares."""

import re

from hpcscope.structure.decoder import SECTIONS, Declaration, Decoder
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.names import ANONYMOUS_NAMESPACE, LAMBDA, as_text, readable

MAX_QUALIFIERS = 64
UNNAMED_TYPE = "{unnamed type}"

# gcc names the functions that it makes, such as OpenMP's `solve._omp_fn.0`, by their symbols.
_SYMBOL = re.compile(r"_Z\w+|[\w$]*\.[\w.]+")
_SPACED_ANGLES = re.compile(r"(?<=>) (?=>)")


def has_dwarf(elf: ElfFile) -> bool:
    return elf.section(".debug_info") is not None


def open_decoder(elf: ElfFile) -> Decoder:
    sections = {name: elf.contents(section) for name in SECTIONS if (section := elf.section(f".debug_{name}"))}
    code = [section for section in elf.sections if section.is_code]
    start = min((section.address for section in code), default=0)
    return Decoder(sections, start, max((section.end for section in code), default=0))


class Declarations:
    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._known: dict[int, Declaration] = {}

    def __getitem__(self, offset: int) -> Declaration:
        if offset not in self._known:
            self._known[offset] = self._decoder.describe(offset)
        return self._known[offset]

    def name_of(self, declaration: Declaration) -> str | None:
        """Demangled if it has a mangled name, and else qualified by the declarations around it."""
        parts: list[str] = []
        while len(parts) < MAX_QUALIFIERS:
            if symbol := _symbol_of(declaration):
                parts.append(readable(symbol))
                break
            part = _unqualified_name(declaration, parts[-1] if parts else "")
            if not part:
                break
            parts.append(part)
            if not declaration.container:
                break
            declaration = self[declaration.container]
        return "::".join(reversed(parts)) or None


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
