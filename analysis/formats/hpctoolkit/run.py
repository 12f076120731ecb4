"""Opens one of HPCToolkit's databases for our database's builder."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hpcscope import __version__
from hpcscope.analysis.database.importing import Imported, ImportRequest
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.reading.files import InputFile, too_old
from hpcscope.analysis.formats.hpctoolkit.reading.gpu import GpuCode, has_gpu_metrics
from hpcscope.analysis.formats.hpctoolkit.reading.metrics import read_metrics
from hpcscope.analysis.formats.hpctoolkit.reading.names import Names
from hpcscope.analysis.formats.hpctoolkit.reading.process import Shared, read_process
from hpcscope.analysis.formats.hpctoolkit.reading.profiles import Rows, read_owners, read_traces
from hpcscope.analysis.formats.hpctoolkit.reading.tree import Tree
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.measurement import Manifest

OLD_FILE = "experiment.xml"
ROWS_PER_SECOND = 3e6  # roughly, which only decides how many workers to start
SAMPLES_FOR_A_PERIOD = 10_000


def read_run(request: ImportRequest) -> Imported:
    folder = request.path
    if (folder / OLD_FILE).is_file() and not (folder / layout.META.name).exists():
        raise too_old(folder / OLD_FILE)
    meta, profiles = InputFile(folder, layout.META), InputFile(folder, layout.PROFILES)
    traces = InputFile(folder, layout.TRACES) if (folder / layout.TRACES.name).exists() else None
    lines, span = read_traces(traces) if traces else ({}, None)
    owners = read_owners(meta, profiles, lines)
    everyone = [profile for owner in owners for profile in owner.profiles]
    longest = max((one.samples for one in everyone if one.device is None), key=lambda rows: rows.length, default=Rows())

    names = Names(meta, request.remaps)
    tree, metrics = Tree(meta, names), read_metrics(meta, has_samples=longest.length > 0)
    gpu_code = GpuCode.of(tree)
    events: list[dict[str, Any]] = []
    if metrics.clock:
        events.append({"name": metrics.clock, "period": _period_us(traces, longest) if traces else 0})
    if has_gpu_metrics(metrics):
        events.append({"name": f"gpu={gpu_code.vendor}", "period": 0})
    title = meta.text(meta.record(layout.PAIR, meta.section("general"))[0]) or folder.resolve().name
    start_ns = span[0] if span else meta.path.stat().st_mtime_ns
    run = Manifest(
        tool_version=__version__,
        command=[title],
        working_directory=str(folder.resolve().parent),
        events=events,
        trace=span is not None,
        keep_recursion=True,
        host={"name": owners[0].host},
        started=datetime.fromtimestamp(start_ns // 10**9, UTC).isoformat(),
        environment={},
    )
    shared = Shared(folder, title, start_ns, tree.nodes, tree.unsampled, tree.no_activity, metrics, gpu_code)
    read = partial(read_process, shared=shared, warnings=_check_unread(folder))
    seconds = sum(profile.values.length + profile.samples.length for profile in everyone) / ROWS_PER_SECOND
    return Imported(run, owners, read, seconds, tree.named, names.sources)


def _period_us(traces: InputFile, samples: Rows) -> int:
    """The database does not say at what rate it was sampled."""
    time_ns = traces.rows(layout.SAMPLE, *samples)["time_ns"][:SAMPLES_FOR_A_PERIOD].astype(np.int64)
    return max(0, round(np.median(np.diff(time_ns)) / 1000)) if len(time_ns) > 1 else 0


def _check_unread(folder: Path) -> list[str]:
    """cct.db only repeats profile.db, but hpcviewer needs it."""
    try:
        InputFile(folder, layout.BY_CONTEXT)
    except HpcscopeError as error:
        return [f"{str(error).rpartition('; ')[0]}; nothing is lost, since {layout.PROFILES.name} has the same values"]
    return []
