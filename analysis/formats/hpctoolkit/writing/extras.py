"""What hpcviewer needs beside the four files: the list of its columns, and the sources."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.sources import LONGEST_NAME
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.writing.files import plain

_INPUT = """\
  - &{scope}{number}
    metric: {name}
    scope: {scope}
    formula: $$
    combine: sum
"""
_COLUMN = """\
  - name: {name}
    description: {description}
    variants:
      Sum:
        render: [number, percent{hidden}]
        formula:
          inclusive:
            standard: *execution{number}
          exclusive:
            custom: *lex_aware{number}
            standard: *function{number}
"""


def write_columns(folder: Path, descriptions: Mapping[str, str], empty: set[str]) -> None:
    """`descriptions` are by metric. The columns of the `empty` ones start hidden."""
    inputs, columns = [], []
    for number, (name, description) in enumerate(descriptions.items()):
        # JSON's strings are also YAML's.
        quoted = {"name": json.dumps(plain(name)), "description": json.dumps(description or name), "number": number}
        inputs += [_INPUT.format(scope=scope, **quoted) for scope in ("execution", "lex_aware", "function")]
        columns.append(_COLUMN.format(hidden=", hidden" * (name in empty), **quoted))
    path = folder / layout.COLUMNS_FILE
    path.parent.mkdir()
    path.write_text("".join(["version: 0\ninputs:\n", *inputs, "roots:\n", *columns]), "ascii")


def copy_sources(folder: Path, database: Database, files: Iterable[int]) -> dict[int, str]:
    """Gives the place in the folder of each file that has a copy."""
    copies = {}
    for file in files:
        if (text := database.source_text(file)) is None:
            continue
        # From the root, `..` leads nowhere.
        path = os.path.join("/", database.manifest.run.working_directory, database.files[file].path)
        place = f"{layout.SOURCES}/{os.path.normpath(plain(path)).lstrip('/')}"
        try:
            _write_new(folder / place, text)
        except (OSError, RecursionError):
            # The path is too long, too deep, or taken.
            place = f"{layout.SOURCES}/.{file}/{os.path.basename(place)[-LONGEST_NAME:] or 'source'}"
            _write_new(folder / place, text)
        copies[file] = place
    return copies


def _write_new(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(text.encode())
