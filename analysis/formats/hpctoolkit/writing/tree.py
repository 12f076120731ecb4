"""Our contexts as HPCToolkit's nodes. A node's id is its position here."""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.layout import Entry
from hpcscope.runtime.gpu.model import GPU_CODE, GPU_KERNEL
from hpcscope.runtime.model import PARTIAL

ROOT = -1  # as a kind


class Nodes(NamedTuple):
    """In depth-first order. The first stands for the whole run, and its children are the roots."""

    parent: Ids
    end: Ids
    context: Ids  # NONE for the first and for roots
    kind: Ids  # a ContextKind, or ROOT
    entries: dict[int, Entry]  # by root
    # These have a last entry for NONE.
    of_context: Ids
    of_operation: Ids  # a GPU operation belongs to its kernel, and to none of that kernel's lines
    in_trace: Ids


def make_nodes(database: Database, is_used: Mask, runs_operations: Mask) -> Nodes:
    """`is_used` marks the contexts that have values or samples, and `runs_operations` those of GPU operations."""
    contexts, functions = database.contexts, database.functions
    count, is_line = len(contexts.parent), contexts.kind == ContextKind.LINE
    has_no_module = np.array([row.module == NONE for row in functions], bool)[contexts.function]
    on_gpu = np.array([row.kind in (GPU_CODE, GPU_KERNEL) for row in functions], bool)[contexts.function]

    def outermost(name: str) -> Mask:
        is_named = np.array([row.name == name for row in functions], bool)[contexts.function]
        return np.asarray(is_named & has_no_module & (contexts.parent == NONE))

    # Hatchet reads only the main thread's root, so all goes there but what HPCToolkit itself had put elsewhere.
    entry = np.full(count, Entry.MAIN_THREAD)
    if database.manifest.imported_from == layout.FORMAT:
        entry[outermost(layout.APPLICATION_THREAD)] = Entry.APPLICATION_THREAD
        entry[outermost(PARTIAL)] = Entry.UNKNOWN_ENTRY
    is_idle = trees.nearest(contexts.parent, outermost(layout.NO_ACTIVITY)) != NONE
    is_left_out = (entry != Entry.MAIN_THREAD) | (is_line & has_no_module & (contexts.file == NONE))

    first = 1 + len(Entry)  # the rows of the whole run and of the roots come before the contexts
    parent = np.concatenate(
        [[NONE], np.zeros(len(Entry), int), np.where(contexts.parent == NONE, 1 + entry, first + contexts.parent)]
    )
    stand_in = trees.nearest(parent, np.append(np.ones(first, bool), ~is_left_out))
    of_context = stand_in[first:]
    is_in_kernel = on_gpu & is_line & (follow(contexts.kind, contexts.parent) == ContextKind.FUNCTION)
    of_operation = np.where(is_in_kernel, first + contexts.parent, of_context)

    is_wanted = np.zeros(len(parent), bool)
    is_wanted[1 + Entry.MAIN_THREAD] = is_wanted[of_context[is_used]] = is_wanted[of_operation[runs_operations]] = True
    # hpcviewer takes the order of the roots as it comes, and users look for the main thread first.
    kept = trees.depth_first(follow(stand_in, parent), is_wanted, np.arange(len(parent)) != 1 + Entry.MAIN_THREAD)
    context = np.where(kept.old_row < first, NONE, kept.old_row - first)
    roots = {int(kept.new_row[1 + one]): one for one in Entry if kept.new_row[1 + one] != NONE}
    targets = kept.new_row[of_context], kept.new_row[of_operation], np.where(is_idle, 0, kept.new_row[of_context])
    return Nodes(
        kept.parent,
        kept.end,
        context,
        np.append(contexts.kind, ROOT)[context],
        dict(sorted(roots.items())),
        *(np.append(ids, layout.WHOLE_RUN) for ids in targets),
    )
