"""Whether the process that a file's header describes is still running."""

import os
import re
from pathlib import Path
from typing import Any

from hpcscope.runtime import records

OUTERMOST_NAMESPACE = 0xEFFFFFFC  # the kernel's PROC_PID_INIT_INO


def host_name(header: dict[str, Any]) -> str:
    return os.fsdecode(header["host"].partition(b"\0")[0])


def is_on_this_host(header: dict[str, Any]) -> bool:
    return host_name(header) == os.uname().nodename[: records.FILE_HEADER["host"].itemsize - 1]


def _own_namespace() -> int:
    try:
        return os.stat("/proc/self/ns/pid").st_ino
    except OSError:
        return 0


def can_see(header: dict[str, Any]) -> bool:
    """Whether `is_alive` would find the process. From inside one container, those of another are hidden."""
    return is_on_this_host(header) and _own_namespace() in (header["pid_namespace"], OUTERMOST_NAMESPACE)


def _is_that_process(folder: Path, header: dict[str, Any]) -> bool:
    try:
        fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
        state, threads, birth_ticks = fields[0], int(fields[17]), int(fields[19])
        # A main thread that has left before the others is a zombie too.
        if birth_ticks != header["birth_ticks"] or (state in b"ZX" and threads == 1):
            return False
        pids = re.search(rb"^NSpid:.*", (folder / "status").read_bytes(), re.MULTILINE)
    except (OSError, IndexError):
        return False
    return bool(int(pids[0].split()[-1] if pids else folder.name) == header["pid"])


def is_alive(header: dict[str, Any]) -> bool:
    if not is_on_this_host(header):
        return False
    same_numbers = header["pid_namespace"] == _own_namespace()
    folders = [Path(f"/proc/{header['pid']}")] if same_numbers else Path("/proc").glob("[0-9]*")
    return any(_is_that_process(folder, header) for folder in folders)
