"""The options of `pyprof cache`."""

from hpcscope.analysis.arguments.options import FEW_ROWS, TABLE, Verb, option, percentage, tables

VERB = Verb(
    "poor use of the cache, from a run with -e CACHE",
    (
        tables("problems", "loops", "lines", "functions", "paths", "curve"),
        FEW_ROWS,
        option(
            "--min",
            type=percentage,
            default=1.0,
            metavar="PERCENT",
            help="hide problems that could save less of the simulated cost (default: 1)",
        ),
        *TABLE,
    ),
)
