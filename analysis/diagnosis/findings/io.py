"""The rule about reads and writes that are too small to be worth a system call each."""

import numpy as np

from hpcscope.analysis.database.schema import IoSums
from hpcscope.analysis.database.trees import Mask, sum_by
from hpcscope.analysis.diagnosis.findings.evidence import Evidence
from hpcscope.analysis.diagnosis.findings.finding import Finding
from hpcscope.runtime.io import IO_TIME, OTHER_FILES, Kind
from hpcscope.runtime.traces import take

MANY_CALLS = 1000
TINY_BITS = 9
# A longer write to a pipe, socket or terminal is waiting for its reader.
WRITE_NS = 100_000

_WORDS = {
    Kind.READ: ("reads", "Read 64 KiB or more at a time, or through a buffered stream."),
    Kind.WRITE: (
        "writes",
        "Write 64 KiB or more at a time, or through a fully buffered stream that is seldom flushed.",
    ),
    Kind.FLUSH: ("flushes", "Flush less often; in C++, end lines with '\\n' in place of std::endl."),
}


def _could_be_joined(evidence: Evidence, rows: IoSums) -> Mask:
    """A read from anything but a file gets what has arrived. Runtimes wake their threads with tiny writes."""
    paths = (row.path for row in evidence.database.io_paths)
    is_file = np.array([path.startswith("/") or path == OTHER_FILES for path in paths], bool)[rows.path]
    is_output = (rows.kind != Kind.READ) & ~evidence.code.in_runtime[rows.context]
    return np.asarray(is_file | (is_output & (rows.total_ns < WRITE_NS * rows.calls)))


def tiny_calls(evidence: Evidence) -> Finding | None:
    if (evidence.selection.total_of(IO_TIME) or 0) < evidence.least_gain:
        return None
    rows = evidence.selection.rows_of(IoSums)
    is_tiny = np.isin(rows.kind, list(_WORDS)) & (rows.size_bits > 0) & (rows.size_bits <= TINY_BITS)
    rows = take(rows, is_tiny & _could_be_joined(evidence, rows))
    counts, times = (sum_by(rows.profile, one, len(evidence.process_of)) for one in (rows.calls, rows.total_ns))
    times *= counts >= MANY_CALLS
    if not times.any():
        return None
    worst = int(times.argmax())
    rows = take(rows, rows.profile == worst)
    kind = Kind(int(np.bincount(rows.kind, rows.total_ns).argmax()))
    rows = take(rows, rows.kind == kind)
    noun, advice = _WORDS[kind]
    count, time = float(rows.calls.sum()), float(rows.total_ns.sum())
    path = evidence.database.io_paths[int(np.bincount(rows.path, rows.total_ns).argmax())].path
    return Finding(
        "tiny_io",
        f"Many tiny {noun} in {{here:place}}",
        f"One thread spends {{time:time}} on {{count:,.0f}} {noun} of {{size:bytes}} on average",
        f"Most of that is on {{path}}. Each costs a system call whatever its size. {advice}",
        {"time": time, "count": count, "size": rows.bytes.sum() / count, "path": path},
        evidence.saving(evidence.longest_thread(times)),
        evidence.code.heaviest_site(evidence.code.source_site[rows.context], rows.total_ns),
        evidence.database.profiles[worst].rank,
        ("io",),
    )
