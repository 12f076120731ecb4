"""The kinds of value that options take, and the options that verbs share."""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from hpcscope.analysis.spelling import parse_numbers, suggestion
from hpcscope.runtime.quantities import seconds_in
from hpcscope.structure import remap

LARGEST_FACTOR = 1000


class Option(NamedTuple):
    flags: tuple[str, ...]
    settings: dict[str, Any]


class Verb(NamedTuple):
    purpose: str
    options: tuple[Option, ...]
    operand: str = ""
    # For a verb of several runs: how its usage names them, and the least and the most that it takes.
    runs: tuple[str, int, int] | None = None
    has_source: bool = True


def option(*flags: str, **settings: Any) -> Option:
    return Option(flags, settings)


def whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,18}", text) or int(text) < least:
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of at least {least}")
        return int(text)

    return parse


def percentage(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value <= 100:
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage from 0 to 100")
    return value


def _numbers(text: str) -> list[range]:
    try:
        return parse_numbers(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None


def instant(text: str) -> int:
    """Nanoseconds."""
    seconds = seconds_in(text)
    if seconds is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not a time; write seconds, or as in 500ms, 10m or 2h")
    return round(seconds * 1e9)


def what_if(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        factor = float(number)
    except ValueError:
        factor = math.nan
    if not name or not 0 <= factor <= LARGEST_FACTOR:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not NAME=FACTOR with a factor from 0 to {LARGEST_FACTOR:,}; 0.5 halves the time"
        )
    return name, factor


def one_of(*choices: str) -> dict[str, Any]:
    def parse(text: str) -> str:
        if text not in choices:
            remedy = suggestion(text, choices, f"choose among {', '.join(choices)}")
            raise argparse.ArgumentTypeError(f"'{text}' is not known; {remedy}")
        return text

    return {"type": parse, "metavar": "|".join(choices)}


def tables(*names: str) -> Option:
    return option("--table", **one_of(*names), help=f"only this table (default: all; for --csv, {names[0]})")


SCOPE = (
    option("--region", metavar="NAME", help="only what was done inside this named region"),
    option(
        "--from",
        dest="start",
        type=instant,
        metavar="TIME",
        help="only from this time into the run, such as 2.5 or 300ms",
    ),
    option("--to", dest="end", type=instant, metavar="TIME", help="only up to this time; these two need `pyrun -t`"),
)
RANK = option("--rank", type=_numbers, action="extend", metavar="LIST", help="only these ranks, such as 0,4-7")
BUILDING = (
    option("-j", "--jobs", type=whole_number(1), metavar="N", help="work with at most N processes"),
    option(
        "-S",
        "--structure",
        type=Path,
        action="append",
        metavar="FILE",
        help="take a binary's names from this file, which `pystruct BINARY` wrote (repeatable)",
    ),
    option("-R", dest="remaps", type=remap.Remap.parse, action="append", metavar="OLD=NEW", help=remap.HELP),
)
METRIC = option("--metric", metavar="M", help="the metric to report (default: CPUTIME, else REALTIME)")
THREAD = option(
    "--thread", type=_numbers, action="extend", metavar="LIST", help="only these threads; 0 is the main one"
)
COMMON = (METRIC, RANK, THREAD, *SCOPE, *BUILDING)
FORMS = (
    option("--json", action="store_true", help="print all of the report as JSON"),
    option("--csv", action="store_true", help="print all of the report as CSV"),
)
KEEP = option("-o", "--output", type=Path, metavar="DIR", help="keep the database in DIR (default: SOURCE/database)")
TABLE = (*FORMS, *COMMON, KEEP)
LEAST = option("--min", type=percentage, default=1.0, metavar="PERCENT", help="hide smaller rows (default: 1)")
DEPTH = option("--depth", type=whole_number(0), metavar="N", help="follow at most N levels of calls")
ROWS = option("-n", "--limit", type=whole_number(0), default=20, metavar="N", help="rows to show; 0 for all")
FEW_ROWS = option("-n", "--limit", type=whole_number(0), default=8, metavar="N", help="rows to show; 0 for all")
DERIVE = option("--derive", action="append", metavar="NAME=EXPRESSION", help="add a computed column (repeatable)")
