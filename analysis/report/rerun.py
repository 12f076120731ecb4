"""Spells the command that measures a run again, with a trace."""

import os
import shlex
from typing import Any

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ProcessRow
from hpcscope.analysis.database.selection import CPUTIME, DEFAULT_METRICS
from hpcscope.runtime.events import DEFAULT_PERIOD_US
from hpcscope.runtime.measurement import Manifest
from hpcscope.runtime.mpi.model import MPI_CALL


def how_to_trace(database: Database, *options: str) -> str:
    """All ranks are measured, since the waits of some have their causes in the others."""
    run = database.manifest.run
    words = ["pyrun", "-t", *_options(run), *options, *["--"] * "".join(run.command).startswith("-"), *run.command]
    where = "" if os.path.realpath(".") == run.working_directory else f" in {run.working_directory}"
    rank = next((one for one in database.processes if one.rank is not None and _ran(one, run.command)), None)
    if rank is None or rank.job_size == 1:
        return f"`{shlex.join(words)}`{where}"
    if rank.job_size and any(row.kind == MPI_CALL for row in database.functions):
        return f"`mpiexec -n {rank.job_size} {shlex.join(words)}`{where}, or under your own launcher as before"
    return f"`{shlex.join(words)}`{where}, under the same launcher as before"


def _ran(process: ProcessRow, command: list[str]) -> bool:
    """Whether pyrun started it. A script comes after its interpreter, and with its path."""
    own = process.commands[0][-len(command) :] if process.commands else []
    return list(map(os.path.basename, own)) == list(map(os.path.basename, command))


def _options(run: Manifest) -> list[str]:
    events = [_spell_event(event) for event in run.events]
    words = [] if events == [CPUTIME] else [word for event in events for word in ("-e", event)]
    for flag, seconds in (("--delay", run.delay), ("--duration", run.duration)):
        if seconds:
            words += [flag, f"{seconds:f}".rstrip("0").rstrip(".")]
    return words + ["-r"] * run.keep_recursion


def _spell_event(event: dict[str, Any]) -> str:
    name, period = event["name"], event["period"]
    if event.get("frequency"):
        return f"{name}@f{event['frequency']}"
    is_usual = not period or (name in DEFAULT_METRICS and period == DEFAULT_PERIOD_US)
    return str(name) if is_usual else f"{name}@{period}"
