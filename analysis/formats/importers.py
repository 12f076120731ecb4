"""The formats of other tools that pyprof takes as its source."""

import contextlib
from pathlib import Path

from hpcscope.analysis.database.store import Imported, Importer, ImportRequest

OTF2_SUFFIX = ".otf2"


def _otf2_anchors(source: Path) -> list[Path]:
    candidates = sorted(source.glob(f"*{OTF2_SUFFIX}")) if source.is_dir() else [source]
    return [path for path in candidates if path.suffix == OTF2_SUFFIX and path.is_file()]


def _otf2_files(anchor: Path) -> list[Path]:
    files = [anchor, anchor.with_suffix(".def")]
    with contextlib.suppress(OSError):
        files += sorted(anchor.with_suffix("").iterdir())
    return files


def _read_otf2(request: ImportRequest) -> Imported:
    # Imported late: most sources are no traces, and a trace is read only once.
    from hpcscope.analysis.formats.otf2.trace import read_trace

    return read_trace(request)


IMPORTERS = (Importer("otf2", _otf2_anchors, _otf2_files, _read_otf2),)
