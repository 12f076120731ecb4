"""Whether a directory may take a database, and whether it has the one that is wanted."""

import os
from pathlib import Path

from hpcscope.analysis.database.freshness import ImportInputs, Inputs
from hpcscope.analysis.database.manifest import MANIFEST, DamagedDatabaseError, is_database, read_manifest
from hpcscope.analysis.database.reader import Database
from hpcscope.errors import HpcscopeError

FOLDER = "database"


def is_replaceable(directory: Path) -> bool:
    return os.access(directory.parent, os.W_OK) and (not directory.exists() or os.access(directory, os.W_OK))


def claim(output: Path, inputs: Inputs | ImportInputs) -> None:
    """Refuse a directory that holds anything but this run's database."""
    if not output.exists():
        output.resolve().parent.mkdir(parents=True, exist_ok=True)
    elif not output.is_dir() or (any(output.iterdir()) and not is_database(output)):
        raise HpcscopeError(f"{output} exists and has no {MANIFEST}; give -o a new directory")
    elif output.samefile("."):
        raise HpcscopeError("a build would replace the working directory; give -o a new directory")
    elif is_database(output):
        try:
            run = read_manifest(output).origin.run
        except DamagedDatabaseError:
            raise HpcscopeError(f"{output} has a damaged {MANIFEST}; remove it, or give -o a new directory") from None
        if run != inputs.run:
            raise HpcscopeError(f"{output} is the database of another run; remove it, or give -o a new directory")


def open_if_fresh(directory: Path, inputs: Inputs | ImportInputs) -> Database | None:
    if directory.exists() and not directory.is_dir():
        raise HpcscopeError(f"{directory} is in the way of the database; move it, or give -o a new directory")
    try:
        return Database(directory) if inputs.match(read_manifest(directory).origin) else None
    except DamagedDatabaseError:
        return None


def require_replaceable(destination: Path) -> None:
    if not is_replaceable(destination):
        raise HpcscopeError(f"{destination} cannot be written; give -o a directory in a place that you may write to")
