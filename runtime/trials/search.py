"""Looks for measurement directories in a project, which may also hold millions of other files."""

import os

from hpcscope.runtime.directory import MANIFEST
from hpcscope.runtime.trials.project import is_ours

MOST_LEVELS = 4
MOST_FOLDERS = 1000
MOST_NAMES = 10_000


def find_manifests(project: str) -> list[str]:
    """The places of the runs that belong to us or to the project's owner, the shallowest first."""
    places, folders, names = [], [(".", 0)], 0
    projects_owner = os.stat(project).st_uid
    for place, level in folders:  # it grows on the way
        folder = os.path.join(project, place)
        try:
            manifest = os.lstat(os.path.join(folder, MANIFEST))
        except OSError:
            pass
        else:
            # It is empty while its run is starting.
            if manifest.st_size and (is_ours(manifest.st_uid) or manifest.st_uid == projects_owner):
                places.append(place)
            if level:
                continue
        if level == MOST_LEVELS or names >= MOST_NAMES or len(folders) >= MOST_FOLDERS:
            continue
        try:
            with os.scandir(folder) as entries:
                for _, entry in zip(range(MOST_NAMES - names), entries, strict=False):
                    names += 1
                    if not entry.name.startswith(".") and entry.is_dir(follow_symlinks=False):
                        folders.append((os.path.normpath(os.path.join(place, entry.name)), level + 1))
        except OSError:
            continue
    return places
