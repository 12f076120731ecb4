"""Under `mpirun pyprof`, rank 0 does what one pyprof would, and the other ranks merge their shares of the processes."""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from hpcscope.runtime.launchers.rank import direct_rank

Item = TypeVar("Item")
Result = TypeVar("Result")


class Team:
    def __init__(self, world: Any) -> None:
        self._world = world
        self._has_worked = False

    @property
    def size(self) -> int:
        return int(self._world.size)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterable[Result]:
        """At most one item for each rank. A team does this once, and its other ranks are then free to end."""
        self._has_worked = True
        tasks = [(function, item) for item in items]
        self._world.scatter([None, *tasks[1:], *[None] * self.size][: self.size])
        outcomes = [_attempt(tasks[0]), *(self._world.recv(source=rank) for rank in range(1, len(tasks)))]
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes

    def dismiss(self) -> None:
        if not self._has_worked:
            self._world.scatter([None] * self.size)

    def serve(self) -> None:
        if task := self._world.scatter(None):
            self._world.send(_attempt(task), dest=0)


def _attempt(task: tuple[Callable[[Any], Any], Any]) -> Any:
    """A rank that failed without answering would leave the others waiting for ever, since MPI_Finalize waits too."""
    try:
        return task[0](task[1])
    except Exception as error:
        return error


@contextlib.contextmanager
def join_team(tell: Callable[[str], None]) -> Iterator[tuple[bool, Team | None]]:
    """Whether this process is the one that reports, and the team that it leads."""
    place = direct_rank()
    if place is None or (place.size or 1) < 2:
        yield True, None
        return
    world = None
    try:
        with warnings.catch_warnings(action="ignore"):  # on every rank, of what we tell once
            from mpi4py import MPI

        world = MPI.COMM_WORLD if MPI.COMM_WORLD.size == place.size else None
        obstacle = "mpi4py uses another MPI than this launcher's"
    except (ImportError, RuntimeError):
        obstacle = "merging in parallel needs mpi4py (`pip install mpi4py`) and an MPI library"
    if world is None:
        if place.number == 0:
            tell(f"{obstacle}; rank 0 works alone")
        yield place.number == 0, None
    elif world.rank:
        Team(world).serve()
        yield False, None
    else:
        team = Team(world)
        try:
            yield True, team
        finally:
            team.dismiss()
