"""Reads what the register and the manifests say of trials. pyrun needs this after a move, so it does without numpy."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from hpcscope.errors import FormatTooNewError
from hpcscope.runtime.directory import MANIFEST
from hpcscope.runtime.trials import register
from hpcscope.runtime.trials.project import register_of

LARGEST_JSON_BYTES = 16 << 20
DAMAGE = (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError)


class Entry(NamedTuple):
    identity: str
    place: str


class Label(NamedTuple):
    """What a run's manifest says of it as a trial."""

    identity: str
    number: int | None
    project: str
    place: str
    start_ns: int
    pid: int | None  # pyrun's, unless it ran once for each rank
    setup: str | None
    note: str | None
    revision: str | None
    modified: bool | None  # None if git was not asked

    @classmethod
    def from_manifest(cls, manifest: dict[str, Any]) -> "Label":
        stored = manifest.get("trial") or {}

        def field(key: str, kind: type) -> Any:
            return stored[key] if type(stored.get(key)) is kind else None

        return cls(
            identity=field("id", str) or "",
            number=register.as_number(str(field("number", int))) or None,
            project=field("project", str) or "",
            place=field("place", str) or "",
            start_ns=field("start_ns", int) or 0,
            pid=field("pid", int),
            setup=field("setup", str),
            note=field("note", str),
            revision=field("revision", str),
            modified=field("modified", bool),
        )

    def was_made_at(self, place: str) -> bool:
        """Under any name. Otherwise it may be a run of another project, in a folder below this one."""
        return bool(self.place) and os.path.dirname(place) == os.path.dirname(self.place)


def load(path: Path) -> Any:
    """Raises one of DAMAGE."""
    if not path.is_file():  # opening a pipe would hang
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        return json.loads(file.read(min(os.fstat(file.fileno()).st_size, LARGEST_JSON_BYTES)))


def read_entries(project: str) -> dict[int, Entry] | None:
    """None if the project has no register."""
    folder = register_of(project)
    try:
        numbers = register.numbers_in(folder)
    except OSError:
        return None
    entries = {}
    for number in numbers:
        path = Path(folder, str(number))
        try:
            stored = load(path)
            if stored["version"] > register.FORMAT_VERSION:
                raise FormatTooNewError(path, stored["version"], register.FORMAT_VERSION)
            entries[number] = Entry(str(stored["id"]), str(stored["place"]))
        except DAMAGE:
            continue  # it is being written, or the disk was full
    return entries


def inherited_entries(project: str, places: list[str]) -> dict[int, Entry]:
    """The register that a project should have, which has been moved or copied here with runs in those places."""
    own = []
    for place in places:
        try:
            label = Label.from_manifest(load(Path(project, place, MANIFEST)))
        except DAMAGE:
            continue
        if label.was_made_at(place):
            own.append((label.start_ns, place, label))
    own.sort()
    entries = _left_behind(own[-1][2].project) if own else {}
    for _, place, label in own:
        if label.number:
            entries.setdefault(label.number, Entry(label.identity, place))
    return entries


def _left_behind(former_project: str) -> dict[int, Entry]:
    """Only the register of the place that a project has left knows the runs that were removed, or put outside it."""
    try:
        return {} if os.path.lexists(former_project) else read_entries(former_project) or {}
    except (ValueError, FormatTooNewError):
        return {}
