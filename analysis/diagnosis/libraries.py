"""Tells a Python program's own functions from the libraries that it uses."""

import re

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import Mask
from hpcscope.runtime.model import PYTHON

INSTALLED = re.compile(
    r"/(site|dist)-packages/|/lib(64)?/python\d\.\d+t?/|^<frozen |/(lib)?python\d[.\dt]*(\.so[.\d]*)?$"
    r"|/hpcscope/(__init__|regions)\.py$"
)


def in_python_libraries(database: Database) -> Mask:
    """For each function, whether it is of the interpreter, the standard library or an installed package.

    None is where Python's frames are missing, since no line of the program could then answer for it.
    """
    if all(row.kind != PYTHON for row in database.functions):
        return np.zeros(len(database.functions), bool)
    files, modules = (
        [*(bool(INSTALLED.search(row.path)) for row in rows), False] for rows in (database.files, database.modules)
    )
    return np.array([files[row.file] if row.kind == PYTHON else modules[row.module] for row in database.functions])
