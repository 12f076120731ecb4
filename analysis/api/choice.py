"""Turns the arguments of `Run.select` into what the commands make of their options."""

import numbers
import re
from collections.abc import Iterable
from typing import NamedTuple, SupportsIndex

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.restriction import restricted
from hpcscope.analysis.database.schema import MetricRow
from hpcscope.analysis.database.selection import Selection, select
from hpcscope.analysis.spelling import parse_numbers, spell_ranges
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.quantities import LONGEST_SECONDS, seconds_in

_ARGUMENTS = {"--from": "start=", "--to": "end=", "--rank": "rank=", "--thread": "thread=", "--region": "region="}


class Choice(NamedTuple):
    """None stands for everything."""

    ranks: list[range] | None = None
    threads: list[range] | None = None
    region: str | None = None
    start_ns: int | None = None
    end_ns: int | None = None
    metrics: list[str] | None = None

    def updated(self, newer: "Choice") -> "Choice":
        return Choice._make(old if new is None else new for old, new in zip(self, newer, strict=True))

    def describe(self) -> str:
        parts = {
            "rank": self.ranks and spell_ranges(self.ranks),
            "thread": self.threads and spell_ranges(self.threads),
            "region": self.region,
            "start": self.start_ns and self.start_ns / 1e9,
            "end": self.end_ns and self.end_ns / 1e9,
        }
        return ", ".join(f"{name}={value!r}" for name, value in parts.items() if value is not None)


def apply(choice: Choice, whole: Database) -> tuple[Selection, list[MetricRow]]:
    """The selection's own metric leads the list."""
    try:
        database = restricted(whole, choice.region, choice.start_ns, choice.end_ns)
        first, others = (choice.metrics[0], choice.metrics[1:]) if choice.metrics else (None, [])
        selection = select(database, first, choice.ranks, choice.threads)
        by_name = {metric.name.upper(): metric for metric in database.metrics}
        # For a name that is not there, the selection explains why.
        named = [by_name.get(name.upper()) or selection.with_metric(name).metric for name in others]
    except HpcscopeError as error:
        flags = rf"(?<!\S)({'|'.join(_ARGUMENTS)})\b"
        raise HpcscopeError(re.sub(flags, lambda flag: _ARGUMENTS[flag[0]], str(error))) from None
    return selection, list(dict.fromkeys([selection.metric, *(named if choice.metrics else database.metrics)]))


def ranges(noun: str, given: SupportsIndex | Iterable[SupportsIndex] | str | None) -> list[range] | None:
    if given is None:
        return None
    mistake = HpcscopeError(f"{noun}={given!r} names no {noun}; give a number, several, or a text such as '0,4-7'")
    if isinstance(given, str):
        try:
            return parse_numbers(given)
        except ValueError:
            raise mistake from None
    items = list(given) if isinstance(given, Iterable) else [given]
    whole = [int(item) for item in items if isinstance(item, numbers.Integral) and not isinstance(item, bool)]
    if not whole or len(whole) < len(items) or min(whole) < 0:
        raise mistake
    runs: list[range] = []
    for number in sorted(set(whole)):
        runs.append(range(runs.pop().start if runs and runs[-1].stop == number else number, number + 1))
    return runs


def nanoseconds(noun: str, given: float | str | None) -> int | None:
    if given is None:
        return None
    seconds = seconds_in(given) if isinstance(given, str) else float(given) if isinstance(given, numbers.Real) else None
    if seconds is None or not 0 <= seconds <= LONGEST_SECONDS:
        raise HpcscopeError(f"{noun}={given!r} is not a time in the run; give seconds, or a text such as '500ms'")
    return round(seconds * 1e9)


def names(given: str | Iterable[str] | None) -> list[str] | None:
    if given is None:
        return None
    found = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not found or not all(isinstance(name, str) for name in found):
        raise HpcscopeError(f"metric={given!r} names no metric; give a name from metrics(), or several")
    return found
