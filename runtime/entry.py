"""Where pyrun starts."""

import os
import sys


def main() -> int:
    # PYTHONPATH is meant for the measured program, and may hide standard modules behind another Python's.
    programs = {os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(":") if entry}
    sys.path.sort(key=lambda entry: entry in programs)

    from hpcscope.runtime import cli

    return cli.main()
