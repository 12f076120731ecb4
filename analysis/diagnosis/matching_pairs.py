"""Pairs the pieces of code of several runs, where names alone do not tell which is which.

A database holds only the code that was sampled, so "the second loop" means nothing. Its text and its place do.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import SourceState
from hpcscope.analysis.database.trees import NONE

MOST_PAIRS = 10_000  # that are weighed in one family; a larger one is paired in order
MOST_LINES = 60  # of a piece's text


class Source:
    """The text of a run's files, where it is still what was compiled."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.lines = cache(self._lines)
        self.block = cache(self._block)

    def _lines(self, file: int) -> list[str]:
        if file == NONE or self._database.files[file].state != SourceState.COPIED:
            return []
        return (self._database.source_text(file) or "").split("\n")

    def _block(self, file: int, line: int) -> frozenset[str]:
        """Two lines, since the second may be a brace or a directive's loop, and the rest that is indented further."""
        lines = [text.expandtabs() for text in self.lines(file)[line - 1 : line + MOST_LINES] if line and text.strip()]
        margin = _indentation(lines[0]) if lines else 0
        body = takewhile(lambda text: _indentation(text) > margin, lines[2:])
        return frozenset("".join(text.split()) for text in (*lines[:2], *body)) - {"{", "}"}


def _indentation(text: str) -> int:
    return len(text) - len(text.lstrip())


class Piece(NamedTuple):
    """A function or a loop of one run."""

    family: Hashable  # only pieces of one family can be the same
    traits: tuple[Hashable, ...]  # those with more of these in common are paired first
    name: str
    file: int  # its number in all runs, or NONE
    position: int  # in its function or file
    build: str  # of its module, if known
    line: int
    own_file: int  # in its run's database
    callees: frozenset[int] = frozenset()


class Run(NamedTuple):
    pieces: Sequence[Piece]
    source: Source
    files: frozenset[int]


class _Seen(NamedTuple):
    number: int  # in its run for a newcomer, else in all runs
    piece: Piece
    run: Run

    @property
    def text(self) -> frozenset[str]:
        return self.run.source.block(self.piece.own_file, self.piece.line)


def pair(runs: Sequence[Run]) -> list[list[int]]:
    """For each run, a number for each of its pieces. They count up from 0, and the same code has the same number."""
    known: dict[Hashable, dict[int, _Seen]] = defaultdict(dict)
    numbered = []
    count = 0
    for run in runs:
        families = defaultdict(list)
        for index, piece in enumerate(run.pieces):
            families[piece.family].append(_Seen(index, piece, run))
        numbers = [NONE] * len(run.pieces)
        for family, newcomers in families.items():
            for old, new in _pairs(list(known[family].values()), newcomers):
                numbers[new.number] = old.number
            for new in newcomers:
                if numbers[new.number] == NONE:
                    numbers[new.number], count = count, count + 1
                known[family][numbers[new.number]] = new._replace(number=numbers[new.number])
        numbered.append(numbers)
    return numbered


def _pairs(olds: list[_Seen], news: list[_Seen]) -> Iterator[tuple[_Seen, _Seen]]:
    """Within each file first. What is left may have moved to another, or have no file in one of the runs."""
    by_file: dict[int, tuple[list[_Seen], list[_Seen]]] = defaultdict(lambda: ([], []))
    for side, members in enumerate((olds, news)):
        for member in members:
            by_file[member.piece.file][side].append(member)
    left: tuple[list[_Seen], list[_Seen]] = [], []
    for sides in by_file.values():
        found = _best_pairs(*sides)
        yield from found
        for side, members in enumerate(sides):
            taken = {couple[side].number for couple in found}
            left[side].extend(member for member in members if member.number not in taken)
    yield from _best_pairs(*left)


def _best_pairs(olds: list[_Seen], news: list[_Seen]) -> list[tuple[_Seen, _Seen]]:
    olds, news = (sorted(side, key=lambda one: (one.piece.position, one.piece.name)) for side in (olds, news))
    if len(olds) * len(news) > MOST_PAIRS:
        return _in_order(olds, news)
    candidates = [(i, j) for i, old in enumerate(olds) for j, new in enumerate(news) if _may_be_same(old, new)]

    def unlikeness(candidate: tuple[int, int]) -> tuple[float, ...]:
        i, j = candidate
        old, new = olds[i].piece, news[j].piece
        traits = sum(one != other for one, other in zip(old.traits, new.traits, strict=True))
        text = len(olds[i].text & news[j].text) / (len(olds[i].text | news[j].text) or 1)
        if len(olds) == len(news):
            return traits, -text, abs(i - j)
        return traits, -text, not old.callees & new.callees, abs(old.position - new.position), old.name != new.name

    partner: dict[int, int] = {}
    taken = set()
    for i, j in sorted(candidates, key=unlikeness) if len(candidates) > 1 else candidates:
        if i not in partner and j not in taken:
            partner[i] = j
            taken.add(j)
    return [(olds[i], news[j]) for i, j in partner.items()]


def _in_order(olds: list[_Seen], news: list[_Seen]) -> list[tuple[_Seen, _Seen]]:
    if len(olds) == len(news):
        return list(zip(olds, news, strict=True))
    places = {(old.piece.name, old.piece.position): old for old in olds}
    return [(old, new) for new in news if (old := places.pop((new.piece.name, new.piece.position), None))]


def _may_be_same(old: _Seen, new: _Seen) -> bool:
    before, after = old.piece, new.piece
    if NONE in (before.file, after.file):
        return before.name == after.name or not (before.build == after.build != "" and before.file == after.file)
    if before.file != after.file:
        # Namesakes, if both files are in both runs.
        return before.file not in new.run.files or after.file not in old.run.files
    if (before.name, before.line) == (after.name, after.line):
        return True
    # Nothing moves within one build.
    return not before.build == after.build != ""
