"""pyprof's verbs, and the options of each."""

from pathlib import Path

from hpcscope.analysis.arguments import cache, diff, roofline, scaling
from hpcscope.analysis.arguments.options import (
    BUILDING,
    COMMON,
    DEPTH,
    DERIVE,
    FEW_ROWS,
    FORMS,
    KEEP,
    LEAST,
    RANK,
    ROWS,
    TABLE,
    Verb,
    instant,
    one_of,
    option,
    tables,
    what_if,
    whole_number,
)
from hpcscope.analysis.formats.exporters import EXPORTERS

VERBS = {
    "summary": Verb("one screen: where the time went, and how far to trust it", TABLE),
    "findings": Verb("what to fix first, with the evidence and the possible gain", TABLE),
    "top": Verb(
        "functions or lines, by their own cost",
        (
            option("--by", **one_of("function", "loop", "line"), default="function", help="what a row stands for"),
            ROWS,
            DERIVE,
            *TABLE,
        ),
    ),
    "tree": Verb(
        "the calling-context tree, top-down",
        (option("--hot", action="store_true", help="only the hot path"), LEAST, DEPTH, DERIVE, *TABLE),
    ),
    "callers": Verb("who calls a function, bottom-up", (LEAST, DEPTH, DERIVE, *TABLE), "[FUNCTION]"),
    "source": Verb(
        "source code with the cost of each line",
        (
            option("-C", "--context", type=whole_number(0), default=3, metavar="N", help="lines around each hot one"),
            LEAST,
            DERIVE,
            *TABLE,
        ),
        "[FILE|FUNCTION]",
    ),
    "where": Verb(
        "where each thread of a running, stuck or killed job is",
        (
            option(
                "-n",
                "--limit",
                type=whole_number(0),
                default=5,
                metavar="N",
                help="merge nearby places into about N groups (default: 5); 0 shows every place and frame",
            ),
            *TABLE,
        ),
    ),
    "mpi": Verb(
        "MPI calls by site, each rank's time, message sizes, who sends to whom",
        (
            tables("sites", "functions", "ranks", "sizes", "matrix"),
            FEW_ROWS,
            *TABLE,
        ),
    ),
    "gpu": Verb(
        "kernels, copies, API calls, use of each GPU, stalls and idle time",
        (
            tables("kernels", "ranks", "copies", "api", "devices", "stalls", "idle"),
            FEW_ROWS,
            *TABLE,
        ),
    ),
    "io": Verb(
        "bytes, calls, time and bandwidth, by file and by call path",
        (tables("files", "sites", "sizes"), FEW_ROWS, *TABLE),
    ),
    "memory": Verb(
        "bytes allocated, live at the peak and never freed; the heap over time",
        (tables("sites", "processes", "heap"), FEW_ROWS, *TABLE),
    ),
    "regions": Verb("named regions and phases: visits, elapsed time and cost", (ROWS, *TABLE)),
    "path": Verb(
        "what to fix first: waits, their causes, the critical path, what-if",
        (
            option(
                "--by",
                **one_of("function", "loop", "kernel", "path"),
                default="function",
                help="what a region stands for",
            ),
            option(
                "--what-if",
                type=what_if,
                action="append",
                metavar="NAME=FACTOR",
                help="predict the run time if a function, loop or kernel took FACTOR times as long (repeatable)",
            ),
            option(
                "--what-if-balanced", action="store_true", help="predict it if ranks and threads shared work evenly"
            ),
            tables("regions", "wait_sites", "lanes"),
            FEW_ROWS,
            *TABLE,
        ),
    ),
    "score": Verb(
        "how large a trace would be, and what a filter would leave of it",
        (
            option("-r", "--regions", action="store_true", help="list the regions too"),
            option("-f", "--filter", type=Path, metavar="FILE", help="try this filter, in Score-P's syntax"),
            option("--propose", type=Path, metavar="FILE", help="write a filter for short, often called functions"),
            option(
                "--shorter-than",
                type=instant,
                default=1000,
                metavar="TIME",
                help="how long a visit may take for its function to be proposed (default: 1us)",
            ),
            option("--force", action="store_true", help="let --propose overwrite its FILE"),
            option("--table", **one_of("classes", "filtered", "regions", "ranks"), help="only this table"),
            ROWS,
            *FORMS,
            RANK,
            *BUILDING,
            KEEP,
        ),
    ),
    "list": Verb("this project's trials, whose numbers serve as sources", (ROWS, *FORMS), has_source=False),
    "cache": cache.VERB,
    "roofline": roofline.VERB,
    "diff": diff.VERB,
    "scaling": scaling.VERB,
    "export": Verb(
        "write the profile or the trace in another tool's format",
        (
            option("--format", **one_of(*EXPORTERS), help="the format to write"),
            option(
                "-o",
                "--output",
                type=Path,
                metavar="PATH",
                help="the file or folder to write (default: named after SOURCE; for folded, stdout)",
            ),
            option("--force", action="store_true", help="overwrite PATH"),
            *COMMON,
        ),
    ),
}
