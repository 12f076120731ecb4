"""Turns the words that name runs into paths: a trial's number, or no word for the latest."""

import os
from collections.abc import Callable
from pathlib import Path

from hpcscope.analysis.arguments.options import Verb
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.trials.choice import Chooser, TooFewTrialsError, is_trial_number


def holds_a_run(word: str) -> bool:
    """A project may well have a folder or a file that is named like a verb or a function."""
    if not os.path.exists(word):
        return False
    # Imported late: help and most usage errors need neither numpy nor Arrow.
    from hpcscope.analysis.database.manifest import is_database
    from hpcscope.analysis.database.schema import Contexts, file_name
    from hpcscope.analysis.formats.importers import IMPORTERS
    from hpcscope.runtime.measurement import is_measurement

    path = Path(word)
    try:
        is_ours = is_measurement(path) or is_database(path) or (path / file_name(Contexts)).is_file()
        return is_ours or any(importer.find(path) for importer in IMPORTERS)
    except (OSError, HpcscopeError):
        return True  # opening it will say what is wrong


def _names_a_run(word: str) -> bool:
    return is_trial_number(word) or holds_a_run(word)


def source_and_operand(verb: Verb, words: list[str], tell: Callable[[str], None]) -> tuple[Path, str | None]:
    """The two may come in either order, and either may be left out."""
    chooser = Chooser(tell)
    match words:
        case [first, second]:
            is_reversed = not _names_a_run(first) and (_names_a_run(second) or os.path.isdir(second))
            return (chooser.named(second), first) if is_reversed else (chooser.named(first), second)
        case [word] if verb.operand and not _names_a_run(word):
            try:
                return chooser.one(None), word
            except TooFewTrialsError as error:
                raise HpcscopeError(f"{word} does not exist as a run, and {error}") from None
    return chooser.one(words[0] if words else None), None


def several_sources(verb: Verb, words: list[str], tell: Callable[[str], None]) -> tuple[list[str], list[Path]]:
    """Their names and paths. The latest trials stand in for the last ones that the verb needs."""
    assert verb.runs
    chooser = Chooser(tell)
    runs = [(word, chooser.named(word)) for word in words]
    if (missing := max(1, verb.runs[1]) - len(words)) > 0:
        latest = chooser.latest(missing)
        if runs and os.path.realpath(runs[-1][1]) == os.path.realpath(latest[0][1]):
            raise TooFewTrialsError(f"{words[-1]} is the latest trial itself; name both runs, or neither")
        runs += latest
    return [name for name, _ in runs], [path for _, path in runs]
