"""Finds the run that a user means by a trial's number, or by naming none."""

import os
import shlex
import textwrap
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hpcscope.errors import HpcscopeError
from hpcscope.runtime.trials.register import as_number

if TYPE_CHECKING:
    from hpcscope.runtime.trials.history import History, Trial

LONGEST_COMMAND = 60


class TooFewTrialsError(HpcscopeError):
    """The commands treat this as a missing argument."""


def is_trial_number(word: str) -> bool:
    """A path that exists wins."""
    return as_number(word) is not None and not os.path.lexists(word)


class Chooser:
    """`tell` hears which trials were taken. A path costs no look at the register."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell

    @cached_property
    def _history(self) -> "History":
        from hpcscope.runtime.trials.history import read_history

        return read_history()

    def named(self, word: str) -> Path:
        return self.numbered(int(word)) if is_trial_number(word) else Path(word)

    def numbered(self, number: int) -> Path:
        project, trials, lost = self._history
        if trial := next((trial for trial in trials if trial.number == number), None):
            return self._take(trial)
        if number in lost:
            raise HpcscopeError(
                f"trial {number} is no longer in {lost[number]}: it was removed, moved or damaged; "
                "name its directory, or see `pyprof list`"
            )
        raise HpcscopeError(f"{number} does not exist, as a path or as a trial of {project}; see `pyprof list`")

    def latest(self, count: int = 1) -> list[tuple[str, Path]]:
        """The oldest first, each with the word that would have named it."""
        project, trials, _ = self._history
        if len(trials) < count:
            cause = f"{project} has {'only one trial' if trials else 'no trials'}"
            raise TooFewTrialsError(f"{cause}; name a measurement directory or a database, or measure with pyrun")
        return [(_word_for(trial), self._take(trial)) for trial in trials[-count:]]

    def one(self, word: str | None) -> Path:
        return self.latest()[0][1] if word is None else self.named(word)

    def _take(self, trial: "Trial") -> Path:
        command = textwrap.shorten(shlex.join(trial.manifest.command), LONGEST_COMMAND, placeholder=" ...")
        self._tell(f"using {f'trial {trial.number}, ' if trial.number else ''}{trial.path} ({command})")
        return trial.path


def _word_for(trial: "Trial") -> str:
    return str(trial.number if is_trial_number(str(trial.number)) else trial.path)
