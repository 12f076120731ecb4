"""The archive's global definitions. Each is made when it is first needed."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import otf2

from hpcscope.analysis.database.trees import NONE

LONGEST_TEXT = 1 << 16  # a record must fit in a chunk

# These are numbered together.
_FAMILIES = {"InterComm": "Comm"}
# Readers want a definition to come after those that it refers to, and in order of number. All other kinds follow these.
_FIRST_KINDS = ("ClockProperties", "String", "SystemTreeNode", "LocationGroup", "Location", "Group")


def counted(members: Sequence[int]) -> tuple[int, bytes]:
    return len(members), np.array(members, np.uint64).tobytes()


class Catalog:
    def __init__(self) -> None:
        self._definitions: list[tuple[Any, ...]] = []
        self._counts = Counter[str]()
        self._known: dict[tuple[Any, ...], int] = {}

    def new(self, kind: str, *fields: Any) -> int:
        """Takes OTF2's name, and the fields that follow the number. A field may be text, or one of otf2's constants."""
        number = self.reserve(kind)
        self.add(kind, number, *fields)
        return number

    def reserve(self, kind: str) -> int:
        """A number for a definition that is added later."""
        family = _FAMILIES.get(kind, kind)
        self._counts[family] += 1
        return self._counts[family] - 1

    def shared(self, kind: str, *fields: Any) -> int:
        """Equal ones are defined once."""
        stored = tuple(map(self._stored, fields))
        key = kind, *stored
        if key not in self._known:
            self._known[key] = self.new(kind, *stored)
        return self._known[key]

    def add(self, kind: str, *fields: Any) -> None:
        """For a definition that has no number, or whose number is its first field."""
        self._definitions.append((kind, *map(self._stored, fields)))

    def text(self, text: str) -> int:
        return self.shared("String", text[:LONGEST_TEXT].replace("\0", "\\x00").encode(errors="backslashreplace"))

    def group(self, paradigm: Any, places: Sequence[int]) -> int:
        return self.shared("Group", "", otf2.GroupType.COMM_GROUP, paradigm, 0, *counted(places))

    def communicator(self, name: str, paradigm: Any, places: Sequence[int]) -> int:
        """`places` are in the paradigm's list of all its locations."""
        return self.new("Comm", name, self.group(paradigm, places), NONE, 0)

    def in_order(self) -> list[tuple[Any, ...]]:
        def turn(definition: tuple[Any, ...]) -> tuple[int, int]:
            kind, number = definition[:2]
            return (_FIRST_KINDS.index(kind), number) if kind in _FIRST_KINDS else (len(_FIRST_KINDS), 0)

        return sorted(self._definitions, key=turn)

    def _stored(self, field: Any) -> int | bytes:
        if isinstance(field, str):
            return self.text(field)
        return field if isinstance(field, bytes) else int(getattr(field, "value", field))
