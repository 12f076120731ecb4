"""Replaces a database's directory in one step, with one builder at a time."""

import contextlib
import errno
import fcntl
import glob
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from hpcscope.analysis.database.manifest import MANIFEST
from hpcscope.analysis.database.schema import TABLE_NAMES, file_name


@contextlib.contextmanager
def locked(directory: Path, before_waiting: Callable[[], None]) -> Iterator[bool]:
    """Wait for other pyprofs. Some network file systems have no locks; the result says whether we hold one."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield _lock(descriptor, before_waiting)
    finally:
        os.close(descriptor)


def _lock(descriptor: int, before_waiting: Callable[[], None]) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        before_waiting()
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError:
        return False
    return True


def _workshop_prefix(destination: Path, run: str) -> str:
    return f".{destination.name[:100]}.{run[:8]}."


def remove_leftovers(destination: Path, run: str) -> None:
    """Remove what killed builds left. Only the holder of the lock may."""
    for leftover in destination.parent.glob(glob.escape(_workshop_prefix(destination, run)) + "*"):
        shutil.rmtree(leftover, ignore_errors=True)


@contextlib.contextmanager
def staged(destination: Path, run: str) -> Iterator[Path]:
    """A new directory that takes the destination's place if the block succeeds."""
    with tempfile.TemporaryDirectory(prefix=_workshop_prefix(destination, run), dir=destination.parent) as workshop:
        new, old = Path(workshop, "new"), Path(workshop, "old")
        new.mkdir()
        yield new
        try:
            with contextlib.suppress(FileNotFoundError):
                destination.rename(old)
            new.rename(destination)
        except OSError as error:
            # Without locks, another pyprof may have put an equal database there meanwhile.
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
        finally:
            if old.exists() and not destination.exists():
                old.rename(destination)


def trim(folder: Path, room: int, kept: Path) -> None:
    """Remove the databases of a cache that were used longest ago, until the rest fit."""
    found = []
    for database in folder.iterdir():
        with contextlib.suppress(OSError):
            if re.fullmatch("[0-9a-f]{32}", database.name):
                size = sum(file.stat().st_size for file in database.rglob("*"))
                found.append((database == kept, database.stat().st_mtime_ns, size, database))
    for is_kept, _, size, database in sorted(found, reverse=True):
        room -= size
        if room < 0 and not is_kept:
            shutil.rmtree(database, ignore_errors=True)


def inherit(earlier: Path, new: Path) -> None:
    """Carry over all that a build does not write afresh: copies of sources, and the user's own files."""
    rewritten = {earlier / name for name in (MANIFEST, *map(file_name, TABLE_NAMES))}
    for folder, subfolders, files in os.walk(earlier):
        (new / Path(folder).relative_to(earlier)).mkdir(exist_ok=True)
        links = [name for name in subfolders if Path(folder, name).is_symlink()]
        for source in (Path(folder, name) for name in (*links, *files)):
            target = new / source.relative_to(earlier)
            if source in rewritten or os.path.lexists(target):
                continue
            try:
                os.link(source, target, follow_symlinks=False)
            except OSError:
                shutil.copyfile(source, target, follow_symlinks=False)
