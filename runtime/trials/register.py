"""Gives out the numbers of trials.

A register has one file for each trial, named by its number. Only exclusive creation and renaming decide anything,
since those are atomic on NFS too. Entries outlast their runs, so no number is given twice.
"""

import os

from hpcscope.runtime.json_text import json_text
from hpcscope.runtime.trials.project import place_in, project_of, register_of

FORMAT_VERSION = 1
NEXT = "next"  # where to start trying; it may lag, or be lost
MOST_DIGITS = 9


def as_number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) <= MOST_DIGITS else None


def numbers_in(register: str) -> list[int]:
    return sorted(number for name in os.listdir(register) if (number := as_number(name)))


class Enrolment:
    """A new run's place in its project. `number` is None if the register cannot be written."""

    def __init__(self, directory: str, working_directory: str) -> None:
        self.identity = os.urandom(8).hex()  # tells the run from a later one in the same directory
        self.number: int | None = None
        self.project = self.place = ""
        self._obstacle = "the working directory has been removed"
        try:
            if working_directory:
                self.project = project_of(working_directory)
                self.place = place_in(self.project, directory)
                self.number = _enrol(self.project, self.place, self.identity)
        except OSError as error:
            self._obstacle = f"the register of trials cannot be written ({error.strerror}); see XDG_STATE_HOME"

    @property
    def announcement(self) -> str:
        return f"this is trial {self.number}" if self.number else f"this run gets no number, since {self._obstacle}"

    def withdraw(self) -> None:
        """After the program failed to start. Its number is not given again."""
        if self.number:
            _try_unlink(os.path.join(register_of(self.project), str(self.number)))


def _try_unlink(path: str) -> None:
    try:
        os.unlink(path)
    except OSError:
        return


def _enrol(project: str, place: str, identity: str) -> int:
    register = register_of(project)
    if not os.path.isdir(register):
        _create(register, project)
    number = _first_to_try(register)
    while not _add(register, number, place, identity):
        number += 1
    _note_next(register, number + 1)
    return number


def _add(register: str, number: int, place: str, identity: str) -> bool:
    """False if the number is taken."""
    try:
        with open(os.path.join(register, str(number)), "xb") as file:
            file.write(json_text({"version": FORMAT_VERSION, "id": identity, "place": place}).encode() + b"\n")
    except FileExistsError:
        return False
    return True


def _first_to_try(register: str) -> int:
    try:
        with open(os.path.join(register, NEXT), "rb") as file:
            number = as_number(file.read(MOST_DIGITS).decode("latin-1"))
    except OSError:
        number = None
    return number or max(numbers_in(register), default=0) + 1


def _note_next(register: str, number: int) -> None:
    """In one write of a fixed length, so that a reader never finds it empty."""
    descriptor = os.open(os.path.join(register, NEXT), os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        os.write(descriptor, b"%0*d\n" % (MOST_DIGITS, number))
    finally:
        os.close(descriptor)


def _create(register: str, project: str) -> None:
    """It appears whole, with the trials that a moved or copied project brings along."""
    from hpcscope.runtime.trials.search import find_manifests

    os.makedirs(os.path.dirname(register), mode=0o700, exist_ok=True)
    draft = f"{register}.{os.urandom(6).hex()}.partial"
    os.mkdir(draft)
    try:
        if found := find_manifests(project):
            from hpcscope.runtime.trials.stored import inherited_entries

            for number, entry in inherited_entries(project, found).items():
                _add(draft, number, entry.place, entry.identity)
        # This also keeps it from being empty, and so from being replaced by another launch's draft.
        _note_next(draft, max(numbers_in(draft), default=0) + 1)
        os.rename(draft, register)
    except OSError:
        # If another launch was first, its register serves. If not, the next step fails too.
        for name in os.listdir(draft):
            os.unlink(os.path.join(draft, name))
        os.rmdir(draft)
