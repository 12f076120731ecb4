"""Whether the process that a file's header describes is still running."""

import os
from pathlib import Path
from typing import Any

from hpcscope.runtime import records


def host_name(header: dict[str, Any]) -> str:
    return os.fsdecode(header["host"].partition(b"\0")[0])


def is_on_this_host(header: dict[str, Any]) -> bool:
    return host_name(header) == os.uname().nodename[: records.FILE_HEADER["host"].itemsize - 1]


def is_alive(header: dict[str, Any]) -> bool:
    try:
        fields = Path(f"/proc/{header['pid']}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    state, threads, birth_ticks = fields[0], int(fields[17]), int(fields[19])
    # A main thread that has left before the others is a zombie too.
    return is_on_this_host(header) and birth_ticks == header["birth_ticks"] and (state not in b"ZX" or threads > 1)
