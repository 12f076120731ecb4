"""Asks pystruct for loops, and reads the comments with which the test programs mark theirs."""

import json
import platform
import re
from collections import defaultdict

from support.commands import run

from .binaries import CROSS_GCC, SOURCES, as_input, code_of

X86_64_GCC, AARCH64_GCC = ("gcc", CROSS_GCC) if platform.machine() == "x86_64" else (CROSS_GCC, "gcc")


def answers(binary, addresses=None, *options):
    addresses = code_of(binary) if addresses is None else addresses
    result = run("pystruct", binary, "--lookup", *options, input=as_input(addresses))
    assert result.stderr == ""
    return [json.loads(line) for line in result.stdout.splitlines()]


def shown(binary, function, *options):
    return run("pystruct", binary, "--show", function, *options).stdout.replace(f"{SOURCES}/", "").splitlines()


def marks(source, kind):
    """The nest that each line is marked with, by line number."""
    lines = (SOURCES / source).read_text().splitlines()
    found = (re.search(rf"(?://|!) {kind}(?: ([\w/]+))?$", line) for line in lines)
    return {number: mark[1] or "" for number, mark in enumerate(found, 1) if mark}


def nests_by_line(found, source):
    """The nests around each line's code. A loop at a line that is not marked shows as that line's number."""
    names = {(str(SOURCES / source), line): nest.split("/")[-1] for line, nest in marks(source, "loop").items()}
    nests = defaultdict(set)
    for answer in found:
        frame = next((one for one in answer["frames"] if one["file"] == str(SOURCES / source)), None)
        if frame:
            loops = ((loop["file"], loop["line"]) for loop in reversed(answer["loops"]))
            nests[frame["line"]].add("/".join(names.get(loop, str(loop[1])) for loop in loops))
    return nests


def depths(found):
    """How deep the loops of each function go."""
    deepest = defaultdict(int)
    for answer in found:
        function = answer["frames"][-1]["function"]
        deepest[function] = max(deepest[function], len(answer["loops"]))
    return deepest
