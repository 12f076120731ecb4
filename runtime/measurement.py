"""Opens a measurement directory."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpcscope.errors import FormatTooNewError, HpcscopeError
from hpcscope.runtime import directory
from hpcscope.runtime.blocks import change_marker
from hpcscope.runtime.cache.files import simulation_markers
from hpcscope.runtime.cache.metrics import Simulation
from hpcscope.runtime.collect import collect
from hpcscope.runtime.events import CACHE


@dataclass(frozen=True)
class Manifest:
    """What pyrun knew when it started the program."""

    tool_version: str
    command: list[str]
    working_directory: str
    # Each has a "name", and a "period" (microseconds for a clock, else events) or, where that is 0, a "frequency".
    events: list[dict[str, Any]]
    trace: bool
    keep_recursion: bool
    host: dict[str, Any]  # "name", "machine", "kernel", "cpus"
    started: str  # ISO 8601, UTC
    environment: dict[str, str]  # the known performance settings only
    # Only part of the run is measured: after a delay, for a duration (both in seconds), or once the program asks.
    delay: float | None = None
    duration: float | None = None
    start_paused: bool = False  # in a database, also if the program paused the measurement without -ds
    # Only some ranks are measured: those from each first to each last, or a numerator's of every denominator.
    ranks: list[list[int]] | None = None
    fraction: list[int] | None = None

    @property
    def measures_part(self) -> bool:
        return bool(self.delay or self.duration is not None or self.start_paused)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Manifest":
        """Raises KeyError, TypeError or ValueError if it is damaged."""
        for event in stored["events"]:
            if event["name"] == CACHE:
                Simulation.from_json(event)
        return cls(
            tool_version=str(stored["tool_version"]),
            command=[str(argument) for argument in stored["command"]],
            working_directory=str(stored["working_directory"]),
            events=[
                {**event, "name": str(event["name"]), "period": int(event["period"])} for event in stored["events"]
            ],
            trace=bool(stored["trace"]),
            keep_recursion=bool(stored["keep_recursion"]),
            host=dict(stored["host"]),
            started=str(stored["started"]),
            environment=dict(stored["environment"]),
            delay=None if stored.get("delay") is None else float(stored["delay"]),
            duration=None if stored.get("duration") is None else float(stored["duration"]),
            start_paused=bool(stored.get("start_paused")),
            ranks=[_pair(span) for span in stored.get("ranks") or []] or None,
            fraction=_pair(stored["fraction"], least=1) if stored.get("fraction") else None,
        )


def _pair(stored: Any, least: int = 0) -> list[int]:
    first, second = map(int, stored)
    if not least <= first <= second < 2**31:
        raise ValueError(f"{stored} is no choice of ranks")
    return [first, second]


@dataclass(frozen=True)
class Measurement:
    path: Path
    manifest: Manifest

    def process_files(self) -> list[Path]:
        """What `read_process` reads, in a stable order."""
        return sorted((self.path / directory.PROCESSES).glob(f"*{directory.PROCESS_SUFFIX}"))

    def fingerprint(self) -> str:
        """Changes whenever the recorded data does. Take it before reading the data that it stands for."""
        markers = [(path.name, change_marker(path)) for path in self.process_files()]
        markers += simulation_markers(self.path)
        return hashlib.sha256(repr((self.manifest, markers)).encode()).hexdigest()


def is_measurement(path: Path) -> bool:
    try:
        return (path / directory.MANIFEST).is_file()
    except PermissionError:
        raise HpcscopeError(f"{path} cannot be read; ask its owner for access, as by `chmod -R a+rX`") from None


def open_measurement(path: Path) -> Measurement:
    """Also fetches what killed processes left on this host's scratch storage."""
    if not path.exists():
        raise HpcscopeError(f"{path} does not exist; name a directory that pyrun made")
    if not is_measurement(path):
        raise HpcscopeError(
            f"{path} is not a measurement directory: it has no {directory.MANIFEST}; make one with `pyrun COMMAND`"
        )
    manifest = read_manifest(path / directory.MANIFEST)
    collect(path)
    return Measurement(path, manifest)


def read_manifest(path: Path) -> Manifest:
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > directory.FORMAT_VERSION:
            raise FormatTooNewError(path, stored["version"], directory.FORMAT_VERSION)
        return Manifest.from_json(stored)
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise HpcscopeError(f"{path} is damaged ({cause}); restore it, or copy one from a like run") from None
