"""Which rank of which launch pyrun is, when it runs inside a launcher."""

import os
from collections.abc import Iterator

from hpcscope.runtime.digest import digest
from hpcscope.runtime.launchers import known
from hpcscope.runtime.launchers.known import Launcher

MOST_ANCESTORS = 64
FIRST_SPECIAL_SLURM_STEP = 0xFFFFFFF0  # from here on they are a job's script or its interactive shell


class Rank:
    def __init__(self, launcher: Launcher, number: int, size: int | None, identity: list[str]) -> None:
        self.launcher = launcher
        self.number = number
        self.size = size
        self.launch = digest([launcher.rank, str(size), *identity])  # the same for all ranks of a launch

    @property
    def has_several_programs(self) -> bool:
        """Only Open MPI tells."""
        return self.launcher is known.OPEN_MPI and (_number("OMPI_NUM_APP_CTX") or 1) > 1


class _Ancestor:
    def __init__(self, pid: int) -> None:
        status = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()
        self._pid = pid
        self.parent = int(status[1])
        self.identity = [os.uname().nodename, str(pid), status[19]]  # with its start time
        self.arguments = _read(f"/proc/{pid}/cmdline").split("\0")

    @property
    def program(self) -> str:
        """Python goes by the name of its script or module, and Slurm's daemon adds the step after a colon."""
        words = [os.path.basename(word) for word in self.arguments if not word.startswith("-")] or [""]
        return words[1] if words[0].startswith("python") and words[1:] else words[0].partition(":")[0]

    def lacks(self, variable: str) -> bool:
        try:
            return f"\0{variable}=" not in "\0" + _read(f"/proc/{self._pid}/environ")
        except OSError:
            return False

    def value_of(self, option: str) -> str:
        return next(iter(self.arguments[self.arguments.index(option) + 1 :]), "") if option in self.arguments else ""


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def _number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 10 else None


def _ancestors() -> Iterator[_Ancestor]:
    pid = os.getppid()
    for _ in range(MOST_ANCESTORS):
        try:
            ancestor = _Ancestor(pid)
        except (OSError, IndexError, ValueError):
            return
        yield ancestor
        pid = ancestor.parent


def _innermost() -> tuple[list[Launcher], _Ancestor | None]:
    """The launchers that may have started us, and the process that did, if we know it by name."""
    inherited = known.inherited()
    for ancestor in _ancestors():
        program = ancestor.program
        if any(program in launcher.programs for launcher in known.LAUNCHERS):
            return [launcher for launcher in inherited if program in launcher.programs], ancestor
        # It may be a launcher under another name, or have one inside it, as `accelerate` has torchrun.
        if newest := [launcher for launcher in inherited if ancestor.lacks(launcher.proof)]:
            return newest, None
    return inherited, None


def _identity(launcher: Launcher, starter: _Ancestor | None) -> list[str]:
    if launcher is known.HYDRA and starter and (port := starter.value_of("--control-port")):
        return [port, starter.value_of("--pgid")]
    identity = [os.environ.get(variable, "") for variable in launcher.identity]
    # With a static rendezvous, every torchrun has the same variables. On one node, it also has just one agent.
    if launcher is known.TORCHRUN and starter and _number("LOCAL_WORLD_SIZE") == _number(launcher.size):
        identity += starter.identity
    return identity


def own_rank() -> Rank | None:
    candidates, starter = _innermost()
    for launcher in candidates:
        is_shell = launcher is known.SLURM and (_number("SLURM_STEP_ID") or 0) >= FIRST_SPECIAL_SLURM_STEP
        if (number := _number(launcher.rank)) is not None and not is_shell:
            return Rank(launcher, number, _number(launcher.size), _identity(launcher, starter))
    return None


def direct_rank() -> Rank | None:
    """Our rank if the launcher itself started us. A rank's script may start a command on some ranks only."""
    parent = next(_ancestors(), None)
    return own_rank() if parent and any(parent.program in launcher.programs for launcher in known.LAUNCHERS) else None
