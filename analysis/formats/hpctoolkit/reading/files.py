"""One file of a database, of which no position or count is trusted."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.layout import FileKind
from hpcscope.errors import FormatTooNewError, HpcscopeError

# Records can be made to point at the same bytes, so that a small file stands for endless work.
MOST_READINGS_OF_A_BYTE = 4


class InputFile:
    def __init__(self, folder: Path, kind: FileKind) -> None:
        self.path, self._kind = folder / kind.name, kind
        if not self.path.is_file():
            raise HpcscopeError(f"{self.path} is missing; copy the whole database, or run hpcprof again")
        try:
            with self.path.open("rb") as file:
                if self.path.stat().st_size < kind.header_bytes + len(kind.footer):
                    raise self.damaged("it is cut short")
                self._bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise HpcscopeError(f"{self.path} cannot be read ({error.strerror}); ask its owner for access") from None
        self._allowance = MOST_READINGS_OF_A_BYTE * len(self._bytes)
        self._texts = {0: ""}

        magic, tag, major, _ = self.record(layout.START, 0)
        if (magic, tag) != (layout.MAGIC, kind.tag):
            raise self.damaged(f"it does not start as HPCToolkit's {kind.name} does")
        if major > layout.VERSION:
            raise FormatTooNewError(self.path, major, layout.VERSION)
        if major < layout.VERSION:
            raise too_old(self.path)
        if self._bytes[-len(kind.footer) :] != kind.footer:
            raise self.damaged("it is cut short")

    def damaged(self, cause: str) -> HpcscopeError:
        remedy = "remove it to read the profiles alone" if self._kind == layout.TRACES else "run hpcprof again"
        return HpcscopeError(f"{self.path} is damaged ({cause}); copy it again, or {remedy}")

    def section(self, name: str) -> int:
        length, position = self.record(
            layout.SECTION, layout.START.size + layout.SECTION.size * self._kind.sections.index(name)
        )
        self._require(position, length)
        return int(position)

    def claim(self, position: int, length: int) -> None:
        """For bytes that are about to be worked on, and that little else should refer to."""
        self._require(position, length)
        self._allowance -= length
        if self._allowance < 0:
            raise self.damaged("its records overlap")

    def record(self, shape: struct.Struct, position: int) -> tuple[Any, ...]:
        self._require(position, shape.size)
        return shape.unpack_from(self._bytes, position)

    def records(self, shape: struct.Struct, first: int, count: int, size: int) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """Each with its position. Later minor versions may lengthen records."""
        if count and size < shape.size:
            raise self.damaged(f"it has records of {size} bytes where {shape.size} are needed")
        self.claim(first, count * size)
        for position in range(first, first + count * size, size or 1):
            yield position, shape.unpack_from(self._bytes, position)

    def rows(self, kind: np.dtype[np.void], position: int, count: int) -> NDArray[np.void]:
        self._require(position, count * kind.itemsize)
        return np.frombuffer(self._bytes, kind, count, position)

    def text(self, position: int) -> str:
        if position not in self._texts:
            self._require(position, 1)
            end = self._bytes.find(b"\0", position)
            self.claim(position, end - position)
            self._texts[position] = self._bytes[position:end].decode(errors="backslashreplace")
        return self._texts[position]

    def _require(self, position: int, length: int) -> None:
        if length < 0 or position + length > len(self._bytes):
            raise self.damaged("it points past its end")


def too_old(path: Path) -> HpcscopeError:
    return HpcscopeError(
        f"{path} is from a database older than version {layout.VERSION}; "
        "run the hpcprof of a recent HPCToolkit on the measurements"
    )


def inside(folder: Path, relative: str) -> Path | None:
    """None if `..` or a link leads out of the folder."""
    try:
        path = (folder / relative).resolve()
    except (OSError, RuntimeError):
        return None
    return path if path.is_relative_to(folder.resolve()) else None
