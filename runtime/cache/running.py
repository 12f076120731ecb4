"""Runs a simulation. Here pyrun stays as the program's parent, to explain Valgrind's failures and to run a curve."""

import contextlib
import ctypes
import os
import resource
import signal
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from hpcscope.runtime import directory, launch
from hpcscope.runtime.cache import files
from hpcscope.runtime.cache.logs import trouble_in
from hpcscope.runtime.cache.plan import Plan
from hpcscope.runtime.directory import NewDirectory
from hpcscope.runtime.failure import FAILED, LaunchError
from hpcscope.runtime.quantities import spell_size
from hpcscope.runtime.request import Request

# These only start other programs.
STARTERS = "sh bash dash zsh ksh csh tcsh fish busybox env time timeout nice nohup setsid stdbuf taskset numactl xargs"
# What scripts use, and is simulated only as pyrun's own command.
TOOLS = (
    "basename cat chmod cp cut date dirname echo expr grep head hostname id ln ls mkdir mktemp mv nproc printf "
    "readlink realpath rm sed seq sleep ssh tail tee touch tr uname wc"
)
STOPPING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
PASSED_ON = {*STOPPING, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM}
PR_SET_PDEATHSIG = 1
MOST_TROUBLES = 3
OUTPUT = "output.txt"


class _Runner:
    def __init__(self, path: str, command: list[str], say: Callable[[str], None]) -> None:
        self._path, self._command, self._say = path, command, say
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*PASSED_ON, signal.SIGCHLD})
        self._on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.was_told_to_stop = False
        try:
            self._input_offset: int | None = os.lseek(0, 0, os.SEEK_CUR)
        except OSError:
            self._input_offset = None

    def run(self, environment: dict[str, str], output: Path | None = None) -> int:
        """The exit status, or minus the signal. A run with an `output` is a repetition."""
        parent = os.getpid()
        if not (child := os.fork()):
            self._become(parent, environment, output)
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            received = signal.sigwaitinfo({*PASSED_ON, signal.SIGCHLD})
            self.was_told_to_stop |= received.si_signo in STOPPING
            if received.si_signo != signal.SIGCHLD and received.si_code <= 0:  # a terminal's reach the program too
                os.kill(child, received.si_signo)
        return os.waitstatus_to_exitcode(ended[1])

    def _become(self, parent: int, environment: dict[str, str], output: Path | None) -> NoReturn:
        status = FAILED
        try:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            if output:
                self._redirect(output)
            signal.signal(signal.SIGCHLD, self._on_child)
            signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
            if os.getppid() == parent:
                launch.become(self._path, self._command, environment)
        except (LaunchError, OSError) as error:
            self._say(str(error))
            status = getattr(error, "status", FAILED)
        finally:
            os._exit(status)

    def _redirect(self, output: Path) -> None:
        with output.open("wb") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        if self._input_offset is None:
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        else:
            os.lseek(0, self._input_offset, os.SEEK_SET)


def _troubles(run: Path, host: str) -> list[str]:
    found = filter(None, map(trouble_in, sorted((run / files.FOLDER).glob(f"{host}/*{files.LOG}"))))
    return list(dict.fromkeys(found))[:MOST_TROUBLES]


def _run_curve(
    plan: Plan, runner: _Runner, run: Path, environment: dict[str, str], status: int, say: Callable[[str], None]
) -> None:
    """A size counts once its directory has lost its suffix: when that run has ended as the first did."""
    for cache in plan.curve:
        folder = run / files.SIZES / f"{cache.size}.part"
        for name in (directory.PROCESSES, files.FOLDER):
            (folder / name).mkdir(parents=True)
        place = {"HPCSCOPE_DIRECTORY": str(folder / directory.PROCESSES)}
        ending = runner.run(environment | plan.settings(cache) | place, folder / OUTPUT)
        if ending != status or runner.was_told_to_stop:
            say(f"the curve stops before {spell_size(cache.size)}, whose run ended otherwise; see {folder / OUTPUT}")
            return
        folder.rename(folder.with_suffix(""))


def _end_as(status: int) -> NoReturn:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError):  # SIGKILL has no handler to remove
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        os.kill(os.getpid(), -status)
    os._exit(status)


def simulate(
    path: str,
    command: list[str],
    environment: dict[str, str],
    request: Request,
    output: NewDirectory,
    say: Callable[[str], None],
    *,
    is_rank: bool,
) -> NoReturn:
    plan, run = request.simulation, Path(output.processes).parent
    assert plan
    if plan.curve and is_rank:
        raise LaunchError("--cache-sizes runs the job again, which a rank cannot; put pyrun before the launcher")
    skipped = [*STARTERS.split(), *(tool for tool in TOOLS.split() if tool != os.path.basename(path))]
    environment = environment | plan.settings() | {"HPCSCOPE_VALGRIND_SKIPS": f",{','.join(skipped)},"}
    # Valgrind runs one thread at a time, so a thread that spins would only keep the others waiting.
    environment.setdefault("OMP_WAIT_POLICY", "passive")
    if plan.function:
        from hpcscope.runtime.cache.function import wrap_function

        wrap_function(plan.function, command, run / files.FOLDER, environment)
    (run / files.FOLDER).mkdir(exist_ok=True)
    if plan.curve:
        sizes = ", ".join(spell_size(cache.size) for cache in plan.curve)
        say(f"the program will run {len(plan.curve) + 1} times: as usual, then without its output for {sizes}")

    runner = _Runner(path, command, say)
    status = runner.run(environment)
    # Among ranks, those that failed tell why.
    troubles = _troubles(run, os.uname().nodename if is_rank else "*") if status or not is_rank else []
    for trouble in troubles:
        say(trouble)
    if plan.curve and (status < 0 or (status and troubles) or runner.was_told_to_stop):
        say("there is no curve, since the first run was cut short")
    elif plan.curve:
        _run_curve(plan, runner, run, environment, status, say)
    _end_as(status)
