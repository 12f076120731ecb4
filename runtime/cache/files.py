"""Where a simulated run keeps Valgrind's files. shim/cache/entering.c names them."""

import contextlib
from pathlib import Path

FOLDER = "cache"
SIZES = "sizes"  # holds a directory for each size of a curve, laid out as the run's own
COUNTS, LOG = ".callgrind", ".log"


def is_simulated(process_file: Path) -> bool:
    return (process_file.parent.parent / FOLDER).is_dir()


def valgrind_files(process_file: Path, suffix: str) -> list[Path]:
    """One for each program that the process ran, in order."""
    if process_file.name.count("-") < 2:
        return []
    host, pid, _ = process_file.name.rsplit("-", 2)
    found = (process_file.parent.parent / FOLDER / host).glob(f"{pid}-*{suffix}")
    return sorted(path for path in found if path.is_file())


def finished_sizes(measurement: Path) -> dict[int, Path]:
    return dict(sorted((int(path.name), path) for path in (measurement / SIZES).glob("*") if path.name.isdecimal()))


def simulation_markers(measurement: Path) -> list[tuple[str, tuple[int, ...]]]:
    """These differ whenever Valgrind has written more."""
    markers: list[tuple[str, tuple[int, ...]]] = []
    for folder in (measurement, *finished_sizes(measurement).values()):
        for path in sorted((folder / FOLDER).glob("*/*")):
            with contextlib.suppress(OSError):
                status = path.stat()
                markers.append((str(path.relative_to(measurement)), (status.st_size, status.st_mtime_ns)))
    return markers
