"""A loop-free Structure as lists, for one question at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hpcscope.structure.model import UNKNOWN, Addresses, Column, Structure
from hpcscope.structure.regions import is_shown_region


class Place(NamedTuple):
    scope: int
    file: int
    line: int


NOWHERE = Place(UNKNOWN, UNKNOWN, 0)


class CodelessLines(NamedTuple):
    """Statements that begin at an address, though the instruction there has another line."""

    addresses: Addresses  # ascending
    lines: Column


class SourceMap:
    def __init__(self, structure: Structure, codeless: CodelessLines | None) -> None:
        self._structure = structure
        self._codeless_addresses: list[int] = codeless.addresses.tolist() if codeless else []
        self._codeless_lines: list[int] = codeless.lines.tolist() if codeless else []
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
