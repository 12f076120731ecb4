"""Lets one rank speak for all that meet the same error."""

import contextlib
import os
import time
from collections.abc import Callable

from hpcscope.runtime.digest import digest
from hpcscope.runtime.directory import create_exclusively
from hpcscope.runtime.launchers.rank import Rank

# Ranks that start later than this after the first repeat its message.
HOLD_SECONDS = 2
POLL_SECONDS = 0.25


def say_once(rank: Rank, message: str, say: Callable[[str], None]) -> None:
    """The rank that creates a file speaks. None exits while that file stands, or the launcher would end the others."""
    name = f".hpcscope-error-{digest([rank.launch, message])}"
    for folder in (".", os.environ.get("TMPDIR") or "/tmp") if rank.size != 1 else ():
        path = os.path.join(folder, name)
        try:
            is_first = create_exclusively(path)
        except OSError:
            continue
        if not is_first:
            if _is_released(path):
                return
            break
        try:
            say(message)
            time.sleep(HOLD_SECONDS)
        finally:
            with contextlib.suppress(OSError):
                os.unlink(path)
        return
    say(message)


def _is_released(path: str) -> bool:
    """False if its owner was killed, perhaps in an earlier launch."""
    for _ in range(round(3 * HOLD_SECONDS / POLL_SECONDS)):
        time.sleep(POLL_SECONDS)
        try:
            os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
        except OSError as error:
            return not isinstance(error, PermissionError)
    return False
