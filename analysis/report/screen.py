"""Prints lines of styled spans: in colour and fitted on a terminal, plain and whole anywhere else."""

import os
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hpcscope.errors import printable
from hpcscope.runtime.launchers.rank import direct_rank

DIM = "dim"
BOLD = "bold"
COMMAND = "cyan"
WARNING = "yellow"

NARROWEST = 40


class Span(NamedTuple):
    text: str
    style: str = ""


Line = Sequence[Span]


class Glyphs(NamedTuple):
    branch: str
    last_branch: str
    stem: str
    calls: str
    called_by: str
    ellipsis: str
    plus_minus: str
    bar: str  # eighths of a cell, growing; empty where bars cannot be drawn


UNICODE = Glyphs("├─ ", "└─ ", "│  ", "→", "←", "…", "±", "▏▎▍▌▋▊▉█")
ASCII = Glyphs("|- ", "`- ", "|  ", ">", "<", "...", "+/-", "")


def cells(text: str) -> int:
    """How many columns of a terminal a text takes."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text
    )


def heat(share: float) -> str:
    return "bold red" if share >= 0.25 else "yellow" if share >= 0.05 else "" if share else DIM


class Screen:
    def __init__(self) -> None:
        self.width: int | None = None  # None unless it is a terminal
        self.glyphs = ASCII
        # Open MPI gives each rank a terminal, wherever the job's output goes.
        if sys.stdout.isatty() and direct_rank() is None:
            self.width = max(NARROWEST, os.get_terminal_size(sys.stdout.fileno()).columns or 80)
            if sys.stdout.encoding.lower().startswith("utf"):
                self.glyphs = UNICODE

    def show(self, lines: Iterable[Line]) -> None:
        """Every text passes here, so that nothing from a program or a source can act on the terminal."""
        if self.width is None:
            for line in lines:
                print("".join(printable(span.text) for span in line).rstrip())
            return

        from rich.console import Console
        from rich.text import Text

        console = Console(soft_wrap=True)
        for line in lines:
            text = Text.assemble(*((printable(span.text), span.style) for span in line))
            text.rstrip()
            console.print(text)

    def clip(self, text: str, width: int | None) -> str:
        """Cut the end of a text that is too wide."""
        text = printable(text)
        if width is None or cells(text) <= width:
            return text
        kept = text[: max(0, width)]
        while kept and cells(kept + self.glyphs.ellipsis) > width:
            kept = kept[:-1]
        return kept + self.glyphs.ellipsis

    def clip_start(self, text: str, width: int | None) -> str:
        return self.clip(printable(text)[::-1], width)[::-1]

    def bar(self, share: float, width: int) -> str:
        full, eighths = divmod(round(share * width * 8), 8)
        return (self.glyphs.bar[-1] * full + (self.glyphs.bar[eighths - 1] if eighths else "")).ljust(width)
