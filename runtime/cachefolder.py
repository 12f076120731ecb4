"""The folder in which runs share what is slow to make. Any file of it may be lost at any time."""

import contextlib
import os
import re
from pathlib import Path

from hpcscope.runtime.kept import cache_root

SIZE_VARIABLE = "HPCSCOPE_CACHE_MB"
DEFAULT_MEGABYTES = 2048
SMALLEST_FILE_BYTES = 4096

# The user may name a folder that holds other things too.
_OURS = re.compile(r"[0-9a-f-]+\.(?:pystruct|debug|absent|program)|\.\w+\.partial")


def cache_folder() -> Path:
    return Path(cache_root(), "binaries-1")


def create_cache_folder() -> Path:
    folder = cache_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(path)


def most_bytes() -> int:
    setting = os.environ.get(SIZE_VARIABLE, "")
    return (int(setting) if setting.isdecimal() else DEFAULT_MEGABYTES) << 20


def trim(folder: str | None = None) -> None:
    """Remove the files that were used longest ago, until the rest fit."""
    room = most_bytes()
    files = []
    with contextlib.suppress(OSError), os.scandir(folder or cache_folder()) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if _OURS.fullmatch(entry.name):
                    files.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    for _, size, path in sorted(files, reverse=True):
        room -= max(size, SMALLEST_FILE_BYTES)
        if room < 0:
            with contextlib.suppress(OSError):
                os.unlink(path)
