"""The places where debug information that is shipped apart from a binary may lie. Nothing here opens a file."""

import os
from pathlib import Path

from hpcscope.structure import debuginfod

SYSTEM_FOLDER = "/usr/lib/debug"
SEARCH_PATH_VARIABLE = "HPCSCOPE_DEBUG_PATH"


def search_folders() -> list[str]:
    return list(filter(None, [*os.environ.get(SEARCH_PATH_VARIABLE, "").split(":"), SYSTEM_FOLDER]))


def places_by_build_id(build_id: str) -> list[str]:
    name = os.path.join(".build-id", build_id[:2], f"{build_id[2:]}.debug")
    return [os.path.join(folder, name) for folder in search_folders()] if build_id else []


def places_by_link(binary: str, name: str) -> list[str]:
    """Where gdb looks for the file that a `.gnu_debuglink` names, and directly in the search folders."""
    home = os.path.dirname(os.path.realpath(binary))
    folders = [home, os.path.join(home, ".debug")]
    folders += [folder + below for folder in search_folders() for below in (home, "")]
    return [os.path.join(folder, name) for folder in folders]


def separate_debug_file(build_id: str) -> Path | None:
    return next((Path(place) for place in places_by_build_id(build_id) if os.path.isfile(place)), None)


def may_have_gained_lines(binary: str, build_id: str, since_ns: int) -> bool:
    """Whether a binary that had no lines at that time is worth another look."""
    if separate_debug_file(build_id) or debuginfod.may_have(build_id):
        return True
    # An unstripped copy has the same build id. A link may name any file, but nearly all name this one.
    places = [binary, *places_by_link(binary, f"{os.path.basename(binary)}.debug")]
    return any(os.path.isfile(place) and os.stat(place).st_ctime_ns > since_ns for place in places)
