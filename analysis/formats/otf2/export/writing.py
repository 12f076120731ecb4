"""Puts the parts together. Events go first, since they decide what has to be defined."""

from itertools import chain
from pathlib import Path

from hpcscope import __version__
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.formats.otf2.export.archive import Archive
from hpcscope.analysis.formats.otf2.export.encoding import encoding
from hpcscope.analysis.formats.otf2.export.messages import Mpi
from hpcscope.analysis.formats.otf2.export.streams import write_streams
from hpcscope.analysis.formats.otf2.export.teams import Teams
from hpcscope.analysis.formats.otf2.export.threads import Threads
from hpcscope.analysis.formats.otf2.protocol import Closing
from hpcscope.analysis.formats.timeline import Timeline
from hpcscope.errors import HpcscopeError
from hpcscope.progress import track


def write_archive(selection: Selection, folder: Path) -> list[str]:
    lines = Timeline(selection.database)
    if not selection.profiles:
        raise HpcscopeError("this run has no thread to export; see what `pyprof summary` says of it")
    with encoding(folder) as encoder:
        archive = Archive(selection, encoder)
        system = archive.system
        # The ranks come first: ViTE takes a rank for the number of its location, as it is with Score-P.
        mpi = Mpi(archive, folder)
        for profile in chain.from_iterable(system.profiles.values()):
            system.add_thread(profile)
        for absent in system.absent:
            encoder.end(absent)
        write_streams(archive)
        threads = Threads(archive, lines, mpi)
        for own in track(system.profiles.values(), "Writing the trace", len(system.profiles)):
            teams = Teams(archive, own)
            for profile in own:
                threads.write(profile, teams)

        system.define_locations(encoder.counts)
        first_ns = encoder.first_ns
        archive.catalog.add("ClockProperties", 10**9, first_ns, encoder.last_ns - first_ns, first_ns)
        is_whole = _is_whole(selection)
        properties = {
            "OTF2::MPI_COMMUNICATION_COMPLETE": is_whole and not mpi.unnamed,
            "OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE": is_whole,
        }
        encoder.close(Closing(archive.catalog.in_order(), f"hpcscope {__version__}", properties))
    left_out = {"whose other side is outside the export": mpi.cut, "with an unknown partner": mpi.unnamed}
    notes = [
        f"left out the sends, receives and collectives {why}: {count:,}" for why, count in left_out.items() if count
    ]
    return [*archive.notes, *notes]


def _is_whole(selection: Selection) -> bool:
    database = selection.database
    has_all = selection.is_chosen.all() and not database.scope and not database.manifest.run.measures_part
    has_ended = all(row.exit_status is not None for row in database.processes)
    return bool(has_all and has_ended and not any(row.dropped_trace_records for row in database.profiles))
