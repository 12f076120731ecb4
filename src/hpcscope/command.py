"""The boundary of the analysis commands, where failures become one line and an exit status."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable

from hpcscope.errors import HpcscopeError, printable

OBJECTS_BETWEEN_COLLECTIONS = 200_000


def say(command: str, message: str) -> None:
    print(f"{command}: {printable(message)}", file=sys.stderr)


def clean_up_on_termination() -> None:
    """Makes SIGTERM and SIGHUP unwind the stack as SIGINT does, so that temporary files are removed."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))


def run_command(command: str, body: Callable[[], int]) -> int:
    # Importing numpy would start a spinning thread for each core, for linear algebra that we never do.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and names make many objects that all stay alive, so frequent collections would find nothing.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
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
