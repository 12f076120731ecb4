"""A report in its three forms, and the two of them that programs read."""

import csv
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Number
from typing import Any

from hpcscope.analysis.report.screen import Line, Screen
from hpcscope.errors import printable

_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # some locales take the full-width forms too


@dataclass(frozen=True)
class Report:
    columns: Sequence[str]
    rows: Callable[[], Iterable[Sequence[Any]]]
    text: Callable[[Screen], Iterable[Line]]
    notes: Sequence[str] = ()  # for stderr
    document: dict[str, Any] | None = None  # the JSON form, where it is not the list of rows; it may hold reports
    needless_warnings: Sequence[str] = ()  # topics that the report tells itself, or that do not bear on it
    status: int = 0  # pyprof's, once the report is printed


def write_json(report: Report) -> None:
    if report.document is None:
        _write_rows(report)
    else:
        for number, (key, value) in enumerate(report.document.items()):
            sys.stdout.write(f"{',' if number else '{'}\n {json.dumps(key)}: ")
            if isinstance(value, Report):
                _write_rows(value)
            else:
                sys.stdout.write(json.dumps(value, indent=1).replace("\n", "\n "))
        sys.stdout.write("\n}")
    print()


def _write_rows(report: Report) -> None:
    """One at a time, since there may be millions."""
    sys.stdout.write("[")
    separator = "\n"
    for row in report.rows():
        sys.stdout.write(separator + json.dumps(dict(zip(report.columns, map(_member, row), strict=True))))
        separator = ",\n"
    sys.stdout.write("]" if separator == "\n" else "\n]")


def _member(value: Any) -> Any:
    """A cell may hold a list of texts or of named tuples: objects in JSON, and their texts in CSV."""
    if not isinstance(value, list):
        return value
    return [item if isinstance(item, str) else item._asdict() for item in value]


def write_csv(report: Report) -> None:
    plain = csv.writer(sys.stdout, lineterminator="\n")
    quoting = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([report.columns], report.rows()):
        cells = [_cell(value) for value in row]
        # A spreadsheet may also split at a semicolon outside quotes, and what follows would then start a cell.
        can_split = any(isinstance(cell, str) and ";" in cell for cell in cells)
        (quoting if can_split else plain).writerow(cells)


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return json.dumps(value)
    if value is None or isinstance(value, (int, float, Number)):
        return value
    # This also spells out tabs and line ends, which could hide a sign or start a cell.
    text = printable(";".join(map(str, value)) if isinstance(value, list) else str(value))
    # The quote makes a spreadsheet show the text instead of running it.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text
