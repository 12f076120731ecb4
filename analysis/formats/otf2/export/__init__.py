"""Writes a traced run as an OTF2 archive, for Vampir and ViTE. docs/otf2.md says what it holds."""

from collections.abc import Sequence
from pathlib import Path

from hpcscope.analysis.database.selection import Selection
from hpcscope.extras import require


def export(selection: Selection, folder: Path) -> Sequence[str]:
    require("otf2", "--format otf2")
    from hpcscope.analysis.formats.otf2.export.writing import write_archive

    return write_archive(selection, folder)
