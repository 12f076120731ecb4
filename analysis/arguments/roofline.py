"""The options of `pyprof roofline`."""

from hpcscope.analysis.arguments.options import BUILDING, FEW_ROWS, FORMS, RANK, THREAD, Verb

VERB = Verb(
    "operations for each byte in hot loops, under this machine's peaks",
    (FEW_ROWS, *FORMS, RANK, THREAD, *BUILDING),
    runs=("SOURCE [SOURCE]", 0, 2),
)
