"""The database's functions as regions."""

import re
from typing import Any

import numpy as np
from otf2 import Paradigm
from otf2 import RegionRole as Role

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import FunctionRow
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.formats.otf2.export.catalog import Catalog
from hpcscope.analysis.formats.otf2.export.operations import role_and_operation
from hpcscope.runtime.gpu.model import GPU_CALL
from hpcscope.runtime.model import REGION
from hpcscope.runtime.mpi.model import MPI_CALL
from hpcscope.runtime.openmp import IDLE_FRAME, RUNTIME_FRAME

_GPU_PREFIXES = {"hip": Paradigm.HIP, "cl": Paradigm.OPENCL}
# Score-P's names, in a trace that was imported.
_OPENMP = re.compile(r"!\$omp (implicit barrier|\w+)")
_OPENMP_ROLES = {
    "parallel": Role.PARALLEL,
    "for": Role.LOOP,
    "do": Role.LOOP,
    "barrier": Role.BARRIER,
    "implicit barrier": Role.IMPLICIT_BARRIER,
    "taskwait": Role.TASK_WAIT,
    "task": Role.TASK,
    "single": Role.SINGLE,
    "master": Role.MASTER,
    "critical": Role.CRITICAL,
    "atomic": Role.ATOMIC,
}


class Regions:
    def __init__(self, database: Database, catalog: Catalog) -> None:
        self._database, self._catalog = database, catalog
        self._of_function = np.full(len(database.functions), NONE)

    def of(self, functions: Ids) -> Ids:
        """On a thread."""
        for function in np.unique(functions[self._of_function[functions] == NONE]).tolist():
            self._of_function[function] = self.define(function, *self._nature(self._database.functions[function]))
        return self._of_function[functions]

    def define(self, function: int, role: Any, paradigm: Any) -> int:
        row = self._database.functions[function]
        file = NONE if row.file == NONE else self._database.files[row.file].path
        module = "" if row.module == NONE else self._database.modules[row.module].path
        return self._catalog.shared("Region", row.name, row.name, module, role, paradigm, 0, file, row.line, 0)

    def _nature(self, row: FunctionRow) -> tuple[Any, Any]:
        if row.kind == MPI_CALL:
            return role_and_operation(row.name)[0], Paradigm.MPI
        if row.kind == GPU_CALL:
            apis = (paradigm for prefix, paradigm in _GPU_PREFIXES.items() if row.name.startswith(prefix))
            return Role.WRAPPER, next(apis, Paradigm.CUDA)
        if row.kind == REGION:
            return Role.CODE, Paradigm.USER
        if row.name in (IDLE_FRAME, RUNTIME_FRAME):
            return Role.BARRIER if row.name == IDLE_FRAME else Role.WRAPPER, Paradigm.OPENMP
        if row.kind == "placeholder":
            return Role.ARTIFICIAL, Paradigm.MEASUREMENT_SYSTEM
        if construct := _OPENMP.match(row.name):
            return _OPENMP_ROLES.get(construct[1], Role.CODE), Paradigm.OPENMP
        return Role.FUNCTION, Paradigm.COMPILER if self._database.manifest.imported_from else Paradigm.SAMPLING
