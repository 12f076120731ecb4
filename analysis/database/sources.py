"""Copies source files into a database."""

import hashlib
import os
import re
import stat
from pathlib import Path

from hpcscope.analysis.database.reader import SOURCES
from hpcscope.analysis.database.schema import FileRow, SourceState

# Debug information may name anything at all, and no one reads a source this large.
LARGEST_SOURCE_BYTES = 32 << 20
LONGEST_NAME = 100


def copy_source(directory: Path, path: str, original: Path | None, run_start_ns: int | None) -> FileRow:
    """Store the best copy of a source that can be had: an earlier build may have left one in the directory.

    The name of a copy tells its original and its state, so that copies outlive damage to the tables. Without
    `run_start_ns`, the original is known to be as it was in the run.
    """
    digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
    name = digest + "-" + re.sub(r"[^\w.+-]", "_", os.path.basename(path), flags=re.ASCII)[-LONGEST_NAME:]
    copies = {SourceState.COPIED: f"{SOURCES}/{name}", SourceState.CHANGED: f"{SOURCES}/changed/{name}"}

    is_wanted = run_start_ns is None or not (directory / copies[SourceState.COPIED]).is_file()
    if original and is_wanted and (found := _read(original)):
        contents, modified_ns = found
        has_changed = run_start_ns is not None and modified_ns > run_start_ns
        target = directory / copies[SourceState.CHANGED if has_changed else SourceState.COPIED]
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # it may be a hard link into the earlier database
        target.write_bytes(contents)
    for state, copy in copies.items():
        if (directory / copy).is_file():
            return FileRow(path, state.value, copy)
    return FileRow(path, SourceState.MISSING.value, None)


def _read(path: Path) -> tuple[bytes, int] | None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or not 0 < status.st_size <= LARGEST_SOURCE_BYTES:
            return None
        return path.read_bytes(), status.st_mtime_ns
    except (OSError, ValueError):
        return None
