"""The pyrun command. It runs before every measured program, so it imports little."""

import getopt
import os
import sys

from hpcscope import __version__
from hpcscope.errors import printable
from hpcscope.runtime import directory, launch
from hpcscope.runtime.events import event_list, parse_events
from hpcscope.runtime.failure import FAILED, LaunchError
from hpcscope.runtime.program import check_measurable, find_program

HELP = """\
usage: pyrun [-e EVENT]... [-t] [-o DIR] [--] COMMAND [ARG...]

Run a command, and measure it and every process that it starts. Then type `pyprof DIR`.

  -e, --event EVENT[@RATE]  what to measure (default: CPUTIME@f200); RATE is MICROSECONDS or fHERTZ
  -t, --trace               also record when each sample was taken
  -o, --output DIR          where to record (default: hpcscope-COMMAND-measurements, numbered if that exists)
  -r, --retain-recursion    keep every frame of a function that calls itself
  -q, --quiet               print nothing but errors
  -L, --list-events         list the events, and whether this machine can measure them
  -V, --version
  -h, --help

pyrun ends as the command ends. Its own failures exit with 125, 126 (not executable) or 127 (not found).
"""

# A name that ends in "=" takes a value.
OPTIONS = {
    "event=": "e",
    "trace": "t",
    "output=": "o",
    "retain-recursion": "r",
    "quiet": "q",
    "list-events": "L",
    "version": "V",
    "help": "h",
}


def _parse(arguments: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Each option's values by its long name, and the command. argparse would add a third to pyrun's start-up."""
    letters = "".join(letter + ":" * name.endswith("=") for name, letter in OPTIONS.items() if letter)
    names = {f"-{letter}": name.rstrip("=") for name, letter in OPTIONS.items()}
    try:
        pairs, command = getopt.getopt(arguments, letters, list(OPTIONS))
    except getopt.GetoptError as error:
        raise LaunchError(f"{error.msg}; see `pyrun --help`") from None
    options: dict[str, list[str]] = {}
    for flag, value in pairs:
        options.setdefault(names.get(flag, flag[2:]), []).append(value)
    return options, command


def _say(message: str) -> None:
    if sys.stderr:
        try:
            os.write(2, os.fsencode(f"pyrun: {printable(message)}\n"))
        except OSError:
            return  # a closed or full stderr must not keep the program from running


def _measure(options: dict[str, list[str]], command: list[str]) -> None:
    events = parse_events(options.get("event", []))
    if not command or not command[0]:
        raise LaunchError("no command to run; try `pyrun ./program`, or see `pyrun --help`")
    if options.get("output", [None])[-1] == "":
        raise LaunchError("the name after -o is empty; name a directory")
    shim = launch.find_shim()
    program = find_program(command[0])
    check_measurable(program, shim)

    output = directory.claim(options["output"][-1]) if "output" in options else directory.claim_default(program)
    trace, keep_recursion = "trace" in options, "retain-recursion" in options
    try:
        output.describe(command, events, trace=trace, keep_recursion=keep_recursion)
        environment = launch.shim_environment(
            shim, output.processes, events, trace=trace, keep_recursion=keep_recursion
        )
        if "output" not in options and "quiet" not in options:
            _say(f"recording into {output.path}; give that to pyprof")
        launch.become(program, command, environment)
    except LaunchError:
        output.remove()
        raise


def main() -> int:
    try:
        options, command = _parse(sys.argv[1:])
        if "help" in options:
            print(HELP, end="")
        elif "version" in options:
            print(f"pyrun (hpcscope) {__version__}")
        elif "list-events" in options:
            print(event_list(), end="")
        else:
            _measure(options, command)
    except LaunchError as error:
        _say(str(error))
        return error.status
    except OSError as error:
        _say(str(error))
        return FAILED
    return 0
