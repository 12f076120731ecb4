"""meta.db: the metrics, the names and the tree."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hpcscope import __version__
from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.trees import NONE, Ids, sum_by
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.layout import IdKind, Link, NodeKind, Summing
from hpcscope.analysis.formats.hpctoolkit.writing.files import OutputFile, output_file
from hpcscope.analysis.formats.hpctoolkit.writing.tree import ROOT, Nodes

NO_BIT = 255
SUM = 0
UNCHANGED = "$$"
LAST_LINE = 2**31 - 1

_SHAPES = {
    ContextKind.FUNCTION: (layout.HAS_FUNCTION, Link.CALLED, NodeKind.FUNCTION, 1, 0),
    ContextKind.INLINED: (layout.HAS_FUNCTION, Link.INLINED, NodeKind.FUNCTION, 1, 0),
    ContextKind.LOOP: (layout.HAS_LINE, Link.NESTED, NodeKind.LOOP, 2, 1),
    ContextKind.LINE: (layout.HAS_LINE, Link.NESTED, NodeKind.LINE, 2, 1),
}


def write_meta(
    folder: Path, database: Database, nodes: Nodes, metrics: Sequence[str], copies: Mapping[int, str]
) -> None:
    """`copies` has the place in the folder of each source file that is there."""
    with output_file(folder, layout.META) as file:
        with file.section("general", layout.PAIR.size) as header:
            command = database.manifest.run.command
            title = os.path.basename(command[0]) if command else "run"
            description = f"Exported by hpcscope {__version__} from a run of\n\n    {shlex.join(command)}\n"
            file.fill_in(header, layout.PAIR.pack(file.add_text(title), file.add_text(description)))
        with file.section("id names", layout.ID_NAMES.size) as header:
            names = [layout.POINTER.pack(file.add_text(kind.name)) for kind in IdKind]
            file.fill_in(header, layout.ID_NAMES.pack(file.add(*names), len(names)))
        _write_metrics(file, metrics)
        root_names, reference = _write_names(file, database, nodes, copies)
        _write_tree(file, nodes, root_names, reference, np.append(database.contexts.line, 0)[nodes.context])


def _write_metrics(file: OutputFile, metrics: Sequence[str]) -> None:
    """Values and their sums over threads have the same ids."""
    with file.section("metrics", layout.METRICS.size) as header:
        formula = file.add_text(UNCHANGED)
        scopes = [
            layout.SCOPE.pack(file.add_text(name), summing, 0 if summing == Summing.FLAGGED else NO_BIT)
            for name, summing in layout.SCOPES.items()
        ]
        scopes_at, records = file.add(*scopes), []
        for number, name in enumerate(metrics):
            ids = [
                (scopes_at + scope * layout.SCOPE.size, number * len(scopes) + scope) for scope in range(len(scopes))
            ]
            variants = file.add(*(layout.VARIANT.pack(*pair) for pair in ids))
            statistics = file.add(*(layout.STATISTIC.pack(scope, formula, SUM, value_id) for scope, value_id in ids))
            records.append(layout.METRIC.pack(file.add_text(name), variants, statistics, len(ids), len(ids)))
        sizes = layout.METRIC.size, layout.VARIANT.size, layout.STATISTIC.size
        array = file.add(*records), len(records)
        file.fill_in(header, layout.METRICS.pack(*array, *sizes, scopes_at, len(scopes), layout.SCOPE.size))


def _write_names(
    file: OutputFile, database: Database, nodes: Nodes, copies: Mapping[int, str]
) -> tuple[list[int], Ids]:
    """Gives the positions of the roots' names, and of each node's function or file."""
    contexts, rows = database.contexts, np.flatnonzero(nodes.context != NONE)
    used, function_of_row = np.unique(contexts.function[nodes.context[rows]], return_inverse=True)
    functions = [database.functions[one] for one in used.tolist()]
    modules, files = Numbering[int](), Numbering[tuple[int, str]]()

    def file_number(source: int, module: int) -> int:
        if source == NONE:
            return files[0, f"[{'unknown' if module == NONE else os.path.basename(database.modules[module].path)}]"]
        return files[(layout.IS_COPIED, copies[source]) if source in copies else (0, database.files[source].path)]

    homes = [
        (
            NONE if row.module == NONE else modules[row.module],
            NONE if row.module == row.file == NONE else file_number(row.file, row.module),
        )
        for row in functions
    ]
    is_frame = np.isin(nodes.kind[rows], (ContextKind.FUNCTION, ContextKind.INLINED))
    places = zip(
        contexts.file[nodes.context[rows[~is_frame]]].tolist(), function_of_row[~is_frame].tolist(), strict=True
    )
    file_of_row = np.array([file_number(source, functions[holder].module) for source, holder in places], np.int64)

    with file.section("strings"):
        root_names = [file.add_text(entry.name.lower().replace("_", " ")) for entry in nodes.entries.values()]
        module_records = [layout.PATH.pack(0, file.add_text(database.modules[module].path)) for module in modules]
        file_records = [layout.PATH.pack(flags, file.add_text(path)) for flags, path in files]
        names = [file.add_text(row.name) for row in functions]
    modules_at = _write_array(file, "modules", module_records, layout.PATH.size)
    files_at = _write_array(file, "files", file_records, layout.PATH.size)

    def pointer(first: int, number: int) -> int:
        return 0 if number == NONE else first + number * layout.PATH.size

    records = [
        layout.FUNCTION.pack(
            name, pointer(modules_at, module), 0, pointer(files_at, source), min(max(row.line, 0), LAST_LINE)
        )
        for name, row, (module, source) in zip(names, functions, homes, strict=True)
    ]
    functions_at = _write_array(file, "functions", records, layout.FUNCTION.size)
    reference = np.zeros(len(nodes.parent), np.int64)
    reference[rows[is_frame]] = functions_at + function_of_row[is_frame] * layout.FUNCTION.size
    reference[rows[~is_frame]] = files_at + file_of_row * layout.PATH.size
    return root_names, reference


def _write_array(file: OutputFile, section: str, records: list[bytes], size: int) -> int:
    with file.section(section, layout.NAMES.size) as header:
        first = file.add(*records)
        file.fill_in(header, layout.NAMES.pack(first, len(records), size))
    return first


def _write_tree(file: OutputFile, nodes: Nodes, root_names: list[int], reference: Ids, line: Ids) -> None:
    """Siblings lie end to end, so the nodes are sorted by their parents."""
    rows = np.flatnonzero(nodes.kind != ROOT)
    rows = rows[np.argsort(nodes.parent[rows], kind="stable")]
    words = np.array([_SHAPES[kind][3] for kind in ContextKind])[nodes.kind[rows]]
    sizes = layout.NODE.size + layout.POINTER.size * words
    length = sum_by(nodes.parent[rows], sizes, len(nodes.parent)).astype(np.int64)

    with file.section("contexts", layout.ROOTS.size) as header:
        roots_at = file.aligned()
        first = np.where(length > 0, roots_at + layout.ROOT.size * len(root_names) + np.cumsum(length) - length, 0)
        file.fill_in(header, layout.ROOTS.pack(roots_at, len(root_names), layout.ROOT.size))
        for (node, entry), name in zip(nodes.entries.items(), root_names, strict=True):
            file.add(layout.ROOT.pack(length[node], first[node], node, entry, name))
        columns = (column[rows].tolist() for column in (length, first, nodes.kind, reference, line.clip(0, LAST_LINE)))
        for node, children_bytes, children_at, kind, target, number in zip(rows.tolist(), *columns, strict=True):
            shape = _SHAPES[kind]
            tail = layout.POINTER.pack(target) if shape[0] == layout.HAS_FUNCTION else layout.LINE.pack(target, number)
            file.stream.write(layout.NODE.pack(children_bytes, children_at, node, *shape) + tail)
