"""Brings the ranks of one launch into one directory, with no lock and no word on the launcher's channels.

They all try the same names in the same order. The first to create the manifest describes the run, and the others
recognise their launch in it. Only exclusive creation decides anything, since that is atomic on NFS too, where a test
for existence may be answered from a cache.
"""

import errno
import os
import time

from hpcscope.runtime import directory
from hpcscope.runtime.digest import digest
from hpcscope.runtime.directory import MANIFEST, RANKS, NewDirectory
from hpcscope.runtime.failure import LaunchError
from hpcscope.runtime.launchers.rank import Rank
from hpcscope.runtime.request import Request

SEVERAL_PROGRAMS = "mpmd"
LONGEST_WAIT_SECONDS = 60
ABANDONED_SECONDS = 600  # well above the difference between two hosts' clocks
RETRY_PAUSES = (0.01, 0.05, 0.25, 1)
FIRST_PAUSE_SECONDS = 0.005
LONGEST_PAUSE_SECONDS = 0.5


class SharedDirectory(NewDirectory):
    def __init__(self, path: str, rank: Rank, *, was_made: bool, is_first: bool, start_ns: int) -> None:
        super().__init__(path, was_made)
        self.is_first = is_first
        self.start_ns = start_ns
        self._seat = os.path.join(path, RANKS, str(rank.number))

    def take_seat(self) -> bool:
        """False if this rank has been here: it runs pyrun again, or a later launch has the same identity."""
        return directory.create_exclusively(self._seat)

    def remove(self) -> None:
        """The last rank to give up removes the directory."""
        try:
            os.unlink(self._seat)
            os.rmdir(os.path.dirname(self._seat))
        except OSError:
            return
        super().remove()


def _await_launch(path: str) -> list[str]:
    """The words of the manifest's `launch`, once it is whole. None are left if it never will be."""
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    pause = FIRST_PAUSE_SECONDS
    while True:
        try:
            # Opening it anew each time makes NFS ask the server.
            with open(os.path.join(path, MANIFEST), encoding="ascii", errors="replace") as file:
                text = file.read()
                is_abandoned = time.time() - os.fstat(file.fileno()).st_mtime > ABANDONED_SECONDS
        except PermissionError:
            return []
        if text.endswith("\n}\n"):
            return text.partition('\n  "launch": "')[2].partition('"')[0].split()
        if is_abandoned or time.monotonic() > deadline or not text.startswith("{\n"[: len(text)]):
            return []
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def _holds_other_files(path: str) -> bool:
    """In a directory of ours, the manifest is the first to come and the last to go."""
    try:
        names = os.listdir(path)
    except FileNotFoundError:
        return os.path.islink(path)
    except OSError:
        return os.path.lexists(path)
    return bool(names) and MANIFEST not in names


def _try_join(path: str, rank: Rank, command: list[str], request: Request) -> SharedDirectory | None:
    """None if the directory is another run's."""
    options = digest(request.shared_options)
    if first := directory.try_claim(path, must_be_new=False):
        shared = SharedDirectory(
            path, rank, was_made=first.was_made or not request.output, is_first=True, start_ns=first.start_ns
        )
        try:
            os.mkdir(os.path.join(path, RANKS))
        except OSError:
            first.remove()
            raise
        try:
            shared.take_seat()
            shared.describe(command, request, launch=f"{rank.launch} {options} {shared.start_ns}")
        except (OSError, LaunchError):
            shared.remove()
            raise
        return shared
    match _await_launch(path):
        case [rank.launch, their_options, start_ns] if start_ns.isdigit():
            if their_options != options and request.output:
                raise LaunchError(f"another rank records into {path} with other options; give all ranks the same")
            shared = SharedDirectory(path, rank, was_made=not request.output, is_first=False, start_ns=int(start_ns))
            return shared if their_options == options and shared.take_seat() else None
    return None


def _join(path: str, rank: Rank, command: list[str], request: Request) -> SharedDirectory | None:
    pauses = list(RETRY_PAUSES)
    while True:
        try:
            return _try_join(path, rank, command, request)
        except FileExistsError:
            return None
        except OSError as error:
            # The rank that was first may have given the directory up, or NFS may remember that it was not there.
            if error.errno not in (errno.ENOENT, errno.ESTALE) or not pauses:
                raise directory.unwritable(path, error) from None
        time.sleep(pauses.pop(0))


def join(rank: Rank, program: str, command: list[str], request: Request) -> SharedDirectory:
    if request.output:
        if shared := _join(request.output, rank, command, request):
            return shared
        raise directory.taken(request.output)
    number = 1
    while True:
        path = directory.default_name(SEVERAL_PROGRAMS if rank.has_several_programs else program, number)
        if not _holds_other_files(path) and (shared := _join(path, rank, command, request)):
            return shared
        number += 1
