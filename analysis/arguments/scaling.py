"""The options of `pyprof scaling`."""

from hpcscope.analysis.arguments.options import BUILDING, FEW_ROWS, FORMS, SCOPE, Verb, option, tables, whole_number


def _sizes(text: str) -> list[int]:
    return [whole_number(1)(part.strip()) for part in text.split(",")]


VERB = Verb(
    "strong or weak efficiency, and the call paths that lose it",
    (
        option("--strong", action="store_true", help="the runs solve the same problem (the default)"),
        option("--weak", action="store_true", help="the problem grows in step with the size"),
        option(
            "--sizes",
            type=_sizes,
            metavar="LIST",
            help="each run's size, in their order, such as 1,2,4 (default: ranks times working threads)",
        ),
        tables("paths", "sizes"),
        FEW_ROWS,
        *FORMS,
        option("--metric", metavar="M", help="CPUTIME or REALTIME (default: REALTIME where it was measured)"),
        *SCOPE,
        *BUILDING,
    ),
    runs=("RUN...", 2, 1000),
)
