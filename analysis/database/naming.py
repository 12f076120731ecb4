"""The second stage of a build: turns the tree of addresses into a tree of functions, loops and lines."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.entries import without_entry_marks
from hpcscope.analysis.database.gpu.frames import without_vendor_frames
from hpcscope.analysis.database.merge import AddressTree, Numbering
from hpcscope.analysis.database.python_names import PythonNames
from hpcscope.analysis.database.regions import around_regions
from hpcscope.analysis.database.schema import ContextKind, Contexts, FunctionRow, LoopRow, ModuleRow
from hpcscope.analysis.database.trees import NONE, Ids, depth_first, follow, group_rows, merge_paths, nearest
from hpcscope.analysis.database.wrapped import as_mpi_calls, under_their_calls, without_bindings
from hpcscope.runtime.gpu.model import GPU_CODE, GPU_KERNEL
from hpcscope.runtime.model import PYTHON, Label, Module
from hpcscope.structure.model import UNKNOWN, ScopeKind, Structure

NATIVE = "native"

Addresses = NDArray[np.uint64]
StructureFinder = Callable[[Mapping[Module, Addresses]], Mapping[str, Structure]]


class Named(NamedTuple):
    contexts: Contexts
    context_of_node: Ids  # for each node of the address tree that was seen, a line
    functions: list[FunctionRow]
    loops: list[LoopRow]
    files: list[str]
    modules: list[ModuleRow]


TreeNamer = Callable[[AddressTree, list[Module | Label]], Named]


class _Frames(NamedTuple):
    """What sites stand for, where a site is a distinct address: a function, and the loops and inlined calls in it."""

    site: Ids
    kind: Ids
    function: Ids
    file: Ids  # where the frame stands: at the site's own line, or at the call that was inlined
    line: Ids
    loop: Ids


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
    contexts, context_of_node = _expand(tree, site_of_node, frames, namer, keep_recursion)
    return Named(contexts, context_of_node, list(namer.functions), list(namer.loops), list(namer.files), namer.modules)


def _kernel_name(symbol: str) -> str:
    # Imported late: most runs have no kernels, and stored structures need no demangler.
    from hpcscope.structure.gpu.files import source_name

    return source_name(symbol)


class _Namer:
    def __init__(self) -> None:
        self.functions = Numbering[FunctionRow]()
        self.loops = Numbering[LoopRow]()
        self.files = Numbering[str]()
        self.modules: list[ModuleRow] = []
        self._python = PythonNames()
        self._module_ids: dict[str, int] = {}
        self._pieces = [_Frames._make(np.empty((len(_Frames._fields), 0), np.int64))]  # inner frames come first

    def frames(self) -> _Frames:
        """Sorted by site, and the outermost first."""
        frames = _Frames._make(np.concatenate(column) for column in zip(*reversed(self._pieces), strict=True))
        order = np.argsort(frames.site, kind="stable")
        return _Frames._make(column[order] for column in frames)

    def add_label(self, label: Label, sites: Ids, lines: Ids) -> None:
        label = self._python.completed(label) if label.kind == PYTHON else label
        file = self.files[label.file] if label.file else NONE
        name = _kernel_name(label.name) if label.kind == GPU_KERNEL else label.name
        function = self.functions[FunctionRow(name, label.kind, NONE, file, label.line)]
        self._add(sites, ContextKind.FUNCTION, function, file, lines)

    def add_code(self, module: Module, structure: Structure, sites: Ids, addresses: Addresses) -> None:
        module_id = self._module_id(module, structure)
        scope, file, line = (column.astype(np.int64) for column in structure.locate(addresses))

        lost = scope == UNKNOWN
        names = (f"{module.name}+{address:#x}" for address in addresses[lost].tolist())
        functions = self.functions.of(FunctionRow(name, NATIVE, module_id, NONE, 0) for name in names)
        self._add(sites[lost], ContextKind.FUNCTION, functions, self._file_ids(structure, file[lost]), line[lost])

        scopes = structure.scopes
        holder = nearest(scopes.parent.astype(np.int64), scopes.kind != ScopeKind.LOOP)
        while (known := scope != UNKNOWN).any():
            sites, scope, file, line = sites[known], scope[known], file[known], line[known]
            is_loop, is_inlined = (scopes.kind[scope] == kind for kind in (ScopeKind.LOOP, ScopeKind.INLINED))
            kind = np.select([is_loop, is_inlined], [ContextKind.LOOP, ContextKind.INLINED], ContextKind.FUNCTION)
            function = self._function_ids(structure, module_id, holder[scope])
            loop = np.full(len(scope), NONE)
            loop[is_loop] = self._loop_ids(structure, scope[is_loop], function[is_loop])
            self._add(sites, kind, function, self._file_ids(structure, file), line, loop=loop)
            file, line = (
                np.where(is_loop, file, scopes.call_file[scope]),
                np.where(is_loop, line, scopes.call_line[scope]),
            )
            scope = scopes.parent[scope].astype(np.int64)

    def _add(self, sites: Ids, *columns: Ids | int, loop: Ids | int = NONE) -> None:
        self._pieces.append(_Frames._make(np.broadcast_arrays(sites, *columns, loop)))

    def _loop_ids(self, structure: Structure, scope: Ids, function: Ids) -> Ids:
        index, first = group_rows(scope)
        scopes, distinct = structure.scopes, scope[first]
        file = self._file_ids(structure, scopes.file[distinct].astype(np.int64))
        columns = scopes.name[distinct], function[first], file, scopes.line[distinct], scopes.vector_bits[distinct]
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return self.loops.of(LoopRow(structure.names[name], *rest) for name, *rest in rows)[index]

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
        kind = GPU_CODE if structure.kernels else NATIVE
        rows = (FunctionRow(structure.names[name], kind, module_id, file, line) for name, file, line in distinct)
        return self.functions.of(rows)[index]


def _expand(
    tree: AddressTree, site_of_node: Ids, frames: _Frames, namer: _Namer, keep_recursion: bool
) -> tuple[Contexts, Ids]:
    functions, loops = list(namer.functions), list(namer.loops)
    # Each node becomes a chain of steps, one for each frame of its site.
    frames_per_site = np.bincount(frames.site)
    length = frames_per_site[site_of_node]
    last_step = np.cumsum(length) - 1
    steps = np.arange(length.sum())
    frame = steps + np.repeat((np.cumsum(frames_per_site) - 1)[site_of_node] - last_step, length)
    caller = steps - 1
    caller[last_step - length + 1] = follow(last_step, tree.parent)

    # Each step becomes two contexts: its function or loop at 2 * step, and its line after that. A call hangs from
    # the line before it, and a loop from the function or loop. In a run of recursive calls everything goes under
    # the first function. What nothing hangs from stays unused.
    function, is_loop = frames.function[frame], frames.loop[frame] != NONE
    caller = around_regions(caller, function, frames.loop[frame], length, functions)
    caller, last_step = without_entry_marks(caller, function, last_step, functions)
    caller = under_their_calls(caller, function, functions, namer.modules)
    frames = frames._replace(function=as_mpi_calls(functions, namer.modules)[frames.function])
    function = frames.function[frame]
    caller = without_bindings(caller, function, functions, namer.modules)
    caller = without_vendor_frames(caller, function, functions, namer.modules)
    first_call = nearest(caller, function != follow(function, caller))
    entry = steps if keep_recursion else np.where(is_loop, steps, first_call)
    above = np.select([caller == NONE, is_loop], [NONE, 2 * entry[caller]], 2 * caller + 1)
    parent = _interleave(above, 2 * entry)
    places = np.array(
        [(row.file, row.line) for row in functions] + [(row.file, row.line) for row in loops], np.int64
    ).reshape(-1, 2)
    file, line = places[np.where(frames.loop == NONE, frames.function, len(functions) + frames.loop)].T
    scopes = (
        _interleave(frames.kind, np.full_like(frames.kind, ContextKind.LINE)),
        np.repeat(frames.function, 2),
        _interleave(file, frames.file),
        _interleave(line, frames.line),
        _interleave(frames.loop, np.full_like(frames.loop, NONE)),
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
