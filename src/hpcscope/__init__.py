"""A call-path profiler for unmodified, optimised programs.

The commands `pyrun`, `pystruct`, `pyprof` and `pyviewer` measure and report. In Python, `hpcscope.region` names a part
of a program, and `hpcscope.open` reads a run. Only the names in `__all__` are public.
"""

from hpcscope.regions import region

__version__ = "0.1.0"
__all__ = ["HpcscopeError", "Run", "Table", "__version__", "open", "region"]

# pyrun and measured programs import this package, and must not wait for numpy. Type checkers read __init__.pyi.
_IMPORTED_ON_USE = {
    "HpcscopeError": "hpcscope.errors",
    "Run": "hpcscope.analysis.api.run",
    "Table": "hpcscope.analysis.api.table",
    "open": "hpcscope.analysis.api.run",
}


def __getattr__(name: str) -> object:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module 'hpcscope' has no attribute '{name}'")
    import importlib

    return getattr(importlib.import_module(_IMPORTED_ON_USE[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
