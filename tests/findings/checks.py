"""What every finding must be."""

import shlex

import pytest

from support.commands import pyprof_json, run

KEYS = ["kind", "title", "text", "function", "file", "line", "gain", "gain_share", "command", "context", "rank"]
FULL = pytest.mark.full


def findings(source, *options):
    """By kind."""
    rows = pyprof_json("findings", source, *options)
    assert all(list(row) == KEYS and 0.05 <= row["gain_share"] <= 1 for row in rows)
    assert [row["gain"] for row in rows] == sorted((row["gain"] for row in rows), reverse=True)
    return {row["kind"]: row for row in rows}


def shown_by(finding):
    """What its command prints."""
    return run(*shlex.split(finding["command"])).stdout
