"""Runs the decoder, and outlives its crashes."""

import contextlib
import os
import pickle
import selectors
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from hpcscope.analysis.formats.otf2.protocol import BATCH_EVENTS, DEFINITIONS_FILE, LOCATION_DONE, Job
from hpcscope.errors import HpcscopeError
from hpcscope.extras import require
from hpcscope.progress import track
from hpcscope.workers import worker_count

DECODER = f"{__package__}.decoder"
EVENTS_PER_SECOND = 1e6  # a rough rate, which only decides how many decoders to start
# Past the end of a truncated file the library reads what malloc gave it. With this, glibc gives zeros, which stop it.
ZEROED_MEMORY = {"MALLOC_PERTURB_": "255"}


class UnreadableTraceError(HpcscopeError):
    def __init__(self, anchor: Path, cause: str) -> None:
        super().__init__(f"{anchor} cannot be read as an OTF2 trace ({cause}); copy all of its folder again")


@contextlib.contextmanager
def _decoder(job: Job, errors: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryFile(dir=job.folder) as orders:
        pickle.dump(job._replace(anchor=job.anchor.absolute(), folder=job.folder.absolute()), orders)
        orders.seek(0)
        command, environment = [sys.executable, "-P", "-m", DECODER], os.environ | ZEROED_MEMORY
        child = subprocess.Popen(command, stdin=orders, stdout=subprocess.PIPE, stderr=errors, env=environment)
    with child:
        try:
            yield child
        finally:
            child.kill()


def _complaints(errors: IO[bytes]) -> list[str]:
    errors.seek(0)
    return errors.read().decode(errors="replace").strip().splitlines() or ["the OTF2 library crashed"]


def decode_definitions(anchor: Path, folder: Path) -> dict[str, list[tuple[Any, ...]]]:
    require("otf2", f"reading {anchor}")
    with tempfile.TemporaryFile(dir=folder) as errors, _decoder(Job(anchor, folder, None), errors) as child:
        if status := child.wait():
            complaints = _complaints(errors)
            if any("conflicts with current reader version" in line for line in complaints):
                raise HpcscopeError(f"{anchor} is too new for the installed otf2; run `pip install --upgrade otf2`")
            raise UnreadableTraceError(anchor, complaints[-1] if status > 0 else "the OTF2 library crashed")
    definitions: dict[str, list[tuple[Any, ...]]] = pickle.loads((folder / DEFINITIONS_FILE).read_bytes())
    return definitions


def decode_events(job: Job, jobs: int | None) -> None:
    """Leaves a file for each location in the job's folder."""
    tasks = sorted(job.tasks or [], key=lambda task: -task.expected_events)
    workers = worker_count(jobs, len(tasks), sum(task.expected_events for task in tasks) / EVENTS_PER_SECOND)
    shares = [job._replace(tasks=tasks[first::workers]) for first in range(workers)]
    steps = sum(task.expected_events // BATCH_EVENTS + 1 for task in tasks)
    for _ in track(_steps_of(shares), "Reading the trace", steps):
        pass


def _steps_of(shares: list[Job]) -> Iterator[int]:
    with contextlib.ExitStack() as cleanup:
        running = cleanup.enter_context(selectors.DefaultSelector())

        def start(job: Job) -> None:
            if job.tasks:
                own = cleanup.enter_context(contextlib.ExitStack())
                errors = own.enter_context(tempfile.TemporaryFile(dir=job.folder))
                child = own.enter_context(_decoder(job, errors))
                assert child.stdout
                running.register(child.stdout, selectors.EVENT_READ, (job, child, errors, own, bytearray()))

        for share in shares:
            start(share)
        while running.get_map():
            for key, _ in running.select():
                job, child, errors, own, said = key.data
                if news := os.read(key.fd, 4096):
                    said += news
                    yield from news
                    continue
                running.unregister(key.fileobj)
                if child.wait() > 0:
                    raise HpcscopeError(f"{job.anchor} could not be decoded: {_complaints(errors)[-1]}")
                own.close()
                # A crash costs the rest of one location.
                start(job._replace(tasks=job.tasks[said.count(LOCATION_DONE) + 1 :]))
