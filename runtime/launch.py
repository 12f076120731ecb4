"""Replaces pyrun with the program, so that its pid, signals and exit status are the program's own."""

import errno
import os
import signal
import time

from hpcscope._native import library_path
from hpcscope.runtime.events import Event
from hpcscope.runtime.failure import NOT_EXECUTABLE, NOT_FOUND, LaunchError

SHIM = "libhpcscope"

# The shim's settings: see shim/core/settings.c and each source's `configure`.
SETTINGS = ("DIRECTORY", "TRACE", "KEEP_RECURSION", "RANK_VARIABLES", "LAUNCHER", "CPUTIME_NS")
RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK")


def find_shim() -> str:
    path = library_path(SHIM)
    if not os.path.isfile(path):
        raise LaunchError(f"{path} is missing; install hpcscope again with pip")
    if any(letter in path for letter in ":;$"):
        raise LaunchError(f"the loader cannot preload {path}; install hpcscope in a path without ':', ';' or '$'")
    return path


def _callers_environment() -> dict[str, str]:
    environment = dict(os.environ)
    # In the C locale, Python sets LC_CTYPE for itself. The kernel still has what we were started with.
    if "LC_CTYPE" in environment:
        try:
            with open("/proc/self/environ", "rb") as file:
                original = [entry for entry in file.read().split(b"\0") if entry.startswith(b"LC_CTYPE=")]
        except OSError:
            return environment
        del environment["LC_CTYPE"]
        if original:
            environment["LC_CTYPE"] = os.fsdecode(original[0].partition(b"=")[2])
    return environment


def _prepend(environment: dict[str, str], name: str, entry: str) -> None:
    before = environment.get(name)
    if not before or entry not in before.split(":"):
        environment[name] = f"{entry}:{before}" if before else entry


def shim_environment(
    shim: str, processes: str, events: list[Event], *, trace: bool, keep_recursion: bool
) -> dict[str, str]:
    environment = _callers_environment()
    for name in SETTINGS:
        environment.pop(f"HPCSCOPE_{name}", None)  # those of an enclosing pyrun
    settings = {"DIRECTORY": processes, "RANK_VARIABLES": "".join(f"{name}," for name in RANK_VARIABLES)}
    settings |= {f"{event.name}_NS": str(event.period * 1000) for event in events}
    settings |= {name: "1" for name, wanted in [("TRACE", trace), ("KEEP_RECURSION", keep_recursion)] if wanted}
    environment |= {f"HPCSCOPE_{name}": value for name, value in settings.items()}

    if " " in shim:  # LD_PRELOAD would split the path there
        folder, shim = os.path.split(shim)
        _prepend(environment, "LD_LIBRARY_PATH", folder)
    _prepend(environment, "LD_PRELOAD", shim)
    return environment


def become(path: str, command: list[str], environment: dict[str, str]) -> None:
    """Returns only by raising."""
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    environment["HPCSCOPE_LAUNCHER"] = f"{os.getpid()}:{time.process_time_ns()}"
    try:
        os.execve(path, command, environment)
    except OSError as error:
        if error.errno == errno.ENOEXEC and _is_text(path):  # a script without #!, which shells run too
            os.execve("/bin/sh", ["/bin/sh", path, *command[1:]], environment)
        status = NOT_FOUND if error.errno == errno.ENOENT else NOT_EXECUTABLE
        raise LaunchError(f"cannot run {path}: {error.strerror}; check that it runs without pyrun", status) from None


def _is_text(path: str) -> bool:
    with open(path, "rb") as file:
        return b"\0" not in file.read(256)
