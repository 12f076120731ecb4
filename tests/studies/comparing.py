"""Runs `pyprof diff` in this process, which spares each comparison the command's start."""

import contextlib
import io
import json
from typing import NamedTuple

from hpcscope.analysis.arguments import parse_arguments
from hpcscope.analysis.verbs import run_verb


class Outcome(NamedTuple):
    status: int
    output: str
    messages: str

    @property
    def rows(self):
        return json.loads(self.output)

    @property
    def by_name(self):
        return {row["name"]: row for row in self.rows}

    @property
    def prose(self):
        return " ".join(self.output.split())


def diff_text(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()) as messages:
        status = run_verb(parse_arguments(["diff", *map(str, arguments)]))
    return Outcome(status, output.getvalue(), messages.getvalue())


def diff(*arguments):
    return diff_text(*arguments, "--json")
