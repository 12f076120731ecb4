"""Lists a project's trials. The register says where each was put, and a run's own manifest says which one it is."""

import heapq
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from hpcscope.errors import HpcscopeError
from hpcscope.runtime.directory import MANIFEST
from hpcscope.runtime.measurement import Manifest
from hpcscope.runtime.trials.project import project_of
from hpcscope.runtime.trials.search import find_manifests
from hpcscope.runtime.trials.stored import DAMAGE, Label, inherited_entries, load, read_entries


@dataclass(frozen=True)
class Trial:
    number: int | None  # None for a run that the register lacks
    path: Path  # relative to the working directory if it is below that
    manifest: Manifest
    label: Label


class History(NamedTuple):
    project: Path
    trials: list[Trial]  # the oldest first
    lost: dict[int, Path]  # where the trials were that have been removed, damaged or taken away


def read_history() -> History:
    """The trials of the working directory's project. Writes nothing."""
    try:
        here = os.getcwd()
    except FileNotFoundError:
        raise HpcscopeError("the working directory has been removed; change to the project's folder") from None
    project = project_of(here)
    found = find_manifests(project)
    entries = read_entries(project)
    if entries is None:
        entries = inherited_entries(project, found)
    runs = _read_runs(project, [*(entry.place for entry in entries.values()), *found])

    def nearby(path: Path) -> Path:
        return path.relative_to(here) if path.is_relative_to(here) else path

    by_identity = {run.label.identity: run for run in runs.values()}
    numbered, lost = [], {}
    for number, entry in sorted(entries.items()):
        run = runs.get(entry.place)
        if not run or run.label.identity != entry.identity:
            run = by_identity.get(entry.identity)
        if run:
            numbered.append(replace(run, number=number))
        else:
            lost[number] = nearby(Path(project, entry.place))
    known = {entry.identity for entry in entries.values()}
    others = [
        run
        for place, run in runs.items()
        if run.label.identity not in known and (os.sep not in place or run.label.was_made_at(place))
    ]
    trials = heapq.merge(numbered, sorted(others, key=_start), key=_start)
    return History(Path(project), [replace(trial, path=nearby(trial.path)) for trial in trials], lost)


def _start(trial: Trial) -> tuple[str, int]:
    return trial.manifest.started, trial.label.start_ns


def _read_runs(project: str, places: Iterable[str]) -> dict[str, Trial]:
    """By place, and as yet without numbers."""
    runs = {}
    for place in dict.fromkeys(places):
        path = Path(project, place)
        try:
            stored = load(path / MANIFEST)
            runs[place] = Trial(None, path, Manifest.from_json(stored), Label.from_manifest(stored))
        except DAMAGE:
            continue
    return runs
