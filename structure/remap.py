"""`-R OLD=NEW`: where sources have moved since they were compiled."""

import argparse
import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hpcscope.errors import HpcscopeError

if TYPE_CHECKING:
    from hpcscope.structure.model import Structure

HELP = "look for sources that were compiled under the folder OLD in NEW (repeatable)"
FILE_NAME = "remaps.json"
_UNESCAPED_EQUALS = re.compile(r"(?<!\\)=")


class Remap(NamedTuple):
    old: str
    new: str

    @classmethod
    def parse(cls, text: str) -> "Remap":
        sides = [side.replace("\\=", "=") for side in _UNESCAPED_EQUALS.split(text)]
        if len(sides) != 2 or not all(sides):
            raise argparse.ArgumentTypeError(f"'{text}' is not OLD=NEW; give two folders, with \\= for an = in a name")
        return cls(os.path.normpath(sides[0]), os.path.abspath(sides[1]))

    def apply(self, path: str) -> str | None:
        if self.old == os.curdir:
            return None if os.path.isabs(path) else os.path.normpath(os.path.join(self.new, path))
        if path == self.old:
            return self.new
        folder = os.path.join(self.old, "")
        return os.path.join(self.new, path.removeprefix(folder)) if path.startswith(folder) else None


def remapped(structure: "Structure", remaps: Sequence[Remap]) -> "Structure":
    """The first rule that matches a path applies."""
    if not remaps:
        return structure
    files = [next(filter(None, (remap.apply(path) for remap in remaps)), path) for path in structure.files]
    return replace(structure, files=files)


def load_remaps(folder: Path) -> list[Remap]:
    try:
        return [Remap(str(old), str(new)) for old, new in json.loads((folder / FILE_NAME).read_bytes())]
    except OSError:
        return []
    except (ValueError, TypeError, RecursionError):
        raise HpcscopeError(f"{folder / FILE_NAME} is damaged; run pystruct again, with the -R that you need") from None


def save_remaps(folder: Path, remaps: Sequence[Remap]) -> None:
    """Keep the rules apart from the results, so that other rules need no new analysis."""
    path, text = folder / FILE_NAME, json.dumps(remaps).encode()
    if not remaps:
        if path.exists():
            path.unlink(missing_ok=True)
    elif not path.exists() or path.read_bytes() != text:
        folder.mkdir(exist_ok=True)
        partial = folder / f".{os.urandom(8).hex()}.partial"
        partial.write_bytes(text)
        partial.replace(path)
