"""The pyviewer command."""

import argparse
import re
from functools import partial
from pathlib import Path

from hpcscope import __version__
from hpcscope.analysis.arguments import SOURCES, Parser
from hpcscope.analysis.arguments.options import SCOPE
from hpcscope.command import run_command, say
from hpcscope.runtime.trials.choice import Chooser, TooFewTrialsError

LAST_PORT = 65535


def _port(text: str) -> int:
    if not re.fullmatch("[0-9]{1,5}", text) or int(text) > LAST_PORT:
        raise argparse.ArgumentTypeError(f"'{text}' is not a port from 0 to {LAST_PORT}")
    return int(text)


def _parse() -> argparse.Namespace:
    parser = Parser(prog="pyviewer", description="Explore a run in a browser.", allow_abbrev=False)
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=f"{SOURCES}; two are compared")
    parser.add_argument("--port", type=_port, metavar="N", help="listen on this port (default: any free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write one file that needs no server, and exit")
    parser.add_argument("--force", action="store_true", help="overwrite FILE")
    for option in SCOPE:
        parser.add_argument(*option.flags, **option.settings)
    parser.add_argument("--version", action="version", version=f"pyviewer {__version__}")
    options = parser.parse_intermixed_args()
    if options.sources[2:]:
        parser.error(f"{options.sources[2]} is one source too many")
    if options.html and options.port is not None:
        parser.error("--html starts no server, so it takes no --port")
    chooser = Chooser(partial(say, "pyviewer"))
    try:
        options.sources = [chooser.one(word) for word in options.sources or [None]]
    except TooFewTrialsError as error:
        parser.error(str(error))
    return options


def main() -> int:
    return run_command("pyviewer", _run)


def _run() -> int:
    options = _parse()
    # Imported late: help and usage errors need neither numpy nor Arrow.
    from hpcscope.viewer.launch import view

    view(options)
    return 0
