"""The options of `pyprof scaling`."""

from hpcscope.analysis.arguments.options import BUILDING, FEW_ROWS, FORMS, METRIC, SCOPE, Verb

VERB = Verb(
    "strong or weak efficiency, and the call paths that lose it",
    (FEW_ROWS, *FORMS, METRIC, *SCOPE, *BUILDING),
    runs=("RUN...", 2, 1000),
)
