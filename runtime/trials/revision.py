"""The git commit that a folder has checked out. It is read from git's files, which is far quicker than asking git."""

import os

from hpcscope.runtime.trials.project import find_upwards

HASH_LENGTHS = (40, 64)
SECONDS_FOR_STATUS = 1


def _text(*parts: str) -> str:
    try:
        with open(os.path.join(*parts), "rb") as file:
            return os.fsdecode(file.read()).strip()
    except (OSError, ValueError):
        return ""


def head_commit(folder: str) -> str | None:
    if not (git := find_upwards(".git", folder)):
        return None
    if link := _text(git).removeprefix("gitdir: "):  # a linked working tree, or a submodule
        git = os.path.join(os.path.dirname(git), link)
    commit = _text(git, "HEAD")
    if commit.startswith("ref: "):
        branch, common = commit.removeprefix("ref: "), os.path.join(git, _text(git, "commondir"))
        commit = _text(common, branch) or _packed(_text(common, "packed-refs"), branch)
    return commit if len(commit) in HASH_LENGTHS and not commit.strip("0123456789abcdef") else None


def _packed(references: str, branch: str) -> str:
    before, found, _ = f"{references}\n".partition(f" {branch}\n")
    return before.rpartition("\n")[2] if found else ""


def has_uncommitted_changes() -> bool | None:
    """In tracked files. None if git cannot tell soon."""
    import subprocess

    command = ["git", "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"]
    try:
        status = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS_FOR_STATUS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return bool(status.stdout)
