"""Joins a cubin's symbols, its line table and the DWARF of a `-G` build into its Structure."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpcscope.runtime.arrays import run_starts
from hpcscope.structure.elf import UnusableBinaryError
from hpcscope.structure.gpu.files import Cubin, Function, source_name
from hpcscope.structure.gpu.lines import Sequence, read_line_table
from hpcscope.structure.model import UNKNOWN, Located, ScopeKind, Scopes, Structure
from hpcscope.structure.recover import recover

MAX_INLINING_DEPTH = 1024
NAMELESS = "<inlined>"


class _Place(NamedTuple):
    file: str | None = None
    line: int = 0


class _Scope(NamedTuple):
    parent: int
    identity: str  # a symbol, or the name that DWARF gives
    call: _Place = _Place()
    start: int = 0  # keeps apart functions of one name


class _Span(NamedTuple):
    scope: int
    place: _Place = _Place()


def cubin_structure(cubin: Cubin) -> Structure:
    table = read_line_table(cubin)
    described = recover(cubin, None, loops=False) if cubin.section(".debug_info") else Structure()
    builder = _Builder(cubin.functions(), described)
    for sequence in table.sequences:
        builder.add(sequence)
    cause = f"has damaged debug information ({table.damage}), so some lines and inlined calls are missing"
    return builder.finish(str(UnusableBinaryError(cubin.path, cause)) if table.damage else described.warning)


class _Builder:
    """Symbols give the functions and the line table gives the lines. Inlined calls come from its rows or from DWARF."""

    def __init__(self, functions: list[Function], described: Structure) -> None:
        self._described = described
        self._functions = functions
        self._function_starts = [function.start for function in functions]
        self._scopes = {_Scope(UNKNOWN, one.symbol, start=one.start): row for row, one in enumerate(functions)}
        self._depths = [0] * len(functions)
        self._definitions: dict[str, _Place] = {}
        self._spans = {function.end: _Span(UNKNOWN) for function in functions}
        self._spans |= {function.start: _Span(row) for row, function in enumerate(functions)}
        self._has_lines = False

    def add(self, sequence: Sequence) -> None:
        # What the linker discarded keeps its rows, without the relocation that would place them.
        if not sequence.rows or sequence.rows[0].address == 0:
            return
        owners = [bisect_right(self._function_starts, row.address) - 1 for row in sequence.rows]
        spans: list[_Span] = []
        for row, owner in zip(sequence.rows, owners, strict=True):
            place = _Place(row.file, row.line)
            if owner < 0 or row.address >= self._functions[owner].end:
                spans.append(_Span(UNKNOWN))
                continue
            if row.caller >= 0 and spans[row.caller].scope != UNKNOWN:
                caller = spans[row.caller]
                spans.append(_Span(self._inline(caller.scope, row.callee, caller.place), place))
            else:
                spans.append(_Span(owner, place))
            self._notice(row.callee or self._functions[owner].symbol, place)
            self._spans[row.address] = spans[-1]  # of several rows at one address, the last is the innermost
            self._has_lines = True
        ends = [*(row.address for row in sequence.rows[1:]), sequence.end]
        for row, end, owner, span in zip(sequence.rows, ends, owners, spans, strict=True):
            # A row holds until the next, even into a function of the same section that begins on the same line.
            while span.scope != UNKNOWN and self._next_begins_within(owner, row.address, end):
                owner += 1
                self._spans[self._functions[owner].start] = _Span(owner, span.place)
        last = bisect_right(self._function_starts, sequence.end) - 1
        if last >= 0 and sequence.end < self._functions[last].end:
            self._spans.setdefault(sequence.end, _Span(last))

    def _next_begins_within(self, function: int, start: int, end: int) -> bool:
        return function + 1 < len(self._functions) and start < self._function_starts[function + 1] < end

    def _notice(self, identity: str, place: _Place) -> None:
        """A line table declares nothing, so a function is taken to begin at its lowest line."""
        known = self._definitions.get(identity)
        if place.line and (known is None or (known.file == place.file and place.line < known.line)):
            self._definitions[identity] = place

    def _inline(self, parent: int, identity: str, call: _Place) -> int:
        if self._depths[parent] >= MAX_INLINING_DEPTH:
            return parent
        row = self._scopes.setdefault(_Scope(parent, identity, call), len(self._scopes))
        if row == len(self._depths):
            self._depths.append(self._depths[parent] + 1)
        return row

    def _with_described_calls(self) -> Iterator[tuple[int, _Span]]:
        """The spans in order, split further where DWARF says that a call is inlined."""
        points = sorted({*self._spans, *self._described.starts.tolist()})
        described = self._described.locate(np.array(points, np.uint64)).scope.tolist()
        refined: dict[tuple[int, int], int] = {}
        span = _Span(UNKNOWN)
        for point, scope in zip(points, described, strict=True):
            span = self._spans.get(point, span)
            if scope == UNKNOWN or not 0 <= span.scope < len(self._functions):
                yield point, span
                continue
            if (span.scope, scope) not in refined:
                refined[span.scope, scope] = self._adopt(span.scope, scope)
            yield point, span._replace(scope=refined[span.scope, scope])

    def _adopt(self, function: int, innermost: int) -> int:
        """Copy a chain of DWARF's scopes under a function."""
        scopes, files = self._described.scopes, [*self._described.files, None]
        chain = [innermost]
        while scopes.parent[chain[-1]] != UNKNOWN:
            chain.append(int(scopes.parent[chain[-1]]))
        row, identity = function, self._functions[function].symbol
        for scope in reversed(chain):
            if scopes.kind[scope] == ScopeKind.INLINED:
                identity = self._described.names[scopes.name[scope]]
                row = self._inline(row, identity, _Place(files[scopes.call_file[scope]], int(scopes.call_line[scope])))
            if scopes.line[scope]:
                self._definitions[identity] = _Place(files[scopes.file[scope]], int(scopes.line[scope]))
        return row

    def finish(self, warning: str | None) -> Structure:
        spans = dict(self._with_described_calls())
        names: dict[str, int] = {}
        files: dict[str, int] = {}

        def numbered(place: _Place) -> tuple[int, int]:
            return UNKNOWN if place.file is None else files.setdefault(place.file, len(files)), place.line

        identities = dict.fromkeys(scope.identity for scope in self._scopes)
        name_of = {one: names.setdefault(source_name(one) or NAMELESS, len(names)) for one in identities}
        scope_rows = [
            (
                scope.parent,
                ScopeKind.FUNCTION if scope.parent == UNKNOWN else ScopeKind.INLINED,
                name_of[scope.identity],
                *numbered(self._definitions.get(scope.identity, _Place())),
                *numbered(scope.call),
            )
            for scope in self._scopes
        ]
        parent, kind, name, file, line, call_file, call_line = np.array(scope_rows, np.int32).reshape(-1, 7).T
        scopes = Scopes(parent, kind, name, file, line, call_file, call_line, vector_bits=np.zeros_like(parent))
        span_rows = [(span.scope, *numbered(span.place)) for span in spans.values()]
        located = Located(*np.array(span_rows, np.int32).reshape(-1, 3).T)
        changes = np.flatnonzero(run_starts(*located))
        starts = np.array(list(spans), np.uint64)[changes]
        return Structure(
            list(names), list(files), scopes, starts, located.pick(changes), has_lines=self._has_lines, warning=warning
        )
