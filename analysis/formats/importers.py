"""The formats of other tools that pyprof takes as its source."""

import contextlib
import importlib
from functools import partial
from pathlib import Path

from hpcscope.analysis.database.importing import Imported, Importer, ImportRequest

HPCTOOLKIT_FILES = ("meta.db", "profile.db", "cct.db", "trace.db")


def _ending_in(suffix: str, source: Path) -> list[Path]:
    candidates = sorted(source.glob(f"*{suffix}")) if source.is_dir() else [source]
    return [path for path in candidates if path.suffix == suffix and path.is_file()]


def _otf2_files(anchor: Path) -> list[Path]:
    files = [anchor, anchor.with_suffix(".def")]
    with contextlib.suppress(OSError):
        files += sorted(anchor.with_suffix("").iterdir())
    return files


def _hpctoolkit_folders(source: Path) -> list[Path]:
    """Any of its files gives a database away, so that a lost one is named. Older versions have experiment.xml."""
    names = (*HPCTOOLKIT_FILES, "experiment.xml")
    folder = source.parent if source.name in names and source.is_file() else source
    return [folder] if any((folder / name).is_file() for name in names) else []


def _read(module: str, request: ImportRequest) -> Imported:
    # Imported late: most sources are our own, and any other is read only once.
    imported: Imported = importlib.import_module(f"{__package__}.{module}").read_run(request)
    return imported


# Score-P's folder may hold a trace and a profile. The trace says more.
IMPORTERS = (
    Importer("otf2", partial(_ending_in, ".otf2"), _otf2_files, partial(_read, "otf2.trace")),
    Importer("cube", partial(_ending_in, ".cubex"), lambda path: [path], partial(_read, "cube.run")),
    Importer(
        "hpctoolkit",
        _hpctoolkit_folders,
        lambda folder: [folder / name for name in HPCTOOLKIT_FILES],
        partial(_read, "hpctoolkit.run"),
    ),
)
