"""Replaces pyrun with the program, so that its pid, signals and exit status are the program's own."""

import _signal as signal  # type: ignore[import-not-found]  # the public module imports enum, at 4 ms
import errno
import os
import sys
import time

from hpcscope._native import library_path
from hpcscope.runtime import events, scratch
from hpcscope.runtime.directory import NewDirectory
from hpcscope.runtime.failure import NOT_EXECUTABLE, NOT_FOUND, LaunchError
from hpcscope.runtime.gpu.events import VENDORS
from hpcscope.runtime.launchers.known import Launcher, table_setting
from hpcscope.runtime.request import Request

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable

SHIM = "libhpcscope"
# The libraries that are preloaded only on request, the last one first, and the settings that ask for each.
WRAPPERS = {
    "libhpcscope-waits": ("REALTIME", "SWITCHES"),
    "libhpcscope-io": (events.IO,),
    "libhpcscope-memory": (events.MEMLEAK,),
    "libhpcscope-calls": (events.CALLS,),
}
OTHER_FILES_BYTES = 8192  # the manifest, and the shim's count of the run's size


def find_library(name: str) -> str:
    path = library_path(name)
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


def _counter_setting(event: events.Event) -> str:
    fields = (*event.code, event.perf_period, event.frequency, int(event.counts_time), event.name)
    return " ".join(map(str, fields)) + ";"


def _settings(
    request: Request, output: NewDirectory, launcher: Launcher | None, above_tick: bool
) -> dict[str, str | int | None]:
    """What shim/core/settings.c and each source's `configure` read. What is false is left unset."""
    names = [event.name for event in request.events]
    start_ns = output.start_ns + round((request.delay or 0) * 1e9)
    return {
        "DIRECTORY": output.processes,
        "SCRATCH": request.scratch and scratch.prepare(request.scratch),
        "MOST_BYTES": request.most_bytes and request.most_bytes - OTHER_FILES_BYTES,
        "TRACE": request.trace,
        "KEEP_RECURSION": request.keep_recursion,
        "LAUNCHERS": table_setting(launcher),
        "RANKS": "".join(f"{first}-{last}," for first, last in request.ranks or []),
        "FRACTION": "/".join(map(str, request.fraction or [])),
        "SPARE_1": True,  # shim/core/forwarding.c puts a launcher's variables in place of these
        "SPARE_2": True,
        "PAUSED": request.start_paused,
        "START_NS": start_ns if request.delay else None,
        "END_NS": start_ns + round(request.duration * 1e9) if request.duration else None,
        **{clock: clock in names for clock in events.CLOCKS},
        "PERIOD_NS": events.clock_period_us(request.events) * 1000,
        "ABOVE_TICK": above_tick,
        "SWITCHES": next((name for name in names if name in events.SWITCHES), None),
        events.IO: events.IO in names,
        events.MEMLEAK: next((event.period for event in request.events if event.name == events.MEMLEAK), None),
        events.CALLS: events.CALLS in names,
        "FILTER_PYTHON": request.filter and sys.executable,  # for shim/calls/verdicts.c
        "FILTER_IMPORTS": request.filter and ":".join(map(os.path.abspath, sys.path)),
        "COUNTERS": "".join(_counter_setting(event) for event in request.events if event.code),
        "QUIET": request.quiet,
        "GPU_VENDORS": sum(1 << VENDORS[gpu.vendor] for gpu in request.gpus),
        "GPU_SAMPLING": next((str(gpu.period_exponent) for gpu in request.gpus if gpu.samples_instructions), None),
        "CUPTI_PATHS": ":".join(request.cupti_paths),
        "VALGRIND": request.simulation.valgrind if request.simulation else None,
    }


def shim_environment(
    request: Request, output: NewDirectory, launcher: Launcher | None, *, above_tick: bool
) -> dict[str, str]:
    """`launcher` is the one of which pyrun is a rank."""
    environment = _callers_environment()
    settings = _settings(request, output, launcher, above_tick)
    for name, value in settings.items():
        environment.pop(f"HPCSCOPE_{name}", None)  # an enclosing pyrun's
        if value:
            environment[f"HPCSCOPE_{name}"] = "1" if value is True else str(value)

    # By its soname: a path would load the shim late into a child that has dropped LD_PRELOAD.
    if not environment.get("NVTX_INJECTION64_PATH"):
        environment["NVTX_INJECTION64_PATH"] = f"{SHIM}.so"
    back_ends = {gpu.vendor: f"{SHIM}-{gpu.vendor}" for gpu in request.gpus}
    if injected := back_ends.pop("nvidia", None):
        environment["CUDA_INJECTION64_PATH"] = find_library(injected)
    wrappers = [library for library, names in WRAPPERS.items() if any(settings[name] for name in names)]
    for library in map(find_library, [*back_ends.values(), *wrappers, SHIM]):
        if " " in library:  # LD_PRELOAD would split the path there
            folder, library = os.path.split(library)
            _prepend(environment, "LD_LIBRARY_PATH", folder)
        _prepend(environment, "LD_PRELOAD", library)
    return environment


def start(
    path: str,
    command: list[str],
    environment: dict[str, str],
    request: Request,
    output: NewDirectory,
    say: "Callable[[str], None]",
    *,
    is_rank: bool,
) -> None:
    """Returns only by raising."""
    if request.simulation:
        from hpcscope.runtime.cache.running import simulate

        simulate(path, command, environment, request, output, say, is_rank=is_rank)
    become(path, command, environment)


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
