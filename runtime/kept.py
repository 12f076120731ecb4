"""Keeps a copy of the user's program, so that a run still has names after the program is rebuilt in place.

pyrun runs this before every program, so it imports little.
"""

import os

from hpcscope.runtime.digest import digest

FOLDER_VARIABLE = "HPCSCOPE_CACHE"
LARGEST_BYTES = 128 << 20  # copying more would hold up the start
SYSTEM_FOLDERS = ("/usr/bin/", "/usr/sbin/", "/usr/lib", "/bin/", "/sbin/")


def cache_root() -> str:
    base = os.environ.get("XDG_CACHE_HOME", "")
    default = os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "hpcscope")
    return os.environ.get(FOLDER_VARIABLE) or default


def kept_path(program: str, stamp: tuple[int, int] | None) -> str:
    """`stamp` is its size and modification time. Without one, this is a pattern for all builds of that name."""
    build = digest(list(map(str, stamp))) if stamp else "*"
    return os.path.join(cache_root(), "programs-1", f"{digest([os.path.basename(program)])}-{build}.program")


def keep_programs(words: list[str]) -> None:
    """Any word of a command may name the program, as after `mpirun` or `numactl`. A failure costs only the copy."""
    for word in dict.fromkeys(words):
        try:
            if os.path.isfile(word) and os.access(word, os.X_OK):
                _keep(os.path.realpath(word))
        except OSError:
            continue


def _keep(program: str) -> None:
    if program.startswith(SYSTEM_FOLDERS):
        return
    with open(program, "rb") as file:
        status = os.fstat(file.fileno())
        if status.st_uid != os.geteuid() or status.st_size > LARGEST_BYTES or file.read(4) != b"\x7fELF":
            return
        copy = kept_path(program, (status.st_size, status.st_mtime_ns))
        if os.path.exists(copy):
            os.utime(copy)
        else:
            _copy(file.fileno(), status.st_size, copy)


def _copy(descriptor: int, size: int, copy: str) -> None:
    from hpcscope.runtime import cachefolder

    if size > cachefolder.most_bytes():
        return
    folder = os.path.dirname(copy)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    draft = os.path.join(folder, f".{os.urandom(8).hex()}.partial")
    try:
        with open(draft, "xb") as file:
            is_whole = os.sendfile(file.fileno(), descriptor, 0, size) == size
        if is_whole:
            os.rename(draft, copy)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
    cachefolder.trim(folder)
