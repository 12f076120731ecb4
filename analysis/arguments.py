"""The grammar of pyprof's command line."""

import argparse
import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from hpcscope import __version__
from hpcscope.analysis.formats.exporters import EXPORTERS
from hpcscope.analysis.spelling import parse_numbers, suggestion
from hpcscope.command import say
from hpcscope.runtime.quantities import seconds_in
from hpcscope.structure import remap

DEFAULT_VERB = "summary"
LARGEST_FACTOR = 1000
SOURCES = "a measurement directory, a database (ours or HPCToolkit's), an OTF2 trace or a CUBE profile"


class Option(NamedTuple):
    flags: tuple[str, ...]
    settings: dict[str, Any]


class Verb(NamedTuple):
    purpose: str
    options: tuple[Option, ...]
    operand: str = ""


def _option(*flags: str, **settings: Any) -> Option:
    return Option(flags, settings)


def _whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,18}", text) or int(text) < least:
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of at least {least}")
        return int(text)

    return parse


def _percentage(text: str) -> float:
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


def _instant(text: str) -> int:
    """Nanoseconds."""
    seconds = seconds_in(text)
    if seconds is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not a time; write seconds, or as in 500ms, 10m or 2h")
    return round(seconds * 1e9)


def _what_if(text: str) -> tuple[str, float]:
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


def _one_of(*choices: str) -> dict[str, Any]:
    def parse(text: str) -> str:
        if text not in choices:
            remedy = suggestion(text, choices, f"choose among {', '.join(choices)}")
            raise argparse.ArgumentTypeError(f"'{text}' is not known; {remedy}")
        return text

    return {"type": parse, "metavar": "|".join(choices)}


def _tables(*names: str) -> Option:
    return _option("--table", **_one_of(*names), help=f"only this table (default: all; for --csv, {names[0]})")


SCOPE = (
    _option("--region", metavar="NAME", help="only what was done inside this named region"),
    _option(
        "--from",
        dest="start",
        type=_instant,
        metavar="TIME",
        help="only from this time into the run, such as 2.5 or 300ms",
    ),
    _option("--to", dest="end", type=_instant, metavar="TIME", help="only up to this time; these two need `pyrun -t`"),
)
_RANK = _option("--rank", type=_numbers, action="extend", metavar="LIST", help="only these ranks, such as 0,4-7")
_BUILDING = (
    _option("-j", "--jobs", type=_whole_number(1), metavar="N", help="work with at most N processes"),
    _option(
        "-S",
        "--structure",
        type=Path,
        action="append",
        metavar="FILE",
        help="take a binary's names from this file, which `pystruct BINARY` wrote (repeatable)",
    ),
    _option("-R", dest="remaps", type=remap.Remap.parse, action="append", metavar="OLD=NEW", help=remap.HELP),
)
_COMMON = (
    _option("--metric", metavar="M", help="the metric to report (default: CPUTIME, else REALTIME)"),
    _RANK,
    _option("--thread", type=_numbers, action="extend", metavar="LIST", help="only these threads; 0 is the main one"),
    *SCOPE,
    *_BUILDING,
)
_FORMS = (
    _option("--json", action="store_true", help="print all of the report as JSON"),
    _option("--csv", action="store_true", help="print all of the report as CSV"),
)
_KEEP = _option("-o", "--output", type=Path, metavar="DIR", help="keep the database in DIR (default: SOURCE/database)")
_TABLE = (*_FORMS, *_COMMON, _KEEP)
_LEAST = _option("--min", type=_percentage, default=1.0, metavar="PERCENT", help="hide smaller rows (default: 1)")
_DEPTH = _option("--depth", type=_whole_number(0), metavar="N", help="follow at most N levels of calls")
_ROWS = _option("-n", "--limit", type=_whole_number(0), default=20, metavar="N", help="rows to show; 0 for all")
_FEW_ROWS = _option("-n", "--limit", type=_whole_number(0), default=8, metavar="N", help="rows to show; 0 for all")
_DERIVE = _option("--derive", action="append", metavar="NAME=EXPRESSION", help="add a computed column (repeatable)")

VERBS = {
    "summary": Verb("one screen: where the time went, and how far to trust it", _TABLE),
    "findings": Verb("what to fix first, with the evidence and the possible gain", _TABLE),
    "top": Verb(
        "functions or lines, by their own cost",
        (
            _option("--by", **_one_of("function", "loop", "line"), default="function", help="what a row stands for"),
            _ROWS,
            _DERIVE,
            *_TABLE,
        ),
    ),
    "tree": Verb(
        "the calling-context tree, top-down",
        (_option("--hot", action="store_true", help="only the hot path"), _LEAST, _DEPTH, _DERIVE, *_TABLE),
    ),
    "callers": Verb("who calls a function, bottom-up", (_LEAST, _DEPTH, _DERIVE, *_TABLE), "[FUNCTION]"),
    "source": Verb(
        "source code with the cost of each line",
        (
            _option("-C", "--context", type=_whole_number(0), default=3, metavar="N", help="lines around each hot one"),
            _LEAST,
            _DERIVE,
            *_TABLE,
        ),
        "[FILE|FUNCTION]",
    ),
    "where": Verb(
        "where each thread of a running, stuck or killed job is",
        (
            _option(
                "-n",
                "--limit",
                type=_whole_number(0),
                default=5,
                metavar="N",
                help="merge nearby places into about N groups (default: 5); 0 shows every place and frame",
            ),
            *_TABLE,
        ),
    ),
    "mpi": Verb(
        "MPI calls by site, each rank's time, message sizes, who sends to whom",
        (
            _tables("sites", "functions", "ranks", "sizes", "matrix"),
            _FEW_ROWS,
            *_TABLE,
        ),
    ),
    "gpu": Verb(
        "kernels, copies, API calls, use of each GPU, stalls and idle time",
        (
            _tables("kernels", "ranks", "copies", "api", "devices", "stalls", "idle"),
            _FEW_ROWS,
            *_TABLE,
        ),
    ),
    "io": Verb(
        "bytes, calls, time and bandwidth, by file and by call path",
        (_tables("files", "sites", "sizes"), _FEW_ROWS, *_TABLE),
    ),
    "memory": Verb(
        "bytes allocated, live at the peak and never freed; the heap over time",
        (_tables("sites", "processes", "heap"), _FEW_ROWS, *_TABLE),
    ),
    "regions": Verb("named regions and phases: visits, elapsed time and cost", (_ROWS, *_TABLE)),
    "path": Verb(
        "what to fix first: waits, their causes, the critical path, what-if",
        (
            _option(
                "--by",
                **_one_of("function", "loop", "kernel", "path"),
                default="function",
                help="what a region stands for",
            ),
            _option(
                "--what-if",
                type=_what_if,
                action="append",
                metavar="NAME=FACTOR",
                help="predict the run time if a function, loop or kernel took FACTOR times as long (repeatable)",
            ),
            _option(
                "--what-if-balanced", action="store_true", help="predict it if ranks and threads shared work evenly"
            ),
            _tables("regions", "wait_sites", "lanes"),
            _FEW_ROWS,
            *_TABLE,
        ),
    ),
    "score": Verb(
        "how large a trace would be, and what a filter would leave of it",
        (
            _option("-r", "--regions", action="store_true", help="list the regions too"),
            _option("-f", "--filter", type=Path, metavar="FILE", help="try this filter, in Score-P's syntax"),
            _option("--propose", type=Path, metavar="FILE", help="write a filter for short, often called functions"),
            _option(
                "--shorter-than",
                type=_instant,
                default=1000,
                metavar="TIME",
                help="how long a visit may take for its function to be proposed (default: 1us)",
            ),
            _option("--force", action="store_true", help="let --propose overwrite its FILE"),
            _option("--table", **_one_of("classes", "filtered", "regions", "ranks"), help="only this table"),
            _ROWS,
            *_FORMS,
            _RANK,
            *_BUILDING,
            _KEEP,
        ),
    ),
    "export": Verb(
        "write the profile or the trace in another tool's format",
        (
            _option("--format", **_one_of(*EXPORTERS), help="the format to write"),
            _option(
                "-o",
                "--output",
                type=Path,
                metavar="PATH",
                help="the file or folder to write (default: named after SOURCE; for folded, stdout)",
            ),
            _option("--force", action="store_true", help="overwrite PATH"),
            *_COMMON,
        ),
    ),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(self.prog.split()[0], message if "; " in message else f"{message}; see `{self.prog} --help`")
        raise SystemExit(2)


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    """Gives the verb's options, with `verb`, `source` and `operand`."""
    name, named = _find_verb(arguments)
    verb = VERBS[name]
    parser = _parser(name, named)
    options, words = _split(parser, arguments)
    if unknown := [word for word in words if word.startswith("-") and "--" not in arguments]:
        flag = unknown[0].partition("=")[0]
        flags = [flag for option in verb.options for flag in option.flags]
        parser.error(f"{name} has no option {flag}; {suggestion(flag, flags, f'see `{parser.prog} --help`')}")

    words = words[named:]
    if not words:
        parser.error("name a measurement directory or a database")
    if len(words) > 1 and not named and words[1] in VERBS:
        parser.error(f"the verb comes first; try `pyprof {words[1]} {words[0]}`")
    if len(words) > 1 and not named and not os.path.exists(words[0]):
        parser.error(f"{words[0]} is not a verb; {suggestion(words[0], VERBS, 'choose among ' + ', '.join(VERBS))}")
    if extra := words[1 + bool(verb.operand) :]:
        parser.error(f"{extra[0]} is one argument too many")
    if getattr(options, "json", False) and options.csv:
        parser.error("--json and --csv exclude each other")
    if options.end is not None and options.end <= (options.start or 0):
        parser.error("--to must be later than --from")
    if name == "score" and options.table == "filtered" and not (options.filter or options.propose):
        parser.error("--table filtered needs a filter; add -f FILE")
    if name == "export" and options.format is None:
        *others, last = EXPORTERS
        parser.error(f"export needs a format; add --format {', '.join(others)} or {last}")

    if len(words) == 2 and not os.path.isdir(words[0]) and os.path.isdir(words[1]):
        words.reverse()
    options.verb, options.source, options.operand = name, Path(words[0]), words[1] if words[1:] else None
    return options


def _split(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """The options, and the other words wherever they stand."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, words = parser.parse_known_args(arguments[:end])
    return options, [*words, *arguments[end + 1 :]]


def _find_verb(arguments: Sequence[str]) -> tuple[str, bool]:
    """The verb, and whether it was named. Options may come before it, so this skips those of every verb."""
    scout = Parser(prog="pyprof", add_help=False, allow_abbrev=False, conflict_handler="resolve")
    for option in (option for verb in VERBS.values() for option in verb.options):
        scout.add_argument(
            *option.flags, action="store_true" if option.settings.get("action") == "store_true" else "store"
        )
    words = [word for word in _split(scout, arguments)[1] if not word.startswith("-")]
    asks_for_help = "-h" in arguments or "--help" in arguments
    if words and words[0] in VERBS and (words[1:] or asks_for_help or not os.path.isdir(words[0])):
        return words[0], True
    return DEFAULT_VERB, False


def _parser(name: str, named: bool) -> argparse.ArgumentParser:
    verb = VERBS[name]
    source = f"SOURCE is {SOURCES}."
    if named:
        usage, description = f"[OPTION]... SOURCE {verb.operand}", f"{name}: {verb.purpose}\n{source}"
    else:
        overview = "\n".join(f"  {name:9}{verb.purpose}" for name, verb in VERBS.items())
        usage = "[VERB] [OPTION]... SOURCE"
        description = f"{source}\n\nverbs ({DEFAULT_VERB} by default; each has its own --help):\n{overview}"
    parser = Parser(
        prog=f"pyprof {name}" if named else "pyprof",
        usage=f"%(prog)s {usage}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    # What a verb cannot be told is as if it had not been.
    parser.set_defaults(metric=None, thread=None, region=None, start=None, end=None)
    for option in verb.options:
        parser.add_argument(*option.flags, **option.settings)
    parser.add_argument("--version", action="version", version=f"pyprof {__version__}")
    return parser
