"""The report of `pyprof score`."""
