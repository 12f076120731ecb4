"""Opens a source's database, and has a process of its own build it if need be.

A build's workers would run the caller's script again, could not be started from inside a pool, and would draw progress
bars. The builder is this module, run as a program; it also gives back the build's memory when it ends.
"""

import contextlib
import operator
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import SupportsIndex

from hpcscope.analysis.api.failures import one_kind_of_error
from hpcscope.analysis.database.freshness import Inputs
from hpcscope.analysis.database.manifest import is_database
from hpcscope.analysis.database.places import FOLDER, open_if_fresh
from hpcscope.analysis.database.reader import Database
from hpcscope.command import run_command, say
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.measurement import is_measurement, open_measurement
from hpcscope.runtime.trials.choice import Chooser

SECONDS_TO_CLEAN_UP = 5


def find_source(source: str | os.PathLike[str] | SupportsIndex | None) -> Path:
    """A text is read as on the command line. An integer is always a trial, and a path object never."""
    chooser = Chooser(partial(say, "hpcscope"))
    if source is None:
        return chooser.one(None)
    if isinstance(source, SupportsIndex):
        return chooser.numbered(operator.index(source))
    word = os.path.expanduser(os.fsdecode(source))
    if "\0" in word:
        raise HpcscopeError(f"{source!r} is not a path; name a measurement directory or a database")
    return chooser.named(word) if isinstance(source, str) else Path(word)


def open_database(source: Path, jobs: int | None) -> tuple[Database, list[str]]:
    """Also gives what pyprof would have said on the way."""
    if is_measurement(source):
        measurement = open_measurement(source)
        if fresh := open_if_fresh(source / FOLDER, Inputs(measurement, measurement.fingerprint(), (), ())):
            return fresh, []
    elif is_database(source):
        return Database(source), []
    return _from_builder(source, jobs)


def _from_builder(source: Path, jobs: int | None) -> tuple[Database, list[str]]:
    command: list[str | Path] = [sys.executable, "-P", "-m", __name__, source, str(jobs or 0)]
    # A notebook may have found hpcscope by adding to its path.
    search_path = os.pathsep.join(filter(None, map(str, sys.path)))
    environment = os.environ | {"PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"}
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, env=environment) as builder,
    ):
        assert builder.stdout is not None
        try:
            answer = pickle.load(builder.stdout)
        except EOFError:
            builder.wait()
            errors.seek(0)
            *_, cause = ["killed, perhaps for want of memory", *errors.read().decode(errors="replace").splitlines()]
            raise HpcscopeError(f"the process that read {source} ended ({cause}); try `pyprof -j 1` on it") from None
        except BaseException:
            _stop(builder)
            raise
        if isinstance(answer, str):
            raise HpcscopeError(answer)
        path, notes = answer
        return Database(path), notes


def _stop(builder: subprocess.Popen[bytes]) -> None:
    """A notebook's interrupt may reach only this process."""
    builder.send_signal(signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        builder.wait(SECONDS_TO_CLEAN_UP)
    builder.kill()
    builder.wait()


def _build() -> int:
    from hpcscope.analysis.database.store import open_source
    from hpcscope.analysis.formats.importers import IMPORTERS

    # Nothing that a library or a worker prints may get into the answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    source, jobs = Path(sys.argv[1]), int(sys.argv[2]) or None
    notes: list[str] = []
    try:
        with one_kind_of_error(), open_source(source, jobs=jobs, importers=IMPORTERS, tell=notes.append) as database:
            pickle.dump((database.path, notes), answers)
            answers.flush()
            sys.stdin.read()  # a temporary database must last until the caller has mapped it
    except HpcscopeError as error:
        pickle.dump(str(error), answers)
    answers.close()
    return 0


if __name__ == "__main__":
    sys.exit(run_command("hpcscope", _build))
