"""The pyprof command."""

import sys

from hpcscope.analysis.arguments import parse_arguments
from hpcscope.command import run_command


def main() -> int:
    return run_command("pyprof", _run)


def _run() -> int:
    options = parse_arguments(sys.argv[1:])
    # Imported late: help and usage errors need neither numpy nor Arrow.
    from hpcscope.analysis.verbs import run_verb

    return run_verb(options)
