"""--cache-function: preloads a copy of the shim whose symbols make Valgrind send the function's calls through it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from hpcscope.runtime import launch
from hpcscope.runtime.failure import LaunchError

# Reading symbols is pystruct's work, which this layer does not import.
PROGRAM = "import sys; sys.path[:] = sys.argv.pop(1).split(':'); from hpcscope.structure.wrapping import main; main()"


def _copy_of_shim(shim: str, choice: str, command: list[str]) -> bytes:
    name, _, binary = choice.partition("@")
    if binary and not os.path.isfile(binary):
        raise LaunchError(f"{binary} is not found; after the @ of --cache-function, give the function's binary")
    # The program may be any word of a launcher's command.
    binaries = [binary] if binary else [shutil.which(word) or word for word in command]
    arguments = [sys.executable, "-IPc", PROGRAM, ":".join(map(os.path.abspath, sys.path)), shim, name, *binaries]
    result = subprocess.run(arguments, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode:
        raise LaunchError(os.fsdecode(result.stderr).strip().rpartition("\n")[2] or f"cannot look for {name}")
    return result.stdout


def wrap_function(choice: str, command: list[str], folder: Path, environment: dict[str, str]) -> None:
    shim = launch.find_library(launch.SHIM)
    copy = folder / os.path.basename(shim)
    if any(letter in str(copy) for letter in " :;$"):
        raise LaunchError(f"the loader cannot preload from {folder}; give -o a path without spaces, ':', ';' or '$'")
    contents = _copy_of_shim(shim, choice, command)
    folder.mkdir(exist_ok=True)
    draft = copy.with_suffix(f".{os.uname().nodename}-{os.getpid()}")
    draft.write_bytes(contents)
    try:
        os.link(draft, copy)  # the first rank's stays, since it may be in use
    except FileExistsError:
        pass
    finally:
        draft.unlink()
    others = [entry for entry in environment["LD_PRELOAD"].split(":") if entry not in (shim, copy.name)]
    environment["LD_PRELOAD"] = ":".join([str(copy), *others])
