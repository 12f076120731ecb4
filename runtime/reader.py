"""Reads one process's file: whole, damaged, or still being written."""

import itertools
import os
import shlex
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime import calls, io, memory, openmp, records, regions
from hpcscope.runtime.arrays import sorted_unique
from hpcscope.runtime.blocks import BadHeaderError, Block, BlockScan, read_header
from hpcscope.runtime.cache.files import is_simulated
from hpcscope.runtime.clock import LONGEST_RUN_NS, Clock
from hpcscope.runtime.contents import Contents
from hpcscope.runtime.gpu import metrics as gpu_metrics
from hpcscope.runtime.gpu.reader import gpu_losses, read_gpu_work
from hpcscope.runtime.linking import DEVICE_SIDE, MISSING, IdIndex, Profile
from hpcscope.runtime.liveness import can_see, host_name, is_alive
from hpcscope.runtime.model import Ending, Module, Process, Thread, TracePiece, Unreadable, Values
from hpcscope.runtime.mpi import reader as mpi_reader
from hpcscope.runtime.traces import read_calls
from hpcscope.runtime.waits import with_waits_in_progress

ENDINGS = {records.constant("ENDING_EXIT"): Ending.EXITED, records.constant("ENDING_EXEC"): Ending.EXEC}
LONGEST_EXIT_NS = 10**9
BLOCKS_PER_TRACE_PIECE = 32


def _ending(header: dict[str, Any]) -> Ending:
    recorded = ENDINGS.get(header["ending"])
    # After the exit handlers, stdio's last flush can still block.
    lingers = recorded is Ending.EXITED and time.monotonic_ns() - header["end_ns"] > LONGEST_EXIT_NS
    if (recorded is None or lingers) and is_alive(header):
        return Ending.RUNNING
    return recorded or Ending.UNFINISHED


def _read_contents(file: BinaryIO, header: dict[str, Any], ending: Ending) -> tuple[Contents, BlockScan]:
    scan = BlockScan(file, header)
    contents = Contents.of(scan)
    if ending is Ending.RUNNING or (ending is Ending.UNFINISHED and not can_see(header)):
        # What a record refers to may lie earlier in the file, and have been added after we passed.
        later = Contents.of(scan)
        contents = replace(
            contents, contexts=later.contexts, origins=later.origins, metrics=later.metrics, may_be_growing=True
        )
    return contents, scan


def _threads(contents: Contents, profile: Profile, clock: Clock, end_ns: int, ended: bool) -> list[Thread]:
    execs = sorted(clock.at(start) for start, _ in contents.programs)
    rows = {
        name: profile.context_index.rows(np.array([record[name] for _, record in contents.threads])).tolist()
        for name in ("last_context", "call_context")
    }
    threads: dict[int, Thread] = {}
    for (index, record), last_context, call_context in zip(contents.threads, *rows.values(), strict=True):
        start = clock.at(record["start_ns"])
        own_end = clock.at(record["end_ns"]) if record["end_ns"] else next((at for at in execs if at > start), None)
        thread = Thread(
            index=index,
            tid=record["tid"],
            name=record["name"].partition(b"\0")[0].decode(errors="replace"),
            start_ns=start,
            end_ns=max(start, own_end or end_ns),
            ended=ended or own_end is not None,
            last_context=None if last_context == MISSING else last_context,
            last_ns=max(start, clock.at(record["last_ns"])),
            call_context=None if call_context == MISSING else call_context,
            call_start_ns=0 if call_context == MISSING else clock.at(record["call_start_ns"]),
            **{
                name: record[name] % LONGEST_RUN_NS
                for name in ("overhead_ns", "dropped_samples", "dropped_trace_records")
            },
        )
        threads[index] = _after_exec(threads[index], thread) if index in threads else thread

    # A damaged file may have values or samples of a thread whose own record is lost.
    blocks = (
        contents.values
        + contents.samples
        + contents.tallies
        + contents.bins
        + contents.io_sums
        + contents.heap_sites
        + contents.region_events
        + contents.io_calls
        + contents.visits
    )
    owners = np.unique(profile.owner).tolist() if contents.tallies or contents.calls or contents.gpu_account else []
    for index in {*(block.thread for block in blocks), *owners} - {DEVICE_SIDE, *threads}:
        threads[index] = Thread(index, 0, "", clock.start, end_ns, ended, None, clock.start, 0, 0, 0)
    if threads:
        first = threads[min(threads)]
        threads[first.index] = replace(
            first,
            overhead_ns=first.overhead_ns + contents.gpu_account["overhead_ns"],
            dropped_trace_records=first.dropped_trace_records + contents.gpu_account["lost_trace_records"],
        )
    return [threads[index] for index in sorted(threads)]


def _after_exec(before: Thread, after: Thread) -> Thread:
    return replace(
        after,
        start_ns=min(before.start_ns, after.start_ns),
        overhead_ns=before.overhead_ns + after.overhead_ns,
        dropped_samples=before.dropped_samples + after.dropped_samples,
        dropped_trace_records=before.dropped_trace_records + after.dropped_trace_records,
    )


def _trace(path: Path, blocks: list[Block], contexts: IdIndex, clock: Clock) -> Iterator[TracePiece]:
    if not blocks:
        return
    with path.open("rb", buffering=0) as file:
        for thread, group in itertools.groupby(
            sorted(blocks, key=lambda block: block.thread), lambda block: block.thread
        ):
            latest = clock.start
            while batch := list(itertools.islice(group, BLOCKS_PER_TRACE_PIECE)):
                samples = np.concatenate(
                    [
                        records.unpack_trace(
                            os.pread(file.fileno(), block.used, block.offset), records.SAMPLE, block.base
                        )
                        for block in batch
                    ]
                )
                context = contexts.rows(samples["context"])
                time_ns = np.maximum.accumulate(
                    np.maximum(clock.at_each(samples["time_us"][context != MISSING] * np.uint64(1000)), latest)
                )
                if len(time_ns):
                    latest = int(time_ns[-1])
                    yield TracePiece(thread, time_ns, context[context != MISSING])


def _losses(header: dict[str, Any]) -> list[str]:
    losses = []
    if header["storage_error"] == records.constant("SIZE_LIMIT_REACHED"):
        losses.append("could not record everything (--max-size was reached)")
    elif header["storage_error"]:
        losses.append(f"could not record everything ({os.strerror(header['storage_error'] % 4096)})")
    if header["unmeasured_threads"]:
        losses.append(f"had {header['unmeasured_threads']} threads that could not be measured")
    if ENDINGS.get(header["ending"]) is Ending.EXEC:
        losses.append("went on as a program that was not measured: a static or setuid one, or one without LD_PRELOAD")
    return losses


def _read(path: Path, file: BinaryIO) -> Process:
    header = read_header(file)
    ending, clock = _ending(header), Clock(header)
    contents, scan = _read_contents(file, header, ending)
    profile = Profile(contents)
    gpu = read_gpu_work(path, contents, profile, clock)
    mpi = mpi_reader.read_mpi_work(path, contents, profile, clock, header["job_size"])

    times = ("start_ns", "last_ns", "call_start_ns", "end_ns")
    signs_of_life = [header["end_ns"], *(record[name] for _, record in contents.threads for name in times)]
    end_ns = max(map(clock.at, [*signs_of_life, time.monotonic_ns()] if ending is Ending.RUNNING else signs_of_life))
    threads = _threads(contents, profile, clock, end_ns, ending.by_itself)
    found = (source.read(path, contents, profile, clock, threads) for source in (regions, calls, io, memory))
    others = [recorded for recorded in found if recorded]
    unended = {thread.index for thread in threads if not thread.ended}
    waiting = {index: record for index, record in contents.threads if index in unended}
    commands = [command for _, command in contents.programs]
    name = os.path.basename(commands[-1][0]) if commands else "?"
    losses = [*_losses(header), *gpu_losses(contents, profile, gpu), *(loss for one in others for loss in one.losses)]
    who = f"rank {header['rank']} ({name})" if header["rank"] >= 0 else f"process {header['pid']} ({name})"
    warnings = [f"{who} {loss}" for loss in losses]
    warnings += [f"{who}: {note}" for note in dict.fromkeys(contents.notes)]
    if ending is Ending.UNFINISHED and (in_calls := sum(bool(record["call_context"]) for record in waiting.values())):
        lost = "how long they went on waiting is not known; see `pyprof where`"
        warnings.append(f"{who} had threads inside calls when last seen ({in_calls}), and {lost}")
    if scan.is_cut_short or scan.is_damaged or contents.is_damaged or profile.is_damaged:
        warnings.append(f"{path} is {'cut short' if scan.is_cut_short else 'damaged'}; what could be read is shown")

    metrics, values = profile.metrics, with_waits_in_progress(profile, waiting, header, clock.monotonic(end_ns))
    if gpu:
        values = Values.joined([values, gpu_metrics.tally_values(gpu.tallies, len(metrics))])
        metrics = [*metrics, *gpu_metrics.METRICS]
    if mpi:
        values = Values.joined([values, mpi_reader.bin_values(mpi.bins, len(metrics))])
        metrics = [*metrics, *mpi_reader.METRICS]
    for recorded in others:
        if recorded.values:
            values = Values.joined([values, recorded.values._replace(metric=recorded.values.metric + len(metrics))])
        metrics = [*metrics, *recorded.metrics]

    return Process(
        path=path,
        host=host_name(header),
        pid=header["pid"],
        parent_pid=header["parent_pid"],
        rank=header["rank"] if header["rank"] >= 0 else None,
        commands=commands,
        start_ns=clock.start,
        end_ns=end_ns,
        ending=ending,
        exit_status=header["exit_status"] if ending is Ending.EXITED and header["exit_status"] >= 0 else None,
        threads=threads,
        origins=profile.origins,
        metrics=metrics,
        contexts=profile.contexts,
        values=values,
        warnings=warnings,
        trace=lambda: _trace(path, contents.samples, profile.context_index, clock),
        was_paused=bool(header["pause_state"]),
        calls=lambda: read_calls(path, contents.calls, profile, clock),
        job_size=header["job_size"] or None,
        cpus=contents.cpus,
        openmp_events=(lambda: openmp.read_events(path, contents, profile, clock)) if contents.openmp_events else None,
        gpu=gpu,
        mpi=mpi,
        others=others,
    )


def read_process(path: Path) -> Process | Unreadable:
    process = _read_file(path)
    if isinstance(process, Unreadable) or not is_simulated(path):
        return process

    from hpcscope.runtime.cache.reader import with_simulation

    return with_simulation(process)


def _read_file(path: Path) -> Process | Unreadable:
    try:
        if path.is_symlink() and not path.exists():
            collect = f"pyrun --collect {shlex.quote(str(path.parent.parent))}"
            raise BadHeaderError(f"is still on scratch storage; run `{collect}` on {path.name.rsplit('-', 2)[0]}")
        if not path.is_file():  # opening a pipe would hang
            raise BadHeaderError("is not a file")
        with path.open("rb", buffering=0) as file:
            return _read(path, file)
    except BadHeaderError as error:
        return Unreadable(path, f"{path} {error}")
    except OSError as error:
        return Unreadable(path, f"{path} cannot be read: {error.strerror}")


def sampled_addresses(path: Path) -> dict[Module, NDArray[np.uint64]]:
    """The distinct link-time addresses that a process's contexts have in each module."""
    process = read_process(path)
    if isinstance(process, Unreadable):
        return {}
    order = np.argsort(process.contexts.origin, kind="stable")
    bounds = np.searchsorted(process.contexts.origin[order], np.arange(len(process.origins) + 1))
    return {
        origin: sorted_unique(process.contexts.address[order[start:end]])
        for origin, start, end in zip(process.origins, bounds[:-1], bounds[1:], strict=True)
        if isinstance(origin, Module) and end > start
    }
