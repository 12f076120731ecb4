"""The options of `pyprof roofline`."""

from hpcscope.analysis.arguments.options import BUILDING, FEW_ROWS, FORMS, RANK, THREAD, Verb, option

PEAKS = option(
    "--peaks",
    metavar="FILE|here",
    help="take the roofs from a database's peaks.json, or from this machine, wherever the run was",
)
REMEASURE = option("--remeasure", action="store_true", help="measure this machine's peaks again")

VERB = Verb(
    "operations for each byte in hot loops, under the machine's peaks",
    (PEAKS, REMEASURE, FEW_ROWS, *FORMS, RANK, THREAD, *BUILDING),
    runs=("[SOURCE [SOURCE]]", 0, 2),
)
