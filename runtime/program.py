"""Finds the program to run, and refuses one that the loader would not give the shim to."""

import os
import stat

from hpcscope.runtime.failure import NOT_EXECUTABLE, NOT_FOUND, LaunchError

ELF_MAGIC = b"\x7fELF"
MOST_INTERPRETERS = 4  # the kernel's limit on scripts that interpret scripts
PT_INTERP = 3


def find_program(name: str) -> str:
    """Search as a shell does."""
    candidates = [name] if "/" in name else [os.path.join(folder or ".", name) for folder in os.get_exec_path()]
    existing = [path for path in candidates if (os.path.exists if "/" in name else os.path.isfile)(path)]
    for path in existing:
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    if existing and os.path.isdir(existing[0]):
        raise LaunchError(f"{name} is a directory; name the program to run", NOT_EXECUTABLE)
    if existing:
        raise LaunchError(f"{existing[0]} is not executable; allow it with `chmod +x`", NOT_EXECUTABLE)
    if "/" in name:
        raise LaunchError(f"{name}: not found; check the path", NOT_FOUND)
    hint = f"to run the one in this directory, type ./{name}" if os.path.isfile(name) else "check its name and PATH"
    raise LaunchError(f"{name}: command not found; {hint}", NOT_FOUND)


def _read(path: str, offset: int, size: int) -> bytes:
    """Empty if unreadable: exec will have the last word."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.pread(file.fileno(), size, offset)
    except (OSError, OverflowError):
        return b""


def _number(data: bytes, offset: int, size: int) -> int:
    return int.from_bytes(data[offset : offset + size], "little")


def _loader(path: str, header: bytes) -> str | None:
    """The program's PT_INTERP, or None if it is static. pyelftools would take longer to import than pyrun has."""
    entry_bytes, count = _number(header, 54, 2), _number(header, 56, 2)
    table = _read(path, _number(header, 32, 8), min(entry_bytes * count, 65536))
    if not table or len(table) < entry_bytes * count:
        raise LaunchError(f"{path} is damaged or is no program; build it again", NOT_EXECUTABLE)
    for start in range(0, len(table), entry_bytes):
        if _number(table, start, 4) == PT_INTERP:
            return os.fsdecode(_read(path, _number(table, start + 8, 8), 4096).partition(b"\0")[0])
    return None


def _check_binary(path: str, header: bytes, shim: str) -> None:
    shim_header = _read(shim, 0, 64)
    word_size, machine = slice(4, 5), slice(18, 20)
    if header[word_size] != shim_header[word_size] or header[machine] != shim_header[machine]:
        raise LaunchError(f"{path} is not a 64-bit {os.uname().machine} program; build it for this machine")
    loader = _loader(path, header)
    if loader is None:
        if not os.path.basename(os.path.realpath(path)).startswith(("ld-", "ld.so")):
            raise LaunchError(f"{path} is statically linked, so nothing can be preloaded; link it without -static")
    elif not os.path.exists(loader):
        raise LaunchError(f"{path} needs the loader {loader}, which is not found; build it on this system", NOT_FOUND)
    elif "ld-musl" in loader:
        raise LaunchError(f"{path} uses the musl C library, and hpcscope needs glibc; link it with glibc")


def _check_privileges(path: str) -> None:
    mode = os.stat(path).st_mode
    if mode & stat.S_ISUID or (mode & stat.S_ISGID and mode & stat.S_IXGRP):
        kind = "is setuid" if mode & stat.S_ISUID else "is setgid"
    elif os.getuid() and _has_capabilities(path):
        kind = "has file capabilities"
    else:
        return
    raise LaunchError(f"{path} {kind}, so the system will not preload into it; measure a plain copy made with `cp`")


def _has_capabilities(path: str) -> bool:
    try:
        return bool(os.getxattr(path, "security.capability"))
    except OSError:
        return False


def check_measurable(path: str, shim: str) -> None:
    """Check a binary, or the interpreter of a script."""
    for _ in range(MOST_INTERPRETERS + 1):
        header = _read(path, 0, 256)
        if not header.startswith(b"#!"):
            _check_privileges(path)
            if header.startswith(ELF_MAGIC):
                _check_binary(path, header, shim)
            return
        first_line = header[2:].partition(b"\n")[0].partition(b"\0")[0].replace(b"\t", b" ")
        interpreter = os.fsdecode(first_line.strip(b" ").partition(b" ")[0]) or "/bin/sh"
        if interpreter.endswith("\r"):
            raise LaunchError(f"{path} has Windows line endings, so it cannot run; convert it with dos2unix", NOT_FOUND)
        if not os.path.isfile(interpreter):
            raise LaunchError(f"{path} needs {interpreter}, which is not found; mend its #! line", NOT_FOUND)
        path = interpreter
