"""Opens the file of an export, which appears whole or not at all."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from hpcscope.errors import HpcscopeError


@contextlib.contextmanager
def text_output(path: Path | None, *, force: bool, option: str = "-o") -> Iterator[TextIO]:
    if path is None or str(path) == "-":
        yield sys.stdout
        return
    if path.is_dir():
        raise HpcscopeError(f"{path} is a directory; give {option} the name of a file")
    if path.exists() and not path.is_file():
        # A pipe or a device is written to, never replaced.
        with path.open("w", encoding="utf-8") as stream:
            yield stream
        return

    _refuse_to_overwrite(path, force)
    target = path.resolve()
    try:
        workshop = tempfile.TemporaryDirectory(prefix=".pyprof-", dir=target.parent)
    except OSError:
        remedy = f"give {option} a name in a directory that exists and is writable"
        raise HpcscopeError(f"{path} cannot be written; {remedy}") from None
    with workshop:
        draft = Path(workshop.name, target.name)
        with draft.open("w", encoding="utf-8") as file:
            yield file
        _refuse_to_overwrite(path, force)
        draft.replace(target)


def _refuse_to_overwrite(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise HpcscopeError(f"{path} exists; choose another name, or add --force to overwrite it")
