"""Creates a measurement directory. pyrun runs this before every program, so it imports little."""

import os
import time

from hpcscope import __version__
from hpcscope.runtime.events import CALLS
from hpcscope.runtime.failure import LaunchError
from hpcscope.runtime.json_text import json_text
from hpcscope.runtime.request import Request
from hpcscope.runtime.trials import revision
from hpcscope.runtime.trials.register import Enrolment

FORMAT_VERSION = 1
MANIFEST = "measurement.json"
PROCESSES = "processes"
RANKS = "ranks"
FILTER = "filter"  # as in shim/calls/verdicts.c
FILTER_RULES = "rules.txt"
PROCESS_SUFFIX = ".hpcs"

# Environments hold secrets, so only these are stored.
PERFORMANCE_SETTINGS = (
    "BLIS_NUM_THREADS",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_VISIBLE_DEVICES",
    "GOMP_CPU_AFFINITY",
    "GOMP_SPINCOUNT",
    "HIP_VISIBLE_DEVICES",
    "KMP_AFFINITY",
    "KMP_BLOCKTIME",
    "MALLOC_ARENA_MAX",
    "MKL_NUM_THREADS",
    "OMP_DYNAMIC",
    "OMP_NUM_THREADS",
    "OMP_PLACES",
    "OMP_PROC_BIND",
    "OMP_SCHEDULE",
    "OMP_STACKSIZE",
    "OMP_WAIT_POLICY",
    "OPENBLAS_NUM_THREADS",
    "ROCR_VISIBLE_DEVICES",
)

# Leaves room for a file name within the system's 4,096 bytes.
LONGEST_PATH = 3800
LONGEST_PROGRAM_NAME = 50


class NewDirectory:
    """A directory that this run has claimed, and that no other run can have."""

    def __init__(self, path: str, was_made: bool) -> None:
        self.path = path
        self.was_made = was_made
        self.is_first = True  # of the ranks that share it
        self.start_ns = time.time_ns()
        self.enrolment: Enrolment | None = None
        self._has_filter = False

    @property
    def processes(self) -> str:
        return os.path.join(os.path.realpath(self.path), PROCESSES)

    def describe(self, command: list[str], request: Request, launch: str | None = None) -> None:
        host = os.uname()
        manifest = {
            "format": "hpcscope measurement",
            "version": FORMAT_VERSION,
            "tool_version": __version__,
            "command": command,
            "working_directory": _working_directory(),
            "events": _events(request),
            "trace": request.trace,
            "keep_recursion": request.keep_recursion,
            "delay": request.delay,
            "duration": request.duration,
            "start_paused": request.start_paused,
            "ranks": request.ranks,
            "fraction": request.fraction,
            "launch": launch,
            "trial": self._enrol(request, is_rank=launch is not None),
            "host": {"name": host.nodename, "machine": host.machine, "kernel": host.release, "cpus": os.cpu_count()},
            "started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "environment": {name: os.environ[name] for name in PERFORMANCE_SETTINGS if name in os.environ},
        }
        try:
            if request.filter:
                self._keep_filter(request.filter)
            with open(os.path.join(self.path, MANIFEST), "r+", encoding="ascii") as file:
                file.write(json_text(manifest) + "\n")
        except OSError as error:
            raise unwritable(self.path, error) from None

    def _enrol(self, request: Request, *, is_rank: bool) -> dict[str, object]:
        folder = _working_directory()
        self.enrolment = Enrolment(self.path, folder)
        commit = revision.head_commit(folder) if folder else None
        return {
            "id": self.enrolment.identity,
            "number": self.enrolment.number,
            "project": self.enrolment.project,
            "place": self.enrolment.place,
            "start_ns": self.start_ns,
            "pid": None if is_rank else os.getpid(),
            "setup": request.setup,
            "note": request.note,
            "revision": commit,
            # Asking git would slow the start of every plain run.
            "modified": revision.has_uncommitted_changes() if commit and request.is_labelled else None,
        }

    def _keep_filter(self, text: str) -> None:
        os.mkdir(os.path.join(self.path, FILTER))
        self._has_filter = True
        with open(os.path.join(self.path, FILTER, FILTER_RULES), "wb") as file:
            file.write(text.encode("utf-8", "surrogateescape"))

    def remove(self) -> None:
        """Undo the claim, after the program failed to start."""
        if self.enrolment:
            self.enrolment.withdraw()
        steps = [(os.rmdir, self.processes), (os.unlink, os.path.join(self.path, MANIFEST))]
        folder = os.path.join(self.path, FILTER)
        steps += [(os.unlink, os.path.join(folder, FILTER_RULES)), (os.rmdir, folder)] * self._has_filter
        for undo, path in steps + [(os.rmdir, self.path)] * self.was_made:
            try:
                undo(path)
            except OSError:
                continue


def _events(request: Request) -> list[dict[str, object]]:
    events: list[dict[str, object]] = [
        {"name": event.name, "period": event.period}
        | ({"frequency": event.frequency} if event.frequency else {})
        | event.details
        | ({"filtered": True} if event.name == CALLS and request.filter else {})
        for event in request.events
    ]
    for gpu in request.gpus:
        cycles = 2**gpu.period_exponent if gpu.period_exponent else 0
        events.append({"name": gpu.name, "period": cycles, "objection": request.gpu_objections[gpu.vendor]})
    return events


def _working_directory() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def unwritable(path: str, error: OSError) -> LaunchError:
    return LaunchError(f"cannot write to {path}: {error.strerror}; choose another directory with -o")


def taken(path: str) -> LaunchError:
    return LaunchError(f"{path} already holds another run; remove it, or choose another directory with -o")


def create_exclusively(path: str) -> bool:
    """False if it exists."""
    try:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666))
    except FileExistsError:
        return False
    return True


def _make(path: str) -> bool:
    """False if it exists."""
    try:
        os.makedirs(path)
    except FileExistsError:
        return False
    return True


def try_claim(path: str, *, must_be_new: bool) -> NewDirectory | None:
    """None if the directory is taken. Creating the manifest, still empty, settles any race.

    Raises OSError, and FileExistsError for what is left of a run that has lost its manifest.
    """
    if len(os.fsencode(os.path.realpath(path))) > LONGEST_PATH:
        raise LaunchError(f"the output directory's path is over {LONGEST_PATH} bytes; choose a shorter one with -o")
    was_made = _make(path)
    manifest = os.path.join(path, MANIFEST)
    if (must_be_new and not was_made) or not create_exclusively(manifest):
        return None
    try:
        os.mkdir(os.path.join(path, PROCESSES))
    except OSError:
        os.unlink(manifest)
        raise
    return NewDirectory(path, was_made)


def _claim_alone(path: str, *, must_be_new: bool) -> NewDirectory | None:
    try:
        return try_claim(path, must_be_new=must_be_new)
    except FileExistsError:
        return None
    except OSError as error:
        raise unwritable(path, error) from None


def claim(path: str) -> NewDirectory:
    if claimed := _claim_alone(path, must_be_new=False):
        return claimed
    raise taken(path)


def default_name(program: str, number: int) -> str:
    name = f"hpcscope-{os.path.basename(program)[:LONGEST_PROGRAM_NAME]}-measurements"
    return name if number == 1 else f"{name}-{number}"


def claim_default(program: str) -> NewDirectory:
    number = 1
    while not (claimed := _claim_alone(default_name(program, number), must_be_new=True)):
        number += 1
    return claimed
