"""Finds the peaks of the machine that a run was on. Another machine's are used only on request."""

import contextlib
import json
import os
import uuid
from collections.abc import Collection, Iterable
from pathlib import Path
from urllib.parse import quote

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.diagnosis.roofline.peaks import Peaks, read_peaks
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.cachefolder import cache_folder

HERE = "here"
IN_DATABASE = "peaks.json"
FOLDER = "peaks-1"
LONGEST_HOST_NAME = 200


def hosts_of(database: Database) -> list[str]:
    """None are known for another tool's run, whose names for them may be made up."""
    return [] if database.manifest.imported_from else sorted({process.node for process in database.processes})


def find_peaks(database: Database, threads: Collection[int], choice: str | None, *, afresh: bool) -> Peaks | None:
    """`choice` is HERE or a file. What is found is left in the database, so that a copy of that has it too."""
    hosts = hosts_of(database)
    if choice == HERE or (choice is None and os.uname().nodename in hosts and _is_this_kind(database)):
        peaks: Peaks | None = _this_machines(threads, afresh=afresh)
    elif choice is not None:
        try:
            peaks = read_peaks(Path(choice))
        except OSError as error:
            raise HpcscopeError(
                f"{choice} cannot be read ({error.strerror}); give --peaks a file, or `{HERE}`"
            ) from None
    elif afresh:
        raise HpcscopeError(f"the run was not on this machine; leave out --remeasure, or add `--peaks {HERE}`")
    else:
        # Hosts may share a home directory, and so the cache.
        others = (_cached(host) for host in hosts if host != os.uname().nodename)
        peaks = _first_stored([*others, database.path / IN_DATABASE])
    # Another machine's could later pass for the run's own, if it has the same name.
    if peaks and (choice is None or peaks.host not in hosts):
        _keep(peaks, database.path / IN_DATABASE)
    return peaks


def _is_this_kind(database: Database) -> bool:
    """Machines may share a name, such as localhost."""
    host = database.manifest.run.host
    here = os.uname()
    return host.get("name") != here.nodename or (host.get("machine"), host.get("cpus")) == (
        here.machine,
        os.cpu_count(),
    )


def _this_machines(threads: Collection[int], *, afresh: bool) -> Peaks:
    from hpcscope.analysis.diagnosis.roofline.measuring import measure, unmeasured, usable_cpus

    blank = unmeasured()
    path = _cached(blank.host)
    stored = None if afresh else _first_stored([path])
    roofs = {one.threads: one for one in stored.roofs} if stored and stored._replace(roofs=[]) == blank else {}
    possible = {count if count in roofs else min(count, usable_cpus()) for count in threads}
    roofs |= {count: measure(count) for count in sorted(possible - roofs.keys())}
    peaks = blank._replace(roofs=[roofs[count] for count in sorted(roofs)])
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _keep(peaks, path)
    return peaks


def _cached(host: str) -> Path:
    return cache_folder().with_name(FOLDER) / f"{quote(host, safe='', errors='replace')[:LONGEST_HOST_NAME]}.json"


def _first_stored(paths: Iterable[Path]) -> Peaks | None:
    for path in paths:
        with contextlib.suppress(OSError, HpcscopeError):
            return read_peaks(path)
    return None


def _keep(peaks: Peaks, path: Path) -> None:
    """A place that cannot be written costs only another measurement."""
    if _first_stored([path]) == peaks:
        return
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        draft.write_text(json.dumps(peaks.document(), indent=1) + "\n")
        draft.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
