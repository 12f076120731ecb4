"""Finds the members of a .cubex file, which is a tar archive. Nothing is extracted.

`tarfile` would refuse many real profiles: Cube 4.8 and 4.9 write wrong checksums.
"""

import re
from pathlib import Path
from tarfile import AREGTYPE, BLOCKSIZE, REGTYPE, XHDTYPE

from hpcscope.errors import HpcscopeError

GZIP_MAGIC = b"\x1f\x8b"
MOST_MEMBERS = 100_000

_NAME, _SIZE, _TYPE, _MAGIC = slice(0, 100), slice(124, 136), slice(156, 157), slice(257, 262)
_BINARY_SIZE = 0x80
_EXTENDED_SIZE = re.compile(rb"(?:^|\n)\d{1,9} size=(\d{1,19})\n")


class UnreadableProfileError(HpcscopeError):
    def __init__(self, path: Path, cause: str, remedy: str = "copy it again") -> None:
        super().__init__(path, cause, remedy)

    def __str__(self) -> str:
        return "{} cannot be read as a CUBE profile ({}); {}".format(*self.args)


def find_members(path: Path, contents: memoryview) -> dict[str, memoryview]:
    first = bytes(contents[:BLOCKSIZE])
    if first[_MAGIC] != b"ustar":
        if first.startswith(GZIP_MAGIC):
            raise UnreadableProfileError(path, "it is compressed as a whole", "unpack it with gunzip")
        if first.startswith(b"<?xml"):
            raise UnreadableProfileError(path, "it is plain XML, as Cube 3 wrote", "convert it with cube3to4")
        raise UnreadableProfileError(path, "it is not a tar archive")
    members: dict[str, memoryview] = {}
    offset, extended_size = 0, None
    for _ in range(MOST_MEMBERS):
        header = bytes(contents[offset : offset + BLOCKSIZE])
        if not any(header):
            return members
        if len(header) < BLOCKSIZE:
            raise UnreadableProfileError(path, "it is cut short")
        size = _size(header) if extended_size is None else extended_size
        if size is None:
            raise UnreadableProfileError(path, f"it is damaged at byte {offset:,}")
        body = contents[offset + BLOCKSIZE : offset + BLOCKSIZE + size]
        if len(body) < size:
            raise UnreadableProfileError(path, "it is cut short")
        # A member of 8 GiB or more has its size in an extended header before it.
        extended = _EXTENDED_SIZE.search(body) if header[_TYPE] == XHDTYPE else None
        extended_size = int(extended[1]) if extended else None
        if header[_TYPE] in (REGTYPE, AREGTYPE):
            members[header[_NAME].partition(b"\0")[0].decode("latin-1").removeprefix("./")] = body
        offset += BLOCKSIZE + size + -size % BLOCKSIZE
    raise UnreadableProfileError(path, f"it has more than {MOST_MEMBERS:,} members")


def _size(header: bytes) -> int | None:
    field = header[_SIZE]
    if header[_MAGIC] != b"ustar":
        return None
    if field[0] == _BINARY_SIZE:
        return int.from_bytes(field[1:])
    digits = re.fullmatch(rb" *([0-7]*)[ \0]*", field)
    return int(digits[1] or b"0", 8) if digits else None
