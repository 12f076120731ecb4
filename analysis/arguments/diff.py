"""The options of `pyprof diff`."""

from hpcscope.analysis.arguments.options import COMMON, FORMS, ROWS, Verb

VERB = Verb("what changed between two runs", (ROWS, *FORMS, *COMMON), runs=("BEFORE AFTER", 2, 2))
