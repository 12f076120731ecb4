"""Finds the debug information that a distribution ships apart from a binary."""

import os
from pathlib import Path

SYSTEM_FOLDER = "/usr/lib/debug"
SEARCH_PATH_VARIABLE = "HPCSCOPE_DEBUG_PATH"


def separate_debug_file(build_id: str) -> Path | None:
    if not build_id:
        return None
    folders = filter(None, [*os.environ.get(SEARCH_PATH_VARIABLE, "").split(":"), SYSTEM_FOLDER])
    candidates = (Path(folder, ".build-id", build_id[:2], f"{build_id[2:]}.debug") for folder in folders)
    return next(filter(os.path.isfile, candidates), None)
