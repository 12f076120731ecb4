"""The second stage of a build: turns the tree of addresses into a tree of functions and lines."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.merge import AddressTree, Numbering
from hpcscope.analysis.database.schema import ContextKind, Contexts, FunctionRow, ModuleRow
from hpcscope.analysis.database.trees import NONE, Ids, depth_first, follow, group_rows, merge_paths, nearest
from hpcscope.runtime.model import Label, Module
from hpcscope.structure.model import UNKNOWN, ScopeKind, Structure

NATIVE = "native"

Addresses = NDArray[np.uint64]
StructureFinder = Callable[[Mapping[Module, Addresses]], Mapping[str, Structure]]


class Named(NamedTuple):
    contexts: Contexts
    context_of_node: Ids  # for each node of the address tree that was seen, a line
    functions: list[FunctionRow]
    files: list[str]
    modules: list[ModuleRow]


class _Frames(NamedTuple):
    """The frames that sites stand for, where a site is a distinct address: a function and the calls inlined into it."""

    site: Ids
    kind: Ids
    function: Ids
    file: Ids  # where the frame stands: at the site's own line, or at the call that was inlined
    line: Ids


def name_contexts(
    tree: AddressTree, origins: list[Module | Label], find_structures: StructureFinder, *, keep_recursion: bool
) -> Named:
    site_of_node, first_node = group_rows(tree.origin, tree.address)
    addresses = tree.address[first_node]
    bounds = np.searchsorted(tree.origin[first_node], np.arange(len(origins) + 1))
    sites = {origin: np.arange(*bounds[index : index + 2]) for index, origin in enumerate(origins)}
    sites = {origin: rows for origin, rows in sites.items() if len(rows)}
    structures = find_structures(
        {origin: addresses[rows] for origin, rows in sites.items() if isinstance(origin, Module)}
    )

    namer = _Namer()
    for origin, rows in sites.items():
        if isinstance(origin, Module):
            namer.add_code(origin, structures[origin.identity], rows, addresses[rows])
        else:
            namer.add_label(origin, rows, addresses[rows].astype(np.int64))
    frames = namer.frames()
    contexts, context_of_node = _expand(tree, site_of_node, frames, list(namer.functions), keep_recursion)
    return Named(contexts, context_of_node, list(namer.functions), list(namer.files), namer.modules)


class _Namer:
    def __init__(self) -> None:
        self.functions = Numbering[FunctionRow]()
        self.files = Numbering[str]()
        self.modules: list[ModuleRow] = []
        self._module_ids: dict[str, int] = {}
        self._pieces = [_Frames._make(np.empty((len(_Frames._fields), 0), np.int64))]  # inner frames come first

    def frames(self) -> _Frames:
        """Sorted by site, and the outermost first."""
        frames = _Frames._make(np.concatenate(column) for column in zip(*reversed(self._pieces), strict=True))
        order = np.argsort(frames.site, kind="stable")
        return _Frames._make(column[order] for column in frames)

    def add_label(self, label: Label, sites: Ids, lines: Ids) -> None:
        file = self.files[label.file] if label.file else NONE
        self._add(
            sites, ContextKind.FUNCTION, self.functions[FunctionRow(label.name, label.kind, NONE, file, 0)], file, lines
        )

    def add_code(self, module: Module, structure: Structure, sites: Ids, addresses: Addresses) -> None:
        module_id = self._module_id(module, structure)
        scope, file, line = (column.astype(np.int64) for column in structure.locate(addresses))

        lost = scope == UNKNOWN
        names = (f"{module.name}+{address:#x}" for address in addresses[lost].tolist())
        functions = self.functions.of(FunctionRow(name, NATIVE, module_id, NONE, 0) for name in names)
        self._add(sites[lost], ContextKind.FUNCTION, functions, self._file_ids(structure, file[lost]), line[lost])

        scopes = structure.scopes
        while (known := scope != UNKNOWN).any():
            sites, scope, file, line = sites[known], scope[known], file[known], line[known]
            kind = np.where(scopes.kind[scope] == ScopeKind.INLINED, ContextKind.INLINED, ContextKind.FUNCTION)
            self._add(
                sites, kind, self._function_ids(structure, module_id, scope), self._file_ids(structure, file), line
            )
            scope, file, line = (
                column[scope].astype(np.int64) for column in (scopes.parent, scopes.call_file, scopes.call_line)
            )

    def _add(self, sites: Ids, *columns: Ids | int) -> None:
        self._pieces.append(_Frames._make(np.broadcast_arrays(sites, *columns)))

    def _module_id(self, module: Module, structure: Structure) -> int:
        if module.identity not in self._module_ids:
            self._module_ids[module.identity] = len(self.modules)
            problem = structure.problem or structure.warning
            self.modules.append(ModuleRow(module.path, module.build_id, structure.has_lines, problem))
        return self._module_ids[module.identity]

    def _file_ids(self, structure: Structure, files: Ids) -> Ids:
        distinct, index = np.unique(files, return_inverse=True)
        ids = [NONE if file == UNKNOWN else self.files[structure.files[file]] for file in distinct.tolist()]
        return np.array(ids, np.int64)[index]

    def _function_ids(self, structure: Structure, module_id: int, scope: Ids) -> Ids:
        name, file, line = structure.scopes.name[scope], structure.scopes.file[scope], structure.scopes.line[scope]
        index, first = group_rows(name, file, line)
        file_ids = self._file_ids(structure, file[first].astype(np.int64))
        distinct = zip(name[first].tolist(), file_ids.tolist(), line[first].tolist(), strict=True)
        rows = (FunctionRow(structure.names[name], NATIVE, module_id, file, line) for name, file, line in distinct)
        return self.functions.of(rows)[index]


def _expand(
    tree: AddressTree, site_of_node: Ids, frames: _Frames, functions: list[FunctionRow], keep_recursion: bool
) -> tuple[Contexts, Ids]:
    # Each node becomes a chain of steps, one for each frame of its site.
    frames_per_site = np.bincount(frames.site)
    length = frames_per_site[site_of_node]
    last_step = np.cumsum(length) - 1
    steps = np.arange(length.sum())
    frame = steps + np.repeat((np.cumsum(frames_per_site) - 1)[site_of_node] - last_step, length)
    caller = steps - 1
    caller[last_step - length + 1] = follow(last_step, tree.parent)

    # Each step becomes two contexts: its function at 2 * step, and its line after that. In a run of
    # recursive calls every line goes under the first function, and the other functions stay unused.
    function = frames.function[frame]
    entry = steps if keep_recursion else nearest(caller, function != follow(function, caller))
    parent = _interleave(np.where(caller == NONE, NONE, 2 * caller + 1), 2 * entry)
    scopes = (
        _interleave(frames.kind, np.full_like(frames.kind, ContextKind.LINE)),
        np.repeat(frames.function, 2),
        _interleave(np.array([row.file for row in functions], np.int64)[frames.function], frames.file),
        _interleave(np.array([row.line for row in functions], np.int64)[frames.function], frames.line),
    )
    scope = _interleave(2 * frame, 2 * frame + 1)
    label = group_rows(*scopes).of_row[scope]

    merged, first = merge_paths(parent, label)
    merged_of_node = merged[2 * last_step + 1]
    seen = np.zeros(len(first), bool)
    seen[merged_of_node[tree.seen]] = True
    layout = depth_first(follow(merged, parent[first]), seen, label[first])
    kept_scope = scope[first[layout.old_row]]
    contexts = Contexts(layout.parent, layout.end, *(column[kept_scope] for column in scopes))
    return contexts, layout.new_row[merged_of_node]


def _interleave(even: Ids, odd: Ids) -> Ids:
    return np.stack([even, odd], axis=1).ravel()
