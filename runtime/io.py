from pathlib import Path

from hpcscope.runtime.clock import Clock
from hpcscope.runtime.contents import Contents
from hpcscope.runtime.linking import Profile
from hpcscope.runtime.model import Recorded, Thread


def read(path: Path, contents: Contents, profile: Profile, clock: Clock, threads: list[Thread]) -> Recorded | None:
    return None
