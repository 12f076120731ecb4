"""Fetches the files that killed processes left on scratch storage."""

import os
import shutil
from pathlib import Path

from hpcscope.runtime import directory, scratch
from hpcscope.runtime.blocks import BadHeaderError, read_header
from hpcscope.runtime.liveness import can_see, is_alive, is_on_this_host


def _is_left_behind(link: Path, file: Path, job_is_over: bool) -> bool:
    # The file is deleted afterwards, so a link to anything but one of ours is not followed.
    if not (file.name.startswith(scratch.PREFIX) and file.name.endswith(link.name) and file.is_file()):
        return False
    with file.open("rb", buffering=0) as stream:
        header = read_header(stream)
    return (is_on_this_host if job_is_over else can_see)(header) and not is_alive(header)


def _move(file: Path, link: Path) -> None:
    part = link.with_name(f"{link.name}.{os.getpid()}.part")
    try:
        shutil.copyfile(file, part)
        part.replace(link)
    finally:
        part.unlink(missing_ok=True)
    file.unlink(missing_ok=True)


def collect(measurement: Path, *, job_is_over: bool = False) -> tuple[int, int]:
    """How many files were moved, and how many are still on scratch storage: in use, or not to be had from here."""
    links = [
        path for path in (measurement / directory.PROCESSES).glob(f"*{directory.PROCESS_SUFFIX}") if path.is_symlink()
    ]
    moved = 0
    for link in links:
        try:
            if _is_left_behind(link, file := link.readlink(), job_is_over):
                _move(file, link)
                moved += 1
        except (OSError, BadHeaderError):
            continue  # reading it will say what is wrong
    return moved, len(links) - moved
