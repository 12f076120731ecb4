"""The file or folder of an export, which appears whole or not at all."""

import contextlib
import errno
import fnmatch
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from hpcscope.command import clean_up_on_termination
from hpcscope.errors import HpcscopeError

STDOUT = Path("-")
OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def file_output(path: Path, *, force: bool, option: str = "-o") -> Iterator[Path]:
    """Gives the name to write to."""
    if path.is_dir() and path != STDOUT:
        raise HpcscopeError(f"{path} is a directory; give {option} the name of a file")
    if path == STDOUT or (path.exists() and not path.is_file()):
        with _poured_into(path) as draft:
            yield draft
    else:
        with _drafted(path, option, partial(_refuse_to_overwrite, path, force)) as draft:
            yield draft


@contextlib.contextmanager
def folder_output(path: Path, contents: Sequence[str], *, force: bool) -> Iterator[Path]:
    """Gives an empty folder to fill. Even with `force`, a folder that holds more than `contents` is never replaced."""

    def check() -> None:
        if path == STDOUT or (path.exists() and not path.is_dir()):
            raise HpcscopeError(f"this format is a folder, and {path} is none; give -o the name of a new folder")
        names = sorted(entry.name for entry in path.iterdir()) if path.exists() else []
        if others := [name for name in names if not any(fnmatch.fnmatchcase(name, known) for known in contents)]:
            raise HpcscopeError(f"{path} holds other files, such as {others[0]}; give -o the name of a new folder")
        if path.exists() and Path.cwd().is_relative_to(path.resolve()):
            raise HpcscopeError("the export would replace the working directory; give -o the name of a new folder")
        if names:
            _refuse_to_overwrite(path, force)

    with _drafted(path, "-o", check) as draft:
        draft.mkdir()
        yield draft


@contextlib.contextmanager
def _poured_into(path: Path) -> Iterator[Path]:
    """A pipe or a device is written to, never replaced. Writers may seek, so they get a file."""
    clean_up_on_termination()
    with tempfile.TemporaryDirectory(prefix="hpcscope-") as workshop:
        draft = Path(workshop, "export")
        with _needing_room(f"a draft in {draft.parents[1]}", "set TMPDIR to another place"):
            yield draft
        sys.stdout.flush()
        with (
            _needing_room("the output" if path == STDOUT else str(path), "send it to another place"),
            draft.open("rb") as finished,
            contextlib.nullcontext(sys.stdout.buffer) if path == STDOUT else path.open("wb") as stream,
        ):
            shutil.copyfileobj(finished, stream)


@contextlib.contextmanager
def _drafted(path: Path, option: str, check: Callable[[], None]) -> Iterator[Path]:
    check()
    clean_up_on_termination()
    target = path.resolve()
    try:
        workshop = tempfile.TemporaryDirectory(prefix=".pyprof-", dir=target.parent)
    except OSError:
        remedy = f"give {option} a name in a directory that exists and is writable"
        raise HpcscopeError(f"{path} cannot be written; {remedy}") from None
    with workshop, _needing_room(str(path), f"give {option} another place"):
        draft, earlier = Path(workshop.name, "new", target.name), Path(workshop.name, "old")
        draft.parent.mkdir()
        yield draft
        check()
        try:
            if target.is_dir():
                target.rename(earlier)
            draft.replace(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)


@contextlib.contextmanager
def _needing_room(what: str, remedy: str) -> Iterator[None]:
    """A failed write does not name its file."""
    try:
        yield
    except OSError as error:
        if error.errno not in OUT_OF_ROOM:
            raise
        raise HpcscopeError(f"{what} could not be written ({error.strerror}); make room, or {remedy}") from None


def _refuse_to_overwrite(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise HpcscopeError(f"{path} exists; choose another name, or add --force to overwrite it")
