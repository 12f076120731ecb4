"""Which project a folder belongs to, and where that project's register is.

The register is in the user's state folder, so a measured program finds nothing new in its working directory.
"""

import os

from hpcscope.runtime.digest import digest

SETUPS_FILE = "hpcscope.toml"
LONGEST_LABEL = 40


def is_ours(owner: int) -> bool:
    """Anyone can leave a file in /tmp, or in a folder that a group shares."""
    return owner in (os.geteuid(), 0)


def find_upwards(name: str, folder: str, passed_over: list[str] | None = None) -> str | None:
    """The nearest file of that name that is ours. A link counts by its own owner, who chose what it points to."""
    while True:
        path = os.path.join(folder, name)
        try:
            if is_ours(os.lstat(path).st_uid):
                return path
            if passed_over is not None:
                passed_over.append(path)
        except OSError:
            pass
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)


def register_of(project: str) -> str:
    state = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state):
        state = os.path.expanduser("~/.local/state")
    if not os.path.isabs(state):  # a user without a home: no register can be made there, and none is found
        state = os.devnull
    return os.path.join(state, "hpcscope", "trials", f"{os.path.basename(project)[:LONGEST_LABEL]}-{digest([project])}")


def project_of(folder: str) -> str:
    """A folder that has trials already keeps their numbers, even if an hpcscope.toml is later put above it."""
    if os.path.isdir(register_of(folder)):
        return folder
    setups = find_upwards(SETUPS_FILE, folder)
    return os.path.dirname(setups) if setups else folder


def place_in(project: str, path: str) -> str:
    """A path as the register has it: relative if it is inside the project, so that both can move together."""
    for whole in (os.path.abspath(path), os.path.realpath(path)):
        if os.path.commonpath([project, whole]) == project and os.path.samefile(whole, path):
            return os.path.relpath(whole, project)
    return os.path.realpath(path)
