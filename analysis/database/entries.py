"""Places the visits to instrumented functions that were inlined.

The shim records such a visit under the call of its hook, an <entry> mark, and the function that the compiler named.
With debug information the hook's call is in that function already, and the visit belongs there, beside the samples.
"""

from collections.abc import Sequence

import numpy as np

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.schema import FunctionRow
from hpcscope.analysis.database.trees import NONE, Ids, follow
from hpcscope.runtime.model import ENTRY


def without_entry_marks(
    caller: Ids, function: Ids, last_step: Ids, functions: Sequence[FunctionRow]
) -> tuple[Ids, Ids]:
    """The first two are those of each step of a tree. `last_step` is where each node's values go."""
    is_mark = np.array([row.name == ENTRY and row.module == NONE for row in functions], bool)[function]
    if not is_mark.any():
        return caller, last_step
    entered = np.flatnonzero((caller != NONE) & is_mark[caller])
    hook = caller[caller[entered]]
    # The function that was named may be another library's copy, or the stub that leads there.
    name = Numbering[str]().of(row.name.partition("@")[0] for row in functions)[function]
    is_repeat = (hook != NONE) & (name[entered] == name[hook])

    stands_for = np.arange(len(caller))
    stands_for[last_step[last_step.searchsorted(entered)]] = np.where(is_repeat, hook, entered)
    tidied = follow(stands_for, caller)
    tidied[entered] = hook
    return tidied, stands_for[last_step]
