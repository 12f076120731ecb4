"""The structure file, whose format docs/structure.md describes."""

import json
import os
import struct
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hpcscope.errors import FormatTooNewError, HpcscopeError
from hpcscope.runtime.model import Module
from hpcscope.structure.model import UNKNOWN, Call, Column, Located, ScopeKind, Scopes, Structure

SUFFIX = ".pystruct"
MAGIC = b"HPCSTRUC"
FORMAT_VERSION = 1
PREAMBLE = struct.Struct("<8sI")
MAX_INFLATED_BYTES = 16 << 30


class DamagedStructureError(HpcscopeError):
    pass


@dataclass(frozen=True)
class Fingerprint:
    """Tells one build of a binary from another, wherever it lies."""

    name: str
    build_id: str
    file_size: int
    file_mtime_ns: int

    @classmethod
    def of(cls, module: Module) -> "Fingerprint":
        return cls(module.name, module.build_id, module.file_size, module.file_mtime_ns)

    def matches(self, module: Module) -> bool:
        if self.build_id or module.build_id:
            return self.build_id == module.build_id
        return (self.file_size, self.file_mtime_ns) == (module.file_size, module.file_mtime_ns)


def save(path: Path, binary: Fingerprint, structure: Structure) -> None:
    """Write the file so that readers, and writers that race with us, see all of it or none."""
    temporary = path.parent / f".{os.urandom(8).hex()}.partial"
    try:
        temporary.write_bytes(_encode(binary, structure))
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def is_replaceable(path: Path) -> bool:
    """Whether writing over this file would lose nothing but an earlier structure."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(MAGIC)) in (MAGIC, b"")


def load(path: Path) -> tuple[Fingerprint, Structure]:
    with path.open("rb") as stream:
        preamble = stream.read(PREAMBLE.size)
        if len(preamble) < PREAMBLE.size or not preamble.startswith(MAGIC):
            raise DamagedStructureError(f"{path} is not a structure file; make one with `pystruct BINARY`")
        _, version = PREAMBLE.unpack(preamble)
        if version > FORMAT_VERSION:
            raise FormatTooNewError(path, version, FORMAT_VERSION)
        try:
            return _decode(stream.read())
        except (zlib.error, ValueError, TypeError, KeyError, OverflowError, RecursionError):
            raise DamagedStructureError(f"{path} is damaged; make it again with `pystruct BINARY`") from None


def _encode(binary: Fingerprint, structure: Structure) -> bytes:
    columns = [*vars(structure.scopes).values(), *structure.spans]
    addresses = [structure.starts] if structure.analysed is None else [structure.starts, structure.analysed]
    header = {
        "binary": asdict(binary),
        "names": structure.names,
        "files": structure.files,
        "has_lines": structure.has_lines,
        "has_loops": structure.has_loops,
        "warning": structure.warning,
        "kernels": structure.kernels,
        "calls": structure.calls,
        "scopes": len(structure.scopes),
        "spans": len(structure.starts),
        "analysed": None if structure.analysed is None else len(structure.analysed),
    }
    parts = [
        json.dumps(header).encode() + b"\n",
        *(column.astype("<i4").tobytes() for column in columns),
        *(column.astype("<u8").tobytes() for column in addresses),
    ]
    return PREAMBLE.pack(MAGIC, FORMAT_VERSION) + zlib.compress(b"".join(parts), level=1)


def _decode(compressed: bytes) -> tuple[Fingerprint, Structure]:
    inflater = zlib.decompressobj()
    header_line, _, tables = inflater.decompress(compressed, MAX_INFLATED_BYTES).partition(b"\n")
    if not inflater.eof:
        raise ValueError("cut short")
    header = json.loads(header_line)
    position = 0

    def column(dtype: str, table: str) -> NDArray[np.generic]:
        nonlocal position
        values = np.frombuffer(tables, dtype, header[table], position)
        position += values.nbytes
        return values

    structure = Structure(
        names=[str(name) for name in header["names"]],
        files=[str(file) for file in header["files"]],
        scopes=Scopes(*(column("<i4", "scopes").astype(np.int32) for _ in vars(Scopes()))),
        spans=Located(*(column("<i4", "spans").astype(np.int32) for _ in Located._fields)),
        starts=column("<u8", "spans").astype(np.uint64),
        analysed=None if header["analysed"] is None else column("<u8", "analysed").astype(np.uint64),
        has_lines=bool(header["has_lines"]),
        has_loops=bool(header["has_loops"]),
        warning=header["warning"] and str(header["warning"]),
        kernels=[int(entry) for entry in header.get("kernels", [])],
        calls=[Call(int(site), name and str(name), to and int(to)) for site, name, to in header.get("calls", [])],
    )
    if not _is_consistent(structure):
        raise ValueError("an index is out of range")
    return Fingerprint(**header["binary"]), structure


def _is_consistent(structure: Structure) -> bool:
    def within(column: Column, lowest: int, end: int | NDArray[np.int64]) -> bool:
        return bool(((column >= lowest) & (column < end)).all())

    scopes, spans = structure.scopes, structure.spans
    return (
        within(scopes.parent, UNKNOWN, np.arange(len(scopes)))
        and within(scopes.kind, 0, len(ScopeKind))
        and within(scopes.name, 0, len(structure.names))
        and within(spans.scope, UNKNOWN, len(scopes))
        and all(within(files, UNKNOWN, len(structure.files)) for files in (scopes.file, scopes.call_file, spans.file))
    )
