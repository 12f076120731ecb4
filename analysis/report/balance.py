"""The lines that say how time splits, how well the ranks are balanced, and who waits for whom."""

from typing import Any

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.balance import GOOD_BALANCE, START_AND_END, Balance, extra_work
from hpcscope.analysis.diagnosis.mpi import MpiWork
from hpcscope.analysis.report.layout import LABEL_WIDTH, label, paragraph
from hpcscope.analysis.report.names import shorten
from hpcscope.analysis.report.screen import Line, Screen, Span, cells
from hpcscope.analysis.report.units import brief_time, percent

NOTABLE_MPI_SHARE = 0.1
_PARTS = ("compute", "MPI", "OpenMP idle")


def balance_document(balance: Balance | None) -> dict[str, Any]:
    """Has no key for what does not apply."""
    if balance is None:
        return {}
    document: dict[str, Any] = {"time": {key: (part or 0) / 1e9 for key, part in balance.split._asdict().items()}}
    if efficiency := balance.efficiency:
        document["efficiency"] = efficiency._asdict()
    return document


def balance_lines(balance: Balance | None, screen: Screen) -> list[Line]:
    if balance is None:
        return []
    split = balance.split
    parts = [f"{percent(ns / split.total)} {name}" for name, ns in zip(_PARTS, split, strict=True) if ns is not None]
    lines = paragraph(screen, "Time", f"{', '.join(parts)}, of {brief_time(split.total)} wall time")
    if efficiency := balance.efficiency:
        ratings = percent(efficiency.load_balance), percent(efficiency.communication)
        lines += paragraph(screen, "Ranks", "load balance {}, communication efficiency {}".format(*ratings))
    return lines


def culprit_lines(selection: Selection, balance: Balance | None, screen: Screen) -> list[Line]:
    """The rank that works most and the one that waits most, where they stand out."""
    if balance is None or balance.efficiency is None:
        return []
    lines: list[Line] = []

    def add(title: str, text: str, name: str | None) -> None:
        room = screen.width and screen.width - LABEL_WIDTH
        if name and (room is None or room - cells(text) >= LABEL_WIDTH):
            text += shorten(name, room and room - cells(text), screen)
        lines.append([label(title), Span(screen.clip(text, room))])

    if balance.efficiency.load_balance < GOOD_BALANCE:
        busiest = max(balance.ranks, key=lambda one: one.compute)
        function = extra_work(selection, busiest.rank)
        text = f"rank {busiest.rank}, {busiest.compute / balance.mean_compute:.2f}x the mean"
        add("Busiest", text + (", extra work in " if function else ""), function)

    waiting = max(balance.ranks, key=lambda one: one.mpi)
    if waiting.mpi >= NOTABLE_MPI_SHARE * (waiting.mpi + waiting.compute):
        database = selection.database
        sites = [site for site in MpiWork(selection.of_rank(waiting.rank)).sites() if site.name not in START_AND_END]
        # Most of the time may be in a call that has not returned, and so is in no site yet.
        if sum(site.time for site in sites) < waiting.mpi / 2:
            add(
                "Waiting", f"rank {waiting.rank}, {brief_time(waiting.mpi)} in MPI; `pyprof where` shows the call", None
            )
        else:
            site = sites[0]
            caller = None if site.site == NONE else database.functions[database.contexts.function[site.site]].name
            text = f"rank {waiting.rank}, {brief_time(site.time)} in {site.name}"
            add("Waiting", text + (" under " if caller else ""), caller)
    return lines
