"""Shortens and matches the names of functions and files."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import Ids
from hpcscope.analysis.report.screen import Screen, cells
from hpcscope.analysis.spelling import suggestion
from hpcscope.errors import HpcscopeError, printable
from hpcscope.runtime.model import PYTHON

SHORTEST_SCOPE = 5

# The angle brackets of operators, placeholders and Python's `<locals>` open no template, but `operator<<int>` has one.
_TOKENS = re.compile(r"(?<![^.])<[^<>]*>|\boperator ?(?:<=>|<<=?(?![\w(])|>>=?|<=?|>=?|->\*?)|->|[<>]|\w+|.", re.DOTALL)


def elide_templates(name: str, levels: int, mark: str) -> str:
    """Replace the template arguments that lie deeper than `levels` with a mark."""
    kept = []
    depth = 0
    for token in _TOKENS.findall(name):
        if token == ">" and depth:
            depth -= 1
        if depth <= levels:
            kept.append(token)
        if token == "<":
            depth += 1
            if depth == levels + 1:
                kept.append(mark)
    return "".join(kept)


def without_templates(name: str) -> str:
    return elide_templates(name, 0, "").replace("<>", "")


def shorten(name: str, width: int | None, screen: Screen) -> str:
    """Give up template arguments first, then the outer namespaces, and the function's own name last."""
    name = printable(name)
    if width is None or cells(name) <= width:
        return name
    ellipsis = screen.glyphs.ellipsis
    for levels in (2, 1, 0):
        if cells(short := elide_templates(name, levels, ellipsis)) <= width:
            return short
    parts = short.split("::")
    for start in range(1, len(parts) - 1):
        if cells(tail := ellipsis + "::".join(parts[start:])) <= width:
            return tail
    *scopes, own = parts
    room = width - cells(f"::{own}")
    return f"{screen.clip(scopes[-1], room)}::{own}" if scopes and room >= SHORTEST_SCOPE else screen.clip(own, width)


def _first_matches(wanted: str, names: Sequence[str], tests: Sequence[Callable[[str], bool]]) -> Ids:
    for test in (wanted.__eq__, *tests):
        if matches := [index for index, name in enumerate(names) if test(name)]:
            return np.array(matches, np.int64)
    return np.empty(0, np.int64)


def matching_functions(database: Database, wanted: str) -> Ids:
    """By the whole name, or else by its end, with or without template arguments."""
    in_python = {row.name for row in database.functions if row.kind == PYTHON}
    return _first_matches(
        wanted,
        [row.name for row in database.functions],
        [
            lambda name: any(f"::{form}".endswith(f"::{wanted}") for form in (name, without_templates(name))),
            lambda name: name in in_python and name.endswith(f".{wanted}"),
        ]
        if wanted
        else [],
    )


def matching_files(database: Database, wanted: str) -> Ids:
    """By the whole path, or else by its end."""
    tail = "/" + wanted.removeprefix("./")
    return _first_matches(wanted, [row.path for row in database.files], [lambda path: f"/{path}".endswith(tail)])


def not_found(database: Database, noun: str, wanted: str, other_names: Sequence[str] = ()) -> HpcscopeError:
    names = {without_templates(row.name) for row in database.functions}
    choices = sorted({*names, *(name.rpartition("::")[2] for name in names), *other_names})
    containing = [name for name in choices if wanted.lower() in name.lower()]
    fallback = f"did you mean {min(containing, key=len)}?" if containing else "`pyprof top` lists what was sampled"
    return HpcscopeError(f"no {noun} named {wanted} was sampled; {suggestion(wanted, choices, fallback)}")


def path_end(names: Sequence[str], width: int, screen: Screen) -> tuple[str, str]:
    """As much of a call path's end as fits, after an ellipsis if that is not all of it."""
    arrow = f" {screen.glyphs.calls} "
    room = width - len(screen.glyphs.ellipsis + arrow)
    *outer, text = (shorten(name, screen.width and room // 2, screen) for name in names[-width:])
    while outer and cells(longer := outer[-1] + arrow + text) <= room:
        text = longer
        outer.pop()
    return screen.glyphs.ellipsis + arrow if outer else "", text
