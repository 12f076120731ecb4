"""The options of `pyprof diff`."""

import argparse
import math

from hpcscope.analysis.arguments.options import COMMON, FORMS, ROWS, Verb, one_of, option, percentage, whole_number

KINDS = ("function", "loop", "kernel", "path")
DRIFT_PERCENT = 10.0
LEAST_PERCENT = 1.0
MOST_RUNS = 200


def _growth(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage of 0 or more")
    return value


VERB = Verb(
    "what changed between two runs",
    (
        option("--by", **one_of(*KINDS), default=KINDS[0], help="what a row is (default: function)"),
        option(
            "--fail-above",
            type=_growth,
            metavar="PERCENT",
            help="exit with 1 if a row, or the total, grew by more than this share of its own cost, and beyond noise",
        ),
        option(
            "--min",
            type=percentage,
            default=LEAST_PERCENT,
            metavar="PERCENT",
            help=f"a row fails only if it adds this share of the run's total (default: {LEAST_PERCENT:g})",
        ),
        option(
            "--drift",
            type=percentage,
            default=DRIFT_PERCENT,
            metavar="PERCENT",
            help=f"how much the machine's speed may differ between runs (default: {DRIFT_PERCENT:g})",
        ),
        option(
            "--repeats",
            type=whole_number(1),
            default=1,
            metavar="N",
            help="name N runs before and then N after; their spread gives the noise",
        ),
        ROWS,
        *FORMS,
        *COMMON,
    ),
    runs=("BEFORE AFTER", 2, MOST_RUNS),
)
