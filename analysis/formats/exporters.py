"""The formats that `pyprof export` writes. The command line reads this table, so it imports no writer."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from hpcscope.analysis.database.selection import Selection


class Exporter(NamedTuple):
    module: str  # has `export(selection, path)`, which returns its notes for the user
    suffix: str | None  # of the default name; None for text that goes to stdout
    # For a folder: patterns for all that an export puts in it, by which --force knows an earlier one.
    contents: tuple[str, ...] = ()

    def write(self, selection: "Selection", path: Path) -> Sequence[str]:
        """`path` is a file to open, or an empty folder."""
        notes: Sequence[str] = importlib.import_module(f"{__package__}.{self.module}").export(selection, path)
        return notes


EXPORTERS = {
    "folded": Exporter("folded", None),
    "perfetto": Exporter("perfetto", ".pftrace"),
    "chrome": Exporter("chrome", ".json"),
    "otf2": Exporter("otf2.export", "-otf2", ("traces.otf2", "traces.def", "traces")),
    "cube": Exporter("cube.export", ".cubex"),
    "hpctoolkit": Exporter(
        "hpctoolkit.export",
        "-hpctoolkit",
        ("meta.db", "profile.db", "cct.db", "trace.db", "FORMATS.md", "metrics", "src"),
    ),
    "tau": Exporter("tau", "-tau", ("profile.*.*.*", "MULTI__*")),
}
