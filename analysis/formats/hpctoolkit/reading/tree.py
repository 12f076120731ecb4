"""The tree of meta.db, in our shape: frames and lines alternate, and costs lie on lines."""

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.merge import AddressTree, Numbering
from hpcscope.analysis.database.naming import Named
from hpcscope.analysis.database.schema import ContextKind, Contexts, FunctionRow, LoopRow, ModuleRow
from hpcscope.analysis.database.trees import NONE, Ids, depth_first, follow
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.layout import Entry, Link, NodeKind
from hpcscope.analysis.formats.hpctoolkit.reading.files import InputFile
from hpcscope.analysis.formats.hpctoolkit.reading.names import Names
from hpcscope.runtime.model import PARTIAL, UNSAMPLED, Label, Module
from hpcscope.structure.model import UNEXAMINED

# The tree is named already, so a process only lists the rows that it uses, as addresses of this origin.
ROWS = Label("rows of the named tree")


class _Row(NamedTuple):
    parent: int
    kind: int
    function: int
    file: int
    line: int
    loop: int = NONE


class Nodes(NamedTuple):
    """HPCToolkit's, sorted by id."""

    id: Ids
    parent: Ids  # a position here
    row: Ids  # the line of our tree that gets its own cost

    def find(self, ids: NDArray[np.uint32]) -> Ids:
        """NONE for the many ids that have values but are not in the tree."""
        found = self.id.searchsorted(ids).clip(max=len(self.id) - 1)
        return np.where(self.id[found] == ids, found, NONE)


class Tree:
    def __init__(self, meta: InputFile, names: Names) -> None:
        self._meta, self._names = meta, names
        self._ids: dict[_Row, int] = {}
        self._rows: list[_Row] = []
        self._loops = Numbering[LoopRow]()
        self._files = list(names.files)
        self.unsampled, self.no_activity = map(self._placeholder, (UNSAMPLED, layout.NO_ACTIVITY))
        self.nodes = self._read_nodes()
        self._columns = np.array(self._rows, np.int64).T
        self.parent, _, self.function = self._columns[:3]
        self.functions = list(names.functions)
        self._ids, self._rows = {}, []

    def named(self, used: AddressTree, origins: list[Module | Label]) -> Named:
        """Without the contexts that no process refers to."""
        is_row = np.array([origin == ROWS for origin in origins], bool)[used.origin]
        row_of_node = np.where(is_row, used.address.astype(np.int64), self.unsampled)
        is_wanted = np.zeros(len(self.parent), bool)
        is_wanted[row_of_node[used.seen]] = True
        parent, kind, function, file, line, _ = self._columns
        kept = depth_first(parent, is_wanted, kind, function, file, line)
        kind, function, file, line, loop = self._columns[1:, kept.old_row]

        functions, function = np.unique(function, return_inverse=True)
        loops, loop = np.unique(np.append(NONE, loop), return_inverse=True)
        all_loops = list(self._loops)
        loop_rows = [all_loops[one] for one in loops[1:].tolist()]
        with_lines = {row.module for row in self.functions if row.line}
        return Named(
            Contexts(kept.parent, kept.end, kind, function, file, line, loop[1:] - 1),
            kept.new_row[row_of_node],
            [self.functions[one] for one in functions.tolist()],
            [row._replace(function=int(functions.searchsorted(row.function))) for row in loop_rows],
            self._files,
            [ModuleRow(path, "", module in with_lines, None) for path, module in self._names.modules.items()],
        )

    def _read_nodes(self) -> Nodes:
        meta = self._meta
        found = [(layout.WHOLE_RUN, NONE, self.unsampled)]
        pending = []  # runs of siblings: their position and end, their parent's place in `found`, and its row
        array = meta.record(layout.ROOTS, meta.section("contexts"))
        for _, (length, position, number, entry, _) in meta.records(layout.ROOT, *array):
            row = NONE
            if entry != Entry.MAIN_THREAD:
                name = layout.APPLICATION_THREAD if entry == Entry.APPLICATION_THREAD else PARTIAL
                row = self._frame(NONE, ContextKind.FUNCTION, Names.placeholder(name))
            pending.append((position, position + length, len(found), row))
            found.append((number, 0, self.unsampled if row == NONE else self._own_line(row)))
        while pending:
            position, end, parent, above = pending.pop()
            meta.claim(position, end - position)
            while position < end:
                length, first, number, parts, link, kind, words, _ = meta.record(layout.NODE, position)
                position += layout.NODE.size
                row = self._add_node(above, kind, link, parts, position)
                if length:
                    pending.append((first, first + length, len(found), row))
                found.append((number, parent, self._own_line(row)))
                position += words * layout.POINTER.size

        ids, parents, rows = np.array(found, np.int64).T
        order = np.argsort(ids)
        if (np.diff(ids[order]) == 0).any():
            raise meta.damaged("two contexts have one id")
        return Nodes(ids[order], follow(np.argsort(order), parents[order]), rows[order])

    def _add_node(self, above: int, kind: int, link: int, parts: int, tail: int) -> int:
        meta, names = self._meta, self._names
        function, file, line = names.function(0), NONE, 0
        if parts & layout.HAS_FUNCTION:
            function = names.function(*meta.record(layout.POINTER, tail))
            tail += layout.POINTER.size
        if parts & layout.HAS_LINE:
            file_at, line = meta.record(layout.LINE, tail)
            file = names.file(file_at)
            tail += layout.LINE.size
        code = names.instruction(*meta.record(layout.PAIR, tail)) if parts & layout.HAS_ADDRESS else None
        if code and not parts & layout.HAS_FUNCTION and link != Link.NESTED:
            function = code

        if kind == NodeKind.FUNCTION or link != Link.NESTED or above == NONE:
            above = self._frame(above, ContextKind.INLINED if link == Link.INLINED else ContextKind.FUNCTION, function)
        if kind not in (NodeKind.LOOP, NodeKind.LINE):
            return above
        if self._rows[above].kind == ContextKind.LINE:
            above = self._rows[above].parent
        holder = self._rows[above].function
        if kind == NodeKind.LINE:
            return self._add(_Row(above, ContextKind.LINE, holder, file, line))
        where = f"{os.path.basename(self._files[file])}:{line}" if file != NONE and line else code and code.name
        name = f"loop at {where or 'an unknown place'}"
        loop = self._loops[LoopRow(name, holder, file, line, UNEXAMINED)]
        return self._add(_Row(above, ContextKind.LOOP, holder, file, line, loop))

    def _frame(self, above: int, kind: ContextKind, function: FunctionRow) -> int:
        if above != NONE and self._rows[above].kind != ContextKind.LINE:
            above = self._add(_Row(above, ContextKind.LINE, self._rows[above].function, NONE, 0))
        return self._add(_Row(above, kind, self._names.functions[function], function.file, function.line))

    def _own_line(self, row: int) -> int:
        """A function's or a loop's own cost goes to its first line."""
        _, kind, function, file, line, _ = self._rows[row]
        return row if kind == ContextKind.LINE else self._add(_Row(row, ContextKind.LINE, function, file, line))

    def _placeholder(self, name: str) -> int:
        return self._own_line(self._frame(NONE, ContextKind.FUNCTION, Names.placeholder(name)))

    def _add(self, row: _Row) -> int:
        """Siblings that read the same become one."""
        number = self._ids.setdefault(row, len(self._rows))
        if number == len(self._rows):
            self._rows.append(row)
        return number
