"""A call-path profiler for unmodified, optimised programs.

The commands `pyrun`, `pystruct` and `pyprof` are the interface. Only the names in `__all__` are public.
"""

from hpcscope.regions import region

__version__ = "0.1.0"
__all__ = ["__version__", "region"]
