"""One file of a database, written from front to back. Its header comes last, when the sections are known."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.layout import FileKind

ALIGNMENT = 8


class OutputFile:
    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.sections: dict[str, tuple[int, int]] = {}  # length, position

    def aligned(self) -> int:
        """Where the next record will be."""
        self.stream.write(bytes(-self.stream.tell() % ALIGNMENT))
        return self.stream.tell()

    def add(self, *records: bytes) -> int:
        position = self.aligned()
        self.stream.writelines(records)
        return position

    def add_text(self, text: str) -> int:
        position = self.stream.tell()
        self.stream.write(plain(text).encode() + b"\0")
        return position

    def fill_in(self, position: int, record: bytes) -> None:
        end = self.stream.tell()
        self.stream.seek(position)
        self.stream.write(record)
        self.stream.seek(end)

    @contextlib.contextmanager
    def section(self, name: str, header_bytes: int = 0) -> Iterator[int]:
        """Gives its position, where room is left for its header."""
        position = self.add(bytes(header_bytes))
        yield position
        self.sections[name] = self.stream.tell() - position, position


@contextlib.contextmanager
def output_file(folder: Path, kind: FileKind) -> Iterator[OutputFile]:
    with (folder / kind.name).open("x+b") as stream:
        file = OutputFile(stream)
        file.add(bytes(kind.header_bytes))
        yield file
        file.add(kind.footer)
        sections = b"".join(layout.SECTION.pack(*file.sections[name]) for name in kind.sections)
        file.fill_in(0, layout.START.pack(layout.MAGIC, kind.tag, layout.VERSION, 0) + sections)


def packed(kind: np.dtype[np.void], *columns: NDArray[Any]) -> NDArray[np.void]:
    rows = np.empty(len(columns[0]), kind)
    for name, column in zip(kind.names or (), columns, strict=True):
        rows[name] = column
    return rows


def plain(text: str) -> str:
    """Hatchet fails on anything but ASCII, and hpcviewer garbles it."""
    return text.encode("ascii", "backslashreplace").decode().replace("\0", "\\x00")
