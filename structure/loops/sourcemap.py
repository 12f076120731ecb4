"""A loop-free Structure as lists, for one question at a time."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.structure.model import UNKNOWN, Addresses, Column, Structure
from hpcscope.structure.regions import is_shown_region


class Place(NamedTuple):
    scope: int
    file: int
    line: int


NOWHERE = Place(UNKNOWN, UNKNOWN, 0)


class LineDetails(NamedTuple):
    """What a line table says beyond the line. Each row holds up to the next address."""

    addresses: Addresses  # ascending
    codeless_lines: Column  # of a statement that begins here, though the instruction has another line; else 0
    columns: NDArray[np.uint16]
    leftmost_columns: NDArray[np.uint16]  # among the statements of the instruction's line that begin with it


NO_DETAILS = LineDetails(np.empty(0, np.uint64), np.empty(0, np.int32), np.empty(0, np.uint16), np.empty(0, np.uint16))
_FORTRAN_FILE = re.compile(r"\.f(?:or|pp|tn|\d\d)?$", re.IGNORECASE)


class SourceMap:
    def __init__(self, structure: Structure, details: LineDetails) -> None:
        self._structure = structure
        self._details = details
        codeless = np.flatnonzero(details.codeless_lines)
        self._codeless_addresses: list[int] = details.addresses[codeless].tolist()
        self._codeless_lines: list[int] = details.codeless_lines[codeless].tolist()
        scopes = structure.scopes
        self._starts: list[int] = [0, *structure.starts.tolist()]
        self._spans = [[unknown, *column.tolist()] for unknown, column in zip(NOWHERE, structure.spans, strict=True)]
        self.parents: list[int] = scopes.parent.tolist()
        self.files: list[int] = scopes.file.tolist()
        self.lines: list[int] = scopes.line.tolist()
        self._call_files: list[int] = scopes.call_file.tolist()
        self._call_lines: list[int] = scopes.call_line.tolist()

    def at(self, address: int) -> Place:
        row = bisect_right(self._starts, address) - 1
        scopes, files, lines = self._spans
        return Place(scopes[row], files[row], lines[row])

    def pieces(self, start: int, end: int) -> Iterator[tuple[Place, int]]:
        """The places in a range of addresses, and how many bytes each has."""
        first, last = bisect_right(self._starts, start), bisect_left(self._starts, end)
        scopes, files, lines = self._spans
        for row, piece_end in enumerate([*self._starts[first:last], end], first - 1):
            yield Place(scopes[row], files[row], lines[row]), piece_end - start
            start = piece_end

    def codeless_within(self, start: int, end: int) -> Iterator[Place]:
        addresses = self._codeless_addresses
        for row in range(bisect_right(addresses, start), bisect_left(addresses, end)):
            yield self.at(addresses[row])._replace(line=self._codeless_lines[row])

    def column_at(self, address: int) -> int:
        row = self._details_row(address)
        return 0 if row == UNKNOWN else int(self._details.columns[row])

    def leftmost_column(self, place: Place, start: int, end: int) -> int:
        """Where the first of the statements on this line begins that have code in a range of addresses."""
        rows = slice(max(self._details_row(start), 0), self._details_row(end - 1) + 1)
        found = zip(self._details.addresses[rows].tolist(), self._details.leftmost_columns[rows].tolist(), strict=True)
        return min((column for address, column in found if self.at(address) == place), default=0)

    def _details_row(self, address: int) -> int:
        return int(self._details.addresses.searchsorted(np.uint64(address), "right")) - 1

    def is_fortran(self, place: Place) -> bool:
        return place.file != UNKNOWN and bool(_FORTRAN_FILE.search(self._structure.files[place.file]))

    def is_openmp_region(self, scope: int) -> bool:
        return is_shown_region(self._structure.names[self._structure.scopes.name[scope]])

    def call_of(self, scope: int) -> Place:
        return Place(self.parents[scope], self._call_files[scope], self._call_lines[scope])

    def seen_from(self, scope: int, place: Place) -> Place:
        """The place itself, or that of the call in this scope that leads to it."""
        while place.scope > scope:
            place = self.call_of(place.scope)
        return place if place.scope == scope else NOWHERE

    def holds(self, outer: int, inner: int) -> bool:
        while inner > outer:
            inner = self.parents[inner]
        return inner == outer

    def common_scope(self, scopes: Iterable[int]) -> int:
        """The innermost scope that holds them all. Those in another function than the first are ignored."""
        common = UNKNOWN
        for scope in scopes:
            one, other = common, scope
            while one != other:
                one, other = min(one, other), self.parents[max(one, other)]
            if one != UNKNOWN:
                common = one
            elif common == UNKNOWN:
                common = scope
        return common
