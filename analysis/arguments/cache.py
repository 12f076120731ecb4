"""The options of `pyprof cache`."""

from hpcscope.analysis.arguments.options import FEW_ROWS, TABLE, Verb

VERB = Verb("poor use of the cache, from a run with -e CACHE", (FEW_ROWS, *TABLE))
