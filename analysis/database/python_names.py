"""Completes the labels of Python functions."""

import os
import re
from dataclasses import replace
from pathlib import PurePath

from hpcscope.analysis.database.sources import LARGEST_SOURCE_BYTES
from hpcscope.runtime.model import Label

# Python 3.10 keeps no qualified names with its code, and the shim starts its names with this.
UNQUALIFIED = "."

_TOKENS = re.compile(
    r"""(?P<indent>^[ \t]*)(?=[^\s#])(?:(?:async\s+)?(?P<keyword>def|class)\s+(?P<name>\w+))?|\#[^\n]*"""
    r"""|(?P<quote>'{3}|"{3}|'|")(?:\\.|[^\\])*?(?:(?P=quote)|\Z)|(?P<open>[(\[{])|(?P<close>[)\]}])|\\\n[ \t]*.""",
    re.MULTILINE | re.DOTALL,
)


def _scopes(source: str) -> list[str]:
    """For each line, what precedes the name of a function that starts there. Parsing would take five times as long."""
    scopes: list[str] = []
    blocks: list[tuple[int, str]] = []  # each open definition's indentation, and its prefix for those inside
    prefix = ""
    brackets = position = line = 0
    for token in _TOKENS.finditer(source):
        brackets += bool(token["open"]) - bool(token["close"])
        if token["indent"] is None or brackets > 0:
            continue
        line += source.count("\n", position, token.start())
        position = token.start()
        scopes += [prefix] * (line - len(scopes))
        while blocks and blocks[-1][0] >= len(token["indent"]):
            blocks.pop()
        prefix = blocks[-1][1] if blocks else ""
        if token["name"]:
            inside = token["name"] + (".<locals>." if token["keyword"] == "def" else ".")
            blocks.append((len(token["indent"]), prefix + inside))
    return scopes + [prefix] * (source.count("\n") + 1 - len(scopes))


def _read(path: str) -> str:
    try:
        if os.path.isabs(path) and os.path.isfile(path) and os.path.getsize(path) <= LARGEST_SOURCE_BYTES:
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.read()
    except OSError:
        pass
    return ""


class PythonNames:
    def __init__(self) -> None:
        self._scopes: dict[str, list[str]] = {}

    def completed(self, label: Label) -> Label:
        file = str(PurePath(label.file)) if os.path.isabs(label.file) else label.file
        name = label.name.removeprefix(UNQUALIFIED)
        if label.name.startswith(UNQUALIFIED) and name != "<module>":
            if file not in self._scopes:
                self._scopes[file] = _scopes(_read(file))
            name = "".join(self._scopes[file][label.line - 1 : label.line]) + name
        return replace(label, name=name, file=file)
