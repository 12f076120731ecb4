"""The boundary of the analysis commands, where failures become one line and an exit status."""

import io
import os
import signal
import sys
from collections.abc import Callable

from hpcscope.errors import HpcscopeError, printable


def say(command: str, message: str) -> None:
    print(f"{command}: {printable(message)}", file=sys.stderr)


def run_command(command: str, body: Callable[[], int]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = body()
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader left early, as `head` does. Keep the interpreter's last flush from complaining.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except HpcscopeError as error:
        say(command, str(error))
    except OSError as error:
        say(command, f"{error.filename}: {error.strerror}" if error.filename else str(error))
    return 1
