"""A report in its three forms, and the two of them that programs read."""

import csv
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hpcscope.analysis.report.screen import Line, Screen
from hpcscope.errors import printable

_FORMULA_SIGNS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Report:
    columns: Sequence[str]
    rows: Callable[[], Iterable[Sequence[Any]]]
    text: Callable[[Screen], Iterable[Line]]
    notes: Sequence[str] = ()  # for stderr
    document: dict[str, Any] | None = None  # the JSON form, where it is not the list of rows


def write_json(report: Report) -> None:
    if report.document is not None:
        print(json.dumps(report.document, indent=1))
        return
    sys.stdout.write("[")
    separator = "\n"
    for row in report.rows():
        sys.stdout.write(separator + json.dumps(dict(zip(report.columns, row, strict=True))))
        separator = ",\n"
    print("]" if separator == "\n" else "\n]")


def write_csv(report: Report) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(report.columns)
    writer.writerows([_cell(value) for value in row] for row in report.rows())


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str):
        return value
    text = printable(value)
    # The quote makes a spreadsheet show the text instead of running it.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text
