"""Draws who sent how much to whom: in figures for a few ranks, and as a map for many."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hpcscope.analysis.database.trees import Amounts, sum_by
from hpcscope.analysis.diagnosis.mpi import Traffic
from hpcscope.analysis.report.layout import WIDTH
from hpcscope.analysis.report.screen import BOLD, DIM, Line, Screen, Span, heat
from hpcscope.analysis.report.units import count, spell_bytes, terse

MOST_CELLS = 32  # along each side
MOST_IN_FIGURES = 8
FIGURE_WIDTH = 7
MAP_CELL_WIDTH = 2
CELLS_PER_LABEL = 4
CORNER = "From\\To"


def matrix_lines(screen: Screen, traffic: Traffic, senders: Sequence[int]) -> Iterator[Line]:
    down, across = np.array(senders, np.int64), np.union1d(senders, traffic.receiver)
    room = (screen.width or WIDTH) - len(CORNER) - 1
    most_cells = min(MOST_CELLS, room // MAP_CELL_WIDTH)
    tall, wide = (math.ceil(len(ranks) / most_cells) for ranks in (down, across))
    rows, columns = down[::tall].tolist(), across[::wide].tolist()
    cell = np.searchsorted(down, traffic.sender) // tall * len(columns)
    cell += np.searchsorted(across, traffic.receiver) // wide
    sent, used = (
        sum_by(cell, amounts, len(rows) * len(columns)).reshape(len(rows), -1)
        for amounts in (traffic.bytes, traffic.messages)
    )

    yield [Span("Bytes sent point to point", BOLD)]
    if len(across) <= min(MOST_IN_FIGURES, room // FIGURE_WIDTH):
        yield [Span(CORNER + "".join(str(rank).rjust(FIGURE_WIDTH) for rank in columns), BOLD)]
        yield from _rows(rows, sent, used, in_figures=True)
        return
    labels = "".join(str(rank).ljust(CELLS_PER_LABEL * MAP_CELL_WIDTH) for rank in columns[::CELLS_PER_LABEL])
    yield [Span(screen.clip(f"{CORNER} {labels}".rstrip(), screen.width), BOLD)]
    yield from _rows(rows, sent, used, in_figures=False)
    legend = f"1-9: ninths of {spell_bytes(sent.max())}, rounded; 0: less"
    if wide > 1:
        legend += f"; a cell is {tall:,} by {count(wide, 'rank')}"
    yield [Span(screen.clip(legend, screen.width), DIM)]


def _rows(ranks: list[int], sent: Amounts, used: Amounts, *, in_figures: bool) -> Iterator[Line]:
    most = sent.max() or 1
    for rank, amounts, messages in zip(ranks, sent.tolist(), used.tolist(), strict=True):
        spans = [Span(str(rank).rjust(len(CORNER)), BOLD)]
        for amount, has_any in zip(amounts, messages, strict=True):
            text = "." if not has_any else terse(amount, "bytes") if in_figures else str(round(9 * amount / most))
            spans.append(Span(text.rjust(FIGURE_WIDTH if in_figures else MAP_CELL_WIDTH), heat((amount / most) ** 2)))
        yield spans
