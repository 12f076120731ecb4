"""Opens a trace for the database's builder."""

import contextlib
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from hpcscope import __version__
from hpcscope.analysis.database.importing import Imported, ImportRequest
from hpcscope.analysis.formats.otf2.decoding import (
    UnreadableTraceError,
    decode_definitions,
    decode_events,
)
from hpcscope.analysis.formats.otf2.definitions import VENDORS, Definitions, Location, Paradigm
from hpcscope.analysis.formats.otf2.events import decoded
from hpcscope.analysis.formats.otf2.process import read_process
from hpcscope.analysis.formats.otf2.protocol import Batch, Job, Program, Task
from hpcscope.runtime.measurement import Manifest

# Rough figures, which only decide how many workers to start and what the progress bar expects.
MERGED_PER_SECOND = 3e6
EVENT_BYTES = 10


def read_run(request: ImportRequest) -> Imported:
    anchor, folder = request.path, request.scratch
    try:
        definitions = Definitions(decode_definitions(anchor, folder), anchor.stat().st_mtime_ns, request.remaps)
    except ValueError as error:
        raise UnreadableTraceError(anchor, str(error)) from None
    locations = [location for owner in definitions.owners for location in (*owner.threads, *owner.streams)]
    tasks = [_task(anchor, location) for location in locations]
    annotated = frozenset(number for number, region in definitions.regions.items() if region.paradigm in VENDORS)
    process_id = next((number for number, name in definitions.attributes.items() if name == "ProcessId"), None)
    decode_events(Job(anchor, folder, tasks, annotated, process_id), request.jobs)

    starts = (next(decoded(folder, location), None) for location in locations)
    first = next((one for one in starts if isinstance(one, Program) or (isinstance(one, Batch) and one.steps)), None)
    if first is None:
        raise UnreadableTraceError(anchor, f"{anchor.stem}/ holds no visit to a region")
    paradigms = {definitions.regions[number].paradigm for number in annotated}
    if not any(owner.streams for owner in definitions.owners):
        paradigms.discard(Paradigm.OPENCL)  # its functions are defined even if none is called
    vendors = {VENDORS[paradigm] for paradigm in paradigms}
    run = Manifest(
        tool_version=__version__,
        command=[definitions.strings[word] for word in first.words] if isinstance(first, Program) else [str(anchor)],
        working_directory=str(anchor.resolve().parent.parent),  # where Score-P puts its folder
        events=[{"name": f"gpu={vendor}", "period": 0} for vendor in sorted(vendors)],
        trace=True,
        keep_recursion=False,
        host={"name": definitions.owners[0].host},
        started=datetime.fromtimestamp(definitions.clock.start_ns // 10**9, UTC).isoformat(),
        environment={},
    )
    read = partial(read_process, anchor=anchor, folder=folder, definitions=definitions)
    seconds = sum(task.expected_events for task in tasks) / MERGED_PER_SECOND
    return Imported(run, definitions.owners, read, seconds, is_aligned=definitions.is_our_export)


def _task(anchor: Path, location: Location) -> Task:
    """Damage can make the library go round for ever. Not every writer counts all its events, but each takes a byte."""
    size = 0
    with contextlib.suppress(OSError):
        size = (anchor.with_suffix("") / f"{location.number}.evt").stat().st_size
    expected = min(location.events or size // EVENT_BYTES, size)
    return Task(location.number, expected, min(2 * expected, size) if location.events else size)
