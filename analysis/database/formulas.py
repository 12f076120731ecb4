"""Parses the definitions of derived metrics. viewer/page/profile/formulas.js does the same for the page."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database.trees import Amounts
from hpcscope.analysis.spelling import suggestion
from hpcscope.errors import HpcscopeError

MOST_DEFINITIONS = 16
LONGEST_DEFINITION = 400
DEEPEST = 32

Values = Mapping[str, Amounts]  # by name; NaN stands for no value
Evaluate = Callable[[Values, Values], Amounts]  # from the rows' values and the totals

_HEAD = re.compile(r" *([A-Za-z_][A-Za-z0-9_]{0,31}) *=")
_NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_CALL = re.compile(r"(min|max|total) *\(")
_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_:.]*(-[A-Za-z][A-Za-z0-9_:.]*)*")
_INSIDE_NAME = re.compile(r"[A-Za-z0-9_:.]")
_OPERATIONS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}


class Formula(NamedTuple):
    name: str
    metrics: list[str]  # the measured ones that it rests on, in order of appearance
    evaluate: Evaluate


def parse_formulas(definitions: Sequence[str], metrics: Sequence[str]) -> list[Formula]:
    """Each may use those before it."""
    if len(definitions) > MOST_DEFINITIONS:
        raise HpcscopeError(f"at most {MOST_DEFINITIONS} metrics can be derived")
    known = {name: [name] for name in metrics}
    formulas = []
    for definition in definitions:
        if len(definition) > LONGEST_DEFINITION:
            raise HpcscopeError(f"a definition may have at most {LONGEST_DEFINITION} characters")
        formulas.append(_Parser(definition, known).formula())
        known[formulas[-1].name] = formulas[-1].metrics
    return formulas


def evaluate(formulas: Sequence[Formula], values: Values, totals: Values) -> list[Amounts]:
    values, totals = dict(values), dict(totals)
    with np.errstate(all="ignore"):
        for formula in formulas:
            values[formula.name] = formula.evaluate(values, totals)
            totals[formula.name] = formula.evaluate(totals, totals)
    return [values[formula.name] for formula in formulas]


def _finite(amounts: Any) -> Amounts:
    # Adding 0 turns -0 into 0.
    return np.where(np.isfinite(amounts), amounts + 0.0, np.nan)


def _constant(number: float) -> Evaluate:
    return lambda values, totals: _finite(number)


def _operation(symbol: str, left: Evaluate, right: Evaluate) -> Evaluate:
    return lambda values, totals: _finite(_OPERATIONS[symbol](left(values, totals), right(values, totals)))


class _Parser:
    def __init__(self, text: str, known: Mapping[str, list[str]]) -> None:
        self._text = text
        self._known = known
        self._at = 0
        self._metrics: list[str] = []

    def formula(self) -> Formula:
        if not (head := _HEAD.match(self._text)):
            raise self._error("expected NAME=, with up to 32 letters, digits or underscores")
        if head[1].upper() in map(str.upper, self._known):
            raise self._error(f"the name {head[1]} is taken")
        self._at = head.end()
        whole = self._sum(0)
        if self._next():
            raise self._error("expected +, -, * or /")
        return Formula(head[1], list(dict.fromkeys(self._metrics)), whole)

    def _sum(self, depth: int) -> Evaluate:
        left = self._product(depth)
        while symbol := self._take("+-"):
            left = _operation(symbol, left, self._product(depth))
        return left

    def _product(self, depth: int) -> Evaluate:
        left = self._factor(depth)
        while symbol := self._take("*/"):
            left = _operation(symbol, left, self._factor(depth))
        return left

    def _factor(self, depth: int) -> Evaluate:
        self._next()
        if depth > DEEPEST:
            raise self._error(f"more than {DEEPEST} levels of nesting")
        if self._take("-"):
            return _operation("-", _constant(0), self._factor(depth + 1))
        if self._take("("):
            return self._closed(self._sum(depth + 1))
        if call := _CALL.match(self._text, self._at):
            self._at = call.end()
            return self._closed(self._call(call[1], depth + 1))
        if name := max(filter(self._is_next, self._known), key=len, default=""):
            self._at += len(name)
            self._metrics += self._known[name]
            return lambda values, totals: values[name]
        if number := _NUMBER.match(self._text, self._at):
            self._at = number.end()
            return _constant(float(number[0]))
        if word := _WORD.match(self._text, self._at):
            remedy = suggestion(word[0], self._known, f"it has {', '.join(self._known) or 'none'}")
            raise self._error(f"this run has no metric {word[0]}; {remedy}")
        raise self._error("expected a metric, a number or (")

    def _call(self, function: str, depth: int) -> Evaluate:
        arguments = [self._sum(depth)]
        if function == "total":
            return lambda values, totals: arguments[0](totals, totals)
        while self._take(","):
            arguments.append(self._sum(depth))
        return reduce(lambda left, right: _operation(function, left, right), arguments)

    def _closed(self, inner: Evaluate) -> Evaluate:
        if not self._take(")"):
            raise self._error("expected )")
        return inner

    def _is_next(self, name: str) -> bool:
        """Names may hold hyphens and slashes, so only the run's own list tells where one ends."""
        end = self._at + len(name)
        return self._text[self._at : end].upper() == name.upper() and not _INSIDE_NAME.match(self._text, end)

    def _next(self) -> str:
        while self._text.startswith(" ", self._at):
            self._at += 1
        return self._text[self._at : self._at + 1]

    def _take(self, symbols: str) -> str:
        if (symbol := self._next()) and symbol in symbols:
            self._at += 1
            return symbol
        return ""

    def _error(self, problem: str) -> HpcscopeError:
        return HpcscopeError(f"in '{self._text}' at character {self._at + 1}: {problem}")
