"""What to tell a user whose source has no trace, in the words of the tool that measured it."""

from hpcscope.analysis.database.reader import Database
from hpcscope.errors import HpcscopeError

_TRACERS = {"cube": "SCOREP_ENABLE_TRACING=true", "hpctoolkit": "hpcrun -t"}


def tracer(database: Database) -> str:
    """What to measure with."""
    return _TRACERS.get(database.manifest.imported_from or "", "pyrun -t")


def has_only_sums(database: Database) -> bool:
    return database.manifest.imported_from == "cube"


def refuse_sums(database: Database, lack: str) -> None:
    if has_only_sums(database):
        remedy = f"measure again with `{tracer(database)}` and give pyprof the traces.otf2"
        raise HpcscopeError(f"a CUBE profile holds only sums over the whole run, so {lack}; {remedy}")
