"""The grammar of pyprof's command line."""

import argparse
import os
import textwrap
from collections.abc import Sequence
from typing import NoReturn

from hpcscope import __version__
from hpcscope.analysis.arguments.runs import holds_a_run, several_sources, source_and_operand
from hpcscope.analysis.arguments.verbs import VERBS
from hpcscope.analysis.formats.exporters import EXPORTERS
from hpcscope.analysis.spelling import suggestion
from hpcscope.command import say
from hpcscope.runtime.trials.choice import TooFewTrialsError, is_trial_number

DEFAULT_VERB = "summary"
HELP_WIDTH = 80
SOURCES = (
    "a measurement directory, a trial's number (default: the latest), "
    "a database (ours or HPCToolkit's), an OTF2 trace or a CUBE profile"
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(self.prog.split()[0], message if "; " in message else f"{message}; see `{self.prog} --help`")
        raise SystemExit(2)


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    """Gives the verb's options, with `verb`, and either `source` and `operand` or `sources` and `run_names`.

    `trials_taken` says what the numbers and the missing sources stood for.
    """
    name, named = _find_verb(arguments)
    verb = VERBS[name]
    parser = _parser(name, named)
    options, words = _split(parser, arguments)
    if unknown := [word for word in words if word.startswith("-") and "--" not in arguments]:
        flag = unknown[0].partition("=")[0]
        flags = [flag for option in verb.options for flag in option.flags]
        parser.error(f"{name} has no option {flag}; {suggestion(flag, flags, f'see `{parser.prog} --help`')}")

    words = words[named:]
    if len(words) > 1 and not named and words[1] in VERBS:
        parser.error(f"the verb comes first; try `pyprof {words[1]} {words[0]}`")
    if len(words) > 1 and not named and not os.path.exists(words[0]) and not is_trial_number(words[0]):
        parser.error(f"{words[0]} is not a verb; {suggestion(words[0], VERBS, 'choose among ' + ', '.join(VERBS))}")
    if extra := words[verb.runs[2] if verb.runs else verb.has_source + bool(verb.operand) :]:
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

    options.verb, options.trials_taken = name, []
    try:
        if verb.runs:
            options.run_names, options.sources = several_sources(verb, words, options.trials_taken.append)
        elif verb.has_source:
            options.source, options.operand = source_and_operand(verb, words, options.trials_taken.append)
    except TooFewTrialsError as error:
        parser.error(str(error))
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
    if words and words[0] in VERBS and (words[1:] or asks_for_help or not holds_a_run(words[0])):
        return words[0], True
    return DEFAULT_VERB, False


def _parser(name: str, named: bool) -> argparse.ArgumentParser:
    verb = VERBS[name]
    source = textwrap.fill(f"SOURCE is {SOURCES}.", HELP_WIDTH) if verb.has_source else ""
    if named:
        operands = verb.runs[0] if verb.runs else f"[SOURCE] {verb.operand}" if verb.has_source else ""
        usage, description = f"[OPTION]... {operands}", f"{name}: {verb.purpose}\n{source}"
    else:
        overview = "\n".join(f"  {name:9}{verb.purpose}" for name, verb in VERBS.items())
        usage = "[VERB] [OPTION]... [SOURCE]"
        description = f"{source}\n\nverbs ({DEFAULT_VERB} by default; each has its own --help):\n{overview}"
    parser = Parser(
        prog=f"pyprof {name}" if named else "pyprof",
        usage=f"%(prog)s {usage}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    # What a verb cannot be told is as if it had not been.
    parser.set_defaults(metric=None, rank=None, thread=None, region=None, start=None, end=None, output=None)
    for option in verb.options:
        parser.add_argument(*option.flags, **option.settings)
    parser.add_argument("--version", action="version", version=f"pyprof {__version__}")
    return parser
