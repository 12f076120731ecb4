"""Finds what MPI, a GPU's runtime and Python do to set themselves up, which no change to the program would undo."""

import re

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import NONE, Mask, follow
from hpcscope.analysis.diagnosis.findings.code import Code

# These give their caller nothing to free. A leak under any other call may well be a handle that the program dropped.
_SETS_UP = re.compile(
    r"MPI_(Init(_thread)?|Finalize|Session_(init|finalize))|clGet(Platform|Device)IDs|(cu|hip)Init"
    r"|__(cuda|hip)Register\w+|<python runtime>"
)
_TOP_LEVEL = "<module>"


def in_startup(database: Database, code: Code) -> Mask:
    """For each context. The runtimes' own threads and the imports of installed packages are included."""
    contexts = database.contexts
    names = [row.name for row in database.functions]
    sets_up = np.array([bool(_SETS_UP.fullmatch(name)) for name in names], bool)[contexts.function]
    is_top_level = np.array([name == _TOP_LEVEL for name in names], bool)[contexts.function] & contexts.is_frame()
    # With `python -m`, an installed file's top level is the program, and lies under no other.
    is_nested = follow(trees.nearest(contexts.parent, is_top_level), contexts.parent) != NONE
    frozen = [index for index, row in enumerate(database.files) if row.path.startswith("<frozen ")]
    is_import = is_top_level & (is_nested | np.isin(contexts.file, frozen))
    begins = (sets_up | is_import) & ~code.is_own
    innermost = trees.nearest(contexts.parent, begins | (code.is_own & (contexts.line > 0)))
    return np.asarray(np.append(begins, False)[innermost] | (code.in_runtime & (code.site == NONE)))
